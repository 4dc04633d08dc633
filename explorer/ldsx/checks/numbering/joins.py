"""Where threads part at a branch, meet again, and go round a loop.

A loop's body is numbered once, for any trip. What it carries is first taken to keep its first
value. Where the body shows otherwise it becomes a symbol, which threads share until the body tells
them apart. Once a whole walk refutes none of these guesses, they hold by induction.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ldsx.checks.numbering.places import Place, Turn
from ldsx.checks.numbering.terms import (
    Numbers,
    applied,
    by_part,
    chosen,
    classes_of,
    depth_of,
    mix,
    numbers_of,
    seed_of,
    term,
)
from ldsx.ir.instr import BasicBlock, Variable
from ldsx.trace.values import UNDEFINED, Aggregate, Int, Mask, Value, Vec

_ONE_CLASS: Numbers = np.zeros(1, np.uint64)


class Way(NamedTuple):
    """Threads on their way to a block, or out of a region, with what they pass."""

    place: Place
    values: list[Value]


def fork(
    place: Place,
    branch: Hashable,
    flag: Value,
    cases: Sequence[int] | None = None,
    until: BasicBlock | None = None,
    tested: Variable | None = None,
) -> list[Place | None]:
    """The place behind each edge: true and false, or a switch's default and its cases."""
    masks = [place.threads] * (2 if cases is None else 1 + len(cases))
    if isinstance(flag, Int):
        tests = [flag.value != 0] if cases is None else [flag.value == case for case in cases]
        rest = ~reduce(np.logical_or, tests, np.False_)
        tests.insert(1 if cases is None else 0, rest)
        masks = [place.threads & test for test in tests]

    def behind(edge: int) -> Place:
        learnt = {(tested, edge == 0)} if tested and cases is None else set()
        turns = {**place.turns, Turn(branch, edge, until): flag}
        return place.narrowed(masks[edge], turns, place.holds | learnt)

    return [behind(edge) if mask.any() else None for edge, mask in enumerate(masks)]


def join(site: Hashable, ways: Sequence[Way]) -> Way:
    """A value that came several ways is a function of all, and of the branches between them."""
    if len(ways) == 1:
        return ways[0]
    turns = {key: flag for way in ways for key, flag in way.place.turns.items()}
    masks = [way.place.threads for way in ways]
    holds = frozenset.intersection(*(way.place.holds for way in ways))
    place = ways[0].place.narrowed(reduce(np.logical_or, masks), turns, holds)
    edges = Counter(turn.branch for turn in turns)
    deciders = applied(place.seed(site), *(f for t, f in turns.items() if edges[t.branch] > 1))

    def joined(*values: Value) -> Value:
        # An undefined value may as well be what comes another way.
        pairs = [
            (m, value) for m, value in zip(masks, values, strict=True) if value is not UNDEFINED
        ]
        one = pairs[0][1] if pairs else UNDEFINED
        if all(value is one for _, value in pairs):
            return one
        for threads, value in pairs[1:]:
            one = chosen(threads, value, one)
        numbers = numbers_of(one)
        differ = reduce(np.logical_or, (m & (numbers_of(value) != numbers) for m, value in pairs))
        if not differ.any():
            return one
        either = applied(deciders.numbers, *values, depth=deciders.depth)
        return chosen(differ, either, one)

    columns = zip(*(way.values for way in ways), strict=False)
    return Way(place, [by_part(joined, column) for column in columns])


class Guesses:
    """For each thing that is guessed at, the classes of threads that agree on it."""

    def __init__(self) -> None:
        self.classes: dict[Hashable, Numbers] = {}
        self.are_refuted = False

    def of(self, key: Hashable) -> Numbers:
        return self.classes.get(key, _ONE_CLASS)

    def hold_to(self, key: Hashable, *numbers: Numbers) -> None:
        """Threads that differ in any of these are of different classes."""
        classes = classes_of(mix(seed_of("classes"), [self.of(key), *numbers]))
        if not np.array_equal(classes, self.of(key)):
            self.classes[key], self.are_refuted = classes, True


class Trip:
    """Any one trip of a loop."""

    def __init__(self, guesses: Guesses, site: Hashable, entry: Way) -> None:
        self._guesses, self._entry, outer = guesses, entry, entry.place
        self._key, self._site, self._depth = (outer.frame, site), site, outer.depth + 1
        self._leaving = term(mix(outer.seed((site, "trips")), [guesses.of(self._key)]), outer.depth)
        """Threads with equal numbers make the same trips, and leave by the same edge."""
        turns = {**outer.turns, Turn(self._key): self._leaving}
        self.start = Way(
            Place(outer.frame, self._depth, outer.threads, turns),
            self._by_part(self._carried, entry.values),
        )

    def _by_part(
        self, function: Callable[[Hashable, Value, Value], Value], again: Sequence[Value]
    ) -> list[Value]:
        """Each part of the first values, with that part of `again` or else all that holds it."""

        def visit(key: Hashable, first: Value, other: Value) -> Value:
            if isinstance(first, Vec):
                fits = isinstance(other, Vec) and len(other.elements) == len(first.elements)
                others = other.elements if isinstance(other, Vec) and fits else None
                parts = enumerate(first.elements)
                made = (visit((key, n), each, others[n] if others else other) for n, each in parts)
                return Vec(first.shape, tuple(made))
            # A struct that has once come back with other fields is a symbol as a whole.
            if isinstance(first, Aggregate) and isinstance(other, Aggregate):
                if first.fields.keys() == other.fields.keys() and key not in self._guesses.classes:
                    fields = first.fields.items()
                    return Aggregate({n: visit((key, n), v, other.fields[n]) for n, v in fields})
            return function(key, first, other)

        pairs = enumerate(zip(self._entry.values, again, strict=False))
        return [visit((self._key, n), *pair) for n, pair in pairs]

    def _carried(self, key: Hashable, first: Value, _: Value) -> Value:
        if key not in self._guesses.classes:
            return first
        seed = self._entry.place.seed(key)
        return term(mix(seed, [self._guesses.classes[key]]), self._depth)

    def _check(self, key: Hashable, first: Value, again: Value) -> Value:
        guesses, threads = self._guesses, self._entry.place.threads
        before, after = numbers_of(first), numbers_of(again)
        if key not in guesses.classes:
            if not (threads & (before != after)).any():
                return first
            guesses.classes[key], guesses.are_refuted = _ONE_CLASS, True
        guesses.hold_to(key, _among(threads, before), _among(threads, after))
        return first

    def end(self, repeats: Sequence[Way], exits: Sequence[Way]) -> list[Way]:
        """Hold the guesses to what the body gave, and return the exits as seen from outside."""
        if repeats:
            self._by_part(self._check, join((self._site, "again"), repeats).values)
        outer, known = self._entry.place, self.start.place.turns
        flags = {key: f for way in (*repeats, *exits) for key, f in way.place.turns.items()}
        inner = (numbers_of(flag) for key, flag in flags.items() if key not in known)
        self._guesses.hold_to(self._key, *(_among(outer.threads, each) for each in inner))
        own = Turn(self._key)
        return [
            Way(
                outer.narrowed(
                    place.threads,
                    {t: outer.turns.get(t, self._leaving) for t in place.turns if t != own},
                ),
                list(map(self.left_behind, values)),
            )
            for place, values in exits
        ]

    def left_behind(self, value: Value) -> Value:
        """A value of the last trip that each thread made."""

        def last(part: Value) -> Value:
            if depth_of([part]) < self._depth:
                return part
            return term(mix(self._leaving.numbers, [numbers_of(part)]), self._depth - 1)

        return by_part(last, [value])


def _among(threads: Mask, numbers: Numbers) -> Numbers:
    """The threads that never come to a loop need not be told apart."""
    return numbers if len(numbers) == 1 else np.where(threads, numbers, numbers[threads.argmax()])
