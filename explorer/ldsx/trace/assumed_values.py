"""Samples that meet what the user assumes of a kernel's arguments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ldsx.base.assumptions import Condition, names_in
from ldsx.ir.integers import BINARY, PREDICATES, Lanes, wrap
from ldsx.trace.values import SAMPLE, SAMPLE_GRID

_MOST_TRIED = 1 << 17
_FUNCTIONS = BINARY | PREDICATES


def nearest(
    assumed: Sequence[Condition], pinned: Mapping[str, int], wanted: Mapping[str, int]
) -> dict[str, int] | None:
    """A value for each name that is not pinned, near the wanted one. None if none is found."""
    found: dict[str, int] = {}
    for names, conditions in _groups(assumed, pinned):
        first = {name: wanted.get(name, _usual(name)) for name in names}
        if _are_met(conditions, first, pinned):
            found |= first
            continue
        constants = [number for each in conditions for number in _numbers(each, pinned)]
        defined = _definitions(conditions, names)
        names = [each for each in names if each not in defined]
        count = int(_MOST_TRIED ** (1 / len(names))) if names else 0
        tried = [_candidates(wanted.get(name, _usual(name)), constants, count) for name in names]
        grid = dict(
            zip(names, (each.ravel() for each in np.meshgrid(*tried, indexing="ij")), strict=True)
        )
        size = math.prod(map(len, tried))
        with np.errstate(all="ignore"):
            for name, formula in defined.items():
                grid[name] = np.broadcast_to(_evaluate(formula, _by_name(pinned) | grid), size)
        if not (meets := np.broadcast_to(_are_met(conditions, grid, pinned), size)).any():
            return None
        found |= {name: int(column[meets.argmax()]) for name, column in grid.items()}
    return found


def _by_name(pinned: Mapping[str, int]) -> dict[str, Any]:
    return {name[1:]: number for name, number in pinned.items()}


def _are_met(conditions: list[Condition], tried: dict[str, Any], pinned: Mapping[str, int]) -> Any:
    """For each set of values. A grid must hold the workgroup that is run."""
    values, meets = _by_name(pinned) | tried, np.True_
    with np.errstate(all="ignore"):
        for condition in conditions:
            meets = meets & (_evaluate(condition, values) != 0)
    for name in (each for each in tried if each.startswith("grid_dim.")):
        meets = meets & (tried[name] > values.get(name.replace("grid_dim", "block_id"), 0))
    return meets


def _definitions(conditions: list[Condition], names: list[str]) -> dict[str, Condition]:
    """The names that equal a formula, and so need no search. Each uses only earlier ones."""
    defined: dict[str, Condition] = {}
    used: set[str] = set()
    for each in conditions:
        match each:
            case "eq", str(name), formula if name in names and name not in names_in(formula):
                if name not in used:
                    defined[name] = formula
                    used.update(names_in(each))
    return defined


def _usual(name: str) -> int:
    return {"block_id": 0, "grid_dim": SAMPLE_GRID}.get(name.partition(".")[0], SAMPLE)


def _groups(
    assumed: Sequence[Condition], pinned: Mapping[str, int]
) -> list[tuple[list[str], list[Condition]]]:
    """Conditions that share no open name are met apart."""
    groups: list[tuple[list[str], list[Condition]]] = []
    for condition in assumed:
        names, own = [n for n in names_in(condition) if f"%{n}" not in pinned], [condition]
        for group in [each for each in groups if set(each[0]) & set(names)]:
            groups.remove(group)
            names, own = list(dict.fromkeys(group[0] + names)), group[1] + own
        groups.append((names, own))
    return groups


def _numbers(condition: Condition, pinned: Mapping[str, int]) -> Iterator[int]:
    if isinstance(condition, tuple):
        yield from (*_numbers(condition[1], pinned), *_numbers(condition[2], pinned))
    else:
        yield condition if isinstance(condition, int) else pinned.get(f"%{condition}", 0)


def _candidates(wanted: int, constants: list[int], count: int) -> Lanes:
    """Round numbers and those that the conditions name come first, the nearest of them first."""
    multiples = [n * (wanted // n + more) for n in constants if n > 0 for more in (0, 1)]
    named = [n + by for n in constants for by in (0, -1, 1)]
    likely = [*multiples, *named, *(1 << n for n in range(21))]
    ordered = [wanted, *sorted(likely, key=lambda n: (n <= 0, abs(n - wanted)))]
    kept = [wrap(n, 64) for n in dict.fromkeys(ordered)]
    return np.concatenate([kept, np.arange(count), -np.arange(count)])[: max(count, 2)]


def _evaluate(condition: Condition, values: Mapping[str, Any]) -> Any:
    if not isinstance(condition, tuple):
        return condition if isinstance(condition, int) else values[condition]
    result = _FUNCTIONS[condition[0]](
        _evaluate(condition[1], values), _evaluate(condition[2], values), 64
    )
    return 0 if result is None else wrap(result, 1 if condition[0] in PREDICATES else 64)
