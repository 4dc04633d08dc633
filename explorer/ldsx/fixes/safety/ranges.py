"""The values that an integer can take at an op, whatever the arguments, workgroup and data.

What follows from thread ids and constants alone is computed for each thread. All else is an
`Interval`, narrowed by the loops and conditions around the op that asks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.base.options import MAX_THREADS
from ldsx.fixes.safety import formulas
from ldsx.fixes.safety.definitions import Definition, Definitions
from ldsx.fixes.safety.formulas import Cast, Formula, Loop, Query, Relation, Select
from ldsx.fixes.safety.intervals import Interval, operate, satisfying
from ldsx.fixes.safety.premises import possible_blocks, possible_targets
from ldsx.ir.integers import BINARY, PREDICATES, Lanes, Number, unsigned, where, wrap
from ldsx.kernels.configuration import thread_id_bounds
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.affine import Expression
from ldsx.syntax.ops import Block, Op
from ldsx.trace.values import Mask

Values = Number | Interval

_MAX_DEPTH = 80
_STEPS_FOR_EACH_OP = 50
_MAX_GRID = (1 << 31) - 1
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass(frozen=True, slots=True, eq=False)
class _Context:
    """What is known inside some block."""

    threads: Mask | None = None
    facts: dict[Definition, Interval] = field(default_factory=dict)
    memo: dict[Definition, Values] = field(default_factory=dict)

    def knowing(self, value: Definition, interval: Interval) -> _Context:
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
        self, kernel: Kernel, definitions: Definitions, arguments: dict[str, int] | None = None
    ) -> None:
        """`arguments` holds the constants that one launch passes, to ask about that launch."""
        self._kernel, self._definitions, self._arguments = kernel, definitions, arguments or {}
        self._waves = sorted({target.wave for target in possible_targets(kernel)})
        self._blocks = possible_blocks(kernel)
        self._exact: dict[Definition, Number] = {}
        self._contexts: dict[Block, _Context] = {}
        self._anywhere = _Context()
        self._assumed: dict[Definition, Interval] = {}
        self._depth, self._steps = 0, _STEPS_FOR_EACH_OP * (len(definitions.block_of) + 200)
        self._token = token_in_force()

    def interval(self, expression: Expression, at: Op) -> Interval:
        with np.errstate(all="ignore"):
            context = self._context(self._definitions.block_of[at])
            return context.interval(self._evaluate(expression, at, context))

    def each_thread(self, expression: Expression, at: Op) -> Number | None:
        """Its value in each thread, if that is the same in every execution."""
        with np.errstate(all="ignore"):
            values = self._evaluate(expression, at, self._anywhere)
        return None if isinstance(values, Interval) else values

    def _evaluate(
        self, expression: Expression, at: Op, context: _Context, bits: int = 64
    ) -> Values:
        if isinstance(expression, int):
            return expression
        if isinstance(expression, str):
            value = self._definitions.find(expression, at)
            values = self._value(value, context) if value else Interval.anything()
            if isinstance(values, Interval):
                return values.within(-(1 << bits - 1), (1 << bits - 1) - 1)
            return values
        operator = formulas.OPERATORS.get(expression[0], expression[0])
        a, b = (self._evaluate(each, at, context, bits) for each in expression[1:])
        if not (isinstance(a, Interval) or isinstance(b, Interval)):
            if operator == "mod" and np.all(b > 0):
                return a % b
            function = BINARY.get(f"arith.{operator}")
            if function and (result := function(a, b, bits)) is not None:
                exact: Number = wrap(result, bits)
                return exact
        return operate(operator, context.interval(a), context.interval(b), bits)

    def _value(self, value: Definition, context: _Context) -> Values:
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

    def _compute(self, value: Definition, context: _Context) -> Values:
        op = value.op
        if op is self._kernel.op and value.name in self._arguments:
            if value.block is op.regions[0][0]:
                return self._arguments[value.name]
        match formulas.formula_of(value, self._kernel.body.aliases):
            case Formula(expression, bits):
                return self._evaluate(expression, op, context, bits)
            case Query() as query:
                return self._query(query)
            case Cast() as cast:
                return _cast(cast, self._evaluate(cast.value, op, context, cast.source))
            case Relation(predicate, left, right, bits):
                a, b = (self._evaluate(each, op, context, bits) for each in (left, right))
                if isinstance(a, Interval) or isinstance(b, Interval):
                    return Interval.anything(1)
                truth: Number = wrap(PREDICATES[predicate](a, b, bits), 1)
                return truth
            case Select() as select:
                return self._select(select, op, context)
            case Loop() as loop:
                return self._counter(loop, op, context)
        return self._merged(value)

    def _query(self, query: Query) -> Values:
        kind, axis = query.kind, query.axis
        if kind == "block_id":
            return Interval(0, _MAX_GRID - 1)
        if kind == "grid_dim":
            return Interval(1, _MAX_GRID)
        if kind == "global_id":
            size, own = (self._query(Query(each, axis)) for each in ("block_dim", "thread_id"))
            interval = self._anywhere.interval
            return Interval(0, _MAX_GRID - 1) * interval(size) + interval(own)
        if not self._blocks:
            most = thread_id_bounds(self._kernel.bodies).get(axis) or MAX_THREADS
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

    def _select(self, select: Select, op: Op, context: _Context) -> Values:
        flag = self._evaluate(select.condition, op, context)
        sides = [self._assuming(select.condition, op, holds, context) for holds in (True, False)]
        a, b = (self._evaluate(*each) for each in zip(select.choices, (op, op), sides, strict=True))
        if isinstance(flag, Interval) or isinstance(a, Interval) or isinstance(b, Interval):
            return sides[0].interval(a) | sides[1].interval(b)
        chosen: Number = where(flag != 0, a, b)
        return chosen

    def _counter(self, loop: Loop, op: Op, context: _Context) -> Interval:
        low, high, step = (
            context.interval(self._evaluate(each, op, context, loop.bits))
            for each in (loop.low, loop.high, loop.step)
        )
        if step.low <= 0 or (loop.unsigned and min(low.low, high.low) < 0):
            return Interval.anything()
        last = high.high - 1
        if low.only is not None and step.only:
            last -= (last - low.low) % step.low
        counted = Interval(low.low, low.high, min(low.unit, step.alignment))
        return counted.between(low.low, max(low.low, last))

    def _merged(self, value: Definition) -> Interval:
        """What any way in may bring. Around a loop, bounds grow until they hold by induction."""
        if value in self._assumed:
            return self._assumed[value]
        incoming = self._definitions.incoming(value)
        if any(carrier not in self._definitions.block_of for _, carrier in incoming):
            return Interval.anything()
        if not incoming or not (value.is_argument or formulas.is_choice(value.op)):
            return Interval.anything()

        def arriving() -> list[Interval]:
            return [self._passed(name, carrier, value) for name, carrier in incoming]

        def supposing(guess: Interval) -> list[Interval]:
            saved, self._contexts = self._contexts, {}
            self._assumed[value] = guess
            try:
                return arriving()
            finally:
                self._contexts = saved
                del self._assumed[value]

        if not value.is_argument:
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

    def _passed(self, name: str, carrier: Op, value: Definition) -> Interval:
        context = self._context(self._definitions.block_of[carrier])
        if (side := formulas.side_leading_to(carrier, value)) is not None:
            context = self._assuming(carrier.operands[0], carrier, side, context)
        return context.interval(self._evaluate(name, carrier, context))

    def _context(self, block: Block) -> _Context:
        chain: list[tuple[Block, tuple[str, Op, bool] | None]] = []
        outer: Block | None = block
        while outer and outer not in self._contexts and len(chain) < _MAX_DEPTH:
            inner, (outer, guard) = outer, self._entry(outer)
            chain.append((inner, guard))
        context = self._contexts.get(outer) if outer else None
        context = context or _Context()
        for inner, guard in reversed(chain):
            context = self._assuming(*guard, context) if guard else context
            self._contexts[inner] = context
        return context

    def _entry(self, block: Block) -> tuple[Block | None, tuple[str, Op, bool] | None]:
        """A block that always comes before this one, and the condition on the way from it."""
        position = self._definitions.position[block]
        if position.number and (way := self._definitions.way_in(block)):
            before, side = way
            branch = before.ops[-1]
            if side is None or not branch.operands:
                return before, None
            return before, (branch.operands[0], branch, side)
        owner = position.owner
        outer = self._definitions.block_of.get(owner)
        return outer, formulas.guard_of(owner, position.region)

    def _assuming(self, name: str, at: Op, holds: bool, context: _Context) -> _Context:
        """The context in which a condition holds, or does not."""
        if not (value := self._definitions.find(name, at)) or self._steps < 0:
            return context
        if not isinstance(flag := self._value(value, context), Interval):
            return context if isinstance(flag, int) else context.among((flag != 0) == holds)
        op = value.op
        match formulas.formula_of(value, self._kernel.body.aliases):
            case Formula((operator, str(a), str(b))) if operator == ("andi" if holds else "ori"):
                if self._depth < _MAX_DEPTH:
                    self._depth, self._steps = self._depth + 1, self._steps - 1
                    context = self._assuming(b, op, holds, self._assuming(a, op, holds, context))
                    self._depth -= 1
            case Relation(predicate, left, right, bits):
                sign, order = predicate[:-2], predicate[-2:]
                order = order if holds else _NEGATED[order]
                context = self._bounded(left, sign + order, right, op, bits, context)
                mirrored = sign + _MIRRORED.get(order, order)
                context = self._bounded(right, mirrored, left, op, bits, context)
        return context

    def _bounded(
        self, name: str, predicate: str, other: str, at: Op, bits: int, context: _Context
    ) -> _Context:
        values, bound = (self._evaluate(each, at, context, bits) for each in (name, other))
        part = satisfying(context.interval(values), predicate, context.interval(bound))
        if isinstance(values, np.ndarray):
            return context.among((values >= part.low) & (values <= part.high))
        value = self._definitions.find(name, at)
        return context.knowing(value, part) if value and isinstance(values, Interval) else context


def _cast(cast: Cast, values: Values) -> Values:
    widens = cast.unsigned and cast.source < cast.result
    if isinstance(values, Interval):
        return (values.as_unsigned(cast.source) if widens else values).wrapped(cast.result)
    number: Number = wrap(unsigned(values, cast.source) if widens else values, cast.result)
    return number
