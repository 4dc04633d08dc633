"""A memref that only plain accesses use, so that its shape or its indices can be changed."""

from __future__ import annotations

import re

from ldsx.base.edits import Edit
from ldsx.base.records import record
from ldsx.fixes.editing import replace_in, whole_name
from ldsx.fixes.safety.premises import possible_targets
from ldsx.fixes.safety.ranges import Ranges
from ldsx.hardware.counters import lane_slot
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import DirectLoad, Formula, MemoryAccess, OperandAt, Produces
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import MemRef, Type, Vector, bits_of, size_of

_TYPE = r"memref<(?:[^<>]|<[^<>]*>)*>|![\w.$]+"


@record()
class Indexing:
    """The block of elements that one op reaches."""

    instr: Instr
    indices: tuple[Formula, ...]
    extents: tuple[int, ...]
    """How many elements it spans in each dimension; for a direct load, a whole wave's."""


@record(eq=False)
class Tile:
    label: str
    type: MemRef
    shape: tuple[int, ...]
    element: int
    """In bytes."""
    declarations: tuple[Op | Span, ...]
    users: tuple[Op, ...]
    indexings: tuple[Indexing, ...]

    def leaving(self, ranges: Ranges, first_axis: int) -> Op | None:
        """An access that may leave one of the dimensions from `first_axis` on."""
        for each in self.indexings:
            for axis in range(first_axis, len(self.shape)):
                index = ranges.interval(each.indices[axis], each.instr)
                if index.low < 0 or index.high + each.extents[axis] > self.shape[axis]:
                    return each.instr.op
        return None


def tile_of(kernel: Kernel, buffer: Buffer, view: Instr | None = None) -> Tile | None:
    """The buffer, or a view of it, if nothing but accesses in this kernel depends on its layout."""
    body, label = kernel.body, buffer.label
    type: Type = buffer.type
    declarations: list[Op | Span]
    if view and (made := view.payload_if(Produces)):
        label, type, values, declarations = view.results[0].name, made.type, view.results, [view.op]
    elif buffer.variable and not view:
        place, values = buffer.place, (buffer.variable,)
        is_attribution = buffer.op is body.op
        declarations = [
            Span(place.piece, place.start, len(place.piece.text)) if is_attribution else buffer.op
        ]
    elif not view and is_own(kernel, buffer):
        takers = body.addressed[buffer.name]
        values = tuple(each.results[0] for each in takers)
        declarations = [buffer.op, *(each.op for each in takers)]
    else:
        return None
    if not isinstance(type, MemRef) or type.strides or type.map or buffer.kind == "argument":
        return None
    shape, element = tuple(size for size in type.shape if size), size_of(type.element)
    if not (shape and shape == type.shape and element and bits_of(type.element) == 8 * element):
        return None
    users = [(user, value) for value in values for user in value.users]
    accesses = [(user, value) for user, value in users if user.name != "memref.dealloc"]
    found = [_indexing(kernel, user, value, len(shape), element) for user, value in accesses]
    indexings, ops = tuple(filter(None, found)), tuple(user.op for user, _ in users)
    if not (found and all(found) and body.op_set.issuperset(ops)):
        return None
    return Tile(label, type, shape, element, tuple(declarations), ops, indexings)


def is_own(kernel: Kernel, buffer: Buffer) -> bool:
    """A global that nothing but the kernel's own body can name."""
    return kernel.module.addressed_by[buffer.name] == [kernel.body] and not buffer.external


def _indexing(
    kernel: Kernel, instr: Instr, tile: Variable, rank: int, element: int
) -> Indexing | None:
    """None where the op's meaning depends on the length of a row in any other way."""
    positions = [at for at, each in enumerate(instr.operands) if each is tile]
    indices: tuple[Formula, ...]
    extents = [1] * rank
    match instr.decoded.payload:
        case DirectLoad(destination, per_lane=per_lane) as load if positions == [destination[0]]:
            if not (size := constant_in(instr, load.size)):
                return None
            wave = max(target.wave for target in possible_targets(kernel))
            extents[-1] = -(-(size if per_lane else wave * lane_slot(size)[0]) // element)
            indices = tuple(map(OperandAt, destination[1:]))
        case MemoryAccess(offsets=None) as access if positions == [instr.row.pointer]:
            indices, vector = access.indices, access.vector
            if not (vector and isinstance(access.moved, Vector)):
                extents[-1] = -(-access.width // element)
            elif rank - 1 in vector.clipped or bits_of(access.moved.element) != 8 * element:
                return None
            else:
                for axis, size in zip(vector.axes, access.moved.shape, strict=False):
                    if axis is not None:
                        extents[axis] = size
        case _:
            return None
    understood = len(indices) == rank and all(extents) and not instr.decoded.unknown_flags
    return Indexing(instr, indices, tuple(extents)) if understood else None


def with_columns(kernel: Kernel, tile: Tile, columns: int) -> list[Edit] | None:
    """Edits that give the tile's last dimension a new size wherever its type is spelled."""
    tree, aliases, edits = kernel.tree, kernel.body.aliases, []
    for place in (*tile.declarations, *tile.users):
        text = place.tails[-1] if isinstance(place, Op) and place.tails else place
        spellings = re.compile(_TYPE).finditer(text.piece.text, text.start, text.end)
        spelled = next((m[0] for m in spellings if aliases.type(m[0]) == tile.type), None)
        if spelled is None:
            return None
        full = aliases.values.get(spelled, spelled)
        resized = re.sub(r"\d+(?=\s*x\s*[^\d\s])", str(columns), full, count=1)
        if resized == full:
            return None
        ending = whole_name(spelled) if spelled[0] == "!" else re.escape(spelled)
        edits.append(replace_in(tree, text, f"({ending})", resized))
    return list(filter(None, edits))
