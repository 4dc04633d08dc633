"""Whether accesses of global memory on the two sides of a barrier may be to the same bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ldsx.fixes.candidates import Case
from ldsx.fixes.safety.structure import as_known
from ldsx.ir.amdgcn.memory import outside_form
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Allocation, Assembly, MemoryAccess, OperandAt
from ldsx.syntax.amdgcn.ops import InstructionOp
from ldsx.syntax.ops import Op
from ldsx.syntax.types import CONSTANT, PRIVATE, WORKGROUP, size_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.values import Int, Remote, Value

_HARMLESS = ("pure", "alias", "inert", "allocates", "orders", "control")


class _Use(NamedTuple):
    writes: bool
    roots: frozenset[str] | None = None
    """The arguments and globals that it may point into; None for any."""
    instr: Instr | None = None


class GlobalUses:
    def __init__(self, case: Case) -> None:
        self._case, self._kernel = case, case.kernel

    def kept_apart(self, before: Iterable[Op], after: Iterable[Op]) -> set[frozenset[str]] | None:
        """The pairs of arguments that must not overlap, for the order of the two sides not to
        matter. None if it may matter anyway."""
        pairs = set()
        for a, b in product(*(set(self._uses(side)) for side in (before, after))):
            if not (a.writes or b.writes) or self._are_a_threads_own(a.instr, b.instr):
                continue
            if a.roots is None or b.roots is None or a.roots & b.roots:
                return None
            pairs |= set(map(frozenset, product(a.roots, b.roots)))
        return pairs

    def _uses(self, ops: Iterable[Op]) -> Iterator[_Use]:
        for op in ops:
            if isinstance(op, InstructionOp):
                yield from _of_instruction(op)
            elif instr := self._kernel.instr_of(op):
                yield from (use for use in self._of(as_known(instr)) if use.roots != frozenset())

    def _of(self, instr: Instr) -> Iterator[_Use]:
        row, operands, module = instr.row, instr.operands, self._kernel.module
        if how := instr.payload_if(MemoryAccess):
            writes = row.kind != "load" if row.kind else bool(how.atomic or not instr.results)
            if how.space not in (WORKGROUP, PRIVATE, CONSTANT):
                pointer = row.pointer if row.kind else int(writes)
                yield _Use(writes, self._roots(instr, operands[pointer : pointer + 1]), instr)
        elif row.opcode in ("direct_load", "copy"):
            yield _Use(
                row.kind != "transfer", self._roots(instr, operands[: 1 + (row.opcode == "copy")])
            )
        elif row.opcode == "call":
            if instr.symbol not in module.by_symbol and not module.only_computes(instr):
                yield _Use(writes=True)
        elif assembly := instr.payload_if(Assembly):
            yield from [_Use(writes=True)] * assembly.may_access_memory
        elif row.effect not in _HARMLESS:
            yield _Use(writes=True)

    def _roots(self, user: Instr, pointers: Sequence[Variable]) -> frozenset[str] | None:
        kernel, structure = self._kernel, self._case.structure_around(user)
        in_lds = {buffer.variable for buffer in kernel.buffers}
        roots, todo = set(), list(pointers)
        for value in todo:
            definer, sources = value.definer, [each.value for each in structure.arrivals(value)]
            made = definer and definer.payload_if(Allocation)
            if value in in_lds or (made and made.home != "elsewhere"):
                continue
            if sources:
                pass
            elif definer and definer.row.opcode == "address_of":
                roots |= (
                    set() if definer.symbol in kernel.module.globals else {f"@{definer.symbol}"}
                )
            elif value in (kernel.host or kernel.body).root.arguments():
                roots.add(value.name)
            elif not definer or not definer.operands or definer.row.effect not in ("pure", "alias"):
                return None
            elif definer.row.opcode == "select":
                sources = list(definer.operands[1:])
            elif definer.row.opcode in ("integer_to_pointer", "insert_field", "assemble", "insert"):
                return None
            else:
                sources = [definer.operands[0]]
            todo += (each for each in sources if each not in todo)
        return frozenset(roots) if pointers else None

    def _are_a_threads_own(self, a: Instr | None, b: Instr | None) -> bool:
        """Both use one address, which is another in each thread, and is computed once."""
        if not (a and b and (address := _address(a)) and address == _address(b)):
            return False
        structure = self._case.structure_around(a)
        owners = filter(None, map(structure.owner_of, address[0]))
        if any(e.row.opcode in ("loop", "while") or structure.loops_around(e) for e in owners):
            return False
        is_carried = any(structure.arrivals(each) for each in address[0])
        return (
            not is_carried
            and a in self._spread
            and self._kernel.body_with(a.op) is self._kernel.body
        )

    @cached_property
    def _spread(self) -> set[Instr]:
        """The accesses in which no two threads' bytes meet."""
        spread, met = set[Instr](), set[Instr]()

        def observe(machine: Machine, instr: Instr, operands: Sequence[Value], *_: object) -> None:
            how, pointer = instr.payload(MemoryAccess), operands[instr.row.pointer]
            steps = (
                [pointer.offset] if isinstance(pointer, Remote) else resolve(how.indices, operands)
            )
            known = [machine.per_thread(each.value) for each in steps if isinstance(each, Int)]
            if not known or len(known) < len(steps) or (how.vector and how.vector.axes[1:]):
                met.add(instr)
                return
            unit = how.width // max(1, (how.memref and size_of(how.memref.element)) or 1)
            rows = np.array(known)[:, np.lexsort(known[::-1])]
            gaps = np.abs(np.diff(rows))
            (spread if (gaps[:-1].any(0) | (gaps[-1] >= unit)).all() else met).add(instr)

        accesses = (each for each in self._kernel.body.having("access") if _address(each))
        self._case.analysis.retrace(frozenset(accesses), observer=observe)
        return spread - met


def _address(instr: Instr) -> tuple[tuple[Variable, ...], int] | None:
    """The operands that make up a plain access's address, and its width."""
    how = instr.payload_if(MemoryAccess)
    if not (how and instr.row.kind) or how.offsets is not None or how.length is not None:
        return None
    positions = [each.position for each in how.indices if isinstance(each, OperandAt)]
    if len(positions) < len(how.indices):
        return None
    return tuple(instr.operands[n] for n in (instr.row.pointer, *positions)), how.width


def _of_instruction(op: InstructionOp) -> Iterator[_Use]:
    instruction = op.instruction
    if not instruction.form.is_known or instruction.flow in ("call", "indirect"):
        yield _Use(writes=True)
    elif (form := outside_form(instruction.name)) and form.kind and form.family != "scratch":
        yield _Use(form.kind != "load")
