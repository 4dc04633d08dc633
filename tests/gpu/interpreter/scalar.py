"""`s_*` instructions: control flow, waits, and arithmetic that sets the condition code."""

import re

import numpy as np

from .arithmetic import BITWISE, SCALAR, compare, compute, look_up

KEEP_SCC = ("mov", "mul", "brev", "sext", "pack", "ff1")


def signed16(text):
    return (int(text, 0) + 0x8000) % 0x10000 - 0x8000


def execute(wave, name, operands, modifiers):
    if name in ("nop", "setprio"):
        return
    if name == "waitcnt":
        wave.in_flight.wait(**{k: int(modifiers[k]) for k in modifiers.keys() - {"expcnt"}})
    elif name == "branch" or name.startswith("cbranch_"):
        if name == "branch" or holds(wave, name.removeprefix("cbranch_")):
            wave.next_pc += 4 * signed16(operands[0])
    elif name.startswith("load_dword"):
        address = wave.scalar(operands[1], "U") + wave.scalar(operands[2], "i")
        address += int(modifiers.get("offset", "0"), 0)
        data = wave.group.memory(address, 4 * len(wave.rows(operands[0]))).copy()
        wave.in_flight.issue("scalar", None, wave.filler(operands[0], [0], data[None]))
    elif found := re.fullmatch(r"(\w+)_saveexec_b64", name):
        before = wave.get("exec", "U")
        wave.put("exec", look_up(BITWISE, found[1])(wave.get(operands[1], "U"), before))
        wave.put(operands[0], before)
        wave.scc = wave.scalar("exec", "U") != 0
    else:
        calculate(wave, name, operands)


def holds(wave, condition):
    vcc, exec_ = wave.scalar("vcc", "U"), wave.scalar("exec", "U")
    conditions = {"scc0": not wave.scc, "scc1": wave.scc, "vccz": not vcc, "vccnz": vcc}
    return look_up(conditions | {"execz": not exec_, "execnz": exec_}, condition)


def calculate(wave, name, operands):
    result = operands[0]
    if name.startswith(("cmp_", "cmpk_")):
        other = str(signed16(operands[1])) if re.fullmatch(r"cmpk_\w+_i32", name) else operands[1]
        wave.scc = bool(compare(wave, name, result, other)[0])
    elif name in ("bitcmp0_b32", "bitcmp1_b32"):
        wave.scc = wave.scalar(result) >> wave.scalar(operands[1]) % 32 & 1 == int(name[6])
    elif name == "movk_i32":
        calculate(wave, "mov_b32", [result, str(signed16(operands[1]))])
    elif name in ("addk_i32", "mulk_i32"):
        calculate(wave, name.replace("k", ""), [result, result, str(signed16(operands[1]))])
    elif name.startswith("cselect_"):
        kind = "U" if name.endswith("64") else "u"
        wave.put(result, wave.get(operands[1 if wave.scc else 2], kind))
    elif found := re.fullmatch(r"(add|sub)([cb]?)_([ui])32", name):
        a, b = (wave.scalar(text, found[3]) for text in operands[1:])
        b += bool(found[2] and wave.scc)
        put_with_carry(wave, result, a + b if found[1] == "add" else a - b, found[3])
    elif found := re.fullmatch(r"lshl(\d)_add_u32", name):
        exact = (wave.scalar(operands[1]) << int(found[1])) + wave.scalar(operands[2])
        put_with_carry(wave, result, exact, "u")
    elif found := re.fullmatch(r"(min|max)_(\w+)", name):
        first_wins = f"cmp_{'lt' if found[1] == 'min' else 'gt'}_{found[2]}"
        wave.scc = bool(compare(wave, first_wins, *operands[1:])[0])
        compute(wave, SCALAR, name, operands)
    else:
        compute(wave, SCALAR, name, operands)
        if not name.startswith(KEEP_SCC):
            wave.scc = bool(wave.rows(result).any())


def put_with_carry(wave, result, exact, kind):
    wave.put(result, np.array([exact]))
    wave.scc = exact != wave.scalar(result, kind)
