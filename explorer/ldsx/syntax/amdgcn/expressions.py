"""The assembler's integer expressions, with the precedence of GNU as."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping

NAME = r"[A-Za-z_.$][\w.$]*+"

_NAME = re.compile(rf"(?<![\w.$]){NAME}")
_TOKEN = re.compile(r"\w+|<<|>>|[<>=!]=|&&|\|\||\S")
_MOST_TOKENS = 200


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATORS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda a, b: int(bool(a or b))),
    "&&": (2, lambda a, b: int(bool(a and b))),
    "==": (3, lambda a, b: -(a == b)),
    "!=": (3, lambda a, b: -(a != b)),
    "<": (3, lambda a, b: -(a < b)),
    "<=": (3, lambda a, b: -(a <= b)),
    ">": (3, lambda a, b: -(a > b)),
    ">=": (3, lambda a, b: -(a >= b)),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "|": (5, operator.or_),
    "^": (5, operator.xor),
    "&": (5, operator.and_),
    "*": (6, operator.mul),
    "/": (6, _quotient),
    "%": (6, lambda a, b: a - _quotient(a, b) * b),
    "<<": (6, lambda a, b: a << (b & 63)),
    ">>": (6, lambda a, b: (a & (1 << 64) - 1) >> (b & 63)),
}
_PREFIXES: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda a: int(not a),
}


def evaluate(text: str) -> int | None:
    """The value of an expression of numbers; None if it has a name, or is no expression."""
    tokens = _TOKEN.findall(text)[::-1]
    try:
        value = _expression(tokens, 1) if len(tokens) <= _MOST_TOKENS else None
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return None if tokens else value


def _expression(tokens: list[str], weakest: int) -> int:
    value = _term(tokens)
    while tokens and (found := _OPERATORS.get(tokens[-1])) and found[0] >= weakest:
        tokens.pop()
        value = _in_64_bits(found[1](value, _expression(tokens, found[0] + 1)))
    return value


def _term(tokens: list[str]) -> int:
    token = tokens.pop()
    if token in _PREFIXES:
        return _PREFIXES[token](_term(tokens))
    if token == "(":
        value = _expression(tokens, 1)
        if tokens.pop() != ")":
            raise ValueError(token)
        return value
    is_octal = token[0] == "0" and token.isdecimal()
    return _in_64_bits(int(token, 8 if is_octal else 0))


def _in_64_bits(value: int) -> int:
    return (value + (1 << 63) & (1 << 64) - 1) - (1 << 63)


def substituted(text: str, symbols: Mapping[str, int]) -> str:
    """The text with each known symbol replaced by its value."""

    def value(name: re.Match[str]) -> str:
        before, after = text[: name.start()], text[name.end() :]
        is_key = after.startswith(":") and before.count("[") == before.count("]")
        return name[0] if name[0] not in symbols or is_key else f"({symbols[name[0]]})"

    return _NAME.sub(value, text)


def names_in(text: str) -> list[str]:
    return _NAME.findall(text)
