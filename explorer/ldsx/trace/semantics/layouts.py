"""Values as bytes: where the scalars of a type lie, and reading one type's bits as another's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

import numpy as np

from ldsx.ir import floats
from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.integers import unsigned, wrap
from ldsx.ir.literals import MOST_ELEMENTS
from ldsx.syntax.types import (
    FLAT,
    WORKGROUP,
    Array,
    MemRef,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
    element_of,
    field_offsets,
    size_of,
    width_of,
)
from ldsx.trace.machine import Machine
from ldsx.trace.values import (
    FAR,
    LOADED,
    NULL,
    Aggregate,
    Int,
    Ptr,
    Real,
    Remote,
    Slot,
    Tainted,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    absolute,
    as_unknown,
    bit_marks,
    plus,
)

Path = tuple[int, ...]
FLOAT = Unknown("a floating-point value that ldsx does not compute")
WIDE = Unknown("an integer of over 64 bits")
APERTURE = 1 << 48
"""Where LDS begins among flat addresses. The real place differs, and is aligned as far."""


def splat(type: Type, value: Value) -> Value:
    if not isinstance(type, Vector):
        return value
    count = math.prod(type.shape)
    return Vec(type.shape, (value,) * count) if count <= MAX_VECTOR else Unknown("a huge vector")


def elementwise(function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function to each element of vectors. A scalar operand serves every element."""
    vector = next((each for each in operands if isinstance(each, Vec)), None)
    if vector is None:
        return function(*operands)
    count = len(vector.elements)
    columns = [each.elements if isinstance(each, Vec) else (each,) * count for each in operands]
    if any(len(column) != count for column in columns):
        return Unknown("vectors of different lengths")
    return Vec(vector.shape, tuple(map(function, *columns)))


def leaves(type: Type) -> list[tuple[Path, int, Type]]:
    """Each scalar, vector or pointer in a type: its path, its first byte and its own type."""
    found = list(islice(_leaves(type, (), 0), MOST_ELEMENTS + 1))
    if len(found) > MOST_ELEMENTS:
        raise UndecidedError(Unknown("a huge array"))
    return found


def _leaves(type: Type, path: Path, start: int) -> Iterator[tuple[Path, int, Type]]:
    if isinstance(type, Struct) and (offsets := field_offsets(type)):
        for index, field in enumerate(type.fields):
            yield from _leaves(field, (*path, index), start + offsets[index])
    elif isinstance(type, Array | MemRef) and (size := size_of(type)) is not None:
        step = size_of(type.element) or 1
        for index in range(size // step):
            yield from _leaves(type.element, (*path, index), start + index * step)
    else:
        yield path, start, type


def field_of(whole: Value, path: Path) -> Value:
    if not path:
        return whole
    return whole.fields.get(path, LOADED) if isinstance(whole, Aggregate) else as_unknown(whole)


def to_integer(machine: Machine, pointer: Value, space: int, bits: int) -> Value:
    if isinstance(pointer, Slot):
        machine.leaked |= bool(machine.pointers_in([pointer]))
        pointer.memory.forget(for_good=True)
    if not isinstance(pointer, Ptr):
        return pointer if isinstance(pointer, Unknown) else Unknown("a global address")
    machine.exposed[pointer.buffer] = None
    address = plus(absolute(pointer, machine.bases), Int(APERTURE * (space != WORKGROUP)))
    return (
        address.derive(address, wrap(address.value, bits)) if isinstance(address, Int) else address
    )


def to_pointer(machine: Machine, address: Value, space: int, derived: bool = True) -> Value:
    """`derived` says that the integer may have been computed from a pointer into LDS."""
    exposed = machine.exposed if derived else {}
    if space not in (FLAT, WORKGROUP) or (space == FLAT and not exposed):
        return (
            as_unknown(address) if derived and space == FLAT and machine.leaked else Remote(LOADED)
        )
    if not isinstance(address, Int):
        return Ptr(None, as_unknown(address)) if space == WORKGROUP else as_unknown(address)
    if space == FLAT and np.any(np.abs(address.value - APERTURE) >= FAR):
        return NULL if not np.any(address.value) else Unknown("an address that may be outside LDS")
    offset = wrap(address.value, 32)
    if isinstance(offset, int) and unsigned(offset, 32) >= FAR:
        return Ptr(None, address.derive(address, FAR * 64), True)
    # An integer points into the buffer that it was made from, if only one can be that.
    lowest, bases = int(np.min(offset)), machine.bases
    placed = [buffer for buffer in exposed if buffer and buffer in bases]
    homes = [each for each in placed if 0 <= lowest - bases[each] <= (each.size or FAR)]
    if not homes or (len(homes) > 1 and any(home.kind != "dynamic" for home in homes)):
        return Ptr(None, address.derive(address, offset))
    return Ptr(homes[-1], address.derive(address, offset - machine.bases[homes[-1]]))


def bits_in(machine: Machine, value: Value, type: Type) -> Value:
    """A scalar or a pointer, as the integer with the same bits."""
    if isinstance(type, Pointer):
        return to_integer(machine, value, type.space, width_of(type))
    if not isinstance(value, Real):
        return value if isinstance(value, Int | Unknown) else as_unknown(value)
    bits = floats.to_bits(value.value, type.name) if isinstance(type, Scalar) else None
    if bits is None or value.stands_in:
        return FLOAT
    return Int(bits.astype(np.int64) if bits.ndim else int(bits), value.sampled, value.steered)


def from_bits(machine: Machine, bits: Value, type: Type) -> Value:
    if isinstance(type, Pointer):
        return to_pointer(machine, bits, type.space)
    if not isinstance(bits, Int) or (isinstance(type, Scalar) and type.is_integer):
        return bits
    real = floats.from_bits(bits.value, type.name) if isinstance(type, Scalar) else None
    return FLOAT if real is None else Real(real, bits.sampled, bits.steered)


def regrouped(parts: Sequence[Value], old: int, new: int) -> list[Value]:
    """Integers of `old` bits, lowest first, cut or joined to make ones of `new` bits."""
    if max(old, new) > 64 or max(old, new) % min(old, new):
        raise UndecidedError(WIDE)
    if any(isinstance(part, Tainted) for part in parts):
        if len(parts) * old % new:
            raise UndecidedError(Unknown("packed bits"))
        rows = np.concatenate(np.broadcast_arrays(*(bit_marks(part, old) for part in parts)))
        groups = np.split(rows, len(parts) * old // new)
        return [Tainted(LOADED.reason, marks) if marks.any() else LOADED for marks in groups]
    if old >= new:
        cuts = product(parts, range(0, old, new))
        return [
            p.derive(p, wrap(p.value >> at, new)) if isinstance(p, Int) else p for p, at in cuts
        ]
    joined: list[Value] = []
    for first in range(0, len(parts), count := new // old):
        total: Int | Unknown = Int(0)
        for index, part in enumerate(parts[first : first + count]):
            placed = (
                part.derive(part, unsigned(part.value, old) << index * old)
                if isinstance(part, Int)
                else part
            )
            total = plus(total, placed)
        joined.append(
            total.derive(total, wrap(total.value, new)) if isinstance(total, Int) else total
        )
    return joined


def reinterpreted(machine: Machine, value: Value, source: Type, result: Type) -> Value:
    """The same bits, as a value of another type."""
    old, new = element_of(source), element_of(result)
    if source == result or (isinstance(old, Pointer) and isinstance(new, Pointer)):
        return value
    if not isinstance(value := value if isinstance(value, Vec) else splat(source, value), Vec):
        value = Vec((), (value,))
    parts = [bits_in(machine, each, old) for each in value.elements]
    made = tuple(
        from_bits(machine, each, new) for each in regrouped(parts, width_of(old), width_of(new))
    )
    shape = result.shape if isinstance(result, Vector) else ()
    if len(made) != math.prod(shape):
        return Unknown("a cast between types of different sizes")
    return Vec(shape, made) if isinstance(result, Vector) else made[0]
