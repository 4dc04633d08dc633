"""`divergent-barrier`: a barrier that only some threads reach."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ldsx.base.findings import Severity, Witness
from ldsx.checks import wording
from ldsx.checks.problems import Problem
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis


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
        message = (
            f"only {len(present)} of {len(present) + len(missing)} threads reach this barrier"
            f"{wording.iteration_phrase(barrier.iteration)}"
            f"{wording.samples_phrase(analysis, barrier.control)}: "
            f"{wording.threads_phrase(missing)} {'does' if len(missing) == 1 else 'do'} not"
        )
        thread = int(missing[0])
        witness = Witness((thread,), (thread // wave,), 0, 0, None, barrier.iteration)
        severity: Severity = "warning" if barrier.control.selected else "error"
        yield Problem(
            "divergent-barrier", barrier.op, message, (), severity, witness, likeness=True
        )


def _never_signalled(analysis: Analysis) -> Iterator[Problem]:
    """The second half of a split workgroup barrier, with no first half before it."""
    signalled = False
    for _, barrier in analysis.ordering.barriers:
        if barrier.control.doubt or barrier.active is not None:
            return
        if not (barrier.signals or signalled or analysis.opaque):
            when = wording.iteration_phrase(barrier.iteration)
            message = f"every wave waits here{when} for a barrier that none of them has signalled"
            yield Problem("divergent-barrier", barrier.op, message)
            return
        signalled = not barrier.waits
