"""`v_*` instructions."""

import re

import numpy as np

from .arithmetic import VECTOR, compare, compare_values, compute, look_up
from .wave import Unsupported, register

# The part of a register that an SDWA selector names: (first bit, bits).
PARTS = {
    "DWORD": (0, 32),
    **{f"WORD_{k}": (16 * k, 16) for k in range(2)},
    **{f"BYTE_{k}": (8 * k, 8) for k in range(4)},
}


def execute(wave, name, operands, modifiers):
    result, *sources = operands
    if name.endswith("_sdwa"):
        compute_on_parts(wave, name.removesuffix("_sdwa"), operands, modifiers)
    elif name == "pk_mov_b32":
        halves = map(int, modifiers.get("op_sel", "[0,0]")[1::2])
        pairs = zip(sources, halves, strict=True)
        low, high = (wave.get(text, "U") >> 32 * half & 0xFFFFFFFF for text, half in pairs)
        wave.put(result, low | high << 32)
    elif modifiers:
        raise Unsupported
    elif found := re.fullmatch(r"mfma_f32_(16|32)x\1x\d+_(f16|f32)", name):
        multiply_matrices(wave, int(found[1]), "e" if found[2] == "f16" else "f", *operands)
    elif name.startswith("cmp_"):
        wave.put_mask(result, compare(wave, name, *sources))
    elif name == "cndmask_b32":
        if_clear, if_set = (wave.get(text, "f") for text in sources[:2])
        wave.put(result, np.where(wave.mask(sources[2]), if_set, if_clear), "f")
    elif name == "readfirstlane_b32":
        wave.put(result, wave.get(sources[0], "u")[wave.active_lanes()[:1] or [0]])
    elif name in ("mad_u64_u32", "mad_i64_i32"):  # the carry out is not modelled
        kind = name[4]
        product = wave.get(sources[1], kind) * wave.get(sources[2], kind)
        wave.put(result, product + wave.get(sources[3], kind.upper()))
    elif found := re.fullmatch(r"(add|sub)[cb]?(rev)?_co_u32", name):
        carry_out, a, b, *carry_in = sources
        a, b = (wave.get(text, "u") for text in ((b, a) if found[2] else (a, b)))
        b = b + (wave.mask(carry_in[0]) if carry_in else 0)
        exact = a + b if found[1] == "add" else a - b
        wave.put(result, exact)
        wave.put_mask(carry_out, exact >> 32 != 0)
    else:
        compute(wave, VECTOR, name, [*operands, result] if name == "fmac_f32" else operands)


def compute_on_parts(wave, name, operands, modifiers):
    if "sext" in str(operands):
        raise Unsupported
    sources = []
    for index, text in enumerate(operands[1:]):
        first, bits = PARTS[modifiers[f"src{index}_sel"]]
        sources.append(wave.get(text, "u") >> first & (1 << bits) - 1)
    if re.fullmatch(r"cmp_\w+_u(16|32)", name):
        wave.put_mask(operands[0], compare_values(name, *sources))
        return
    kinds, function = look_up(VECTOR, name)
    if set(kinds) != {"u"} or modifiers["dst_unused"] != "UNUSED_PAD":
        raise Unsupported
    first, bits = PARTS[modifiers["dst_sel"]]
    wave.put(operands[0], (function(*sources) & (1 << bits) - 1) << first)


def multiply_matrices(wave, n, dtype, result, a, b, c):
    """result = a @ b + c for an n x n block. Lane l holds row l % n of a, and that column of b."""

    def matrix(text):
        by_lane = wave.rows(text).T.copy().view(dtype).reshape(64 // n, n, -1)
        return by_lane.transpose(1, 0, 2).reshape(n, -1).astype("d")

    word, lane = np.mgrid[: n * n // 64, :64]
    row = word // 4 * (256 // n) + lane // n * 4 + word % 4
    product = (matrix(a) @ matrix(b).T)[row, lane % n]
    addend = wave.rows(c).view("f") if register(c) else wave.get(c, "f")
    wave.rows(result)[:] = (product + addend).astype("f").view("u4")
