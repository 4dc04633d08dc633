"""Which executions of an op show how far it reaches, however small the samples are."""

from __future__ import annotations

from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.sites import accesses_by_op, growth, ranges_of

_FEW_TRIPS = 1, 8, 64
"""Samples at which a loop is likely to run, but too few times for its unrolled form."""


def sure_accesses(analysis: Analysis, op: Op) -> list[Access]:
    """In a loop that runs up to a sample, only the first trip is sure to happen."""
    accesses = analysis.accesses[op]
    if analysis.sites[op].open_ended or _grows_in_an_inner_loop(analysis, accesses):
        if _is_a_later_trip_unrolled(analysis, accesses):
            return []
        accesses = [each for each in accesses if each.iteration == accesses[0].iteration]
    return [each for each in accesses if each.proves_address]


def _grows_in_an_inner_loop(analysis: Analysis, accesses: list[Access]) -> bool:
    """Such an op reaches no further on the outer loop's later trips, so it looks settled."""
    first = accesses[0].iteration if accesses else ()
    trips = ([a for a in accesses if a.iteration[:n] == first[:n]] for n in range(1, len(first)))
    if not (steered := next(filter(None, map(growth, trips)), 0)):
        return False
    halved = {each.name: each.value // 2 for each in analysis.trace.samples_in(steered)}
    less = ranges_of(_run_with(analysis, halved).get(accesses[0].op, []))
    return bool(less) and less != ranges_of(accesses)


def _is_a_later_trip_unrolled(analysis: Analysis, accesses: list[Access]) -> bool:
    """With smaller samples it does not run, and another op does the trips before its first."""
    first = accesses[0]
    second = next((each for each in accesses if each.iteration != first.iteration), first)
    start, then = _address(analysis, first), _address(analysis, second)
    if start is None or then is None or start == then:
        return False

    def comes_just_before(access: Access) -> bool:
        at = _address(analysis, access) if access.kind == first.kind else None
        return at is not None and 0 < (start - at) / (then - start) <= 1

    if not any(comes_just_before(own[0]) for own in analysis.accesses.values() if own):
        return False
    samples = analysis.trace.samples_in(first.control.steered)
    for few in _FEW_TRIPS:
        run = _run_with(analysis, {each.name: min(each.value, few) for each in samples})
        if run.get(first.op):
            return False
        if any(comes_just_before(each) for own in run.values() for each in own):
            return True
    return False


def _address(analysis: Analysis, access: Access) -> int | None:
    footprint = access.footprint
    return (analysis.base_of(access.buffer) or 0) + footprint.start if footprint else None


def _run_with(analysis: Analysis, samples: dict[str, int]) -> dict[Op, list[Access]]:
    return analysis.remember(
        f"run with {samples}", lambda: accesses_by_op(analysis.retrace(samples=samples))
    )
