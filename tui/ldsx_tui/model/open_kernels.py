"""One kernel of one input, with its steps."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from ldsx import Document, Kernel, LdsxError, Lowering
from ldsx.session import Follower, Input, Session, Settings
from ldsx.steps import Steps
from ldsx_tui.latency import long_lived
from ldsx_tui.model.lines import lines_of_input
from ldsx_tui.model.listings import CodeListing

if TYPE_CHECKING:
    from ldsx.assist import PlacedKernel
    from ldsx.session import Overview


class KernelEntry(NamedTuple):
    """A kernel, and the lines that it spans."""

    first: int
    last: int
    name: str
    occurrence: int
    kernel: Kernel
    placed: PlacedKernel | None = None
    """For a kernel that a producer made of the text."""

    @property
    def label(self) -> str:
        if not self.placed:
            return f"@{self.name}"
        name = self.placed.label
        return f"{'@' * (name == self.name)}{name} {self.placed.title or ''}".rstrip()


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
    overview: Overview | None = None
    """For an input that a producer reads. `document` is then the kernel's build."""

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
        if at < 0 or line > self.entries[at].last:
            return None
        is_config = self.entry and self.entry.first == self.entries[at].first and self.overview
        return self.entry if is_config else self.entries[at]


def entries_of(document: Document) -> tuple[KernelEntry, ...]:
    tree, seen, entries = document.tree, Counter[str](), []
    for kernel in document.kernels:
        first, last = tree.line_span(kernel.op)
        entries.append(KernelEntry(first, last, kernel.name, seen[kernel.name], kernel))
        seen[kernel.name] += 1
    return tuple(entries)


def _placed_entries(overview: Overview, lines: int) -> tuple[KernelEntry, ...]:
    """Each reaches to the next. Namesakes are counted in the order of the builds."""
    seen, entries = Counter[str](), []
    firsts = [*(group[0].line for group in overview.groups), lines + 1]
    for each in overview.kernels:
        last = firsts[min(bisect_right(firsts, each.line), len(firsts) - 1)] - 1
        entries.append(KernelEntry(each.line, last, each.name, seen[each.name], each.kernel, each))
        seen[each.name] += 1
    return tuple(sorted(entries, key=lambda entry: entry.first))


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
        overview, entries, listing = _contents(session, previous)
    name = session.kernel().name if settings.kernel and not previous else settings.kernel
    entry = _entry_for(entries, name, settings.occurrence)
    if entry:
        settings = replace(settings, kernel=entry.name, occurrence=entry.occurrence)
    session = session.changed(
        kernel=entry and entry.name, occurrence=entry.occurrence if entry else 0
    )
    document = entry.placed.document if entry and entry.placed else session.document
    return OpenKernel(
        session, Follower(session), settings, document, entries, listing, entry, complaint, overview
    )


def _contents(
    session: Session, old: OpenKernel | None
) -> tuple[Overview | None, tuple[KernelEntry, ...], CodeListing]:
    production = session.production
    if old and old.listing and old.session.production is production:
        if production or old.document is session.document:
            return old.overview, old.entries, old.listing
    source = session.input
    lines = lines_of_input(source)
    language = language_of(source.name) if source.is_source else session.document.tree.language
    if not production:
        return None, entries_of(session.document), CodeListing(lines, language)
    from ldsx.session import Overview

    overview = Overview(session)
    return overview, _placed_entries(overview, len(lines)), CodeListing(lines, language)


def language_of(source: str) -> str:
    """For highlighting."""
    return "python" if source.endswith(".py") else "cpp"


def _entry_for(entries: Sequence[KernelEntry], name: str | None, turn: int) -> KernelEntry | None:
    """Where the cursor starts: on the kernel of that name, or else on the first with a buffer."""
    if named := [entry for entry in entries if entry.name == name]:
        return min(named, key=lambda entry: abs(entry.occurrence - turn))
    return next((each for each in entries if each.kernel.buffers), next(iter(entries), None))
