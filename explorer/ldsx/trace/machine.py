"""The state of one workgroup's run, and the loop that steps all its threads at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, repeat
from typing import Protocol

import numpy as np

from ldsx.base.cancel import CancelToken
from ldsx.base.faults import SLIPS
from ldsx.ir import flows
from ldsx.ir.control_flow import Graph, graph_of
from ldsx.ir.form import UnreadableError, require
from ldsx.ir.instr import BasicBlock, Blocks, Instr, Variable
from ldsx.ir.integers import Lanes, wrap
from ldsx.ir.payloads import Kind, MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout
from ldsx.syntax.types import Vector
from ldsx.trace.events import Access, Control, Footprint, Opaque, Sample, Trace
from ldsx.trace.scenario import Datum, Scenario
from ldsx.trace.slicing import Slice
from ldsx.trace.transfer import TRANSFERS, Run
from ldsx.trace.values import (
    LOADED,
    SAMPLE,
    UNDEFINED,
    Aggregate,
    Int,
    Mask,
    Memory,
    Ptr,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    View,
    merge,
)

UNKNOWN_TRIPS = 2
"""How often a loop runs whose condition is unknown."""
ACCESS_WORK = 12
"""What an access counts for against the cap, as it is kept and checked."""

Observer = Callable[
    ["Machine", Instr, Sequence[Value], list[Access], bool], Value | list[Value] | None
]
"""Sees each watched op's operands, its LDS accesses and whether it could be run at all, and may
give it other results."""

_Step = tuple[Instr, Run, tuple[Variable, ...], tuple[Variable, ...]]
_MISSING = Unknown("a value that is not defined")


class CappedError(Exception):
    """The run used up its work."""


Way = Callable[[], list[Value]]
Test = Callable[[list[Value]], tuple[Value, list[Value]]]
"""Takes what a loop carries, and gives its condition and what to pass on."""
Step = Callable[[list[Value]], list[Value]]


class Flow(Protocol):
    """Follows control flow in a proof, where a condition may be an expression."""

    def region(self, region: Blocks) -> list[Value]: ...

    def branch(self, instr: Instr, condition: Value, then: Way, otherwise: Way) -> list[Value]: ...

    def loop(self, instr: Instr, carried: list[Value], test: Test, body: Step) -> list[Value]: ...


class Machine:
    flow: Flow | None = None

    def __init__(
        self, kernel: Kernel, scenario: Scenario, token: CancelToken, layout: Layout, part: Slice
    ) -> None:
        self.kernel = kernel
        self.scenario = scenario
        self.target = scenario.target
        self.bases = layout.offsets
        self.slice = part
        self.threads: Lanes = np.arange(scenario.threads)
        self.trace = Trace(sites=dict(part.sites))
        self.observer: Observer | None = None
        self.cap = 0
        self.buffers = {buffer.variable: buffer for buffer in kernel.buffers}
        self.tables: dict[str, Value] = {}
        self.env: dict[Variable, Value] = {}
        self.active: Mask | None = None
        self.alive: Mask | None = None
        self.control = Control()
        self.iteration: tuple[int, ...] = ()
        self.vector_mask: Value | None = None
        self.call_depth = 0
        self.exposed: dict[Buffer | None, None] = {}
        """The buffers whose addresses have become integers."""
        self.leaked = False
        """An LDS pointer has gone into memory whose contents the evaluator does not keep."""
        self._token = token
        self._sample_bits: dict[str, int] = {}
        self._steps: dict[BasicBlock, list[_Step]] = {}
        self.footprints: dict[object, Footprint] = {}

    def values(self, variables: Sequence[Variable]) -> list[Value]:
        return [self.env.get(variable, _MISSING) for variable in variables]

    def bind(self, variables: Sequence[Variable], values: Sequence[Value]) -> None:
        if len(values) < len(variables):
            self.env.update(dict.fromkeys(variables[len(values) :], _MISSING))
        self.env.update(zip(variables, values, strict=False))

    def graph_of(self, region: Blocks) -> Graph:
        graphs = self.slice.graphs
        return graphs.get(region) or graphs.setdefault(region, graph_of(region))

    @property
    def doubt(self) -> Unknown | None:
        """What decides, beyond `active`, which threads run the current op."""
        return self.control.doubt

    def merge(self, choice: Mask | Unknown, a: Value, b: Value) -> Value:
        return merge(choice, a, b, self.bases)

    def sample(self, name: str, value: int = SAMPLE, bits: int = 64) -> Int | Unknown:
        """A stand-in for a scalar that only the launch knows, unless the user has pinned it."""
        if (pinned := self.scenario.pinned.get(f"%{name}")) is not None:
            return Int(wrap(pinned, bits))
        usual = min(value, (1 << bits - 1) - 1) if bits > 1 else 1
        value = self.scenario.samples.get(name, usual)
        if name not in self._sample_bits:
            self._sample_bits[name] = 1 << len(self.trace.samples)
            self.trace.samples.append(Sample(name, value))
        return Int(wrap(value, bits), self._sample_bits[name])

    def spend(self, work: int) -> None:
        self.trace.work += work
        self._token.check()
        if self.trace.work > self.cap:
            raise CappedError

    @contextmanager
    def under(self, active: Mask | None, control: Control) -> Iterator[None]:
        saved = self.active, self.control, self.iteration
        self.active, self.control = active, control
        self.trace.is_one_of_many |= control.doubt is not None
        try:
            yield
        finally:
            self.active, self.control, self.iteration = saved

    def split(self, condition: Int) -> tuple[Mask | bool | None, Mask | bool | None]:
        """The active threads for which a condition holds, and fails: False where there are none."""
        self.trace.steering |= condition.sampled | condition.steered
        holds = condition.value != 0
        if not isinstance(holds, np.ndarray):
            return (self.active, False) if holds else (False, self.active)
        taken = holds if self.active is None else holds & self.active
        others = ~holds if self.active is None else ~holds & self.active
        if not taken.any():
            return False, self.active
        return (taken, others) if others.any() else (self.active, False)

    def run_block(self, block: BasicBlock) -> list[Value]:
        """Run a block's ops, and return what it yields."""
        if (steps := self._steps.get(block)) is None:
            kept = self.slice.instrs
            steps = self._steps[block] = [self._step(each) for each in block.instrs if each in kept]
        self.spend(len(steps) + 1)
        get, env = self.env.get, self.env
        for instr, run, operands, results in steps:
            try:
                value = run(*[get(variable, _MISSING) for variable in operands])
            except UndecidedError as error:
                value = self._failed(instr, error.args[0])
            except SLIPS as error:
                value = self._slipped(instr, error)
            if isinstance(value, list):
                self.bind(results, value)
            elif value is not None:
                for variable in results:
                    env[variable] = value
        return self.values(flows.yielded(block))

    @property
    def prepared(self) -> set[Instr]:
        """The ops of every block that was entered."""
        return {step[0] for steps in self._steps.values() for step in steps}

    def halt(self) -> None:
        """Let go of the prepared ops, which point back here, so that all is freed at once."""
        self._steps.clear()

    def prepare(self, instr: Instr) -> Run:
        """The function that runs an op. For one that cannot be read, it says so."""
        function = TRANSFERS[instr.row.opcode]
        try:
            count = len(instr.operands)
            require(function.fewest <= count <= function.most, f"it has {count} operands")
            return function.prepare(instr, self)
        except UnreadableError as error:
            why = Unknown(f"'{instr.name}' in a form that ldsx cannot read ({error})")
        except SLIPS as error:
            why = self._slipped(instr, error)

        def give_up(*_: Value) -> Value:
            raise UndecidedError(why)

        return give_up

    def note_flags(self, instr: Instr) -> None:
        if flags := instr.decoded.unknown_flags:
            self.trace.unread[instr] = flags

    def _step(self, instr: Instr) -> _Step:
        pinned = self.scenario.pinned.get(instr.results[0].name) if instr.results else None
        run: Run
        if pinned is None or instr.regions:
            run = self.prepare(instr)
            if data := self.scenario.data.get(instr.op):
                run = self._supplying(instr, run, data)
        elif instr.row.kind:  # the access still happens
            run = self._supplying(instr, self.prepare(instr), [Datum(pinned)], always=True)
        else:
            run = lambda *_: Int(pinned)  # noqa: E731
        self.note_flags(instr)
        if instr in self.slice.demands:
            run = self._on_demand(instr, run)
        if instr in self.slice.watched:
            run = self._watching(instr, run)
        return instr, run, instr.operands, instr.results

    def _on_demand(self, load: Instr, run: Run) -> Run:
        tests, early = self.slice.demands[load]

        def run_for_users(*operands: Value) -> Value | list[Value] | None:
            made = [each for instr in early.instrs for each in instr.results]
            earlier = {each: self.env[each] for each in made if each in self.env}
            self.run_block(early)
            flags = [(self.env.get(flag, _MISSING), holds) for flag, holds in tests]
            self.env.update(earlier)
            return self.load_where(flags, operands[load.row.pointer], partial(run, *operands))

        return run_for_users

    def load_where(
        self,
        flags: list[tuple[Value, bool]],
        pointer: Value,
        load: Callable[[], Value | list[Value] | None],
    ) -> Value | list[Value] | None:
        """For those of the active threads in which no flag is known to be otherwise."""
        users = np.ones(len(self.threads), bool) if self.active is None else self.active
        for flag, holds in flags if isinstance(pointer, Ptr | View) else ():
            users = users & ((flag.value != 0) == holds) if isinstance(flag, Int) else users
        if not users.any():
            return LOADED
        with self.under(None if users.all() else users, self.control):
            return load()

    def _supplying(
        self, instr: Instr, run: Run, data: Sequence[Datum], always: bool = False
    ) -> Run:
        coming = chain(data, repeat(data[-1]))

        how = instr.payload_if(MemoryAccess)
        shape = how.moved.shape if how and isinstance(how.moved, Vector) and not always else ()

        def take() -> Int:
            usual, by_thread = next(coming)
            threads = range(len(self.threads))
            return Int(np.array([by_thread.get(n, usual) for n in threads]) if by_thread else usual)

        def supply(*operands: Value) -> Value | list[Value] | None:
            try:
                result = run(*operands)
            except UndecidedError as error:
                result = self._failed(instr, error.args[0])
            if not (always or isinstance(result, Unknown)):
                return result
            return Vec(shape, tuple(take() for _ in range(math.prod(shape)))) if shape else take()

        return supply

    def _watching(self, instr: Instr, run: Run) -> Run:
        def watch(*operands: Value) -> Value | list[Value] | None:
            events, first, ran = self.trace.events, len(self.trace.events), True
            try:
                value = run(*operands)
            except UndecidedError as error:
                value, ran = self._failed(instr, error.args[0]), False
            results = value if isinstance(value, list) else [value or UNDEFINED]
            self.trace.watched.setdefault(instr, results)
            if self.observer is None:
                return value
            parts = [e for e in events[first:] if isinstance(e, Access) and e.instr is instr]
            return self.observer(self, instr, operands, parts, ran) or value

        return watch

    def _slipped(self, instr: Instr, error: Exception) -> Unknown:
        why = Unknown(f"a fault of ldsx's own at '{instr.name}' ({error!r})")
        self.record_opaque(instr, why=why)
        return why

    def _failed(self, instr: Instr, why: Unknown) -> Unknown:
        """An op that could not be run may still have done all that its row says."""
        row = instr.row
        if row.kind and (instr in self.trace.sites or instr in self.slice.may_access):
            self.record(instr, row.kind, None, None).unknown = why
        elif row.effect == "orders" or (instr.regions and not row.kind) or row.opcode == "call":
            self.record_opaque(
                instr, writes=row.opcode not in ("barrier", "fence", "wait", "mark"), why=why
            )
        elif row.kind != "load":
            self.escape(instr, self.values(instr.operands))
        return why

    def escape(self, instr: Instr, operands: Sequence[Value]) -> None:
        """An op that ldsx does not follow may do anything to the memory that it is given."""
        if instr.row.effect in ("pure", "alias", "inert"):
            for slot in (each for each in operands if isinstance(each, Slot)):
                slot.memory.forget(for_good=True)  # its result may point there too
            return
        buffers: set[Buffer | None] = {each.buffer for each in self.pointers_in(operands)}
        for variable, value in zip(instr.operands, operands, strict=False):
            hides = isinstance(value, Unknown) or (isinstance(value, Int) and bool(self.exposed))
            if hides and variable in self.slice.may_point_into_lds:
                buffers |= {None} if isinstance(value, Unknown) else self.exposed.keys()
        if buffers:
            self.trace.events.append(Opaque(instr, frozenset(buffers)))

    def pointers_in(self, values: Sequence[Value]) -> list[Ptr]:
        """The LDS pointers in values that leave ldsx's sight, as do the variables on the way."""
        found, todo, seen = [], list(values), set[Memory]()
        while todo:
            match value := todo.pop():
                case Ptr() | View():
                    found.append(value.base if isinstance(value, View) else value)
                case Vec(elements=inner):
                    todo += inner
                case Aggregate(fields):
                    todo += fields.values()
                case Slot(memory) if memory not in seen:
                    seen.add(memory)
                    todo += (held for _, held in memory.cells.values())
                    if not memory.is_constant:  # an integer there may be an address
                        found += (Ptr(buffer, LOADED) for buffer in self.exposed)
                    memory.forget()
        return found

    def record(
        self, instr: Instr, kind: Kind, buffer: Buffer | None, footprint: Footprint | None
    ) -> Access:
        self.spend(ACCESS_WORK)
        access = Access(instr, kind, buffer, footprint, self.active, self.control, self.iteration)
        self.trace.events.append(access)
        self.trace.sites.setdefault(instr, kind)
        return access

    def record_unplaced(
        self, instr: Instr, kind: Kind, buffer: Buffer | None, offset: Unknown, width: int
    ) -> Access:
        """An access at an offset that is not concrete."""
        access = self.record(instr, kind, buffer, None)
        access.unknown = offset
        return access

    def note_indices(self, access: Access, view: View, indices: Sequence[Value]) -> None:
        """A proof must keep each index that is not concrete inside its dimension."""

    def record_opaque(self, instr: Instr, writes: bool = True, why: Unknown | None = None) -> None:
        """The op may have synchronised the waves and, if it `writes`, written anywhere in LDS."""
        self.trace.events.append(Opaque(instr, frozenset([None]), writes, why))

    def per_thread(self, number: int | Lanes) -> Lanes:
        if isinstance(number, int):
            return np.full(len(self.threads), wrap(number, 64))
        return number

    def footprint(
        self, buffer: Buffer | None, offsets: Lanes, active: Mask | None, width: int
    ) -> Footprint | None:
        key = buffer, offsets.tobytes(), None if active is None else active.tobytes(), width
        if (found := self.footprints.get(key)) is None:
            threads = self.threads if active is None else self.threads[active]
            if not len(threads):
                return None
            # The key's bytes double as the array's, which halves what a long run keeps.
            own = np.frombuffer(key[1], np.int64) if active is None else offsets[active]
            found = self.footprints[key] = Footprint(buffer, threads, own, width)
            self.spend(len(self.threads) // 32)
        return found


def control_by(condition: Int) -> Control:
    samples = condition.sampled | condition.steered
    return Control(samples, 0 if isinstance(condition.value, int) else samples)
