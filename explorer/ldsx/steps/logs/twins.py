"""A guess at which of several namesakes a dump prints. It is the only guesswork about logs' ops.

Outlining gives kernels of one name in several modules, and a dump does not say which it shows.
All of them go through the same passes, so each gets an equal share of a pass's dumps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import accumulate

from ldsx.steps.logs.prints import NAMELESS, Print, Slot
from ldsx.syntax.passlog import Dump

_MOST_COMPARED = 64


class Twins:
    def __init__(self, dumps: Sequence[Dump]) -> None:
        self._dumps = dumps
        self._namesakes: dict[Hashable, int] = {}
        self._served: Counter[Hashable] = Counter()

    @cached_property
    def _kinds(self) -> list[tuple[tuple[int, str, str], str, bool]]:
        """For each dump, its op between two prints of the top module, and its pass."""
        stretches = accumulate((dump.root, dump.symbol) == NAMELESS for dump in self._dumps)
        return [
            ((stretch, dump.root, dump.symbol), dump.pass_name, dump.before)
            for stretch, dump in zip(stretches, self._dumps, strict=True)
        ]

    @cached_property
    def _totals(self) -> Counter[Hashable]:
        return Counter(self._kinds)

    def likeliest(self, slots: Sequence[Slot], new: Print, time: int) -> Slot:
        kind = self._kinds[time]
        share, left = divmod(self._totals[kind], self._namesakes.setdefault(kind[0], len(slots)))
        due = [slot for slot in slots if left or self._served[kind, _path(slot)] < share]

        def likeness(slot: Slot) -> tuple[bool, float, int]:
            old = slot.prints[-1]
            shared = len(old.shapes & new.shapes) / len(old.shapes | new.shapes)
            return old.head == new.head, shared, slot.times[-1]

        # Of twins, the one whose turn it is: the one last printed, else the next in order.
        in_turn = (due or slots)[:: -1 if self._dumps[0].start > self._dumps[-1].start else 1]
        slot = max(in_turn[:_MOST_COMPARED], key=likeness)
        self._served[kind, _path(slot)] += 1
        return slot


def _path(slot: Slot) -> tuple[str, ...]:
    """The names of the ops around it, which outlast a new print of those."""
    return (*_path(slot.owner.slot), slot.owner.symbol) if slot.owner else ()
