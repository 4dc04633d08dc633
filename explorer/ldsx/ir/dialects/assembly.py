"""The barriers and waits in inline assembly. Its other instructions are not followed."""

from __future__ import annotations

import re
from collections.abc import Callable

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.payloads import Assembly, Barrier, Immediate, OperandAt, Wait
from ldsx.syntax.brackets import STRING
from ldsx.syntax.escapes import unescape
from ldsx.syntax.ops import integer_in

_ORDERING = re.compile(r"\b(?:s_barrier\w*|bar(?:rier)?\.sync|s_wait\w+)[^;\n]*")
_LDS = re.compile(r"\bds_(?!b?permute|swizzle)|\blds\b|_lds_|\.shared|\bmbarrier\.|\bbar\.arrive")
_NO_MEMORY = re.compile(
    r"\s*+(?:(?:s_(?:wait|barrier|nop|setprio|sleep)|bar(?:rier)?\.sync|v_(?!interp|.*lds))[^;]*)?"
    r"(?:;\s*)?"
)
_COUNT = r"(-?\w+|\$\{?\d+[^})\s]*\}?)"


def wait_in(line: str, count: Callable[[str], Immediate]) -> Wait | None:
    """What one instruction waits for, if it is a wait on a counter that matters to LDS."""
    name, *rest = line.split() or [""]
    if named := re.findall(rf"(vm|lgkm|exp)cnt\({_COUNT}\)", line):
        counters = {"vm": "loadcnt", "lgkm": "dscnt", "exp": "expcnt"}
        return Wait(tuple((counters[key], count(text)) for key, text in named))
    counter = name.removeprefix("s_").removeprefix("wait_")
    if name.startswith("s_wait") and re.search(
        "^waitcnt$|loadcnt|dscnt|asynccnt|tensorcnt", counter
    ):
        return Wait(((counter, count("".join(rest[:1]))),))
    return None


def assembly(form: Form) -> Assembly:
    quoted = [form.attribute(key) or "" for key in ("asm_string", "constraints")]
    strings = [*(quoted if form.generic else re.findall(STRING, form.text)), "", ""]
    code, constraints = (unescape(each[1:-1]).decode(errors="replace") for each in strings[:2])
    # Operands are numbered from the first output.
    outputs = sum(each.startswith("=") and "*" not in each for each in constraints.split(","))

    def count(text: str) -> Immediate:
        if numbered := re.match(r"\$\{?(\d{1,9})", text):
            if 0 <= int(numbered[1]) - outputs < form.operand_count:
                return OperandAt(int(numbered[1]) - outputs)
        elif (number := integer_in(text)) is not None:
            return number
        raise UnreadableError(f"the count '{text}' of its wait cannot be read")

    steps: list[Barrier | Wait] = []
    for line in _ORDERING.findall(code.replace("\\n", "\n")):
        name, *rest = line.split()
        if name.startswith("s_wait"):
            steps += filter(None, [wait_in(line, count)])
        elif name.startswith("bar"):
            steps.append(Barrier(WORKGROUP_FENCE, id=None if "," in line else -1))
        else:
            split = name.startswith(("s_barrier_signal", "s_barrier_wait"))
            id = -1 if name == "s_barrier" else count("".join(rest[:1])) if split else None
            steps.append(Barrier(None, "wait" not in name, "signal" not in name, id=id))
    lines = code.replace("\\n", "\n").splitlines()
    is_harmless = all(map(_NO_MEMORY.fullmatch, lines))
    return Assembly(tuple(steps), bool(_LDS.search(code)), not is_harmless)
