"""Selects between compared values, such as an argmax's, where no value is NaN.

Two lanes of a butterfly compare the same pair, each with its own value first, so their expressions
differ. A select is therefore numbered by what it gives under each order of the pair.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np

from ldsx.base.records import record
from ldsx.checks.numbering.terms import Numbers, Term, depth_of, mix, numbers_of, seed_of, term
from ldsx.trace.values import Int, Mask, Value

_MOST_PAIRS = 2
_OUTCOMES = {"lt": "<", "le": "<=", "gt": ">", "ge": "=>", "eq": "=", "ne": "<>"}
_CONNECTIVES: dict[str, Callable[..., Mask]] = {
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
    "select": np.where,
}


@record(eq=False)
class _Pair:
    order: Numbers
    """Whether it is compared as signed, unsigned or floating-point numbers."""
    low: Numbers
    high: Numbers
    """Its two values, in the order of their numbers."""

    def is_like(self, other: _Pair) -> bool:
        same = (self.order == other.order) & (self.low == other.low) & (self.high == other.high)
        return bool(same.all())


@record(eq=False)
class Comparison(Term):
    pairs: tuple[_Pair, ...]
    truths: dict[tuple[str, ...], Mask]
    """Its value under each outcome of its pairs: `<`, `=` or `>` for each."""


def compared(result: Term, predicate: str, is_float: bool, a: Value, b: Value) -> Term:
    if not (outcomes := _OUTCOMES.get(predicate[-2:])):
        return result
    order = "float" if is_float else "unsigned" if predicate[0] == "u" else "signed"
    x, y = numbers_of(a), numbers_of(b)
    less, equal, greater = (each in outcomes for each in "<=>")
    truths: dict[tuple[str, ...], Mask] = {
        ("<",): np.where(x == y, equal, np.where(x < y, less, greater)),
        ("=",): np.array([equal]),
        (">",): np.where(x == y, equal, np.where(x < y, greater, less)),
    }
    pair = _Pair(seed_of(order), np.minimum(x, y), np.maximum(x, y))
    return Comparison(result.reason, result.numbers, result.depth, (pair,), truths)


def connected(result: Term, function: str, *sides: Value) -> Term:
    known = [each for each in sides if isinstance(each, Comparison | Int)]
    if function not in _CONNECTIVES or len(known) < len(sides):
        return result
    pairs: list[_Pair] = []
    for pair in (pair for side in known if isinstance(side, Comparison) for pair in side.pairs):
        pairs += [pair] * (not any(map(pair.is_like, pairs)))
    if not 0 < len(pairs) <= _MOST_PAIRS:
        return result

    def truth(side: Comparison | Int, outcomes: tuple[str, ...]) -> Mask:
        if isinstance(side, Int):
            return np.atleast_1d(side.value != 0)
        places = (list(map(own.is_like, pairs)).index(True) for own in side.pairs)
        return side.truths[tuple(outcomes[place] for place in places)]

    truths = {
        outcomes: _CONNECTIVES[function](*(truth(side, outcomes) for side in known))
        for outcomes in product("<=>", repeat=len(pairs))
    }
    return Comparison(result.reason, result.numbers, result.depth, tuple(pairs), truths)


def selected(condition: Comparison, a: Value, b: Value) -> Term:
    parts = [each for pair in condition.pairs for each in (pair.order, pair.low, pair.high)]
    for outcomes, holds in condition.truths.items():
        picked = np.where(holds, numbers_of(a), numbers_of(b))
        for pair, outcome in zip(condition.pairs, outcomes, strict=True):
            if outcome == "=":
                picked = np.where(picked == pair.high, pair.low, picked)
        parts.append(picked)
    return term(mix(seed_of("select by order"), parts), depth_of((condition, a, b)))
