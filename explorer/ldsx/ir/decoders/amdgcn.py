"""From assembly to `Instr`s and declarations. `ldsx.ir.amdgcn` does the lifting."""

from __future__ import annotations

import re

from ldsx.ir.amdgcn.launch import arguments_of, generation_of
from ldsx.ir.declarations import Attributes, Declared, Signature
from ldsx.ir.dialects import row_of_op
from ldsx.ir.instr import Decoded, Instr
from ldsx.ir.rows import Row
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.amdgcn.ops import FunctionOp
from ldsx.syntax.ops import Op
from ldsx.syntax.types import GLOBAL, Array, Pointer, Scalar, Type, spelled

_FIRST_ON = (
    (r"s_set_vgpr_msb|s_wait_(?:xcnt|asynccnt|tensorcnt)|tensor_|\w+_async_|ds_load_tr", "gfx1250"),
    (r"s_wait_|s_barrier_signal", "gfx1201"),
    (r"ds_load|ds_store|s_load_b|global_\w+_b\d|s_delay_alu|v_dual", "gfx1100"),
    (r"s_clause|s_waitcnt_vscnt|v_add_nc_|buffer_gl0", "gfx1030"),
    (r"ds_read_\w+_tr_|v_permlane\d+_swap|v_bitop3|global_load_lds_dwordx", "gfx950"),
)


class _Lifted:
    """The lifter gives every `Instr` its payload, so nothing is left to decode."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases

    def decode(self, instr: Instr) -> Decoded:
        return Decoded(None)


def function_of(op: Op) -> FunctionOp:
    assert isinstance(op, FunctionOp)
    return op


def meaning_of(op: Op) -> tuple[str, Row]:
    """An instruction means nothing by itself: the lifter makes several instrs of it, or none."""
    return op.name, row_of_op("")


def likely_chip(op: Op) -> str:
    """For a text that names none: the newest chip whose own instructions it has."""
    names = " ".join({inner.name for inner in op.children()}).replace(" ", "\n")
    if chip := next((c for sign, c in _FIRST_ON if re.search(f"(?m)^(?:{sign})", names)), None):
        return chip
    given = function_of(op).descriptor.directives
    if "accum_offset" in given:
        return "gfx90a" if "user_sgpr_private_segment_buffer" in given else "gfx942"
    return "gfx1030" if "wavefront_size32" in given else "gfx908" if given else "gfx942"


def likely_wave(op: Op) -> int:
    function = function_of(op)
    chip = function.descriptor.chip or likely_chip(op)
    if generation_of(chip) < 10 or chip.startswith("gfx125"):
        return 64 if generation_of(chip) < 10 else 32
    if stated := function.descriptor.wave:
        return stated
    return 64 if any(inner.name.endswith("saveexec_b64") for inner in op.children()) else 32


def build(op: Op, aliases: Aliases, with_data: bool = False) -> Instr:
    from ldsx.ir.amdgcn.emission import lift

    function = function_of(op)
    chip = function.descriptor.chip or likely_chip(op)
    return lift(function, chip, likely_wave(op), with_data, aliases.derived(_Lifted))


def attributes_of(op: Op, aliases: Aliases) -> Attributes:
    function = function_of(op)
    descriptor = function.descriptor
    block, most = (
        descriptor.metadata.get(f".{key}_workgroup_size") for key in ("reqd", "max_flat")
    )
    is_listed = isinstance(block, list) and all(isinstance(each, int) for each in block)
    return Attributes(
        descriptor.chip,
        likely_wave(op),
        tuple(block) if isinstance(block, list) and is_listed else (),
        # Triton's largest block is the one that it launches.
        threads=(most if descriptor.is_triton else 1, most) if isinstance(most, int) else None,
        static_bytes=descriptor.static_bytes,
        is_kernel=function.is_kernel,
    )


def signature_of(op: Op, aliases: Aliases) -> Signature:
    declared = []
    for argument in arguments_of(function_of(op).descriptor):
        bits = 8 * argument.size
        type: Type = Array(argument.size, Scalar("i8", 8))
        if argument.kind == "by_value" and bits in (8, 16, 32, 64):
            type = Scalar(f"{'f' if argument.is_float else 'i'}{bits}", bits)
        elif argument.kind == "global_buffer":
            type = Pointer(GLOBAL)
        if not argument.kind.startswith("hidden"):
            declared.append(Declared(f"%{argument.name}", type, spelled(type)))
    return Signature(tuple(declared))
