"""Integer arithmetic on terms. Each result is simplified, and knows its range."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ldsx.ir.integers import FUNCTIONS, PREDICATES, wrap
from ldsx.prove.expressions.intervals import span_of
from ldsx.prove.expressions.logic import both, choose, either, given, holding, negated
from ldsx.prove.expressions.terms import Term, limits, subterms

COMPARISONS = ("eq", "slt", "ult")
"""Every predicate is one of these, turned round or negated."""


def narrowed(term: Term, bits: int) -> Term:
    """Its lowest bits, sign-extended."""
    if bits == 1:
        return truth(term if -1 <= term.low <= term.high <= 1 else masked(term, 1))
    least, most = limits(bits)
    return term if least <= term.low and term.high <= most else term.table.sum([(term, 1)], bits)


def zero_extended(term: Term, bits: int) -> Term:
    return term if term.low >= 0 or bits >= 64 else masked(term, (1 << bits) - 1)


def masked(term: Term, mask: int) -> Term:
    return apply("and", [term, term.table.constant(mask)], 64)


def added(term: Term, number: int) -> Term:
    return term.table.sum([(term, 1), (term.table.constant(number), 1)])


def truth(term: Term) -> Term:
    """The condition that it is not 0."""
    return term if term.op == "decide" else compare("ne", term, term.table.false)


def select(test: Term, yes: Term, no: Term) -> Term:
    table = test.table
    if test.is_number or yes is no:
        return no if test is table.false else yes
    yes, no = where(yes, test), where(no, negated(test))
    if all(each.op == "decide" or (not each.args and _is_flag(each)) for each in (yes, no)):
        return choose(test, yes, no)
    if test.is_constant and yes.is_constant and no.is_constant:
        return table.constant(yes.data & test.data | no.data & ~test.data)
    if shared := _shared_lanes(yes, no):
        bits = min(each.bits for each in (yes, no))
        ways = (table.sum([(each, 1), (shared, -1)], bits) for each in (yes, no))
        return table.sum([(shared, 1), (select(test, *ways), 1)], bits)
    span = min(yes.low, no.low), max(yes.high, no.high), yes.ones | no.ones
    return yes if yes is no else table.node("select", (test, yes, no), 64, span)


def _shared_lanes(a: Term, b: Term) -> Term | None:
    """What both add for each thread. Outside a choice, it still tells threads' addresses apart."""
    x, y = (each.args[0] if each.op == "sum" else each for each in (a, b))
    if not (x.is_constant and y.is_constant and x.varies) or (x is a and y is b):
        return None
    least, most = limits(min(a.bits, b.bits))
    fits = least <= min(a.low, b.low) and max(a.high, b.high) <= most
    return x if fits and a.table.sum([(x, 1), (y, -1)]).is_number else None


def _is_flag(term: Term) -> bool:
    return term.is_constant and term.low >= -1 and term.high <= 0


def where(term: Term, holds: Term) -> Term:
    """A simpler term that agrees with this one where a condition holds."""
    while term.op == "select" and (test := given(term.args[0], holds)).is_number:
        term = term.args[1 if test.data else 2]
    return given(term, holds) if term.op == "decide" else term


def _distributed(function: Callable[..., Term], operands: Sequence[Term]) -> Term | None:
    """A function of constants and one choice between constants is such a choice too."""
    open_ = [each for each in operands if not each.is_constant]
    if len(open_) != 1 or (choice := open_[0]).op not in ("select", "decide"):
        return None
    table = choice.table
    test, *ways = choice.args if choice.op == "select" else (choice, table.true, table.false)
    if not all(way.is_constant for way in ways):
        return None
    return select(test, *(function(*(w if x is choice else x for x in operands)) for w in ways))


def compare(predicate: str, a: Term, b: Term, bits: int = 64) -> Term:
    table, sign, order = a.table, predicate[0], predicate[1:]
    if bits < 64:
        a, b = narrowed(a, bits), narrowed(b, bits)
    if a.is_constant and b.is_constant:
        return table.constant(wrap(PREDICATES[predicate](a.data, b.data, 64), 1))
    if found := _distributed(lambda x, y: compare(predicate, x, y), (a, b)):
        return found
    if predicate in ("eq", "ne"):
        return _equal(a, b) if predicate == "eq" else negated(_equal(a, b))
    # Sign extension keeps the unsigned order, so the width no longer matters.
    less = _less(sign, *((a, b) if order in ("lt", "ge") else (b, a)))
    return less if order in ("lt", "gt") else negated(less)


def _atom(predicate: str, a: Term, b: Term) -> Term:
    return holding(a.table.node(predicate, (a, b), 1, (-1, 0, -1)))


def _equal(a: Term, b: Term) -> Term:
    table = a.table
    if a.op == b.op == "decide":
        return choose(a, b, negated(b))
    gap = table.sum([(a, 1), (b, -1)])
    if gap.is_constant or a.high < b.low or b.high < a.low:
        return compare("eq", gap, table.false) if gap.is_constant else table.false
    if (a.is_constant, a.serial) > (b.is_constant, b.serial):
        a, b = b, a
    return _atom("eq", a, b)


def _less(sign: str, a: Term, b: Term) -> Term:
    table = a.table
    if sign == "u" and min(a.low, b.low) < 0:
        return table.false if a is b or b is table.false else _atom("ult", a, b)
    if a is b or a.low >= b.high or a.high < b.low:
        return table.true if a.high < b.low else table.false
    if (gap := _difference(b, a)) and (gap.low > 0 or gap.high <= 0 or gap.is_constant):
        return table.constant(wrap(gap.data > 0 if gap.is_constant else gap.low > 0, 1))
    if a.is_number:
        return negated(_atom("slt", b, table.constant(a.data + 1)))
    return _atom("slt", a, b)


def _difference(a: Term, b: Term) -> Term | None:
    """Where it cannot wrap, and is worth working out."""
    if not a.support & b.support or max(a.high - b.low, b.high - a.low) >= 1 << 63:
        return None
    return a.table.sum([(a, 1), (b, -1)])


_ON_FLAGS: dict[str, Callable[[Term, Term], Term]] = {
    **dict.fromkeys(("and", "mul", "umin"), both),
    **dict.fromkeys(("or", "umax"), either),
    **dict.fromkeys(("xor", "add", "sub"), lambda a, b: choose(a, negated(b), b)),
}
_COMMUTATIVE = ("and", "or", "xor", "mul", "umulhi", "smulhi", "smin", "smax", "umin", "umax")


def apply(function: str, operands: Sequence[Term], bits: int) -> Term:
    """One of `integers.FUNCTIONS`. A result that would be poison is left as it stands."""
    table = operands[0].table
    operands = [narrowed(each, bits) for each in operands]
    if all(each.is_constant for each in operands):
        number = FUNCTIONS[function][1](*(each.data for each in operands), bits)
        if number is not None:
            return table.constant(wrap(number if getattr(number, "ndim", 0) else int(number), bits))
    elif found := _distributed(lambda *each: apply(function, each, bits), operands):
        return found
    if function in _ON_FLAGS and (bits == 1 or _are_flags(function, operands)):
        return _ON_FLAGS[function](*operands)
    if function in _COMMUTATIVE:
        operands.sort(key=lambda each: (each.is_constant, each.serial))
    if (rule := _RULES.get(function)) and (found := rule(function, *operands, bits=bits)):
        return found
    return table.node(function, tuple(operands), bits, span_of(function, operands, bits))


def _are_flags(function: str, operands: Sequence[Term]) -> bool:
    is_bitwise = function in ("and", "or", "xor")
    return is_bitwise and all(each.op == "decide" or _is_flag(each) for each in operands)


def _add(function: str, a: Term, b: Term, bits: int) -> Term:
    total = a.table.sum([(a, 1), (b, 1 if function == "add" else -1)], bits)
    for term, weight in total.parts() if total.op == "sum" else ():
        if term.op in _ROUNDING and term.args[1].is_number:
            total = _with_remainder(total, term, weight, bits) or total
        elif term.op == "mul" and term.bits >= bits:
            total = _with_open_remainder(total, term, weight, bits) or total
    return total


def _with_open_remainder(total: Term, product: Term, weight: int, bits: int) -> Term | None:
    """The same as `_with_remainder`, for a divisor that is no number. That is taken not to be 0."""
    for quotient, divisor in (product.args, product.args[::-1]):
        is_quotient = quotient.op in ("udiv", "sdiv") and quotient.args[1] is divisor
        if is_quotient and quotient.bits >= bits:
            remainder = apply(_ROUNDING[quotient.op], quotient.args, quotient.bits)
            parts = (total, 1), (product, -weight), (quotient.args[0], weight), (remainder, -weight)
            new = total.table.sum(parts, bits)
            if len(new.args) < len(total.args) + (new.op != "sum"):
                return new
    return None


_ROUNDING = {"udiv": "urem", "sdiv": "srem", "lshr": "and", "ashr": "and", "and": "and"}


def _with_remainder(total: Term, rounded: Term, weight: int, bits: int) -> Term | None:
    """Compilers write `x % d` as `x - x / d * d`, which hides its range and slows a solver."""
    table, (whole, by) = total.table, rounded.args
    if rounded.op == "and":
        divisor, operand = 1, ~by.data
    elif rounded.op.endswith("shr"):
        divisor = 1 << by.data if 0 <= by.data < rounded.bits - 1 else 0
        operand = divisor - 1
    else:
        divisor = operand = by.data
    is_exact = whole.low >= 0 or bits <= rounded.bits
    if min(divisor, operand) <= 0 or weight % divisor or not is_exact:
        return None
    times = -weight // divisor
    rest = table.sum([(total, 1), (rounded, -weight), (whole, -times)], bits)
    if rest.support & whole.support and len(rest.args) >= len(total.args) - 1:
        return None
    remainder = apply(_ROUNDING[rounded.op], [whole, table.constant(operand)], rounded.bits)
    return table.sum([(rest, 1), (remainder, times)], bits)


def _scale(function: str, a: Term, b: Term, bits: int) -> Term | None:
    if not b.is_number or (function == "shl" and not 0 <= b.data < bits):
        return None
    return a.table.sum([(a, b.data if function == "mul" else 1 << b.data)], bits)


def _or(function: str, a: Term, b: Term, bits: int) -> Term | None:
    if not a.ones & b.ones:
        return _add("add", a, b, bits)
    if function == "xor" and b is a.table.true:
        return _add("sub", b, a, bits)
    return None if a is not b else a if function == "or" else a.table.false


def _split(term: Term, divisor: int) -> tuple[Term, Term]:
    """`q` and `r` such that it is `q * divisor + r`, with as much as can be in `q`."""
    table = term.table
    (constant, _), *parts = term.parts() if term.op == "sum" else [(table.false, 1), (term, 1)]
    whole = [(each, weight // divisor) for each, weight in parts if not weight % divisor]
    rest = [(each, weight) for each, weight in parts if weight % divisor]
    high, low = map(table.constant, divmod(constant.data, divisor))
    return table.sum([(high, 1), *whole]), table.sum([(low, 1), *rest])


def _and(function: str, a: Term, b: Term, bits: int) -> Term | None:
    if not b.is_number:
        return a if a is b else None
    mask: int = b.data
    if not a.ones & ~mask:
        return a
    size = 1 << (mask if mask >= 0 else ~mask).bit_length()
    if a.op != "sum" or size >= 1 << a.bits - 1:
        return None
    high, low = _split(a, size)
    if high is a.table.false or narrowed(low, bits) is a:
        return None
    if mask >= 0:
        return apply("and", [low, b], bits)
    if low.low >= 0 and low.high < size and (a.is_exact_sum or a.bits == bits):
        return a.table.sum([(high, size), (apply("and", [low, b], bits), 1)], bits)
    return None


def _divide(function: str, a: Term, b: Term, bits: int) -> Term | None:
    is_shift, is_remainder = function.endswith("shr"), function in ("urem", "srem", "mod")
    if not b.is_number or not (0 <= b.data < bits - 1 if is_shift else b.data > 0):
        return None
    divisor = 1 << b.data if is_shift else b.data
    if function == "lshr" and (quotient := _by_reciprocal(a, divisor)):
        return quotient
    if divisor == 1:
        return a.table.false if is_remainder else a
    if (a.low < 0 and function not in ("ashr", "floordiv", "mod")) or (
        a.op == "sum" and not a.is_exact_sum
    ):
        return None
    high, low = _split(a, divisor)
    if low.low >= 0 and low.high < divisor:
        return low if is_remainder else high
    return None


def _by_reciprocal(product: Term, scale: int) -> Term | None:
    """Machine code divides by a constant by multiplying with its reciprocal, rounded up."""
    if product.op != "umulhi" or not product.args[1].is_number or product.bits != 32:
        return None
    factor, whole = product.args[1].data & (1 << 32) - 1, scale << 32
    divisor = -(-whole // factor) if factor else 0
    if not 1 < divisor < 1 << 31 or factor * divisor - whole > scale:
        return None
    return apply("udiv", [product.args[0], product.table.constant(divisor)], 32)


def _extreme(function: str, a: Term, b: Term, bits: int) -> Term | None:
    less = compare(f"{function[0]}lt", a, b)
    return None if not less.is_number else a if bool(less.data) == ("min" in function) else b


def _multiply_24(function: str, a: Term, b: Term, c: Term | None = None, *, bits: int) -> Term:
    factors = [narrowed(x, 24) if function[0] == "s" else masked(x, 0xFFFFFF) for x in (a, b)]
    return _add("add", apply("mul", factors, bits), c or a.table.false, bits)


def _field(function: str, a: Term, offset: Term, width: Term, bits: int) -> Term | None:
    if not (offset.is_number and width.is_number):
        return None
    shifted = apply("lshr", [a, a.table.constant(offset.data & bits - 1)], bits)
    return masked(shifted, (1 << (width.data & bits - 1)) - 1)


_RULES: dict[str, Callable[..., Term | None]] = {
    **dict.fromkeys(("add", "sub"), _add),
    **dict.fromkeys(("mul", "shl"), _scale),
    **dict.fromkeys(("or", "xor"), _or),
    "and": _and,
    **dict.fromkeys("lshr ashr udiv sdiv floordiv urem srem mod".split(), _divide),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), _extreme),
    **dict.fromkeys(("smul24", "umul24", "smad24", "umad24"), _multiply_24),
    "ubfe": _field,
}


def substituted(roots: Sequence[Term], new: Mapping[Term, Term]) -> list[Term]:
    """The terms, with some of their parts replaced."""
    done = dict(new)
    for term in subterms(*roots):
        if term not in done:
            args = tuple(done[each] for each in term.args)
            done[term] = term if args == term.args else _rebuilt(term, args)
    return [done[root] for root in roots]


def _rebuilt(term: Term, args: tuple[Term, ...]) -> Term:
    if term.op == "sum":
        return term.table.sum(zip(args, term.data, strict=True), term.bits)
    if term.op in COMPARISONS:
        return compare(term.op, args[0], args[1])
    if term.op in ("decide", "select"):
        test = args[0] if args[0].op not in COMPARISONS else holding(args[0])
        return (choose if term.op == "decide" else select)(test, *args[1:])
    return apply(term.op, args, term.bits)
