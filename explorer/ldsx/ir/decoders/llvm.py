"""From LLVM IR to `Instr`s. Constants become instrs, and phis become the arguments of blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.ir import literals
from ldsx.ir.decoders.decoding import decode_form
from ldsx.ir.decoders.llvm_form import LlvmForm, types_of
from ldsx.ir.dialects import row_of_call, row_of_op
from ldsx.ir.instr import BasicBlock, Decoded, Instr, Variable
from ldsx.ir.payloads import Arithmetic, Branch, Constant, Edge, Produces
from ldsx.ir.rows import Row
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import split
from ldsx.syntax.escapes import unescape
from ldsx.syntax.llvm.instructions import Instruction, Operand, read_expression, take_operand
from ldsx.syntax.llvm.reader import LlvmOp
from ldsx.syntax.ops import Block, Op, Typed
from ldsx.syntax.types import Array, Scalar, Vector

_LITERAL = re.compile(r"[-+\d]|f0x|(?:true|false|undef|poison|null|none|zeroinitializer)$")
_RANGE = re.compile(r"\brange\(i\d+ (-?\d{1,19}), (-?\d{1,19})\)")
_MAX_NESTING = 32


def _parts(op: Op) -> Instruction:
    assert isinstance(op, LlvmOp) and op.instruction
    return op.instruction


def unaliased(value: str, aliases: Aliases) -> str:
    """The global or constant expression that a value stands for, if it names an `alias`."""
    for _ in range(_MAX_NESTING):
        aliasee = value.startswith("@") and aliases.values.get("@" + value[1:].strip('"'))
        if not aliasee:
            break
        try:
            value = take_operand(aliasee)[0].value
        except ValueError:  # an expression needs no type before it
            value = aliasee
    return value


def callee_of(op: Op, aliases: Aliases) -> str | None:
    return _symbol(unaliased(_parts(op).callee, aliases))


def _symbol(callee: str) -> str | None:
    return callee[1:].strip('"') if callee.startswith("@") else None


def meaning_of(op: Op) -> tuple[str, Row]:
    """An instruction's row, and the name under which it was found."""
    if op.name != "llvm.call":
        return op.name, row_of_op(op.name)
    if _parts(op).callee.startswith("asm "):
        return "llvm.inline_asm", row_of_op("llvm.inline_asm")
    return row_of_call(op.name, _symbol(_parts(op).callee))


class LlvmDecoder:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases

    def decode(self, instr: Instr) -> Decoded:
        counts = len(instr.operands), len(instr.results)
        form = LlvmForm(instr.name, _parts(instr.op), *counts, self.aliases)
        return decode_form(instr.row, form)

    def build(self, function: Op) -> Instr:
        builder = _Builder(self, function)
        builder.add_blocks()
        return builder.root

    def build_constant(self, op: Op, value: Operand) -> Instr:
        """An op whose one block yields a global's initial value."""
        builder = _Builder(self, op)
        leave = Instr(op, "llvm.return", row_of_op("llvm.return"), self, Decoded(None))
        leave.operands = (builder.variable(value, op),)
        builder.root.regions = ((BasicBlock((), [*builder.constants, leave]),),)
        return builder.root


class _Builder:
    def __init__(self, decoder: LlvmDecoder, op: Op) -> None:
        self._decoder, self._types = decoder, decoder.aliases.derived(types_of)
        self.root = Instr(op, op.name, row_of_op(op.name), decoder, Decoded(None))
        self.constants: list[Instr] = []
        self._locals: dict[str, Variable] = {}
        self._constants: dict[Operand, Variable] = {}
        self._blocks = op.regions[0] if op.regions else ()
        self._numbers = {block.label: number for number, block in enumerate(self._blocks)}
        self._phis = [[op for op in b.ops if op.name == "llvm.phi"] for b in self._blocks]

    def add_blocks(self) -> None:
        blocks = []
        for number, block in enumerate(self._blocks):
            names = [each.name for each in block.arguments]
            names += [name for phi in self._phis[number] for name in phi.results or ("",)]
            instrs = [self._instr(op, block) for op in block.ops if op.name != "llvm.phi"]
            blocks.append(BasicBlock(tuple(map(self._local, names)), instrs))
        promises = [each for p in self._blocks[0].arguments for each in self._range_of(p)]
        blocks[0].instrs[:0] = [*self.constants, *promises]
        self.root.regions = (tuple(blocks),)

    def _range_of(self, parameter: Typed) -> Iterator[Instr]:
        """A parameter's `range(...)`, as the `llvm.assume` calls that say the same."""
        found = _RANGE.search(parameter.attributes)
        if not found or int(found[1]) >= int(found[2]):  # one that wraps around is of no use
            return
        op, type = self.root.op, self._types.read(parameter.type)
        for predicate, bound in ("sge", found[1]), ("slt", found[2]):
            holds = Variable(f"{parameter.name} {predicate} {bound}")
            compare = self._made(op, "llvm.icmp", Decoded(Arithmetic(predicate, type)))
            assume = self._made(op, "llvm.intr.assume", Decoded(None))
            sides = [Operand(parameter.type, each) for each in (parameter.name, bound)]
            self._connect(compare, sides, (holds,))
            self._connect(assume, [], ())
            assume.operands = (holds,)
            holds.users.append(assume)
            yield from (compare, assume)

    def _local(self, name: str) -> Variable:
        return self._locals.get(name) or self._locals.setdefault(name, Variable(name))

    def _instr(self, op: Op, block: Block) -> Instr:
        parts, (name, row) = _parts(op), meaning_of(op)
        operands = [each for each in parts.operands if each.type != "label"]
        successors = [
            self._numbers.get(each.value) for each in parts.operands if each[0] == "label"
        ]
        decoded, aliases = None, self._decoder.aliases
        if row.opcode == "branch":
            operands, decoded = self._branch(parts, block, operands, successors)
        elif parts.callee and name != "llvm.inline_asm" and callee_of(op, aliases) is None:
            operands.insert(0, Operand("ptr", parts.callee))
        instr = Instr(op, name, row, self._decoder, decoded)
        instr.successors = tuple(successors)
        instr.symbol = callee_of(op, aliases) if row.opcode == "call" else None
        self._connect(instr, operands, tuple(map(self._local, op.results)))
        return instr

    def _connect(
        self, instr: Instr, operands: list[Operand], results: tuple[Variable, ...], depth: int = 0
    ) -> None:
        if instr.row.swapped:
            operands[:2] = operands[1::-1]
        instr.parent, instr.results = self.root, results
        instr.operands = tuple([self.variable(each, instr.op, depth) for each in operands])
        for variable in instr.operands:
            variable.users.append(instr)
        for variable in results:
            variable.definer = instr

    def _branch(
        self, parts: Instruction, block: Block, given: list[Operand], targets: list[int | None]
    ) -> tuple[list[Operand], Decoded]:
        cases = [None, *(literals.integer(each.value) for each in given[1:])]
        operands, edges = given[:1], []
        for position, target in enumerate(targets):
            first = len(operands)
            operands += (self._incoming(phi, block) for phi in self._phis[target or 0])
            case = cases[position] if position < len(cases) else None
            edges.append(Edge(tuple(range(first, len(operands))), case))
        unread = LlvmForm("", parts, 0, 0, self._decoder.aliases)
        flags = decode_form(row_of_op("llvm.unreachable"), unread).unknown_flags
        return operands, Decoded(Branch(tuple(edges)), flags)

    def _incoming(self, phi: Op, block: Block) -> Operand:
        parts = _parts(phi)
        for value, label in zip(parts.operands[::2], parts.operands[1::2], strict=True):
            # An unlabelled entry block has a number that no line declares.
            if label.value == block.label or not (block.label or label.value in self._numbers):
                return value
        return Operand(parts.type, "undef")

    def variable(self, operand: Operand, user: Op, depth: int = 0) -> Variable:
        if operand.value[0] == "%":
            return self._local(operand.value)
        if (variable := self._constants.get(operand)) is None:
            try:
                instr, operands = self._constant(operand, user, depth)
            except ValueError as error:
                unreadable = Decoded(None, (), str(error))
                instr, operands = self._made(user, "llvm.mlir.constant", unreadable), []
            variable = self._constants[operand] = Variable(operand.value)
            self._connect(instr, operands, (variable,), depth + 1)
            self.constants.append(instr)
        return variable

    def _made(self, user: Op, name: str, decoded: Decoded | None) -> Instr:
        return Instr(user, name, row_of_op(name), self._decoder, decoded)

    def _constant(self, operand: Operand, user: Op, depth: int) -> tuple[Instr, list[Operand]]:
        text, type = unaliased(operand.value, self._decoder.aliases), self._types.read(operand.type)

        def numbers(*elements: int | float | None) -> tuple[Instr, list[Operand]]:
            return self._made(user, "llvm.mlir.constant", Decoded(Constant(type, elements))), []

        if depth > _MAX_NESTING:
            raise ValueError("a constant is nested too deeply")
        if text[0] == "@":
            instr = self._made(user, "llvm.mlir.addressof", Decoded(Produces(type)))
            instr.symbol = text[1:].strip('"')
            return instr, []
        if _LITERAL.match(text):
            return numbers(literals.llvm_number(text, type))
        if text.startswith('c"'):
            return numbers(*unescape(text[2:-1]))
        if text[0] in "[<{":
            inside = text[2:-2] if text.startswith("<{") else text[1:-1]
            items = [take_operand(item)[0] for item in split(inside)]
            element = type.element if isinstance(type, Array | Vector) else None
            if isinstance(element, Scalar) and all(_LITERAL.match(item.value) for item in items):
                return numbers(*(literals.llvm_number(item.value, element) for item in items))
            return self._made(user, "vector.from_elements", Decoded(Produces(type))), items
        parts = read_expression(text)
        if parts.opcode == "splat":
            return self._made(user, "vector.broadcast", Decoded(Produces(type))), [*parts.operands]
        name = f"llvm.{parts.opcode}"
        form = LlvmForm(name, parts, len(parts.operands), 1, self._decoder.aliases)
        return self._made(user, name, decode_form(row_of_op(name), form)), [*parts.operands]
