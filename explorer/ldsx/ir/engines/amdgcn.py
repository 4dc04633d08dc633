"""AMD's inline assembly: its LDS instructions, copies, waits and barriers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from ldsx.ir.amdgcn.lds import lds_form, moves_between_lanes
from ldsx.ir.engines.registers import Registers, combined
from ldsx.ir.engines.steps import (
    M0,
    Address,
    Arrive,
    AsyncCopy,
    Counted,
    Guarded,
    Guess,
    Join,
    Named,
    SetExec,
    SetM0,
    SetUp,
    TensorCopy,
    Touch,
    assemble,
)
from ldsx.ir.form import UnreadableError
from ldsx.ir.payloads import Assembly, Atomic, Barrier, Formula, Wait
from ldsx.syntax.amdgcn.instructions import Instruction, read_instruction
from ldsx.syntax.amdgcn.operands import EXEC, Operand, Register
from ldsx.syntax.types import Type

ValueOf = Callable[[Operand], "Formula | None"]

_COUNTERS = {"vmcnt": "loadcnt", "lgkmcnt": "dscnt"}
_MATTERS = re.compile("^waitcnt$|vmcnt|lgkmcnt|loadcnt|dscnt|asynccnt|tensorcnt")
_SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx3": 12, "dwordx4": 16}
_ARITHMETIC = (
    (r"[sv]_add(?:_nc|_co)?_[iu]32", "+"),
    (r"s_mul_i32", "*"),
    (r"[sv]_and_b32", "&"),
    (r"s_lshl_b32", "<<"),
)
_NO_MEMORY = re.compile(r"s_(?:wait|barrier|nop|setprio|sleep)|v_(?!interp|.*lds)")
_ALU = re.compile(r"v_(?!interp|.*lds)|s_(?!.*(?:store|atomic|call|swappc|setpc))")
_LDS = re.compile(r"\bds_(?!b?permute|swizzle)|\blds\b|_lds\b|_lds_|s_barrier")


def read_amdgcn(code: str, registers: Registers, result_type: Type | None) -> Assembly:
    lines = [re.split(r";|//", line)[0].strip() for line in code.splitlines()]
    instructions = [read_instruction(line) for line in lines if line]
    is_harmless = all(_NO_MEMORY.match(each.name) for each in instructions)
    if any(each.flow != "next" or not each.form.is_known for each in instructions):
        # Its branches and macros are not followed.
        matters = bool(_LDS.search(code) or "s_wait" in code)
        return assemble((), is_whole=False, reaches_lds=matters)
    if "m0" not in registers:
        registers.set("m0", M0)

    def value_of(operand: Operand) -> Formula | None:
        return operand if isinstance(operand, int) else registers.value(str(operand))

    steps: list[object] = []
    is_whole, reaches_lds, masks_lanes = True, False, False
    loads, exec_writes = _Loads(), list[Instruction]()
    for instruction in instructions:
        if (found := steps_of(instruction, value_of)) is None:
            is_whole &= bool(_ALU.match(instruction.name))
            reaches_lds |= bool(_LDS.search(instruction.name))
        for step in found or ():
            is_masked = masks_lanes and isinstance(step, Touch | AsyncCopy | Arrive)
            is_whole &= not (isinstance(step, Counted) and instruction.name.startswith("flat_"))
            steps.append(Guarded(None, step) if is_masked else step)
        steps += loads.run(instruction, found or (), registers.outputs)
        exec_writes += [instruction] * bool(instruction.writes >> EXEC & 3)
        masks_lanes = bool(exec_writes)
        value = _computed(instruction, value_of)
        for position, written in enumerate(instruction.operands[: instruction.destinations]):
            registers.set(str(written), None if position or masks_lanes else value)
            if isinstance(written, Register):
                for each in range(written.first, written.first + written.count)[
                    : 32 * (written.count > 1)
                ]:
                    registers.set(str(Register(each)), None)
    if (m0 := registers.value("m0")) is not M0:
        steps.append(SetM0(m0))
    if exec_writes:  # a second write is taken to undo the first
        is_reset = exec_writes[-1].name.startswith("s_mov") and exec_writes[-1].sources == (-1,)
        steps += [SetExec(is_reset)] * (is_reset or len(exec_writes) == 1)
    made = assemble(steps, registers.results, result_type, is_whole, reaches_lds, not is_harmless)
    return made._replace(unwaited=next(iter(loads.pending.values()), None))


def queue_of(step: object) -> str | None:
    """The counter's queue in which it takes a turn: `lds` or `load`."""
    step = step.step if isinstance(step, Guarded) else step
    if isinstance(step, Touch):
        return None if step.part else "lds"
    if isinstance(step, AsyncCopy):
        return "load" if step.engine == "memory" else None
    return step.queue.replace("store", "load") if isinstance(step, Counted) else None


class _Loads:
    """Those of one statement that fill its outputs, until it waits for them."""

    def __init__(self) -> None:
        self.pending: dict[str, tuple[str, int]] = {}
        """By output, the oldest first: as in `Assembly.unwaited`."""

    def run(
        self, instruction: Instruction, steps: Sequence[object], outputs: list[str]
    ) -> Iterator[Guess]:
        if not self.pending.keys().isdisjoint(map(str, instruction.sources)):
            yield Guess("this assembly uses a register that it may still be loading")
        for step in steps:
            for output, (queue, age) in list(self.pending.items()):
                self.pending[output] = queue, age + (queue_of(step) == queue)
                for name, count in step.counts if isinstance(step, Wait) else ():
                    if name == "waitcnt" or ("dscnt" if queue == "lds" else "loadcnt") in name:
                        if name not in ("dscnt", "loadcnt") or not isinstance(count, int):
                            count = 0  # packed, or an operand: it is taken to do
                        if count <= age:
                            self.pending.pop(output, None)
        if steps and instruction.destinations and str(instruction.operands[0]) in outputs:
            queue = "lds" if instruction.name.startswith("ds_") else "load"
            self.pending[str(instruction.operands[0])] = queue, 0


def _computed(instruction: Instruction, value_of: ValueOf) -> Formula | None:
    name, sources = instruction.name, [value_of(each) for each in instruction.sources]
    if instruction.modifiers:
        return None
    if name in ("s_mov_b32", "v_mov_b32") and len(sources) == 1:
        return sources[0]
    operator = next((sign for names, sign in _ARITHMETIC if re.fullmatch(names, name)), None)
    return combined(operator, *sources) if operator and len(sources) == 2 else None


def steps_of(instruction: Instruction, value_of: ValueOf) -> list[object] | None:
    """What one instruction does to LDS and the counters; None where it is none of those known."""
    name, operands = instruction.name, instruction.operands
    first, second = (value_of(each) for each in (*instruction.sources, "", "")[:2])
    offset = value_of(instruction.modifiers.get("offset", 0))
    if name.startswith("s_wait"):
        return list(_wait(instruction, value_of))
    if name.startswith("s_barrier"):
        return _barrier(name, operands[-1:], value_of)
    if moves_between_lanes(name):
        return [Counted("lds")] * (name != "ds_nop")
    if (form := lds_form(name)) and "gds" not in instruction.modifiers:
        base = combined("&", value_of("m0"), 0xFFFF) if form.by_lane else first
        runs = (
            each if isinstance(each, int) else combined("*", value_of(each), form.stride or 1)
            for each in form.offsets(instruction.modifiers)
        )
        atomic = Atomic(form.operation, "monotonic") if form.operation else None
        places = (Address(combined("+", base, run)) for run in runs)
        return [
            Touch(form.kind, place, form.width, n, by_lane=form.by_lane, atomic=atomic)
            for n, place in enumerate(places)
        ]
    if "barrier_arrive" in name:
        barrier = Address(combined("+", first, offset))
        return [Arrive(barrier, behind="copies") if "async" in name else Arrive(barrier, second)]
    if name.startswith(("tensor_load", "tensor_store")):
        return [TensorCopy("store" in name, tuple(_words(each, value_of) for each in operands))]
    if (bits := re.search(r"_async_(to|from)_lds_b(\d+)", name)) and operands[1:]:
        outgoing = bits[1] == "from"
        address = Address(combined("+", value_of(operands[outgoing]), offset))
        return [AsyncCopy("stores" if outgoing else "copies", address, int(bits[2]) // 8, outgoing)]
    if instruction.loads_to_lds:
        size = _SIZES.get(re.sub(r".*_[us]?(?=byte|short|dword)", "", name))
        if size is None or offset is None:
            raise UnreadableError(f"what its '{name}' moves cannot be read")
        return [AsyncCopy("memory", Address(value_of("m0")), size, offset=offset)]
    if found := re.match(r"(?:t?buffer|global|scratch|flat)_(load|store|atomic)", name):
        stores = found[1] != "load" and not instruction.destinations
        return [Counted("flat" if name.startswith("flat") else "store" if stores else "load")]
    return None


def _words(operand: Operand, value_of: ValueOf) -> tuple[Formula | None, ...]:
    if isinstance(operand, Register):
        return tuple(value_of(Register(operand.first + n)) for n in range(operand.count))
    return (0,) * 4 if operand in ("null", "off") else (value_of(operand),)


def _wait(instruction: Instruction, value_of: ValueOf) -> Iterator[Wait]:
    counts = []
    for counter, written in instruction.waits.items():
        if _MATTERS.search(counter):
            if (count := value_of(written)) is None:
                raise UnreadableError(f"the count '{written}' of its wait cannot be read")
            counts.append((_COUNTERS.get(counter, counter), count))
    if counts:
        yield Wait(tuple(counts))


def _barrier(name: str, operands: tuple[Operand, ...], value_of: ValueOf) -> list[object] | None:
    if name == "s_barrier":
        return [Barrier()]
    id = value_of(operands[0]) if operands else None
    in_m0 = any(str(each) == "m0" for each in operands)
    # M0 has a named barrier's number, and from bit 16 how many waves it waits for.
    has_count = in_m0 or name == "s_barrier_init"
    members = combined("&", combined(">>", value_of("m0"), 16), 0x7F) if has_count else None
    barrier = Named(combined("&", id, 31))
    if name == "s_barrier_init":
        return [SetUp(barrier, members, in_lds=False)]
    if name == "s_barrier_join":
        return [Join(barrier)]
    if name.startswith("s_barrier_signal") and in_m0:
        return [Arrive(barrier, expected=members, in_lds=False)]
    if name.startswith(("s_barrier_signal", "s_barrier_wait")):
        return [Barrier(None, "wait" not in name, "signal" not in name, id=id)]
    return [Arrive(Named(0), 0, leaves=True, in_lds=False)] if name == "s_barrier_leave" else None
