"""The disassembly of several code objects. Each is read alone, since they share their symbols."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import pairwise

from ldsx.producers.builds import Build, Request, Spot

_HEADING = re.compile(r"(?m)^; Code object \d+ of \d+, for (.*?)\r?$")


class CodeObject(Build):
    def __init__(self, request: Request, span: slice, lines_before: int, title: str) -> None:
        super().__init__(request.name)
        self._listing, self._span, self._lines_before = request.text, span, lines_before
        self.title = title

    @cached_property
    def text(self) -> str:
        return self._listing[self._span]

    def locate(self, spot: Spot) -> Spot:
        return spot._replace(line=spot.line + self._lines_before)


def produce(request: Request) -> list[Build]:
    text, builds, lines = request.text, list[Build](), 0
    headings = list(_HEADING.finditer(text))
    spans = pairwise([*(each.start() for each in headings), len(text)])
    for heading, (start, end) in zip(headings, spans, strict=True):
        if request.options.target in (None, heading[1].partition(":")[0]):
            builds.append(CodeObject(request, slice(start, end), lines, heading[1]))
        lines += text.count("\n", start, end)
    return builds
