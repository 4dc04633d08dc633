"""Which compiler knows which dialect."""

from __future__ import annotations

from collections.abc import Iterable

from ldsx.syntax.ops import Op

UPSTREAM = frozenset(
    """acc affine amdgpu arith arm_neon arm_sme arm_sve async bufferization builtin cf complex dlti
    emitc func gpu index irdl linalg llvm math memref ml_program mpi nvgpu nvvm omp pdl pdl_interp
    ptr quant rocdl scf shape shard smt sparse_tensor spirv tensor tosa transform ub vector wasmssa
    xegpu xevm""".split()  # noqa: SIM905
)
FLYDSL = frozenset({"fly", "fly_rocdl"})
FLANG = frozenset({"fir", "hlfir", "cuf"})
TRITON = frozenset({"tt", "ttg", "triton_gpu", "amdg", "ttng", "gluon"})


def dialect_of(op_name: str) -> str:
    """Empty for a name with no dot, which belongs to the dialect around it."""
    dialect, dot, _ = op_name.partition(".")
    return dialect if dot else ""


def is_iree(dialect: str) -> bool:
    return dialect in ("hal", "util", "stream", "flow", "pcf") or dialect.startswith("iree_")


def foreign_dialects(ops: Iterable[Op]) -> set[str]:
    """The dialects of these ops, and of those inside them, that upstream MLIR lacks."""
    names = {inner.name for op in ops for inner in (op, *op.walk())}
    return {dialect_of(name) for name in names} - UPSTREAM - {""}
