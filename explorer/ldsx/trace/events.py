"""What the evaluator saw one workgroup do, in program order."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import field
from typing import NamedTuple

import numpy as np

from ldsx.base.records import record
from ldsx.ir.engines.steps import touches_of
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Assembly, Engine, Fence, Kind, Scopes
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.values import Mask, Unknown, Value, Window


class Control(NamedTuple):
    """What the path to an event rests on. Samples are bits, as in `Int`."""

    steered: int = 0
    """Samples that decided a branch or a trip count."""
    selected: int = 0
    """Samples that decided which threads take part."""
    doubt: Unknown | None = None
    """A condition that ldsx could not work out, so the event may not happen."""

    def joined(self, other: Control) -> Control:
        return Control(
            self.steered | other.steered, self.selected | other.selected, self.doubt or other.doubt
        )


class Footprint:
    """The bytes that one execution touches. Equal ones are one object, so results cache on it."""

    def __init__(self, buffer: Buffer | None, threads: Lanes, offsets: Lanes, width: int) -> None:
        self.buffer = buffer
        """None where the offsets count from address 0."""
        self.threads = threads
        """The active threads, in order. Never empty."""
        self.offsets = offsets
        self.width = width
        self.start = offsets.item(offsets.argmin())  # a third of the time of `min`
        self.end = offsets.item(offsets.argmax()) + width
        self._address_bits: int | None = None

    @property
    def address_bits(self) -> int:
        """The OR of its offsets, whose lowest bit is their alignment."""
        if self._address_bits is None:
            self._address_bits = int(np.bitwise_or.reduce(self.offsets))
        return self._address_bits


@record(eq=False)
class Transfer:
    """What a copy between global memory and LDS adds to an access. One out of LDS is a `load`."""

    size: int
    asynchronous: bool
    per_lane: bool
    reach: tuple[int, int]
    """The bytes that one wave writes, counted from its pointer; a lane's, if each has its own."""
    stray: tuple[int, int, int, int] | None
    """A thread whose pointer the hardware ignores: it, its wave's first thread, the byte that it
    names and the byte that it gets."""
    engine: Engine = "memory"
    barrier: Hashable = None
    """The barrier in LDS that hears of its end, as in `Handoff`."""
    is_sized: bool = True
    """Otherwise `size` is only the least that it can be."""


@record(eq=False, frozen=False)
class _Event:
    instr: Instr

    @property
    def op(self) -> Op:
        return self.instr.op


@record(eq=False, frozen=False)
class Access(_Event):
    """One contiguous run for each thread. An op that moves several runs gives one access each."""

    kind: Kind
    buffer: Buffer | None
    footprint: Footprint | None
    """None where the address is unknown, or no thread takes part."""
    active: Mask | None
    """The threads that execute the op; None for all."""
    control: Control
    iteration: tuple[int, ...]
    part: int = 0
    unknown: Unknown | None = None
    sampled: int = 0
    steered: int = 0
    window: Window | None = None
    bad_index: tuple[int, int, int, int] | None = None
    """A thread, a dimension, its index there and that dimension's size."""
    transfer: Transfer | None = None
    data: tuple[Value, ...] = ()
    """What is stored, or where a transfer reads; known only for the ops being watched."""
    scopes: Scopes = Scopes()
    fed_by: tuple[Instr, ...] = ()
    """The global loads whose data it stores; traced only beside direct loads."""
    flat: bool = False
    """A flat instruction, which may overtake other LDS instructions or be overtaken."""
    may_merge: bool = False
    """LLVM may make one instruction of it and the LDS access before it, or swap the two."""

    @property
    def proves_address(self) -> bool:
        """No sample chose its address or its threads, and no unknown condition guards it."""
        return not (self.sampled or self.steered or self.control.selected or self.control.doubt)


def is_barriers_own(access: Access) -> bool:
    """It touches the bytes of a barrier in LDS, to arrive or to wait."""
    program = access.instr.payload_if(Assembly) if access.kind == "atomic" else None
    return bool(program and not touches_of(program))


@record(eq=False, frozen=False)
class GlobalAccess(_Event):
    """Traced only beside direct loads, with which it shares a counter."""

    active: Mask | None
    instructions: int
    stores: bool
    sure: bool = True
    """The compiler cannot merge it with another, or make it a scalar load."""
    overtakes: int = 0
    """How many of the latest direct loads the compiler may move it above."""


@record(eq=False, frozen=False)
class Permute(_Event):
    """An instruction that takes its turn among LDS accesses and touches no byte: `ds_bpermute`."""

    active: Mask | None


@record(eq=False, frozen=False)
class Wait(_Event):
    """How many of each kind may stay in flight; None is any number."""

    active: Mask | None
    memory: int | None = None
    """vmcnt, or loadcnt."""
    lds: int | None = None
    """lgkmcnt, or dscnt."""
    copies: int | None = None
    """asynccnt."""
    groups: int | None = None
    """Groups that a mark has closed."""
    tensors: int | None = None
    """tensorcnt."""
    after: tuple[Access | Instr, ...] = ()
    """Accesses or global loads that it completes, with all that are older in their queues."""
    likely_after: tuple[Access | Instr, ...] = ()
    """Global loads that it completes unless LLVM moves their uses further down, and direct loads
    that it completes unless LLVM takes them to lie apart from the next access."""
    for_next_access: bool = False
    """LLVM puts it right before the access that needs it."""
    engine: Engine | None = None
    """On NVIDIA, the engine whose groups it counts."""
    fence: Fenced | None = None
    """The fence that it stands for, where the release of LLVM decides what that waits for."""

    def leaves(self, engine: Engine) -> int | None:
        """Its count for the counter of one of AMD's engines."""
        if engine in ("copies", "stores"):
            return self.copies
        return self.memory if engine == "memory" else self.tensors if engine == "tensors" else None


@record(eq=False, frozen=False)
class Fenced(_Event):
    """No hardware does this: `implied_waits` puts the waits that it comes to in its place."""

    active: Mask | None
    fence: Fence
    llvm: int | None = None
    """The release of LLVM that made the file, where it says."""


@record(eq=False, frozen=False)
class Boundary(_Event):
    """LLVM's scheduler moves nothing across it. Only `implied_waits` sees it."""


@record(eq=False, frozen=False)
class Mark(_Event):
    """Closes a group of asynchronous loads."""

    active: Mask | None
    engine: Engine | None = None
    """On NVIDIA, the engine whose group it closes."""


@record(eq=False, frozen=False)
class Barrier(_Event):
    active: Mask | None
    expected: Mask | None
    """The threads that have not left the kernel."""
    control: Control
    iteration: tuple[int, ...]
    signals: bool = True
    waits: bool = True
    convergent: bool = True
    """All threads must reach this very op. The hardware's own barrier only counts arrivals."""
    movable: tuple[Access, ...] = ()
    """Stores that were waited for, but that no fence keeps LLVM from moving past it."""


@record(eq=False, frozen=False)
class WaveBarrier(_Event):
    """These threads meet the others of their own wave that are among them."""

    active: Mask | None
    lanes: Lanes | None = None
    """For each thread, a bit for each lane that it waits for, unless that is all."""
    is_sure: bool = True
    """Otherwise those lanes are unknown."""


def joins_all_lanes(event: object) -> bool:
    """Of the threads that reach it, within each wave."""
    is_whole = isinstance(event, WaveBarrier) and event.is_sure and event.lanes is None
    return is_whole or isinstance(event, Barrier)


@record(eq=False, frozen=False)
class Handoff(_Event):
    """A step on a barrier that counts its own arrivals: a named one, or one that lies in LDS."""

    active: Mask | None
    barrier: Hashable
    """A named barrier's number, or a buffer and an offset. None is the one that was joined."""
    control: Control
    iteration: tuple[int, ...]


@record(eq=False, frozen=False)
class Setup(Handoff):
    expected: int
    """The arrivals that complete each phase."""


@record(eq=False, frozen=False)
class Arrival(Handoff):
    count: int = 1
    """For each thread, or for each wave."""
    per_wave: bool = False
    expected: int | None = None
    """Where the arrival itself says how many complete the phase."""
    bytes: int = 0
    """What each thread adds to the bytes that copies must bring in this phase."""
    behind: Engine | None = None
    """It happens only once the wave's earlier copies on this engine are done."""
    leaves: bool = False
    """Later phases expect that many fewer."""
    absent: Mask | None = None
    """Lanes of its waves that had to come along, and did not."""


@record(eq=False, frozen=False)
class Await(Handoff):
    parity: int | None = None
    """It passes once the current phase has the other parity. None waits for the phase in which
    the wave last arrived."""
    is_poll: bool = False
    """The wave only looked, and saw that parity. If it looks again at once, it was not content."""


@record(eq=False, frozen=False)
class Join(Handoff):
    """On AMD, a wave waits on no named barrier but the one that it joined last."""


@record(eq=False, frozen=False)
class ProxyFence(_Event):
    """On NVIDIA, it orders ordinary accesses before later bulk copies."""

    active: Mask | None


@record(eq=False, frozen=False)
class Opaque(_Event):
    """An op that ldsx does not know, which may have written or synchronised these buffers."""

    buffers: frozenset[Buffer | None]
    """None stands for all of LDS."""
    writes: bool = True
    why: Unknown | None = None
    """For an op that ldsx does know, what kept it from being followed."""


Event = (
    Access | GlobalAccess | Permute | Wait | Fenced | Boundary | Mark | Barrier | WaveBarrier
    | ProxyFence | Handoff | Opaque
)  # fmt: skip


@record()
class Sample:
    name: str
    """The name that pins it."""
    value: int


@record()
class NamedView:
    op: Op
    name: str
    buffer: Buffer
    offset: int | None
    size: int | None


@record()
class Promise:
    """An op's word that a memref starts at a multiple of `alignment`."""

    buffer: Buffer | None
    offset: int
    alignment: int


@record(frozen=False)
class Trace:
    events: list[Event] = field(default_factory=list)
    sites: dict[Instr, Kind] = field(default_factory=dict)
    """Every op that accesses LDS, reached or not."""
    views: dict[Op, NamedView] = field(default_factory=dict)
    cluster_barriers: list[Barrier] = field(default_factory=list)
    """gfx1250's. They order nothing for sure, so they are no events."""
    promises: dict[Op, set[Promise]] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    unread: dict[Instr, tuple[str, ...]] = field(default_factory=dict)
    """The flags and metadata, of ops that were run, that no row accounts for."""
    watched: dict[Instr, list[Value]] = field(default_factory=dict)
    """The results of each watched op, at its first execution."""
    steering: int = 0
    """The samples that decided any branch, as bits."""
    is_one_of_many: bool = False
    """It used a sample, or guessed at a condition, so another launch may run otherwise."""
    guesses: dict[Op, str] = field(default_factory=dict)
    """What the run took for granted at an op, as a clause. No proof may rest on that."""
    capped: bool = False
    work: int = 0

    def samples_in(self, bits: int) -> list[Sample]:
        return [sample for index, sample in enumerate(self.samples) if bits >> index & 1]
