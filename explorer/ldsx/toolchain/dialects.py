"""Which compiler knows which dialect."""

from __future__ import annotations

from collections.abc import Iterable

from ldsx.syntax.ops import Op

CORE = frozenset(
    """affine arith bufferization builtin cf complex func gpu index linalg llvm math memref scf
    tensor ub vector""".split()
)
VENDOR = frozenset({"amdgpu", "rocdl", "nvgpu", "nvvm"})
UPSTREAM = CORE | VENDOR | frozenset(
    """acc arm_neon arm_sme arm_sve async dlti emitc irdl ml_program mpi omp pdl pdl_interp ptr
    quant shape shard smt sparse_tensor spirv tosa transform wasmssa xegpu xevm""".split()
)  # fmt: skip
FLYDSL = frozenset({"fly", "fly_rocdl"})
FLANG = frozenset({"fir", "hlfir", "cuf"})
TRITON = frozenset({"tt", "ttg", "triton_gpu", "amdg", "ttng", "gluon"})


def dialect_of(op_name: str) -> str:
    """Empty for a name with no dot, which belongs to the dialect around it."""
    dialect, dot, _ = op_name.partition(".")
    return dialect if dot else ""


def is_iree(dialect: str) -> bool:
    return dialect in ("hal", "util", "stream", "flow", "pcf") or dialect.startswith("iree_")


def tool_for(dialect: str) -> str | None:
    """The program that knows a dialect which upstream lacks."""
    if is_iree(dialect):
        return "iree-opt"
    return "fir-opt" if dialect in FLANG else "triton-opt" if dialect in TRITON else None


def foreign_dialects(ops: Iterable[Op]) -> set[str]:
    """The dialects of these ops, and of those inside them, that upstream MLIR lacks."""
    names = {inner.name for op in ops for inner in (op, *op.walk())}
    return {dialect_of(name) for name in names} - UPSTREAM - {""}
