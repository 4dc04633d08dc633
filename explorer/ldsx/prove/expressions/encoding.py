"""Terms as z3's bit vectors. A constant that differs between threads is a function of a thread's
number, and a question may speak of several threads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import z3

from ldsx.ir.integers import Lanes
from ldsx.prove.expressions.deciding import Decider, Expression
from ldsx.prove.expressions.products import FACTS, Products
from ldsx.prove.expressions.terms import BY_LANE, BY_WAVE, Term, Terms

_ON_LOW_BITS = {"mul": operator.mul, "and": operator.and_, "or": operator.or_, "xor": operator.xor}
"""The low bits of their results depend only on those of their operands."""


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: z3.If(b == 0, b, function(a, b))


def _floor(a: Any, b: Any) -> Any:
    return z3.If(z3.And(z3.SRem(a, b) != 0, a ^ b < 0), a / b - 1, a / b)


def _high_half(extend: Callable[[int, Any], Any], a: Any, b: Any) -> Any:
    bits = a.size()
    return z3.Extract(2 * bits - 1, bits, extend(bits, a) * extend(bits, b))


def _first_one(a: Any, downwards: bool = False) -> Any:
    """How many zeros come before it."""
    size = a.size()
    count = z3.BitVecVal(size, size, a.ctx)
    for n in reversed(range(size)):
        bit = size - 1 - n if downwards else n
        count = z3.If(z3.Extract(bit, bit, a) == 1, n, count)
    return count


_BIT_COUNTS: dict[str, Callable[[Any], Any]] = {
    "ctpop": lambda a: sum(z3.LShR(a, n) & 1 for n in range(a.size())),
    "ctlz": partial(_first_one, downwards=True),
    "cttz": _first_one,
    "ffs": lambda a: z3.If(a == 0, a, _first_one(a) + 1),
}
_ON_WHOLE_VALUES: dict[str, Callable[..., Any]] = {
    "udiv": _dividing(z3.UDiv),
    "urem": _dividing(z3.URem),
    "sdiv": _dividing(operator.truediv),
    "srem": _dividing(z3.SRem),
    "mod": _dividing(operator.mod),
    "floordiv": _dividing(_floor),
    "ceildiv": _dividing(lambda a, b: z3.If(z3.SRem(a, b) == 0, a / b, _floor(a, b) + 1)),
    "shl": operator.lshift,
    "ashr": lambda a, b: z3.If(z3.ULT(b, a.size()), a >> b, 0),
    "lshr": z3.LShR,
    "smin": lambda a, b: z3.If(a < b, a, b),
    "smax": lambda a, b: z3.If(a < b, b, a),
    "umin": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "umax": lambda a, b: z3.If(z3.ULT(a, b), b, a),
    "umulhi": partial(_high_half, z3.ZeroExt),
    "smulhi": partial(_high_half, z3.SignExt),
    "abs": lambda a: z3.If(a < 0, -a, a),
    **_BIT_COUNTS,
}
_COMPARISONS = {"eq": operator.eq, "slt": operator.lt, "ult": z3.ULT}


def _width(*terms: Term) -> int:
    """Few widths are used, so that terms share their circuits."""
    bits = max((~n if n < 0 else n).bit_length() for each in terms for n in (each.low, each.high))
    return 16 if bits < 16 else 32 if bits < 32 else 64


def _resized(value: Expression, width: int) -> Expression:
    size = value.size()
    if size == width:
        return value
    return z3.Extract(width - 1, 0, value) if size > width else z3.SignExt(width - size, value)


class Encoding:
    def __init__(self, table: Terms) -> None:
        self.table, self.decider, self.products = table, Decider(), Products()
        self.context = self.decider.context
        self._memo: dict[tuple[object, ...], Expression] = {}

    def premises(
        self, conditions: Sequence[Term], facts: Sequence[Term], symbols: list[tuple[Term, int]]
    ) -> list[Expression]:
        """The conditions and the facts, with all that is known of their `symbols`."""
        threads = self._threads(conditions)
        held = self.conditions(conditions)
        held += (self.condition(fact, thread) for fact in facts for thread in threads)
        held += map(self._exists, threads)
        for symbol, thread in symbols:
            held.append(self._in_range(symbol, thread))
            if symbol.op == "symbol" and symbol.symbol.axiom:
                held.append(self.condition(symbol.symbol.axiom, thread))
        return [*held, *self._agreements(symbols)]

    def conditions(self, terms: Iterable[Term]) -> list[Expression]:
        return [self.condition(each, 0) for each in terms]

    def _exists(self, thread: int) -> Expression:
        if (found := self._memo.get(key := ("exists", thread))) is None:
            found = self._memo[key] = z3.ULT(self._thread(thread), self.table.threads)
        return found

    def _in_range(self, symbol: Term, thread: int) -> Expression:
        if (found := self._memo.get(key := ("in range", symbol, thread))) is None:
            value = self.value_of(symbol, thread, width := _width(symbol))
            low, high = (self._number(end, width) for end in (symbol.low, symbol.high))
            held = [value >= low, value <= high]
            if symbol.zeros:
                held.append(z3.Extract(min(symbol.zeros, width) - 1, 0, value) == 0)
            found = self._memo[key] = z3.And(*held)
        return found

    def value(self, model: Any, term: Term) -> int:
        return int(model.eval(self.value_of(term, 0, 64), True).as_signed_long())

    def _threads(self, conditions: Sequence[Term]) -> list[int]:
        return sorted(
            {0, *(thread for _, thread in self._walk([(each, 0) for each in conditions]))}
        )

    def symbols(self, conditions: Sequence[Term], facts: Sequence[Term]) -> list[tuple[Term, int]]:
        """The free values that these rest on, each with the thread that has it."""
        roots = list(product(facts, self._threads(conditions)))
        roots += ((each, 0) for each in conditions)
        found = {self._owned(t, thread) for t, thread in self._walk(roots) if self._is_free(t)}
        return sorted(found, key=lambda each: (each[0].serial, each[1]))

    def _walk(self, todo: list[tuple[Term, int]]) -> Iterator[tuple[Term, int]]:
        seen = set(todo)
        while todo:
            yield (pair := todo.pop())
            term, thread = pair
            inner = term.args
            if term.op == "symbol":
                about = term.symbol
                inner = tuple(
                    filter(None, (about.axiom, about.address if thread and term.varies else None))
                )
            for each in inner:
                if (new := (each, term.data if term.op == "thread" else thread)) not in seen:
                    seen.add(new)
                    todo.append(new)

    @staticmethod
    def _is_free(term: Term) -> bool:
        """A symbol, or a function of which z3 is told only the range."""
        known = "constant", "sum", "select", "decide", "thread", "lookup"
        return not any(
            term.op in each for each in (known, _ON_LOW_BITS, _ON_WHOLE_VALUES, _COMPARISONS)
        )

    @staticmethod
    def _owned(term: Term, thread: int) -> tuple[Term, int]:
        is_own = thread and (term.varies or any(each.symbol.private for each in term.symbols))
        return term, thread if is_own else 0

    def _agreements(self, symbols: list[tuple[Term, int]]) -> Iterator[Expression]:
        """Threads that a value does not tell apart have the same value."""
        owners: dict[Term, list[int]] = {}
        for symbol, thread in symbols:
            if symbol.op == "symbol" and not symbol.symbol.private:
                owners.setdefault(symbol, []).append(thread)
        lanes = self.table.wave - 1
        for symbol, threads in owners.items():
            telling = lanes * bool(symbol.varies & BY_LANE) | ~lanes * bool(symbol.varies & BY_WAVE)
            for a, b in (
                combinations(threads, 2)
                if len(threads) < 3
                else ((threads[0], t) for t in threads[1:])
            ):
                alike = (self._thread(a) ^ self._thread(b)) & telling == 0
                if address := symbol.symbol.address:
                    alike = z3.Or(alike, self._agree(address, a, b))
                yield z3.Implies(alike, self._agree(symbol, a, b))

    def _agree(self, term: Term, a: int, b: int) -> Expression:
        return self.value_of(term, a, _width(term)) == self.value_of(term, b, _width(term))

    def _thread(self, thread: int) -> Expression:
        return z3.BitVec(f"thread{thread}", 16, self.context)

    def _number(self, number: int, width: int) -> Expression:
        if (found := self._memo.get(key := ("number", number, width))) is None:
            found = self._memo[key] = z3.BitVecVal(number, width, self.context)
        return found

    def condition(self, term: Term, thread: int) -> Expression:
        if (found := self._memo.get(key := self._owned(term, thread))) is None:
            if term.op == "decide":
                found = z3.If(*(self.condition(each, thread) for each in term.args))
            elif term.op in _COMPARISONS:
                sides = (self.value_of(each, thread, _width(*term.args)) for each in term.args)
                found = _COMPARISONS[term.op](*sides)
            elif term.is_number:
                found = z3.BoolVal(bool(term.data), self.context)
            else:
                found = self.value_of(term, thread, 16) != 0
            self._memo[key] = found
        return found

    def value_of(self, term: Term, thread: int, width: int) -> Expression:
        """Its lowest bits."""
        if (found := self._memo.get(key := (*self._owned(term, thread), width))) is None:
            if (own := _width(term)) < width:
                found = _resized(self.value_of(term, thread, own), width)
            else:
                found = self._encode(term, thread, width)
            self._memo[key] = found
        return found

    def _encode(self, term: Term, thread: int, width: int) -> Expression:
        op, args = term.op, term.args
        if op == "thread":
            return self.value_of(args[0], term.data, width)
        if op == "constant":
            return self._lookup(np.atleast_1d(term.data), self._thread(thread), width)
        if op == "lookup":
            return self._lookup(
                np.frombuffer(term.data, np.int64), self.value_of(args[0], thread, 32), width
            )
        if op == "decide":
            return z3.If(
                self.condition(term, thread), self._number(-1, width), self._number(0, width)
            )
        if op == "select":
            ways = (self.value_of(each, thread, width) for each in args[1:])
            return z3.If(self.condition(args[0], thread), *ways)
        if op == "sum" or op in _ON_LOW_BITS:
            values = [self.value_of(each, thread, width) for each in args]
            if op != "sum":
                whole = self._noted(term, values, _ON_LOW_BITS[op](*values))
            else:
                whole = sum(
                    (
                        v if n == 1 else v * n
                        for v, n in zip(values[1:], term.data[1:], strict=True)
                    ),
                    values[0],
                )
            return _resized(_resized(whole, min(term.bits, width)), width)
        if op in _ON_WHOLE_VALUES:
            is_shift = op[-3:] in ("shl", "shr") and args[1].high >= 16
            needs_width = is_shift or op.endswith("hi") or op in _BIT_COUNTS
            is_small = min(each.low for each in args) >= 0 and not needs_width
            bits = min(term.bits, _width(term, *args)) if is_small else term.bits
            values = [self.value_of(each, thread, bits) for each in args]
            return _resized(self._noted(term, values, _ON_WHOLE_VALUES[op](*values)), width)
        _, owner = self._owned(term, thread)
        return _resized(z3.BitVec(f"v{term.serial}.{owner}", _width(term), self.context), width)

    def _noted(self, term: Term, operands: list[Expression], result: Expression) -> Expression:
        if term.op in FACTS and not term.args[1].is_constant:
            facts = FACTS[term.op](operands[0], operands[1], result)
            if result.size() == _width(term) <= term.bits:
                facts += result >= term.low, result <= term.high
            self.products.note(result, facts)
        return result

    def _lookup(self, values: Lanes, index: Expression, width: int) -> Expression:
        """`values[index]`. Where one half is the other plus a number, or with some bits flipped,
        it costs one term, so the usual layouts stay small."""
        if (values == values[0]).all():
            return self._number(int(values[0]), width)
        if (found := self._memo.get(key := (values.tobytes(), index.get_id(), width))) is None:
            self.table.spend(4)
            bit = (len(values) - 1).bit_length() - 1
            low, high = values[: 1 << bit], values[1 << bit :]
            is_set = z3.Extract(bit, bit, index) == 1
            rest = self._lookup(low, index, width)
            for gaps, join in (
                (high - low[: len(high)], operator.add),
                (high ^ low[: len(high)], operator.xor),
            ):
                if (gaps == gaps[0]).all():
                    gap = z3.If(is_set, self._number(int(gaps[0]), width), self._number(0, width))
                    found = join(rest, gap) if gaps[0] else rest
                    break
            else:
                found = z3.If(is_set, self._lookup(high, index, width), rest)
            self._memo[key], self._memo[index.get_id(),] = found, index
        return found
