"""Whether threads store equal values, for all arguments, workgroups, trip counts and data."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.checks.numbering.terms import depth_of, is_known, numbers_of
from ldsx.checks.numbering.walk import Walk
from ldsx.ir.form import UnreadableError
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess
from ldsx.trace.analysis import Analysis
from ldsx.trace.machine import CappedError, Machine
from ldsx.trace.slicing import slice_of
from ldsx.trace.values import UndecidedError, Value, Vec

When = Literal["one execution", "same trip", "any time"]
"""`same trip` is of every loop around the two, in any calls of their functions."""

_MOST_PASSES = 40
"""Over the kernel's text, which inlined calls count towards."""

_Written = dict[Instr, list[Value]]


def store_equal_values(
    analysis: Analysis,
    first: tuple[Instr, Lanes],
    second: tuple[Instr, Lanes],
    when: When,
    are_aligned: bool = True,
    without_nans: bool = False,
) -> bool:
    """Whether each thread of one store or direct load writes what its like in the other does.

    False means that it was not shown. Pairs that `are_aligned` write the same part of their values
    to the very same bytes. `without_nans` takes it that no comparison meets a NaN.
    """
    written, count = _written(analysis, without_nans), analysis.kernel.threads
    (a, these), (b, those) = first, second
    twin_of = analysis.kernel.with_data.body.twin_of
    a, b = twin_of(a) or a, twin_of(b) or b
    if a not in written or b not in written:
        return False
    if all(map(_is_zero, (*written[a], *written[b]))):
        return True
    if not are_aligned or (a is not b and _moved(a) != _moved(b)):
        return False
    if when == "any time" and depth_of((*written[a], *written[b])):
        return False
    xs, ys = ([np.broadcast_to(numbers_of(v), count) for v in written[each]] for each in (a, b))
    if when == "one execution":
        return all(np.array_equal(x[these], x[those]) for x in xs)
    return all(np.array_equal(x[these], ys[0][those]) for x in xs) and all(
        np.array_equal(xs[0][these], y[those]) for y in ys[1:]
    )


def _moved(instr: Instr) -> object:
    how = instr.payload_if(MemoryAccess)
    return (how.moved, how.vector) if how else instr


def _is_zero(value: Value) -> bool:
    elements = value.elements if isinstance(value, Vec) else (value,)
    return is_known(value) and not any(numbers_of(each).any() for each in elements)


def _written(analysis: Analysis, without_nans: bool) -> _Written:
    """No value goes into it, so the runs with other values share it."""
    kernel = analysis.kernel
    key = kernel.target.name, kernel.block, kernel.grid, without_nans
    if not kernel.body.numbered or kernel.body.numbered[0] != kernel.callees:
        kernel.body.numbered = kernel.callees, {}
    known: dict[object, _Written] = kernel.body.numbered[1]
    if key not in known:
        known[key] = _number(analysis, without_nans)
    return known[key]


def _number(analysis: Analysis, without_nans: bool) -> _Written:
    kernel, scenario = analysis.kernel.with_data, replace(analysis.scenario, pinned={})
    part = slice_of(kernel, frozenset())
    machine = Machine(kernel, scenario, token_in_force(), analysis.layout, part)
    machine.cap = _MOST_PASSES * sum(len(body.instrs) for body in kernel.bodies)
    writers = {e for e in (*part.sites, *part.may_access) if e.row.kind in ("store", "transfer")}
    try:
        with np.errstate(all="ignore"):
            return Walk(machine, writers, without_nans).run()
    except (UnreadableError, UndecidedError, CappedError, RecursionError):
        return {}
