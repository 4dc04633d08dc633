"""Decoding that the rows of several dialects share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import (
    Arithmetic,
    Conversion,
    Formula,
    Immediate,
    OperandAt,
    Produces,
    Query,
    Scopes,
    Vote,
)
from ldsx.syntax.affine import Expression, parse_expressions, parse_map
from ldsx.syntax.ops import integers_in
from ldsx.syntax.types import Scalar

Decode = Callable[[Form], object]
INDEX = Scalar("index", 64)
_UNBOUNDED = 1024
"""LLVM gives every thread id this range, which therefore says nothing about the block."""


def always(payload: object) -> Decode:
    return lambda form: payload


def produces(form: Form) -> Produces:
    return Produces(form.type(-1))


def computes(function: str) -> Decode:
    return lambda form: Arithmetic(function, form.types[0] if form.types else INDEX)


def converts(signed: bool = True, rounding: str = "trunc") -> Decode:
    return lambda form: Conversion(form.type(0), form.type(-1), signed, rounding)


def query(what: str) -> Decode:
    """An id or size, whose axis ends the op's name or is its keyword."""

    def decode(form: Form) -> Query:
        if form.name[-2:] in (".x", ".y", ".z"):
            axis = "xyz".index(form.name[-1])
        else:
            found = re.search(r"(?<![\w%])([xyz])\b|(?:\[|dimension = )([012])\b", form.text)
            axis = 0 if not found else int(found[2]) if found[2] else "xyz".index(found[1])
        stated = re.search(r"upper_bound\D+(\d{1,9})", form.text)
        ranged = re.search(r"i32,? 0, (?:i32 )?(\d{1,9})", form.attribute("range") or form.text)
        bound = int(ranged[1]) if ranged and int(ranged[1]) < _UNBOUNDED else None
        return Query(what, axis, int(stated[1]) if stated else bound)

    return decode


def ballot(form: Form) -> Vote:
    return Vote("ballot", form.type(-1))


def given(value: Immediate | None) -> Immediate:
    if value is None:
        raise UnreadableError("an operand is missing")
    return value


def operands(form: Form, first: int, count: int | None = None) -> tuple[OperandAt, ...]:
    """So many operands from the `first`, or all the rest."""
    end = form.operand_count if count is None else first + count
    require(first <= end <= form.operand_count, "an operand is missing")
    return tuple(map(OperandAt, range(first, end)))


def segment_sizes(form: Form) -> list[int]:
    """In generic syntax, how many operands each of the op's groups has."""
    sizes = integers_in(
        form.attribute("operandSegmentSizes") or form.attribute("operand_segment_sizes")
    )
    require(min(sizes, default=0) >= 0 and sum(sizes) <= form.operand_count, "wrong operand counts")
    return sizes


def scopes(form: Form) -> Scopes:
    typed = not form.flags().isdisjoint(("tbaa", "tbaa.struct", "noalias.addrspace"))
    return Scopes(form.scopes("alias_scopes"), form.scopes("noalias_scopes"), typed)


def folded(operator: str, formulas: Iterable[Formula]) -> Formula:
    listed = list(formulas)
    require(listed, "a map has no result")
    return reduce(lambda a, b: (operator, a, b), listed)


def applied_map(form: Form, text: str | None, first: int) -> tuple[tuple[Formula, ...], int]:
    """An affine map's results over the operands from `first`, and the operand after those."""
    map = parse_map(form.expand(text or ""))
    if map is None:
        raise UnreadableError("its affine map cannot be read")
    bound = dict(zip(map.variables, operands(form, first, len(map.variables)), strict=True))
    return tuple(_formula(each, bound) for each in map.results), first + len(map.variables)


def written_out(form: Form, text: str) -> tuple[Formula, ...]:
    """A list of affine expressions whose variables are the op's operands."""
    expressions = parse_expressions(text)
    if expressions is None:
        raise UnreadableError("an index cannot be read")
    bound = {repr(each): each for each in operands(form, 0)}
    return tuple(_formula(each, bound) for each in expressions)


def permutation(form: Form, text: str) -> Sequence[int | None]:
    """The dimension that each result of a map is; None for a constant."""
    map = parse_map(form.expand(text))
    if map is None or not all(isinstance(r, int) or r in map.variables for r in map.results):
        raise UnreadableError("its map is no permutation")
    return [map.variables.index(r) if isinstance(r, str) else None for r in map.results]


def _formula(expression: Expression, variables: dict[str, OperandAt]) -> Formula:
    if isinstance(expression, int):
        return expression
    if isinstance(expression, str):
        require(expression in variables, "a map uses a name that it does not declare")
        return variables[expression]
    operator, left, right = expression
    return operator, _formula(left, variables), _formula(right, variables)


def is_aligned_barrier(name: str) -> bool:
    """Of a barrier in PTX, or its intrinsic. `bar` is short for `barrier.aligned`."""
    return "aligned" in name or not re.search(r"barrier\.(?:sync|arrive|red|cta)", name)
