"""Rewriting every index into a buffer with the same XOR."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx.base.edits import Edit
from ldsx.fixes import editing
from ldsx.fixes.retyping import Tile
from ldsx.ir.integers import Lanes
from ldsx.ir.memory_ops import access_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import VALUE, Op
from ldsx.syntax.types import Vector, size_of

_PLAIN = ("memref.load", "memref.store", "memref.atomic_rmw", "vector.load", "vector.store")


@dataclass(frozen=True, slots=True)
class Swizzle:
    """`column ^= (row >> shift & mask) << low`. In one dimension the index is its own row."""

    shift: int
    bits: int
    low: int

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    def move(self, shape: tuple[int, ...], index: Lanes) -> Lanes:
        row = index // shape[-1] % shape[-2] if len(shape) > 1 else index
        return index ^ (row >> self.shift & self.mask) << self.low

    def formula(self, rank: int) -> str:
        column, key = ("column", "row") if rank > 1 else ("index", "index")
        key = f"({f'{key} >> {self.shift}' if self.shift else key} & {self.mask})"
        return f"{column} ^ {f'({key} << {self.low})' if self.low else key}"


@dataclass(frozen=True, slots=True)
class _Indexing:
    op: Op
    position: int
    """Of the column among the op's operands."""
    type: str


@dataclass(frozen=True, slots=True)
class Table:
    """A buffer, with the ops in which its indices stand."""

    label: str
    shape: tuple[int, ...]
    element: int
    indexings: tuple[_Indexing, ...]
    accesses: tuple[Op, ...]

    def edits(self, kernel: Kernel, swizzle: Swizzle) -> list[Edit] | None:
        names, edits = editing.names_for(kernel, self.indexings[0].op), list[Edit | None]()
        for each in self.indexings:
            op, llvm = each.op, each.op.name.startswith("llvm.")
            column, key = (
                op.operands[each.position],
                op.operands[each.position - (len(self.shape) > 1)],
            )
            steps = [
                ("llvm.lshr" if llvm else "arith.shrui", swizzle.shift),
                ("llvm.and" if llvm else "arith.andi", swizzle.mask),
                ("llvm.shl" if llvm else "arith.shli", swizzle.low),
            ]
            lines = []
            for operation, amount in steps:
                if amount:
                    constant, result = names.fresh("swizzle_by"), names.fresh("swizzle_key")
                    lines.append(
                        f"{constant} = {editing.integer_constant(amount, each.type, llvm)}"
                    )
                    lines.append(f"{result} = {operation} {key}, {constant} : {each.type}")
                    key = result
            moved = names.fresh("swizzled")
            lines.append(
                f"{moved} = {'llvm.xor' if llvm else 'arith.xori'} {column}, {key} : {each.type}"
            )
            earlier = rf"(?:[^%]*{VALUE}(?:#\d+)?){{{len(op.results) + each.position}}}"
            edits.append(editing.insert_before(kernel.tree, op, lines))
            edits.append(
                editing.replace_in(kernel.tree, op, rf"{earlier}[^%]*({VALUE}(?:#\d+)?)", moved)
            )
        return list(filter(None, edits)) if all(edits) else None


def table_of(kernel: Kernel, buffer: Buffer, tile: Tile | None) -> Table | None:
    if tile is None:
        return _pointer_table(kernel, buffer)
    ops = [op for op in tile.users if op.name != "memref.dealloc"]
    element = size_of(tile.type.element)
    if not (element and ops and all(_moves_one_run(kernel, op) for op in ops)):
        return None
    positions = [next(i for i, name in enumerate(op.operands) if name in tile.names) for op in ops]
    if any(at + len(tile.shape) >= len(op.operands) for op, at in zip(ops, positions, strict=True)):
        return None
    indexings = (
        _Indexing(op, at + len(tile.shape), "index") for op, at in zip(ops, positions, strict=True)
    )
    return Table(tile.label, tile.shape, element, tuple(indexings), tuple(ops))


def _moves_one_run(kernel: Kernel, op: Op) -> bool:
    vectors = (type for type in kernel.body.aliases.types(op) if isinstance(type, Vector))
    if any(len(vector.shape) > 1 for vector in vectors):
        return False
    return op.name in _PLAIN or ("transfer" in op.name and "permutation_map" not in op.body)


def _pointer_table(kernel: Kernel, buffer: Buffer) -> Table | None:
    """An LLVM-dialect global that is only ever indexed by `getelementptr %base[%index]`."""
    body, users = kernel.body, kernel.body.uses.users
    if (
        kernel.tree.language == "llvm"
        or buffer.value
        or kernel.module.addressed_by[buffer.name] != [body]
    ):
        return None
    bases = [op.results[0] for op in body.addressed[buffer.name]]
    steps = [op for base in bases for op in users.get(base, ())]
    if not all(
        op.name == "llvm.getelementptr" and f"[{op.operands[-1]}]" in op.body for op in steps
    ):
        return None
    accesses = [user for op in steps for user in users.get(op.results[0], ())]
    sizes = {size_of(body.aliases.last_type(op)) for op in steps}
    element = sizes.pop() if len(sizes) == 1 else None
    if not (element and buffer.size and all(access_of(op.name) for op in accesses)):
        return None
    indexings = tuple(_Indexing(op, 1, op.types[1]) for op in steps)
    return Table(buffer.label, (buffer.size // element,), element, indexings, tuple(accesses))
