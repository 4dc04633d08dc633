"""The operands of inline assembly, and what its own instructions make of them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ldsx.ir.payloads import Formula, OperandAt
from ldsx.syntax.ops import integer_in

_NUMBERED = re.compile(r"\$\{(\d{1,9})(?::\w+)?\}")
_DEEPEST = 64


def plain_operands(code: str) -> str:
    """`${1:n}` becomes `$1`, and each label that is made unique gets a name."""
    return _NUMBERED.sub(r"$\1", code).replace("${:uid}", "_").replace("$$", "_")


class Registers:
    """A formula for each register whose value is followed."""

    def __init__(self, constraints: Sequence[str], operands: int) -> None:
        self._values: dict[str, Formula | None] = {}
        self.outputs: list[str] = []
        position = 0
        # Operands are numbered from the first output.
        for number, constraint in enumerate(c for c in constraints if not c.startswith("~")):
            if constraint.startswith("=") and "*" not in constraint:
                self.outputs.append(f"${number}")
                continue
            given = OperandAt(position) if position < operands else None
            names = [f"${number}", constraint.strip("{}") if "{" in constraint else ""]
            names += [f"${constraint}"] * constraint.isdigit()  # tied to an output
            self._values.update(dict.fromkeys(filter(None, names), given))
            position += 1

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def set(self, name: str, value: Formula | None) -> None:
        self._values[name] = value if _size(value, _DEEPEST) <= _DEEPEST else None

    def value(self, text: str) -> Formula | None:
        """Of a register, a number, or sums and products of them."""
        text = text.strip()
        if text in self._values:
            return self._values[text]
        if text[:1] + text[-1:] in ("()", "[]") and "(" not in text[1:]:
            return self.value(text[1:-1])
        for operator in ("+", "*") if len(text) < 200 else ():
            left, found, right = text.rpartition(operator)
            if found and left.count("(") == left.count(")"):
                return combined(operator, self.value(left), self.value(right))
        return integer_in(text.rstrip("U")) if re.fullmatch(r"-?\d\w*", text) else None

    @property
    def results(self) -> list[Formula | None]:
        return [self._values.get(name) for name in self.outputs]


def combined(operator: str, a: Formula | None, b: Formula | None) -> Formula | None:
    if isinstance(a, int) and isinstance(b, int) and operator in ("==", "!="):
        return int((a == b) == (operator == "=="))
    return None if a is None or b is None else (operator, a, b)


def _size(formula: Formula | None, most: int) -> int:
    if not isinstance(formula, tuple) or most < 0:
        return 1
    left = _size(formula[1], most - 1)
    return 1 + left + _size(formula[2], most - 1 - left)
