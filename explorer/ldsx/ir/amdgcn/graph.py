"""The values of a lifted kernel, as a graph in which equal expressions are one node.

A node belongs where its last operand does, so what no trip of a loop changes lies outside it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import permutations

from ldsx.ir.amdgcn.rows import UNREAD_FLAG, Unset
from ldsx.ir.integers import FUNCTIONS, PREDICATES, wrap
from ldsx.ir.payloads import Arithmetic, Constant, Conversion, Position, Produces
from ldsx.syntax.amdgcn.operands import VGPR
from ldsx.syntax.ops import Op
from ldsx.syntax.types import Scalar, Vector

PHI = "phi"
"""The row of a node whose operands come from its block's predecessors, in their order."""
WORD_ONES = (1 << 32) - 1
_COMMUTING = frozenset("add mul and or xor smin smax umin umax smulhi umulhi".split())
_ROW_NAMES = {name: f"llvm.{name}" for name in "add sub mul and or xor shl lshr ashr".split()}
_DEEPEST_NARROWING = 6


@cache
def integer_type(bits: int) -> Scalar:
    return Scalar(f"i{bits}", bits)


@cache
def words_type(count: int) -> Scalar | Vector:
    return integer_type(32) if count == 1 else Vector((count,), integer_type(32))


class Node:
    """Its operators are the hardware's: a shift takes the low bits of its count, and `>>` shifts
    in zeros."""

    __slots__ = (
        "bits", "constant", "graph", "lanes", "name", "ones", "op", "operands",
        "payload", "position", "row", "uniform",
    )  # fmt: skip

    def __init__(
        self, graph: Graph, row: str, payload: object, operands: tuple[Node, ...], bits: int
    ) -> None:
        self.graph, self.op = graph, graph.op
        self.row = row
        """The name of the op that it becomes."""
        self.payload, self.operands, self.bits = payload, operands, bits
        self.name: str | None = None
        """Tells it from others of the same row and payload. An argument has its own."""
        self.constant: int | None = None
        self.ones = (1 << bits) - 1
        """The bits that may be set."""
        self.lanes: tuple[int, int] | None = None
        """For a word that holds a lane mask: that mask, and which 32 lanes."""
        position, uniform = 0, True
        for each in operands:
            position, uniform = max(position, each.position), uniform and each.uniform
        self.position: int = position
        """The instruction after which it can be computed, counted in the order of the blocks."""
        self.uniform: bool = uniform
        """All lanes of a wave have the same value."""

    @property
    def function(self) -> str | None:
        return self.payload.function if isinstance(self.payload, Arithmetic) else None

    def apply(self, function: str, *others: Node | int) -> Node:
        graph = self.graph
        rest = [graph.number(n, self.bits) if isinstance(n, int) else n for n in others]
        return graph.integer(function, self, *rest)

    def __add__(self, other: Node | int) -> Node:
        return self.apply("add", other)

    def __sub__(self, other: Node | int) -> Node:
        return self.apply("sub", other)

    def __mul__(self, other: Node | int) -> Node:
        return self.apply("mul", other)

    def __and__(self, other: Node | int) -> Node:
        return self.apply("and", other)

    def __or__(self, other: Node | int) -> Node:
        return self.apply("or", other)

    def __xor__(self, other: Node | int) -> Node:
        return self.apply("xor", other)

    def __invert__(self) -> Node:
        return self.apply("xor", -1)

    def __lshift__(self, by: Node | int) -> Node:
        return self._shifted("shl", by)

    def __rshift__(self, by: Node | int) -> Node:
        return self._shifted("lshr", by)

    def ashr(self, by: Node | int) -> Node:
        return self._shifted("ashr", by)

    def _shifted(self, function: str, by: Node | int) -> Node:
        by = by & self.bits - 1
        return self.apply(function, by if isinstance(by, int) else by.resized(self.bits))

    def signed(self, bits: int) -> Node:
        """Its low bits, with their sign extended."""
        if not self.ones >> bits - 1 & 1:
            return self & (1 << bits) - 1
        return (self << self.bits - bits).ashr(self.bits - bits)

    def resized(self, bits: int, signed: bool = False) -> Node:
        return self.graph.resized(self, bits, signed)

    def half(self, which: int) -> Node:
        """The low or the high word of 64 bits."""
        return (self >> 32 * which).resized(32)

    def below(self, high: Node) -> Node:
        """The 64 bits of which this is the low word."""
        return self.resized(64) | high.resized(64) << 32

    def compare(self, predicate: str, other: Node | int) -> Node:
        second = self.graph.number(other, self.bits) if isinstance(other, int) else other
        return self.graph.compare(predicate, self, second)

    def choose(self, a: Node, b: Node) -> Node:
        return self.graph.select(self, a, b)


class Graph:
    def __init__(self, op: Op, uncorrected: set[Op]) -> None:
        """The `uncorrected` instructions estimate a quotient that nothing puts right."""
        self.uncorrected = uncorrected
        self.op = op
        """The instruction that is being lifted."""
        self.estimates: dict[Op, Node] = {}
        """The remainder of each division whose estimate was taken for the quotient."""
        self._corrections: dict[Node, set[Op]] = defaultdict(set)
        """The instructions that hold a remainder against its divisor."""
        self.flags: dict[int, Node] = {}
        """By position, an instruction's unknown condition. Both words of its mask have the same."""
        self._nodes: dict[object, Node] = {}
        self.undefined = self.node("llvm.mlir.undef", None, (), 32)
        self.unfollowed = self.unread("data that ldsx does not follow")

    def node(
        self,
        row: str,
        payload: object,
        operands: tuple[Node, ...] = (),
        bits: int = 32,
        uniform: bool | None = None,
        name: str | None = None,
    ) -> Node:
        key = row, payload, operands, name
        if (found := self._nodes.get(key)) is None:
            found = self._nodes[key] = Node(self, row, payload, operands, bits)
            found.name = name
            found.uniform = found.uniform if uniform is None else uniform
        return found

    def number(self, value: int, bits: int = 32) -> Node:
        if (found := self._nodes.get((value, bits))) is None:
            if (wrapped := wrap(value, bits)) != value:
                return self.number(wrapped, bits)
            payload = Constant(integer_type(bits), (value,))
            found = self._nodes[value, bits] = Node(self, "llvm.mlir.constant", payload, (), bits)
            found.constant, found.ones = value, value & found.ones
        return found

    def unread(
        self, reason: str, bits: int = 32, uniform: bool = False, inputs: Iterable[Node] = ()
    ) -> Node:
        """A value of which nothing is known but its inputs. `reason` is a noun phrase."""
        inputs = tuple(each for each in inputs if each.operands or each.row == PHI)
        node = Node(self, UNREAD_FLAG.names if bits == 1 else "amdgcn.unread", reason, inputs, bits)
        node.uniform = uniform
        return node

    def unset(self, register: int, is_zero: bool = False) -> Node:
        """What a register holds before anything has written it."""
        return self.node("amdgcn.unset", Unset(register, is_zero), uniform=register < VGPR)

    def as_bits(self, word: Node) -> Node:
        """A word to compute with, although it may be unset."""
        unset = word.payload
        return self.unset(unset.register, True) if isinstance(unset, Unset) else word

    def wrong_estimates(self) -> set[Op]:
        """An estimate may be 2 short, so it takes two corrections."""
        return {op for op, rest in self.estimates.items() if len(self._corrections[rest]) < 2}

    def integer(self, function: str, *operands: Node) -> Node:
        if function == "umin" and (rest := _remainder_among(*operands)):
            self._corrections[rest].add(self.op)
            return rest
        if (found := self._nodes.get((function, operands))) is None:
            found = self._nodes[function, operands] = self._integer(function, operands)
        return found

    def _integer(self, function: str, operands: tuple[Node, ...]) -> Node:
        a, b, bits = operands[0], operands[-1], operands[0].bits
        if all(each.constant is not None for each in operands):
            value = FUNCTIONS[function][1](*(each.constant for each in operands), bits)
            return self.number(int(value), bits)
        if function in _COMMUTING and a.constant is not None:
            return self.integer(function, b, a)
        if len(operands) == 2 and (simpler := self._simplified(function, a, b)):
            return simpler
        row = _ROW_NAMES.get(function, "llvm.add")
        node = Node(self, row, Arithmetic(function, integer_type(bits)), operands, bits)
        node.ones &= _possible_ones(function, a, b)
        return node if node.ones else self.number(0, bits)

    def _simplified(self, function: str, a: Node, b: Node) -> Node | None:
        by, every = b.constant, (1 << a.bits) - 1
        if a is b and function in ("and", "or", "xor", "sub"):
            return a if function in ("and", "or") else self.number(0, a.bits)
        if function in ("sub", "smax") and (whole := _put_together(function, a, b)):
            return whole
        if by is None:
            return None
        if not by and function in ("add", "sub", "or", "xor", "shl", "lshr", "ashr"):
            return a
        inner = a.operands[-1].constant if a.function and len(a.operands) == 2 else None
        if function == "sub":
            return a + -by
        if function == "mul" and by in (0, 1):
            return a if by else b
        if function == "or" and not a.ones & ~by:
            return b
        if function == "and" and not a.ones & ~by:
            return a
        if function == a.function and inner is not None and function in ("add", "and", "xor"):
            return a.operands[0].apply(function, b.apply(function, inner))
        if function == "lshr" and a.function == "shl" and by == inner:
            return a.operands[0] & every >> by
        if function == "and" and a.function == "lshr" and inner is not None:
            if (narrower := _narrowed(a.operands[0], by << inner)) is not a.operands[0]:
                return narrower >> inner & b
        if function == "and" and a.function == "shl" and inner is not None:
            if (narrower := _narrowed(a.operands[0], (by & every) >> inner)) is not a.operands[0]:
                return narrower << inner & b
        shifted = {"shl": every >> by, "lshr": every << by} if 0 <= by < a.bits else {}
        wanted = by if function == "and" else shifted.get(function)
        if wanted is not None and (narrower := _narrowed(a, wanted)) is not a:
            return self.integer(function, narrower, b)
        return None

    def resized(self, value: Node, bits: int, signed: bool = False) -> Node:
        if value.bits == bits:
            return value
        if value.constant is not None:
            return self.number(value.constant if signed else value.ones, bits)
        if bits < value.bits and (low := self._low_part(_narrowed(value, (1 << bits) - 1), bits)):
            return low
        signed = signed and bits > value.bits and bool(value.ones >> value.bits - 1)
        conversion = Conversion(integer_type(value.bits), integer_type(bits), signed)
        node = self.node("llvm.sext" if signed else "llvm.zext", conversion, (value,), bits)
        node.ones &= -1 if signed else value.ones
        return node

    def _low_part(self, value: Node, bits: int, depth: int = 0) -> Node | None:
        """Without the wide arithmetic, so that an unknown high word does not matter."""
        if value.constant is not None:
            return self.number(value.constant, bits)
        if value.row in ("llvm.zext", "llvm.sext") and value.operands[0].bits == bits:
            return value.operands[0]
        if depth < _DEEPEST_NARROWING and value.function in ("add", "sub", "mul", "shl"):
            a, b = (
                self._low_part(_narrowed(v, WORD_ONES), bits, depth + 1) for v in value.operands
            )
            if a and b and (value.function != "shl" or 0 <= (b.constant or -1) < bits):
                return self.integer(value.function, a, b)
        return None

    def compare(self, predicate: str, a: Node, b: Node) -> Node:
        if a is b or (a.constant is not None and b.constant is not None):
            return self.number(PREDICATES[predicate](a.constant or 0, b.constant or 0, a.bits), 1)
        for rest, divisor, holds, fails in ((a, b, "ult", "uge"), (b, a, "ugt", "ule")):
            if predicate in (holds, fails) and rest.function == "urem":
                if rest.operands[1] is divisor:
                    self._corrections[rest].add(self.op)
                    return self.number(predicate == holds, 1)
        return self.node("llvm.icmp", Arithmetic(predicate, integer_type(a.bits)), (a, b), 1)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition.constant is not None or a is b:
            return a if condition.constant else b
        if self.undefined in (a, b):
            return b if a is self.undefined else a
        node = self.node("llvm.select", None, (condition, a, b), a.bits)
        node.ones = a.ones | b.ones
        return node

    def vector(self, words: list[Node]) -> Node:
        if len(words) == 1:
            return words[0]
        return self.node("vector.from_elements", Produces(words_type(len(words))), tuple(words))

    def element(self, vector: Node, index: int) -> Node:
        return self.node("vector.extract", Position((index,)), (vector,))


def _put_together(function: str, a: Node, b: Node) -> Node | None:
    """An absolute value, a remainder or a signed division, from the steps that LLVM makes of it."""
    if function == "smax":
        pairs = ((a, b), (b, a))
        return next((x.apply("abs") for x, other in pairs if _is_negative_of(other, x)), None)
    for quotient, divisor in permutations(b.operands) if b.function == "mul" else ():
        if quotient.function in ("udiv", "sdiv") and quotient.operands == (a, divisor):
            return a.apply(f"{quotient.function[0]}rem", divisor)
    if a.function != "xor" or b not in a.operands:
        return None
    unsigned = a.operands[a.operands[0] is b]
    if unsigned.function not in ("udiv", "urem"):
        return None
    if any(each.function != "abs" for each in unsigned.operands):
        return None
    x, y = (each.operands[0] for each in unsigned.operands)
    signs = [x.ashr(x.bits - 1)]
    if unsigned.function == "udiv":
        pairs = ((x, y), (y, x))
        signs = [(p ^ q).ashr(x.bits - 1) for p, q in pairs]
        signs += (p.ashr(x.bits - 1) ^ q.ashr(x.bits - 1) for p, q in pairs)
    return x.apply(f"s{unsigned.function[1:]}", y) if b in signs else None


def _remainder_among(a: Node, b: Node) -> Node | None:
    """If the other is that remainder less its divisor."""
    for rest, less in ((a, b), (b, a)):
        if (rest.function, less.function) == ("urem", "sub"):
            return rest if less.operands == (rest, rest.operands[1]) else None
    return None


def _is_negative_of(value: Node, other: Node) -> bool:
    return value.function == "sub" and value.operands == (other.graph.number(0, other.bits), other)


def _possible_ones(function: str, a: Node, b: Node) -> int:
    by = b.constant
    if function in ("and", "or", "xor"):
        return a.ones & b.ones if function == "and" else a.ones | b.ones
    if function in ("add", "mul"):
        return (1 << (a.ones + b.ones if function == "add" else a.ones * b.ones).bit_length()) - 1
    if function in ("udiv", "urem"):
        return (1 << a.ones.bit_length()) - 1
    if function == "lshr":
        return (1 << a.ones.bit_length()) - 1 if by is None else a.ones >> by
    return a.ones << by if function == "shl" and by is not None else -1


def _narrowed(value: Node, wanted: int) -> Node:
    """A node with the same wanted bits. The other half of a register often holds leftovers."""
    while value.function in ("or", "and"):
        a, b = value.operands
        if value.function == "and":
            if b.constant is None or wanted & a.ones & ~b.constant:
                break
            value = a
        elif a.ones & wanted and b.ones & wanted:
            break
        else:
            value = a if a.ones & wanted else b
    return value
