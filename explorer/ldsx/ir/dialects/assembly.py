"""Inline assembly and the ops of asynchronous engines. Their readers are imported on first use."""

from __future__ import annotations

import re

from ldsx.ir.form import Form, require
from ldsx.ir.payloads import Assembly
from ldsx.syntax.brackets import STRING
from ldsx.syntax.escapes import unescape

_AMD = re.compile(r"(?:^|\n)\s*(?:[sv]|ds|t?buffer|global|flat|scratch|image|tensor|cluster)_\w")


def _strings(form: Form, *keys: str) -> list[str]:
    quoted = [form.attribute(key) or "" for key in keys]
    strings = [*(quoted if form.generic else re.findall(STRING, form.text)), "", ""]
    texts = (unescape(each[1:-1]).decode(errors="replace") for each in strings[: len(keys)])
    return [each.replace("\\n", "\n").replace("\\t", " ") for each in texts]


def assembly(form: Form) -> Assembly:
    from ldsx.ir.engines.registers import Registers, plain_operands

    code, constraints = _strings(form, "asm_string", "constraints")
    registers = Registers(constraints.split(",") if constraints else (), form.operand_count)
    result = form.type(-1) if form.result_count else None
    if _AMD.search(code) or re.match(r"\s*;", code):
        from ldsx.ir.engines.amdgcn import read_amdgcn

        return read_amdgcn(plain_operands(code), registers, result)
    from ldsx.ir.engines.ptx import read_ptx

    return read_ptx(plain_operands(code), registers, result)


def inline_ptx(form: Form) -> Assembly:
    """It numbers what it writes first, and may also name operands by their use, as in `{$r0}`."""
    from ldsx.ir.engines.ptx import read_ptx
    from ldsx.ir.engines.registers import Registers

    (code,), results = _strings(form, "ptxCode"), form.result_count
    is_guarded = form.has("predicate") or bool(re.search(r"SegmentSizes.*, 1>", form.text))
    require(not (form.has("rw") or "$rw" in code), "it updates its operands")
    code = re.sub(
        r"\{\$([rw])(\d{1,9})\}", lambda n: f"${int(n[2]) + results * (n[1] == 'r')}", code
    )
    guard = f"@${results + form.operand_count - 1} " * is_guarded
    registers = Registers(["=r"] * results + ["r"] * form.operand_count, form.operand_count)
    return read_ptx(guard + code, registers, form.type(-1) if results == 1 else None)


def nvidia_engine(form: Form) -> Assembly:
    from ldsx.ir.engines.nvvm import decode

    return decode(form)


def amd_engine(form: Form) -> Assembly:
    from ldsx.ir.engines.rocdl import decode

    return decode(form)
