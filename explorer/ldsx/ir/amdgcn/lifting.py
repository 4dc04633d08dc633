"""From a kernel's instructions to the effects and branches of each block, with their values.

Control flow stays that of a wave. Which of its lanes take part is each effect's own mask.
"""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import Literal

from ldsx.base.faults import SLIPS
from ldsx.ir.amdgcn import effects, library, memory
from ldsx.ir.amdgcn.blocks import Block, Blocks, calls_library
from ldsx.ir.amdgcn.effects import Effect
from ldsx.ir.amdgcn.graph import PHI, Graph, Node
from ldsx.ir.amdgcn.launch import Launch
from ldsx.ir.amdgcn.masks import Mask, Masks
from ldsx.ir.amdgcn.memory import outside_form
from ldsx.ir.amdgcn.registers import Registers
from ldsx.ir.amdgcn.results import result_of
from ldsx.ir.amdgcn.steps import IN_PROGRAM, Step
from ldsx.ir.form import UnreadableError
from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VCC
from ldsx.syntax.amdgcn.ops import FunctionOp
from ldsx.syntax.ops import Op

_FAILURES: tuple[type[Exception], ...] = (UnreadableError, *SLIPS)
_UNFOLLOWED = ("ds_param", "ds_direct", "lds_", "v_interp_p1_f32", "v_interp_mov", "s_setvskip")
"""These read LDS with no address, or make a wave skip instructions."""
_Role = Literal["lds", "copy", "flat", "outside", "orders", "unfollowed"]


@lru_cache(maxsize=4096)
def role_of(name: str) -> _Role | None:
    """What an instruction has to do with LDS or with the order of waves, by its name."""
    if name.startswith(_UNFOLLOWED):
        return "unfollowed"
    if name.startswith("ds_"):
        return None if name == "ds_nop" else "lds"
    if name.startswith(("s_barrier", "s_wait", "tensor_")):
        return None if name.startswith(("s_wait_alu", "s_waitcnt_depctr")) else "orders"
    if form := outside_form(name):
        return "copy" if "_lds" in name else "flat" if form.family == "flat" else "outside"
    return None


def _is_foreign(instruction: Instruction) -> bool:
    """It may be a macro, or one of its operands is a word of LDS."""
    if instruction.is_symbolic and not {"lds_direct", "src_lds_direct"}.isdisjoint(
        instruction.operands
    ):
        return True
    return not instruction.form.is_known


def _effects_of(step: Step) -> list[Effect]:
    name = step.instruction.name
    if role_of(name) == "lds":
        return effects.lds_effects(step)
    if role_of(name) == "orders":
        return effects.by_engine(step)
    if name == "s_setvskip":
        return memory.skipping(step)
    form = outside_form(name)
    return memory.outside_effects(step, form) if form else effects.unfollowed(step)


class Lifter:
    """`with_data` also lifts what is stored, in LDS and elsewhere."""

    def __init__(
        self,
        function: FunctionOp,
        blocks: Blocks,
        chip: str,
        wave: int,
        with_data: bool,
        unsteady: set[Block],
        uncorrected: set[Op],
    ) -> None:
        self.blocks, self.with_data = blocks, with_data
        self.graph = Graph(function, uncorrected)
        self.masks = Masks(self.graph, wave)
        self.launch = Launch(self.masks, function.descriptor, chip)
        self.registers = Registers(
            blocks, self.masks, self.launch.register, self._written, unsteady
        )
        self._effects: dict[int, list[Effect]] = {}
        self._loads: dict[int, Node] = {}
        instructions = {op.instruction for block in blocks.order for op in block.ops}
        names = {each.name for each in instructions}
        self.has_lds_barriers = any("barrier_arrive" in n or n[:7] == "tensor_" for n in names)
        self.has_direct_loads = any(e.loads_to_lds and "async" not in e.name for e in instructions)
        self.has_copies = self.has_direct_loads or any("_lds" in name for name in names)

    @cached_property
    def _takes_aperture(self) -> bool:
        """It may make a flat pointer into LDS. No argument can be one."""
        if any(each.kind == "hidden_shared_base" for each in self.launch.arguments):
            return self.launch.generation < 9
        return self.launch.generation < 9 or any(
            "src_shared_base" in op.instruction.operands
            or "SH_MEM_BASES" in str(op.instruction.modifiers.get("hwreg"))
            for block in self.blocks.order
            for op in block.ops
            if op.instruction.is_symbolic
        )

    def may_be_in_lds(self, high: Node) -> bool:
        """Whether a flat pointer may have the aperture for its high word."""
        todo, seen = [high] if self._takes_aperture else [], {high}
        for node in todo:
            is_open = node.row == PHI and not node.operands
            is_unknown = node.row in ("llvm.load", "amdgcn.unread") and node.payload != IN_PROGRAM
            if is_open or is_unknown or node is self.launch.aperture:
                return True
            # A carry or a condition brings none of its operands' bits along.
            fresh = [each for each in node.operands if each not in seen and each.bits > 1]
            seen.update(fresh)
            todo += fresh
        return False

    def effects_in(self, block: Block) -> list[Effect]:
        found: list[Effect] = []
        is_counted = self.has_direct_loads or self.with_data
        for index, op in enumerate(block.ops):
            role = role_of(op.instruction.name)
            if (role and (is_counted or role != "outside")) or _is_foreign(op.instruction):
                found += self.registers.settled(partial(self._effects_at, block, index))
        if block.is_lost:
            found += effects.unfollowed(Step(self, block, len(block.ops) - 1))
        elif block.ops and calls_library(block.ops[-1]):
            found += library.call_effects(Step(self, block, len(block.ops) - 1))
        return found

    def _effects_at(self, block: Block, index: int) -> list[Effect]:
        step = Step(self, block, index)
        if (found := self._effects.get(step.position)) is None:
            outer, self.graph.op = self.graph.op, step.op
            try:
                found = _effects_of(step)
            except _FAILURES:
                found = effects.unfollowed(step)
            self._effects[step.position], self.graph.op = found, outer
        return found

    def _written(self, block: Block, index: int, register: int) -> Node:
        step = Step(self, block, index)
        outer, self.graph.op = self.graph.op, step.op
        try:
            value = None if index in block.unfollowed else self._result(step, register)
        except SLIPS:
            value = None
        self.graph.op = outer
        bits = 1 if register == SCC else 32
        return value if value and value.bits == bits else step.unknown(bits, register)

    def _result(self, step: Step, register: int) -> Node:
        name = step.instruction.name
        if calls_library(step.op):
            return library.returned(step, register)
        if role_of(name) in ("lds", "flat"):
            for access, _ in self._effects_at(step.block, step.index)[:1]:
                if access.row in ("llvm.load", "llvm.atomicrmw", "amdgcn.engine"):
                    return effects.loaded_word(step, register, access)
        if form := outside_form(name):
            return memory.outside_word(step, form, register, self._loads)
        return result_of(step, register)

    def taken(self, block: Block) -> Mask:
        """The waves that take the branch at a block's end."""
        return self.registers.settled(partial(self._taken, Step(self, block, len(block.ops) - 1)))

    def _taken(self, step: Step) -> Mask:
        masks, test = self.masks, step.instruction.name.removeprefix("s_cbranch_")
        self.graph.op = step.op
        if test in ("scc0", "scc1"):
            holds = masks.where(step.register(SCC))
        elif test in ("vccz", "vccnz", "execz", "execnz"):
            lanes = self.registers.mask(VCC if test[0] == "v" else EXEC, step.block, step.index)
            holds = step.any_lane(lanes)
        else:
            return masks.where(step.unknown(1))
        return holds if test.endswith(("1", "nz")) else masks.invert(holds)
