"""Conditions, as decision diagrams whose leaves say for which threads they hold.

A condition is a constant of 0 and -1, or a `decide` term: a comparison, then the conditions where
it holds and where it fails. The form is canonical, so paths that part and meet again give back
the very condition that they started with.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ldsx.prove.expressions.terms import Term, Terms
from ldsx.trace.values import Mask

Literal = tuple[Term, bool]
"""A comparison, and whether it holds."""

_EITHER = -1, 0, -1


def holding(atom: Term, holds: bool = True) -> Term:
    table = atom.table
    return _decide(atom, *((table.true, table.false) if holds else (table.false, table.true)))


def of_mask(table: Terms, mask: Mask | None) -> Term:
    return table.true if mask is None else table.constant(-mask.astype(np.int64))


def _decide(atom: Term, yes: Term, no: Term) -> Term:
    return yes if yes is no else atom.table.node("decide", (atom, yes, no), 1, _EITHER)


def _first_atom(*conditions: Term) -> Term | None:
    first = None
    for each in conditions:
        if each.op == "decide" and (first is None or each.args[0].serial > first.serial):
            first = each.args[0]
    return first


def _side(condition: Term, atom: Term, side: int) -> Term:
    return condition.args[side] if condition.args and condition.args[0] is atom else condition


def choose(test: Term, yes: Term, no: Term) -> Term:
    table = test.table
    if test is table.true or yes is no:
        return yes
    if test is table.false:
        return no
    if not (found := table.memo.get(key := ("choose", test, yes, no))):
        table.spend(1)
        if atom := _first_atom(test, yes, no):
            holds = choose(_side(test, atom, 1), _side(yes, atom, 1), _side(no, atom, 1))
            fails = choose(_side(test, atom, 2), _side(yes, atom, 2), _side(no, atom, 2))
            found = _decide(atom, holds, fails)
        else:
            found = table.constant(np.where(test.data, yes.data, no.data))
        table.memo[key] = found
    return found


def both(first: Term, *others: Term) -> Term:
    for other in others:
        first = choose(first, other, first.table.false)
    return first


def either(first: Term, *others: Term) -> Term:
    for other in others:
        first = choose(first, first.table.true, other)
    return first


def negated(condition: Term) -> Term:
    return choose(condition, condition.table.false, condition.table.true)


def implies(a: Term, b: Term) -> bool:
    """Whatever their comparisons say."""
    return a is b or choose(a, b, a.table.true) is a.table.true


def given(condition: Term, care: Term) -> Term:
    """A simpler condition that agrees with this one wherever `care` holds."""
    table = condition.table
    if care is table.true or care is table.false or condition.is_number:
        return condition
    if not (found := table.memo.get(key := ("given", condition, care))):
        if not (atom := _first_atom(condition, care)):
            inside = condition.data[care.data != 0]
            found = table.true if inside.all() else condition if inside.any() else table.false
        else:
            yes, no = _side(care, atom, 1), _side(care, atom, 2)
            if table.false in (yes, no):
                side = 1 + (yes is table.false)
                found = given(_side(condition, atom, side), _side(care, atom, side))
            elif _side(condition, atom, 1) is condition:
                found = given(condition, either(yes, no))
            else:
                found = _decide(atom, given(condition.args[1], yes), given(condition.args[2], no))
        table.memo[key] = found
    return found


class Known(dict[Term, bool]):
    """Whether each comparison holds."""

    wholes: tuple[Term, ...] = ()
    """Conditions that hold, though none of their comparisons is known."""


def knowing(condition: Term, known: Mapping[Term, bool]) -> Term:
    """The condition, with what is known put in."""
    for atom in atoms_of(condition) if known else ():
        if atom in known:
            condition = given(condition, holding(atom, known[atom]))
    for whole in bearing_on(condition, known) if isinstance(known, Known) else ():
        condition = given(condition, whole)
    return condition


def bearing_on(condition: Term, known: Known) -> list[Term]:
    return [each for each in known.wholes if each.support & condition.support]


def _nodes(condition: Term) -> Iterator[Term]:
    seen, todo = {condition}, [condition]
    while todo:
        yield (node := todo.pop())
        todo += (new := [each for each in node.args[1:] if each not in seen])
        seen.update(new)


def atoms_of(condition: Term) -> list[Term]:
    """Its comparisons, the oldest first."""
    atoms = {node.args[0] for node in _nodes(condition) if node.args}
    return sorted(atoms, key=lambda each: each.serial)


def possibly(condition: Term) -> Term:
    """The threads for which it may hold."""
    memo = condition.table.memo
    if condition.args and not memo.get(key := ("possibly", condition)):
        memo[key] = either(*(node for node in _nodes(condition) if not node.args))
    return memo["possibly", condition] if condition.args else condition


def as_mask(constant: Term) -> Mask | None:
    if constant is constant.table.true:
        return None
    return np.broadcast_to(np.asarray(constant.data) != 0, constant.table.threads)


def literals_of(condition: Term) -> list[Literal]:
    """What its comparisons must say for it to hold."""
    candidates = ((atom, holds) for atom in atoms_of(condition) for holds in (True, False))
    return [each for each in candidates if implies(condition, holding(*each))]
