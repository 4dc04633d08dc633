"""One kernel of one input, with its steps."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ldsx import Document, Kernel, LdsxError, Lowering
from ldsx.session import Input, Session, Settings
from ldsx.session.bookmarks import Follower
from ldsx.steps.model import Steps
from ldsx_tui.latency import long_lived
from ldsx_tui.model.lines import lines_of_input
from ldsx_tui.model.listings import CodeListing


class KernelEntry(NamedTuple):
    """A kernel, and the lines that it spans."""

    first: int
    last: int
    name: str
    occurrence: int
    kernel: Kernel


@dataclass(frozen=True, slots=True, eq=False)
class OpenKernel:
    session: Session
    follower: Follower
    settings: Settings
    """The user's, with the kernel that they led to."""
    document: Document | None = None
    """None for a pass log, whose every dump is a document."""
    entries: tuple[KernelEntry, ...] = ()
    listing: CodeListing | None = None
    entry: KernelEntry | None = None
    complaint: str | None = None
    """What of the settings does not apply to this text."""

    @property
    def source(self) -> Input:
        return self.session.input

    @property
    def steps(self) -> Steps | None:
        return self.follower.steps

    @property
    def problem(self) -> str | None:
        """Why there are no steps."""
        return self.follower.problem

    @property
    def kernel(self) -> Kernel | None:
        return self.entry and self.entry.kernel

    @property
    def lowering(self) -> Lowering | None:
        return self.steps if isinstance(self.steps, Lowering) else None

    def entry_at(self, line: int) -> KernelEntry | None:
        at = bisect_right(self.entries, line, key=lambda entry: entry.first) - 1
        return self.entries[at] if at >= 0 and line <= self.entries[at].last else None


def entries_of(document: Document) -> tuple[KernelEntry, ...]:
    tree, seen, entries = document.tree, Counter[str](), []
    for kernel in document.kernels:
        first, last = tree.line_span(kernel.op)
        entries.append(KernelEntry(first, last, kernel.name, seen[kernel.name], kernel))
        seen[kernel.name] += 1
    return tuple(entries)


def open_kernel(
    source: Input, settings: Settings, previous: OpenKernel | None, among_many: bool
) -> OpenKernel:
    """Reads no more than has changed since `previous`, and compiles nothing.

    Raises for a pinned value that the text lacks, unless it was pinned for another text.
    """
    if previous and (previous.source, previous.settings) == (source, settings):
        return previous
    lender = previous.session if previous else None
    session, complaint = Session(source, settings, lender), None
    try:
        session.require_known_pins()
    except LdsxError as error:
        is_new = (
            previous.settings.options.values != settings.options.values
            if previous
            else not among_many
        )
        if is_new:
            raise
        kept = tuple(pin for pin in settings.options.values if pin[0] not in session.unknown_pins)
        applied = replace(settings, options=replace(settings.options, values=kept))
        session, complaint = Session(source, applied, lender), str(error)
    if source.is_log:
        session = session.changed(pipeline=None)
        _ = session.steps  # a log that has none cannot be shown
        return OpenKernel(session, Follower(session), settings, complaint=complaint)
    with long_lived():
        document = session.document
        same = previous if previous and previous.document is document else None
        entries = same.entries if same else entries_of(document)
    listing = same.listing if same else CodeListing(lines_of_input(source), document.tree.language)
    name = session.kernel().name if settings.kernel and not previous else settings.kernel
    entry = _entry_for(entries, name, settings.occurrence)
    if entry:
        settings = replace(settings, kernel=entry.name, occurrence=entry.occurrence)
    session = session.choosing(entry.kernel) if entry else session.changed(kernel=None)
    return OpenKernel(
        session, Follower(session), settings, document, entries, listing, entry, complaint
    )


def _entry_for(entries: Sequence[KernelEntry], name: str | None, turn: int) -> KernelEntry | None:
    """Where the cursor starts: on the kernel of that name, or else on the first with a buffer."""
    if named := [entry for entry in entries if entry.name == name]:
        return named[min(turn, len(named) - 1)]
    return next((each for each in entries if each.kernel.buffers), next(iter(entries), None))
