"""The launches in a source's host code, read from the LLVM IR that clang makes of `<<<...>>>`."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ldsx.base.assumptions import LONGEST_ASSUMPTION, Condition, spelled
from ldsx.base.options import MAX_THREADS, Dim3, Options
from ldsx.producers.hip.host import CONFIGURED, STUB, exposing_launches, listed, parameters_of_stubs
from ldsx.producers.hip.host_values import HostFunction, written

_CALL = re.compile(rf'({re.escape(CONFIGURED)}|@"?[\w$.]*{STUB}[\w$.]+"?)(\(.*)')
_STUB = re.compile(rf"(\d+)?{STUB}")
_INTEGER = re.compile(r"\s*i(?:1|8|16|32|64) ")
_ASKS_ABOUT_IT = re.compile(r"@\w*(?:RegisterFunction|Func[SG]et|Occupancy)")
_GRID, _BLOCK = ([f"{name}.{axis}" for axis in "xyz"] for name in ("grid_dim", "block_dim"))
_LARGEST_FACTOR = 1 << 20


class _Launch(NamedTuple):
    grid: Dim3 | None = None
    block: Dim3 | None = None
    dynamic: int | None = None
    values: tuple[tuple[str, int], ...] = ()
    conditions: tuple[str, ...] = ()
    derived: frozenset[str] = frozenset()
    column: Dim3 | None = None
    """The block with 1 for its width, which is often all that is not a constant."""


def launches_in(host_ir: str, optimise: Callable[[str], str]) -> dict[str, Options]:
    """By kernel: the largest block, and what holds in all the launches that have that block."""
    parameters, ir = parameters_of_stubs(host_ir), optimise(exposing_launches(host_ir))
    found: dict[str, list[_Launch]] = defaultdict(list)
    functions = [each.partition("\n}")[0] for each in ir.split("\ndefine ")[1:]]
    for function in (each for each in functions if STUB in each):
        host = HostFunction(function)
        for sizes, call in _calls(host):
            kernel = _STUB.sub(_without_stub, call[1].strip('@"'))
            names = parameters.get(call[1], [])
            found[kernel].append(_launch(host, sizes, call, names) if sizes else _Launch())
    return {
        kernel: _options(launches, _is_launched_otherwise(kernel, functions))
        for kernel, launches in found.items()
    }


def _calls(host: HostFunction) -> Iterator[tuple[re.Match[str] | None, re.Match[str]]]:
    """Each call of a stub, after each configuration that leads to it; or after none."""
    calls = list(_CALL.finditer(host.text))
    unconfigured = {each.start(): each for each in calls if each[1] != CONFIGURED}
    for configuration in (each for each in calls if each[1] == CONFIGURED):
        todo = [configuration.end()]
        for start in todo:
            if not (call := _CALL.search(host.text, start, host.end_of(start))):
                todo += [each for each in host.successors[host.block_at(start)] if each not in todo]
            elif call[1] != CONFIGURED:
                unconfigured.pop(call.start(), None)
                yield configuration, call
    yield from ((None, each) for each in unconfigured.values())


def _without_stub(found: re.Match[str]) -> str:
    return str(int(found[1]) - len(STUB)) if found[1] else ""


def _is_launched_otherwise(kernel: str, functions: list[str]) -> bool:
    """Its address is taken, as for `hipLaunchKernel` or a table of kernels."""
    use = re.compile(rf'(?m)^.*@"?{re.escape(kernel)}\b.*')
    lines = (line for each in functions if kernel in each for line in use.findall(each))
    return not all(map(_ASKS_ABOUT_IT.search, lines))


def _launch(
    host: HostFunction, sizes: re.Match[str], call: re.Match[str], names: list[str]
) -> _Launch:
    *dimensions, dynamic = (host.formula(each.split()[-1]) for each in listed(sizes[2]))
    formulas = {
        name: host.formula(passed.split()[-1])
        for name, passed in zip(names, listed(call[2]), strict=False)
        if _INTEGER.match(passed) and name.isidentifier()
    }
    grid = _as_dim3([each if isinstance(each, int) else None for each in dimensions[:3]])
    block = _as_dim3([host.greatest(each) for each in dimensions[3:]])
    formulas |= zip(_GRID, dimensions[:3], strict=True)
    sides = zip(_BLOCK, dimensions[3:], strict=True)
    formulas = {name: each for name, each in sides if not isinstance(each, int)} | formulas
    conditions = tuple(dict.fromkeys(_conditions(host, formulas, call.start())))
    return _Launch(
        grid,
        block if block and math.prod(block) <= MAX_THREADS else None,
        dynamic if isinstance(dynamic, int) else None,
        tuple((name, each) for name, each in formulas.items() if isinstance(each, int)),
        conditions,
        frozenset(_derived(host, formulas, conditions)),
        _as_dim3([1, *map(host.greatest, dimensions[4:])]),
    )


def _as_dim3(sizes: Sequence[int | None]) -> Dim3 | None:
    x, y, z = (each or 0 for each in sizes)
    return (x, y, z) if min(x, y, z) > 0 else None


def _conditions(host: HostFunction, formulas: dict[str, Condition], at: int) -> Iterator[str]:
    """How the values that are no constants follow from one another, and what the host tested."""
    names: dict[Condition, str] = {}
    open_ = [(spelled(name), each) for name, each in formulas.items() if not isinstance(each, int)]
    for name, formula in sorted(open_, key=lambda each: _size(each[1])):
        if same := written(formula, names):
            yield f"{name} == {same}"
        elif name in _BLOCK and isinstance(formula, tuple) and formula[0] == "min":
            yield from (f"{each} >= {name}" for each in map(names.get, formula[1:]) if each)
        elif name not in _BLOCK and (choices := host.choices(formula)):
            yield " || ".join(f"{name} == {each}" for each in sorted(choices))
        elif name not in _BLOCK and (least := host.least(formula)) is not None:
            yield f"{name} >= {least}"
        if not (same or name in (*_GRID, *_BLOCK) or host.choices(formula)):
            if 1 < (factor := host.factor(formula)) <= _LARGEST_FACTOR:
                yield f"{name} % {factor} == 0"
        names.setdefault(formula, name)
    for test in host.tests_before(at):
        if not all(isinstance(each, int) for each in test[1:]) and (text := written(test, names)):
            yield text


def _derived(
    host: HostFunction, formulas: dict[str, Condition], conditions: tuple[str, ...]
) -> Iterator[str]:
    """The arguments that are computed, or tied to other values, in a way that no condition says."""
    stated = {each.partition(" == ")[0] for each in conditions if " == " in each}
    inputs = {n: host.inputs(each) for n, each in formulas.items() if spelled(n) not in stated}
    for name in inputs.keys() - {*_GRID, *_BLOCK}:
        is_tied = any(inputs[name] & own for other, own in inputs.items() if other != name)
        is_open = host.is_followed(formulas[name]) or host.least(formulas[name]) is not None
        if (is_tied or not is_open) and formulas[name] not in inputs[name]:
            yield name


def _size(formula: Condition) -> int:
    return 1 + _size(formula[1]) + _size(formula[2]) if isinstance(formula, tuple) else 1


def _options(launches: list[_Launch], may_have_others: bool) -> Options:
    blocks = [each.block for each in launches if each.block]
    block = max(blocks, key=math.prod) if len(blocks) == len(launches) else None
    # A size that goes with another block says nothing about this one.
    alike = list(dict.fromkeys(each for each in launches if block in (None, each.block)))
    grids, sizes = [e.grid for e in alike if e.grid], [e.dynamic for e in alike]
    grid = max(grids, key=math.prod) if len(grids) == len(alike) else None
    dynamic = None if None in sizes else min(e or 0 for e in sizes)
    if len({(_arguments(each), each.conditions) for each in alike}) > 1:  # nor with other values
        grid, dynamic = (
            grid if len(set(grids)) == 1 else None,
            dynamic if len(set(sizes)) == 1 else None,
        )
    alike = [each._replace(values=_arguments(each)) if grid else each for each in alike]
    values, assume = ((), ()) if may_have_others else _in_all(alike)
    known = Options(None, block, grid, dynamic, values, dynamic_source="launch", assume=assume)
    known = replace(
        known, derived=tuple(sorted(frozenset.intersection(*(e.derived for e in alike))))
    )
    is_shaped = not block and len({each.column for each in launches}) == 1
    return replace(known, likely_block=launches[0].column) if is_shaped else known


def _arguments(launch: _Launch) -> tuple[tuple[str, int], ...]:
    return tuple(each for each in launch.values if each[0] not in _GRID)


def _in_all(launches: list[_Launch]) -> tuple[tuple[tuple[str, int], ...], tuple[str, ...]]:
    """The constants that they agree on, and the conditions that each of them meets."""
    values = tuple(v for v in launches[0].values if all(v in each.values for each in launches))
    common = [c for c in launches[0].conditions if all(c in each.conditions for each in launches)]
    ways = dict.fromkeys(
        " && ".join(
            [f"{spelled(name)} == {n}" for name, n in each.values if (name, n) not in values]
            + [f"({c})" if "||" in c else c for c in each.conditions if c not in common]
        )
        for each in launches
    )
    passed = (f"{spelled(name)} == {n}" for name, n in values if name not in _GRID)
    either = [" || ".join(ways)] * ("" not in ways)
    if len("".join(either)) > LONGEST_ASSUMPTION:
        either = list(_each_by_itself(launches))
    conditions = [*passed, *common, *either]
    return values, tuple(each for each in conditions if len(each) <= LONGEST_ASSUMPTION)


def _each_by_itself(launches: list[_Launch]) -> Iterator[str]:
    """The range of each argument that is a constant in all of them."""
    passed = [dict(each.values) for each in launches]
    for name in (each for each in passed[0] if all(each in values for values in passed)):
        numbers = [values[name] for values in passed]
        if min(numbers) < max(numbers):
            yield f"{min(numbers)} <= {spelled(name)} <= {max(numbers)}"
