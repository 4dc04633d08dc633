"""Expressions over what only a launch knows: arguments, workgroup ids, trip counts and data.

Threads stay concrete: a constant holds one number, or one for each thread. Equal expressions are
one object, and a value of `bits` bits is held sign-extended, as in `ir.integers`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.integers import Number, wrap

UNIFORM, BY_LANE, BY_WAVE, BY_THREAD = range(4)
"""What a value may differ by. The last is both of the others."""


MOST_WORK = 400_000
_BYTES_FOR_A_TERM, _MOST_SETS = 1024, 4096


class GaveUpError(Exception):
    """A proof cannot go on. The argument says why, as a clause."""


Source = Literal["argument", "data", "shared", "trip", "unknown", "fixed"]


@dataclass(slots=True, eq=False)
class Symbol:
    kind: Source
    """Any value of an `argument` or of `data` from global memory can really occur. That is
    less sure of what is `shared` through LDS, and an `unknown` follows from other values in a way
    that is not kept. A `fixed` one is an address or a float that is never computed with."""
    name: str | None = None
    source: Instr | None = None
    number: int = -1
    """Its place among those that its path has made; -1 for an argument."""
    private: bool = False
    """It belongs to one trip of a summarised loop, and each thread may be on another."""
    address: Term | None = None
    """Where it was loaded from. Threads that agree on that agree on it."""
    stems: frozenset[Term] = frozenset()
    """For a result that ldsx does not compute: the addresses and symbols that it comes from."""
    axiom: Term | None = None
    """A condition that always holds of it."""
    definition: Term | None = None
    """For a flag, the condition that it stands for."""


class Term:
    __slots__ = (
        "args", "bits", "data", "high", "low", "ones", "op", "serial", "support", "table", "varies",
    )  # fmt: skip

    def __init__(
        self, table: Terms, op: str, args: tuple[Term, ...], data: Any, bits: int, span: Span
    ) -> None:
        self.table, self.op, self.args, self.bits = table, op, args, bits
        self.data = data
        """A constant's `Number`, a symbol's `Symbol`, or a sum's coefficients."""
        self.low, self.high, ones = span
        self.ones: int = ones & (1 << self.high.bit_length()) - 1 if self.low >= 0 else ones
        """The bits that may be set."""
        self.serial = table.count()
        self.varies = UNIFORM
        self.support = 0
        """A bit for each of its symbols. As sets, these would take most of the memory."""
        for each in args:
            self.varies |= each.varies
            self.support |= each.support

    def __repr__(self) -> str:
        if self.op == "symbol":
            return self.symbol.name or f"{self.symbol.kind}{self.symbol.number}"
        if self.op == "constant":
            return str(self.data) if self.is_number else f"<{self.low}..{self.high}>"
        return f"{self.op}{self.bits}{self.args}{self.data or ''}"

    @property
    def symbols(self) -> frozenset[Term]:
        return self.table.symbols_in(self.support)

    @property
    def symbol(self) -> Symbol:
        assert isinstance(self.data, Symbol)
        return self.data

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_number(self) -> bool:
        """A constant that all threads share."""
        return self.op == "constant" and not self.varies

    @property
    def zeros(self) -> int:
        """How many of its lowest bits are surely 0."""
        return (self.ones & -self.ones).bit_length() - 1 if self.ones else 64

    @property
    def is_exact_sum(self) -> bool:
        """A sum that never wraps."""
        return self.op == "sum" and (self.low, self.high) != limits(self.bits)

    def parts(self) -> Iterator[tuple[Term, int]]:
        """A sum's terms with their coefficients. The first is its constant."""
        return zip(self.args, self.data, strict=True)


Span = tuple[int, int, int]
"""The least value, the greatest, and the bits that may be set."""


def limits(bits: int) -> tuple[int, int]:
    return -(1 << bits - 1), (1 << bits - 1) - 1


def fitted(low: int, high: int, ones: int, bits: int) -> Span:
    least, most = limits(bits)
    return (low, high, ones) if least <= low and high <= most else (least, most, ones | least)


def variation(number: Any, wave: int) -> int:
    """What a number, or an array with one for each thread, differs by."""
    if not getattr(number, "ndim", 0):
        return UNIFORM
    threads = np.arange(len(number))
    by_lane, by_wave = (
        (number != number[like]).any() for like in (threads & -wave, threads % wave)
    )
    return BY_LANE * bool(by_lane) | BY_WAVE * bool(by_wave)


class Terms:
    """Makes each term once."""

    def __init__(self, threads: int, wave: int) -> None:
        self.threads, self.wave = threads, wave
        self.work = 0
        self.memo: dict[Hashable, Term] = {}
        self._made = 0
        self._symbols: list[Term] = []
        self._sets: dict[int, frozenset[Term]] = {}
        self.false, self.true = self.constant(0), self.constant(-1)

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MOST_WORK:
            raise GaveUpError("its expressions grow too large")

    def symbols_in(self, support: int) -> frozenset[Term]:
        if (found := self._sets.get(support)) is None:
            if len(self._sets) > _MOST_SETS:
                self._sets.clear()
            bits = map("1".__eq__, reversed(f"{support:b}"))
            found = self._sets[support] = frozenset(compress(self._symbols, bits))
        return found

    def count(self) -> int:
        self._made += 1
        self.spend(1)
        return self._made

    def constant(self, number: Number) -> Term:
        key = number if isinstance(number, int) else number.tobytes()
        if found := self.memo.get(key):
            return found
        if isinstance(number, int):
            found = Term(self, "constant", (), number, 64, (number, number, number))
        elif (low := int(number.min())) == (high := int(number.max())):
            found = self.constant(low)
        else:
            span = low, high, int(np.bitwise_or.reduce(number))
            self.spend(number.nbytes // _BYTES_FOR_A_TERM)
            assert isinstance(key, bytes)  # they double as the array's, which halves the memory
            found = Term(self, "constant", (), np.frombuffer(key, number.dtype), 64, span)
            found.varies = variation(number, self.wave)
        self.memo[key] = found
        return found

    def symbol(
        self, key: Hashable, about: Symbol, bits: int, varies: int, span: Span | None = None
    ) -> Term:
        if not (found := self.memo.get(key := ("symbol", key))):
            found = Term(self, "symbol", (), about, bits, span or (*limits(bits), -1))
            found.varies, found.support = varies, 1 << len(self._symbols)
            self._symbols.append(found)
            self.memo[key] = found
        return found

    def node(
        self, op: str, args: tuple[Term, ...], bits: int, span: Span, data: Any = None
    ) -> Term:
        if span[0] == span[1]:
            return self.constant(span[0])
        key = op, args, bits, data
        return self.memo.get(key) or self.memo.setdefault(
            key, Term(self, op, args, data, bits, span)
        )

    def sum(self, parts: Iterable[tuple[Term, int]], bits: int = 64) -> Term:
        """Terms times their coefficients, added and wrapped. Sums within it are taken apart."""
        offset: Any = 0
        weights: dict[Term, int] = {}
        todo = list(parts)
        while todo:
            term, weight = todo.pop()
            if term.op == "constant":
                offset = offset + term.data * wrap(weight, 64)
                offset = wrap(offset, 64) if isinstance(offset, int) else offset
            elif term.op == "sum" and (term.bits >= bits or term.is_exact_sum):
                todo += ((inner, weight * factor) for inner, factor in term.parts())
            else:
                weights[term] = weights.get(term, 0) + weight
        constant = self.constant(wrap(offset, bits))
        kept = [(t, w) for t, weight in weights.items() if (w := wrap(weight, bits))]
        if not kept:
            return constant
        kept.sort(key=lambda each: each[0].serial)
        low, high, lowest = constant.low, constant.high, constant.ones
        for term, weight in kept:
            ends = term.low * weight, term.high * weight
            low, high, lowest = low + min(ends), high + max(ends), lowest | weight << term.zeros
        span = fitted(low, high, -(lowest & -lowest), bits)
        if span[:2] == (low, high):
            if len(kept) == 1 and kept[0][1] == 1 and constant is self.false:
                return kept[0][0]
            bits = 64  # it never wraps, so it is the same term at any width
        terms, weighting = zip((constant, 1), *kept, strict=True)
        return self.node("sum", terms, bits, span, weighting)


def is_lost(term: Term) -> bool:
    """It rests on a value that ldsx does not trace back to the kernel's inputs."""
    return any(each.symbol.kind in ("unknown", "shared") for each in term.symbols)


def subterms(*roots: Term) -> Iterator[Term]:
    """Each once, after its arguments."""
    seen: set[Term] = set()
    todo = [(root, False) for root in roots]
    while todo:
        term, is_ready = todo.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            todo += ((term, True), *((each, False) for each in term.args))
