"""Rewriting every index into a buffer with the same XOR."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ldsx.base.edits import Edit
from ldsx.base.records import record
from ldsx.fixes import editing
from ldsx.fixes.candidates import Case
from ldsx.fixes.safety.room import promise_of
from ldsx.fixes.tiles import Tile, is_own
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess, Offset, OperandAt
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import VALUE, Op
from ldsx.syntax.types import size_of

BANK_ROW = 256
"""The widest row of banks. To pad or swizzle by more only repeats a smaller one."""


@record()
class XorSwizzle:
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
        return self.applied(*("column", "row") if rank > 1 else ("index", "index"))

    def applied(self, column: str, key: str) -> str:
        key = f"({f'{key} >> {self.shift}' if self.shift else key} & {self.mask})"
        return f"{column} ^ {f'({key} << {self.low})' if self.low else key}"


def swizzles_of(shape: tuple[int, ...], element: int, low: int) -> Iterator[XorSwizzle]:
    """Simplest first, those that keep groups of `1 << low` elements together."""
    columns = shape[-1]
    for bits in range(1, 7):
        if columns % (1 << low + bits) or element << low + bits > BANK_ROW:
            return
        last = min(columns.bit_length(), 13)
        for shift in range(4) if len(shape) > 1 else range(low + bits, last):
            yield XorSwizzle(shift, bits, low)


@record()
class _Column:
    """Where an op names the column."""

    instr: Instr
    position: int
    """Among the op's operands."""
    type: str
    run: int
    """The elements from there on that must stay together."""
    alignment: int
    """In bytes, as promised."""


@record()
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
                return each.instr.op
            if each.run > 1:
                index = case.ranges.interval(OperandAt(each.position), each.instr)
                if not index.starts_runs_within(each.run, 1 << low):
                    return each.instr.op
        return None

    def edits(self, case: Case, swizzle: XorSwizzle) -> list[Edit] | None:
        tree, edits = case.kernel.tree, list[Edit | None]()
        fresh = partial(
            case.editor.fresh_name, case.editor.function_around(self.columns[0].instr.op)
        )
        for each in self.columns:
            op, llvm = each.instr.op, each.instr.name.startswith("llvm.")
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
            edit = editing.replace_in(tree, op, rf"{earlier}[^%]*({VALUE}(?:#\d+)?)", moved)
            # A comment inside the op could have thrown the count off.
            edits.append(
                None if "//" in op.text[: edit.end - tree.offset(op) if edit else 0] else edit
            )
        return list(filter(None, edits)) if all(edits) else None


def table_of(kernel: Kernel, buffer: Buffer, tile: Tile | None) -> Table | None:
    if tile is None:
        return _pointer_table(kernel, buffer)
    columns = []
    for each in tile.indexings:
        instr, last = each.instr, each.indices[-1]
        if instr.row.opcode != "access" or max(each.extents[:-1], default=1) > 1:
            return None
        # An affine op takes no computed index, and a mask's region has no room to compute one.
        is_masked = instr.parent and instr.parent.row.opcode == "masked"
        if instr.name.startswith("affine.") or is_masked or not isinstance(last, OperandAt):
            return None
        promise = promise_of(instr) or 1
        columns.append(_Column(instr, last.position, "index", each.extents[-1], promise))
    accesses = tuple(each.instr.op for each in columns)
    return Table(tile.label, tile.shape, tile.element, tuple(columns), accesses)


def _pointer_table(kernel: Kernel, buffer: Buffer) -> Table | None:
    """An LLVM-dialect global that is only ever indexed by `getelementptr %base[%index]`."""
    if kernel.tree.language == "llvm" or buffer.variable or not is_own(kernel, buffer):
        return None
    steps = [user for each in kernel.body.addressed[buffer.name] for user in each.results[0].users]
    sizes = set(map(_element_stepped_over, steps))
    element = sizes.pop() if len(sizes) == 1 else None
    if not (element and buffer.size):
        return None
    columns, accesses = [], []
    for step in steps:
        run = promise = 1
        for user in step.results[0].users:
            access = user.payload_if(MemoryAccess) if user.row.opcode == "access" else None
            positions = [at for at, each in enumerate(user.operands) if each is step.results[0]]
            if not (access and access.width) or access.length or positions != [user.row.pointer]:
                return None
            run = max(run, -(-access.width // element))
            promise = max(promise, access.alignment or access.assumed_alignment)
            accesses.append(user.op)
        columns.append(_Column(step, 1, step.op.types[1], run, promise))
    if not kernel.body.op_set.issuperset(accesses):
        return None
    return Table(buffer.label, (buffer.size // element,), element, tuple(columns), tuple(accesses))


def _element_stepped_over(instr: Instr) -> int | None:
    match instr.decoded.payload:
        case Offset(element, (OperandAt(position=1),)) if instr.op.types[1:2] in (
            ("i32",),
            ("i64",),
        ):
            return size_of(element) if instr.results else None
    return None
