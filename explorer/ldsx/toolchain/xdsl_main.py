"""The worker that runs xDSL passes."""

from __future__ import annotations

import io
import runpy
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass, PassPipeline
from xdsl.printer import Printer
from xdsl.traits import ConstantLike, NoMemoryEffect, Pure
from xdsl.transforms import get_all_passes

from ldsx.toolchain.worker_protocol import PRINTS, Answer, serve

# xDSL's other dialects differ from MLIR's, or are missing, so their ops pass through untouched.
_DIALECTS = ("arith", "math", "scf", "cf", "func", "memref", "affine", "vector")
_MOST_LINES_PRINTED = 200

PassTable = dict[str, Callable[[], type[ModulePass]]]


def _answer(request: dict[str, Any], payload: bytes) -> Answer:
    try:
        with _as_the_users_code(request["terminal"]):
            passes = {**get_all_passes(), **_passes_in(request["files"])}
        if request["do"] == "passes":
            return " ".join(passes).encode(), 0
        name = request["pass"].partition("{")[0]
        if name not in passes:
            raise LookupError(f"'xdsl:{name}' does not refer to a registered pass")
        context, module = _parse(payload.decode())
        start = time.perf_counter()
        with _as_the_users_code(request["terminal"]):
            PassPipeline.parse_spec(passes, request["pass"]).apply(context, module)
        seconds = time.perf_counter() - start
        text = io.StringIO()
        Printer(text, print_generic_format=True).print_op(module)
        return text.getvalue().encode(), seconds
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename in request["files"]
        ]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        print(f"error: {type(error).__name__}: {_in_one_line(error)}{place}", file=sys.stderr)
        return None, 0


class _Printer(io.TextIOBase):
    """Passes each line on at once, so that it outlives a hang, and as no more than a warning."""

    def __init__(self, to: TextIO) -> None:
        self._to, self._open_line, self._lines = to, "", 0

    def write(self, text: str) -> int:
        *lines, self._open_line = (self._open_line + text).split("\n")
        for line in lines:
            self._lines += 1
            if self._lines <= _MOST_LINES_PRINTED:
                print(f"warning: {PRINTS}{line}", file=self._to, flush=True)
        return len(text)

    def close(self) -> None:
        self.write("\n" * bool(self._open_line))
        if (more := self._lines - _MOST_LINES_PRINTED) > 0:
            print(f"warning: {PRINTS}… and {more:,} more lines", file=self._to)
        self._lines = 0


@contextmanager
def _as_the_users_code(terminal: str | None) -> Iterator[None]:
    """Standard input carries requests, so such code must never wait on it."""
    requests, stderr = sys.stdin, sys.stderr

    def stop(*_: object, **__: object) -> None:
        frame = sys._getframe(1)
        if terminal is None:
            place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
            print(f"warning: breakpoint() needs a terminal, and was passed ({place})", file=stderr)
            return
        import pdb

        signal.setitimer(signal.ITIMER_REAL, 0)  # a person has no deadline
        keys, screen = (stack.enter_context(open(terminal, mode)) for mode in "rw")  # noqa: PTH123, SIM115
        stack.callback(sys.settrace, None)
        pdb.Pdb(stdin=keys, stdout=screen, nosigint=True, readrc=False).set_trace(frame)

    with ExitStack() as stack:
        printer: Any = stack.enter_context(_Printer(stderr))
        stack.enter_context(redirect_stdout(printer))
        stack.enter_context(redirect_stderr(printer))
        stack.callback(setattr, sys, "stdin", requests)
        sys.stdin, sys.breakpointhook = io.StringIO(), stop
        yield


def _in_one_line(error: object) -> str:
    return " ".join(str(error).split())[-400:]


def _passes_in(files: list[str]) -> PassTable:
    """Read afresh each time, so that an edited pass takes effect."""
    found: PassTable = {}
    for file in files:
        for value in runpy.run_path(file).values():
            if isinstance(value, type) and issubclass(value, ModulePass) and hasattr(value, "name"):
                found[value.name] = lambda value=value: value  # type: ignore[misc]
    return found


def _parse(text: str) -> tuple[Context, ModuleOp]:
    """Load each dialect whose ops in this text xDSL can read as MLIR wrote them; warn of others."""
    loaders = get_all_dialects()

    def attempt(names: list[str]) -> tuple[Context, ModuleOp]:
        context = Context(allow_unregistered=True)
        for name in ("builtin", *names):
            context.load_dialect(loaders[name]())
        return context, Parser(context, text).parse_module()

    present = [name for name in _DIALECTS if f'"{name}.' in text]
    try:
        return attempt(present)
    except Exception:
        attempt([])  # if this fails too, no dialect is to blame
        readable: list[str] = []
        for name in present:
            try:
                attempt([*readable, name])
            except Exception as error:
                cause = _in_one_line(getattr(error, "msg", None) or error)
                print(
                    f"warning: xDSL cannot read this IR's {name} ops, so the pass saw them all as "
                    f"unregistered ops: {cause}",
                    file=sys.stderr,
                )
            else:
                readable.append(name)
        return attempt(readable)


def _has_trait(_: object, trait: object, *, value_if_unregistered: bool = True) -> bool:
    """xDSL grants an op that it does not know every trait, and so hoists barriers as constants."""
    return value_if_unregistered and trait not in (ConstantLike, Pure, NoMemoryEffect)


def main() -> None:
    UnregisteredOp.has_trait = classmethod(_has_trait)  # type: ignore[assignment]
    serve(_answer)
