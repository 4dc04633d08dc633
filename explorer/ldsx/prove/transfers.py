"""Transfer functions on symbolic values. An opcode that is not named here is given mere unknowns,
so a new one is never wrong in a proof, only imprecise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.integers import FUNCTIONS
from ldsx.ir.payloads import Arithmetic, Conversion, MemoryAccess, Shuffle, Vote
from ldsx.prove.algebra import apply, compare, narrowed, substituted, zero_extended
from ldsx.prove.logic import both, either, negated, possibly
from ldsx.prove.machine import SymbolicMachine
from ldsx.prove.symbolic import Expression, scalars, spread_of, term_of, value_of, with_scalars
from ldsx.prove.terms import BY_LANE, BY_THREAD, BY_WAVE, UNIFORM, Source, Symbol, Term, subterms
from ldsx.syntax.types import Pointer, Scalar, Type, Vector, element_of, width_of
from ldsx.trace.events import Control
from ldsx.trace.semantics.layouts import elementwise, splat
from ldsx.trace.transfer import Run
from ldsx.trace.values import (
    FAR,
    LOADED,
    NULL,
    UNDEFINED,
    Int,
    Ptr,
    Remote,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    View,
    plain,
)

_Result = Value | list[Value] | None
_Adapter = Callable[[Instr, SymbolicMachine, Run], Run]

_MOVE_VALUES_WHOLE = """
    constant undefined identity formulas query launch_constant launch_data broadcast assemble
    scatter_elements rearrange extract insert shuffle_vector insert_field extract_field offset
    byte_view reinterpret subview expand collapse transpose swizzle assume_alignment metadata
    half_lowered if switch scope masked loop while parallel branch exit call nothing unread
    machine_pointer
""".split()
"""Their own transfer functions compute only through `plus`, `times`, `merge` and formulas."""
_WIDEST_VECTOR = 64


def adapted(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    row = instr.row
    if row.opcode in _MOVE_VALUES_WHOLE:
        return run
    if adapter := _ADAPTERS.get(row.opcode):
        return adapter(instr, machine, run) if not instr.decoded.unreadable else _blind(run)
    if row.effect == "orders" or row.kind:
        return _on_settled(instr, machine, run)
    return _lane_by_lane(instr, machine, run) if row.taint == "elementwise" else _blind(run)


def _blind(run: Run) -> Run:
    return lambda *operands: run(*map(plain, operands))


def _is_open(value: Value) -> bool:
    return (
        isinstance(value, Unknown) and not isinstance(value, Expression) and value is not UNDEFINED
    )


def _unknown_of(type: Type, make: Callable[[int], Value]) -> Value | None:
    """A value of a type whose every scalar `make` gives, from its bits."""
    element = element_of(type)
    if not isinstance(element, Scalar) or element.bits > 64:
        return None
    shape = splat(type, LOADED)
    if isinstance(type, Vector) and not (
        isinstance(shape, Vec) and len(shape.elements) <= _WIDEST_VECTOR
    ):
        return None
    return with_scalars(shape, lambda _: make(element.bits if element.is_integer else 64))


def _result_type(instr: Instr) -> Type | None:
    if conversion := instr.payload_if(Conversion):
        return conversion.result
    if not (arithmetic := instr.payload_if(Arithmetic)):
        return None
    if not instr.row.opcode.startswith("compare"):
        return arithmetic.type
    type, flag = arithmetic.type, Scalar("i1", 1)
    return replace(type, element=flag) if isinstance(type, Vector) else flag


def _lane_by_lane(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """An op that ldsx does not compute still gives one result wherever its operands agree."""
    type = _result_type(instr)

    def symbolic(*operands: Value) -> _Result:
        result = run(*map(plain, operands))
        if result is None or isinstance(result, list) or len(instr.results) != 1:
            return result
        if isinstance(result, Ptr | View | Slot | Remote) or not any(
            map(_is_open, scalars(result))
        ):
            return result
        terms = [term_of(machine.table, each) for value in operands for each in scalars(value)]
        kinds = {s.symbol.kind for term in terms if term for s in term.symbols}
        is_free = None not in terms and bool(kinds & {"data", "shared"}) and "unknown" not in kinds
        kind: Source = "unknown" if not is_free else "shared" if "shared" in kinds else "data"
        varies = spread_of(machine.table, operands)

        def make(bits: int) -> Value:
            return value_of(machine.fresh(kind, instr, bits, varies))

        if type and isinstance(result, Vec):  # some of its elements may be known
            return with_scalars(
                result, lambda x: (_unknown_of(element_of(type), make) or x) if _is_open(x) else x
            )
        if type:
            return _unknown_of(type, make) or result
        is_scalar = None not in terms and not any(isinstance(each, Vec) for each in operands)
        return make(64) if is_scalar and operands else result

    return symbolic


def _on_terms(
    instr: Instr, machine: SymbolicMachine, run: Run, type: Type, function: Callable[..., Term]
) -> Run:
    """An op on integers of a type. An operand of which nothing is known gets a symbol, for good."""
    bits, otherwise = width_of(type), _lane_by_lane(instr, machine, run)
    if bits > 64:
        return otherwise

    def unknown(source: Instr | None, bits: int) -> Value:
        return value_of(machine.fresh("unknown", source, bits))

    def scalar(*operands: Value) -> Value:
        table = machine.table
        terms = (term_of(table, each) or machine.fresh("unknown", None, bits) for each in operands)
        return value_of(function(*terms))

    def symbolic(*operands: Value) -> _Result:
        if all(isinstance(each, Int) for each in operands):
            return run(*operands)
        if not all(isinstance(each, Int | Unknown | Vec) for each in operands):
            return otherwise(*operands)
        given = list(operands)
        for position, variable in enumerate(instr.operands):
            if _is_open(given[position]):
                made = _unknown_of(type, partial(unknown, variable.definer))
                if made is None:
                    return otherwise(*operands)
                machine.env[variable] = given[position] = made
        return elementwise(scalar, *given)

    return symbolic


def _integer(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    name, type = instr.payload(Arithmetic)
    arity, bits = FUNCTIONS[name][0], width_of(type)
    return _on_terms(instr, machine, run, type, lambda *terms: apply(name, terms[:arity], bits))


def _compare(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    name, type = instr.payload(Arithmetic)
    bits = min(64, width_of(type))

    def on_terms(a: Term, b: Term) -> Term:
        for small, large in ((a, b), (b, a)):
            # The device library asks whether a workgroup's id is below the grid's size.
            if small.op == large.op == "symbol" and small.symbol.axiom is compare(
                "slt", small, large
            ):
                if small.low >= 0:
                    a, b = (machine.table.constant(int(x is large)) for x in (a, b))
                    break
        return compare(name, a, b, bits)

    numbers = _on_terms(instr, machine, run, type, on_terms)

    def symbolic(a: Value, b: Value) -> _Result:
        match a, b:
            case (Remote(), Remote()) if all(
                x is NULL or isinstance(x.offset, Expression) for x in (a, b)
            ):
                return numbers(a.offset, b.offset)
            case Ptr(), Ptr() if a.buffer is b.buffer and not (
                _is_open(a.offset) or _is_open(b.offset)
            ):
                return numbers(a.offset, b.offset)
        return numbers(a, b)

    return symbolic


def _convert(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    conversion = instr.payload(Conversion)
    source, result = element_of(conversion.source), element_of(conversion.result)
    if not all(isinstance(t, Scalar) and t.is_integer and t.bits <= 64 for t in (source, result)):
        return _lane_by_lane(instr, machine, run)

    def resized(term: Term) -> Term:
        old, new = width_of(source), width_of(result)
        term = narrowed(term, old)
        return narrowed(term if conversion.signed or new <= old else zero_extended(term, old), new)

    return _on_terms(instr, machine, run, conversion.source, resized)


def _bitcast(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    source, result, *_ = instr.payload(Conversion)
    keeps = source == result or all(isinstance(element_of(t), Pointer) for t in (source, result))
    return run if keeps else _lane_by_lane(instr, machine, run)


def _to_integer(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Tensor descriptors and inline assembly take the stage of a ring buffer as an integer."""
    otherwise = _lane_by_lane(instr, machine, run)

    def symbolic(pointer: Value) -> _Result:
        if isinstance(pointer, Ptr) and isinstance(pointer.offset, Expression):
            offset = machine.settled(pointer.offset.term, with_data=False)
            pointer = replace(pointer, offset=value_of(offset))
        return otherwise(pointer)

    return symbolic


def _select(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    def choose(condition: Value, a: Value, b: Value) -> Value:
        if isinstance(condition, Expression):
            condition = value_of(machine.condition(condition))
        if isinstance(condition, Expression):
            return machine.merge(condition, a, b)
        chosen = run(condition, a, b)
        assert chosen and not isinstance(chosen, list)
        return chosen

    def symbolic(condition: Value, a: Value, b: Value) -> Value:
        return (
            elementwise(choose, condition, a, b)
            if isinstance(condition, Vec)
            else choose(condition, a, b)
        )

    return symbolic


def _access(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """A load gives symbols. Threads that load from one address agree, if no write races with it."""
    how, position = instr.payload(MemoryAccess), instr.row.pointer
    if not instr.results or instr.results[0] not in machine.slice.needed:
        return run

    def symbolic(*operands: Value) -> _Result:
        result, target = run(*operands), operands[position]
        is_loaded = isinstance(result, Remote) or (isinstance(result, Unknown) and _is_open(result))
        if isinstance(target, Slot) and not (target.memory.is_constant and is_loaded):
            return result
        is_global = isinstance(target, Remote) and (
            target.struct or isinstance(target.offset, Expression)
        )
        is_lds = isinstance(target, Ptr | View)
        is_plain = instr.row.kind == "load" and not how.atomic and (is_lds or not how.volatile)
        varies = BY_THREAD
        if is_plain and (is_global or is_lds or isinstance(target, Slot)):
            varies = spread_of(machine.table, operands) | BY_WAVE * (is_lds and machine.staggered())
        kind: Source = (
            "data"
            if is_global
            else "shared"
            if is_lds and is_plain and not varies & BY_WAVE
            else "unknown"
        )
        address = (
            term_of(machine.table, target.offset)
            if isinstance(target, Remote) and is_global and is_plain and len(operands) == 1
            else None
        )

        def make(bits: int) -> Value:
            return value_of(machine.loaded(kind, instr, bits, varies, address))

        if isinstance(result, Remote):
            return Remote(value_of(machine.fresh("unknown", instr, 64, varies)))
        return (is_loaded and _unknown_of(how.moved, make)) or result

    return symbolic


def _on_settled(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Copies, waits and barriers need concrete operands. A lane that a condition turns off, by
    pointing it far away, may or may not take part."""

    def symbolic(*operands: Value) -> _Result:
        on = machine.table.true

        def settled(value: Value) -> Value:
            if not isinstance(value, Expression):
                return value
            return plain(value_of(machine.settled(value.term, with_data=True)))

        def placed(value: Value) -> Value:
            nonlocal on
            if isinstance(value, Ptr) and isinstance(value.offset, Expression):
                near, term = _near_side(value.offset.term)
                on, value = both(on, near), replace(value, offset=value_of(term))
            return plain(value) if isinstance(value, Remote) else with_scalars(value, settled)

        given = [
            placed(v) if x in machine.slice.needed else plain(v)
            for x, v in zip(instr.operands, operands, strict=False)
        ]
        with machine.under(
            machine.active,
            machine.control.joined(
                Control(doubt=None if on is machine.table.true else Expression(on))
            ),
        ):
            return run(*given)

    return symbolic


def _near_side(offset: Term) -> tuple[Term, Term]:
    """For a choice between an offset and one outside LDS: when it is the first, and that offset."""
    table = offset.table
    for choice in (each for each in subterms(offset) if each.op == "select"):
        test, *ways = choice.args
        yes, no = (narrowed(substituted([offset], {choice: way})[0], 32) for way in ways)
        for holds, near, far in ((test, yes, no), (negated(test), no, yes)):
            if far.is_constant and np.all(np.abs(far.data) >= FAR):
                return holds, near
    return table.true, offset


def _shuffle(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    shuffle, table = instr.payload(Shuffle), machine.table
    is_broadcast = shuffle.mode in ("first", "first_of", "lane")
    if shuffle.mode == "dpp" or shuffle.mode.startswith("swap") or len(instr.results) != 1:
        return lambda *operands: run(*map(plain, operands)) if machine.guard.is_constant else LOADED

    def moved(operands: Sequence[Value], value: Value) -> Value:
        given = [value if n == shuffle.value else plain(x) for n, x in enumerate(operands)]
        try:
            results = run(*given)
        except UndecidedError:
            return LOADED
        assert isinstance(results, list)
        return results[0]

    def scalar(operands: Sequence[Value], value: Value) -> Value:
        term = term_of(table, value)
        if term and not term.varies & BY_LANE:
            return value
        if term and machine.guard.is_constant and not any(each.varies for each in term.symbols):
            constants = [each for each in subterms(term) if each.is_constant and each.varies]
            new = [term_of(table, moved(operands, Int(each.data))) for each in constants]
            if None not in new:
                return value_of(
                    substituted([term], dict(zip(constants, filter(None, new), strict=True)))[0]
                )
        if not term:
            return LOADED
        varies = (
            (spread_of(table, operands) | machine.guard.varies) & BY_WAVE
            if is_broadcast
            else BY_THREAD
        )
        return value_of(
            machine.fresh("unknown", instr, 64, varies, (term.low, term.high, term.ones))
        )

    def symbolic(*operands: Value) -> _Result:
        if shuffle.reports_validity:
            return run(*map(plain, operands)) if machine.guard.is_constant else LOADED
        return with_scalars(operands[shuffle.value], partial(scalar, operands))

    return symbolic


def _ballot(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    (what, type), table = instr.payload(Vote), machine.table

    def symbolic(*operands: Value) -> _Result:
        if machine.guard.is_constant and all(isinstance(each, Int) for each in operands):
            return run(*operands)
        *members, last = operands or (Int(-1),)
        vote = machine.condition(last, instr)
        if (
            machine.guard.is_constant
            and not vote.varies & BY_LANE
            and all(isinstance(m, Int) for m in members)
        ):
            yes, no = (run(*members, Int(n)) for n in (-1, 0))
            assert isinstance(yes, Int) and isinstance(no, Int)
            return machine.merge(Expression(vote), yes, no)
        varies = (vote.varies | machine.guard.varies | spread_of(table, members)) & BY_WAVE
        varies |= BY_LANE * (what == "rank")
        kind: Source = (
            "shared"
            if not varies and all(s.symbol.kind != "unknown" for s in vote.symbols)
            else "unknown"
        )
        if what in ("ballot", "rank"):
            span = (0, table.wave - 1, -1) if what == "rank" else None
            return value_of(machine.fresh(kind, instr, min(64, width_of(type)), varies, span))
        others = machine.fresh(kind, instr, 1, varies)
        if not varies or members:
            return value_of(others)
        return value_of(either(vote, others) if what == "any" else both(vote, others))

    return symbolic


def _address_of(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    return lambda: with_address(machine, run(), instr.symbol)


def with_address(machine: SymbolicMachine, value: _Result, key: object) -> _Result:
    """A pointer into global memory gets a symbol for its address, so that its base counts too."""
    if not isinstance(value, Remote) or value.struct:
        return value
    return Remote(Expression(machine.table.symbol(("address", key), Symbol("fixed"), 64, UNIFORM)))


def _allocate(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    def symbolic(*sizes: Value) -> _Result:
        if isinstance(made := run(*sizes), Slot):
            machine.memories.append(made.memory)
        return made

    return symbolic


def _dimension(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Only an argument's size is the same wherever it is asked for."""
    kernel = machine.kernel
    is_argument = instr.operands[0] in (kernel.host or kernel.body).root.arguments()

    def symbolic(source: Value, index: Value) -> _Result:
        size = run(source, index)
        return size if is_argument or isinstance(source, View) or isinstance(size, Int) else LOADED

    return symbolic


def _assume(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    def symbolic(*operands: Value) -> None:
        if operands and isinstance(operands[0], Expression) and not machine.trips:
            machine.flush()
            machine.path.learn(either(negated(machine.guard), machine.condition(operands[0])))

    return symbolic


def _issue(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """It counts in the waves that have no lane; those that may have one count the access."""
    return lambda *lanes: run(*(value_of(possibly(machine.condition(each))) for each in lanes))


_ADAPTERS: dict[str, _Adapter] = {
    "integer": _integer,
    "compare": _compare,
    "convert": _convert,
    "bitcast": _bitcast,
    "pointer_to_integer": _to_integer,
    "select": _select,
    "access": _access,
    "shuffle": _shuffle,
    "ballot": _ballot,
    "address_of": _address_of,
    "allocate": _allocate,
    "dimension": _dimension,
    "assume": _assume,
    "issue": _issue,
}
