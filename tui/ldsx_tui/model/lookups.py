"""Questions about one line: where its names are defined, where it came from, what it became."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from ldsx.assist import definition_at, lds_instructions, names_in
from ldsx_tui.model.origins import SourceLine, source_line
from ldsx_tui.model.pages import HUGE_TEXT, Page


@dataclass(frozen=True, slots=True)
class Lineage:
    file_lines: tuple[int, ...] = ()
    location: str | None = None
    instructions: tuple[str, ...] = ()
    """The LDS instructions that it became, if the kernel has been compiled."""
    partners: tuple[int, ...] = ()
    """Its lines in the text beside it."""
    source: SourceLine | None = None


def lineage_of(page: Page, line: int) -> Lineage:
    opened, place = page.opened, (page.index, line)
    steps, lowering = opened.steps, opened.lowering
    if steps is None:
        return Lineage(source=source_line(page, line))
    file_lines = opened.follower.follow(place, 0) if opened.listing and page.index else []
    location = None
    if page.step and (page.own_step or len(steps.step(0).text) <= HUGE_TEXT):
        location = steps.location(*place)
    elif "loc(" in page.listing.lines[line - 1] and lowering:
        location = next((steps.location(0, cut) for cut in lowering.lines_of(line, 0)), None)
    became: Counter[str] = Counter()
    isa = steps.ready(len(steps) - 1)
    if isa and isa.language == "isa" and isa is not page.step:
        own = set(opened.follower.follow(place, isa.index))
        made = [(n, name) for n, name in (lds_instructions(isa) if own else ()) if n in own]
        became.update(name for _, name in made)
        # Merged accesses lose their lines, and each is then taken to come from all of them.
        for name, first in {name: n for n, name in reversed(made)}.items():
            became[name] = 1 if len(steps.file_lines(isa.index, first)) > 1 else became[name]
    partners = opened.follower.follow(place, page.base or 0) if page.listing.loose else []
    ranked = sorted(became.items(), key=lambda each: each[0].startswith("s_wait"))
    counted = (f"{count} × {name}" if count > 1 else name for name, count in ranked)
    return Lineage(
        tuple(file_lines), location, tuple(counted), tuple(partners), source_line(page, line)
    )


def definition_of(page: Page, line: int, turn: int) -> tuple[int, int] | str:
    """The line that defines the `turn`-th name of a line and its turn there, or why none does."""
    listing = page.listing
    text = listing.lines[line - 1]
    names = names_in(text, listing.language)
    if not names:
        return "This line has no name to follow."
    token = names[min(turn, len(names) - 1)]
    spelling = text[token.start : token.end]
    missing = f"{spelling} is not defined here."
    if (
        page.step
        and not (page.own_step or page.is_abstract)
        and listing.language not in ("isa", "mir")
    ):
        return "This step is too large to read; P goes to the source."
    document = page.step.document if page.step else page.opened.session.document
    if document is None or listing.language in ("isa", "amdgcn", "mir"):
        label = re.escape(spelling.removeprefix("%"))
        labelled = (
            n
            for n, each in enumerate(listing.lines, 1)
            if re.match(rf"\s*(?:\d+B\s+)?{label}[: ]", each)
        )
        return next(((n, 0) for n in labelled), missing)
    tree = document.tree
    if (found := definition_at(tree, tree.line_start(line) + token.start + 1)) is None:
        return missing
    line, column = tree.position(found)
    there = names_in(listing.lines[line - 1], listing.language)
    return line, sum(each.end < column for each in there)
