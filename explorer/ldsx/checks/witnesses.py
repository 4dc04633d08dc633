"""One instance of a fault, and the values that led the run to it."""

from __future__ import annotations

from collections.abc import Sequence

from ldsx.base.findings import Witness
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Control, Sample


def witness(
    analysis: Analysis,
    access: Access,
    threads: Sequence[int],
    start: int,
    end: int,
    interval: int | None = None,
) -> Witness:
    """`start` and `end` count from the access's buffer."""
    base, wave = analysis.base_of(access.buffer), analysis.kernel.target.wave
    return Witness(
        tuple(map(int, threads)),
        tuple(int(thread) // wave for thread in threads),
        start + (base or 0),
        end + (base or 0),
        access.buffer.name if access.buffer and base is None else None,
        access.iteration,
        interval,
    )


def steering(analysis: Analysis, *controls: Control) -> tuple[Sample, ...]:
    bits = 0
    for control in controls:
        bits |= control.steered
    return tuple(analysis.trace.samples_in(bits))
