"""What TritonGPU IR says about shared memory: its tensors, their layouts, and who uses them when.

It has no addresses: Triton's allocator gives those, in `producers/triton`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.ir.decode import decoders_for
from ldsx.ir.flows import flows
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.triton_layouts import MemDesc, memdescs_in, read_shaped
from ldsx.syntax import brackets
from ldsx.syntax.locations import origin_of
from ldsx.syntax.ops import Op, Typed, attribute_in, integer_in, typed_values
from ldsx.syntax.tree import Chunk, Tree

_LOCATION = re.compile(
    rf"{brackets.STRING}|//.*|((?:^#[\w$.]+\s*=\s*| ?(?<![\w%@#.$]))loc{brackets.parentheses(12)})",
    re.MULTILINE,
)
_VIEWS = ("ttg.memdesc_", "arith.select")
"""Ops whose result lies in their operand's bytes."""
FORK = "ttg.warp_specialize"
_NO_ACCESS = (*_VIEWS, "ttg.local_dealloc", FORK, "scf.", "cf.")
_MAY_NEED_SCRATCH = re.compile(
    r"convert_layout|atomic|^tt\.(?:reduce|scan|gather|histogram|call)$|warp_specialize$"
)
_LOOPS = ("loop", "while")
_WAIT = "ttg.async_wait"


@record(eq=False)
class Allocation:
    """One `ttg.local_alloc`."""

    instr: Instr
    type: MemDesc
    aliases: tuple[Variable, ...]
    """Its own value, its views, and the loops' values that carry them."""
    users: tuple[Instr, ...]
    """The ops that read or write it, through any view, in order."""
    live: tuple[int, int]
    """Its first and last line."""
    is_reinterpreted: bool
    """Some view reads its bytes with another layout."""


def without_locations(text: str) -> str:
    """Every op keeps its line, which Triton's parser then takes as its location."""
    return _LOCATION.sub(lambda m: "\n" * m[0].count("\n") if m[1] else m[0], text)


class TritonModule:
    """One chunk of a file. Lines are the file's."""

    def __init__(self, tree: Tree, chunk: Chunk) -> None:
        self.tree, self.chunk = tree, chunk
        self._aliases = chunk.aliases

    @cached_property
    def ops(self) -> list[Op]:
        return [each for op in self.chunk.ops for each in (op, *op.walk())]

    @cached_property
    def functions(self) -> list[Op]:
        return [op for op in self.ops if op.name == "tt.func" and op.regions]

    @cached_property
    def kernels(self) -> list[Op]:
        called = {op.symbol for op in self.ops if op.name == "tt.call"}
        return [op for op in self.functions if op.symbol not in called]

    def attribute(self, name: str) -> str | None:
        """Of the module."""
        modules = (op for op in self.chunk.ops if op.name == "builtin.module")
        return next((op.attribute(name) for op in modules), None)

    def integer(self, name: str) -> int | None:
        return integer_in(self.attribute(name))

    @cached_property
    def _by_line(self) -> dict[int, Op]:
        return {self.tree.line(op): op for op in reversed(self.ops)}

    def op_on(self, line: int) -> Op | None:
        return self._by_line.get(line)

    def origin(self, op: Op) -> Origin | None:
        return origin_of(op, self._aliases)

    def name_position(self, op: Op) -> tuple[int, int]:
        """Where an op's name starts, which is the location that MLIR's parser gives it."""
        name = re.search(r'"?[\w.]+"?$', op.text[: op.after_name])
        return self.tree.position(self.tree.offset(op) + (name.start() if name else 0))

    def with_only_names(self, text: str, file: str) -> str:
        """As `without_locations`, for a text with this one's lines, but values keep their names."""
        lines = without_locations(text).split("\n")
        for op in self.ops:
            line, column = self.name_position(op)
            row = lines[line - 1].rstrip()
            if op.is_function and op.regions:
                for each in self.parameters(op):
                    spelled = f"{each.name}: {each.type} {each.attributes}".rstrip()
                    named = f'\\g<0> loc("{each.name[1:]}")'
                    row = re.sub(rf"{re.escape(spelled)}(?=[,)])", named, row, count=1)
            elif (
                op.results and row.endswith(without_locations(op.text).rstrip()) and not op.regions
            ):
                if name := re.fullmatch(r"%([a-zA-Z]\w*?)(?:_\d+)?", op.results[0]):
                    row += f' loc("{name[1]}"("{file}":{line}:{column}))'
            lines[line - 1] = row
        return "\n".join(lines)

    def placements(self) -> Iterator[tuple[Op, int | None, int | None]]:
        """After allocation: each op that has shared memory, its offset and any stated size."""
        for op in self.ops:
            if not op.is_function and (offset := op.attribute("allocation.offset")):
                yield op, integer_in(offset), op.integer("allocation.size")

    def parameters(self, kernel: Op) -> tuple[Typed, ...]:
        return typed_values(next(iter(brackets.groups(kernel.body, "(")), ""))

    def divisors(self, kernel: Op) -> dict[int, int]:
        """What Triton was promised of integer arguments, by their positions."""
        promises = (
            (at, integer_in(attribute_in(each.attributes, "tt.divisibility")))
            for at, each in enumerate(self.parameters(kernel))
            if re.fullmatch(r"i\d+", each.type)
        )
        return {at: divisor for at, divisor in promises if divisor}

    def scratch_users(self, kernel: Op) -> list[Op]:
        """The ops that Triton may give shared memory of their own."""
        return [op for op in kernel.walk() if _MAY_NEED_SCRATCH.search(op.name)]

    def waits(self) -> list[tuple[Op, int]]:
        """Each `wait_group`, with the groups that it leaves in flight."""
        counted = ((op, op.integer("num")) for op in self.ops if op.name == _WAIT)
        return [(op, groups) for op, groups in counted if groups is not None]

    def operand_type(self, op: Op) -> tuple[tuple[int, ...], str]:
        """The shape and element of the first tensor that an op spells."""
        text = self._aliases.expand(op.body)
        start = text.find("tensor<")
        return read_shaped(text[start + 7 :]) if start >= 0 else ((), "")

    @cached_property
    def allocations(self) -> list[Allocation]:
        build = decoders_for("mlir").build
        roots = (build(function, self._aliases) for function in self.functions)
        return [each for root in roots for each in self._allocations_in(root.nested())]

    def _allocations_in(self, instrs: list[Instr]) -> Iterator[Allocation]:
        becomes: dict[Variable, list[Variable]] = defaultdict(list)
        owners: dict[Variable, Instr] = {}
        for instr in instrs:
            for source, destination in self._flows(instr):
                becomes[source].append(destination)
                if not destination.definer:
                    owners[destination] = instr
        for instr in instrs:
            if instr.name == "ttg.local_alloc" and instr.results:
                aliases = list(instr.results)
                for alias in aliases:
                    aliases += (each for each in becomes[alias] if each not in aliases)
                if type := self._type_of(instr.op):
                    yield self._allocation(instr, type, aliases, owners)

    def _flows(self, instr: Instr) -> Iterator[tuple[Variable, Variable]]:
        if instr.name.startswith(_VIEWS):
            yield from ((each, made) for each in instr.operands for made in instr.results)
        elif instr.name == FORK:
            for holder in (instr, *instr.nested()):
                for region in range(len(holder.regions)) if "warp_spec" in holder.name else ():
                    yield from zip(instr.operands, holder.arguments(region), strict=False)
        elif instr.successors and instr.parent:
            yield from flows(instr.parent)
        elif instr.regions:
            yield from flows(instr)

    def _allocation(
        self, made: Instr, type: MemDesc, aliases: list[Variable], owners: dict[Variable, Instr]
    ) -> Allocation:
        line = self.tree.line
        lines, users = [line(made.op)], {made} if made.operands else set()
        for alias in aliases:
            owner = owners.get(alias)
            if owner and owner.row.opcode in _LOOPS:
                lines.append(line(owner.op))
            home = owner or (alias.definer and alias.definer.parent)
            for user in alias.users:
                lines.append(self._last_need(user, home))
                if not user.name.startswith(_NO_ACCESS):
                    users.add(user)
        is_recast = any(
            each.definer and "reinterpret" in each.definer.name for each in aliases
        )  # fmt: skip
        in_order = tuple(sorted(users, key=lambda each: line(each.op)))
        return Allocation(made, type, tuple(aliases), in_order, (min(lines), max(lines)), is_recast)

    def _last_need(self, user: Instr, home: Instr | None) -> int:
        """A value from outside a loop is needed until the loop ends."""
        last, around = self.tree.line(user.op), user.parent
        while around and around is not home:
            if around.row.opcode in _LOOPS:
                last = self.tree.line_span(around.op)[1]
            around = around.parent
        return last

    def _type_of(self, op: Op) -> MemDesc | None:
        types = list(memdescs_in(self._aliases.expand(op.body), self._aliases))
        return types[-1] if types else None


def triton_modules(tree: Tree) -> list[TritonModule]:
    modules = (TritonModule(tree, chunk) for chunk in tree.chunks)
    return [each for each in modules if each.functions]
