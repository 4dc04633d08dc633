"""Rewriting every index into a buffer with the same XOR."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ldsx.base.edits import Edit
from ldsx.fixes import editing
from ldsx.fixes.candidates import Case
from ldsx.fixes.tiles import Tile, is_own
from ldsx.ir.integers import Lanes
from ldsx.ir.memory_ops import access_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import VALUE, Op
from ldsx.syntax.types import bits_of, size_of

_PLAIN = (
    *("memref.load", "memref.store", "memref.atomic_rmw", "vector.load", "vector.store"),
    *("vector.transfer_read", "vector.transfer_write"),
)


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
class _Column:
    """Where an op names the column."""

    op: Op
    position: int
    """Among the op's operands."""
    type: str
    run: int
    """The elements from there on that must stay together."""
    alignment: int
    """In bytes, as promised."""


@dataclass(frozen=True, slots=True)
class Table:
    """A buffer, with the ops in which its indices stand."""

    label: str
    shape: tuple[int, ...]
    element: int
    columns: tuple[_Column, ...]
    accesses: tuple[Op, ...]

    def straddling(self, case: Case, low: int) -> Op | None:
        """An op whose run, or promised alignment, may not lie in one group of `1 << low`."""
        for each in self.columns:
            if each.alignment > self.element << low:
                return each.op
            if each.run > 1:
                index = case.ranges.interval(each.op.operands[each.position], each.op)
                if not index.starts_runs_within(each.run, 1 << low):
                    return each.op
        return None

    def edits(self, case: Case, swizzle: Swizzle) -> list[Edit] | None:
        tree, edits = case.kernel.tree, list[Edit | None]()
        fresh = partial(case.editor.fresh_name, case.editor.function_around(self.columns[0].op))
        for each in self.columns:
            op, llvm = each.op, each.op.name.startswith("llvm.")
            column = op.operands[each.position]
            key = op.operands[each.position - (len(self.shape) > 1)]
            steps = [
                ("llvm.lshr" if llvm else "arith.shrui", swizzle.shift),
                ("llvm.and" if llvm else "arith.andi", swizzle.mask),
                ("llvm.shl" if llvm else "arith.shli", swizzle.low),
            ]
            lines = []
            for operation, amount in steps:
                if amount:
                    constant, result = fresh("swizzle_by"), fresh("swizzle_key")
                    lines.append(
                        f"{constant} = {editing.integer_constant(amount, each.type, llvm)}"
                    )
                    lines.append(f"{result} = {operation} {key}, {constant} : {each.type}")
                    key = result
            moved = fresh("swizzled")
            lines.append(
                f"{moved} = {'llvm.xor' if llvm else 'arith.xori'} {column}, {key} : {each.type}"
            )
            earlier = rf"(?:[^%]*{VALUE}(?:#\d+)?){{{len(op.results) + each.position}}}"
            edits.append(editing.insert_before(tree, op, lines))
            edits.append(editing.replace_in(tree, op, rf"{earlier}[^%]*({VALUE}(?:#\d+)?)", moved))
        return list(filter(None, edits)) if all(edits) else None


def table_of(kernel: Kernel, buffer: Buffer, tile: Tile | None) -> Table | None:
    if tile is None:
        return _pointer_table(kernel, buffer)
    columns = []
    for each in tile.indexings:
        op = each.op
        if op.name not in _PLAIN or max(each.extents[:-1], default=1) > 1:
            return None
        position = next(at for at, name in enumerate(op.operands) if name in tile.names)
        promise = op.integer("alignment") or 1
        columns.append(_Column(op, position + len(tile.shape), "index", each.extents[-1], promise))
    if "vector.mask" in kernel.body.names:  # its region holds one op, and no room for an index
        return None
    return Table(tile.label, tile.shape, tile.element, tuple(columns), tuple(e.op for e in columns))


def _pointer_table(kernel: Kernel, buffer: Buffer) -> Table | None:
    """An LLVM-dialect global that is only ever indexed by `getelementptr %base[%index]`."""
    body, users = kernel.body, kernel.body.uses.users
    if kernel.tree.language == "llvm" or buffer.value or not is_own(kernel, buffer):
        return None
    bases = [op.results[0] for op in body.addressed[buffer.name]]
    steps = [op for base in bases for op in users.get(base, ())]
    if not all(
        op.name == "llvm.getelementptr" and f"[{op.operands[-1]}]" in op.body for op in steps
    ):
        return None
    sizes = {size_of(body.aliases.last_type(op)) for op in steps}
    element = sizes.pop() if len(sizes) == 1 else None
    if not (element and buffer.size):
        return None
    columns, accesses = [], []
    for step in steps:
        run = promise = 1
        for op in users.get(step.results[0], ()):
            access = access_of(op.name)
            if not access or op.name not in ("llvm.load", "llvm.store", "llvm.atomicrmw"):
                return None
            if [at for at, name in enumerate(op.operands) if name == step.results[0]] != [
                access[1]
            ]:
                return None
            moved = body.aliases.types(op)[0 if access[0] == "store" else -1]
            if not (bits := bits_of(moved)):
                return None
            run = max(run, -(-bits // (8 * element)))
            promise = max(promise, op.integer("alignment") or size_of(moved) or 1)
            accesses.append(op)
        if step.types[1] not in ("i32", "i64"):
            return None
        columns.append(_Column(step, 1, step.types[1], run, promise))
    return Table(buffer.label, (buffer.size // element,), element, tuple(columns), tuple(accesses))
