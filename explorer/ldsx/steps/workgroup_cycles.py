"""The LDS cycles of one whole workgroup, counted alike for kernels that are to be compared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import costs_of, service_of
from ldsx.trace.events import Opaque
from ldsx.trace.sites import accesses_by_op, total_cost


class Cycles(NamedTuple):
    total: int
    ideal: int
    """With no bank conflict."""


def workgroup_cycles(analysis: Analysis, samples: Mapping[str, int]) -> Cycles | str:
    """With these values for what nothing fixes. If they cannot be counted, the reason."""
    kernel = analysis.kernel
    if reason := analysis.layout.unknown or kernel.abstract:
        return reason
    is_usual = all(samples.get(each.name, each.value) == each.value for each in analysis.samples)
    trace = analysis.trace if is_usual else analysis.retrace(samples=dict(samples))
    if trace.capped:
        return "it runs for too long to count"
    if opaque := next((e for e in trace.events if isinstance(e, Opaque) and e.writes), None):
        return f"{opaque.op.name} may use LDS, and is not followed"
    by_op = accesses_by_op(trace)
    for access in (each for accesses in by_op.values() for each in accesses):
        if unknown := access.unknown:
            return f"an address depends on {unknown.reason}"
        if doubt := access.control.doubt:
            return f"whether an access runs depends on {doubt.reason}"
    services = {instr.op: service_of(instr, kind) for instr, kind in trace.sites.items()}
    wanted = ((a.footprint, services[op]) for op in by_op for a in by_op[op] if a.footprint)
    costs = costs_of(wanted, analysis.layout.offsets, kernel.target)
    totals = [total_cost(accesses, costs, services[op]) for op, accesses in by_op.items()]
    return Cycles(sum(each.cycles for each in totals), sum(each.ideal for each in totals))
