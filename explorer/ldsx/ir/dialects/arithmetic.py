"""Constants, integer and floating-point arithmetic, in the arith, math, index and LLVM dialects."""

from __future__ import annotations

import re

from ldsx.ir import integers, literals
from ldsx.ir.dialects.shared import INDEX, applied_map, computes, converts, folded, segment_sizes
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import Arithmetic, Constant, Formula, Formulas, OperandAt
from ldsx.ir.rows import Row, Taint
from ldsx.syntax.types import Array, Scalar, Vector

_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split()
"""In the order that generic syntax numbers them."""

# A function, then its op in each dialect; `-` where there is none.
_INTEGER = """
    add addi add add, sub subi sub sub, mul muli mul mul, and andi and and, or ori or or,
    xor xori xor xor, udiv divui udiv divu, urem remui urem remu, sdiv divsi sdiv divs,
    srem remsi srem rems, floordiv floordivsi - floordivs, ceildiv ceildivsi - ceildivs,
    uceildiv ceildivui - ceildivu, shl shli shl shl, ashr shrsi ashr shrs, lshr shrui lshr shru,
    smin minsi intr.smin mins, smax maxsi intr.smax maxs, umin minui intr.umin minu,
    umax maxui intr.umax maxu
"""
_BITS = """
    abs absi intr.abs, ctpop ctpop intr.ctpop, ctlz ctlz intr.ctlz, cttz cttz intr.cttz,
    bitreverse - intr.bitreverse, bswap - intr.bswap, fshl - intr.fshl, fshr - intr.fshr,
    sadd.sat - intr.sadd.sat, uadd.sat - intr.uadd.sat, ssub.sat - intr.ssub.sat,
    usub.sat - intr.usub.sat, pow ipowi -
"""
_FLOAT = """
    fadd addf - fadd, fsub subf - fsub, fmul mulf - fmul, fdiv divf - fdiv, frem remf - frem,
    fneg negf - fneg, minnum minnumf - intr.minnum, maxnum maxnumf - intr.maxnum,
    minimum minimumf - intr.minimum, maximum maximumf - intr.maximum, fabs - absf intr.fabs,
    floor - floor intr.floor, ceil - ceil intr.ceil, trunc - trunc intr.trunc,
    round - round intr.round, rint - roundeven intr.roundeven, rint - - intr.rint,
    rint - - intr.nearbyint, sqrt - sqrt intr.sqrt, copysign - copysign intr.copysign,
    fma - fma intr.fma, fma - - intr.fmuladd, log2 - log2 intr.log2, exp2 - exp2 intr.exp2
"""
# These may well clear the bits that were never written.
_TAINTS: dict[str, Taint] = {
    **dict.fromkeys(("and", "or", "shl", "lshr", "ashr"), "bits"),
    **dict.fromkeys(("fshl", "fshr"), "flows"),
    "mul": "scaled",
}


def _spelled(table: str, *dialects: str) -> list[tuple[str, str]]:
    entries = (entry.split() for entry in table.split(","))
    return [
        (function, " ".join(f"{d}.{n}" for d, n in zip(dialects, names, strict=True) if n != "-"))
        for function, *names in entries
    ]


def _constant(form: Form) -> Constant:
    text = form.attribute("value") or form.expand(re.sub(r"^(?:\(|\{[^{}]*\})\s*", "", form.text))
    is_truth = text.startswith(("true", "false"))
    element = type = form.types[-1] if form.types else Scalar("i1", 1) if is_truth else INDEX
    while isinstance(element, Vector | Array):
        element = element.element
    return Constant(type, literals.mlir_elements(text, element))


def _compare(form: Form) -> Arithmetic:
    key = "pred" if form.name == "index.cmp" else "predicate"
    if not (predicate := form.choice(key, list(integers.PREDICATES))):
        raise UnreadableError("its predicate is unknown")
    return Arithmetic(predicate, form.types[0] if form.types else INDEX)


def _compare_float(form: Form) -> Arithmetic:
    if not (predicate := form.choice("predicate", _FLOAT_PREDICATES)):
        raise UnreadableError("its predicate is unknown")
    return Arithmetic(predicate, form.type(0))


def _overflowing(form: Form) -> Arithmetic:
    """The function is that of the second result; the first is the plain sum or product."""
    extended = {"addui": "uadd.overflows", "mului": "umulhi", "mulsi": "smulhi"}
    word = re.split(r"[._]", form.name.removeprefix("llvm."))[1]
    return Arithmetic(extended.get(word) or f"{word}.overflows", form.type(0))


def _affine(form: Form) -> Formulas:
    return Formulas((folded(form.name[-3:], applied_map(form, form.text, 0)[0]),))


def _delinearize(form: Form) -> Formulas:
    basis = form.indices("static_basis", "into", 1)
    require(form.operand_count and len(basis) >= form.result_count - 1, "its basis is too short")
    rest: Formula = OperandAt(0)
    digits: list[Formula] = []
    for size in reversed(basis[len(basis) - form.result_count + 1 :]):  # the outermost is no limit
        digits.append(("mod", rest, size))
        rest = ("floordiv", rest, size)
    return Formulas((rest, *reversed(digits)))


def _linearize(form: Form) -> Formulas:
    count = sum(segment_sizes(form)[:1]) if form.generic else len(form.indices("", 0, 0))
    basis = form.indices("static_basis", "by", count)
    require(0 < count <= min(len(basis) + 1, form.operand_count), "its basis is too short")
    total: Formula = OperandAt(0)
    for position, size in enumerate(basis[len(basis) - count + 1 :], 1):
        total = ("+", ("*", total, size), OperandAt(position))
    return Formulas((total,))


_PREDICATES = " ".join([*integers.PREDICATES, *_FLOAT_PREDICATES, "predicate pred"])

ROWS = (
    Row(
        "arith.constant llvm.mlir.constant index.constant index.bool.constant",
        "constant",
        _constant,
        flags=None,
    ),
    Row("llvm.mlir.zero llvm.mlir.null", "constant", lambda form: Constant(form.type(-1), (0,))),
    Row("llvm.mlir.undef llvm.mlir.poison ub.poison", "undefined", flags=None),
    *(
        Row(names, "integer", computes(function), taint=_TAINTS.get(function, "elementwise"))
        for function, names in (
            *_spelled(_INTEGER, "arith", "llvm", "index"),
            *_spelled(_BITS, "math", "llvm"),
        )
    ),
    *(
        Row(names, "float", computes(function), taint="elementwise")
        for function, names in _spelled(_FLOAT, "arith", "math", "llvm")
    ),
    Row(
        r"arith.addui_extended arith.mului_extended arith.mulsi_extended"
        r" llvm\.intr\.[su](?:add|sub|mul)\.with\.overflow",
        "overflowing",
        _overflowing,
        taint="reduced",
    ),
    Row("arith.cmpi llvm.icmp index.cmp", "compare", _compare, "pure", "elementwise", _PREDICATES),
    Row(
        "arith.cmpf llvm.fcmp", "compare_float", _compare_float, "pure", "elementwise", _PREDICATES
    ),
    Row("arith.trunci llvm.trunc", "convert", converts(), taint="bits"),
    Row("arith.extui llvm.zext", "convert", converts(signed=False), taint="bits"),
    Row(
        "arith.index_cast arith.extsi index.casts llvm.sext fir.convert arith.sitofp llvm.sitofp"
        " arith.fptosi llvm.fptosi arith.extf arith.truncf llvm.fpext llvm.fptrunc",
        "convert",
        converts(),
        taint="elementwise",
    ),
    Row(
        "arith.index_castui index.castu arith.uitofp llvm.uitofp arith.fptoui llvm.fptoui",
        "convert",
        converts(signed=False),
        taint="elementwise",
    ),
    Row("llvm.bitcast arith.bitcast vector.bitcast", "bitcast", converts(), "alias", "carried"),
    Row("arith.select llvm.select", "select", taint="carried"),
    Row(
        "llvm.freeze llvm.intr.expect llvm.intr.expect.with.probability llvm.intr.ssa.copy"
        " llvm.intr.launder.invariant.group llvm.intr.strip.invariant.group",
        "identity",
        taint="carried",
        flags=None,
    ),
    Row("affine.apply affine.min affine.max", "formulas", _affine, flags="map affine_map"),
    Row("affine.delinearize_index", "formulas", _delinearize, flags="into static_basis"),
    Row("affine.linearize_index", "formulas", _linearize, flags="by static_basis"),
    Row(
        r"arith\..* math\..* index\..* complex\..* vector.fma"
        r" llvm\.intr\.(?:exp\w*|log\w*|a?sinh?|a?cosh?|a?tanh?|atan2|powi?|ldexp|l?lround|l?lrint"
        r"|canonicalize|is\.fpclass|m\w+num|[su]cmp|fpto[su]i\.sat|[su]shl\.sat)",
        "opaque_value",
        taint="elementwise",
        flags=None,
    ),
    Row("llvm.intr.assume", "assume", effect="inert", taint="dropped", flags=None),
    Row(
        r"llvm.intr.donothing llvm.intr.sideeffect llvm.intr.prefetch cf.assert"
        r" llvm\.intr\.(?:lifetime|dbg|invariant|experimental\.noalias)\..*",
        "nothing",
        effect="inert",
        taint="dropped",
        flags=None,
    ),
)
