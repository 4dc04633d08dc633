"""Which op each dump of a pass log prints, and how that op stood just before.

A nested pass dumps only its own op, so the IR at any moment is a patchwork of dumps. Read
backwards, the same patchwork says what each pass of a `--mlir-print-ir-before-all` log made.
"""

from __future__ import annotations

import re
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate

from ldsx.syntax.passlog import SYMBOL, Dump, symbol_of

_OP = re.compile(r'"?(?:builtin\.)?([\w.]+)')
_CONTAINERS = ("module", "executable", "variant")
_NAMES = re.compile(r"[%^][\w$.-]+|^ +| loc\(.*", re.MULTILINE)
_NAMELESS = ("module", "")
_MOST_COMPARED = 64


@dataclass(eq=False)
class Print:
    """One op as one dump prints it: whole lines of the log."""

    log: str = field(repr=False)
    dump: Dump
    start: int
    end: int
    indent: int
    op: str
    symbol: str
    members: list[Slot] = field(default_factory=list)
    slot: Slot = field(init=False, repr=False)

    @property
    def text(self) -> str:
        return self.log[self.start : self.end]

    @property
    def is_container(self) -> bool:
        return self.op.endswith(_CONTAINERS)

    @cached_property
    def by_symbol(self) -> dict[str, Slot]:
        return {slot.prints[0].symbol: slot for slot in self.members if slot.prints[0].symbol}

    @cached_property
    def head(self) -> str:
        return _NAMES.sub("", self.log[self.start : self.log.find("\n", self.start)])

    @cached_property
    def shapes(self) -> frozenset[str]:
        return frozenset(_NAMES.sub("", self.text).split("\n"))

    def walk(self) -> Iterator[Print]:
        """What this very dump prints inside it."""
        for slot in self.members:
            yield slot.prints[0]
            yield from slot.prints[0].walk()


class Slot:
    """An op's place in its module, and each print of it until that module is printed again."""

    def __init__(self, owner: Print | None, time: int, first: Print) -> None:
        self.owner, self.is_retired = owner, False
        self.times: list[int] = []
        self.prints: list[Print] = []
        self.add(time, first)

    def add(self, time: int, printed: Print) -> None:
        self.times.append(time)
        self.prints.append(printed)
        printed.slot = self

    def before(self, time: int) -> Print:
        return self.prints[max(0, bisect_left(self.times, time) - 1)]

    @property
    def is_live(self) -> bool:
        owner = self.owner
        return (
            owner.slot.prints[-1] is owner and owner.slot.is_live if owner else not self.is_retired
        )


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
        self._roots: list[Slot] = []
        self._roots_by_symbol: dict[str, list[Slot]] = defaultdict(list)
        self._namesakes: dict[Hashable, int] = {}
        self._served: Counter[Hashable] = Counter()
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
        op = "LLVM IR" if dump.is_llvm_ir else dump.root
        new = Print(self._log, dump, dump.root_start, dump.root_end, 0, op, dump.symbol)
        key = op, dump.symbol
        known = [slot for slot in self._slots[key] if slot.is_live]
        self._slots[key] = known.copy()  # it may hold a namesake, which is no earlier print of it
        self._read_members(new, time)
        related = [slot for slot in known if key != _NAMELESS or _share(slot.prints[-1], new)]
        parts = self._adopt(new) if not related or related[0].owner is None else {}
        if choices := related or (() if parts else known):
            slot = self._likeliest(choices, new, time) if choices[1:] else choices[0]
            slot.add(time, new)
            return Entry(time, new, slot.prints[-2])
        strays = [root for root in self._roots if not root.is_retired] if key == _NAMELESS else []
        strays = [root for root in strays if root.prints[0].symbol and (parts or not known)]
        for root in strays:
            root.is_retired = True
        slot = Slot(None, time, new)
        self._slots[key].append(slot)
        self._roots.append(slot)
        self._roots_by_symbol[new.symbol].append(slot)
        return Entry(time, new, None, parts, tuple(root.prints[-1] for root in strays))

    @cached_property
    def _kinds(self) -> list[tuple[tuple[int, str, str], str, bool]]:
        """For each dump, its op between two prints of the top module, and its pass."""
        stretches = accumulate((dump.root, dump.symbol) == _NAMELESS for dump in self._dumps)
        return [
            ((stretch, dump.root, dump.symbol), dump.pass_name, dump.before)
            for stretch, dump in zip(stretches, self._dumps, strict=True)
        ]

    @cached_property
    def _totals(self) -> Counter[Hashable]:
        return Counter(self._kinds)

    def _likeliest(self, slots: Sequence[Slot], new: Print, time: int) -> Slot:
        """Outlining gives kernels of one name in several modules, and a dump does not say which.

        All of them go through the same passes, so each has an equal share of a pass's dumps.
        """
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

    def _read_members(self, module: Print, time: int) -> None:
        if not module.is_container:
            return
        indent, log = module.indent + 2, self._log
        spans: list[list[int]] = []
        for line in _lines_at(indent).finditer(log, module.start, module.end):
            if line[1] not in "}^":
                spans.append([line.start() + 1, line.end() + 1, line.end() + 1])
            elif spans:
                spans[-1][2] = line.end() + 1
        for start, head_end, end in spans:
            if op := _OP.match(log, start + indent):
                symbol = symbol_of(log, start + indent, head_end, end)
                member = Print(log, module.dump, start, end, indent, op[1], symbol)
                module.members.append(slot := Slot(module, time, member))
                self._slots[op[1], symbol].append(slot)
                self._read_members(member, time)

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


def symbols_in(text: str) -> list[str]:
    return list(dict.fromkeys(SYMBOL.findall(text)))


@cache
def _lines_at(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n{' ' * indent}(\S).*")


def _share(one: Print, other: Print) -> bool:
    """A module with no name is known by its members."""
    return not one.by_symbol.keys().isdisjoint(other.by_symbol)


def _may_be(old: Print, new: Print) -> bool:
    if not old.symbol:
        return old.op == new.op and _share(old, new)
    return old.op.rpartition(".")[2] == new.op.rpartition(".")[2]  # func.func becomes llvm.func


def _path(slot: Slot) -> tuple[str, ...]:
    """The names of the ops around it, which outlast a new print of those."""
    return (*_path(slot.owner.slot), slot.owner.symbol) if slot.owner else ()
