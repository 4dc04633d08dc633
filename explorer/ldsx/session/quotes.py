"""The lines that findings name, kept for printing."""

from __future__ import annotations

import linecache
from collections.abc import Callable
from typing import TYPE_CHECKING

from ldsx.base.findings import Report

if TYPE_CHECKING:
    from ldsx.document import Document

_LONGEST = 2000


class Quotes:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, int], str] = {}
        """By file and line number."""

    def add_of(self, document: Document, report: Report) -> None:
        self.add(report, lambda _, line: document.tree.line_text(line))

    def add(self, report: Report, line_of: Callable[[str, int], str | None]) -> None:
        for finding in report.findings:
            others = (each.line for each in finding.related if each.file in (None, finding.file))
            for line in (finding.line, *others):
                if (text := line_of(finding.file, line)) is not None:
                    self.lines[finding.file, line] = text[:_LONGEST]


def read_line(file: str, line: int) -> str | None:
    return linecache.getline(file, line).rstrip("\n") or None
