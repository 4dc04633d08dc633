"""A module's tensors: their names and lives from its text, their offsets from Triton."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from ldsx.base.origins import Origin
from ldsx.base.tensors import Tensor
from ldsx.ir.triton_gpu import FORK, Allocation, TritonModule
from ldsx.producers.triton.compiler import INPUT
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree


def tensors_in(
    module: TritonModule, kernel: Op, placed: str | None, own_lines: bool
) -> list[Tensor]:
    """`placed` is Triton's print of the module after allocation, with its lines as locations.

    Without it, each op that may need scratch is listed, with no size.
    With `own_lines`, the lowered code has such locations too, and not the source's.
    """
    tree = module.tree
    first, last = tree.line_span(kernel)
    allocations = {tree.line(each.instr.op): each for each in module.allocations}
    describe = _Describer(module, own_lines)
    if placed is None:
        found = [
            describe.tensor(a, None) for line, a in allocations.items() if first <= line <= last
        ]
        maybe = [describe.scratch(op, None, None, ()) for op in module.scratch_users(kernel)]
        return _with_own_names(sorted([*found, *maybe], key=lambda each: each.live[0]))
    found = []
    for place, offset, size in _placements(placed):
        # A function that is called has offsets of its own, inside those of the call.
        if not first <= (place.callers or (place,))[-1].line <= last:
            continue
        if allocation := allocations.get(place.line):
            found.append(describe.tensor(allocation, offset, place.callers))
        elif op := module.op_on(place.line):
            found.append(describe.scratch(op, offset, size, place.callers))
    return _with_own_names(sorted(found, key=lambda each: each.live[0]))


def _placements(placed: str) -> Iterator[tuple[Origin, int | None, int | None]]:
    tree = Tree(placed)
    module = TritonModule(tree, tree.chunks[0])
    for op, offset, size in module.placements():
        if (origin := module.origin(op)) and origin.file == INPUT:
            yield origin, offset, size


def _with_own_names(tensors: list[Tensor]) -> list[Tensor]:
    """Names are scoped by region, and an inlined function has its tensors once for each call.

    Labels may repeat, but not among tensors that are live together.
    """
    seen, labelled = Counter[str](), defaultdict[str, list[Tensor]](list)
    for at, tensor in enumerate(tensors):
        seen[tensor.name] += 1
        if seen[tensor.name] > 1:
            tensors[at] = replace(tensor, name=f"{tensor.name}.{seen[tensor.name]}")
        alike = [e for e in labelled[tensor.label] if e.live[1] >= tensor.live[0]]
        labelled[tensor.label] = [*alike, tensor]
        if alike:
            tensors[at] = replace(tensors[at], label=f"{tensor.label}#{len(alike) + 1}")
    return tensors


class _Describer:
    def __init__(self, module: TritonModule, own_lines: bool) -> None:
        self._module, self._own_lines = module, own_lines

    def tensor(
        self, allocation: Allocation, offset: int | None, calls: tuple[Origin, ...] = ()
    ) -> Tensor:
        op, type = allocation.instr.op, allocation.type
        users = [each.op for each in allocation.users]
        name, origin = op.results[0][1:], self._module.origin(op)
        return Tensor(
            name=name,
            label=_variable(origin) or f"%{name}",
            offset=offset,
            size=type.size,
            shape=type.shape,
            element=type.element,
            layout=str(type.layout) if type.layout else None,
            stages=type.stages,
            stage_bytes=type.stage_bytes,
            scratch=None,
            live=(calls[-1].line,) * 2 if calls else allocation.live,
            during=self._during(users or [op]),
            line=self._module.tree.line(op),
            origin=self._place(op, calls),
            users=tuple(filter(None, (self._place(each, calls) for each in users))),
        )

    def scratch(
        self, op: Op, offset: int | None, size: int | None, calls: tuple[Origin, ...]
    ) -> Tensor:
        module, kind = self._module, op.name.rpartition(".")[2]
        shape, element = module.operand_type(op)
        line, place = module.tree.line(op), self._place(op, calls)
        return Tensor(
            name=f"{kind}.{op.results[0][1:] if op.results else line}",
            label=f"{kind} scratch",
            offset=offset,
            size=size,
            shape=shape,
            element=element,
            layout=None,
            stages=1,
            stage_bytes=None,
            scratch=op.name,
            live=(calls[-1].line,) * 2 if calls else (line, line),
            during=self._during([op]),
            line=line,
            origin=place,
            # A fork also touches its workers' role bytes, which lie past every tensor.
            users=(place,) if place and op.name != FORK else (),
        )

    def _place(self, op: Op, calls: tuple[Origin, ...]) -> Origin | None:
        if not self._own_lines:
            return self._module.origin(op)
        return Origin(INPUT, *self._module.name_position(op), callers=calls)

    def _during(self, ops: list[Op]) -> str:
        """In the innermost function of the kernel's file that has them all, or else in the IR."""
        chains = [_lines_inwards(each) for each in map(self._module.origin, ops) if each]
        while chains and all(len(each) > 1 and each[0] == chains[0][0] for each in chains):
            chains = [each[1:] for each in chains]
        lines = [each[0] for each in chains] or list(map(self._module.tree.line, ops))
        first, last = min(lines), max(lines)
        return f"line {first}" if first == last else f"lines {first}-{last}"


def _lines_inwards(origin: Origin) -> list[int]:
    frames = (*reversed(origin.callers), origin)
    return [each.line for each in takewhile(lambda each: each.file == frames[0].file, frames)]


def _variable(origin: Origin | None) -> str | None:
    """A helper's own name for it, or failing that its caller's."""
    frames = (origin, *origin.callers) if origin else ()
    return next((each.name for each in frames if each.name), None)
