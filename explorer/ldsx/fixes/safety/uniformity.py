"""Whether all the threads of a workgroup come to an op, and as often, whatever the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ldsx.fixes.safety import formulas
from ldsx.fixes.safety.definitions import Definition, Definitions
from ldsx.fixes.safety.formulas import Formula, Loop, Query
from ldsx.fixes.safety.ranges import Ranges
from ldsx.ir import flows
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.affine import Expression
from ldsx.syntax.ops import Block, Op

_Node = Definition | Block | Op
"""A value; that a block runs; or the way that a branch or an op with regions goes."""

_PER_THREAD = ("thread_id", "global_id", "lane_id", "subgroup_id")


class Uniformity:
    """Follows data and control dependences back, to see whether one starts at a thread's own."""

    def __init__(
        self,
        kernel: Kernel,
        definitions_of: Callable[[Op], Definitions],
        ranges: Ranges,
        suspicious: bool = True,
    ) -> None:
        """If it is not `suspicious`, only thread ids differ: what is not understood does not."""
        self._kernel, self._definitions_of, self._ranges = kernel, definitions_of, ranges
        self._suspicious = suspicious
        self._verdicts: dict[_Node, Op | None] = {}

    def divider(self, op: Op) -> Op | None:
        """A branch, loop or function that may keep some threads from an op. None if none does."""
        kernel, todo, seen = self._kernel, [op], {op}
        while todo:
            op = todo.pop()
            body, definitions = kernel.body_with(op), self._definitions_of(op)
            if found := self._search(definitions.block_of[op], definitions):
                return found
            if body is not kernel.body:
                calls = self._calls_of(body.symbol)
                if calls is None:
                    return body.op
                todo += set(calls) - seen
                seen.update(calls)
        return None

    def _calls_of(self, symbol: str | None) -> list[Op] | None:
        """None if anything but this kernel may call the function."""
        kernel = self._kernel
        callers = [body for body in kernel.module.bodies if symbol in body.called]
        if symbol in kernel.module.addressed_by or not set(callers) <= set(kernel.bodies):
            return None
        return [op for body in callers for op in formulas.calls_in(body) if op.symbol == symbol]

    def _search(self, start: Block, definitions: Definitions) -> Op | None:
        if start in self._verdicts:
            return self._verdicts[start]
        nearest: dict[_Node, Op | None] = {start: None}
        todo: list[_Node] = [start]
        for node in todo:
            control = nearest[node] or (node if isinstance(node, Op) else None)
            for source in self._sources(node, definitions):
                if source is None or self._verdicts.get(source):
                    self._verdicts[start] = control or definitions.function
                    return self._verdicts[start]
                if source not in nearest and source not in self._verdicts:
                    nearest[source] = control
                    todo.append(source)
        self._verdicts.update(dict.fromkeys(nearest))
        return None

    def _sources(self, node: _Node, definitions: Definitions) -> Iterator[_Node | None]:
        """What a node depends on. None stands for something that differs between threads."""
        unknown = [None] * self._suspicious
        if isinstance(node, Block):
            yield from definitions.branches_over(node)
            owner = definitions.position[node].owner
            if owner in definitions.block_of and owner is not self._kernel.op:
                yield owner
            return
        if isinstance(node, Op):
            yield definitions.block_of[node]
            uses = formulas.steering(node, self._kernel.body.aliases)
            if uses is None:
                yield from unknown
            elif self._goes_one_way(node, definitions):
                return
        else:
            if self._is_shared(node, definitions):
                return
            yield node.block
            uses = list(definitions.incoming(node))
            for _, carrier in uses:  # which way was taken chooses the value
                yield carrier if carrier.name in flows.BRANCHES else definitions.block_of[carrier]
            formula = formulas.formula_of(node, self._kernel.body.aliases)
            if isinstance(formula, Query):
                yield from [None] * (formula.kind in _PER_THREAD)
            elif isinstance(formula, Formula):
                uses = [(name, node.op) for name in _names_in(formula.expression)]
            elif node.op.regions and node.op not in (definitions.function, self._kernel.op):
                yield node.op
                is_counter = node.is_argument and not uses
                uses += [(name, node.op) for name in flows.control_operands(node.op) if is_counter]
                yield from unknown * (not uses and not is_counter)
            elif not uses:
                if node.is_argument or not formulas.follows_operands(node.op):
                    yield from unknown
                uses = [(name, node.op) for name in node.op.operands]
        for use in uses or ():
            found = definitions.find(*use)
            yield from [found] if found else unknown

    def _is_shared(self, value: Definition, definitions: Definitions) -> bool:
        """It is a launch's argument, or the host's, or the same number in every thread."""
        kernel = self._kernel
        if definitions.function is not (kernel.host or kernel.body).op:
            return False
        if kernel.host and value.op is not kernel.op and value.op not in kernel.body.op_set:
            return True
        if value.op is kernel.op and value.block is kernel.op.regions[0][0] and value.is_argument:
            is_entry = kernel.body.marked or kernel.launches
            own = any(buffer.value == value.name for buffer in kernel.body.buffers)
            return bool(is_entry and not own and not kernel.host)
        at = value.block.ops[-1] if value.block.ops else value.op
        numbers = self._ranges.each_thread(value.name, at)
        return numbers is not None and bool(np.all(numbers == np.min(numbers)))

    def _goes_one_way(self, op: Op, definitions: Definitions) -> bool:
        """Each thread starts a loop elsewhere, yet all take as many trips."""
        if (
            not op.arguments()
            or definitions.function is not (self._kernel.host or self._kernel.body).op
        ):
            return False
        counter = Definition(op.arguments()[0], op, 0, op.regions[0][0], True)
        loop = formulas.formula_of(counter, self._kernel.body.aliases)
        if not isinstance(loop, Loop):
            return False
        trips = self._ranges.each_thread(("ceildiv", ("-", loop.high, loop.low), loop.step), op)
        return trips is not None and bool(np.all(trips == np.min(trips)))


def _names_in(expression: Expression) -> list[str]:
    if isinstance(expression, tuple):
        return _names_in(expression[1]) + _names_in(expression[2])
    return [expression] if isinstance(expression, str) else []
