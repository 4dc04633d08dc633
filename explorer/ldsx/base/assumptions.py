"""What a user may assume of a kernel's arguments, as in `n % 256 == 0 && n <= 1024`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

from ldsx.base.errors import LdsxError

if TYPE_CHECKING:
    import ast

Condition: TypeAlias = "int | str | tuple[str, Condition, Condition]"
"""A number, a name without its `%`, or a function or predicate of `ir.integers` and its sides."""

LONGEST_ASSUMPTION = 500
# A `%` starts a name, unless it follows an operand, where it is the remainder.
_TOKEN = re.compile(
    r"\s*(?:(?P<number>0[xX][\da-fA-F]+|\d+)\b|(?P<name>[^\W\d][\w.$]*)|(?P<sign>&&|\|\||[<>=!]=|<<|>>|\S))"
)
_SSA_NAME = re.compile(r"\s*%([\w.$]+)")
_SPELLINGS = {"&&": "and", "||": "or", "!": "not", "true": "1", "false": "0"}
_WORDS = ("and", "or", "not")
_FUNCTIONS = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "sdiv", "FloorDiv": "sdiv", "Mod": "srem"},
    **{"BitAnd": "and", "BitOr": "or", "BitXor": "xor", "LShift": "shl", "RShift": "ashr"},
    **{"Eq": "eq", "NotEq": "ne", "Lt": "slt", "LtE": "sle", "Gt": "sgt", "GtE": "sge"},
}


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a name."""
    at, follows_operand = 0, False
    while found := (None if follows_operand else _SSA_NAME.match(text, at)) or _TOKEN.match(
        text, at
    ):
        at, word = found.end(), found[found.lastindex or 0]
        is_name = found.re is _SSA_NAME or (
            bool(found["name"]) and word not in (*_WORDS, *_SPELLINGS)
        )
        follows_operand = is_name or word == ")" or word[0].isdigit()
        yield word, is_name


@lru_cache(maxsize=256)
def parse_assumption(text: str) -> tuple[Condition, ...]:
    """The conditions that must all hold. The operators are C's, and comparisons may be chained."""
    import ast

    tokens = list(_tokens(text[:LONGEST_ASSUMPTION]))
    names = [word for word, is_name in tokens if is_name]
    words = (f"v{names.index(w)}" if is_name else _SPELLINGS.get(w, w) for w, is_name in tokens)
    try:
        if len(text) > LONGEST_ASSUMPTION or not names:
            raise ValueError
        tree = ast.parse(" ".join(words).replace("/ /", "//"), mode="eval")
        return tuple(_conjuncts(_condition(tree.body, names)))
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        raise LdsxError(
            f"'{text.strip()[:80]}' is no condition on a kernel's integers; write one like "
            "n % 256 == 0 && n <= 1024"
        ) from None


def _condition(node: ast.expr, names: list[str]) -> Condition:
    import ast

    def inner(each: ast.expr) -> Condition:
        return _condition(each, names)

    match node:
        case ast.Constant(int(number)) if abs(number) < 1 << 63:
            return number
        case ast.Name(id):
            return names[int(id[1:])]
        case ast.UnaryOp(ast.USub() | ast.Not() as sign, operand):
            return "sub" if isinstance(sign, ast.USub) else "eq", 0, inner(operand)
        case ast.BinOp(left, sign, right):
            return _FUNCTIONS[type(sign).__name__], inner(left), inner(right)
        case ast.BoolOp(sign, parts):
            return _joined(type(sign).__name__.lower(), [("ne", inner(each), 0) for each in parts])
        case ast.Compare(left, signs, others):
            sides = zip(signs, pairwise(map(inner, [left, *others])), strict=True)
            return _joined(
                "and", [("ne", (_FUNCTIONS[type(s).__name__], *pair), 0) for s, pair in sides]
            )
    raise ValueError


def _joined(function: str, parts: list[Condition]) -> Condition:
    return reduce(lambda a, b: (function, a, b), parts)


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    match condition:
        case ("and", ("ne" | "and", _, _) as a, ("ne", _, 0) as b) if _is_truth(a):
            yield from (*_conjuncts(a), *_conjuncts(b))
        case ("ne", inner, 0):
            yield from _conjuncts(inner)
        case _:
            yield condition


def _is_truth(condition: Condition) -> bool:
    return isinstance(condition, tuple) and (
        condition[0] == "ne" or (condition[0] == "and" and _is_truth(condition[1]))
    )


def names_in(condition: Condition) -> list[str]:
    if isinstance(condition, tuple):
        return list(dict.fromkeys(names_in(condition[1]) + names_in(condition[2])))
    return [condition] if isinstance(condition, str) else []


def renamed(text: str, names: Mapping[str, str]) -> str:
    """An assumption or a requirement with other names. One that is no identifier gets a `%`."""
    parts, rest = list[str](), text
    for word, is_name in _tokens(text):
        before, _, rest = rest.partition(word)
        if is_name and word in names:
            before, word = before.removesuffix("%"), spelled(names[word])
        parts += before, word
    return "".join(parts) + rest


def spelled(name: str) -> str:
    return (
        name
        if re.fullmatch(r"[^\W\d][\w.$]*", name) and name not in (*_WORDS, *_SPELLINGS)
        else f"%{name}"
    )
