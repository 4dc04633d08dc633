"""`v_*` instructions."""

import re

import numpy as np

from . import lanes
from .arithmetic import COMPARED_KINDS, VECTOR, compare, compare_values, compute, look_up, signed
from .wave import U64, Unsupported, as_kind, bits_of, register

# The part of a register that an SDWA selector names: (first bit, bits).
PARTS = {
    "DWORD": (0, 32),
    **{f"WORD_{k}": (16 * k, 16) for k in range(2)},
    **{f"BYTE_{k}": (8 * k, 8) for k in range(4)},
}
ELEMENTS = {"f16": "e", "bf16": "u2", "f32": "f", "i8": "i1"}


def execute(wave, name, operands, modifiers):
    result, *sources = operands
    if name.endswith("_sdwa"):
        compute_on_parts(wave, name.removesuffix("_sdwa"), operands, modifiers)
    elif name.endswith("_dpp"):
        lanes.compute_across_rows(wave, name.removesuffix("_dpp"), operands, modifiers)
    elif name in lanes.EXCHANGES:
        lanes.EXCHANGES[name](wave, *operands)
    elif name in ("bitop3_b32", "bitop3_b16"):
        table, bits = int(modifiers.get("bitop3", "0"), 0), [wave.get(t, "u") for t in sources]
        total = np.zeros(64, U64)
        for row in (row for row in range(8) if table >> row & 1):
            a, b, c = (
                each if row >> k & 1 else ~each for each, k in zip(bits, (2, 1, 0), strict=True)
            )
            total |= a & b & c
        wave.put(result, total & (1 << int(name[-2:])) - 1)
    elif name == "pk_mov_b32":
        halves = map(int, modifiers.get("op_sel", "[0,0]")[1::2])
        pairs = zip(sources, halves, strict=True)
        low, high = (wave.get(text, "U") >> 32 * half & 0xFFFFFFFF for text, half in pairs)
        wave.put(result, low | high << 32)
    elif name.startswith("pk_"):
        compute_packed(wave, name.removeprefix("pk_"), operands, modifiers)
    elif name.startswith("fma_mix") or (modifiers.keys() == {"op_sel"} and name.endswith("f16")):
        compute_on_halves(wave, name, operands, modifiers)
    elif modifiers:
        raise Unsupported
    elif name == "div_scale_f32":  # no operand is scaled
        wave.put(result, wave.get(sources[1], "f"), "f")
        wave.put_mask(sources[0], np.zeros(64, bool))
    elif found := re.fullmatch(r"mfma_[fi]32_(16|32)x\1x(\d+)_?x?(f16|bf16|f32|i8)(_1k)?", name):
        multiply_matrices(wave, int(found[1]), found[3], *operands)
    elif name.startswith("cmp_"):
        wave.put_mask(result, compare(wave, name, *sources))
    elif name == "cndmask_b32":
        if_clear, if_set = (wave.get(text, "f") for text in sources[:2])
        wave.put(result, np.where(wave.mask(sources[2]), if_set, if_clear), "f")
    elif name == "readfirstlane_b32":
        wave.put(result, wave.get(sources[0], "u")[wave.active_lanes()[:1].tolist() or [0]])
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


def part_of(wave, text, first, bits, kind):
    """Some bits of an operand, read as `kind`."""
    if not register(text.strip("-|").removeprefix("sext(").rstrip(")")):
        return wave.get(text, kind)
    if text[0] in "-|":
        inner = part_of(wave, text[1:].removesuffix("|" * (text[0] == "|")), first, bits, kind)
        return -inner if text[0] == "-" else np.abs(inner)
    extends = text.startswith("sext(")
    value = wave.get(text[5:-1] if extends else text, "U" if first >= 32 else "u")
    value = value >> first & (1 << bits) - 1
    return as_kind(
        signed(value.astype("q"), bits).astype("u4").astype(U64) if extends else value, kind
    )


def flags(modifiers, name, default):
    given = [int(each) for each in modifiers.get(name, "")[1::2]]
    return given + [default] * (4 - len(given))


def compute_on_parts(wave, name, operands, modifiers):
    compares = name.startswith("cmp_")
    kinds, function = (
        (look_up(COMPARED_KINDS, name.split("_")[2]) * 3, None)
        if compares
        else look_up(VECTOR, name)
    )
    sources = [
        part_of(wave, text, *PARTS[modifiers[f"src{index}_sel"]], kind)
        for index, (text, kind) in enumerate(zip(operands[1:], kinds[1:], strict=True))
    ]
    if compares:
        wave.put_mask(operands[0], compare_values(name, *sources))
        return
    if modifiers["dst_unused"] != "UNUSED_PAD":
        raise Unsupported
    first, bits = PARTS[modifiers["dst_sel"]]
    wave.put(operands[0], (bits_of(function(*sources), kinds[0]) & (1 << bits) - 1) << first)


def compute_packed(wave, name, operands, modifiers):
    """Two results at once. `op_sel` and `op_sel_hi` say which half of each source feeds each."""
    (kind, *_), function = look_up(VECTOR, name)
    width, total = int(name[-2:]), 0
    for half, (select, negate) in enumerate((("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi"))):
        choices = zip(
            operands[1:], flags(modifiers, select, half), flags(modifiers, negate, 0), strict=False
        )
        sources = []
        for text, high, negated in choices:
            value = part_of(wave, text, width * high, width, kind)
            sources.append(-value if negated else value)
        total = total | bits_of(function(*sources), kind) << width * half
    wave.put(operands[0], total)


def compute_on_halves(wave, name, operands, modifiers):
    """`op_sel` picks each source's half. In a mixed op, `op_sel_hi` says which are halves."""
    result, *texts = operands
    high = flags(modifiers, "op_sel", 0)
    mixed = re.fullmatch(r"fma_mix(lo|hi)_f16", name)
    kinds, function = VECTOR["fma_f32"] if mixed else look_up(VECTOR, name)
    is_half = flags(modifiers, "op_sel_hi", 0) if mixed else [kind == "h" for kind in kinds[1:]]
    sources = (
        part_of(wave, text, 16 * high[k], 16, "h") if is_half[k] else wave.get(text, kinds[k + 1])
        for k, text in enumerate(texts)
    )
    value = bits_of(function(*sources), "h" if mixed else kinds[0])
    if (mixed[1] == "hi") if mixed else high[len(texts)]:
        value = value << 16 | wave.get(result, "u") & 0xFFFF
    elif mixed:
        value = value | wave.get(result, "u") & 0xFFFF0000
    wave.put(result, value)


def multiply_matrices(wave, n, element, result, a, b, c):
    """result = a @ b + c for an n x n block. Lane l holds row l % n of a, and that column of b."""

    def matrix(text):
        by_lane = wave.rows(text).T.copy().view(ELEMENTS[element]).reshape(64 // n, n, -1)
        if element == "bf16":
            by_lane = (by_lane.astype("u4") << 16).view("f")
        return by_lane.transpose(1, 0, 2).reshape(n, -1).astype("d")

    word, lane = np.mgrid[: n * n // 64, :64]
    row = word // 4 * (256 // n) + lane // n * 4 + word % 4
    product = (matrix(a) @ matrix(b).T)[row, lane % n]
    total = "i" if element == "i8" else "f"
    addend = wave.rows(c).view(total) if register(c) else wave.get(c, total)
    wave.rows(result)[:] = (product + addend).astype(total).view("u4")
