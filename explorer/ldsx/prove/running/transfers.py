"""Transfer functions on symbolic values. An opcode that is not named here is given mere unknowns,
so a new one is never wrong in a proof, only imprecise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ldsx.ir.amdgcn.rows import UNREAD_FLAG, Unset
from ldsx.ir.instr import Instr
from ldsx.ir.integers import FUNCTIONS
from ldsx.ir.payloads import Arithmetic, Conversion
from ldsx.prove.expressions.algebra import apply, compare, narrowed, zero_extended
from ldsx.prove.expressions.logic import either, negated
from ldsx.prove.expressions.terms import (
    BY_THREAD,
    BY_WAVE,
    UNIFORM,
    Symbol,
    Term,
)
from ldsx.prove.running.accesses import access, copied, on_settled
from ldsx.prove.running.lanes import counted, issued, shuffled, voted
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import (
    Expression,
    Sum,
    term_of,
    value_of,
)
from ldsx.prove.running.unknowns import Result, blind, is_open, lane_by_lane, unknown_of
from ldsx.syntax.amdgcn.operands import VGPR
from ldsx.syntax.types import Pointer, Scalar, Type, element_of, width_of
from ldsx.trace.semantics.layouts import elementwise
from ldsx.trace.transfer import Run
from ldsx.trace.values import (
    LOADED,
    NULL,
    Int,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    Vec,
    View,
)

_Adapter = Callable[[Instr, SymbolicMachine, Run], Run]

_MOVE_VALUES_WHOLE = """
    constant undefined identity formulas query launch_constant launch_data broadcast assemble
    scatter_elements rearrange extract insert shuffle_vector insert_field extract_field offset
    byte_view reinterpret subview expand collapse transpose swizzle assume_alignment metadata
    half_lowered if switch scope masked loop while parallel branch exit call nothing
    machine_pointer
""".split()
"""Their own transfer functions compute only through `plus`, `times`, `merge` and formulas."""


def adapted(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    row = instr.row
    if row.opcode in _MOVE_VALUES_WHOLE:
        return run
    if adapter := _ADAPTERS.get(row.opcode):
        return adapter(instr, machine, run) if not instr.decoded.unreadable else blind(run)
    if row.effect == "orders" or row.kind:
        return on_settled(instr, machine, run)
    return lane_by_lane(instr, machine, run) if row.taint == "elementwise" else blind(run)


def _on_terms(
    instr: Instr, machine: SymbolicMachine, run: Run, type: Type, function: Callable[..., Term]
) -> Run:
    """An op on integers of a type. An operand of which nothing is known gets a symbol, for good."""
    bits, otherwise = width_of(type), lane_by_lane(instr, machine, run)
    if bits > 64:
        return otherwise

    def unknown(source: Instr | None, bits: int) -> Value:
        return value_of(machine.fresh("unknown", source, bits))

    def scalar(*operands: Value) -> Value:
        table = machine.table
        terms = (term_of(table, each) or machine.fresh("unknown", None, bits) for each in operands)
        return value_of(function(*terms))

    def symbolic(*operands: Value) -> Result:
        if all(isinstance(each, Int) for each in operands):
            return run(*operands)
        if not all(isinstance(each, Int | Unknown | Vec) for each in operands):
            return otherwise(*operands)
        given = list(operands)
        for position, variable in enumerate(instr.operands):
            if is_open(given[position]):
                made = unknown_of(type, partial(unknown, variable.definer))
                if made is None:
                    return otherwise(*operands)
                machine.env[variable] = given[position] = made
        return elementwise(scalar, *given)

    return symbolic


def _integer(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    name, type = instr.payload(Arithmetic)
    arity, bits = FUNCTIONS[name][0], width_of(type)

    def sized(*operands: Value) -> Result:
        result = run(*operands)
        return Sum(result.value, bits=bits) if isinstance(result, Int) else result

    concrete = sized if name in ("add", "sub") else run
    return _on_terms(instr, machine, concrete, type, lambda *each: apply(name, each[:arity], bits))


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

    def symbolic(a: Value, b: Value) -> Result:
        match a, b:
            case (Remote(), Remote()) if all(
                x is NULL or isinstance(x.offset, Expression) for x in (a, b)
            ):
                return numbers(a.offset, b.offset)
            case Ptr(), Ptr() if a.buffer is b.buffer and not (
                is_open(a.offset) or is_open(b.offset)
            ):
                return numbers(a.offset, b.offset)
        return numbers(a, b)

    return symbolic


def _convert(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    conversion = instr.payload(Conversion)
    source, result = element_of(conversion.source), element_of(conversion.result)
    if not all(isinstance(t, Scalar) and t.is_integer and t.bits <= 64 for t in (source, result)):
        return lane_by_lane(instr, machine, run)

    def resized(term: Term) -> Term:
        old, new = width_of(source), width_of(result)
        term = narrowed(term, old)
        return narrowed(term if conversion.signed or new <= old else zero_extended(term, old), new)

    return _on_terms(instr, machine, run, conversion.source, resized)


def _bitcast(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    source, result, *_ = instr.payload(Conversion)
    keeps = source == result or all(isinstance(element_of(t), Pointer) for t in (source, result))
    return run if keeps else lane_by_lane(instr, machine, run)


def _to_integer(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Tensor descriptors and inline assembly take the stage of a ring buffer as an integer."""
    otherwise = lane_by_lane(instr, machine, run)

    def symbolic(pointer: Value) -> Result:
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


def _address_of(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    return lambda: with_address(machine, run(), instr.symbol)


def with_address(machine: SymbolicMachine, value: Result, key: object) -> Result:
    """A pointer into global memory gets a symbol for its address, so that its base counts too."""
    if not isinstance(value, Remote) or value.struct:
        return value
    return Remote(Expression(machine.table.symbol(("address", key), Symbol("fixed"), 64, UNIFORM)))


def _allocate(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    def symbolic(*sizes: Value) -> Result:
        if isinstance(made := run(*sizes), Slot):
            machine.memories.append(made.memory)
        return made

    return symbolic


def _dimension(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Only an argument's size is the same wherever it is asked for."""
    kernel = machine.kernel
    is_argument = instr.operands[0] in (kernel.host or kernel.body).root.arguments()

    def symbolic(source: Value, index: Value) -> Result:
        size = run(source, index)
        return size if is_argument or isinstance(source, View) or isinstance(size, Int) else LOADED

    return symbolic


def _assume(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    def symbolic(*operands: Value) -> None:
        if operands and isinstance(operands[0], Expression) and not machine.trips:
            machine.flush()
            machine.path.learn(either(negated(machine.guard), machine.condition(operands[0])))

    return symbolic


def _unset(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    register = instr.payload(Unset).register
    varies, about = BY_THREAD if register >= VGPR else BY_WAVE, Symbol("unknown", source=instr)
    value = Expression(machine.table.symbol(("unset", register), about, 32, varies))
    return lambda: value


def _unread(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """A comparison that is not lifted still has one outcome, wherever that is used."""
    if instr.row is not UNREAD_FLAG:
        return run
    return lambda *_: value_of(machine.fresh("unknown", instr, 1))


_ADAPTERS: dict[str, _Adapter] = {
    "unread": _unread,
    "unset": _unset,
    "integer": _integer,
    "compare": _compare,
    "convert": _convert,
    "bitcast": _bitcast,
    "pointer_to_integer": _to_integer,
    "select": _select,
    "access": access,
    "copy": copied,
    "shuffle": shuffled,
    "ballot": voted,
    "count_lanes": counted,
    "address_of": _address_of,
    "allocate": _allocate,
    "dimension": _dimension,
    "assume": _assume,
    "issue": issued,
}
