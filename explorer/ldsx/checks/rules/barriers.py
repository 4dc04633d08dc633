"""`divergent-barrier`: a barrier that only some threads reach."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ldsx.base.findings import Witness
from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.witnesses import steering
from ldsx.checks.wording import (
    Threads,
    iteration_phrase,
)
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Arrival, Barrier
from ldsx.trace.values import Mask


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


class SignalledTwice(Fact):
    code = "divergent-barrier"
    wave: int
    iteration: tuple[int, ...]
    first: Op

    def words(self) -> str:
        return (
            f"wave {self.wave} signals this barrier again{iteration_phrase(self.iteration)}, "
            "though it has not waited for it since its last signal"
        )

    def notes(self) -> Iterable[Note]:
        yield self.first, "its last signal"


def check_barriers(analysis: Analysis) -> Iterator[Problem]:
    ordering, wave = analysis.ordering, analysis.kernel.target.wave
    # Whole waves may take different hardware barriers, as ping-pong schedules do, if all take as
    # many. Under an unknown condition, how many they take is not known.
    balanced = len(set(ordering.arrivals)) == 1 or analysis.capped
    balanced |= any(each.control.doubt and not each.convergent for _, each in ordering.barriers)
    yield from _never_signalled(analysis)
    yield from _signalled_twice(analysis, analysis.trace.cluster_barriers)
    if not analysis.opaque:
        yield from _signalled_twice(analysis, [each for _, each in ordering.barriers])
    reported: set[Op] = set()
    for each in analysis.trace.events if ordering.schedule else ():
        if not isinstance(each, Arrival) or each.active is None or each.absent is None:
            continue
        if not each.control.doubt and each.op not in reported:
            reported.add(each.op)
            yield _divergent(analysis, each, each.active, each.absent)
    for index, barrier in ordering.barriers:
        if barrier.active is None or barrier.control.doubt or barrier.op in reported:
            continue
        absent = ~barrier.active if barrier.expected is None else barrier.expected & ~barrier.active
        present, missing = np.flatnonzero(barrier.active), np.flatnonzero(absent)
        splits_wave = np.isin(missing // wave, present // wave).any()
        is_by_wave = not (barrier.convergent or splits_wave)
        if not len(missing) or (is_by_wave and (balanced or _staggers(analysis, index, barrier))):
            continue
        reported.add(barrier.op)
        yield _divergent(analysis, barrier, barrier.active, absent)


def _divergent(
    analysis: Analysis, barrier: Barrier | Arrival, present: Mask, absent: Mask
) -> Problem:
    missing, wave = np.flatnonzero(absent), analysis.kernel.target.wave
    thread = int(missing[0])
    return Problem(
        Divergent(int(present.sum()), Threads.of(missing), barrier.iteration),
        barrier.op,
        "warning" if barrier.control.selected else "error",
        Witness((thread,), (thread // wave,), 0, 0, None, barrier.iteration),
        likeness=True,
        values=steering(analysis, barrier.control),
    )


def _staggers(analysis: Analysis, index: int, barrier: Barrier) -> bool:
    """Its waves take it only to run one barrier behind. Their last one then waits for no wave that
    has ended, so the others need not make up for it."""
    masks = (each.access.active for each in analysis.ordering.flights)
    guards_access = any(mask is not None and (mask == barrier.active).all() for mask in masks)
    later = (each for at, each in analysis.ordering.barriers if at > index)
    is_leading = not barrier.iteration and any(each.active is None for each in later)
    return is_leading and not guards_access


def _signalled_twice(analysis: Analysis, barriers: list[Barrier]) -> Iterator[Problem]:
    """The second signal would count for a wave that has not arrived."""
    if all(each.waits for each in barriers) or any(each.control.doubt for each in barriers):
        return
    size, pending = analysis.kernel.target.wave, dict[int, Barrier]()
    for barrier in barriers:
        active = barrier.active
        threads = np.arange(analysis.kernel.threads) if active is None else np.flatnonzero(active)
        for wave in np.unique(threads // size).tolist():
            if barrier.signals and wave in pending:
                fact = SignalledTwice(wave, barrier.iteration, pending[wave].op)
                yield Problem(fact, barrier.op, values=steering(analysis, barrier.control))
                return
            pending[wave] = barrier
            if barrier.waits:
                del pending[wave]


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
