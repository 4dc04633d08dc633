"""`divergent-barrier`: a barrier that only some threads reach."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ldsx.base.findings import Witness
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.witnesses import steering
from ldsx.checks.wording import (
    Threads,
    iteration_phrase,
)
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis


class Divergent(Fact):
    code = "divergent-barrier"
    present: int
    missing: Threads
    iteration: tuple[int, ...]

    def words(self) -> str:
        missing = self.missing
        return (
            f"only {self.present} of {self.present + missing.number} threads reach this barrier"
            f"{iteration_phrase(self.iteration)}: {missing} "
            f"{'does' if missing.number == 1 else 'do'} not"
        )


class NeverSignalled(Fact):
    code = "divergent-barrier"
    iteration: tuple[int, ...]

    def words(self) -> str:
        when = iteration_phrase(self.iteration)
        return f"every wave waits here{when} for a barrier that none of them has signalled"


def check_barriers(analysis: Analysis) -> Iterator[Problem]:
    ordering, wave = analysis.ordering, analysis.kernel.target.wave
    # Whole waves may take different hardware barriers, as ping-pong schedules do, if all take as
    # many.
    balanced = len(set(ordering.arrivals)) == 1 or analysis.capped
    yield from _never_signalled(analysis)
    reported: set[Op] = set()
    for _, barrier in ordering.barriers:
        if barrier.active is None or barrier.control.doubt or barrier.op in reported:
            continue
        absent = ~barrier.active if barrier.expected is None else barrier.expected & ~barrier.active
        present, missing = np.flatnonzero(barrier.active), np.flatnonzero(absent)
        splits_wave = np.isin(missing // wave, present // wave).any()
        if not len(missing) or (balanced and not barrier.convergent and not splits_wave):
            continue
        reported.add(barrier.op)
        thread = int(missing[0])
        yield Problem(
            Divergent(len(present), Threads.of(missing), barrier.iteration),
            barrier.op,
            "warning" if barrier.control.selected else "error",
            Witness((thread,), (thread // wave,), 0, 0, None, barrier.iteration),
            likeness=True,
            values=steering(analysis, barrier.control),
        )


def _never_signalled(analysis: Analysis) -> Iterator[Problem]:
    """The second half of a split workgroup barrier, with no first half before it."""
    signalled = False
    for _, barrier in analysis.ordering.barriers:
        if barrier.control.doubt or barrier.active is not None:
            return
        if not (barrier.signals or signalled or analysis.opaque):
            yield Problem(NeverSignalled(barrier.iteration), barrier.op)
            return
        signalled = not barrier.waits
