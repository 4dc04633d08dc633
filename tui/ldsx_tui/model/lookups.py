"""Questions about one line: where its names are defined, where it came from, what it became."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from ldsx.steps.machine_lines import instructions
from ldsx.syntax.name_lookup import names_of
from ldsx_tui.model.pages import HUGE_TEXT, Page, follow
from ldsx_tui.model.tokens import names_in

_LDS_INSTRUCTION = re.compile(r"ds_|s_barrier|s_wait|bar\.|.*\blds\b|.*_lds_|.*\.shared\b")


@dataclass(frozen=True, slots=True)
class Lineage:
    file_lines: tuple[int, ...] = ()
    location: str | None = None
    instructions: tuple[str, ...] = ()
    """The LDS instructions that it became, if the kernel has been compiled."""
    partners: tuple[int, ...] = ()
    """Its lines in the text beside it."""


def lineage_of(page: Page, line: int) -> Lineage:
    subject, place = page.subject, (page.index, line)
    steps, lowering = subject.steps, subject.lowering
    if steps is None:
        return Lineage()
    file_lines = follow(subject, place, 0) if lowering and page.index else []
    location = None
    if page.step and (page.own_step or len(steps.step(0).text) <= HUGE_TEXT):
        location = steps.location(*place)
    elif "loc(" in page.sheet.lines[line - 1] and lowering:
        location = next((steps.location(0, cut) for cut in lowering.lines_of(line, 0)), None)
    became: Counter[str] = Counter()
    isa = steps.ready(len(steps) - 1)
    if isa and isa.language == "isa" and isa is not page.step:
        own = set(follow(subject, place, isa.index))
        listed = instructions(isa.text) if own else ()
        became.update(name for n, name, text in listed if n in own and _LDS_INSTRUCTION.match(text))
    partners = follow(subject, place, page.base or 0) if page.sheet.loose else []
    ranked = sorted(became.items(), key=lambda each: each[0].startswith("s_wait"))
    counted = (f"{count} × {name}" if count > 1 else name for name, count in ranked)
    return Lineage(tuple(file_lines), location, tuple(counted), tuple(partners))


def definition_of(page: Page, line: int, turn: int) -> tuple[int, int] | str:
    """The line that defines the `turn`-th name of a line and its turn there, or why none does."""
    sheet = page.sheet
    text = sheet.lines[line - 1]
    names = names_in(text, sheet.language)
    if not names:
        return "This line has no name to follow."
    token = names[min(turn, len(names) - 1)]
    spelling = text[token.start : token.end]
    missing = f"{spelling} is not defined here."
    if page.step and not page.own_step and sheet.language != "isa":
        return "This step is too large to read; P goes to the source."
    document = page.step.document if page.step else page.subject.document
    if document is None:
        labelled = (n for n, each in enumerate(sheet.lines, 1) if each.startswith(f"{spelling}:"))
        return next(((n, 0) for n in labelled), missing)
    tree, index = document.tree, names_of(document.tree)
    name = index.at(tree.line_start(line) + token.start + 1)
    if not (found := name and index.definition(name)):
        return missing
    line, column = tree.position(found.name.start)
    there = names_in(sheet.lines[line - 1], sheet.language)
    return line, sum(each.end < column for each in there)
