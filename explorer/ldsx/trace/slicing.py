"""Choosing the ops worth running: those that LDS addresses, waits and barriers depend on."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

from ldsx.ir import flows
from ldsx.ir.memory_ops import (
    CALLS,
    COPIES,
    Kind,
    access_of,
    direct_load,
    is_direct_load,
    meaning_of,
)
from ldsx.kernels.bodies import ADDRESS_OF, Body
from ldsx.kernels.modules import Module
from ldsx.kernels.usage import is_pure
from ldsx.syntax.ops import Op
from ldsx.syntax.types import MemRef, Pointer, in_workgroup_space
from ldsx.trace.registry import has_meaning

_LOCAL_VARIABLES = ("llvm.alloca", "fir.alloca")
NAMES_LDS = re.compile(
    r"[._]lds\b|rocdl\.(?:tensor\.|ds[._](?!b?permute|swizzle))|nvvm\.cp\.async\.(?!commit|wait)"
)
"""Ops that reach LDS even when no operand is a pointer to it, as through a descriptor."""

_ORDERING = re.compile(
    r"barrier|all_reduce|wait|fence|asyncmark|commit|syncthreads|inline_asm|\.bar\."
)
_GLOBAL_BUFFER_OP = re.compile(r"(?:rocdl|amdgpu)\.(?:raw|struct)[._](?:ptr\.)?buffer[._]")


@dataclass(frozen=True, slots=True)
class Slice:
    ops: set[Op]
    sites: dict[Op, Kind]
    """The ops whose types say that they access LDS."""


@dataclass(frozen=True, slots=True)
class Interest:
    """What a run wants beyond LDS addresses and their order."""

    global_traffic: bool = False
    watched: frozenset[Op] = frozenset()


def slice_of(body: Body, module: Module, interest: Interest, is_entry: bool) -> Slice:
    return _Slicer(body, module, interest, is_entry).run()


def is_global_buffer_op(meaning: str) -> bool:
    return bool(_GLOBAL_BUFFER_OP.match(meaning))


class _Slicer:
    def __init__(self, body: Body, module: Module, interest: Interest, is_entry: bool) -> None:
        self.body, self.module, self.interest, self.is_entry = body, module, interest, is_entry
        self.sources: dict[str, list[str]] = defaultdict(list)
        self.sinks: dict[str, list[str]] = defaultdict(list)
        self.parents: dict[Op, Op] = {}
        self.kept: set[Op] = set()
        self.todo: list[str] = []
        for op in (body.op, *body.ops):
            if op.regions:
                self.parents.update(dict.fromkeys(op.children(), op))
                for source, destination in flows.flows(op):
                    self.sources[destination].append(source)
                    self.sinks[source].append(destination)

    def run(self) -> Slice:
        tracked, sites = self._tracked(), dict[Op, Kind]()
        self._keep(self.body.op, ())
        for op in self.body.ops:
            if op in self.interest.watched:
                self._keep(op, op.operands)
            if not is_pure(op.name) and (kind := self._consider(op, tracked)):
                sites[op] = kind
        needed: set[str] = set()
        while self.todo:
            if (name := self.todo.pop()) not in needed:
                needed.add(name)
                self.todo += self.sources.get(name, ())
                for op in self.body.definers.get(name, ()):
                    self._keep(op, self._inputs(op))
        return Slice(self.kept, sites)

    def _inputs(self, op: Op) -> tuple[str, ...]:
        if op.regions or not has_meaning(meaning_of(op)):
            return ()
        # A loaded value is known only if it comes from a local variable or a launch's own data.
        is_load = op.name in ("llvm.load", "fir.load")
        return op.operands if is_load or not access_of(op.name) else ()

    def _consider(self, op: Op, tracked: set[str]) -> Kind | None:
        """Keep an op if it is an event, and return its kind if it surely accesses LDS."""
        meaning, aliases = meaning_of(op), self.body.aliases
        if access := access_of(meaning):
            kind, position = access
            typed = next((t for t in self._pointer_types(op, position)), None)
            in_lds = typed is not None and in_workgroup_space(typed)
            if in_lds or not tracked.isdisjoint(op.operands[position : position + 1]):
                self._keep(op, op.operands[position if in_lds else 0 :])
            elif self.interest.global_traffic:
                self._keep(op, ())
            return kind if in_lds else None
        if is_direct_load(meaning) and (load := direct_load(op, aliases)):
            numbers = (load.size, load.offset, load.mask)
            self._keep(op, (*load.destination, *(n for n in numbers if isinstance(n, str))))
            return "transfer"
        if flows.is_exit(op):
            if not self.is_entry and self.parents[op] is self.body.op:
                self._keep(op, op.operands)
        elif (
            meaning in (*CALLS, "memref.view")
            or _ORDERING.search(meaning)
            or NAMES_LDS.search(meaning)
        ):
            self._keep(op, op.operands)
        elif meaning in COPIES:
            if not tracked.isdisjoint(op.operands):
                self._keep(op, op.operands)
        elif is_global_buffer_op(meaning):
            if self.interest.global_traffic:
                self._keep(op, ())
        elif meaning == "memref.assume_alignment" or not (
            has_meaning(meaning) or meaning in flows.BRANCHES
        ):
            used = tuple(name for name in op.operands if name in tracked)
            if used:
                self._keep(op, used)
        return None

    def _pointer_types(self, op: Op, position: int) -> list[MemRef | Pointer]:
        types = self.body.aliases.types(op)
        # Where a pointer is loaded or stored too, the address's type has the operand's place.
        ordered = types[position:] or types if op.name.startswith("llvm.") else types
        return [type for type in ordered if isinstance(type, MemRef | Pointer)]

    def _keep(self, op: Op, needs: tuple[str, ...]) -> None:
        self.todo += needs
        while op not in self.kept:
            self.kept.add(op)
            self.todo += flows.control_operands(op)
            for block in (block for region in op.regions for block in region):
                if block.ops and (last := block.ops[-1]).name in (*flows.BRANCHES, "scf.condition"):
                    self.todo += flows.control_operands(last)
            op = self.parents.get(op, op)

    def _tracked(self) -> set[str]:
        """The names that may point into LDS or to a local variable."""
        body = self.body
        todo = [buffer.value for buffer in body.buffers if buffer.value]
        makers = [op for op in body.named(*ADDRESS_OF) if op.symbol in self.module.globals]
        todo += [name for op in (*makers, *body.named(*_LOCAL_VARIABLES)) for name in op.results]
        if not self.is_entry:
            todo += [parameter.name for parameter in body.signature.parameters]
        todo += [name for op in body.named(*CALLS) for name in op.results if "ptr" in op.body]
        tracked = set(todo)
        while todo:
            name = todo.pop()
            reached = list(self.sinks.get(name, ()))
            for op in body.uses.users.get(name, ()):
                if op.results and not op.regions and self._may_yield_pointer(op):
                    reached += op.results
            todo += [each for each in reached if each not in tracked]
            tracked.update(reached)
        return tracked

    def _may_yield_pointer(self, op: Op) -> bool:
        if not access_of(meaning_of(op)):
            return True
        return op.name == "llvm.load" and isinstance(self.body.aliases.last_type(op), Pointer)
