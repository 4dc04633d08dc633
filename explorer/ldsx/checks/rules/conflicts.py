"""`bank-conflict`: lanes of one phase that want different words of one bank."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from ldsx.base.plurals import count
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.witnesses import witness
from ldsx.hardware.banks import WORD, phase_costs
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import Service, instructions_of, lane_addresses
from ldsx.trace.events import Access, Footprint
from ldsx.trace.sites import Site

_DOING = {"load": "reading", "store": "writing"}


class _Clash(NamedTuple):
    """Two lanes in a footprint's worst phase, and the bytes that they want."""

    wave: int
    bank: int
    lanes: tuple[int, int]
    addresses: tuple[int, int]


class Conflict(Fact):
    code = "bank-conflict"
    site: Site
    clash: _Clash
    chip: str
    buffer: Buffer | None
    lost: int
    """The cycles that it costs a workgroup, over all its executions."""

    def words(self) -> str:
        site = self.site
        return (
            f"{site.ways}-way conflict: this {site.kind} takes {site.cycles:.4g} cycles, not "
            f"{site.ideal_cycles:.4g}; {self.example()}"
        )

    def example(self) -> str:
        wave, bank, lanes, addresses = self.clash
        unverified = f" (the phase table for this on {self.chip} is unverified)"
        return (
            f"lanes {lanes[0]} and {lanes[1]} of wave {wave} are served together and want bytes "
            f"{addresses[0]} and {addresses[1]}, both in bank {bank}"
            f"{'' if self.site.verified else unverified}"
        )


def conflicts_in_words(conflicts: Sequence[Conflict], room: str) -> str:
    """Those of one source line. A loop's peeled trips count in the total, not in an iteration."""
    worst = max(conflicts, key=lambda each: each.lost)
    sites = [each.site for each in conflicts if each.site.executions == worst.site.executions]
    cycles = sum(each.cycles or 0 for each in sites)
    ideal = sum(each.ideal_cycles or 0 for each in sites)
    kinds = {each.site.kind for each in conflicts}
    verb = " and ".join(word for kind, word in _DOING.items() if kind in kinds)
    what = " and ".join(_counted(*each) for each in Counter(map(_instruction, sites)).most_common())
    return (
        f"{max(each.site.ways for each in conflicts)}-way conflict {verb} {room}: {what} "
        f"take{'s' * (len(sites) == 1)} {cycles:,.6g} cycles"
        f"{' an iteration' * (worst.site.executions > 1)}, not {ideal:,.6g}, and a workgroup loses "
        f"{sum(each.lost for each in conflicts):,} in all; {worst.example()}"
    )


def _instruction(site: Site) -> tuple[str, int | None]:
    """Its mnemonic, or in IR its kind and width."""
    return (site.op.name, None) if site.op.language == "amdgcn" else (site.kind, site.width)


def _counted(instruction: tuple[str, int | None], number: int) -> str:
    name, width = instruction
    return f"{count(number, name)} of {width} B" if width else f"{number} × {name}"


def check_conflicts(analysis: Analysis) -> Iterator[Problem]:
    worst_clash = cache(partial(_worst_clash, analysis))  # unrolled code repeats its footprints
    for site in analysis.sites.values():
        if site.ways > 1 and site.kind in ("load", "store"):
            service = site.service
            for access in analysis.accesses[site.op]:
                if access.footprint and (
                    clash := worst_clash(access.footprint, service, site.ways)
                ):
                    yield _problem(analysis, site, access, clash)
                    break


def _worst_clash(
    analysis: Analysis, footprint: Footprint, service: Service, ways: int
) -> _Clash | None:
    """None if this execution does not show a conflict of so many ways."""
    target, base = analysis.kernel.target, analysis.base_of(footprint.buffer) or 0
    for start, width, phases in instructions_of(footprint, base, service, target):
        (grid,) = lane_addresses([footprint], [base + start], target.wave)
        costs = phase_costs(grid, width, phases)
        if costs.max() < ways:
            continue
        wave, phase = divmod(int(costs.argmax()), len(phases.lanes))
        lanes = phases.lanes[phase]
        words: dict[int, dict[int, int]] = {}
        for lane, address in zip(lanes.tolist(), grid[wave, lanes].tolist(), strict=True):
            for word in (
                range(address // WORD, (address + width - 1) // WORD + 1) if address >= 0 else ()
            ):
                words.setdefault(word % phases.banks, {}).setdefault(word, lane)
        bank, wanted = max(words.items(), key=lambda item: len(item[1]))
        (word, lane), (other_word, other_lane) = [*wanted.items(), *wanted.items()][:2]
        return _Clash(wave, bank, (lane, other_lane), (word * WORD, other_word * WORD))
    return None


def _lost(analysis: Analysis, site: Site) -> int:
    runs = Counter(each.footprint for each in analysis.accesses[site.op] if not each.part)
    size = analysis.kernel.target.wave
    waves = sum(n * len(set((each.threads // size).tolist())) for each, n in runs.items() if each)
    return round(((site.cycles or 0) - (site.ideal_cycles or 0)) * waves)


def _problem(analysis: Analysis, site: Site, access: Access, clash: _Clash) -> Problem:
    target = analysis.kernel.target
    threads = [lane + clash.wave * target.wave for lane in clash.lanes]
    start = clash.addresses[0] - (analysis.base_of(access.buffer) or 0)
    instance = witness(analysis, access, threads, start, start + WORD)
    likeness = access.buffer, site.kind, site.width, site.ways
    fact = Conflict(site, clash, target.name, access.buffer, _lost(analysis, site))
    return Problem(fact, site.op, None, instance, access.buffer, likeness=likeness)
