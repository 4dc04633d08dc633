"""Numbering one op that has no regions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from ldsx.checks.numbering import across_lanes, orders
from ldsx.checks.numbering.places import Place
from ldsx.checks.numbering.terms import (
    Numbers,
    Term,
    applied,
    by_part,
    chosen,
    depth_of,
    in_elements,
    is_known,
    is_numbered,
    mix,
    numbers_of,
    seed_of,
    term,
)
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import (
    Allocation,
    Arithmetic,
    Constant,
    Conversion,
    MemoryAccess,
    Position,
    Rearrangement,
    Shuffle,
    Vote,
)
from ldsx.ir.rows import Opcode
from ldsx.syntax.types import PRIVATE, WORKGROUP, Scalar, Type, Vector, element_of, width_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import memories
from ldsx.trace.semantics.layouts import bits_in, regrouped
from ldsx.trace.transfer import Run
from ldsx.trace.values import UNDEFINED, Aggregate, Int, Real, Slot, UndecidedError, Value, Vec

_Results = Value | list[Value]
_COMMUTATIVE = """
    add mul and or xor smin smax umin umax eq ne
    fadd fmul fma minnum maxnum minimum maximum oeq one ueq une ord uno
""".split()
"""In their first two operands."""
_IDEMPOTENT = ("minnum", "maxnum")
_SYMMETRIC = re.compile(r"v_(?:pk_)?(?:add|mul|(?:min|max)(?:imum)?3?(?:_num)?)_b?f\d+")
"""Instructions that are lifted by name alone, and take their operands in any order."""
_COMPUTED: tuple[Opcode, ...] = (
    *("integer", "overflowing", "compare", "formulas", "count_lanes", "reduce", "mask"),
    *("convert", "offset", "launch_data", "undefined"),
)
"""The evaluator gives their results, where it is given known operands."""


class Operations:
    def __init__(self, machine: Machine, without_nans: bool) -> None:
        self.machine, self.without_nans = machine, without_nans
        self.schedule: Numbers = np.zeros(1, np.uint64)
        """Waves with equal numbers pass the same barriers, so they see the same memory."""
        self._runs: dict[Instr, Run] = {}
        self._rules: dict[Opcode, Callable[[Place, Instr, Sequence[Value]], _Results | None]] = {
            "constant": self._constant,
            "unset": lambda place, instr, operands: place.own(),
            "query": self._query,
            "identity": lambda place, instr, operands: list(operands),
            "select": self._select,
            "bitcast": self._bitcast,
            "allocate": self._allocation,
            "access": self._load,
            "buffer_access": self._load,
            "ballot": self._ballot,
            "shuffle": self._shuffle,
            "insert_field": self._field,
            "extract_field": self._field,
            **dict.fromkeys(("integer", "float", "compare", "compare_float"), self._arithmetic),
            "convert": self._arithmetic,
            **dict.fromkeys(("rearrange", "shuffle_vector", "extract", "insert"), self._moved),
            **dict.fromkeys(("broadcast", "assemble", "scatter_elements"), self._moved),
        }

    def results(self, place: Place, instr: Instr, operands: Sequence[Value]) -> list[Value]:
        """One for each of the op's results."""
        opcode, count = instr.row.opcode, len(instr.results)
        if opcode in _COMPUTED and all(map(is_known, operands)):
            computed = self._evaluate(instr, operands)
            if len(computed) >= count and (opcode == "undefined" or all(map(is_known, computed))):
                return computed
        if instr.decoded.unreadable:
            return [place.own() for _ in instr.results]
        rule = self._rules.get(opcode)
        made = (rule and rule(place, instr, operands)) or self._function(place, instr, operands)
        if not isinstance(made, list):
            is_only = count == 1
            return [
                made if is_only else applied(seed_of(("result", n)), made) for n in range(count)
            ]
        return made + [place.own() for _ in range(count - len(made))]

    def _evaluate(self, instr: Instr, operands: Sequence[Value]) -> list[Value]:
        if instr not in self._runs:
            self._runs[instr] = self.machine.prepare(instr)
        try:
            made = self._runs[instr](*operands)
        except UndecidedError:
            return []
        return made if isinstance(made, list) else [made] if made else []

    def _function(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
        """All that is known of most ops is which values their results are a function of."""
        row, machine = instr.row, self.machine
        if row.taint == "matrix":
            return across_lanes.multiplied(machine, place, instr, operands)
        if row.taint in ("lanes", "wave") and row.effect == "pure":
            shuffle = instr.payload_if(Shuffle)
            is_shared = bool(shuffle and shuffle.mode == "all")
            return across_lanes.from_whole_wave(machine, place, instr, operands, is_shared)
        if row.effect not in ("pure", "alias", "inert") or row.opcode == "unknown":
            return place.own()
        seed, named = place.seed(instr), instr.payload_if(Arithmetic)
        if row.opcode == "count_lanes":
            return applied(seed, *operands, Int(machine.threads % machine.target.wave))
        if named and _SYMMETRIC.fullmatch(named.function):
            ordered = np.sort(np.broadcast_arrays(*map(numbers_of, operands)), axis=0)
            return term(mix(seed, ordered), depth_of(operands))
        if row.taint == "elementwise":
            return _elementwise(lambda *each: applied(seed, *each), operands)
        return applied(seed, *operands)

    def _constant(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value | None:
        type = element_of(instr.payload(Constant).type)

        def numbered(value: Value) -> Value:
            if not isinstance(value, Real):
                return value
            bits = bits_in(self.machine, value, type)
            if isinstance(bits, Int) or repr(float(value.value)) == "0.0":
                return bits if isinstance(bits, Int) else Int(0)
            return term(seed_of((type, repr(value.value))))

        made = [by_part(numbered, [each]) for each in self._evaluate(instr, ())]
        return made[0] if made and is_numbered(made[0]) else None

    def _query(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
        made = self._evaluate(instr, operands) if all(map(is_known, operands)) else []
        query = applied(seed_of(instr.decoded.payload), *operands).numbers
        return of_launch(query, made[0]) if made else place.own()

    def _arithmetic(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
        payload, opcode = instr.decoded.payload, instr.row.opcode
        assert isinstance(payload, Arithmetic | Conversion)
        is_plain = instr.row.flags is not None and not instr.decoded.unknown_flags
        seed = seed_of((instr.row, payload)) if is_plain else place.seed(instr)
        function = payload.function if isinstance(payload, Arithmetic) else ""
        type = payload.type if isinstance(payload, Arithmetic) else payload.source

        def scalar(*given: Value) -> Value:
            if function in _IDEMPOTENT and len(given) == 2 and given[0] is given[1]:
                return given[0]  # machine code quiets a NaN with max(x, x)
            numbers = list(map(numbers_of, given))
            if function in _COMMUTATIVE and len(given) > 1:
                numbers[:2] = np.minimum(*numbers[:2]), np.maximum(*numbers[:2])
            made = term(mix(seed, numbers), depth_of(given))
            if not self.without_nans or len(given) != 2:
                return made
            if opcode in ("compare", "compare_float"):
                return orders.compared(made, function, opcode == "compare_float", *given)
            return orders.connected(made, function, *given)

        return _elementwise(scalar, [in_elements(each, type) for each in operands])

    def _select(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value | None:
        def choose(condition: Value, a: Value, b: Value) -> Value:
            made = pick(condition, a, b)
            # Machine code's masks are selects between conditions.
            is_mask = isinstance(a, orders.Comparison) or isinstance(b, orders.Comparison)
            if is_mask and isinstance(made, Term):
                return orders.connected(made, "select", condition, a, b)
            return made

        def pick(condition: Value, a: Value, b: Value) -> Value:
            if isinstance(condition, Int):
                return chosen(np.atleast_1d(condition.value != 0), a, b)
            if isinstance(condition, orders.Comparison):
                return orders.selected(condition, a, b)
            either = applied(seed_of("select"), condition, a, b)
            return chosen(numbers_of(a) == numbers_of(b), a, either)

        if len(operands) != 3:
            return None
        condition, *sides = operands
        if isinstance(condition, Int | orders.Comparison):
            return by_part(lambda a, b: choose(condition, a, b), sides)
        return by_part(choose, operands)

    def _bitcast(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value | None:
        source, result, *_ = instr.payload(Conversion)
        value, old, new = in_elements(operands[0], source), width_of(source), width_of(result)
        parts: list[Value] = list(value.elements) if isinstance(value, Vec) else [value]
        shape = result.shape if isinstance(result, Vector) else ()
        are_scalars = all(isinstance(element_of(each), Scalar) for each in (source, result))
        if not are_scalars or len(parts) * old != math.prod(shape) * new:
            return None
        if max(old, new) % min(old, new):
            return None
        if max(old, new) <= 64 and all(map(is_known, parts)):
            parts = regrouped(parts, old, new)
        elif old > new:
            seeds = [seed_of(("bits", at, new)) for at in range(0, old, new)]
            parts = [applied(seed, part) for part in parts for seed in seeds]
        elif old < new:
            seed, count = seed_of(("joined", old)), new // old
            parts = [applied(seed, *parts[at : at + count]) for at in range(0, len(parts), count)]
        return Vec(shape, tuple(parts)) if isinstance(result, Vector) else parts[0]

    def _moved(self, place: Place, instr: Instr, operands: Sequence[Value]) -> _Results | None:
        """The evaluator moves elements as they are, but would copy one number to all of them."""
        opcode, payload, given = instr.row.opcode, instr.decoded.payload, list(operands)
        types: list[Type | None] = []
        if isinstance(payload, Rearrangement):
            types += (Vector((count,), Scalar("index", 64)) for count in payload.counts)
        elif isinstance(payload, Position) and opcode == "shuffle_vector":
            types += payload.type, payload.type
        elif isinstance(payload, Position) and opcode == "insert":
            whole = payload.type
            assert isinstance(whole, Vector)
            inner = whole.shape[len(payload.steps) :]
            types += Vector(inner, whole.element) if inner else None, whole
        given[: len(types)] = map(in_elements, given, types)
        if opcode in ("extract", "scatter_elements") and not isinstance(given[0], Vec):
            return None
        steps = given[len(types) or 1 :] if isinstance(payload, Position) else []
        has_terms = any(isinstance(each, Term) for each in steps)
        if has_terms or (opcode == "broadcast" and isinstance(given[0], Term)):
            return None
        if any(isinstance(each, Int) and np.ndim(each.value) for each in steps):
            return None
        made = self._evaluate(instr, given)
        return made if made and all(map(is_numbered, made)) else None

    def _field(self, place: Place, instr: Instr, operands: Sequence[Value]) -> _Results | None:
        if not (isinstance(operands[-1], Aggregate) or operands[-1] is UNDEFINED):
            return None
        made = self._evaluate(instr, operands)
        return made if made and all(map(is_numbered, made)) else None

    def _allocation(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
        made = instr.payload_if(Allocation)
        is_shared = made and made.home in ("static", "dynamic")
        return term(place.seed(instr)) if is_shared else place.own()

    def _load(self, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
        how = instr.payload(MemoryAccess)
        may_change = how.atomic or (how.volatile and how.space != WORKGROUP)
        if may_change or how.space == PRIVATE or instr.row.kind not in ("load", None):
            return place.own()
        if operands and isinstance(table := operands[0], Slot) and not how.memref:
            if is_known(held := memories.load(self.machine, table, how.moved)):
                return held
        loaded: Value = self.fetched(place, instr, operands)
        if how.transposing:
            loaded = across_lanes.from_whole_wave(self.machine, place, instr, [loaded])
        # A buffer access's type may be that of another operand.
        return loaded if instr.row.kind is None else in_elements(loaded, how.moved)

    def fetched(self, place: Place, instr: Instr, address: Sequence[Value]) -> Term:
        """Threads that read one address get one value, or else they race with its writer."""
        seed = mix(place.seed(instr), [self.schedule])
        return applied(seed, *address, depth=place.depth)

    def _ballot(self, place: Place, instr: Instr, operands: Sequence[Value]) -> _Results:
        is_whole = across_lanes.is_same_in_waves(self.machine, place.path)
        if is_whole and all(map(is_known, operands)) and (made := self._evaluate(instr, operands)):
            return made
        is_shared = instr.payload(Vote).kind != "rank" and len(operands) < 2
        return across_lanes.from_whole_wave(self.machine, place, instr, operands, is_shared)

    def _shuffle(self, place: Place, instr: Instr, operands: Sequence[Value]) -> _Results:
        return across_lanes.shuffled(self.machine, place, instr, operands, self._evaluate)


def of_launch(query: Numbers, answer: Value) -> Value:
    """An id or a size. One that a sample went into differs between threads as it does with it."""
    assert isinstance(answer, Int)
    return answer if is_known(answer) else applied(query, Int(answer.value))


def _elementwise(function: Callable[..., Value], operands: Sequence[Value]) -> Value:
    is_struct = any(isinstance(each, Aggregate) for each in operands)
    return function(*operands) if is_struct else by_part(function, operands)
