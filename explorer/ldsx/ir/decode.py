"""The way into this layer: each question goes to the decoder for the op's language."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ldsx.ir.declarations import Attributes, Global, Signature
from ldsx.ir.instr import Instr
from ldsx.ir.rows import Row
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Language, Op

GLOBALS = ("llvm.mlir.global", "memref.global")


class Decoders(NamedTuple):
    meaning_of: Callable[[Op], tuple[str, Row]]
    """An op's row, and the name under which it was found, without decoding any more of it."""
    callee_of: Callable[[Op, Aliases], str | None]
    build: Callable[[Op, Aliases], Instr]
    """A function with all that it holds."""
    signature_of: Callable[[Op, Aliases], Signature]
    attributes_of: Callable[[Op, Aliases], Attributes]
    global_of: Callable[[Op, Aliases], Global | None]


@cache
def decoders_for(language: Language) -> Decoders:
    """Imported on first use, as a command reads only one language."""
    if language == "amdgcn":
        from ldsx.ir.decoders import amdgcn

        return Decoders(
            amdgcn.meaning_of,
            lambda op, _: None,
            amdgcn.build,
            amdgcn.signature_of,
            amdgcn.attributes_of,
            lambda op, _: None,
        )
    if language == "llvm":
        from ldsx.ir.decoders import llvm, llvm_declarations

        return Decoders(
            llvm.meaning_of,
            llvm.callee_of,
            lambda op, aliases: aliases.derived(llvm.LlvmDecoder).build(op),
            llvm_declarations.signature_of,
            llvm_declarations.attributes_of,
            llvm_declarations.global_of,
        )
    from ldsx.ir.decoders import mlir, mlir_declarations

    return Decoders(
        mlir.meaning_of,
        lambda op, _: op.symbol,
        lambda op, aliases: aliases.derived(mlir.MlirDecoder).build(op),
        mlir_declarations.signature_of,
        mlir_declarations.attributes_of,
        mlir_declarations.global_of,
    )


def meaning_of(op: Op) -> tuple[str, Row]:
    return decoders_for(op.language).meaning_of(op)


def declared_attributes(call: Instr, declaration: Op | None, aliases: Aliases) -> Attributes:
    """Of a callee that has no body. Only in MLIR is its declaration an op."""
    if call.op.language == "llvm":
        from ldsx.ir.decoders import llvm_declarations

        return llvm_declarations.declared_attributes(call.symbol or "", aliases)
    return decoders_for("mlir").attributes_of(declaration, aliases) if declaration else Attributes()


def has_values(op: Op) -> bool:
    """It defines or uses one, so it is code and no declaration."""
    return bool(op.results or op.operands)
