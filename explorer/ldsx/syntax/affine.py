"""Affine maps and sets. Their expressions are Python's but for three operator names."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from ldsx.base.records import record
from ldsx.syntax import brackets

Expression = int | str | tuple[str, "Expression", "Expression"]
"""A constant, a variable, or an operator and its two sides."""

_MAX_LENGTH = 20_000
_SPELLING = {"floordiv": "//", "ceildiv": "@", "mod": "%", "symbol": ""}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "floordiv",
    ast.MatMult: "ceildiv",
    ast.Mod: "mod",
    ast.GtE: ">=",
    ast.LtE: "<=",
    ast.Eq: "==",
}
_WORD = re.compile(r"%[\w$.]+(?:#\d+)?|[A-Za-z_][\w$.]*")
_MAP = re.compile(
    r"affine_(?:map|set)\s*<\s*\(([^)]*)\)\s*(?:\[([^\]]*)\])?\s*(?:->|:)\s*\((.*)\)\s*>", re.DOTALL
)


@record()
class AffineMap:
    variables: tuple[str, ...]
    """The dimensions, then the symbols."""
    results: tuple[Expression, ...]


@lru_cache(maxsize=2048)
def parse_map(text: str) -> AffineMap | None:
    """Read the first `affine_map<...>` or `affine_set<...>` in a text."""
    start = re.search(r"affine_(?:map|set)\s*(?=<)", text)
    found = start and _MAP.fullmatch(text, start.start(), brackets.group_end(text, start.end()))
    if not found:
        return None
    variables = tuple(brackets.split(f"{found[1]},{found[2] or ''}"))
    results = parse_expressions(found[3])
    return None if results is None else AffineMap(variables, results)


def parse_expressions(text: str) -> tuple[Expression, ...] | None:
    """Read a comma-separated list, whose variables may be values such as `%i`."""
    names: list[str] = []

    def respell(word: re.Match[str]) -> str:
        if word[0] in _SPELLING:
            return _SPELLING[word[0]]
        names.append(word[0].removesuffix("#0"))
        return f"v{len(names) - 1}"

    def convert(node: ast.AST) -> Expression:
        match node:
            case ast.Constant(int(value)):
                return value
            case ast.Name(name):
                return names[int(name[1:])]
            case ast.UnaryOp(ast.USub(), operand):
                return ("-", 0, convert(operand))
            case ast.BinOp(left, operator, right):
                return (_OPERATORS[type(operator)], convert(left), convert(right))
            case ast.Compare(left, [comparison], [right]):
                return (_OPERATORS[type(comparison)], convert(left), convert(right))
        raise ValueError

    if len(text) > _MAX_LENGTH or re.search(r"[^\w\s%$.#+*(),<=>-]|\d\(", text):
        return None
    try:
        listed = ast.parse(f"[{_WORD.sub(respell, text)}]", mode="eval").body
        return tuple(map(convert, listed.elts)) if isinstance(listed, ast.List) else None
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        return None
