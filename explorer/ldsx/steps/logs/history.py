"""Which op each dump of a pass log prints, and how that op stood just before.

A nested pass dumps only its own op, so the IR at any moment is a patchwork of dumps. Read
backwards, the same patchwork says what each pass of a `--mlir-print-ir-before-all` log made.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ldsx.steps.logs.prints import NAMELESS, Print, Slot
from ldsx.steps.logs.twins import Twins
from ldsx.syntax.mlir.printed import PrintedOp, members_of
from ldsx.syntax.passlog import Dump


@dataclass(frozen=True, slots=True)
class Entry:
    """A dump's op, and what the dumps before it in the history say of that op."""

    time: int
    printed: Print
    earlier: Print | None = None
    parts: dict[Print, Print] = field(default_factory=dict)
    """With no earlier print of the whole: its members that have one."""
    strays: tuple[Print, ...] = ()
    """Beside `parts`: earlier prints of members that it does not have."""


class History:
    """Dumps in the order given, each placed when first asked for."""

    def __init__(self, log: str, dumps: Sequence[Dump]) -> None:
        self._log, self._dumps = log, dumps
        self._entries: list[Entry | None] = []
        self._slots: dict[tuple[str, str], list[Slot]] = defaultdict(list)
        self._named_roots: list[Slot] = []
        self._roots_by_symbol: dict[str, list[Slot]] = defaultdict(list)
        self._twins = Twins(dumps)
        self._lock = threading.Lock()

    def entry(self, time: int) -> Entry | None:
        """None for a dump that is cut off."""
        with self._lock:
            for at in range(len(self._entries), time + 1):
                self._entries.append(None if self._dumps[at].cut_off else self._place(at))
        return self._entries[time]

    def sibling(self, entry: Entry, symbol: str) -> Print | None:
        """The op that a symbol names in the entry's own module, as it then stood."""
        if owner := entry.printed.slot.owner:
            slot = owner.by_symbol.get(symbol)
        else:
            roots = reversed(self._roots_by_symbol.get(symbol, ()))
            slot = next((root for root in roots if root.times[0] < entry.time), None)
        return slot.before(entry.time) if slot else None

    def _place(self, time: int) -> Entry:
        dump = self._dumps[time]
        key = dump.printed.name, dump.symbol
        known = [slot for slot in self._slots[key] if slot.is_live]
        self._slots[key] = known.copy()  # it may hold a namesake, which is no earlier print of it
        new = self._print(dump, dump.printed, time)
        # Of containers with one name, such as IREE's variants, the members tell which is meant.
        related = [slot for slot in known if _share(slot.prints[-1], new)]
        related = related or ([] if key == NAMELESS else known)
        parts = self._adopt(new) if not related or related[0].owner is None else {}
        if choices := related or (() if parts else known):
            slot = self._twins.likeliest(choices, new, time) if choices[1:] else choices[0]
            slot.add(time, new)
            return Entry(time, new, slot.prints[-2])
        strays: list[Slot] = []
        if key == NAMELESS and (parts or not known):
            strays, self._named_roots = [s for s in self._named_roots if not s.is_retired], []
        for root in strays:
            root.is_retired = True
        slot = Slot(None)
        slot.add(time, new)
        self._slots[key].append(slot)
        self._named_roots += [slot] if new.symbol else []
        self._roots_by_symbol[new.symbol].append(slot)
        return Entry(time, new, None, parts, tuple(root.prints[-1] for root in strays))

    def _print(self, dump: Dump, op: PrintedOp, time: int) -> Print:
        printed = Print(self._log, dump, *op)
        for inner in members_of(self._log, op):
            self._slots[inner.name, inner.symbol].append(slot := Slot(printed))
            slot.add(time, self._print(dump, inner, time))
            printed.members.append(slot)
        return printed

    def _adopt(self, module: Print) -> dict[Print, Print]:
        """Pair its members with ops that were printed with nothing known around them."""
        parts = {}
        pending = [slot.prints[0] for slot in reversed(module.members)]
        while pending:
            member = pending.pop()
            roots = self._roots_by_symbol.get(member.symbol, ())
            alike = (r for r in roots if not r.is_retired and _may_be(r.prints[-1], member))
            if root := next(alike, None):
                root.is_retired, parts[member] = True, root.prints[-1]
            else:
                pending += [slot.prints[0] for slot in reversed(member.members)]
        return parts


def _share(one: Print, other: Print) -> bool:
    """A module with no name is known by its members."""
    return not one.by_symbol.keys().isdisjoint(other.by_symbol)


def _may_be(old: Print, new: Print) -> bool:
    if not old.symbol:
        return old.op == new.op and _share(old, new)
    return old.op.rpartition(".")[2] == new.op.rpartition(".")[2]  # func.func becomes llvm.func
