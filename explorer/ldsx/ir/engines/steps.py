"""The steps that an `Assembly` payload lists, besides `Barrier` and `Wait`.

Their formulas may add a number to a pointer, and may also use `-`, `&`, `<<`, `>>`, `==` and `!=`.
A formula of None is a value that ldsx does not follow.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ldsx.ir.payloads import Assembly, Atomic, Engine, Formula, Kind, OperandAt
from ldsx.syntax.types import Type

M0, ELECTED = OperandAt(-2), OperandAt(-1)
"""Leaves that are no operands: AMD's register, and whether a thread is its wave's first."""
BY_TENSOR_MAP = -1
"""The size of a copy that a tensor map decides. To or from a memref, it is the whole of that."""
PHASE_SHIFT = 29
"""Where the phase starts in one of gfx1250's barriers in LDS, as Triton and MLIR take it."""


class Address(NamedTuple):
    """A place in LDS: a pointer, an integer, or a memref with its indices."""

    base: Formula | None
    indices: tuple[Formula, ...] = ()


class Named(NamedTuple):
    """A barrier that has a number, and no place in LDS."""

    id: Formula | None


class Touch(NamedTuple):
    kind: Kind
    address: Address
    width: int
    part: int = 0
    lanes: int | None = None
    """The wave moves the data together, and only this many of its lanes give an address."""
    by_lane: bool = False
    """Each lane adds `width` times its number."""
    rest: str | None = None
    """What decides the other bytes that it touches."""
    engine: Engine | None = None
    """It goes on until the wave waits for this."""
    atomic: Atomic | None = None


class AsyncCopy(NamedTuple):
    """Each thread starts a copy into LDS, or out of it."""

    engine: Engine
    address: Address
    size: Formula | None
    outgoing: bool = False
    barrier: Address | None = None
    offset: Formula = 0
    multicast: Formula = 0


class TensorCopy(NamedTuple):
    """gfx1250's tensor data mover."""

    outgoing: bool
    groups: tuple[tuple[Formula | None, ...], ...]
    """Each group of its descriptor, as one vector or as its words. With no group, operand 0 has the
    fields of a `Tile`."""


class Tile(NamedTuple):
    """What MLIR's descriptor says, in bytes."""

    address: Formula
    size: Formula
    pad_every: Formula
    pad: Formula
    barrier: Address | Formula


class SetUp(NamedTuple):
    barrier: Address | Named
    expected: Formula | None
    in_lds: bool = True


class Invalidate(NamedTuple):
    barrier: Address


class Arrive(NamedTuple):
    """See the event `Arrival`."""

    barrier: Address | Named
    arrivals: Formula | None = 1
    bytes: Formula | None = 0
    behind: Engine | None = None
    leaves: bool = False
    expected: Formula | None = 0
    in_lds: bool = True
    """One that is not in LDS counts waves, and not threads."""


class AwaitPhase(NamedTuple):
    barrier: Address
    parity: Formula | None
    by_token: bool = False
    """It waits for the phase of the thread's own arrival."""
    blocks: bool = True
    """Otherwise it only answers, and the program must ask again."""


class Poll(NamedTuple):
    """Reads the state of one of gfx1250's barriers in LDS."""

    barrier: Address


class Join(NamedTuple):
    barrier: Address | Named


class Groups(NamedTuple):
    """Closes a group of NVIDIA's copies, or waits for all but the last few."""

    engine: Engine
    left: Formula | None = None
    """None closes one, and -1 waits even for copies that are in none."""


class WarpBarrier(NamedTuple):
    lanes: Formula | None = -1


class ProxyFence(NamedTuple):
    """Orders ordinary accesses before later bulk copies."""


class Counted(NamedTuple):
    """An instruction that only takes a turn in a queue."""

    queue: str
    """`load`, `store`, `lds`, or `flat`, which keeps no order and so counts for nothing."""


class SetM0(NamedTuple):
    value: Formula | None


class SetExec(NamedTuple):
    is_whole: bool
    """Otherwise the statements that follow run in lanes that ldsx does not know."""


class Guess(NamedTuple):
    why: str
    """What is taken for granted here, as a clause."""


class Guarded(NamedTuple):
    condition: Formula | None
    step: object


def assemble(
    steps: Sequence[object],
    results: Sequence[Address | Formula | None] = (),
    result_type: Type | None = None,
    is_whole: bool = True,
    reaches_lds: bool = False,
    may_access_memory: bool = True,
) -> Assembly:
    bare = [each.step if isinstance(each, Guarded) else each for each in steps]
    # A barrier's own bytes matter less than the data's.
    ranked = sorted(filter(None, map(_kind, bare)), key=lambda kind: kind == "atomic")
    used = {each.position for each in _leaves([*steps, *results])}
    shares_counter = any(isinstance(e, AsyncCopy) and e.engine == "memory" for e in bare)
    return Assembly(
        *((*steps,), reaches_lds, may_access_memory, is_whole, (*results,), result_type),
        *(next(iter(ranked), None), frozenset(used), shares_counter),
    )


def touches_of(program: Assembly) -> list[Touch]:
    bare = (each.step if isinstance(each, Guarded) else each for each in program.steps)
    return [each for each in bare if isinstance(each, Touch)]


def _kind(step: object) -> Kind | None:
    match step:
        case Touch():
            return step.kind
        case AsyncCopy() | TensorCopy():
            return "load" if step.outgoing else "transfer"
        case SetUp(in_lds=True) | Invalidate():
            return "store"
        case Arrive(in_lds=True) | AwaitPhase() | Poll():
            return "atomic"
    return None


def _leaves(parts: Sequence[object]) -> Iterator[OperandAt]:
    for part in parts:
        if isinstance(part, OperandAt):
            yield part
        elif isinstance(part, TensorCopy) and not part.groups:
            yield OperandAt(0)
        elif isinstance(part, tuple):
            yield from _leaves(part)
