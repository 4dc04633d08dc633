"""MLIR bytecode, which only a compiler can read."""

from __future__ import annotations

import re
import shutil

from ldsx.base.errors import LdsxError
from ldsx.syntax.source import BYTECODE
from ldsx.toolchain.compilers import (
    CompileRequest,
    Toolchain,
    embedded_toolchain,
    find_toolchain,
    iree_toolchain,
    named_program,
)

_INSTALLED_NAMES = ("mlir-opt", *(f"mlir-opt-{version}" for version in range(30, 15, -1)))


def bytecode_to_text(data: bytes, name: str) -> str:
    """The IR in custom syntax. Raises LdsxError, with the cause, if no compiler can read it."""
    found = re.match(rb"[ -~]{1,60}", data[len(BYTECODE) + 1 :])
    producer = found[0].decode() if found else "an unknown compiler"
    cause = "no MLIR compiler is installed"
    for toolchain in _readers(producer):
        outcome = toolchain.run(CompileRequest(data, form="plain"))
        if not outcome.errors:
            return outcome.output
        cause = outcome.errors[0].message
    raise LdsxError(
        f"{name}: cannot read this MLIR bytecode (written by {producer}): {cause}; print it with "
        "the mlir-opt that wrote it, or name that in LDSX_OPT"
    )


def _readers(producer: str) -> list[Toolchain]:
    """An op's encoding changes with its attributes, so the writer's own version reads best."""
    if named_program(None):
        return [find_toolchain()]
    major = re.match(r"MLIR(\d+)", producer)
    installed = (find_toolchain(each) for each in _INSTALLED_NAMES if major and shutil.which(each))
    same = [each for each in installed if major and f"LLVM {major[1]}." in each.name]
    return same[:1] or [each for each in (embedded_toolchain(), iree_toolchain()) if each]
