"""What a trace shows about each op that accesses LDS, over all its executions."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.cycles import Cost, Service, costs_of, service_of
from ldsx.trace.events import Access, Footprint, Sample, Trace
from ldsx.trace.merges import may_be_merged, may_be_split
from ldsx.trace.values import SAMPLE

Range = tuple[int, int]


class Gap(NamedTuple):
    """Why an op's addresses are not all known."""

    cause: Literal["unreached", "capped first", "capped", "unknown", "sampled"]
    samples: tuple[Sample, ...] = ()
    reason: str = ""

    def words(self) -> str:
        if self.cause == "unreached":
            values = ", ".join(f"%{sample.name} = {sample.value}" for sample in self.samples)
            return "no thread reaches it" + (f" with {values}" if values else "")
        if self.cause == "sampled":
            names = " and ".join(f"%{sample.name}" for sample in self.samples)
            pins = " ".join(setting("value", f"{sample.name}=N") for sample in self.samples)
            return f"its address depends on {names} (pin it with {pins})"
        return {
            "capped first": "the run hit its cap before it got here",
            "capped": "the run hit its cap while this was still reaching new bytes",
        }.get(self.cause, f"its address depends on {self.reason}")


@record()
class Site:
    instr: Instr
    kind: Kind
    executions: int
    gap: Gap | None
    buffers: tuple[Buffer | None, ...]
    ranges: dict[Buffer | None, Range]
    """The bytes that it touches in each buffer, counted from that buffer's start."""
    width: int | None
    """The bytes of each lane's run; for a direct load, the size that it asks for."""
    waves: tuple[tuple[Range, ...], ...] = ()
    """For a direct load, the runs that each wave writes, placed as in the map."""
    cycles: float | None = None
    ideal_cycles: float | None = None
    ways: int = 0
    verified: bool = False
    open_ended: bool = False
    """It reaches further when a sample is larger."""
    reach: Range | None = None
    """For a direct load, what one wave writes, counted from its pointer."""

    @property
    def op(self) -> Op:
        return self.instr.op

    @property
    def service(self) -> Service:
        return service_of(self.instr, self.kind)

    @property
    def undecided(self) -> str | None:
        """Its gap, in words."""
        return self.gap.words() if self.gap else None


def accesses_by_op(trace: Trace) -> dict[Op, list[Access]]:
    found: dict[Op, list[Access]] = {instr.op: [] for instr in trace.sites}
    for event in trace.events:
        if isinstance(event, Access):
            found[event.instr.op].append(event)
    return found


def ranges_of(accesses: list[Access]) -> dict[Buffer | None, Range]:
    ranges: dict[Buffer | None, Range] = {}
    for each in {access.footprint: None for access in accesses}:
        if each:
            start, end = ranges.get(each.buffer, (each.start, each.end))
            ranges[each.buffer] = min(start, each.start), max(end, each.end)
    return ranges


def growth(accesses: list[Access]) -> int:
    """The samples that bound how far an op reaches: its threads, or a loop's later trips."""
    if not accesses or not (control := accesses[-1].control).steered:
        return 0
    if control.selected and accesses[0].active is not None and accesses[0].control.selected:
        first = accesses[0].active
        if first[0] and not first[-1] and first.sum() >= SAMPLE:
            return control.selected
    trips = sorted({access.iteration for access in accesses})
    early = set(trips[: (len(trips) + 1) // 2])
    settled = ranges_of([a for a in accesses if a.iteration in early]) == ranges_of(accesses)
    return 0 if settled else control.steered


def _gap(accesses: list[Access], trace: Trace, grows: int) -> Gap | None:
    if not accesses:
        return (
            Gap("capped first")
            if trace.capped
            else Gap("unreached", (*trace.samples_in(trace.steering),))
        )
    if unknown := next((access.unknown for access in accesses if access.unknown), None):
        return Gap("unknown", reason=unknown.reason)
    sampled = grows
    for access in accesses:
        sampled |= access.sampled
    if sampled:
        return Gap("sampled", (*trace.samples_in(sampled),))
    if trace.capped and accesses[-1].iteration:
        if ranges_of(accesses[: (len(accesses) + 1) // 2]) != ranges_of(accesses):
            return Gap("capped")
    return None


def _wave_runs(accesses: list[Access], bases: dict[Buffer, int], wave: int) -> list[list[Range]]:
    runs: list[set[Range]] = []
    for each in {access.footprint for access in accesses if access.footprint}:
        base = bases.get(each.buffer, 0) if each.buffer else 0
        numbers = each.threads // wave
        runs += [set() for _ in range(len(runs), int(numbers[-1]) + 1)]
        for number in set(numbers.tolist()):
            own = each.offsets[numbers == number]
            runs[number].add((base + int(own.min()), base + int(own.max()) + each.width))
    return [sorted(own) for own in runs]


def summarize(
    trace: Trace, bases: dict[Buffer, int], target: Target, counts_cycles: bool = True
) -> dict[Op, Site]:
    by_op = accesses_by_op(trace)
    services = {instr.op: service_of(instr, kind) for instr, kind in trace.sites.items()}
    wanted = ((a.footprint, services[op]) for op in by_op for a in by_op[op] if a.footprint)
    costs = costs_of(wanted if counts_cycles else (), bases, target)
    is_modelled = counts_cycles and not any(each.is_instruction for each in services.values())
    merged = may_be_merged(trace.events) if is_modelled else set()
    sites = {}
    for instr, kind in trace.sites.items():
        op, accesses = instr.op, by_op[instr.op]
        grows = growth(accesses)
        gap = _gap(accesses, trace, grows)
        known = counts_cycles and not any(access.unknown or access.sampled for access in accesses)
        # An engine that moves whole tiles has no lanes to put in banks.
        engines = {access.transfer.engine for access in accesses if access.transfer}
        known &= engines.isdisjoint(("tensors", "bulk", "wgmma", "events"))
        total = total_cost(accesses if known else [], costs, services[op])
        transfer = next((access.transfer for access in accesses if access.transfer), None)
        width = next((access.footprint.width for access in accesses if access.footprint), None)
        runs = _wave_runs(accesses, bases, target.wave) if transfer and not gap else []
        is_guess = is_modelled and (instr in merged or any(map(may_be_split, accesses[:1])))
        sites[op] = Site(
            instr,
            kind,
            sum(access.part == 0 for access in accesses),
            gap,
            tuple(dict.fromkeys(access.buffer for access in accesses)),
            {} if gap else ranges_of(accesses),
            transfer.size if transfer else width,
            tuple(map(tuple, runs)),
            total.cycles / total.waves if total.waves else None,
            total.ideal / total.waves if total.waves else None,
            total.worst,
            total.verified and not is_guess,
            bool(grows),
            transfer.reach if transfer else None,
        )
    return sites


def total_cost(
    accesses: list[Access], costs: dict[tuple[Footprint, Service], Cost], service: Service
) -> Cost:
    """The cost of all these executions of one op; `waves` counts each wave's every execution."""
    total = Cost()
    counts = Counter((a.footprint, a.part == 0) for a in accesses if a.footprint)
    for (footprint, first_part), count in counts.items():
        cost = costs[footprint, service]
        total.cycles += count * cost.cycles
        total.ideal += count * cost.ideal
        total.waves += count * cost.waves * first_part
        total.worst = max(total.worst, cost.worst)
        total.verified &= cost.verified
    return total
