"""The worker that runs xDSL passes."""

from __future__ import annotations

import io
import runpy
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass, PassPipeline
from xdsl.printer import Printer
from xdsl.traits import ConstantLike, NoMemoryEffect, Pure
from xdsl.transforms import get_all_passes

from ldsx.toolchain.worker_protocol import Answer, serve

# xDSL's other dialects differ from MLIR's, or are missing, so their ops pass through untouched.
_DIALECTS = ("arith", "math", "scf", "cf", "func", "memref", "affine", "vector")

PassTable = dict[str, Callable[[], type[ModulePass]]]


def _answer(request: dict[str, Any], payload: bytes) -> Answer:
    try:
        passes = {**get_all_passes(), **_passes_in(request["files"])}
        if request["do"] == "passes":
            return " ".join(passes).encode(), 0
        name = request["pass"].partition("{")[0]
        if name not in passes:
            raise LookupError(f"'xdsl:{name}' does not refer to a registered pass")
        context, module = _parse(payload.decode())
        start = time.perf_counter()
        PassPipeline.parse_spec(passes, request["pass"]).apply(context, module)
        seconds = time.perf_counter() - start
        text = io.StringIO()
        Printer(text, print_generic_format=True).print_op(module)
        return text.getvalue().encode(), seconds
    except Exception as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename in request["files"]
        ]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        print(f"error: {type(error).__name__}: {_in_one_line(error)}{place}", file=sys.stderr)
        return None, 0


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
