"""One step as the code pane shows it, and the way from one such page to the next."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ldsx.session import Bookmark, Input, Place
from ldsx.steps import Step, Steps
from ldsx_tui.model.lines import Lines, lines_of_input
from ldsx_tui.model.listings import CodeListing, diff_listing, loose_listing
from ldsx_tui.model.moves import Arrangement, Move
from ldsx_tui.model.open_kernels import OpenKernel

HUGE_TEXT = 2_000_000
"""A step of more characters is shown but not analysed: each would take as much as the file."""
_LARGEST_EARLY_STEP = 150_000


@dataclass(frozen=True, slots=True, eq=False)
class Page:
    opened: OpenKernel
    layout: Arrangement
    listing: CodeListing
    step: Step | None = None
    """None for the file itself."""
    anchor: Place = (0, 1)
    """Where the user last put the cursor. Following from there keeps it from drifting."""
    line: int | None = None
    """Where the cursor goes; None leaves it alone."""
    related: tuple[int, ...] = ()
    """Every line that the anchor's op became."""
    base: int | None = None
    """The step that it is compared with."""
    remark: str = ""
    lost: bool = False
    """The anchor's op has no line of its own here, so the cursor is only near it."""
    bookmark: Bookmark | None = None
    """Where the user was, if a bad save or a failing pass has put that out of reach."""
    is_abstract: bool = False
    """A producer's early step, which has no addresses yet. The source's map says more."""

    @property
    def index(self) -> int:
        return self.step.index if self.step else 0

    @property
    def own_step(self) -> Step | None:
        """The step, if it is read as a document of its own."""
        step = self.step
        if step is None or step.language == "mir" or self.is_abstract:
            return None
        if step.language == "isa" and "amdgcn" not in step.text[:4096]:  # PTX
            return None
        return step if step.kind == "dump" or len(step.text) <= HUGE_TEXT else None

    @property
    def maps_source(self) -> bool:
        """Its map is the source's own, as predicted."""
        return not self.step or (not self.own_step and self.step.language != "isa")


def turn_page(
    opened: OpenKernel,
    old: Page | None,
    at: Place,
    move: Move,
    layout: Arrangement,
    bookmark: Bookmark | None,
) -> Page:
    """The page that a move leads to from `old`, where the cursor's op is `at`."""
    index, anchor = old.index if old else 0, at
    if not old or not _same_input(old.opened.source, opened.source):
        index, anchor, bookmark = 0, (0, opened.follower.first_line), None
    elif old.opened is not opened:
        bookmark = bookmark or old.opened.follower.bookmark(old.index, at)
        kernel = opened.settings.kernel_key
        if opened.source is old.opened.source and kernel != old.opened.settings.kernel_key:
            bookmark = replace(bookmark, kernel=kernel)  # the user picked it
        index, anchor = opened.follower.resume(bookmark)
    page = _turned(opened, old, index, anchor, move, layout)
    if (
        bookmark
        and move == Move()
        and (page.lost or not opened.follower.reaches(page.index, bookmark))
    ):
        return replace(page, bookmark=bookmark)
    return page


def _turned(
    opened: OpenKernel, old: Page | None, index: int, anchor: Place, move: Move, layout: Arrangement
) -> Page:
    line = move.line
    steps, remark = opened.steps, ""
    index = index if move.to is None else move.to
    if steps is None:
        index = 0
        if move.by > 0 or move.until or move.to:
            remark = opened.problem or ""
    elif move.until:
        hit = steps.until(move.until, index)
        index, line = (hit.step.index, hit.line) if hit else (index, None)
        remark = f"Stopped: {hit.reason}" if hit else f"No later step meets '{move.until}'."
    elif move.by:
        index, remark = _advance(steps, index, move.by, layout)
    step = steps.step(index) if steps and (index or not opened.listing) else None
    if step and step.error and not (old and old.step is step):
        line = line or step.error.line
    listing, base = _listing(opened, step, layout)
    page = Page(opened, layout, listing, step, anchor, line, (), base, remark)
    if (
        opened.overview
        and step
        and step.language == "mlir"
        and len(step.text) <= _LARGEST_EARLY_STEP
    ):
        page = replace(page, is_abstract=bool(step.kernel and step.kernel.abstract))
    if line:
        return replace(page, anchor=(page.index, line))
    if old and (old.opened.source, old.step) == (opened.source, step):
        return replace(page, related=old.related, lost=old.lost)
    line, related = opened.follower.landing(anchor, page.index, listing.lines)
    lost = not related and anchor[0] != page.index and anchor[1] > 1 and old is not None
    return replace(page, line=line, related=tuple(related), lost=lost)


def _advance(steps: Steps, index: int, by: int, layout: Arrangement) -> tuple[int, str]:
    for _ in range(abs(by)):
        onward = range(index + 1, len(steps)) if by > 0 else range(index - 1, -1, -1)
        made = map(steps.step, onward)
        found = next((s for s in made if layout.stops_at(s)), None)
        if found is None and by > 0 and index + 1 < len(steps):
            return (
                index,
                f"No later pass {'touches LDS' if layout.only_lds else 'changes anything'}.",
            )
        if found is None:
            return index, f"This is the {'last' if by > 0 else 'first'} step."
        if found.index == index:
            return index, "This step failed, so none follows it."
        index = found.index
    return index, ""


def _same_input(old: Input, new: Input) -> bool:
    return old.name == new.name and old.is_log == new.is_log


def _listing(
    opened: OpenKernel, step: Step | None, layout: Arrangement
) -> tuple[CodeListing, int | None]:
    if step is None:
        assert opened.listing
        return opened.listing, None
    steps, lines = step.steps, Lines(step.text)
    base = layout.base if layout.base is not None and layout.base < len(steps) else None
    if layout.mode == "plain" or base == step.index or not (step.index or base):
        return CodeListing(lines, step.language), None
    machine = step.from_backend
    other = steps.step(base if base is not None else 0 if machine else step.index - 1)
    if not machine and (other.language == step.language or (step.is_dump and base is None)):
        return diff_listing(step, base, lines, layout.mode == "beside"), other.index
    old = lines_of_input(opened.source) if opened.listing and not other.index else Lines(other.text)
    return loose_listing(old, other.language, lines, step.language), other.index
