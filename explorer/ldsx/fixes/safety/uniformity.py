"""Whether all the threads of a workgroup come to an op, and as often, whatever the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ldsx.fixes.safety.ranges import Ranges
from ldsx.fixes.safety.structure import Structure, as_known
from ldsx.ir import flows
from ldsx.ir.instr import BasicBlock, Instr, Variable
from ldsx.ir.payloads import (
    Formula,
    Formulas,
    LaunchOperands,
    Loop,
    MemoryAccess,
    OperandAt,
    Parallel,
    Query,
)
from ldsx.kernels.bodies import Body
from ldsx.kernels.kernel import Kernel

_Node = Variable | BasicBlock | Instr
"""A value; that a block runs; or the way that a branch or an op with regions goes."""

_SHARED_QUERIES = ("block_id", "block_dim", "grid_dim", "subgroup_size", "num_subgroups")
_FROM_OPERANDS = (
    *("constant", "undefined", "integer", "float", "compare", "compare_float", "convert"),
    *("bitcast", "select", "identity", "overflowing", "launch_constant", "launch_data"),
    *("extract", "insert_field", "extract_field", "offset", "subview", "dimension"),
    "half_lowered",
)
"""Opcodes whose results are the same in threads whose operands are."""


def steering(instr: Instr) -> tuple[Variable, ...] | None:
    """The values that decide where a branch or an op with regions goes; None if more may."""
    opcode = instr.row.opcode
    if opcode == "while":
        return flows.yielded(instr.regions[0][-1])[:1] or None
    if opcode == "parallel":
        parallel = instr.payload_if(Parallel)
        return () if parallel and parallel.over == "workgroups" else None
    known = opcode in ("branch", "loop", "if", "switch", "scope")
    return flows.control_operands(instr) if known else None


class Uniformity:
    """Follows data and control dependences back, to see whether one starts at a thread's own."""

    def __init__(
        self,
        kernel: Kernel,
        structure_of: Callable[[Body], Structure],
        ranges: Ranges,
        suspicious: bool = True,
    ) -> None:
        """If it is not `suspicious`, only thread ids differ: what is not understood does not."""
        self._kernel, self._structure_of, self._ranges = kernel, structure_of, ranges
        self._unknown = [None] * suspicious
        self._own = structure_of(kernel.body)
        self._verdicts: dict[_Node, Instr | None] = {}

    def divider(self, instr: Instr) -> Instr | None:
        """A branch, loop or function that may keep some threads from an op. None if none does."""
        kernel, todo, seen = self._kernel, [instr], {instr}
        while todo:
            instr = todo.pop()
            body = kernel.body_with(instr.op)
            structure = self._structure_of(body)
            if found := self._search(structure.block_of[instr], structure):
                return found
            if body is not kernel.body:
                if (calls := self._calls_of(body)) is None:
                    return body.root
                todo += set(calls) - seen
                seen.update(calls)
        return None

    def _calls_of(self, callee: Body) -> list[Instr] | None:
        """None if anything but this kernel may call the function."""
        kernel, symbol = self._kernel, callee.symbol
        callers = [body for body in kernel.module.bodies if symbol in body.called]
        if callee in kernel.module.address_taken or not set(callers) <= set(kernel.bodies):
            return None
        return [call for body in callers for call in body.having("call") if call.symbol == symbol]

    def _search(self, start: BasicBlock, structure: Structure) -> Instr | None:
        if start in self._verdicts:
            return self._verdicts[start]
        nearest: dict[_Node, Instr | None] = {start: None}
        todo: list[_Node] = [start]
        for node in todo:
            control = nearest[node] or (node if isinstance(node, Instr) else None)
            for source in self._sources(node, structure):
                if source is None or self._verdicts.get(source):
                    self._verdicts[start] = control or structure.function
                    return self._verdicts[start]
                if source not in nearest and source not in self._verdicts:
                    nearest[source] = control
                    todo.append(source)
        self._verdicts.update(dict.fromkeys(nearest))
        return None

    def _sources(self, node: _Node, structure: Structure) -> Iterator[_Node | None]:
        """What a node depends on. None stands for something that differs between threads."""
        if isinstance(node, BasicBlock):
            yield from structure.branches_over(node)
            owner = structure.position[node].owner
            if owner not in (structure.function, self._kernel.body.root):
                yield owner
        elif isinstance(node, Instr):
            yield structure.block_of[node]
            if (values := steering(node)) is None:
                yield from self._unknown
            elif not (structure is self._own and self._takes_as_many_trips(node)):
                yield from values
        elif not (structure is self._own and self._is_shared(node)):
            yield from self._sources_of_value(node, structure)

    def _sources_of_value(self, value: Variable, structure: Structure) -> Iterator[_Node | None]:
        if not (owner := structure.owner_of(value)):
            yield from self._unknown
            return
        # A value that a loop leaves behind differs between threads that left at different trips.
        yield structure.home.get(value) or structure.block_of[owner]
        is_root = owner in (structure.function, self._kernel.body.root)
        if arrivals := structure.arrivals(value):
            yield from [owner] * (not is_root)
            for each in arrivals:  # which way was taken chooses the value
                yield each.value
                yield each.carrier if each.carrier.successors else structure.block_of[each.carrier]
        elif is_root:
            launch = owner.payload_if(LaunchOperands) if owner.row.opcode == "launch" else None
            ids = dict(zip(owner.arguments(), launch.ids if launch else (), strict=False))
            yield from self._of_query(ids.get(value))
        elif owner.regions:
            is_counter = value in owner.arguments() and owner.row.opcode in ("loop", "parallel")
            yield owner
            yield from (steering(owner) or ()) if is_counter else self._unknown
        else:
            yield from self._sources_of_result(value, as_known(owner), structure)

    def _of_query(self, query: Query | None) -> list[None]:
        return [None] * (query.what not in _SHARED_QUERIES) if query else self._unknown

    def _sources_of_result(
        self, value: Variable, instr: Instr, structure: Structure
    ) -> Iterator[_Node | None]:
        opcode = instr.row.opcode
        access = instr.payload_if(MemoryAccess) if instr.row.kind == "load" else None
        if opcode == "query":
            yield from self._of_query(instr.payload_if(Query))
        elif opcode == "formulas" and (formulas := instr.payload_if(Formulas)):
            yield from (instr.operands[n] for each in formulas.results for n in _positions(each))
        elif access and not (access.atomic or access.volatile):
            # Threads that read one address get one value, or else they race with its writer.
            stores = _stores_into(instr.operands[0])
            yield from instr.operands if stores is None else instr.operands[1:]
            for store in stores or ():
                yield structure.block_of[store]
                yield store.operands[0]
        else:
            yield from instr.operands
            yield from self._unknown * (opcode not in _FROM_OPERANDS)

    def _is_shared(self, value: Variable) -> bool:
        """It is a launch's argument, or the host's, or the same number in every thread."""
        kernel, owner = self._kernel, self._own.owner_of(value)
        body = kernel.body
        if kernel.host and owner and owner is not body.root and owner.op not in body.op_set:
            return True
        if not kernel.host and value in body.root.arguments():
            is_buffer = any(buffer.variable is value for buffer in body.buffers)
            return bool(body.marked or kernel.launches) and not is_buffer
        return _is_one_number(self._ranges.each_thread(value, body.root))

    def _takes_as_many_trips(self, instr: Instr) -> bool:
        """Each thread may start a loop elsewhere, and yet all leave it together."""
        loop = instr.payload_if(Loop) if instr.row.opcode == "loop" else None
        if not loop or loop.inclusive or not loop.signed:
            return False
        trips = ("ceildiv", ("-", loop.upper, loop.lower), loop.step)
        return _is_one_number(self._ranges.each_thread(trips, instr))


def _is_one_number(numbers: object) -> bool:
    return isinstance(numbers, int) or (isinstance(numbers, np.ndarray) and not np.ptp(numbers))


def _positions(formula: Formula) -> list[int]:
    if isinstance(formula, tuple):
        return _positions(formula[1]) + _positions(formula[2])
    return [formula.position] if isinstance(formula, OperandAt) else []


def _stores_into(pointer: Variable) -> list[Instr] | None:
    """For a thread's own variable whose address goes nowhere else, every store to it."""
    while pointer.definer and pointer.definer.row.opcode == "identity" and pointer.definer.operands:
        pointer = pointer.definer.operands[0]
        if pointer.definer and pointer in pointer.definer.operands:
            return None
    if not pointer.definer or pointer.definer.name != "llvm.alloca":
        return None
    stores, names = [], [pointer]
    for name in names:
        for user in name.users:
            if user.row.opcode == "identity":
                names += (each for each in user.results if each not in names)
            elif (
                user.row.kind == "store" and user.row.pointer == 1 and user.operands[0] is not name
            ):
                stores.append(user)
            elif user.row.kind != "load" and user.row.effect != "inert":
                return None
    return stores
