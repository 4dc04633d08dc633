"""`bank-conflict`: lanes of one phase that want different words of one bank."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ldsx.checks import wording
from ldsx.checks.problems import Problem
from ldsx.lds.banks import WORD, phase_costs
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import instructions_of, lane_addresses, service_of
from ldsx.trace.events import Access
from ldsx.trace.sites import Site


def check_conflicts(analysis: Analysis) -> Iterator[Problem]:
    for site in analysis.sites.values():
        if site.ways > 1 and site.kind in ("load", "store"):
            for access in analysis.accesses[site.op]:
                if problem := _conflict(analysis, site, access):
                    yield problem
                    break


def _conflict(analysis: Analysis, site: Site, access: Access) -> Problem | None:
    """The finding, if this execution shows the op's worst conflict."""
    target, footprint = analysis.kernel.target, access.footprint
    if footprint is None:
        return None
    base = analysis.base_of(access.buffer) or 0
    service = service_of(site.op, site.kind)
    for start, width, phases in instructions_of(footprint, base, service, target):
        (grid,) = lane_addresses([footprint], [base + start], target.wave)
        costs = phase_costs(grid, width, phases)
        if costs.max() < site.ways:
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
        unverified = (
            "" if site.verified else f" (the phase table for this on {target.name} is unverified)"
        )
        message = (
            f"{site.ways}-way conflict: this {site.kind} takes {site.cycles:.4g} cycles, not "
            f"{site.ideal_cycles:.4g}; lanes {lane} and {other_lane} of wave {wave} are served "
            f"together and want bytes {word * WORD} and {other_word * WORD}, both in bank {bank}"
            f"{unverified}"
        )
        threads = np.array([lane, other_lane]) + wave * target.wave
        witness = wording.witness(
            analysis, access, threads, word * WORD - base, (word + 1) * WORD - base
        )
        likeness = access.buffer, site.kind, site.width, site.ways
        return Problem(
            "bank-conflict", site.op, message, (), None, witness, access.buffer, None, likeness
        )
    return None
