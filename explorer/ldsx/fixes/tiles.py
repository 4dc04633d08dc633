"""A memref that only plain accesses use, so that its shape or its indices can be changed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ldsx.base.edits import Edit
from ldsx.fixes.editing import replace_in, whole_name
from ldsx.fixes.safety import formulas
from ldsx.fixes.safety.premises import possible_targets
from ldsx.fixes.safety.ranges import Ranges
from ldsx.ir.memory_ops import GATHERS, access_of, direct_load, lane_slot
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax import brackets
from ldsx.syntax.affine import Expression, parse_expressions, parse_map
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import MemRef, Vector, bits_of, size_of

_TYPE = r"memref<(?:[^<>]|<[^<>]*>)*>|![\w.$]+"


@dataclass(frozen=True, slots=True)
class Indexing:
    """The block of elements that one op reaches."""

    op: Op
    indices: tuple[Expression, ...]
    extents: tuple[int, ...]
    """How many elements it spans in each dimension; for a direct load, a whole wave's."""


@dataclass(frozen=True, slots=True, eq=False)
class Tile:
    label: str
    type: MemRef
    shape: tuple[int, ...]
    element: int
    """In bytes."""
    names: frozenset[str]
    """The values that stand for it."""
    declarations: tuple[Op | Span, ...]
    users: tuple[Op, ...]
    indexings: tuple[Indexing, ...]

    def leaving(self, ranges: Ranges, first_axis: int) -> Op | None:
        """An access that may leave one of the dimensions from `first_axis` on."""
        for each in self.indexings:
            for axis in range(first_axis, len(self.shape)):
                index = ranges.interval(each.indices[axis], each.op)
                if index.low < 0 or index.high + each.extents[axis] > self.shape[axis]:
                    return each.op
        return None


def tile_of(kernel: Kernel, buffer: Buffer, view: Op | None = None) -> Tile | None:
    """The buffer, or a view of it, if nothing but accesses in this kernel depends on its layout."""
    body = kernel.body
    declarations: list[Op | Span]
    if kernel.body_with(view or buffer.op) is not body or "gpu.launch" in body.names:
        return None
    if view:
        label, type, declarations = view.results[0], body.aliases.last_type(view), [view]
        names = {label}
    elif buffer.value:
        label, type, names = buffer.label, buffer.type, {buffer.value}
        place = buffer.place
        is_attribution = buffer.op is body.op
        declarations = [
            Span(place.piece, place.start, len(place.piece.text)) if is_attribution else buffer.op
        ]
    elif is_own(kernel, buffer):
        takers = body.addressed[buffer.name]
        label, type, declarations = buffer.label, buffer.type, [buffer.op, *takers]
        names = {op.results[0] for op in takers}
    else:
        return None
    if not isinstance(type, MemRef) or type.strides or type.map or buffer.kind == "argument":
        return None
    shape, element = tuple(size for size in type.shape if size), size_of(type.element)
    if not (shape and shape == type.shape and element and bits_of(type.element) == 8 * element):
        return None
    users = dict.fromkeys(op for name in names for op in body.uses.users.get(name, ()))
    accesses = [op for op in users if op.name != "memref.dealloc"]
    indexings = tuple(filter(None, (_indexing(kernel, op, names, type) for op in accesses)))
    unique = all(len(body.definers.get(name, ())) <= 1 for name in names)
    if not (unique and accesses and len(indexings) == len(accesses)):
        return None
    return Tile(
        label, type, shape, element, frozenset(names), tuple(declarations), tuple(users), indexings
    )


def is_own(kernel: Kernel, buffer: Buffer) -> bool:
    """A global that nothing but the kernel's own body can name."""
    return kernel.module.addressed_by[buffer.name] == [kernel.body] and not buffer.external


def _indexing(kernel: Kernel, op: Op, names: set[str], type: MemRef) -> Indexing | None:
    """None where the op's meaning depends on the length of a row in any other way."""
    aliases, rank = kernel.body.aliases, len(type.shape)
    extents = [1] * rank
    if sum(name in names for name in op.operands) != 1:
        return None
    if op.name in GATHERS:
        load = direct_load(op, aliases)
        if not (load and isinstance(load.size, int) and load.destination[0] in names):
            return None
        wave = max(target.wave for target in possible_targets(kernel))
        size = load.size if load.per_lane else wave * lane_slot(load.size)[0]
        extents[-1] = -(-size // (size_of(type.element) or 1))
        indices: tuple[Expression, ...] = load.destination[1:]
        return Indexing(op, indices, tuple(extents)) if len(indices) == rank else None
    access = access_of(op.name)
    if not access or op.name in ("vector.gather", "vector.scatter"):
        return None
    if names.isdisjoint(op.operands[access[1] : access[1] + 1]):
        return None
    rest = op.operands[access[1] + 1 :]
    indices = rest[:rank]
    if op.name.startswith("affine."):
        spelled = next(iter(brackets.groups(op.body, "[")), "")
        indices = (
            tuple(formulas.applied(op.attribute("map"), rest, aliases))
            if op.generic
            else (parse_expressions(spelled) or ())
        )
    vectors = [each for each in aliases.types(op) if isinstance(each, Vector)]
    if vectors and vectors[-1] != type.element:
        shape = vectors[0 if op.name == "vector.transfer_write" else -1].shape
        axes: list[int | None] = list(range(rank - len(shape), rank))
        if op.name.startswith("vector.transfer"):
            if (op.attribute("in_bounds") or "").count("true") != len(shape):
                return None
            if map := parse_map(aliases.attribute(op, "permutation_map") or ""):
                axes = [map.variables.index(r) if r in map.variables else None for r in map.results]
        if isinstance(type.element, Vector) or len(axes) != len(shape) or len(shape) > rank:
            return None
        for axis, size in zip(axes, shape, strict=True):
            if axis is not None:
                extents[axis] = size
    return Indexing(op, indices, tuple(extents)) if len(indices) == rank else None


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
