"""The user's own source behind a page's lines, and the page's lines behind one of the source's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ldsx import Document, Kernel, LdsxError, assist
from ldsx.session import Input
from ldsx_tui.model.lines import Lines, lines_of_input
from ldsx_tui.model.pages import Page

_MOST_FOLLOWED = 64
_LARGEST_SOURCE = 4 << 20


class SourceLine(NamedTuple):
    path: Path
    line: int
    lines: Sequence[str]
    is_newer: bool
    """The file has been saved since it was compiled, so its lines may have moved."""


def source_line(page: Page, line: int) -> SourceLine | None:
    """None where the text names no source, or that is not on this machine."""
    opened, source = page.opened, page.opened.source
    own = page.own_step.document if page.own_step else None
    in_file = opened.follower.follow((page.index, line), 0) if opened.listing else []
    if source.is_source and source.path:
        return (
            SourceLine(source.path, in_file[0], lines_of_input(source), False) if in_file else None
        )
    places = [(opened.session.document, each) for each in in_file[:1]]
    for document, at in [*places, *([(own, line)] if own else [])]:
        if origin := assist.origin_on(document, at):
            path = (source.path.parent if source.path else Path()) / origin.file
            return None if path == source.path else _read(path, origin.line, source)
    return None


def _read(path: Path, line: int, compiled: Input) -> SourceLine | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a name from the text may hold a NUL)
        if not path.is_file() or status.st_size > _LARGEST_SOURCE:
            return None
        lines = _lines(path, status.st_mtime_ns)
    except (OSError, ValueError, LdsxError):
        return None
    is_newer = compiled.stamp is not None and status.st_mtime_ns > compiled.stamp[0]
    return SourceLine(path, line, lines, is_newer) if 0 < line <= len(lines) else None


@lru_cache(maxsize=4)
def _lines(path: Path, _: int) -> Lines:
    return Lines(path.read_text(encoding="utf-8-sig", errors="replace"))


def lines_from(page: Page, file: Path, line: int) -> list[int]:
    """The page's lines that a line of the source became."""
    opened = page.opened
    if opened.source.is_source:
        return opened.follower.follow((0, line), page.index)
    own = page.own_step
    if own and own.document and own.kernel:
        if found := _by_origin(own.document, own.kernel).get((file.name, line)):
            return found
    if not (opened.listing and opened.entry):
        return []
    document = opened.session.document
    kernel = document.kernel_at(document.tree.line_start(opened.entry.first + 1))
    in_file = _by_origin(document, kernel).get((file.name, line), []) if kernel else []
    if not page.index:
        return in_file
    found_in = (opened.follower.follow((0, each), page.index) for each in in_file[-_MOST_FOLLOWED:])
    return sorted({each for lines in found_in for each in lines})


@lru_cache(maxsize=2)
def _by_origin(document: Document, kernel: Kernel) -> dict[tuple[str, int], list[int]]:
    found: dict[tuple[str, int], list[int]] = {}
    first, last = document.tree.line_span(kernel.op)
    for line in range(first, last + 1):
        if origin := assist.origin_on(document, line):
            found.setdefault((Path(origin.file).name, origin.line), []).append(line)
    return found
