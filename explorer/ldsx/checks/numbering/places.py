"""Where in a kernel an op is numbered: in which call and loops, and for which threads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ldsx.checks.numbering.terms import (
    Numbers,
    Term,
    fresh_seed,
    mix,
    numbers_of,
    seed_of,
    term,
)
from ldsx.ir.instr import BasicBlock, Variable
from ldsx.trace.values import Mask, Value


class Turn(NamedTuple):
    branch: Hashable
    edge: int = 0
    until: BasicBlock | None = None
    """Where all its ways meet again, if that is in its own region."""


Turns = Mapping[Turn, Value]
"""Those that threads may have come by, each with its branch's condition."""


Flags = frozenset[tuple[Variable, bool]]


class Frame:
    """One call of a function."""

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.seeds: dict[Hashable, Numbers] = defaultdict(fresh_seed)
        self.callees: dict[Hashable, Frame] = defaultdict(lambda: Frame(depth + 1))


class Place:
    def __init__(
        self, frame: Frame, depth: int, threads: Mask, turns: Turns, holds: Flags = frozenset()
    ) -> None:
        self.frame = frame
        self.depth = depth
        """How many loops are around it."""
        self.threads = threads
        """Those that may come here."""
        self.turns = turns
        self.holds = holds
        """Conditions that every way here has tested, with their outcomes."""

    def narrowed(self, threads: Mask, turns: Turns, holds: Flags = frozenset()) -> Place:
        return Place(self.frame, self.depth, threads, turns, holds)

    def seed(self, site: Hashable) -> Numbers:
        return self.frame.seeds[site]

    @cached_property
    def path(self) -> Numbers:
        """Threads with equal numbers come here together, or not at all."""
        numbers = mix(seed_of("path"), map(numbers_of, self.turns.values()))
        return np.broadcast_to(numbers, self.threads.shape)

    def own(self) -> Term:
        """A value that may be another in every thread, and on every trip."""
        threads = np.arange(len(self.threads), dtype=np.uint64)
        return term(mix(fresh_seed(), [threads]), self.depth)
