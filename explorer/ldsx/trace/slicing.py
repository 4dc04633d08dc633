"""Choosing the ops worth running: those that LDS addresses, waits and barriers depend on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from ldsx.base.records import record
from ldsx.ir import flows
from ldsx.ir.control_flow import Graph
from ldsx.ir.dispatch import handed_loads, is_at_fixed_place
from ldsx.ir.instr import Blocks, Instr, Variable
from ldsx.ir.payloads import (
    Allocation,
    Assembly,
    DirectLoad,
    Kind,
    MemoryAccess,
    OperandAt,
)
from ldsx.kernels.bodies import Body
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.types import FLAT, PRIVATE, WORKGROUP, Scalar, Type, element_of
from ldsx.trace.branches import Branches

if TYPE_CHECKING:
    from ldsx.ir.demand import Demand

_HOLD_NO_ADDRESS = ("compare", "compare_float", "float", "dimension")
_PASS_NO_ADDRESS = (*_HOLD_NO_ADDRESS, "call", "unknown", "structured")
_IGNORE_THEIR_OPERANDS = ("unknown", "structured", "opaque_value", "buffer_access")


@record()
class Slice:
    instrs: set[Instr]
    sites: dict[Instr, Kind]
    """The ops whose types say that they access LDS."""
    may_access: set[Instr]
    """Those with a flat pointer that may have come from LDS. Running them tells."""
    may_point_into_lds: set[Variable]
    counts_global_traffic: bool
    """Direct loads share their counter with global accesses, which are then traced too."""
    watched: frozenset[Instr]
    graphs: dict[Blocks, Graph]
    """Of each region of several blocks, without the branches that decide nothing here."""
    needed: set[Variable]
    library_ops: dict[Instr, Instr]
    """For a call of a library's function, the op that it is run as."""
    demands: Mapping[Instr, Demand]
    """The loads that are made only by the threads that may use them."""
    handed_loads: frozenset[Instr]
    """Those by which the workers of a warp-specialised kernel get their values."""


def slice_of(
    kernel: Kernel,
    watched: frozenset[Instr] = frozenset(),
    to_prove: bool = False,
    on_demand: bool = False,
) -> Slice:
    """`watched` ops are kept, with all that their operands need.

    A proof also needs what the kernel assumes, and the address of each value that it loads.
    """
    return _Slicer(kernel, watched, to_prove, kernel.demands if on_demand else {}).run()


class _Slicer:
    def __init__(
        self,
        kernel: Kernel,
        watched: frozenset[Instr],
        to_prove: bool,
        demands: Mapping[Instr, Demand],
    ) -> None:
        self.kernel, self.bodies, self.to_prove = kernel, kernel.bodies, to_prove
        self.branches: list[Branches] = []
        self.homes: dict[Instr | Variable, tuple[Branches, int]] = {}
        """The block of each op and block argument, in the CFGs that are kept."""
        self.sources: dict[Variable, list[Variable]] = defaultdict(list)
        self.sinks: dict[Variable, list[Variable]] = defaultdict(list)
        self.todo: list[Variable] = []
        for body in self.bodies:
            for instr in (body.root, *body.instrs):
                if instr.regions and (instr.row.opcode != "launch" or instr is body.root):
                    self._connect(flows.flows(instr))
            for call in body.having("call"):
                for callee in self._callees(call):
                    passed = call.operands[call.symbol is None :]
                    self._connect(zip(passed, callee.root.arguments(), strict=False))
                    for block in callee.root.regions[0]:
                        self._connect(zip(flows.yielded(block), call.results, strict=False))
        self.local = self._reach(*self._local_variables())
        traffic = any("direct_load" in body.opcodes for body in self.bodies) or any(
            (program := instr.payload_if(Assembly)) and program.shares_counter
            for body in self.bodies
            for instr in body.having("assembly")
        )
        traffic &= not kernel.is_machine_code  # where "issue" ops count each instruction
        lds = self._reach(*self._lds_pointers())
        is_ir = not (to_prove or kernel.is_machine_code)
        handed = handed_loads(kernel.body.root.regions[0]) if is_ir else frozenset()
        self.found = Slice(set(), {}, set(), lds, traffic, watched, {}, set(), {}, demands, handed)

    def _connect(self, pairs: Iterable[tuple[Variable, Variable]]) -> None:
        for source, destination in pairs:
            self.sources[destination].append(source)
            self.sinks[source].append(destination)

    def _callees(self, call: Instr) -> list[Body]:
        module = self.kernel.module
        if call.symbol is None:
            return module.address_taken
        return list(filter(None, [module.by_symbol.get(call.symbol)]))

    def _addressing(self, symbols: Iterable[str]) -> list[Variable]:
        takers = (
            each for name in symbols for b in self.bodies for each in b.addressed.get(name, ())
        )
        return [instr.results[0] for instr in takers]

    def _local_variables(self) -> tuple[list[Variable], bool]:
        """The pointers to memory whose contents the evaluator keeps."""
        found = self._addressing(table.name for table in self.kernel.tables)
        for instr in (each for body in self.bodies for each in body.having("allocate")):
            made = instr.payload_if(Allocation)
            if made and (made.home == "local" or instr.name == "llvm.alloca"):
                found += instr.results
        return found, False

    def _lds_pointers(self) -> tuple[list[Variable], bool]:
        """Also whether a constant table holds some."""
        kernel = self.kernel
        shared = [buffer for buffer in kernel.buffers if buffer.kind != "private"]
        found = [buffer.variable for buffer in shared if buffer.variable]
        found += self._addressing(buffer.name for buffer in shared if not buffer.variable)
        named = (name for table in kernel.tables for name in table.references)
        return found, any(name in kernel.module.globals for name in named)

    def _reach(self, todo: list[Variable], in_memory: bool) -> set[Variable]:
        """The variables that may hold one of these addresses, or an integer made from it.

        Once one is stored anywhere, any load of a type that could hold it may give it back.
        """
        reached: set[Variable] = set()
        narrowest_stored = 1 << 30
        todo += self._loads(narrowest_stored := 64) if in_memory else ()
        while todo:
            if (variable := todo.pop()) in reached:
                continue
            reached.add(variable)
            todo += self.sinks.get(variable, ())
            for user in variable.users:
                if user.row.effect != "memory":
                    todo += user.results if self._may_pass_address(user) else ()
                elif (bits := _stored_bits(user, variable)) and bits < narrowest_stored:
                    todo += self._loads(narrowest_stored := bits)
        return reached

    def _loads(self, integer_bits: int) -> list[Variable]:
        accesses = (each for body in self.bodies for each in body.having("access") if each.results)
        return [
            instr.results[0]
            for instr in accesses
            if (access := instr.payload_if(MemoryAccess))
            and _address_bits(access.moved) >= integer_bits
        ]

    def _may_pass_address(self, instr: Instr) -> bool:
        """An unknown op or callee that is given one has already made the kernel `incomplete`."""
        return not instr.regions and instr.row.opcode not in _PASS_NO_ADDRESS

    def run(self) -> Slice:
        found = self.found
        for body in self.bodies:
            self._keep(body.root, ())
            for instr in body.instrs:
                if instr in found.watched:
                    self._keep(instr, instr.operands)
                if instr.row.effect != "pure":
                    self._consider(instr)
        for load in (each for each in found.demands if each in found.instrs):
            self.todo += (flag for flag, _ in found.demands[load].tests)
        needed = found.needed
        while self.todo:
            if (variable := self.todo.pop()) not in needed:
                needed.add(variable)
                self.todo += self.sources.get(variable, ())
                if variable.definer:
                    self._keep(variable.definer, self._inputs(variable.definer))
                if home := self.homes.get(variable):
                    self.todo += home[0].enter(home[1])
        found.graphs.update((each.region, each.pruned()) for each in self.branches)
        return found

    def _inputs(self, instr: Instr) -> Sequence[Variable]:
        if instr.regions or instr.row.opcode in _IGNORE_THEIR_OPERANDS:
            return ()
        # What a memref holds is known only if it is a constant table.
        access = instr.payload_if(MemoryAccess) if instr.row.kind and not self.to_prove else None
        return (
            ()
            if access and access.memref and self.local.isdisjoint(instr.operands)
            else instr.operands
        )

    def _consider(self, instr: Instr) -> None:
        """Keep an op if it is an event, or may change what a local variable holds."""
        row, found = instr.row, self.found
        if row.opcode == "access":
            self._consider_access(instr)
        elif row.opcode == "direct_load":
            load = instr.payload_if(DirectLoad)
            numbers = (load.size, load.offset) if load else ()
            positions = [n.position for n in numbers if isinstance(n, OperandAt)]
            positions += (
                (*load.destination, *[load.mask or 0] * (load.mask is not None)) if load else ()
            )
            self._keep(instr, [instr.operands[position] for position in positions])
            found.sites[instr] = "transfer"
        elif row.effect == "orders" and (program := instr.payload_if(Assembly)):
            used = [each for n, each in enumerate(instr.operands) if n in program.uses]
            if program.steps or program.reaches_lds or self._pointers(instr):
                self._keep(instr, used + self._pointers(instr) * (not program.is_whole))
            if program.kind:
                found.sites[instr] = program.kind
        elif row.opcode == "buffer_access":
            if found.counts_global_traffic:
                self._keep(instr, ())
        elif row.opcode in ("call", "byte_view") or row.effect == "orders":
            self._keep(instr, instr.operands)
        elif row.opcode == "assume":
            if self.to_prove:
                self._keep(instr, instr.operands)
        elif row.effect in ("may_synchronise", "may_reach_lds"):
            self._keep(instr, self._pointers(instr))
        elif row.opcode in ("unknown", "assume_alignment", "launch", "copy", "structured"):
            if pointers := self._pointers(instr):
                moves_data = row.opcode in ("copy", "structured")
                self._keep(instr, instr.operands if moves_data else pointers)

    def _pointers(self, instr: Instr) -> list[Variable]:
        lds = self.found.may_point_into_lds
        return [each for each in instr.operands if each in lds or each in self.local]

    def _consider_access(self, instr: Instr) -> None:
        row, found, access = instr.row, self.found, instr.payload_if(MemoryAccess)
        pointer, space = (
            instr.operands[row.pointer : row.pointer + 1],
            access.space if access else None,
        )
        assert row.kind
        if space == WORKGROUP:
            found.sites[instr] = row.kind
            first = 0 if found.handed_loads and is_at_fixed_place(instr) else row.pointer
            self._keep(instr, [*instr.operands[first:], *self._pointers(instr)])
        elif space in (None, FLAT) and not found.may_point_into_lds.isdisjoint(pointer):
            found.may_access.add(instr)
            self._keep(instr, instr.operands)
        elif row.kind != "load" and self._pointers(instr) and not (access and access.memref):
            is_local = space in (None, FLAT, PRIVATE)
            self._keep(instr, instr.operands if is_local else self._pointers(instr))
        elif found.counts_global_traffic:
            self._keep(instr, () if self.local.isdisjoint(pointer) else pointer)

    def _keep(self, instr: Instr | None, needs: Sequence[Variable]) -> None:
        self.todo += needs
        if not instr or instr in self.found.instrs:
            return
        self.found.instrs.add(instr)
        if instr is not self.kernel.body.root:
            self._keep(instr.parent, ())
        if home := self.homes.get(instr):
            branches, block = home
            self.todo += branches.leave(block) if instr.successors else branches.reach(block)
        if instr.regions:
            self.todo += flows.control_operands(instr)
            for region in instr.regions:
                self._open(region, returns_values=instr is not self.kernel.body.root)

    def _open(self, region: Blocks, returns_values: bool) -> None:
        if len(region) == 1:
            self.todo += flows.control_operands(region[0].instrs[-1]) if region[0].instrs else ()
        elif region:
            self.branches.append(branches := Branches(region))
            for number, block in enumerate(region):
                self.homes |= dict.fromkeys((*block.arguments, *block.instrs), (branches, number))
            ends = [n for n in branches.graph.rank if returns_values and flows.yielded(region[n])]
            for number in (*ends, *branches.unreadable()):
                self.todo += branches.leave(number)


def _address_bits(type: Type) -> int:
    """The bits of an integer; 64 for a pointer or a struct, and 0 for a float."""
    element = element_of(type)
    return element.bits * element.is_integer if isinstance(element, Scalar) else 64


def _stored_bits(instr: Instr, variable: Variable) -> int:
    """How wide a variable is, if this op writes it to memory; or else 0."""
    if instr.row.opcode != "access" or instr.row.kind == "load":
        return 0
    access = instr.payload_if(MemoryAccess)
    data = instr.operands[:1] if instr.row.pointer else instr.operands[1:]
    if not access or variable not in data or (access.memref and not instr.row.pointer):
        return 0
    return bits if (bits := _address_bits(access.moved)) >= 32 else 0
