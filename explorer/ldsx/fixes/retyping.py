"""A memref that only plain accesses use, so that its shape or its indices can be changed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ldsx.base.edits import Edit
from ldsx.fixes.editing import replace_in, whole_name
from ldsx.ir.memory_ops import GATHERS, access_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import MemRef, Vector

_TYPE = r"memref<(?:[^<>]|<[^<>]*>)*>|![\w.$]+"


@dataclass(frozen=True, slots=True)
class Tile:
    label: str
    type: MemRef
    shape: tuple[int, ...]
    names: frozenset[str]
    """The values that stand for it."""
    declarations: tuple[Op | Span, ...]
    users: tuple[Op, ...]
    start: int = 0
    """Its first byte, counted from its buffer's."""


def tile_of(kernel: Kernel, buffer: Buffer, view: Op | None = None, start: int = 0) -> Tile | None:
    """The buffer, or a view of it, if nothing but accesses in this kernel depends on its layout."""
    body = kernel.body
    declarations: list[Op | Span]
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
    elif kernel.module.addressed_by[buffer.name] == [body] and not buffer.external:
        takers = body.addressed[buffer.name]
        label, type, declarations = buffer.label, buffer.type, [buffer.op, *takers]
        names = {op.results[0] for op in takers}
    else:
        return None
    if not isinstance(type, MemRef) or type.strides or type.map or buffer.kind == "argument":
        return None
    shape = tuple(size for size in type.shape if size)
    users = dict.fromkeys(op for name in names for op in body.uses.users.get(name, ()))
    plain = all(_is_plain(kernel, op) for op in users)
    unique = all(len(body.definers.get(name, ())) <= 1 for name in names)
    if not (plain and unique and users and shape and shape == type.shape):
        return None
    return Tile(label, type, shape, frozenset(names), tuple(declarations), tuple(users), start)


def _is_plain(kernel: Kernel, op: Op) -> bool:
    """Its meaning does not depend on the length of a row."""
    if op.name.startswith("vector.transfer"):
        promised = (op.attribute("in_bounds") or "").count("true")
        types = kernel.body.aliases.types(op)
        return all(len(type.shape) == promised for type in types if isinstance(type, Vector))
    scattered = op.name in ("vector.gather", "vector.scatter")
    return bool(access_of(op.name) and not scattered) or op.name in (*GATHERS, "memref.dealloc")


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
        ending = whole_name(spelled) if spelled[0] == "!" else re.escape(spelled)
        edits.append(replace_in(tree, text, f"({ending})", resized))
    return list(filter(None, edits))
