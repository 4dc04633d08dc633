"""Instructions that only compute. Each entry gives the kinds of the result and the sources."""

import operator

import numpy as np

from .wave import LANES, U64, Unsupported

COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: (a == a) & (b == b),
    "u": lambda a, b: (a != a) | (b != b),
}
COMPARED_KINDS = {
    "u32": "u",
    "i32": "i",
    "f32": "f",
    "u64": "U",
    "i64": "I",
    "f16": "h",
    "u16": "u",
    "i16": "i",
}
BITWISE = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
}


def fma(a, b, c):
    return a.astype("d") * b + c


def signed(a, bits):
    """The low bits of an int64, with their sign."""
    return (a << 64 - bits) >> 64 - bits


def signed24(a):
    return signed(a, 24)


def reverse_bits(a):
    return sum((a >> k & 1) << (31 - k) for k in range(32))


def median(a, b, c):
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def count_bits(a):
    return sum(a >> k & 1 for k in range(64))


def permute_bytes(a, b, selector):
    """Selectors 8 to 11, which spread a sign, are not modelled."""
    both, result = a << 32 | b, 0
    for k in range(4):
        chosen = selector >> 8 * k & 0xFF
        byte = np.where(chosen < 8, both >> 8 * (chosen & 7) & 0xFF, (chosen > 12) * U64(0xFF))
        result = result | byte << 8 * k
    return result


def bits_of_half(a):
    return a.astype("e").view("u2").astype(U64)


def bits_of_bfloat(a):
    bits = a.view("u4").astype(U64)
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 & 0xFFFF


SHARED = {
    "mov_b32": ("uu", lambda a: a),
    "mov_b64": ("UU", lambda a: a),
    "not_b32": ("uu", operator.invert),
    "add_u32": ("uuu", operator.add),
    "sub_u32": ("uuu", operator.sub),
    "mul_i32": ("uuu", operator.mul),
    "mul_hi_u32": ("uuu", lambda a, b: a * b >> 32),
    "mul_hi_i32": ("iii", lambda a, b: a * b >> 32),
    "min_u32": ("uuu", np.minimum),
    "max_u32": ("uuu", np.maximum),
    "min_i32": ("iii", np.minimum),
    "max_i32": ("iii", np.maximum),
    **{f"{name}_b32": ("uuu", function) for name, function in BITWISE.items()},
    **{f"{name}_b64": ("UUU", function) for name, function in BITWISE.items()},
}
SCALAR = SHARED | {
    "lshl_b32": ("uuu", lambda a, n: a << (n & 31)),
    "lshr_b32": ("uuu", lambda a, n: a >> (n & 31)),
    "ashr_i32": ("iii", lambda a, n: a >> (n & 31)),
    "lshl_b64": ("UUu", lambda a, n: a << (n & 63)),
    "lshr_b64": ("UUu", lambda a, n: a >> (n & 63)),
    "ashr_i64": ("IIi", lambda a, n: a >> (n & 63)),
    "bcnt1_i32_b64": ("uU", count_bits),
    "abs_i32": ("ii", np.abs),
    "pack_ll_b32_b16": ("uuu", lambda a, b: a & 0xFFFF | b << 16),
    "brev_b32": ("uu", reverse_bits),
    "sext_i32_i8": ("ii", lambda a: signed(a, 8)),
    "sext_i32_i16": ("ii", lambda a: signed(a, 16)),
    "bfe_u32": ("uuu", lambda a, field: a >> (field & 31) & (U64(1) << (field >> 16 & 63)) - 1),
    "bfe_i32": ("iii", lambda a, field: signed(a >> (field & 31), field >> 16 & 63)),
}
VECTOR = SHARED | {
    "subrev_u32": ("uuu", lambda a, b: b - a),
    "mul_lo_u32": ("uuu", operator.mul),
    "mul_i32_i24": ("iii", lambda a, b: signed24(a) * signed24(b)),
    "mul_hi_i32_i24": ("iii", lambda a, b: signed24(a) * signed24(b) >> 32),
    "mul_u32_u24": ("uuu", lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF)),
    "mul_hi_u32_u24": ("uuu", lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF) >> 32),
    "mad_u32_u24": ("uuuu", lambda a, b, c: (a & 0xFFFFFF) * (b & 0xFFFFFF) + c),
    "mad_i32_i24": ("iiii", lambda a, b, c: signed24(a) * signed24(b) + c),
    "lshlrev_b32": ("uuu", lambda n, a: a << (n & 31)),
    "lshrrev_b32": ("uuu", lambda n, a: a >> (n & 31)),
    "ashrrev_i32": ("iii", lambda n, a: a >> (n & 31)),
    "lshlrev_b64": ("UuU", lambda n, a: a << (n & 63)),
    "lshrrev_b64": ("UuU", lambda n, a: a >> (n & 63)),
    "ashrrev_i64": ("IiI", lambda n, a: a >> (n & 63)),
    "lshl_add_u32": ("uuuu", lambda a, n, c: (a << (n & 31)) + c),
    "lshl_add_u64": ("UUuU", lambda a, n, c: (a << (n & 7)) + c),
    "add_lshl_u32": ("uuuu", lambda a, b, n: (a + b) << (n & 31)),
    "lshl_or_b32": ("uuuu", lambda a, n, c: a << (n & 31) | c),
    "add3_u32": ("uuuu", lambda a, b, c: a + b + c),
    "or3_b32": ("uuuu", lambda a, b, c: a | b | c),
    "and_or_b32": ("uuuu", lambda a, b, c: a & b | c),
    "xad_u32": ("uuuu", lambda a, b, c: (a ^ b) + c),
    "bfi_b32": ("uuuu", lambda mask, a, b: mask & a | ~mask & b),
    "bfe_u32": ("uuuu", lambda a, at, n: a >> (at & 31) & (U64(1) << (n & 31)) - 1),
    "bfe_i32": ("iiii", lambda a, at, n: signed(a >> (at & 31), n & 31)),
    "bfrev_b32": ("uu", reverse_bits),
    **{f"min3_{k}32": (k * 4, lambda a, b, c: np.minimum(np.minimum(a, b), c)) for k in "ui"},
    **{f"max3_{k}32": (k * 4, lambda a, b, c: np.maximum(np.maximum(a, b), c)) for k in "ui"},
    **{f"med3_{k}32": (k * 4, median) for k in "ui"},
    "mad_legacy_u16": ("uuuu", lambda a, b, c: a * b + c & 0xFFFF),
    "alignbit_b32": ("uuuu", lambda a, b, n: (a << 32 | b) >> (n & 31)),
    "mul_lo_u16": ("uuu", lambda a, b: a * b & 0xFFFF),
    "add_u16": ("uuu", lambda a, b: a + b & 0xFFFF),
    "sub_u16": ("uuu", lambda a, b: a - b & 0xFFFF),
    "lshlrev_b16": ("uuu", lambda n, a: a << (n & 15) & 0xFFFF),
    "lshrrev_b16": ("uuu", lambda n, a: (a & 0xFFFF) >> (n & 15)),
    "ashrrev_i16": ("iii", lambda n, a: signed(a, 16) >> (n & 15) & 0xFFFF),
    "perm_b32": ("uuuu", permute_bytes),
    "bcnt_u32_b32": ("uuu", lambda a, b: count_bits(a) + b),
    "mbcnt_lo_u32_b32": ("uuu", lambda a, b: count_bits(a & (U64(1) << LANES) - 1) + b),
    "mbcnt_hi_u32_b32": ("uuu", lambda a, b: count_bits(a << 32 & (U64(1) << LANES) - 1) + b),
    "pack_b32_f16": ("uhh", lambda a, b: bits_of_half(a) | bits_of_half(b) << 16),
    "cvt_pk_f16_f32": ("uff", lambda a, b: bits_of_half(a) | bits_of_half(b) << 16),
    "cvt_pk_bf16_f32": ("uff", lambda a, b: bits_of_bfloat(a) | bits_of_bfloat(b) << 16),
    "add_f16": ("hhh", operator.add),
    "sub_f16": ("hhh", operator.sub),
    "mul_f16": ("hhh", operator.mul),
    "max_f16": ("hhh", np.fmax),
    "max3_f16": ("hhhh", lambda a, b, c: np.fmax(np.fmax(a, b), c)),
    "max3_f32": ("ffff", lambda a, b, c: np.fmax(np.fmax(a, b), c)),
    # Division, for operands that need no scaling.
    "div_fmas_f32": ("ffff", fma),
    "div_fixup_f32": ("ffff", lambda quotient, _, __: quotient),
    "div_fixup_f16": ("hhhh", lambda quotient, _, __: quotient),
    "rcp_iflag_f32": ("ff", np.reciprocal),
    "rsq_f32": ("ff", lambda a: 1 / np.sqrt(a)),
    "cvt_u32_f32": ("uf", lambda a: np.nan_to_num(a.astype("d")).clip(0, 2**32 - 1).astype(U64)),
    "accvgpr_read_b32": SHARED["mov_b32"],
    "accvgpr_write_b32": SHARED["mov_b32"],
    "accvgpr_mov_b32": SHARED["mov_b32"],
    "add_f32": ("fff", operator.add),
    "sub_f32": ("fff", operator.sub),
    "subrev_f32": ("fff", lambda a, b: b - a),
    "mul_f32": ("fff", operator.mul),
    "min_f32": ("fff", np.fmin),
    "max_f32": ("fff", np.fmax),
    "fma_f32": ("ffff", fma),
    "fmac_f32": ("ffff", fma),
    "fmaak_f32": ("ffff", fma),
    "fmamk_f32": ("ffff", fma),
    "exp_f32": ("ff", np.exp2),
    "log_f32": ("ff", np.log2),
    "rcp_f32": ("ff", np.reciprocal),
    "rndne_f32": ("ff", np.rint),
    "ldexp_f32": ("ffi", lambda a, n: np.ldexp(a, n.astype("i"))),
    "cvt_f32_i32": ("fi", lambda a: a),
    "cvt_f32_u32": ("fu", lambda a: a),
    "cvt_f32_ubyte0": ("fu", lambda a: a & 0xFF),
    "cvt_f32_f16": ("fh", lambda a: a),
    "cvt_f16_f32": ("hf", lambda a: a),
    "cvt_i32_f32": (
        "if",
        lambda a: np.nan_to_num(a.astype("d")).clip(-(2**31), 2**31 - 1).astype("q"),
    ),
}


def look_up(table, name):
    if name not in table:
        raise Unsupported
    return table[name]


def compute(wave, table, name, operands):
    (result_kind, *kinds), function = look_up(table, name)
    sources = (wave.get(text, kind) for text, kind in zip(operands[1:], kinds, strict=True))
    wave.put(operands[0], function(*sources), result_kind)


def compare(wave, name, a, b):
    """`name` is as in `cmp_lt_u32`."""
    kind = look_up(COMPARED_KINDS, name.split("_")[2])
    return compare_values(name, wave.get(a, kind), wave.get(b, kind))


def compare_values(name, a, b):
    _, how, type_ = name.split("_")
    if type_ in ("u16", "i16"):
        a, b = (each.astype(f"{type_[0]}2") for each in (a, b))
    if how in COMPARISONS:
        return COMPARISONS[how](a, b)
    return ~look_up(COMPARISONS, how.removeprefix("n"))(a, b)
