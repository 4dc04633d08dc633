"""Placing what was compiled from a C++ source back in it."""

from __future__ import annotations

import re

from ldsx.base.origins import Origin
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.hip.text import CppText


class SourceBuild(Build):
    """Any text that was compiled from the source."""

    def __init__(self, request: Request, language: str) -> None:
        super().__init__(request.name, name=f"{request.name} ({language})")
        self.request, self.source = request, request.path
        self.cpp = CppText(request.text)

    def frame_in_source(self, origin: Origin | None) -> Origin | None:
        """The innermost call that lies in the source, and not in a header."""
        frames = (origin, *origin.callers) if origin else ()
        return next(filter(self.has, frames), None)

    def has(self, frame: Origin) -> bool:
        return frame.is_in(self.source) if self.source else frame.file.endswith("/source")

    def locate(self, spot: Spot) -> Spot | None:
        if not (spot.origin and (frame := self.frame_in_source(spot.origin))):
            return None
        start = self.cpp.offset(frame.line, frame.column)
        first = self.cpp.line_start(frame.line)
        if self.cpp.code[start : start + 1] in ("=", "+", "-"):  # a store is placed at its `=`
            left = re.compile(r"[;{}]|\)\s(?=[\w*])").finditer(self.cpp.code, first, start)
            ends = [each.end() for each in left if self.cpp.partners.get(each.start(), 0) < start]
            blank = re.compile(r"\s*").match(self.cpp.code, max(ends, default=first))
            start, end = blank.end() if blank else start, len(self.cpp.code[:start].rstrip())
        else:
            end = self.cpp.end_of_access(start) if frame.column else start
        end_column = end - first + 1 if end > start else None
        return Spot(frame.line, start - first + 1, end_column, spot.origin.in_users_code())
