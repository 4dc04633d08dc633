"""Choosing sample values: large enough to show all that loops do, small enough to finish."""

from __future__ import annotations

from ldsx.base.cancel import CancelToken
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout
from ldsx.trace.events import Access, Trace
from ldsx.trace.run import WORK_CAP, trace_kernel
from ldsx.trace.scenario import Scenario
from ldsx.trace.sites import accesses_by_op, growth
from ldsx.trace.slicing import Slice
from ldsx.trace.values import SAMPLE

_QUICK_CAP = 40_000
_SMALLER = (32, 4)
_LARGER = 4 * SAMPLE


def best_trace(
    kernel: Kernel, scenario: Scenario, token: CancelToken, layout: Layout, part: Slice
) -> Trace:
    def run(value: int, cap: int = WORK_CAP) -> Trace:
        values = {sample.name: value for sample in first.samples if sample.value == SAMPLE}
        return trace_kernel(kernel, scenario.sampling(values), token, layout, part, cap=cap)

    trace = first = trace_kernel(kernel, scenario, token, layout, part, cap=_QUICK_CAP)
    if first.capped:
        # A loop that counts up to a sample in ones shows all that it does in a few trips.
        steered = any(access.control.steered for access in _accesses(first))
        attempts = (run(value, _QUICK_CAP) for value in _SMALLER if steered)
        short = next((attempt for attempt in attempts if not attempt.capped), None)
        if short and not _growing(short) and not any(a.control.selected for a in _accesses(short)):
            return short
        trace = run(SAMPLE)
        if trace.capped:
            return short or trace
    if growing := _growing(trace):  # a deep pipeline may just need more trips to settle
        longer = run(_LARGER, _QUICK_CAP)
        return longer if not longer.capped and _growing(longer) < growing else trace
    return trace


def _accesses(trace: Trace) -> list[Access]:
    return [event for event in trace.events if isinstance(event, Access)]


def _growing(trace: Trace) -> int:
    """How many ops reach further as a sample grows."""
    if not trace.samples:
        return 0
    return sum(bool(growth(accesses)) for accesses in accesses_by_op(trace).values())
