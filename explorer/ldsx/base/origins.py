"""Where in the user's own source something came from."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ldsx.base.records import record

_LIBRARY = (
    r"/(?:site|dist)-packages/(?:triton|flydsl)/|/triton/(?:experimental/gluon/)?language/"
    r"|/lib/clang/[\d.]+/include/|/include/(?:hip|c\+\+)/|^/usr/include/"
)
"""A producer's own files, whose functions are inlined into the user's."""


@record(frozen=True)
class Origin:
    """From `loc(...)` or `!dbg`. The column is 0 where the producer gave none."""

    file: str
    line: int
    column: int
    name: str | None = None
    """The variable or function that the producer names there."""
    callers: tuple[Origin, ...] = ()
    """The calls through which it was inlined, innermost first."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + f":{self.column}" * bool(self.column)

    def in_users_code(self) -> Origin:
        """Without the innermost frames that lie in a producer's library, such as Triton's."""
        if self.callers and _is_library(self.file):
            for depth, frame in enumerate(self.callers):
                if not _is_library(frame.file):
                    return replace(frame, callers=self.callers[depth + 1 :])
        return self

    def is_in(self, file: str | Path) -> bool:
        return _real_path(self.file) == _real_path(os.path.abspath(file))  # noqa: PTH100


@lru_cache(1024)
def _is_library(file: str) -> bool:
    return bool(re.search(_LIBRARY, file))


@lru_cache(1024)
def _real_path(file: str) -> str:
    return file if "\0" in file else os.path.realpath(file)
