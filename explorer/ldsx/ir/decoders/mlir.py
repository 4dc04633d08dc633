"""From MLIR's ops to `Instr`s, in custom or generic syntax."""

from __future__ import annotations

import re
from itertools import count

from ldsx.base.cancel import give_way
from ldsx.ir.decoders.decoding import decode_form
from ldsx.ir.decoders.mlir_forms import CustomForm, GenericForm
from ldsx.ir.dialects import CALLS, row_of_call, row_of_op
from ldsx.ir.instr import BasicBlock, Blocks, Decoded, Instr, Variable
from ldsx.ir.rows import Row
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING
from ldsx.syntax.ops import SYMBOL, VALUE, Op

_VALUE = re.compile(rf"{VALUE}(?:#\d++)?")
_NAME = re.compile(rf"(?<=sym_name = ){STRING}|({STRING})|({VALUE})(#\d++)?|{SYMBOL}|\^[\w$.-]++")
_INTRINSIC = re.compile(r'"(llvm\.[\w.]+)"')
_NAMES_A_SYMBOL = ("call", "address_of", "launch")
_MOST_KEPT = 20_000


def without_names(text: str, operands: frozenset[str] = frozenset()) -> str:
    """Each name becomes its bare sigil, and each use of an operand `%` and its position."""
    positions = count()

    def blank(found: re.Match[str]) -> str:
        if found[2] and found[2] + (found[3] or "").replace("#0", "", 1) in operands:
            return f"%{next(positions)}"
        return found[1] or found[0][0].replace('"', '""')

    return _NAME.sub(blank, text)


def meaning_of(op: Op) -> tuple[str, Row]:
    """An op's row, and the name under which it was found."""
    if op.name not in CALLS:
        return op.name, row_of_op(op.name)
    if op.name == "llvm.call_intrinsic":
        named = _INTRINSIC.search(op.body, op.body.find("intrin =") + 1)
        return row_of_call(op.name, named and named[1])
    return row_of_call(op.name, op.symbol)


class MlirDecoder:
    """Ops that differ only in their names are decoded once."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self._known: dict[tuple[object, ...], Decoded] = {}

    def decode(self, instr: Instr) -> Decoded:
        op = instr.op
        body = op.body
        is_plain = not (op.regions or '"' in body or "@" in body or "^" in body)
        text = _VALUE.sub("%", body) if is_plain else without_names(body, frozenset(op.operands))
        counts = len(instr.operands), len(instr.results), len(instr.arguments())
        key = instr.row, instr.name, op.generic, text, counts
        if (decoded := self._known.get(key)) is None:
            if is_plain:
                first, *rest = text.split("%")
                text = first + "".join(f"%{n}{part}" for n, part in enumerate(rest))
            kind = GenericForm if op.generic else CustomForm
            form = kind(instr.name, text, counts, self.aliases, op.name in CALLS)
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            decoded = self._known[key] = decode_form(instr.row, form)
        return decoded

    def build(self, op: Op) -> Instr:
        """An op with all that it holds, each operand tied to its definition.

        Its own operands are the values that it uses and nothing defines.
        """
        root, scopes = Instr(op, op.name, row_of_op(op.name), self), _Scopes(self)
        root.regions = scopes.regions_of(root)
        root.operands = tuple(scopes.undefined)
        return root


class _Scopes:
    def __init__(self, decoder: MlirDecoder) -> None:
        self._decoder = decoder
        self._visible: dict[str, Variable] = {}
        self.undefined: list[Variable] = []
        self._ahead: list[dict[str, Variable]] = []

    def regions_of(self, parent: Instr) -> tuple[Blocks, ...]:
        return tuple(self._region(parent, index) for index in range(len(parent.op.regions)))

    def _region(self, parent: Instr, index: int) -> Blocks:
        give_way()
        region, visible = parent.op.regions[index], self._visible
        labels = {block.label: number for number, block in enumerate(region)}
        # A block may use what a later one defines, so all of a CFG's names exist from the start.
        own: dict[str, Variable] = {}
        if len(region) > 1:
            names = [name for block in region for op in block.ops for name in op.results]
            names += [each.name for block in region[1:] for each in block.arguments]
            own = {name: Variable(name) for name in names}
            visible.update(own)
        self._ahead.append(own)
        blocks = []
        for number, block in enumerate(region):
            declared = [a.name for a in block.arguments] if number else parent.op.arguments(index)
            arguments = tuple(self._define(name, None, own) for name in declared)
            instrs = [self._instr(op, parent, own) for op in block.ops]
            if len(region) > 1 and instrs and "^" in instrs[-1].op.text:
                instrs[-1].successors = tuple(labels.get(s) for s, _ in instrs[-1].op.successors)
            blocks.append(BasicBlock(arguments, instrs))
        self._ahead.pop()
        return tuple(blocks)

    def _define(self, name: str, definer: Instr | None, own: dict[str, Variable]) -> Variable:
        variable = self._visible[name] = own.pop(name) if name in own else Variable(name)
        variable.definer = definer
        return variable

    def _instr(self, op: Op, parent: Instr, own: dict[str, Variable]) -> Instr:
        name, row = meaning_of(op)
        instr, visible = Instr(op, name, row, self._decoder), self._visible
        instr.parent = parent
        operands = []
        for each in op.operands:
            if (variable := visible.get(each)) is None:
                variable = visible[each] = Variable(each)
                self.undefined.append(variable)
            variable.users.append(instr)
            operands.append(variable)
        if row.swapped and op.generic:
            operands[:2] = operands[1::-1]
        instr.operands = tuple(operands)
        if row.opcode in _NAMES_A_SYMBOL:
            instr.symbol = op.symbol
        if op.regions:
            instr.regions = self.regions_of(instr)
            for later in self._ahead:  # the nested regions may have reused these names
                visible.update(later)
        if op.results:
            instr.results = tuple([self._define(each, instr, own) for each in op.results])
        return instr
