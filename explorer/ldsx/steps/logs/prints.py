"""The ops that a log prints, and each one's place in its module."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ldsx.syntax.mlir.printed import is_container
from ldsx.syntax.passlog import Dump

NAMELESS = ("module", "")
"""The op and symbol of a top module."""
_NAMES = re.compile(r"[%^][\w$.-]+|^ +| loc\(.*", re.MULTILINE)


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
        return is_container(self.op)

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

    def __init__(self, owner: Print | None) -> None:
        self.owner, self.is_retired = owner, False
        self.times: list[int] = []
        self.prints: list[Print] = []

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
