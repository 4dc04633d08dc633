"""The values that an integer can take at an op, whatever the arguments, workgroup and data.

What follows from thread ids and constants alone is computed for each thread. All else is an
`Interval`, narrowed by the loops and conditions around the op that asks.
"""

from __future__ import annotations

import math
from dataclasses import field
from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.base.options import MAX_THREADS
from ldsx.base.records import record
from ldsx.fixes.safety.intervals import Interval, operate, satisfying
from ldsx.fixes.safety.premises import possible_blocks, possible_targets
from ldsx.fixes.safety.structure import Arrival, Structure, as_known
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import BasicBlock, Instr, Variable
from ldsx.ir.integers import (
    BINARY,
    FORMULA_OPERATORS,
    PREDICATES,
    Lanes,
    Number,
    unsigned,
    where,
    wrap,
)
from ldsx.ir.payloads import (
    Arithmetic,
    Constant,
    Conversion,
    Formula,
    Formulas,
    LaunchOperands,
    Loop,
    OperandAt,
    Query,
)
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.types import Scalar, Type
from ldsx.trace.values import Mask

Values = Number | Interval
_Term: TypeAlias = "Formula | Variable"
"""A formula is over the operands of the op that comes with it."""

_MAX_DEPTH = 80
_STEPS_FOR_EACH_OP = 50
_MAX_GRID = (1 << 31) - 1
_FIRST, _SECOND = OperandAt(0), OperandAt(1)
_OF_THE_BLOCK = (
    "thread_id",
    "block_dim",
    "lane_id",
    "subgroup_id",
    "subgroup_size",
    "num_subgroups",
)
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@record(eq=False)
class _Context:
    """What is known inside some block."""

    threads: Mask | None = None
    facts: dict[Variable, Interval] = field(default_factory=dict)
    memo: dict[Variable, Values] = field(default_factory=dict)

    def knowing(self, value: Variable, interval: Interval) -> _Context:
        return _Context(self.threads, self.facts | {value: interval})

    def among(self, threads: Mask) -> _Context:
        threads = threads if self.threads is None else threads & self.threads
        return _Context(threads, self.facts) if threads.any() else self

    def interval(self, values: Values) -> Interval:
        if isinstance(values, np.ndarray) and self.threads is not None:
            values = values[self.threads]
        return values if isinstance(values, Interval) else Interval.of(values)


class Ranges:
    def __init__(
        self, kernel: Kernel, structure: Structure, arguments: dict[Variable, int] | None = None
    ) -> None:
        """`arguments` holds the constants that one launch passes, to ask about that launch."""
        self._kernel, self._structure, self._arguments = kernel, structure, arguments or {}
        self._waves = sorted({target.wave for target in possible_targets(kernel)})
        self._blocks = possible_blocks(kernel)
        self._exact: dict[Variable, Number] = {}
        self._contexts: dict[BasicBlock, _Context] = {}
        self._anywhere = _Context()
        self._assumed: dict[Variable, Interval] = {}
        self._depth, self._steps = 0, _STEPS_FOR_EACH_OP * (len(structure.block_of) + 200)
        self._token = token_in_force()

    def interval(self, term: _Term, at: Instr) -> Interval:
        with np.errstate(all="ignore"):
            context = self._context(self._structure.block_of[at])
            return context.interval(self._evaluate(term, at, context))

    def each_thread(self, term: _Term, at: Instr) -> Number | None:
        """Its value in each thread, if that is the same in every execution."""
        with np.errstate(all="ignore"):
            values = self._evaluate(term, at, self._anywhere)
        return None if isinstance(values, Interval) else values

    def _evaluate(self, term: _Term, at: Instr, context: _Context, bits: int = 64) -> Values:
        if isinstance(term, int):
            return term
        if isinstance(term, tuple):
            a, b = (self._evaluate(each, at, context, bits) for each in term[1:])
            exact = not (isinstance(a, Interval) or isinstance(b, Interval))
            function = BINARY.get(term[0]) or FORMULA_OPERATORS[term[0]]
            if exact and (result := function(a, b, bits)) is not None:
                number: Number = wrap(result, bits)
                return number
            return operate(term[0], context.interval(a), context.interval(b), bits)
        values = self._value(
            at.operands[term.position] if isinstance(term, OperandAt) else term, context
        )
        if isinstance(values, Interval):
            return values.within(-(1 << bits - 1), (1 << bits - 1) - 1)
        return values

    def _value(self, value: Variable, context: _Context) -> Values:
        for known in (self._exact, context.facts, context.memo):
            if value in known:
                return known[value]
        self._token.check()
        self._steps -= 1
        if self._depth >= _MAX_DEPTH or self._steps < 0:
            return Interval.anything()
        self._depth += 1
        try:
            values = self._compute(value, context)
        finally:
            self._depth -= 1
        if isinstance(values, Interval):
            context.memo[value] = values
        else:
            self._exact[value] = values
        return values

    def _compute(self, value: Variable, context: _Context) -> Values:
        if value in self._arguments:
            return self._arguments[value]
        if not (instr := self._structure.owner_of(value)):
            return Interval.anything()
        if not instr.regions:
            return self._result(value, as_known(instr), context)
        entry = instr.arguments()
        if instr.row.opcode == "launch" and (launch := instr.payload_if(LaunchOperands)):
            if query := dict(zip(entry, launch.ids, strict=False)).get(value):
                return self._query(query, instr)
        if instr.row.opcode == "loop" and value in entry[:1] and (loop := instr.payload_if(Loop)):
            return self._counter(loop, instr, context)
        return self._merged(value, instr)

    def _result(self, value: Variable, instr: Instr, context: _Context) -> Values:
        index, count = instr.results.index(value), len(instr.operands)
        match instr.row.opcode, instr.decoded.payload:
            case "constant", Constant(type, (int(number),)) if bits := _bits(type):
                return int(wrap(number, bits))
            case "integer", Arithmetic(name, type) if name in BINARY and count == 2:
                if bits := _bits(type):
                    return self._evaluate((name, _FIRST, _SECOND), instr, context, bits)
            case "formulas", Formulas(results) if index < len(results):
                return self._evaluate(results[index], instr, context)
            case "query", Query() as query:
                return self._query(query, instr)
            case "convert", Conversion(source, result, signed) if count:
                if (old := _bits(source)) and (new := _bits(result)):
                    return _resized(self._evaluate(_FIRST, instr, context, old), old, new, signed)
            case "compare", Arithmetic(predicate, type) if count == 2 and (bits := _bits(type)):
                a, b = (self._evaluate(each, instr, context, bits) for each in instr.operands)
                if isinstance(a, Interval) or isinstance(b, Interval):
                    return Interval.anything(1)
                truth: Number = wrap(PREDICATES[predicate](a, b, bits), 1)
                return truth
            case "select", _ if count == 3:
                return self._select(instr, context)
            case "identity", _ if index < count:
                return self._value(instr.operands[index], context)
        return Interval.anything()

    def _query(self, query: Query, instr: Instr) -> Values:
        kind, axis = query.what, constant_in(instr, query.axis)
        if axis is None or not 0 <= axis < 3:
            return Interval.anything()
        if kind == "block_id":
            return Interval(0, _MAX_GRID - 1)
        if kind == "grid_dim":
            return Interval(1, _MAX_GRID)
        if kind == "global_id":
            size, own = (
                self._query(Query(each, axis), instr) for each in ("block_dim", "thread_id")
            )
            interval = self._anywhere.interval
            return Interval(0, _MAX_GRID - 1) * interval(size) + interval(own)
        if kind not in _OF_THE_BLOCK:
            return Interval.anything()
        if not self._blocks:
            most = query.bound or MAX_THREADS
            return {
                "thread_id": Interval(0, most - 1),
                "lane_id": Interval(0, self._waves[-1] - 1),
                "subgroup_size": reduce(or_, map(Interval.of, self._waves)),
                "subgroup_id": Interval(0, MAX_THREADS // self._waves[0] - 1),
            }.get(kind, Interval(1, MAX_THREADS))
        # The threads of every block and wave size that may be, side by side.
        parts: list[Lanes] = []
        for block, wave in ((block, wave) for block in self._blocks for wave in self._waves):
            threads = np.arange(math.prod(block))
            answer: dict[str, Number] = {
                "thread_id": threads // math.prod(block[:axis]) % block[axis],
                "block_dim": block[axis],
                "lane_id": threads % wave,
                "subgroup_id": threads // wave,
                "subgroup_size": wave,
                "num_subgroups": -(-len(threads) // wave),
            }
            parts.append(np.broadcast_to(answer[kind], len(threads)))
        return np.concatenate(parts)

    def _select(self, instr: Instr, context: _Context) -> Values:
        condition, *choices = instr.operands
        flag = self._value(condition, context)
        sides = [self._assuming(condition, holds, context) for holds in (True, False)]
        a, b = map(self._value, choices, sides)
        if isinstance(flag, Interval) or isinstance(a, Interval) or isinstance(b, Interval):
            return sides[0].interval(a) | sides[1].interval(b)
        chosen: Number = where(flag != 0, a, b)
        return chosen

    def _counter(self, loop: Loop, instr: Instr, context: _Context) -> Interval:
        low, high, step = (
            context.interval(self._evaluate(each, instr, context))
            for each in (loop.lower, loop.upper, loop.step)
        )
        if step.low <= 0 or (not loop.signed and min(low.low, high.low) < 0):
            return Interval.anything()
        last = high.high - (not loop.inclusive)
        if low.only is not None and step.only:
            last -= (last - low.low) % step.low
        counted = Interval(low.low, low.high, min(low.unit, step.alignment))
        return counted.between(low.low, max(low.low, last))

    def _merged(self, value: Variable, owner: Instr) -> Interval:
        """What any way in may bring. Around a loop, bounds grow until they hold by induction."""
        if value in self._assumed:
            return self._assumed[value]
        arrivals, is_argument = self._structure.arrivals(value), value in self._structure.home
        if not arrivals or (not is_argument and owner.row.opcode == "loop"):
            return Interval.anything()

        def arriving() -> list[Interval]:
            return list(map(self._arriving, arrivals))

        def supposing(guess: Interval) -> list[Interval]:
            saved, self._contexts = self._contexts, {}
            self._assumed[value] = guess
            try:
                return arriving()
            finally:
                self._contexts = saved
                del self._assumed[value]

        if not is_argument:
            return reduce(or_, arriving())
        anything = Interval.anything()
        # Any guess will do, as it is checked. The narrowest way in is likely the loop's entry.
        guess = min(supposing(anything), key=lambda each: each.high - each.low)
        for attempt in range(4):
            found = reduce(or_, supposing(guess))
            if guess | found == guess:
                return found
            wider = guess | found
            low = anything.low if attempt and wider.low < guess.low else wider.low
            high = anything.high if attempt and wider.high > guess.high else wider.high
            guess = wider.between(low, high)
        return anything

    def _arriving(self, arrival: Arrival) -> Interval:
        context = self._context(self._structure.block_of[arrival.carrier])
        context = self._past(arrival.carrier, arrival.side, context)
        return context.interval(self._value(arrival.value, context))

    def _context(self, block: BasicBlock) -> _Context:
        chain: list[tuple[BasicBlock, Instr, bool | None]] = []
        outer: BasicBlock | None = block
        while outer and outer not in self._contexts and len(chain) < _MAX_DEPTH:
            chain.append((outer, *self._structure.way_in(outer)))
            outer = self._structure.block_of.get(chain[-1][1])
        context = (self._contexts.get(outer) if outer else None) or _Context()
        for inner, before, side in reversed(chain):
            context = self._contexts[inner] = self._past(before, side, context)
        return context

    def _past(self, instr: Instr, side: bool | None, context: _Context) -> _Context:
        """The context on one side of an op that goes two ways."""
        if side is None or not instr.operands:
            return context
        if instr.row.opcode != "if":
            return self._assuming(instr.operands[0], side, context)
        match instr.decoded.payload:
            case Formulas((OperandAt(position=position),)):
                return self._assuming(instr.operands[position], side, context)
            case Formulas((condition,)):
                if isinstance(flag := self._evaluate(condition, instr, context), np.ndarray):
                    return context.among((flag != 0) == side)
        return context

    def _assuming(self, condition: Variable, holds: bool, context: _Context) -> _Context:
        """The context in which a condition holds, or does not."""
        if not isinstance(flag := self._value(condition, context), Interval):
            return context if isinstance(flag, int) else context.among((flag != 0) == holds)
        instr = condition.definer
        if not instr or len(instr.operands) != 2 or self._depth >= _MAX_DEPTH or self._steps < 0:
            return context
        left, right = instr.operands
        match instr.row.opcode, instr.decoded.payload:
            case "integer", Arithmetic(name) if name == ("and" if holds else "or"):
                self._depth, self._steps = self._depth + 1, self._steps - 1
                context = self._assuming(right, holds, self._assuming(left, holds, context))
                self._depth -= 1
            case "compare", Arithmetic(predicate, type) if bits := _bits(type):
                sign, order = predicate[:-2], predicate[-2:]
                order = order if holds else _NEGATED[order]
                context = self._bounded(instr, 0, sign + order, bits, context)
                context = self._bounded(instr, 1, sign + _MIRRORED.get(order, order), bits, context)
        return context

    def _bounded(
        self, compare: Instr, side: int, predicate: str, bits: int, context: _Context
    ) -> _Context:
        own, other = compare.operands[side], compare.operands[1 - side]
        values, bound = (self._evaluate(each, compare, context, bits) for each in (own, other))
        part = satisfying(context.interval(values), predicate, context.interval(bound))
        if isinstance(values, np.ndarray):
            return context.among((values >= part.low) & (values <= part.high))
        return context.knowing(own, part) if isinstance(values, Interval) else context


def _bits(type: Type) -> int | None:
    return type.bits if isinstance(type, Scalar) and type.is_integer and type.bits <= 64 else None


def _resized(values: Values, old: int, new: int, signed: bool) -> Values:
    zero_fills = not signed and old < new
    if isinstance(values, Interval):
        return (values.as_unsigned(old) if zero_fills else values).wrapped(new)
    number: Number = wrap(unsigned(values, old) if zero_fills else values, new)
    return number
