"""The symbols for a kernel's arguments and for its grid, and what is assumed of them."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ldsx.base.assumptions import Condition, names_in, parse_assumption
from ldsx.ir.integers import PREDICATES, wrap
from ldsx.ir.rows import Opcode
from ldsx.kernels.kernel import Kernel
from ldsx.prove.expressions.algebra import apply, compare, narrowed, truth, zero_extended
from ldsx.prove.expressions.logic import both
from ldsx.prove.expressions.terms import UNIFORM, Symbol, Term, Terms, limits
from ldsx.syntax.types import MemRef, Scalar
from ldsx.trace.scenario import Scenario

_MOST_THREADS = (1 << 31) - 1
"""Along one axis of the grid."""
_LAST_ADDRESS = (1 << 47) - 1
"""Of a process. The window onto LDS lies above it."""
_OF_DATA: tuple[Opcode, ...] = "access", "convert"
_MOST_ALTERNATIVES = 12


def _choices(condition: Condition, name: str) -> list[int]:
    """The constants that a condition sets a name equal to."""
    match condition:
        case "eq", own, int(number) if own == name:
            return [number]
        case "and" | "or" | "ne", a, b:
            return list(dict.fromkeys(_choices(a, name) + _choices(b, name)))
    return []


def as_written(symbol: Term) -> Term:
    """The number that a requirement or an assumption means: narrow data counts as unsigned."""
    is_unsigned = symbol.bits < (2 if symbol.symbol.kind == "argument" else 32)
    return zero_extended(symbol, symbol.bits) if is_unsigned else symbol


class Arguments:
    def __init__(self, table: Terms, kernel: Kernel, scenario: Scenario, needed: set[str]) -> None:
        """`needed` names the values that bear on LDS."""
        self._table, self._scenario = table, scenario
        parameters = (kernel.host or kernel.body).signature.parameters
        assumed = [each for text in kernel.options.assume for each in parse_assumption(text)]
        self._types = {each.name[1:]: each.type for each in parameters}
        self._pointers = kernel.body.addresses_as_numbers
        self.symbols: dict[str, Term] = {}
        self.asked: set[str] = set()
        """Those that the kernel reads."""
        loaded = (
            {
                v.name[1:]
                for b in kernel.bodies
                for op in _OF_DATA
                for i in b.having(op)
                for v in i.results
            }
            if assumed
            else set()
        )
        self._of_data = [each for each in assumed if loaded.intersection(names_in(each))]
        self._of_launch = [each for each in assumed if each not in self._of_data]
        self.alternatives: dict[str, list[int]] = {}
        """The few constants that an argument is assumed to be one of. Each gets its own paths."""
        for each in self._of_launch:
            named = {name: _choices(each, name) for name in names_in(each) if name in needed}
            ways = max((len(numbers) for numbers in named.values()), default=1)
            if ways * math.prod(map(len, self.alternatives.values())) <= _MOST_ALTERNATIVES:
                self.alternatives |= {name: own for name, own in named.items() if len(own) > 1}

    def named(self, name: str, bits: int = 64) -> Term:
        if (pinned := self._scenario.pinned.get(f"%{name}")) is not None:
            return self._table.constant(wrap(pinned, bits))
        if name not in self.symbols:
            self.symbols[name] = self._make(name, bits)
        symbol = self.symbols[name]
        # A struct's field may be read at several widths.
        return (
            narrowed(symbol, bits) if bits <= symbol.bits else self.named(f"{name}.i{bits}", bits)
        )

    def _make(self, name: str, bits: int) -> Term:
        what, _, axis = name.rpartition(".")
        about, (low, high) = Symbol("argument", name), limits(bits)
        is_grid = what in ("block_id", "grid_dim") and axis in ("x", "y", "z")
        if is_grid:
            grid, number = self._scenario.grid, "xyz".index(axis)
            size = grid[number] if grid else _MOST_THREADS // self._scenario.block[number]
            low, high = (0, size - 1) if what == "block_id" else (1, size)
        elif isinstance(self._types.get(what), MemRef):
            low = 0
        elif name in self._pointers:
            low, high = 0, _LAST_ADDRESS
        symbol = self._table.symbol(name, about, bits, UNIFORM, (low, high, -1))
        if is_grid and what == "block_id" and not self._scenario.grid:
            symbol.symbol.axiom = compare("slt", symbol, self.named(f"grid_dim.{axis}"))
        return symbol

    def assumed(self) -> list[Term]:
        return [truth(self._term(each, {})) for each in self._of_launch]

    def assumed_of(self, name: str, loaded: Term) -> Term | None:
        """What holds of a value each time that it is loaded."""
        own = [each for each in self._of_data if name in names_in(each)]
        return both(*(truth(self._term(each, {name: loaded})) for each in own)) if own else None

    def _term(self, condition: Condition, loaded: Mapping[str, Term]) -> Term:
        if isinstance(condition, int):
            return self._table.constant(condition)
        if isinstance(condition, str):
            if (pinned := self._scenario.pinned.get(f"%{condition}")) is not None:
                return self._table.constant(pinned)
            if not (symbol := loaded.get(condition)):
                type = self._types.get(condition)
                self.named(condition, min(type.bits, 64) if isinstance(type, Scalar) else 64)
                symbol = self.symbols[condition]
            return as_written(symbol)
        name, a, b = condition[0], *(self._term(each, loaded) for each in condition[1:])
        return compare(name, a, b) if name in PREDICATES else apply(name, [a, b], 64)
