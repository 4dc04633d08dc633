"""The evaluator's state in a proof: arguments are symbols, and ops run under symbolic guards."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.prove.expressions.algebra import compare, narrowed, truth, where
from ldsx.prove.expressions.logic import (
    as_mask,
    both,
    either,
    implies,
    knowing,
    negated,
    of_mask,
    possibly,
)
from ldsx.prove.expressions.terms import BY_THREAD, Source, Span, Symbol, Term
from ldsx.prove.running.arguments import Arguments
from ldsx.prove.running.paths import Path
from ldsx.prove.running.symbolic import Expression, term_of, value_of
from ldsx.prove.running.uses import Context, Use
from ldsx.prove.running.written import Written
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Barrier, Control, Event, Footprint, joins_all_lanes
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.addresses import touch
from ldsx.trace.slicing import Slice
from ldsx.trace.values import SAMPLE, Int, Memory, Ptr, Unknown, Value, View
from ldsx.trace.waiting.replay import Replay, deepest_wait

_NARROW = 256
"""Threads whose addresses each range over more bytes than this share one footprint."""


def replay_for(analysis: Analysis) -> Replay:
    kernel = analysis.kernel
    deepest = analysis.remember("deepest wait", lambda: deepest_wait(kernel))
    return Replay(kernel.target, kernel.threads, not kernel.is_machine_code, deepest, kernel)


class SymbolicMachine(Machine):
    def __init__(self, analysis: Analysis, part: Slice, path: Path, arguments: Arguments) -> None:
        super().__init__(
            analysis.kernel, analysis.scenario, token_in_force(), analysis.layout, part
        )
        self.path, self.table, self.arguments = path, path.table, arguments
        self.guard, self.ended = self.table.true, self.table.false
        self.trips: tuple[Term, ...] = ()
        self.unmasked: Term | None = None
        """In machine code, the guard before EXEC narrowed it."""
        self.uses: list[Use] = []
        self.contexts: dict[Event, Context] = {}
        self.memories: list[Memory] = []
        self.loops_entered = 0
        self._is_staggered = False
        self._replay = replay_for(analysis)
        self._analysis, self._has_copies = analysis, "transfer" in part.sites.values()
        self._wary: list[Replay] = []
        """Without the waits that a wave may skip; the second also without such accesses."""
        self._fed_wary = 0
        self._written, self._fed = Written(self.bases, self.target.limit), (0, 0)
        self._since_wave_barrier: set[Hashable] = set()
        self._addresses: dict[Access, tuple[Term, int]] = {}
        self._wrong_indices: dict[Access, Term] = {}

    def sample(self, name: str, value: int = SAMPLE, bits: int = 64) -> Int | Unknown:
        self.arguments.asked.add(name)
        symbol = self.arguments.named(name, bits)
        for number in self.arguments.alternatives.get(name, ()):
            chosen = narrowed(self.table.constant(number), bits)
            if self.path.decided(compare("eq", symbol, chosen), ask=True) is self.table.true:
                return value_of(chosen)
        return value_of(symbol)

    def load_where(
        self,
        flags: list[tuple[Value, bool]],
        pointer: Value,
        load: Callable[[], Value | list[Value] | None],
    ) -> Value | list[Value] | None:
        buffer = pointer.buffer if isinstance(pointer, Ptr) else None
        if not buffer or buffer.kind == "dynamic":  # every lane counts for the size that it needs
            return load()
        terms = ((term_of(self.table, flag), holds) for flag, holds in flags)
        tests = (truth(term) if holds else negated(truth(term)) for term, holds in terms if term)
        with self.only(both(self.table.true, *tests)):
            return load()

    def only(self, on: Term) -> AbstractContextManager[None]:
        """Every lane issues the op, but only these touch LDS."""
        doubt = None if on is self.table.true else Expression(on)
        return self.under(self.active, self.control.joined(Control(doubt=doubt)))

    @property
    def doubt(self) -> Unknown | None:
        return self.control.doubt or (None if self.guard.is_constant else Expression(self.guard))

    def fresh(
        self,
        kind: Source,
        source: Instr | None,
        bits: int = 64,
        varies: int = BY_THREAD,
        span: Span | None = None,
    ) -> Term:
        about = Symbol(kind, source=source, private=bool(self.trips))
        return narrowed(self.path.fresh(about, bits, varies, span), bits)

    def loaded(
        self,
        kind: Source,
        load: Instr,
        bits: int,
        varies: int,
        address: Term | None,
        span: Span | None,
    ) -> Term:
        term = self.fresh(kind, load, bits, varies, span)
        symbol = self.path.symbols[-1]
        symbol.symbol.address = address
        symbol.symbol.axiom = self.arguments.assumed_of(load.results[0].name[1:], symbol)
        return term

    def condition(self, value: Value, source: Instr | None = None) -> Term:
        term = term_of(self.table, value) or self.fresh("unknown", source, 1)
        return where(truth(term), self.guard)

    def decided(self, condition: Term, thoroughly: bool = False) -> Term:
        """A summarised trip stands for many, so nothing forks in one."""
        if self.trips or condition.is_constant:
            return condition
        self.flush()
        return self.path.decided(condition, thoroughly)

    def settled(self, term: Term, with_data: bool) -> Term:
        term = where(term, self.guard)
        return term if self.trips else self.path.settled(term, with_data)

    @contextmanager
    def guarded(self, condition: Term) -> Iterator[None]:
        """Run for those of the current threads for which a condition holds."""
        saved = self.guard, self.active
        if (guard := both(self.guard, condition)) is not self.guard:
            self.flush()
            self.guard, self.active = guard, as_mask(possibly(guard))
        yield
        if self.guard is not saved[0]:
            self.flush()
        self.guard, self.active = saved

    def allows(self, condition: Term) -> bool:
        return both(self.guard, condition) is not self.table.false

    def leaves_some_behind(self, condition: Term) -> bool:
        """It is a symbol's doing that some threads, which have not ended, may not come this way."""
        here = knowing(either(self.ended, condition), self.path.known)
        return not (condition.is_constant or implies(self.guard, here))

    def staggered(self) -> bool:
        """Some waves have passed more barriers than others."""
        self.flush()
        return self._is_staggered

    def end(self, threads: Term) -> None:
        """These leave the kernel, and no barrier waits for them."""
        if not self.call_depth and not self.trips:
            self.set_ended(either(self.ended, both(self.guard, threads)))

    def set_ended(self, ended: Term) -> None:
        self.flush()
        self.ended, self.alive = ended, as_mask(possibly(negated(ended)))

    def record_unplaced(
        self, instr: Instr, kind: Kind, buffer: Buffer | None, offset: Unknown, width: int
    ) -> Access:
        if not isinstance(offset, Expression):
            return super().record_unplaced(instr, kind, buffer, offset, width)
        address = self.settled(narrowed(offset.term, 32), with_data=False)
        if address.is_constant:
            return touch(self, instr, kind, Ptr(buffer, value_of(address)), width)
        access = self.record(instr, kind, buffer, self._bounding(buffer, address, width))
        self._addresses[access] = address, width
        return access

    def _bounding(self, buffer: Buffer | None, address: Term, width: int) -> Footprint | None:
        """Every byte of the buffer that each thread may touch."""
        size = (buffer and buffer.size) or self.target.limit
        own = address.args[0] if address.is_exact_sum else self.table.false
        low, high = address.low - own.low, address.high - own.high + width
        starts = self.per_thread(own.data) + low
        if high - low > _NARROW:
            low, high = max(address.low, 0), min(address.high + width, size)
            starts = self.per_thread(min(low, size))
        return self.footprint(buffer, starts, self.active, max(high - low, 1))

    def note_indices(self, access: Access, view: View, indices: Sequence[Value]) -> None:
        wrong = self.table.false
        for index, size in zip(indices, view.sizes, strict=True):
            at, limit = (term_of(self.table, each) for each in (index, size))
            if at and limit and (access.bad_index or not (at.is_constant and limit.is_constant)):
                wrong = either(wrong, both(truth(limit), compare("uge", at, limit)))
        self._wrong_indices[access] = wrong

    def flush(self) -> None:
        """Give the events so far their context. No op may be half run."""
        events = self.trace.events[len(self.contexts) :]
        context = Context(
            self.guard, self.ended, self.path.facts, self.trips, self.unmasked or self.guard
        )
        for event in events:
            self.contexts[event] = context
            self._is_staggered |= (
                isinstance(event, Barrier)
                and event.active is not None
                and not implies(negated(self.ended), self.guard)
            )
            if isinstance(event, Access) and event.footprint:
                self._add_use(event, event.footprint, context)
                if not self.target.is_amd:
                    self._since_wave_barrier.add((event.instr, event.footprint))
            elif joins_all_lanes(event) and self.guard is self.table.true:
                self._since_wave_barrier = set()

    def catch_up(self) -> Replay:
        """Tell the model of the hardware all that has happened."""
        self.flush()
        for event in self.trace.events[self._fed[0] :]:
            self._replay.feed(event)
        self._fed = len(self.trace.events), self._fed[1]
        return self._replay

    def history(self) -> Hashable:
        """What is under way, and which bytes are surely written."""
        state = self.catch_up().state()
        for use in self.uses[self._fed[1] :]:
            self._written.add(use, use.guard)
        self._fed = self._fed[0], len(self.uses)
        return state, self._wary_state(), self._written.state(), frozenset(self._since_wave_barrier)

    def _wary_state(self) -> Hashable:
        """A copy that only a guarded wait has completed may still be under way."""
        events = self.trace.events[self._fed_wary :] if self._has_copies else []
        contexts = (self.contexts[each] for each in events)
        sure = [either(each.issuing, each.ended).is_constant for each in contexts]
        if not self._wary and all(sure):
            return ()
        self._wary = self._wary or [replay_for(self._analysis) for _ in range(2)]
        for event, is_sure in zip(events, sure, strict=True):
            if is_sure or isinstance(event, Barrier | Access):
                self._wary[0].feed(event)
            if is_sure or isinstance(event, Barrier):
                self._wary[1].feed(event)
        self._fed_wary = len(self.trace.events)
        return tuple(each.state() for each in self._wary)

    def _add_use(self, access: Access, footprint: Footprint, context: Context) -> None:
        table, guard, doubt = self.table, context.guard, access.control.doubt
        offsets = footprint.offsets
        if len(footprint.threads) < table.threads:
            mask, offsets = np.zeros(table.threads, bool), np.zeros(table.threads, np.int64)
            mask[footprint.threads], offsets[footprint.threads] = True, footprint.offsets
            guard = both(guard, of_mask(table, mask))
        if isinstance(doubt, Expression):
            guard = both(guard, truth(doubt.term))
            if (may := possibly(guard)) is table.false:
                access.footprint = None
                return
            access.footprint = self.footprint(access.buffer, offsets, as_mask(may), footprint.width)
            access.control = access.control._replace(doubt=None)
        address, width = self._addresses.get(access) or (table.constant(offsets), footprint.width)
        wrong = self._wrong_indices.get(access, table.false)
        is_sure = not access.control.doubt
        self.uses.append(
            Use(access, len(self.uses), context, guard, address, width, wrong, is_sure)
        )
