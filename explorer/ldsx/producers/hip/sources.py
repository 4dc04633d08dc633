"""Placing what was compiled from a C++ source back in it."""

from __future__ import annotations

import re
from pathlib import PurePath

from ldsx.base.origins import Origin
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.hip.text import CppText

_INCLUDE = re.compile(r'(?m)^[ \t]*(#)[ \t]*include[ \t]*([<"])([^">\n]+)[">]')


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

    def included_at(self, origin: Origin) -> Spot | None:
        """The `#include` that names its file. One that is included in turn goes to the last."""
        lines = [e for e in _INCLUDE.finditer(self.cpp.text) if self.cpp.code[e.start(1)] == "#"]
        named = [e for e in lines if PurePath(e[3]).name == PurePath(origin.file).name]
        for found in (named or [each for each in lines if each[2] == '"'] or lines)[-1:]:
            column = found.start(1) - found.start() + 1
            return Spot(self.cpp.line(found.start()), column, len(found[0]) + 1, origin)
        return None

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
