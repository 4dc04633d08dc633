"""Passes written in Python for xDSL. A pipeline calls one as `xdsl:NAME`."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Sequence
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.toolchain.compilers import deadline_for, python_command
from ldsx.toolchain.diagnostics import Outcome, judge
from ldsx.toolchain.pipeline import Pass
from ldsx.toolchain.workers import Pool

PREFIX = "xdsl:"

_terminal: str | None = None


def debug_on_terminal() -> None:
    """Let a pass's `breakpoint()` use this process's terminal, on which nothing is drawn."""
    global _terminal
    if os.isatty(0) and os.isatty(2):
        _terminal = os.ttyname(0)


def run_python_pass(generic: str, one: Pass, files: Sequence[Path], token: CancelToken) -> Outcome:
    """Generic syntax in and out. The pass runs in a worker, since it may hang."""
    spec = str(Pass(one.name.removeprefix(PREFIX), one.options))
    return _ask({"do": "run", "pass": spec}, generic.encode(), files, token)


def python_pass_names(files: Sequence[Path]) -> list[str]:
    """xDSL's own passes and those of `files`, each with its prefix."""
    return [
        PREFIX + name for name in _ask({"do": "passes"}, b"", files, CancelToken()).output.split()
    ]


def _ask(
    request: dict[str, object], payload: bytes, files: Sequence[Path], token: CancelToken
) -> Outcome:
    for file in files:
        if not file.is_file():
            raise LdsxError(f"{file}: no such pass file")
    request["files"] = [str(file.absolute()) for file in files]
    request["terminal"] = _terminal
    deadline, start = deadline_for(len(payload)), time.perf_counter()
    return judge(
        _pool().ask(request, payload, deadline, token), deadline, time.perf_counter() - start
    )


@functools.cache
def _pool() -> Pool:
    return Pool(python_command("ldsx.toolchain.xdsl_main"))
