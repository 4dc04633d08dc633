"""The state of one workgroup's run, and the loop that steps all its threads at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.ir import flows
from ldsx.ir.integers import Lanes, wrap
from ldsx.ir.memory_ops import Kind, access_of, is_direct_load, meaning_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout
from ldsx.kernels.usage import is_pure
from ldsx.syntax.ops import Block, Op
from ldsx.trace.events import Access, Control, Footprint, Opaque, Sample, Trace
from ldsx.trace.registry import Run, find_meaning
from ldsx.trace.slicing import Interest
from ldsx.trace.values import (
    UNDEFINED,
    Aggregate,
    Int,
    Mask,
    Ptr,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    View,
    merge,
)

SAMPLE = 512
"""Large enough to visit every stage of a pipelined loop."""
UNKNOWN_TRIPS = 2
"""How often a loop runs whose condition is unknown."""
ACCESS_WORK = 12
"""What an access counts for against the cap, as it is kept and checked."""

Observer = Callable[["Machine", Op, Sequence[Value], list[Access]], Value | None]
"""Sees each watched op's operands and LDS accesses, and may give it another result."""

_Step = tuple[Op, Run, tuple[str, ...], tuple[str, ...]]
# Wrong operand counts and types are the verifier's to report; here they only make an unknown.
_MALFORMED = (TypeError, ValueError, LookupError, ArithmeticError, StopIteration)
_MISSING = Unknown("a value that is not defined")


class CappedError(Exception):
    """The run used up its work."""


class Machine:
    def __init__(
        self, kernel: Kernel, layout: Layout, interest: Interest, samples: dict[str, int]
    ) -> None:
        self.kernel = kernel
        self.aliases = kernel.body.aliases
        self.target = kernel.target
        self.bases = layout.offsets
        self.interest = interest
        self.threads: Lanes = np.arange(kernel.threads)
        self.trace = Trace()
        self.observer: Observer | None = None
        self.cap = 0
        self.token = token_in_force()
        self.kept: set[Op] = set()
        self.buffers = {(buffer.op, buffer.value): buffer for buffer in kernel.buffers}
        self.env: dict[str, Value] = {}
        self.active: Mask | None = None
        self.alive: Mask | None = None
        self.control = Control()
        self.iteration: tuple[int, ...] = ()
        self.vector_mask: Value | None = None
        self.call_depth = 0
        self._sample_values = samples
        self._sample_bits: dict[str, int] = {}
        self._steps: dict[Block, list[_Step]] = {}
        self._footprints: dict[object, Footprint] = {}

    def values(self, names: Sequence[str]) -> list[Value]:
        return [self.env.get(name, _MISSING) for name in names]

    def bind(self, names: Sequence[str], values: Sequence[Value]) -> None:
        self.env.update(dict.fromkeys(names[len(values) :], UNDEFINED))
        self.env.update(zip(names, values, strict=False))

    def merge(self, choice: Mask | Unknown, a: Value, b: Value) -> Value:
        return merge(choice, a, b, self.bases)

    def sample(self, name: str, value: int = SAMPLE, bits: int = 64) -> Int:
        """A stand-in for a scalar that only the launch knows, unless the user has pinned it."""
        if (pinned := self.kernel.pinned.get(f"%{name}")) is not None:
            return Int(wrap(pinned, bits))
        value = self._sample_values.get(name, min(value, (1 << bits - 1) - 1) if bits > 1 else 1)
        if name not in self._sample_bits:
            self._sample_bits[name] = 1 << len(self.trace.samples)
            self.trace.samples.append(Sample(name, value))
        return Int(wrap(value, bits), self._sample_bits[name])

    def spend(self, work: int) -> None:
        self.token.check()
        self.trace.work += work
        if self.trace.work > self.cap:
            raise CappedError

    @contextmanager
    def under(self, active: Mask | None, control: Control) -> Iterator[None]:
        saved = self.active, self.control, self.iteration
        self.active, self.control = active, control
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

    def run_block(self, block: Block) -> list[Value]:
        """Run a block's ops, and return what it yields."""
        if (steps := self._steps.get(block)) is None:
            steps = self._steps[block] = [self._prepare(op) for op in block.ops if op in self.kept]
        self.spend(len(steps) + 1)
        get, env = self.env.get, self.env
        for op, run, operands, results in steps:
            try:
                value = run(*[get(name, _MISSING) for name in operands])
            except UndecidedError as error:
                value = self._failed(op, error.args[0])
            except _MALFORMED:
                value = self._failed(op, Unknown(f"'{op.name}' in a form that ldsx cannot read"))
            if isinstance(value, list):
                self.bind(results, value)
            elif value is not None:
                for name in results:
                    env[name] = value
        return self.values(flows.yielded(block))

    def halt(self) -> None:
        """Let go of the prepared ops, which point back here, so that all is freed at once."""
        self._steps.clear()

    def _prepare(self, op: Op) -> _Step:
        pinned = self.kernel.pinned.get(op.results[0]) if op.results else None
        run: Run
        try:
            meaning = find_meaning(meaning_of(op)) or find_meaning("unknown")
            assert meaning
            run = meaning(op, self) if pinned is None or op.regions else lambda *_: Int(pinned)
        except _MALFORMED:
            run = _malformed
        if op in self.interest.watched:
            run = self._watching(op, run)
        return op, run, op.operands, op.results

    def _watching(self, op: Op, run: Run) -> Run:
        def watch(*operands: Value) -> Value | list[Value] | None:
            if not (self.control.doubt or self.control.selected):
                self.trace.executed.setdefault(op, []).append((self.iteration, self.active))
            first = len(self.trace.events)
            try:
                value = run(*operands)
            except UndecidedError as error:
                value = self._failed(op, error.args[0])
            self.trace.watched.setdefault(
                op, value if isinstance(value, list) else [value or UNDEFINED]
            )
            if self.observer is None:
                return value
            parts = [e for e in self.trace.events[first:] if isinstance(e, Access) and e.op is op]
            return self.observer(self, op, operands, parts) or value

        return watch

    def _failed(self, op: Op, why: Unknown) -> Unknown:
        meaning = meaning_of(op)
        if op in self.trace.sites and (access_of(meaning) or is_direct_load(meaning)):
            self.record(op, self.trace.sites[op], None, None).unknown = why
        elif op.regions and op.name != "memref.generic_atomic_rmw":
            self.record_opaque(op)
        return why

    def escape(self, op: Op, operands: Sequence[Value]) -> None:
        """An op that ldsx does not know may do anything to the memory that it is given."""
        if is_pure(op.name):
            return
        parts = (v.fields.values() if isinstance(v, Aggregate) else [v] for v in operands)
        pointers = [
            each.base if isinstance(each, View) else each for part in parts for each in part
        ]
        if buffers := frozenset(each.buffer for each in pointers if isinstance(each, Ptr)):
            self.trace.events.append(Opaque(op, buffers))
        for slot in (each for each in operands if isinstance(each, Slot)):
            slot.cells.clear()

    def record(
        self, op: Op, kind: Kind, buffer: Buffer | None, footprint: Footprint | None
    ) -> Access:
        self.spend(ACCESS_WORK)
        access = Access(op, kind, buffer, footprint, self.active, self.control, self.iteration)
        self.trace.events.append(access)
        self.trace.sites.setdefault(op, kind)
        return access

    def record_opaque(self, op: Op, writes: bool = True) -> None:
        """The op may have synchronised the waves and, if it `writes`, written anywhere in LDS."""
        self.trace.events.append(Opaque(op, frozenset([None]), writes))

    def per_thread(self, number: int | Lanes) -> Lanes:
        if isinstance(number, int):
            return np.full(len(self.threads), wrap(number, 64))
        return number

    def footprint(
        self, buffer: Buffer | None, offsets: Lanes, active: Mask | None, width: int
    ) -> Footprint | None:
        key = buffer, offsets.tobytes(), None if active is None else active.tobytes(), width
        if (found := self._footprints.get(key)) is None:
            threads = self.threads if active is None else self.threads[active]
            if not len(threads):
                return None
            # The key's bytes double as the array's, which halves what a long run keeps.
            own = np.frombuffer(key[1], np.int64) if active is None else offsets[active]
            found = self._footprints[key] = Footprint(buffer, threads, own, width)
            self.spend(len(self.threads) // 32)
        return found


def _malformed(*_: Value) -> Value:
    raise ValueError


def control_by(condition: Int) -> Control:
    samples = condition.sampled | condition.steered
    return Control(samples, 0 if isinstance(condition.value, int) else samples)
