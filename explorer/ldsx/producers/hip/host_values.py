"""The integers of one host function, as formulas over those that only a run would know."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property

from ldsx.base.assumptions import Condition

_DEFINITION = re.compile(r"(?m)^  (%\S+) = (?:tail )?(.*)")
_FLAGS = r"(?: (?:nuw|nsw|nneg|exact|disjoint))*"
_BINARY = re.compile(rf"(\w+){_FLAGS} i(?:32|64) ([^\s,]+), ([^\s,]+)")
_RESIZING = re.compile(rf"(?:[sz]ext|trunc){_FLAGS} i[36]\d (\S+) to i[36]\d|freeze \S+ (\S+)")
_COMPARISON = re.compile(r"icmp (?:samesign )?(\w+) i(?:32|64) ([^\s,]+), ([^\s,]+)")
_JOINED = re.compile(r"(and|or) i1 (\S+), (\S+)|select i1 (\S+), i1 (\S+), i1 ([^\s,]+)")
_LABEL = re.compile(r'(?m)^("[^"]+"|[\w$.-]+):')
_EDGE = re.compile(r'label %("[^"]+"|[\w$.-]+)')
_BRANCH = re.compile(r"(?m)^  br i1 (%[^\s,]+),")
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_EXTREME = re.compile(r"call .*@llvm\.[su](min|max)\.i\d+\(.*?([^\s,]+), .*?([^\s,]+)\)")
_SELECT = re.compile(r"select i1 \S+ i\d+ (\S+), i\d+ ([^\s,]+)")
_INCOMING = re.compile(r"\[ (\S+),")
_FROM_OUTSIDE = re.compile(r"^load|\bptr\b|\(\)")
_VALUE = re.compile(r"%[\w$.-]+(?![\w$.-]| \])")
"""Not the labels of a phi."""
_SIGNS = {
    **{"add": "+", "sub": "-", "mul": "*", "sdiv": "/", "udiv": "/", "srem": "%", "urem": "%"},
    **{"shl": "<<", "ashr": ">>", "lshr": ">>", "and": "&", "or": "|"},
}
_DEEPEST = 8
_MOST_CHOICES = 16


class HostFunction:
    """They are taken as sizes: none is negative where that would matter, and none overflows."""

    def __init__(self, function: str) -> None:
        self.text, self._definitions = function, dict(_DEFINITION.findall(function))
        labels = {each[1]: each.start() for each in _LABEL.finditer(function)}
        self._starts = sorted({0, *labels.values()}) if labels else [0]
        self.successors = {
            start: [labels[each] for each in _EDGE.findall(self.block(start)) if each in labels]
            for start in self._starts
        }
        """Blocks go by the offset of their start."""

    def block_at(self, offset: int) -> int:
        return self._starts[bisect_right(self._starts, offset) - 1]

    def end_of(self, offset: int) -> int:
        """Of its block."""
        following = bisect_right(self._starts, offset)
        return self._starts[following] if self._starts[following:] else len(self.text)

    def block(self, start: int) -> str:
        return self.text[start : self.end_of(start)]

    @cached_property
    def _decided(self) -> dict[int, frozenset[tuple[str, bool]]]:
        """For each block, the flags that every way to it has branched on, and how."""
        entry = self._starts[not self.successors[0] and len(self._starts) > 1]
        decided, todo = {entry: frozenset[tuple[str, bool]]()}, [entry]
        while todo:
            branch = _BRANCH.search(self.block(start := todo.pop()))
            for number, target in enumerate(self.successors[start]):
                flags = decided[start] | ({(branch[1], not number)} if branch else set())
                if (flags := flags & decided.get(target, flags)) != decided.get(target):
                    decided[target] = flags
                    todo.append(target)
        return decided

    def tests_before(self, offset: int) -> Iterator[tuple[str, Condition, Condition]]:
        """The comparisons that hold wherever the host gets this far."""
        for flag, holds in sorted(self._decided.get(self.block_at(offset), ())):
            yield from self._implied(flag, holds, _DEEPEST)

    def _implied(
        self, flag: str, holds: bool, depth: int
    ) -> Iterator[tuple[str, Condition, Condition]]:
        text = self._definitions.get(flag, "") if depth else ""
        if found := _COMPARISON.match(text):
            sign, (a, b) = _RELATIONS[found[1][-2:]], map(self.formula, found.groups()[1:])
            sign = sign if holds else _OPPOSITES[sign]
            if found[1][0] != "u":
                yield sign, a, b
            elif sign[0] == "<" and isinstance(b, int) and b > 0:  # a test of both ends at once
                yield from ((">=", a, 0), (sign, a, b))
        elif found := _JOINED.match(text):
            parts = [each for each in found.groups()[1:] if each and each[0] == "%"]
            is_and, is_or = (
                (found[1] == "and" or found[6] == "false"),
                (found[1] == "or" or found[5] == "true"),
            )
            for part in parts if (is_and if holds else is_or) else ():
                yield from self._implied(part, holds, depth - 1)

    def formula(self, operand: str, depth: int = _DEEPEST) -> Condition:
        """Its functions are C's signs, `min` and `max`."""
        if re.fullmatch(r"-?\d+|true|false", operand):
            return int({"true": 1, "false": 0}.get(operand, operand))
        text = self._definitions.get(operand, "") if depth else ""
        if found := _RESIZING.match(text):
            return self.formula(found[1] or found[2], depth)
        found = _EXTREME.match(text) or _BINARY.match(text)
        if found and found[1] in (*_SIGNS, "min", "max"):
            a, b = (self.formula(each, depth - 1) for each in found.groups()[1:])
            match _SIGNS.get(found[1], found[1]), a, b:
                case ("&", whole, 0xFFFFFFFF) | (">>", ("<<", whole, 32), 32):
                    return whole
                case formula if not (formula[0] == ">>" and isinstance(b, int) and b >= 32):
                    return formula  # a high half is another number, packed beside the low one
        return operand

    def choices(self, formula: Condition, depth: int = _DEEPEST) -> set[int] | None:
        """Its values, where branches choose among a few constants."""
        if not isinstance(formula, str):
            return {formula} if isinstance(formula, int) else None
        found: set[int] = set()
        for way in self._ways(formula) if depth else ():
            if not (more := self.choices(way, depth // 2)):
                return None
            found |= more
        return found if 0 < len(found) <= _MOST_CHOICES else None

    def inputs(self, formula: Condition) -> set[str]:
        """The values that it is computed from, in whatever way, and that only a run would know."""
        if not isinstance(formula, str):
            return (
                set() if isinstance(formula, int) else set().union(*map(self.inputs, formula[1:]))
            )
        found, seen = set[str](), set(todo := [formula])
        for name in todo:
            text = self._definitions.get(name, "load")
            if _FROM_OUTSIDE.search(text):
                found.add(name)
            else:
                used = (each for each in _VALUE.findall(text) if each not in seen)
                todo += (new := list(dict.fromkeys(used)))
                seen.update(new)
        return found

    def is_followed(self, formula: Condition, depth: int = _DEEPEST) -> bool:
        """It is plain arithmetic on values from outside. What a loop or a library's function makes
        of those may keep to a rule that no formula shows."""
        if not isinstance(formula, str):
            return isinstance(formula, int) or all(self.is_followed(e, depth) for e in formula[1:])
        if _FROM_OUTSIDE.search(self._definitions.get(formula, "load")):
            return True
        ways = [each for each in self._ways(formula) if not isinstance(each, int)] if depth else []
        return bool(ways) and all(self.is_followed(each, depth // 2) for each in ways)

    def factor(self, formula: Condition, depth: int = _DEEPEST) -> int:
        """A number that surely divides it."""
        if isinstance(formula, int):
            return abs(formula)
        if isinstance(formula, str):
            ways = self._ways(formula) if depth else []
            return math.gcd(*(self.factor(each, depth // 2) for each in ways)) if ways else 1
        sign, a, b = formula
        x, y = self.factor(a, depth), self.factor(b, depth)
        if sign == "-" and isinstance(b, tuple) and b[:2] == ("%", a) and isinstance(b[2], int):
            return abs(b[2])
        if sign == "<<":
            return x << b if isinstance(b, int) and 0 <= b < 32 else x
        if sign == "&":
            return max(x & -x, y & -y)
        return x * y if sign == "*" else math.gcd(x, y) if sign in ("+", "-", "min", "max") else 1

    def _ways(self, value: str) -> list[Condition]:
        """What a `select` or a `phi` chooses among."""
        text = self._definitions.get(value, "")
        chosen = _SELECT.match(text)
        ways = chosen.groups() if chosen else _INCOMING.findall(text) * (text[:4] == "phi ")
        return [self.formula(each) for each in dict.fromkeys(ways)]

    def least(self, formula: Condition) -> int | None:
        """Where it counts up from a constant."""
        text = self._definitions.get(formula, "") if isinstance(formula, str) else ""
        ways = [self.formula(each) for each in _INCOMING.findall(text) if text.startswith("phi ")]
        starts = [each for each in ways if isinstance(each, int)]
        steps = [w[2] for w in ways if isinstance(w, tuple) and w[:2] == ("+", formula)]
        rises = all(isinstance(each, int) and each > 0 for each in steps)
        return min(starts) if starts and rises and len(starts) + len(steps) == len(ways) else None

    def greatest(self, formula: Condition) -> int | None:
        """Where a constant caps it."""
        if isinstance(formula, tuple):
            known = [n for n in map(self.greatest, formula[1:]) if n is not None]
            return min(known, default=None) if formula[0] == "min" else None
        return max(self.choices(formula) or (), default=None)


def written(formula: Condition, names: Mapping[Condition, str]) -> str | None:
    """As an assumption has it. None if a part has no name, or if a solver would be slow on it."""
    if isinstance(formula, int) or formula in names:
        return str(formula) if isinstance(formula, int) else names[formula]
    if isinstance(formula, str) or formula[0] in ("min", "max"):
        return None
    sign, a, b = formula
    if sign not in ("+", "-", *_OPPOSITES) and not isinstance(b, int):
        return None
    sides = [written(each, names) for each in (a, b)]
    if sides[0] is None or sides[1] is None:
        return None
    left, right = (f"({each})" if each and " " in each else each for each in sides)
    is_subtraction = sign == "+" and isinstance(b, int) and b < 0
    return f"{left} - {str(b)[1:]}" if is_subtraction else f"{left} {sign} {right}"
