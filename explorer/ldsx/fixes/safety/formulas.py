"""What the ops that compute indices and steer control flow say, for reasoning without a run."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import reduce

from ldsx.fixes.safety.definitions import Definition, Use
from ldsx.ir import flows, integers
from ldsx.ir.memory_ops import CALLS, access_of, is_atomic, meaning_of
from ldsx.kernels.bodies import Body
from ldsx.kernels.configuration import axis_of
from ldsx.kernels.usage import is_pure
from ldsx.syntax import brackets
from ldsx.syntax.affine import Expression, parse_map
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op, integer_in, integers_in, values_in
from ldsx.syntax.types import Scalar, Type

OPERATORS = {
    "+": "addi",
    "-": "subi",
    "*": "muli",
    "floordiv": "floordivsi",
    "ceildiv": "ceildivsi",
}


@dataclass(frozen=True, slots=True)
class Formula:
    expression: Expression
    bits: int = 64


@dataclass(frozen=True, slots=True)
class Query:
    kind: str
    axis: int


@dataclass(frozen=True, slots=True)
class Cast:
    value: str
    source: int
    result: int
    unsigned: bool


@dataclass(frozen=True, slots=True)
class Relation:
    predicate: str
    left: str
    right: str
    bits: int


@dataclass(frozen=True, slots=True)
class Select:
    condition: str
    choices: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Loop:
    low: Expression
    high: Expression
    step: Expression
    unsigned: bool = False
    bits: int = 64


_SREG, _HAL = r"nvvm\.read\.ptx\.sreg\.", r"hal\.interface\.workgroup\."
_QUERY = re.compile(
    rf"(?P<thread_id>gpu\.thread_id|rocdl\.workitem\.id\..|{_SREG}tid\..)"
    rf"|(?P<block_dim>gpu\.block_dim|rocdl\.workgroup\.dim\..|{_SREG}ntid\..|{_HAL}size)"
    rf"|(?P<block_id>gpu\.block_id|rocdl\.workgroup\.id\..|{_SREG}ctaid\..|{_HAL}id)"
    rf"|(?P<grid_dim>gpu\.grid_dim|rocdl\.grid\.dim\..|{_SREG}nctaid\..|{_HAL}count)"
    rf"|(?P<global_id>gpu\.global_id)|(?P<lane_id>gpu\.lane_id|{_SREG}laneid)"
    r"|(?P<subgroup_id>gpu\.subgroup_id|rocdl\.wave\.id)"
    rf"|(?P<subgroup_size>gpu\.subgroup_size|rocdl\.wavefrontsize|{_SREG}warpsize)"
    r"|(?P<num_subgroups>gpu\.num_subgroups)"
)
_ARITH = {f: name[6:] for name, f in integers.BINARY.items() if name.startswith("arith.")}
_SAME = ("llvm.freeze", "iree_codegen.index_hint", "util.assume.int", "util.optimization_barrier")
_FOLLOWING = (
    *integers.CONSTANTS, *integers.BINARY, *_SAME, "memref.dim", "memref.cast", "memref.subview",
    "builtin.unrealized_conversion_cast", "llvm.mlir.undef", "llvm.mlir.poison", "llvm.mlir.zero",
    "hal.interface.constant.load", "rocdl.implicitarg.ptr", "rocdl.dispatch.ptr",
    "llvm.addrspacecast", "rocdl.readfirstlane",
)  # fmt: skip


def _bits(type: Type) -> int | None:
    return type.bits if isinstance(type, Scalar) and type.is_integer and type.bits <= 64 else None


def formula_of(
    value: Definition, aliases: Aliases
) -> Formula | Query | Cast | Relation | Select | Loop | None:
    op, meaning = value.op, meaning_of(value.op)
    operands = op.operands
    if value.is_argument:
        if value.block is not op.regions[0][0]:
            return None
        if op.name == "gpu.launch":
            order = ["block_id", "thread_id", "grid_dim", "block_dim"]
            at = value.index
            if not op.generic:
                at -= 6 * op.body.startswith("clusters")
                order = ["block_id", "grid_dim", "thread_id", "block_dim"]
            return Query(order[at // 3], at % 3) if 0 <= at < 12 else None
        return None if value.index else _loop(op, aliases)
    bits = _bits(aliases.last_type(op)) if op.types else 64
    if found := _QUERY.fullmatch(meaning):
        return Query(found.lastgroup or "", axis_of(meaning, op.body))
    if meaning in integers.CONSTANTS and bits:
        number = integers.literal_integer(integers.literal(op))
        return None if number is None else Formula(integers.wrap(number, bits))
    if integers.BINARY.get(meaning) in _ARITH and bits and len(operands) == 2:
        return Formula((_ARITH[integers.BINARY[meaning]], *operands), bits)
    if meaning in (*integers.SIGN_EXTENDING, *integers.ZERO_EXTENDING) and operands and op.types:
        if bits and (source := _bits(aliases.types(op)[0])):
            return Cast(operands[0], source, bits, meaning in integers.ZERO_EXTENDING)
    if meaning in ("arith.cmpi", "llvm.icmp") and len(operands) == 2 and op.types:
        number = op.integer("predicate")
        names = re.findall(r"(?<![%\w.$-])(?:eq|ne|[su][lg][te])\b", op.body)
        names = names if number is None else list(integers.PREDICATES)[number : number + 1]
        if names and (bits := _bits(aliases.types(op)[0])):
            return Relation(names[0], operands[0], operands[1], bits)
    if meaning in ("arith.select", "llvm.select") and len(operands) == 3:
        return Select(operands[0], operands[1:])
    if meaning in _SAME and value.index < len(operands):
        return Formula(operands[value.index])
    if meaning in ("affine.apply", "affine.min", "affine.max"):
        if results := applied(op.body, operands, aliases):
            return Formula(_folded(meaning[-3:] + "si", results))
    if meaning == "affine.delinearize_index":
        listed = brackets.group_after(op.body, "into")
        basis = flows.mixed_list(op, listed, "static_basis", iter(operands[1:]))
        inner = basis[len(basis) - len(op.results) + 1 :]
        digit: Expression = ("floordiv", operands[0], _folded("*", [1, *inner[value.index :]]))
        return Formula(("mod", digit, inner[value.index - 1]) if value.index else digit)
    return None


def _folded(operator: str, expressions: list[Expression]) -> Expression:
    return reduce(lambda a, b: (operator, a, b), expressions)


def applied(text: str | None, operands: tuple[str, ...], aliases: Aliases) -> list[Expression]:
    map = parse_map(aliases.expand(text or ""))
    if not map or len(map.variables) > len(operands):
        return []
    names = dict(zip(map.variables, operands, strict=False))

    def bind(e: Expression) -> Expression:
        if isinstance(e, tuple):
            return e[0], bind(e[1]), bind(e[2])
        return names.get(e, e) if isinstance(e, str) else e

    return [bind(each) for each in map.results]


def _loop(op: Op, aliases: Aliases) -> Loop | None:
    if op.name == "scf.for" and len(op.operands) >= 3:
        low, high, stride = op.operands[:3]
        return Loop(low, high, stride, bool(re.search(r"(?<![%\w.])unsigned", op.body)))
    if op.name == "affine.for" and not op.generic:
        texts = re.split(r"\sto\s|\sstep\s|\siter_args|\{", op.body.partition("=")[2])
        bounds: list[list[Expression]] = [
            applied(t, tuple(values_in(t)), aliases)
            if "(" in t
            else [*values_in(t), *integers_in(t)]
            for t in texts[:2]
        ]
        step = integer_in(texts[2].strip()) if re.search(r"\sstep\s", op.body) else 1
        if len(bounds) == 2 and all(bounds) and step:
            return Loop(_folded("maxsi", bounds[0]), _folded("minsi", bounds[1]), step)
    return None


def is_choice(op: Op) -> bool:
    return op.name in (*flows.CHOICES, *flows.SCOPES)


def guard_of(op: Op, region: int) -> tuple[str, Op, bool] | None:
    if op.name in ("scf.if", "fir.if") and op.operands:
        return op.operands[0], op, region == 0
    return None


def side_leading_to(terminator: Op, value: Definition) -> bool | None:
    """What a two-way terminator's condition is when it passes a value, if only one side does."""
    if terminator.name == "scf.condition":
        return value.is_argument
    if terminator.name.endswith("cond_br"):
        sides = [edge.label == value.block.label for edge in flows.edges(terminator)]
        return sides[0] if sum(sides) == 1 else None
    return None


def steering(op: Op, aliases: Aliases) -> list[Use] | None:
    if op.name == "scf.while":
        last = op.regions[0][-1].ops[-1]
        return [(name, last) for name in last.operands[:1]]
    if op.name in (*flows.BRANCHES, *flows.COUNTED_LOOPS, *flows.CHOICES, *flows.SCOPES):
        return [(name, op) for name in flows.control_operands(op)]
    if op.name == "scf.forall":
        if re.search(r"workgroup_mapping|gpu\.block<", aliases.attribute(op, "mapping") or ""):
            return [(name, op) for name in op.operands]
    return None


def follows_operands(op: Op) -> bool:
    meaning = meaning_of(op)
    if access := access_of(meaning):
        return access[0] == "load" and not is_atomic(op, "load") and "volatile" not in op.body
    return is_pure(meaning) or meaning in _FOLLOWING


def calls_in(body: Body) -> list[Op]:
    return body.named(*CALLS)
