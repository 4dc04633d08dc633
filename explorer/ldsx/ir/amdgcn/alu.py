"""What the scalar and vector ALUs compute, as AMD's ISA guides define it.

Keys are names without their `s_` or `v_`. An instruction that is in no table has unknown results.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from ldsx.ir.amdgcn import floats
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.payloads import Query

Function = Callable[..., Node]


def _table(rows: dict[str, Function]) -> dict[str, Function]:
    return {name: function for names, function in rows.items() for name in names.split()}


def _named(function: str) -> Function:
    return lambda a, b: a.apply(function, b)


def _of_three(function: str) -> Function:
    return lambda a, b, c: a.apply(function, b).apply(function, c)


def _median(sign: str) -> Function:
    low, high = f"{sign}min", f"{sign}max"
    return lambda a, b, c: a.apply(low, b).apply(high, a.apply(high, b).apply(low, c))


def _ones(like: Node, count: Node) -> Node:
    return (like.graph.number(1, like.bits) << count) - 1


def _field(value: Node, start: Node, width: Node, signed: bool) -> Node:
    if (count := width.constant) is None:
        return value.apply("sbfe" if signed else "ubfe", start, width)
    moved = value.ashr(start) if signed else value >> start
    if count >= value.bits:
        return moved
    return moved.signed(count) if signed and count else moved & (1 << count) - 1


def _packed_field(signed: bool) -> Function:
    """The scalar form has its start and its width in one operand."""
    return lambda a, b: _field(
        a, (b & a.bits - 1).resized(a.bits), (b >> 16 & 127).resized(a.bits), signed
    )


def _first_bit(function: str) -> Function:
    def find(a: Node) -> Node:
        return a.compare("eq", 0).choose(a.graph.number(-1), a.apply(function).resized(32))

    return find


def _low24(value: Node, signed: bool) -> Node:
    return value.signed(24) if signed else value & 0xFFFFFF


def _product24(signed: bool) -> Function:
    return lambda a, b: _low24(a, signed) * _low24(b, signed)


def _high24(signed: bool) -> Function:
    name = "smulhi" if signed else "umulhi"
    return lambda a, b: _low24(a, signed).apply(name, _low24(b, signed))


def _lanes_below(half: int) -> Function:
    query = Query("lane_id", half)
    return lambda a, b: a.graph.node("rocdl.mbcnt.lo", query, (a, b), uniform=False)


def _permuted_bytes(a: Node, b: Node, selectors: Node) -> Node:
    if selectors.constant is None:
        return a.graph.unread(
            "a permutation of bytes that differs between threads", inputs=(a, b, selectors)
        )
    parts = []
    for byte in range(4):
        selector = selectors.ones >> 8 * byte & 255
        if selector < 8:
            part = (b, a)[selector >> 2] >> 8 * (selector & 3) & 255
        elif selector < 12:
            part = ((b, a)[selector >> 1 & 1] << 16 * (~selector & 1)).ashr(31) & 255
        else:
            part = a.graph.number(0 if selector == 12 else 255)
        parts.append(part << 8 * byte)
    return reduce(Node.__or__, parts)


def by_truth_table(table: int, operands: list[Node]) -> Node:
    """`v_bitop3`: the first operand is the high bit of the index into the table."""
    first, *rest = operands
    if not rest:
        return (first.graph.number(0), ~first, first, first.graph.number(-1))[table]
    size = 1 << len(rest)
    every = (1 << size) - 1
    clear, is_set = table & every, table >> size
    if clear == is_set:
        return by_truth_table(clear, rest)
    if not is_set:
        return ~first & by_truth_table(clear, rest)
    if clear == every:
        return ~first | by_truth_table(is_set, rest)
    if is_set == every:
        return first | by_truth_table(clear, rest)
    return first & by_truth_table(clear ^ is_set, rest) ^ by_truth_table(clear, rest)


def _scaled_sum(by: int) -> Function:
    return lambda a, b: (a << by) + b


def _wide_product(signed: bool) -> Function:
    return lambda a, b, c: a.resized(64, signed) * b.resized(64, signed) + c


_BITWISE: dict[str, Function] = {
    "mov": lambda a: a,
    "not": lambda a: ~a,
    "and": Node.__and__,
    "or": Node.__or__,
    "xor": Node.__xor__,
    "andn2": lambda a, b: a & ~b,
    "andn1": lambda a, b: ~a & b,
    "orn2": lambda a, b: a | ~b,
    "orn1": lambda a, b: ~a | b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
BITWISE = {f"{name}_b{bits}": each for name, each in _BITWISE.items() for bits in (16, 32, 64)}
"""These work word by word."""

WORD = _table({
    "movk_i32 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32": lambda a: a,
    "accvgpr_read accvgpr_write": lambda a: a,
    "add_u32 add_i32 add_co_u32 addk_i32": Node.__add__,
    "sub_u32 sub_i32 sub_co_u32": Node.__sub__,
    "subrev_u32 subrev_i32 subrev_co_u32": lambda a, b: b - a,
    "addc_u32 addc_co_u32": lambda a, b, carry: a + b + carry,
    "subb_u32 subb_co_u32": lambda a, b, borrow: a - b - borrow,
    "subbrev_u32 subbrev_co_u32": lambda a, b, borrow: b - a - borrow,
    "add3_u32": lambda a, b, c: a + b + c,
    "mul_i32 mulk_i32 mul_lo_u32 mul_lo_i32": Node.__mul__,
    "mad_u32": lambda a, b, c: a * b + c,
    "mul_hi_u32": floats.high_product,
    "mul_hi_i32": _named("smulhi"),
    "mul_u32_u24": _product24(False),
    "mul_i32_i24": _product24(True),
    "mul_hi_u32_u24": _high24(False),
    "mul_hi_i32_i24": _high24(True),
    "mad_u32_u24": lambda a, b, c: _product24(False)(a, b) + c,
    "mad_i32_i24": lambda a, b, c: _product24(True)(a, b) + c,
    "mad_u32_u16": lambda a, b, c: (a & 0xFFFF) * (b & 0xFFFF) + c,
    "mad_i32_i16": lambda a, b, c: a.signed(16) * b.signed(16) + c,
    "lshl_b32": Node.__lshift__,
    "lshr_b32": Node.__rshift__,
    "ashr_i32": Node.ashr,
    "lshlrev_b32": lambda a, b: b << a,
    "lshrrev_b32": lambda a, b: b >> a,
    "ashrrev_i32": lambda a, b: b.ashr(a),
    "lshl_add_u32": lambda a, b, c: (a << b) + c,
    "add_lshl_u32": lambda a, b, c: (a + b) << c,
    "lshl_or_b32": lambda a, b, c: a << b | c,
    "and_or_b32": lambda a, b, c: a & b | c,
    "or3_b32": _of_three("or"),
    "xor3_b32": _of_three("xor"),
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "bfi_b32": lambda a, b, c: a & b | ~a & c,
    "bfm_b32": lambda a, b: _ones(a, a) << b,
    "alignbit_b32": lambda a, b, c: (b.below(a) >> (c & 31)).half(0),
    "alignbyte_b32": lambda a, b, c: (b.below(a) >> (c & 3) * 8).half(0),
    "perm_b32": _permuted_bytes,
    "pack_ll_b32_b16 pack_b32_f16": lambda a, b: a & 0xFFFF | b << 16,
    "pack_lh_b32_b16": lambda a, b: a & 0xFFFF | b & 0xFFFF0000,
    "pack_hl_b32_b16": lambda a, b: a >> 16 | b << 16,
    "pack_hh_b32_b16": lambda a, b: a >> 16 | b & 0xFFFF0000,
    "sext_i32_i8": lambda a: a.signed(8),
    "sext_i32_i16 cvt_i32_i16": lambda a: a.signed(16),
    "cvt_u32_u16": lambda a: a & 0xFFFF,
    "abs_i32": lambda a: a.apply("abs"),
    "absdiff_i32": lambda a, b: (a - b).apply("abs"),
    "sad_u32": lambda a, b, c: a.apply("uabsdiff", b) + c,
    "brev_b32 bfrev_b32": lambda a: a.apply("bitreverse"),
    "bcnt1_i32_b32": lambda a: a.apply("ctpop"),
    "bcnt0_i32_b32": lambda a: (~a).apply("ctpop"),
    "bcnt_u32_b32": lambda a, b: a.apply("ctpop") + b,
    "ff1_i32_b32 ffbl_b32 ctz_i32_b32": _first_bit("cttz"),
    "flbit_i32_b32 ffbh_u32 clz_i32_u32": _first_bit("ctlz"),
    "mbcnt_lo_u32_b32": _lanes_below(0),
    "mbcnt_hi_u32_b32": _lanes_below(1),
})  # fmt: skip
WORD |= {f"lshl{by}_add_u32": _scaled_sum(by) for by in range(1, 5)}
WORD |= _table(floats.ROWS)

HALF = _table({
    "add_u16 add_i16": Node.__add__,
    "sub_u16 sub_i16": Node.__sub__,
    "subrev_u16": lambda a, b: b - a,
    "mul_lo_u16": Node.__mul__,
    "mad_u16 mad_i16 mad_legacy_u16 mad_legacy_i16": lambda a, b, c: a * b + c,
    "lshlrev_b16": lambda a, b: b << (a & 15),
    "lshrrev_b16": lambda a, b: b >> (a & 15),
    "ashrrev_i16": lambda a, b: b.ashr(a & 15),
})  # fmt: skip
"""Their operands are extended to a word as their type says, and their results are cut to 16 bits.
With `pk_` before the name, they work on both halves."""

for _letter, _sign in ("uu", "is"):
    for _bits, _rows in ((16, HALF), (32, WORD)):
        _type = f"{_letter}{_bits}"
        _rows[f"med3_{_type}"] = _median(_sign)
        for _name in ("min", "max"):
            _rows[f"{_name}_{_type}"] = _named(_sign + _name)
            _rows[f"{_name}3_{_type}"] = _of_three(_sign + _name)

WIDE: dict[str, tuple[str, Function]] = {
    name: (widths, function)
    for names, widths, function in (
        ("add_nc_u64 add_u64", "22", Node.__add__),
        ("sub_nc_u64 sub_u64", "22", Node.__sub__),
        ("mul_u64", "22", Node.__mul__),
        ("lshl_b64", "21", Node.__lshift__),
        ("lshr_b64", "21", Node.__rshift__),
        ("ashr_i64", "21", Node.ashr),
        ("lshlrev_b64", "12", lambda a, b: b << a),
        ("lshrrev_b64", "12", lambda a, b: b >> a),
        ("ashrrev_i64", "12", lambda a, b: b.ashr(a)),
        ("lshl_add_u64", "212", lambda a, b, c: (a << (b & 7)) + c),
        ("mad_u64_u32 mad_nc_u64_u32", "112", _wide_product(False)),
        ("mad_i64_i32 mad_nc_i64_i32", "112", _wide_product(True)),
        ("bfm_b64", "11", lambda a, b: _ones(a.resized(64), a) << b),
        ("bcnt1_i32_b64", "2", lambda a: a.apply("ctpop")),
        ("ff1_i32_b64 ctz_i32_b64", "2", _first_bit("cttz")),
        ("flbit_i32_b64 clz_i32_u64", "2", _first_bit("ctlz")),
        ("brev_b64", "2", lambda a: a.apply("bitreverse")),
        ("min_u64", "22", _named("umin")),
        ("max_u64", "22", _named("umax")),
        ("min_i64", "22", _named("smin")),
        ("max_i64", "22", _named("smax")),
    )
    for name in names.split()
}  # fmt: skip
"""With the words of each source."""

SCALAR_ONLY: dict[str, tuple[str, Function]] = {
    "bfe_u32": ("11", _packed_field(False)),
    "bfe_i32": ("11", _packed_field(True)),
    "bfe_u64": ("21", _packed_field(False)),
    "bfe_i64": ("21", _packed_field(True)),
}
WORD["bfe_u32"] = lambda a, b, c: _field(a, b, c & 31, False)
WORD["bfe_i32"] = lambda a, b, c: _field(a, b, c & 31, True)


def _overflows(a: Node, b: Node, result: Node) -> Node:
    return ((a ^ result) & (b ^ result)).compare("slt", 0)


def _carries(a: Node, b: Node, carry: Node | int = 0) -> Node:
    total = a + b
    return total.compare("ult", a) | (total + carry).compare("ult", total)


def _borrows(a: Node, b: Node, borrow: Node | int = 0) -> Node:
    return a.compare("ult", b) | (a - b).compare("ult", borrow) if borrow else a.compare("ult", b)


CARRIES = _table({
    "add_u32 add_co_u32 addc_u32 addc_co_u32 v_add_i32": _carries,
    "sub_u32 sub_co_u32 subb_u32 subb_co_u32 v_sub_i32": _borrows,
    "subrev_u32 subrev_co_u32 v_subrev_i32": lambda a, b: _borrows(b, a),
    "subbrev_u32 subbrev_co_u32": lambda a, b, borrow: _borrows(b, a, borrow),
    "add_i32 addk_i32": lambda a, b: _overflows(a, b, a + b),
    "sub_i32": lambda a, b: _overflows(a, ~b, a - b),
    "min_u32": lambda a, b: a.compare("ult", b),
    "min_i32": lambda a, b: a.compare("slt", b),
    "max_u32": lambda a, b: a.compare("ugt", b),
    "max_i32": lambda a, b: a.compare("sgt", b),
})  # fmt: skip
"""What goes into SCC, or into a vector instruction's second destination. A key with `v_` wins."""
