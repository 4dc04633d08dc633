"""The lines that findings name, and those of the sources that they came from, kept for printing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.findings import Finding, Related, Report
from ldsx.syntax.limits import MAX_BYTES

if TYPE_CHECKING:
    from ldsx.document import Document

_LONGEST = 2000
_SOURCES = "py hip cu cuh cl c cc cpp cxx h hh hpp inc inl f90 cuf mlir ttgir s asm".split()
"""A text may name any file as its origin, and only source code is ever shown."""


class Quotes:
    def __init__(self, named: Path | None) -> None:
        self.lines: dict[tuple[str, int], str] = {}
        """By file and line number."""
        self._named = named
        self._files: dict[str, list[str]] = {}

    def add_of(self, document: Document, report: Report) -> None:
        self.add(report, lambda _, line: document.tree.line_text(line), self._named)

    def add(
        self, report: Report, line_of: Callable[[str, int], str | None], made: Path | None = None
    ) -> None:
        """A source that was saved after the file `made` is not quoted: its lines may have moved."""
        for file, place in _places(report):
            found = {(file, place.line): line_of(file, place.line)}
            if (origin := place.origin) and _is_quotable(origin.file, made):
                found.setdefault((origin.file, origin.line), self.read(origin.file, origin.line))
            self.lines |= {at: text[:_LONGEST] for at, text in found.items() if text is not None}

    def read(self, file: str, line: int) -> str | None:
        if file not in self._files:
            self._files[file] = []
            with suppress(OSError, ValueError):
                if Path(file).is_file() and Path(file).stat().st_size <= MAX_BYTES:
                    text = Path(file).read_bytes().decode("utf-8-sig", errors="replace")
                    self._files[file] = text.split("\n")
        lines = self._files[file]
        return lines[line - 1].rstrip("\r") if 0 < line <= len(lines) else None


def _places(report: Report) -> Iterator[tuple[str, Finding | Related]]:
    for finding in report.findings:
        yield finding.file, finding
        yield from ((each.file or finding.file, each) for each in finding.related)


def _is_quotable(file: str, made: Path | None) -> bool:
    try:
        real = Path(os.path.realpath(file))
        is_newer = made and real.stat().st_mtime_ns > made.stat().st_mtime_ns
    except (OSError, ValueError):
        return False
    return real.suffix.lower()[1:] in _SOURCES and not is_newer
