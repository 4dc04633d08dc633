"""Single-precision arithmetic on words, through which the compiler divides integers.

The hardware's reciprocal may be off in its last bit, which the steps after it put right.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations

from ldsx.ir.amdgcn.graph import Node, integer_type
from ldsx.ir.payloads import Arithmetic, Conversion
from ldsx.syntax.types import Scalar

Function = Callable[..., Node]

_ALMOST_2_TO_32 = 0x4F7FFFFE
_F32 = Scalar("f32", 32)
_TO_FLOAT, _TO_BITS = Conversion(integer_type(32), _F32), Conversion(_F32, integer_type(32))


def _as_float(word: Node) -> Node:
    if word.row == "llvm.bitcast" and word.payload == _TO_BITS:
        return word.operands[0]
    return word.graph.node("llvm.bitcast", _TO_FLOAT, (word,))


def _as_word(number: Node) -> Node:
    return number.graph.node("llvm.bitcast", _TO_BITS, (number,))


def float_function(function: str, *words: Node) -> Node:
    operands = tuple(map(_as_float, words))
    return _as_word(words[0].graph.node("llvm.fadd", Arithmetic(function, _F32), operands))


def compare_floats(predicate: str, a: Node, b: Node) -> Node:
    return a.graph.node("llvm.fcmp", Arithmetic(predicate, _F32), (_as_float(a), _as_float(b)), 1)


def _from_integer(value: Node, signed: bool) -> Node:
    conversion = Conversion(integer_type(32), _F32, signed)
    return _as_word(value.graph.node("llvm.sitofp", conversion, (value,)))


def _to_integer(signed: bool) -> Function:
    """It saturates, and a NaN gives 0. The floats are those nearest to the ends of each range."""
    low, high, most = (0xCF000000, 0x4EFFFFFF, 0x7FFFFFFF) if signed else (0, 0x4F7FFFFF, -1)

    def convert(word: Node) -> Node:
        number = word.graph.number
        held = float_function("minnum", float_function("maxnum", word, number(low)), number(high))
        conversion = Conversion(_F32, integer_type(32), signed)
        inside = word.graph.node("llvm.fptosi", conversion, (_as_float(held),))
        outside = compare_floats("ogt", word, number(high)).choose(number(most), number(0))
        return compare_floats("ole", word, number(high)).choose(inside, outside)

    return convert


def _floating(function: str) -> Function:
    return lambda a, b: float_function(function, a, b)


def _reciprocal(a: Node) -> Node:
    return float_function("fdiv", a.graph.number(0x3F800000), a)


def _multiply_then_add(a: Node, b: Node, c: Node) -> Node:
    return float_function("fadd", float_function("fmul", a, b), c)


def _from_byte(byte: int) -> Function:
    return lambda a: _from_integer(a >> 8 * byte & 255, False)


def high_product(a: Node, b: Node) -> Node:
    """LLVM divides by multiplying with a reciprocal, and then puts the estimate right. With the
    true quotient in its place, those steps fall away, and a proof sees a division."""
    for dividend, reciprocal in ((a, b), (b, a)):
        if (divisor := _inverted_by(reciprocal)) and a.graph.op not in a.graph.uncorrected:
            a.graph.estimates[a.graph.op] = dividend.apply("urem", divisor)
            return dividend.apply("udiv", divisor)
    return a.apply("umulhi", b)


def _inverted_by(value: Node) -> Node | None:
    """The `y` of which it is `2**32 / y`: a float's guess `z`, plus `umulhi(z, -y * z)`."""
    for guess, step in permutations(value.operands) if value.function == "add" else ():
        if step.function == "umulhi" and guess in step.operands:
            product = step.operands[step.operands[0] is guess]
            if product.function == "mul" and guess in product.operands:
                negated = product.operands[product.operands[0] is guess]
                if negated.function == "sub" and negated.operands[0].constant == 0:
                    divisor = negated.operands[1]
                    return divisor if guess in _guesses_for(divisor) else None
    return None


def _guesses_for(divisor: Node) -> list[Node]:
    factors = divisor.graph.number(_ALMOST_2_TO_32), _reciprocal(_from_integer(divisor, False))
    return [_to_integer(False)(float_function("fmul", *each)) for each in permutations(factors)]


ROWS: dict[str, Function] = {
    "cvt_f32_u32": lambda a: _from_integer(a, False),
    "cvt_f32_i32": lambda a: _from_integer(a, True),
    "cvt_u32_f32": _to_integer(False),
    "cvt_i32_f32": _to_integer(True),
    "rcp_f32 rcp_iflag_f32 s_rcp_f32": _reciprocal,
    "trunc_f32": lambda a: float_function("trunc", a),
    "floor_f32": lambda a: float_function("floor", a),
    "ceil_f32": lambda a: float_function("ceil", a),
    "rndne_f32": lambda a: float_function("rint", a),
    "add_f32": _floating("fadd"),
    "sub_f32": _floating("fsub"),
    "subrev_f32": lambda a, b: float_function("fsub", b, a),
    "mul_f32": _floating("fmul"),
    "min_f32": _floating("minnum"),
    "max_f32": _floating("maxnum"),
    "fma_f32 fmac_f32 fmaak_f32 fmamk_f32": lambda a, b, c: float_function("fma", a, b, c),
    "mad_f32 mac_f32 madak_f32 madmk_f32": _multiply_then_add,
    **{f"cvt_f32_ubyte{byte}": _from_byte(byte) for byte in range(4)},
}
