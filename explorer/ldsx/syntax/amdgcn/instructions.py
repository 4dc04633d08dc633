"""One line of assembly, as an instruction."""

from __future__ import annotations

import re
from functools import lru_cache

from ldsx.syntax.amdgcn.mnemonics import Flow, Mnemonic, mnemonic_of
from ldsx.syntax.amdgcn.operands import AGPR, M0, VCC, VGPR, Operand, Register, read_items

IMPLIED_VCC = Register(VCC)
"""With 64 lanes, it stands for both its words."""
_NO_MODIFIERS: dict[str, int | str] = {}
_RETURNS = ("glc", "sc0")
_WITH_CARRY = ("v_add_u32", "v_sub_u32", "v_subrev_u32", "v_add_i32", "v_sub_i32", "v_subrev_i32")
_IRREGULAR = re.compile(
    r"v_cmp|v_cndmask|v_\w+_co_|\w+_atomic|(?:t?buffer|global|scratch)_load|"
    + "|".join(_WITH_CARRY)
)
_COUNTER = re.compile(r"s_wait(?:cnt)?_(\w+cnt)$")
_PLAIN_WORDS = frozenset(("off", "null"))


class Instruction:
    """Read-only, and shared by all lines of the same text."""

    __slots__ = (
        "destinations", "dual", "flow", "form", "is_symbolic", "modifiers", "name", "operands",
        "reads", "writes",
    )  # fmt: skip

    def __init__(
        self,
        form: Mnemonic,
        operands: tuple[Operand, ...],
        modifiers: dict[str, int | str],
        dual: Instruction | None = None,
    ) -> None:
        self.form = form
        self.name = form.name
        self.operands = operands
        self.modifiers = modifiers
        self.dual = dual
        """The second half of a `v_dual_` pair. `reads` and `writes` include its registers."""
        self.destinations = form.destinations
        """How many of the first operands it writes."""
        self.flow: Flow = form.flow
        reads, writes, keeps, is_symbolic = form.reads, form.writes, form.keeps_destination, False
        if _is_irregular(form.name):
            reads |= self._settle()
        position = self.destinations
        for operand in self.operands:
            if isinstance(operand, Register):
                if position > 0:
                    writes |= operand.bits
                if position <= 0 or keeps:
                    reads |= operand.bits
            elif isinstance(operand, str) and operand not in _PLAIN_WORDS:
                is_symbolic = True
            position -= 1
        if dual:
            reads, writes = reads | dual.reads, writes | dual.writes
        self.reads: int = reads
        self.writes: int = writes
        """Sets of registers: bit N stands for the register with the number N."""
        self.is_symbolic: bool = (
            is_symbolic
            or bool(dual and dual.is_symbolic)
            or bool(modifiers and str in map(type, modifiers.values()))
        )
        """It has a name in it, which may be a symbol's."""

    def __repr__(self) -> str:
        return f"Instruction({self.name}, {self.operands}, {self.modifiers})"

    def _settle(self) -> int:
        """For a name with several forms, work out this one's. Gives what else it reads."""
        name, operands, modifiers = self.name, self.operands, self.modifiers
        if name.startswith("v_cmpx"):
            self.destinations = len(operands) - 2
        elif name.startswith("v_cmp"):
            self.operands = (IMPLIED_VCC, *operands)[-3:]
        elif name.startswith("v_cndmask"):
            self.operands = (*operands, IMPLIED_VCC)[:4]
        elif "_co_" in name and name[0] == "v":
            if len(operands) == 3:
                carry = [IMPLIED_VCC] * name.startswith(("v_addc", "v_subb"))
                self.operands = (operands[0], IMPLIED_VCC, *operands[1:], *carry)
        elif name in _WITH_CARRY:
            self.destinations += len(operands) == 4  # as before gfx9
        elif "_atomic" not in name:
            if "lds" in modifiers:
                self.destinations = 0
                return 1 << M0
        elif any(map(modifiers.get, _RETURNS)) or "RETURN" in str(modifiers.get("th")):
            if not name.startswith(("flat", "global", "ds")) and operands:  # one operand is both
                return operands[0].bits if isinstance(operands[0], Register) else 0
        elif not name.startswith("ds"):
            self.destinations = 0
        return 0

    @property
    def sources(self) -> tuple[Operand, ...]:
        return self.operands[self.destinations :]

    @property
    def loads_to_lds(self) -> bool:
        """It is a direct load: from global memory into LDS, through no register."""
        return "lds" in self.modifiers or ("_lds" in self.name and "load" in self.name)

    @property
    def waits(self) -> dict[str, Operand]:
        """The counts that it waits for, by the counter's name: `vmcnt`, `dscnt`, `vscnt`...

        `waitcnt`, `loadcnt_dscnt` and `storecnt_dscnt` are numbers that pack several.
        """
        if not self.name.startswith("s_wait"):
            return {}
        if self.name == "s_waitcnt":
            named = {key.removesuffix("_sat"): count for key, count in self.modifiers.items()}
            return {**named} or {"waitcnt": (*self.operands, "")[0]}
        if self.name == "s_wait_idle":
            return dict.fromkeys(_COUNTERS_OF_GFX12, 0)
        counter = _COUNTER.match(self.name)
        if not counter:
            return {}
        # gfx10's `s_waitcnt_vscnt` adds a register, which is nearly always `null`.
        registers = [each for each in self.operands if isinstance(each, Register)]
        return {counter[1]: (*registers, *self.operands[-1:], "")[0]}


_COUNTERS_OF_GFX12 = ("loadcnt", "storecnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt", "expcnt")


@lru_cache(maxsize=4096)
def _is_irregular(name: str) -> bool:
    return bool(_IRREGULAR.match(name))


@lru_cache(maxsize=1 << 15)
def read_instruction(text: str) -> Instruction:
    """From one statement, with no label and no comment. It never fails: see `Mnemonic.is_known`."""
    dual = None
    if "::" in text:
        text, *_, second = text.split("::")
        dual = read_instruction(second.strip())
    written, *rest = text.split(None, 1) or [""]
    operands: tuple[Operand, ...] = ()
    modifiers = _NO_MODIFIERS
    if rest:
        # Few parts differ between lines, so each is read once. Brackets may hold commas.
        is_nested = "(" in text or " [" in text or ":[" in text
        if written.startswith("s_waitcnt"):
            rest = [re.sub(r"(?<=\))\s*&\s*(?=[a-z])", " ", rest[0])]
        for part in rest if is_nested else rest[0].split(","):
            more, named = read_items(part)
            operands += more
            if named:
                modifiers = {**modifiers, **dict(named)}
    form = mnemonic_of(written)
    if modifiers and form.flow != "next":  # a label may be spelled like a flag, such as `done`
        operands, modifiers = (*operands, *modifiers), _NO_MODIFIERS
    return Instruction(form, operands, modifiers, dual)


@lru_cache(maxsize=1 << 12)
def in_high_registers(instruction: Instruction, msbs: int) -> Instruction:
    """As gfx1250 runs it after `s_set_vgpr_msb`, which has two more bits for each kind of operand.

    Those of the three sources come first, and then the destination's.
    """
    name, written = instruction.name, instruction.destinations
    slots = [3] * written + [0, 1, 2]
    if name.startswith(("buffer_", "tbuffer_")):
        slots = [0] if "lds" in instruction.modifiers else [3, 0]
    elif "_async_to_lds" in name:
        slots = [3, 0]
    elif name.startswith(("v_fmamk", "v_madmk")):
        slots = [3, 0, 1, 2]
    operands = list(instruction.operands)
    for position, (operand, slot) in enumerate(zip(operands, slots, strict=False)):
        if isinstance(operand, Register) and VGPR <= operand.first < VGPR + 256:
            first = min(operand.first + 256 * (msbs >> 2 * slot & 3), AGPR - operand.count)
            operands[position] = Register(first, operand.count, operand.half, operand.modifier)
    dual = instruction.dual and in_high_registers(instruction.dual, msbs)
    return Instruction(instruction.form, tuple(operands), instruction.modifiers, dual)


@lru_cache(maxsize=1 << 12)
def with_wide_masks(instruction: Instruction) -> Instruction:
    """For 64 lanes. Unless it is told of them, a disassembler prints one word of each lane mask."""
    name, operands = instruction.name, list(instruction.operands)
    is_masked = name.startswith(("v_cndmask", "v_addc", "v_subb"))
    places = [len(operands) - 1] * is_masked
    places += [0] * (name.startswith("v_cmp") and instruction.destinations > 0)
    places += [1] * (name[0] == "v" and instruction.destinations == 2 and "swap" not in name)
    for place in places:
        if isinstance(mask := (*operands, None)[place], Register) and mask.count == 1:
            operands[place] = Register(mask.first, 2)
    if not places:
        return instruction
    return Instruction(instruction.form, tuple(operands), instruction.modifiers)
