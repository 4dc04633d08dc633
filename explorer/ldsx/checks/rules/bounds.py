"""`out-of-bounds`: an access that leaves its buffer, its view, or a dimension of its memref."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from ldsx.checks import wording
from ldsx.checks.problems import Place, Problem
from ldsx.ir.integers import Lanes
from ldsx.maps import total_bytes
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Sample
from ldsx.trace.sites import accesses_by_op
from ldsx.trace.values import Int, Unknown

_UNBOUNDED = 1 << 62


def check_bounds(analysis: Analysis) -> Iterator[Problem]:
    total = total_bytes(analysis)
    unproved: dict[Sample | Unknown | None, list[Access]] = {}
    for op, site in analysis.sites.items():
        accesses = analysis.accesses[op]
        outside = [access for access in accesses if _is_outside(access, total)]
        if not outside:
            continue
        # In a loop that runs up to a sample, only the first trip is sure to happen.
        sure = (
            a for a in outside if a.proves_address and (not site.open_ended or a is accesses[0])
        )
        if proof := next(sure, None):
            yield _error(analysis, proof, total)
        else:
            unproved.setdefault(_cause(analysis, outside[0]), []).append(outside[0])
    for cause, accesses in unproved.items():
        yield from _conditions(analysis, cause, accesses, total)


def _limits(access: Access, total: int | None) -> tuple[int, int, bool]:
    """The bytes that an access may touch, and whether its view is what bounds it."""
    buffer, window = access.buffer, access.window
    if buffer is None:
        low, high = 0, _UNBOUNDED if total is None else total
    elif buffer.size is None and buffer.kind == "argument":
        low, high = -_UNBOUNDED, _UNBOUNDED
    else:
        low, high = 0, buffer.size or _UNBOUNDED
    if window and (window.start > low or window.end < high):
        return max(low, window.start), min(high, window.end), window.end <= high
    return low, high, False


def _is_outside(access: Access, total: int | None) -> bool:
    if not (footprint := access.footprint):
        return False
    low, high, _ = _limits(access, total)
    return footprint.start < low or footprint.end > high or access.bad_index is not None


def _error(analysis: Analysis, access: Access, total: int | None) -> Problem:
    footprint, buffer = access.footprint, access.buffer
    assert footprint
    low, high, by_view = _limits(access, total)
    when = wording.iteration_phrase(access.iteration) + wording.samples_phrase(
        analysis, access.control
    )
    wrong = footprint.offsets + footprint.width > high
    wrong = wrong if wrong.any() else footprint.offsets < low
    related: tuple[tuple[Place, str], ...] = (
        ((buffer.place, f"{buffer.label} is declared here"),) if buffer else ()
    )
    if not wrong.any():
        assert access.bad_index
        thread, axis, index, size = access.bad_index
        start = int(footprint.offsets[footprint.threads == thread][0])
        end = start + footprint.width
        message = (
            f"{wording.thread_phrase(analysis, thread)} uses index {index} in dimension {axis}, "
            f"whose size is {size}{when and ','}{when}"
        )
    else:
        threads, offsets = footprint.threads[wrong], footprint.offsets[wrong]
        thread, start, end = (
            int(threads[0]),
            int(offsets.min()),
            int(offsets.max()) + footprint.width,
        )
        name, origin = wording.buffer_phrase(buffer), 0
        if by_view and access.window:
            name, origin = access.window.name, access.window.start
            views = (view.op for view in analysis.views if view.op.results[0] == name)
            related = tuple((op, f"{name} is declared here") for op in views)[:1]
        extent = "before its start" if start < low else f"which has {high - origin} bytes"
        message = (
            f"{wording.threads_phrase(threads)} {wording.verb(access, threads)} bytes "
            f"{start - origin} to {end - origin - 1} of {name}, {extent}{when and ','}{when}"
        )
    witness = wording.witness(analysis, access, [thread], start, end)
    if access.kind == "load" and _is_deselected(analysis, access, footprint.threads[wrong]):
        message += "; a select then drops the value"
        return Problem(
            "out-of-bounds", access.op, message, related, "warning", witness, likeness=buffer
        )
    return Problem(
        "out-of-bounds", access.op, message, related, None, witness, buffer, likeness=buffer
    )


def _is_deselected(analysis: Analysis, load: Access, threads: Lanes) -> bool:
    """The loaded value goes only to one select, which these threads take the other way."""
    body = analysis.kernel.body_with(load.op)
    users = [user for name in load.op.results for user in body.uses.users.get(name, ())]
    if len(users) != 1 or not users[0].name.endswith(".select") or not len(threads):
        return False
    flag, chosen, *_ = *users[0].operands, ""
    definers = frozenset(body.definers.get(flag, ()))
    values = [value for each in analysis.retrace(definers).watched.values() for value in each]
    if load.iteration or len(values) != 1 or not isinstance(condition := values[0], Int):
        return True  # it may well drop the value
    holds = np.broadcast_to(condition.value != 0, analysis.kernel.threads)[threads]
    return not (holds == (chosen in load.op.results)).any()


def _cause(analysis: Analysis, access: Access) -> Sample | Unknown | None:
    bits = access.sampled or access.steered or access.control.selected or access.control.steered
    samples = analysis.trace.samples_in(bits)
    return access.control.doubt or max(samples, key=lambda each: each.value, default=None)


def _conditions(
    analysis: Analysis, cause: Sample | Unknown | None, accesses: list[Access], total: int | None
) -> Iterator[Problem]:
    """A sample never proves an address wrong, so say what would keep these accesses inside."""

    def leaving(value: int) -> list[Access]:
        assert isinstance(cause, Sample)
        runs = accesses_by_op(analysis.retrace(samples={cause.name: value}))
        return [a for a in accesses if any(_is_outside(e, total) for e in runs.get(a.op, ()))]

    if isinstance(cause, Sample):
        template = f"this leaves {{}} if %{cause.name} is {cause.value}"
        tried = () if analysis.capped else (1, 0)
        safe = next((value for value in tried if value < cause.value and not leaving(value)), None)
        if safe is not None:
            unsafe = bisect_left(range(cause.value), True, safe, key=lambda n: bool(leaving(n)))
            accesses = leaving(unsafe)[:1]
            template = f"%{cause.name} must stay below {unsafe}, or this leaves {{}}"
    else:
        guard = cause.reason if cause else "a condition"
        template = f"this leaves {{}} unless {guard} keeps some threads out"
    for access in accesses:
        name = access.window.name if access.window else wording.buffer_phrase(access.buffer)
        message = template.replace("{}", name)
        yield Problem("not-analysed", access.op, message, likeness=message)
