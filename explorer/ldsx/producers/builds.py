"""What a producer is asked, and what it gives: one `Build` for each text to analyse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.base.renaming import values_named, with_names
from ldsx.document import Document
from ldsx.toolchain.binaries.reading import read_text

if TYPE_CHECKING:
    from ldsx.base.edits import Remedies
    from ldsx.base.findings import Finding, KernelVerdict, Report
    from ldsx.steps.model import Steps


@dataclass(frozen=True, slots=True)
class Request:
    """What the user named, and what they said about it."""

    name: str
    text: str = field(default="", repr=False)
    """With no byte order mark, and empty for a folder. An editor's may differ from the file's."""
    path: Path | None = None
    options: Options = field(default_factory=Options)
    cc: str | None = None
    cc_flags: tuple[str, ...] = ()


class Spot(NamedTuple):
    """A place in a build's text or in its file."""

    line: int
    column: int
    end_column: int | None = None
    origin: Origin | None = None


class Build:
    """One text to analyse. A producer subclasses it, and overrides what it knows better."""

    title: str | None = None
    """What tells it from its siblings, such as an autotuner's config."""
    stale: str | None = None
    """Why it may not be what the source now says."""
    notes: tuple[str, ...] = ()
    """What was assumed in making it, or what is missing."""
    reasons: tuple[str, ...] = ()
    """What kept the producer from making a text that can be checked."""
    target_assumed = False
    """The chip that the text names was ldsx's choice."""
    checks_machine_code = True
    """Its `machine_code` is at hand, so it is checked without being asked for."""
    source: Path | None = None
    """The user's source file, where it is known."""
    unchecked: tuple[KernelVerdict, ...] = ()
    """The kernels that its text, which may be empty, cannot show, each with the reason."""

    def __init__(self, file: str, text: str | None = None, name: str | None = None) -> None:
        """Findings lie in `file`: the one that the user named, or one in the folder they named.

        `name` is the text's own, if that is another. With no `text`, it is read from there.
        """
        self.file, self.name = file, name or file
        if text is not None:
            self.text = text

    @cached_property
    def text(self) -> str:
        return read_text(self.name)

    @cached_property
    def options(self) -> Options:
        """What the producer knows, such as a launch. The user's own options override it."""
        return Options()

    @cached_property
    def kernel_options(self) -> Mapping[str, Options]:
        """What it knows of each kernel by name. The text's comments override it too."""
        return {}

    @cached_property
    def names(self) -> Mapping[str, str]:
        """The user's names for the kernel's arguments, by the text's. Neither has a `%`."""
        return {}

    @cached_property
    def ignored(self) -> Mapping[int, set[str]]:
        """The codes that comments silence, by line of `file`, if that is not the text."""
        return {}

    @cached_property
    def machine_code(self) -> Build | None:
        """The producer's own assembly of the same kernels, which has their true registers."""
        return None

    @cached_property
    def siblings(self) -> Mapping[str, Path]:
        """The files of the same compile, by language: `ttgir`, `llir`, `amdgcn`, `hsaco`."""
        return {}

    def document(self, options: Options, previous: Document | None = None) -> Document:
        """The text, with the user's options. Its own lines and names are kept."""
        options = self.in_text(options).over(self.options)
        return Document(self.text, self.name, options, previous, self.kernel_options)

    def needs_machine_check(self, own: Report) -> bool:
        """Its machine code has the last word on a kernel whose text has this report."""
        return self.checks_machine_code and bool(self.machine_code)

    def in_text(self, options: Options) -> Options:
        """With the text's names for the values that the user pins."""
        if not values_named(options):
            return options
        return with_names(options, {name: raw for raw, name in self.names.items()})

    def locate(self, spot: Spot) -> Spot | None:
        """Where a place in the text lies in `file`. With None, its kernel's place is taken."""
        return spot

    def included_at(self, origin: Origin) -> Spot | None:
        """Where `file` takes in another, for a kernel that lies wholly in that one."""
        return None

    def remedies(self, document: Document, finding: Finding) -> Remedies | None:
        """For a finding in `document`'s own lines. Edits are of the text that the user named.

        With None the fixes for IR apply: as edits if the text is the user's own, else as advice.
        """
        return None

    def steps(self, kernel: str | None, pipeline: str | None, options: Options) -> Steps | None:
        """The producer's own passes. None if ldsx is to lower the text."""
        return None


def spot_in(file: Path, spot: Spot) -> Spot | None:
    """`Build.locate` for a source file: the innermost call of the origin that lies in it."""
    frames = (spot.origin, *spot.origin.callers) if spot.origin else ()
    for frame in frames:
        if frame.is_in(file):
            return Spot(frame.line, max(frame.column, 1), None, frames[0].in_users_code())
    return None
