"""The values that the evaluator computes with. Unknown is one of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldsx.base.records import record
from ldsx.ir.integers import Lanes, Number, where
from ldsx.ir.payloads import Swizzle
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.affine import AffineMap
from ldsx.syntax.types import Type

Mask = NDArray[np.bool_]


class UndecidedError(Exception):
    """An op's result cannot be worked out. The argument is the `Unknown` that stands for it."""


@record()
class Unknown:
    reason: str
    """A noun phrase, such as "a value loaded from memory"."""


class Symbolic(Unknown):
    """A scalar that a proof knows as an expression. Only the transfer functions that `prove` lists
    see one, and they never give it out as the result of anything computed from it."""

    __slots__ = ()
    __eq__, __hash__ = object.__eq__, object.__hash__

    def computed(self, function: str, operands: Sequence[Value | Mask]) -> Int | Unknown:
        """`select`, or one of `FORMULA_OPERATORS`, of operands among which this is."""
        raise NotImplementedError


SURELY, LOOSELY, PERHAPS = 3 << 40, 2 << 40, 1 << 40
"""How sure a mark of taint is: exact, through an op with no exact rule, or under an unknown."""


@record(eq=False)
class Tainted(Unknown):
    """Data that, in some threads, came from unwritten LDS."""

    marks: Lanes
    """A column for each thread; a row for each bit, or one for all. A mark is how sure it is plus
    the number of the read that it came from, so the greatest is the surest. 0 is clean."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def bit_marks(value: Value, count: int) -> Lanes:
    """A row of marks for each of a value's bits. One column stands for all if it is clean."""
    marks = value.marks if isinstance(value, Tainted) else np.zeros((1, 1), np.int64)
    marks = marks if len(marks) == count else marks.max(0, keepdims=True)
    return np.broadcast_to(marks, (count, marks.shape[1]))


def at_most(marks: Lanes, sureness: int) -> Lanes:
    return np.minimum(marks, marks % PERHAPS + sureness)


@record(eq=False, frozen=False)
class Int:
    """One number for the workgroup, or one for each thread.

    `sampled` has a bit for each sample that it was computed from. `steered` has one for each
    sample that only chose between values.
    """

    value: Number
    sampled: int = 0
    steered: int = 0

    def derive(self, other: Int, value: Any) -> Int:
        return Int(value, self.sampled | other.sampled, self.steered | other.steered)

    def __add__(self, other: Int) -> Int:
        if other is ZERO or self is ZERO:
            return self if other is ZERO else other
        return self.derive(other, self.value + other.value)

    def __mul__(self, other: Int) -> Int:
        return self.derive(other, self.value * other.value)


ZERO, ONE = Int(0), Int(1)


@record(eq=False, frozen=False)
class GridNumber(Int):
    """A workgroup's id or the grid's size, as it was read. The id is below the size in any run."""

    axis: int = 0
    is_size: bool = False


@record(eq=False)
class Real:
    """A floating-point number, rounded to its type and held as a double."""

    value: Any
    sampled: int = 0
    steered: int = 0
    stands_in: bool = False
    """It is an argument: all threads agree on it, but nothing can be computed from it."""


@record(eq=False)
class Ptr:
    """A pointer into LDS: bytes from a buffer's start or, with no buffer, from address 0."""

    buffer: Buffer | None
    offset: Int | Unknown
    masks: bool = False
    """Some lanes may point far out of range on purpose, to turn themselves off."""
    partly: tuple[Int | Unknown, Ptr] | None = field(default=None, init=False)
    """For a choice between LDS and global memory: the threads that chose LDS, and where they point.
    A copy loses it, so an op that knows nothing of it makes only an unknown pointer."""


class Memory:
    """Memory whose contents the evaluator keeps: a local variable, a table, a launch's data."""

    def __init__(self, cells: dict[int, tuple[Type, Value]] | None = None) -> None:
        self.cells = cells or {}
        """Scalars and pointers, by their first byte."""
        self.rest: Unknown = LOADED if cells else UNDEFINED
        """What the other bytes hold."""
        self.is_constant = bool(cells)
        self.is_lost = False
        """Pointers that ldsx does not follow may write to it, so nothing in it stays known."""

    def forget(self, for_good: bool = False) -> None:
        if not self.is_constant:
            self.cells.clear()
            self.rest, self.is_lost = LOADED, self.is_lost or for_good


@record(eq=False)
class Code:
    """A pointer to a function."""

    symbol: str


@record(eq=False)
class Slot:
    """A pointer into a `Memory`."""

    memory: Memory
    offset: Int | Unknown = field(default_factory=lambda: ZERO)


@record(eq=False)
class Remote:
    """A pointer into global memory, in bytes from some argument."""

    offset: Int | Unknown
    struct: str | None = None
    """The argument's name, if it points to a struct that the launch passes by value."""


@record(eq=False)
class View:
    """A memref in LDS. Its offset, sizes and strides count elements."""

    base: Ptr
    element_bits: int
    offset: Int | Unknown
    sizes: tuple[Int | Unknown, ...]
    strides: tuple[Int | Unknown, ...]
    map: AffineMap | None = None
    window: Window | None = None
    swizzle: Swizzle | None = None

    @property
    def numbers(self) -> tuple[Int | Unknown, ...]:
        return self.base.offset, self.offset, *self.sizes, *self.strides

    def with_numbers(self, numbers: Sequence[Int | Unknown]) -> View:
        start, offset, *rest = numbers
        sizes, strides = tuple(rest[: len(self.sizes)]), tuple(rest[len(self.sizes) :])
        base = replace(self.base, offset=start)
        return replace(self, base=base, offset=offset, sizes=sizes, strides=strides)


@record()
class Window:
    """The bytes of a buffer that a `memref.view` names."""

    name: str
    start: int
    end: int


@record(eq=False)
class Vec:
    shape: tuple[int, ...]
    elements: tuple[Value, ...]
    """In row-major order."""


@record(eq=False)
class Aggregate:
    fields: dict[tuple[int, ...], Value]


Value = Int | Real | Ptr | Slot | Remote | Code | View | Vec | Aggregate | Unknown

UNDEFINED = Unknown("an undefined value")
"""Any value will do for it, so it yields to whatever it is merged with."""
UNFOLLOWED = Unknown("a value that ldsx does not follow")
LOADED = Unknown("a value loaded from memory")
NULL = Remote(ZERO)
"""The null pointer of every address space but LDS."""
SAMPLE = 512
"""An argument's stand-in: large enough to visit every stage of a pipelined loop."""
SAMPLE_GRID = 8
FAR = 1 << 24
"""No chip has LDS at or past this address."""


def as_unknown(value: Value) -> Unknown:
    if isinstance(value, Symbolic):
        return Unknown(value.reason)
    return value if isinstance(value, Unknown) else UNFOLLOWED


def plain(value: Value) -> Value:
    """The value, with each expression in it made a mere unknown."""
    match value:
        case Symbolic():
            return as_unknown(value)
        case Ptr(offset=Symbolic()) | Slot(offset=Symbolic()) | Remote(offset=Symbolic()):
            return replace(value, offset=as_unknown(value.offset))
        case Vec(shape, elements):
            return Vec(shape, tuple(map(plain, elements)))
        case Aggregate(fields):
            return Aggregate({path: plain(each) for path, each in fields.items()})
        case View() if any(isinstance(each, Symbolic) for each in value.numbers):
            return value.with_numbers(
                [as_unknown(each) if isinstance(each, Symbolic) else each for each in value.numbers]
            )
    return value


def integer(value: Value) -> Int:
    if isinstance(value, Int):
        return value
    is_unknown = isinstance(value, Unknown)
    raise UndecidedError(as_unknown(value) if is_unknown else Unknown("a non-integer value"))


def constant(value: Value) -> int:
    """A number that every thread shares."""
    number = integer(value).value
    if isinstance(number, int):
        return number
    if (number != number[0]).any():
        raise UndecidedError(Unknown("a position that differs between threads"))
    return int(number[0])


def plus(a: Int | Unknown, b: Value) -> Int | Unknown:
    return a + b if isinstance(a, Int) and isinstance(b, Int) else not_concrete("+", a, b)


def times(a: Int | Unknown, b: Value) -> Int | Unknown:
    return a * b if isinstance(a, Int) and isinstance(b, Int) else not_concrete("*", a, b)


def not_concrete(function: str, *operands: Value | Mask) -> Int | Unknown:
    """The result of an operation on operands that are not all known: an expression in a proof."""
    for each in operands:
        if isinstance(each, Symbolic):
            return each.computed(function, operands)
    return next((each for each in operands if isinstance(each, Unknown)), UNFOLLOWED)


def absolute(pointer: Ptr, bases: dict[Buffer, int]) -> Int | Unknown:
    if pointer.buffer is None:
        return pointer.offset
    if pointer.buffer not in bases:
        return Unknown(f"the address of {pointer.buffer.label}")
    return plus(pointer.offset, Int(bases[pointer.buffer]))


def merge(choice: Mask | Unknown, a: Value, b: Value, bases: dict[Buffer, int]) -> Value:
    """`a` for the threads that `choice` holds and `b` for the rest."""
    if a is b or b is UNDEFINED:
        return a
    if a is UNDEFINED:
        return b

    def number(x: Int | Unknown, y: Int | Unknown) -> Int | Unknown:
        if isinstance(x, Symbolic) or isinstance(y, Symbolic) or isinstance(choice, Symbolic):
            return not_concrete("select", choice, x, y)
        if not (isinstance(x, Int) and isinstance(y, Int)):
            return plus(x, y)
        if x is y or np.all(x.value == y.value):
            return x.derive(y, x.value)
        if isinstance(choice, Unknown):
            return choice
        return x.derive(y, where(choice, x.value, y.value))

    match a, b:
        case Int(), Int():
            return number(a, b)
        case Int() | Real() | Symbolic(), Int() | Real() | Symbolic() if any(
            isinstance(each, Symbolic) for each in (choice, a, b)
        ):
            return not_concrete("select", choice, a, b)
        case Real(), Real():
            alike = np.all((a.value == b.value) | np.isnan(a.value) & np.isnan(b.value))
            if not alike and isinstance(choice, Unknown):
                return choice
            value = a.value if alike else where(choice, a.value, b.value)
            bits = a.sampled | b.sampled, a.steered | b.steered
            return Real(value, *bits, a.stands_in or b.stands_in)
        case Code(), Code() if a.symbol == b.symbol:
            return a
        case Ptr() | Remote(), Ptr() | Remote() if ways := _partly_inside(a, b):
            (x, one), (y, other) = ways
            inside = merge(choice, one, other, bases)
            assert isinstance(inside, Ptr)
            return partly_inside(number(x, y), inside)
        case Ptr(), Ptr() if a.buffer is b.buffer or _is_off(a) or _is_off(b):
            return Ptr(a.buffer or b.buffer, number(a.offset, b.offset), a.masks or b.masks)
        case Ptr(), Ptr():
            return Ptr(None, number(absolute(a, bases), absolute(b, bases)), a.masks or b.masks)
        case Remote(), Remote():
            return Remote(number(a.offset, b.offset))
        case Slot(), Slot() if a.memory is b.memory:
            return Slot(a.memory, number(a.offset, b.offset))
        case View(), View() if (len(a.sizes), a.swizzle) == (len(b.sizes), b.swizzle):
            base = merge(choice, a.base, b.base, bases)
            assert isinstance(base, Ptr)
            return replace(
                a,
                base=base,
                offset=number(a.offset, b.offset),
                sizes=tuple(map(number, a.sizes, b.sizes)),
                strides=tuple(map(number, a.strides, b.strides)),
                window=a.window if a.window == b.window and a.base.buffer is base.buffer else None,
            )
        case Vec(), Vec() if a.shape == b.shape:
            pairs = zip(a.elements, b.elements, strict=True)
            return Vec(a.shape, tuple(merge(choice, x, y, bases) for x, y in pairs))
        case Vec(), Unknown():
            return Vec(a.shape, tuple(merge(choice, x, b, bases) for x in a.elements))
        case Unknown(), Vec():
            return Vec(b.shape, tuple(merge(choice, a, y, bases) for y in b.elements))
        case Aggregate(), Aggregate():
            pairs_of = (
                (k, a.fields.get(k, LOADED), b.fields.get(k, LOADED)) for k in a.fields | b.fields
            )
            return Aggregate({k: merge(choice, x, y, bases) for k, x, y in pairs_of})
        case (Ptr() | View(), _) | (_, Ptr() | View()):
            return Ptr(None, _PERHAPS_INSIDE)
        case (Tainted(), _) | (_, Tainted()):
            return _merge_taint(choice, a, b)
    for slot in (each for each in (a, b) if isinstance(each, Slot)):
        slot.memory.forget(for_good=True)
    return as_unknown(next((x for x in (a, b, choice) if isinstance(x, Unknown)), UNFOLLOWED))


def _merge_taint(choice: Mask | Unknown, a: Value, b: Value) -> Tainted:
    x, y = (each.marks if isinstance(each, Tainted) else np.zeros((1, 1), int) for each in (a, b))
    if len(x) != len(y) and 1 not in (len(x), len(y)):
        x, y = x.max(0, keepdims=True), y.max(0, keepdims=True)
    if isinstance(choice, Unknown):
        either = at_most(np.maximum(x, y), PERHAPS)
        return Tainted(LOADED.reason, np.maximum(np.minimum(x, y), either))
    return Tainted(LOADED.reason, np.where(choice, x, y))


_PERHAPS_INSIDE = Unknown("a pointer that may or may not be into LDS")


def partly_inside(threads: Int | Unknown, inside: Ptr) -> Ptr:
    pointer = Ptr(None, _PERHAPS_INSIDE)
    object.__setattr__(pointer, "partly", (threads, inside))
    return pointer


def _partly_inside(*pointers: Ptr | Remote) -> list[tuple[Int | Unknown, Ptr]]:
    """The `partly` of each, if some threads point into LDS and some do not."""
    inside = [each for each in pointers if isinstance(each, Ptr)]
    if not inside or (len(inside) == len(pointers) and not any(each.partly for each in inside)):
        return []
    ways = {each: each.partly or (Int(-1), each) for each in inside}
    return [ways[e] if isinstance(e, Ptr) else (ZERO, ways[inside[0]][1]) for e in pointers]


def _is_off(pointer: Ptr) -> bool:
    return pointer.masks and pointer.buffer is None


def steer(value: Value, samples: int) -> Value:
    """The value, marked as one that samples chose."""
    if not samples:
        return value
    if isinstance(value, Int):
        return Int(value.value, value.sampled, value.steered | samples)
    if isinstance(value, Real):
        return replace(value, steered=value.steered | samples)
    if isinstance(value, Vec):
        return Vec(value.shape, tuple(steer(each, samples) for each in value.elements))
    if isinstance(value, Ptr) and value.partly:
        threads, inside = (steer(each, samples) for each in value.partly)
        assert isinstance(threads, Int | Unknown) and isinstance(inside, Ptr)
        return partly_inside(threads, inside)
    if isinstance(value, Ptr | View | Slot) and isinstance(offset := value.offset, Int):
        return replace(value, offset=Int(offset.value, offset.sampled, offset.steered | samples))
    return value
