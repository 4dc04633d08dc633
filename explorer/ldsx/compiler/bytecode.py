"""MLIR bytecode, which only a compiler can read."""

from __future__ import annotations

import re

from ldsx.compiler.toolchain import Request, find_toolchain, iree_toolchain
from ldsx.errors import LdsxError
from ldsx.syntax.source import BYTECODE


def bytecode_to_text(data: bytes, name: str) -> str:
    """The IR in custom syntax. Raises LdsxError, with the cause, if no compiler can read it."""
    try:
        toolchains = [find_toolchain(), iree_toolchain()]
    except LdsxError as error:
        raise LdsxError(
            f"{name}: this is MLIR bytecode, which only a compiler reads; {error}"
        ) from None
    causes = []
    for toolchain in filter(None, toolchains):
        outcome = toolchain.run(Request(data, form="plain"))
        if not outcome.errors:
            return outcome.output
        causes.append(outcome.errors[0].message)
    producer = re.match(rb"[ -~]{1,60}", data[len(BYTECODE) + 1 :])
    written = f" (written by {producer[0].decode()})" if producer else ""
    raise LdsxError(
        f"{name}: cannot read this MLIR bytecode{written}: {causes[0]}; print it with the "
        "mlir-opt that wrote it, or name that in LDSX_OPT"
    )
