"""Lane masks, such as EXEC, as binary decision diagrams over each lane's conditions.

Equal masks are one number. So `s_or_b64 exec, exec, saved` gives back the mask from before the
`s_and_saveexec_b64`, even where the condition between them depends on data.
"""

from __future__ import annotations

from collections.abc import Callable

from ldsx.ir.amdgcn.graph import Graph, Node, integer_type
from ldsx.ir.payloads import Query, Vote

Mask = int
NONE, ALL = 0, 1

_MOST_CONDITIONS, _MOST_STEPS = 16, 500
"""A mask that tests more, or takes longer to work out, is taken as one new condition."""
_OPPOSITES = {"ne": "eq", "sge": "slt", "uge": "ult", "sle": "sgt", "ule": "ugt"}
_LAST = 1 << 60


class _TooComplexError(Exception):
    pass


class Masks:
    def __init__(self, graph: Graph, wave: int) -> None:
        self.graph, self.wave = graph, wave
        self.lane = graph.node("rocdl.workitem.id.x", Query("lane_id"), uniform=False)
        self.lane.ones = wave - 1
        self._conditions: list[Node] = []
        # Each mask's first condition, and the masks for where that holds and where it fails.
        self._tests: list[tuple[int, Mask, Mask]] = [(_LAST, 0, 0), (_LAST, 1, 1)]
        self._supports = [0, 0]
        self._numbers: dict[tuple[int, Mask, Mask], Mask] = {}
        self._choices: dict[tuple[Mask, Mask, Mask], Mask] = {}
        self._factors: dict[Mask, list[Mask]] = {}
        self._steps_left = 0
        self._nodes = {NONE: graph.number(0, 1), ALL: graph.number(1, 1)}
        self._masks = {node: mask for mask, node in self._nodes.items()}

    def where(self, condition: Node) -> Mask:
        """The lanes in which an `i1` holds."""
        if (known := self._masks.get(condition)) is None:
            opposite = _OPPOSITES.get(condition.function or "")
            if opposite and condition.row == "llvm.icmp":
                known = self.invert(self.where(self.graph.compare(opposite, *condition.operands)))
            else:
                known = self._new_condition(condition)
            self._masks[condition] = known
            self._nodes.setdefault(known, condition)
        return known

    def _new_condition(self, condition: Node) -> Mask:
        self._conditions.append(condition)
        mask = self._test(len(self._conditions) - 1, ALL, NONE)
        self._nodes[mask] = condition
        return mask

    def _test(self, condition: int, holds: Mask, fails: Mask) -> Mask:
        if holds == fails:
            return holds
        key = condition, holds, fails
        if (mask := self._numbers.get(key)) is None:
            mask = self._numbers[key] = len(self._tests)
            self._tests.append(key)
            self._supports.append(1 << condition | self._supports[holds] | self._supports[fails])
        return mask

    def choose(self, test: Mask, a: Mask, b: Mask) -> Mask:
        """`a` in the lanes of `test`, and `b` in the rest."""
        mask = self._try(test, a, b)
        if mask is None or self._supports[mask].bit_count() > _MOST_CONDITIONS:
            return self.where(self.graph.select(*map(self.node, (test, a, b))))
        return mask

    def _try(self, test: Mask, a: Mask, b: Mask) -> Mask | None:
        self._steps_left = _MOST_STEPS
        try:
            return self._choose(test, a, b)
        except _TooComplexError:
            return None

    def _choose(self, test: Mask, a: Mask, b: Mask) -> Mask:
        if test <= ALL or a == b:
            return a if test else b
        if (a, b) == (ALL, NONE):
            return test
        if (mask := self._choices.get((test, a, b))) is None:
            tests, self._steps_left = self._tests, self._steps_left - 1
            if self._steps_left < 0:
                raise _TooComplexError
            x, y, z = tests[test], tests[a], tests[b]
            first = min(x[0], y[0], z[0])
            _, test_1, test_0 = x if x[0] == first else (first, test, test)
            _, a_1, a_0 = y if y[0] == first else (first, a, a)
            _, b_1, b_0 = z if z[0] == first else (first, b, b)
            holds, fails = self._choose(test_1, a_1, b_1), self._choose(test_0, a_0, b_0)
            mask = self._choices[test, a, b] = self._test(first, holds, fails)
        return mask

    def both(self, a: Mask, b: Mask) -> Mask:
        return self.choose(a, b, NONE)

    def either(self, a: Mask, b: Mask) -> Mask:
        return self.choose(a, ALL, b)

    def invert(self, mask: Mask) -> Mask:
        return self.choose(mask, NONE, ALL)

    def without(self, a: Mask, b: Mask) -> Mask:
        return self.choose(b, NONE, a)

    def combine(self, function: str, a: Mask, b: Mask) -> Mask:
        if function == "xor":
            return self.choose(a, self.invert(b), b)
        return self.both(a, b) if function == "and" else self.either(a, b)

    def within(self, a: Mask, b: Mask) -> bool:
        """False where that cannot be shown."""
        return a == b or b == ALL or self._try(b, NONE, a) == NONE

    def apart(self, a: Mask, b: Mask) -> bool:
        return self._try(a, b, NONE) == NONE

    def widened(self, mask: Mask, keeps: Callable[[Node], bool]) -> Mask:
        """A mask around it, as a rule the least, that tests only the conditions that are kept."""
        done = {NONE: NONE, ALL: ALL}

        def widen(part: Mask) -> Mask:
            if part not in done:
                condition, holds, fails = self._tests[part]
                holds, fails = widen(holds), widen(fails)
                if keeps(self._conditions[condition]):
                    done[part] = self._test(condition, holds, fails)
                else:
                    either = self._try(holds, ALL, fails)
                    done[part] = ALL if either is None else either
            return done[part]

        return widen(mask)

    def factors(self, mask: Mask) -> list[Mask]:
        """Masks whose common lanes it is: each condition that it needs, and then the rest."""
        if (found := self._factors.get(mask)) is None:
            found, rest, support = [], mask, self._supports[mask]
            while support:
                condition = (support & -support).bit_length() - 1
                support &= support - 1
                for sides in ((ALL, NONE), (NONE, ALL)):
                    if self.within(mask, literal := self._test(condition, *sides)):
                        found.append(literal)
                        rest = self._given(rest, condition, sides.index(ALL) + 1, {})
            found = self._factors[mask] = found if rest == ALL else [*found, rest]
        return [*found]

    def _given(self, mask: Mask, condition: int, side: int, done: dict[Mask, Mask]) -> Mask:
        """The mask, where it is known whether a condition holds."""
        test = self._tests[mask]
        if test[0] >= condition:
            return test[side] if test[0] == condition else mask
        if mask not in done:
            holds, fails = (self._given(each, condition, side, done) for each in test[1:])
            done[mask] = self._test(test[0], holds, fails)
        return done[mask]

    def is_simple(self, mask: Mask) -> bool:
        return self._supports[mask].bit_count() <= _MOST_CONDITIONS // 2

    def node(self, mask: Mask) -> Node:
        """The `i1` that holds in its lanes. A select does not look at the side that it leaves."""
        if (node := self._nodes.get(mask)) is None:
            condition, holds, fails = self._tests[mask]
            tested = self._conditions[condition]
            if (holds, fails) == (NONE, ALL):
                node = ~tested
            else:
                node = self.graph.select(tested, self.node(holds), self.node(fails))
            self._nodes[mask] = node
            self._masks.setdefault(node, mask)
        return node

    def select(self, mask: Mask, a: Node, b: Node) -> Node:
        condition, holds, fails = self._tests[mask]
        if (holds, fails) == (NONE, ALL) and mask > ALL:
            return self.graph.select(self._conditions[condition], b, a)
        return self.graph.select(self.node(mask), a, b)

    def word(self, mask: Mask, half: int = 0) -> Node:
        """What a scalar register holds of it: a bit for each of 32 lanes."""
        if self.node(mask).uniform:
            return self.select(mask, self.launched(half), self.graph.number(0))
        return self._ballot(mask, half)

    def launched(self, half: int) -> Node:
        """EXEC at the start. A block's last wave may be a partial one."""
        return self._ballot(ALL, half) if 32 * half < self.wave else self.graph.number(0)

    def _ballot(self, mask: Mask, half: int) -> Node:
        vote = Vote("ballot", integer_type(self.wave))
        ballot = self.graph.node("rocdl.ballot", vote, (self.node(mask),), self.wave, uniform=True)
        word = ballot.half(half) if self.wave == 64 else ballot
        word.lanes = mask, half
        return word

    def any_lane(self, mask: Mask, filled: Mask = ALL) -> Mask:
        """The waves in which it has a lane. Each wave is known to have one of `filled`."""
        shared, own = ALL, ALL
        for factor in self.factors(mask):
            if self.node(factor).uniform:
                shared = self.both(shared, factor)
            else:
                own = self.both(own, factor)
        if self.within(self.both(filled, shared), own):
            return shared
        vote = Vote("any", integer_type(1))
        voted = self.graph.node("rocdl.ballot", vote, (self.node(own),), 1, uniform=True)
        return self.both(shared, self.where(voted))
