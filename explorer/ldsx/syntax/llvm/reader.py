"""Cutting a piece of LLVM IR into globals, functions, blocks and instructions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from sys import intern

from ldsx.syntax.brackets import STRING, group_end, marks, split
from ldsx.syntax.llvm.instructions import OPCODES, TERMINATORS, Instruction, read_instruction
from ldsx.syntax.llvm.spelling import blanked, is_untidy, tidied
from ldsx.syntax.llvm.types import NAME, take_type
from ldsx.syntax.ops import Block, Op, Piece, PlainOp, Span, Typed
from ldsx.syntax.statements import Alias, Flaw, Statements

FUNCTION, GLOBAL = "llvm.func", "llvm.mlir.global"
"""Ops are named as in MLIR's LLVM dialect, so that one table serves both."""

_LINE = re.compile(rf'^[ \t]*+((?:[^\n;"]++|{STRING}|")*+)', re.MULTILINE)
_STARTS = re.compile(
    rf"[%@!$]{NAME}\s*=|{NAME}:(?!\s*[^\s;]*[,)]\s*$)|\}}$|#dbg_|(?:(?:must|no)?tail\s+)?call\b"
    r"|(?:store|br|ret|switch|fence|unreachable|define|declare|attributes|source_filename)\b"
    r"|target (?:triple|datalayout)"
)
_GOES_ON = re.compile(
    r"[,()\[\]<>{}%@#!\"\d-]|(?:to|unwind|label|align|ptr|i\d+|half|b?float|double|syncscope"
    r"|monotonic|acquire|release|acq_rel|seq_cst|unordered|cleanup|catch|filter)\b"
)
_GLOBAL = re.compile(rf"@{NAME}\s*=(?:[^\"]|{STRING})*?\b(?:global|constant)\b")
_DEFINITION = re.compile(
    rf"(%{NAME})\s*=\s*type\b|(![\w.]+)\s*=|attributes\s+(#\d+)\s*=|target (triple)\s*="
)
_DECLARE = re.compile(rf"declare\b[^@]*(?!@llvm\.)(@{NAME})")
_ALIAS = re.compile(rf"@({NAME}) ?=[\w\s()]*?\balias\b")
_DEFINE = re.compile(rf"define\b[^@]*(@{NAME})\s*(?=\()")
_LABEL = re.compile(rf"({NAME}):")
_PARAMETER_NAME = re.compile(rf"%{NAME}$")
_HEAD = re.compile(rf"(?:(%{NAME})\s*=\s*)?(?:(?:must|no)?tail\s+)?([a-z_]+)\b")
_OP_NAMES = {"ret": "llvm.return"}
_KNOWN_NAMES, _END_NAMES = (
    frozenset(_OP_NAMES.get(opcode, f"llvm.{opcode}") for opcode in opcodes)
    for opcodes in (OPCODES, TERMINATORS)
)
_VALUELESS = {*TERMINATORS} - {"invoke", "callbr", "catchswitch"} | {
    "store",
    "fence",
    "uselistorder",
}
_CROWDED = re.compile(
    r" (?=[%@!abcdfrstu ])(?<=[^\s=;] )(?<!tail ) *+"
    r"(?:[%@!][\w$.-]++ ?=|attributes #"
    r"|(?:store|(?:tail )?call|ret|br|switch|fence|unreachable|define|declare)\s)"
)
"""A statement that begins after another on its line."""


class LlvmOp(PlainOp):
    """An instruction, a function or a global. Its text has no comments."""

    __slots__ = ("instruction",)

    language = "llvm"
    instruction: Instruction | None

    @property
    def operands(self) -> tuple[str, ...]:
        parts = self.instruction.operands if self.instruction else ()
        return tuple(value for type, value in parts if value[0] == "%" and type != "label")

    def arguments(self, region: int = 0) -> tuple[str, ...]:
        return tuple(each.name for each in self.regions[0][0].arguments) if self.regions else ()


def read_llvm_ir(piece: Piece) -> Statements:
    source = piece.text
    if "\t" in source or "/*" in source:
        source = blanked(source)
    untidy = is_untidy(source)
    found = _read(_statements(piece, source), untidy)
    if not _is_sound(found) or _CROWDED.search(source):
        # Lines place a mistake better, so tokens decide only where they leave none.
        from ldsx.syntax.llvm.free_form import statement_spans

        source = blanked(source)
        cut = (
            (Span(piece, start, end), source[start:end]) for start, end in statement_spans(source)
        )
        if _is_sound(by_tokens := _read(cut, True)):
            return by_tokens
    return found


def _is_sound(found: Statements) -> bool:
    ops = (op for run in found.events if isinstance(run, list) for op in run)
    blocks = (block for op in ops for region in op.regions for block in region)
    return not found.flaws and all(op.name in _KNOWN_NAMES for b in blocks for op in b.ops)


def _read(statements: Iterable[tuple[Span, str]], untidy: bool) -> Statements:
    found = Statements([], [], [])
    head: tuple[Span, str] | None = None
    body: list[tuple[Span, str]] = []
    for span, text in statements:
        if head and text == "}":
            found.add(_function(*head, body, span, found.flaws, untidy))
            head, body = None, []
        elif head:
            body.append((span, text))
        elif _DEFINE.match(text):
            head = span, text
        else:
            _read_top_level(span, text, found, untidy)
    if head:
        found.add(_function(*head, body, None, found.flaws, untidy))
    return found


def _statements(piece: Piece, source: str) -> Iterator[tuple[Span, str]]:
    """Each statement and its text. LLVM IR is free-form, so one may be wrapped over lines."""
    start = end = 0
    last, in_head, wrapped = "", False, False
    for line in _LINE.finditer(source):
        if not (text := line[1].rstrip()):
            continue
        at = line.start(1)
        if last and _continues(last, text, in_head):
            wrapped = True
        else:
            if last:
                yield from _apart(Span(piece, start, end), source[start:end], wrapped)
            start, in_head, wrapped = at, text.startswith("define"), False
        last, end = text, at + len(text)
        if in_head and "{" in text and _body_start(source[start:end]):
            in_head, last = False, ":"
    if last:
        yield from _apart(Span(piece, start, end), source[start:end], wrapped)


def _continues(last: str, text: str, in_head: bool) -> bool:
    if last[-1] == ":" or last == "}":
        return False
    if last[-1] == "=":
        return not text.startswith("%") and text != "}"
    if _STARTS.match(text):
        return False
    return in_head or last[-1] in ",([" or bool(_GOES_ON.match(text)) or last.endswith(" to")


def _body_start(head: str) -> int | None:
    """One past the `{` that opens a function."""
    name = _DEFINE.match(head)
    for mark, depth in marks(head, name.end()) if name else ():
        if (mark[0], depth) == ("{", 1) and head[mark.start() - 1] != "!":
            return mark.end()
    return None


def _apart(span: Span, text: str, wrapped: bool) -> Iterator[tuple[Span, str]]:
    """A function's head, a label and a closing brace may share a line with an instruction."""
    if wrapped:
        text = blanked(text)
    cut = None
    if text.startswith("define"):
        cut = _body_start(text)
    elif text[0] not in "%!" and (label := _LABEL.match(text)):
        cut = label.end()
    elif text[-1] == "}" and text.startswith(("ret ", "unreachable", "br ")):
        cut = len(text[:-1].rstrip()) if text.count("}") > text.count("{") else None
    yield (Span(span.piece, span.start, span.start + cut), text[:cut]) if cut else (span, text)
    if cut and (rest := text[cut:].lstrip()):
        yield from _apart(Span(span.piece, span.end - len(rest), span.end), rest, False)


def _op(name: str, results: tuple[str, ...], after_name: int, span: Span, text: str) -> LlvmOp:
    op = LlvmOp(name, results, text, after_name, span.piece, span.start, span.end)
    op.instruction = None
    return op


def _read_top_level(span: Span, text: str, found: Statements, untidy: bool) -> None:
    tidy = tidied(text) if untidy or "\n" in text else text
    if named := _DEFINITION.match(tidy):
        name = named[named.lastindex or 0]
        found.aliases.append(Alias(name, tidy[named.end() :].strip(), span))
    elif alias := _ALIAS.match(tidy):
        aliasee = "".join(split(tidy[alias.end() :])[1:2])
        found.aliases.append(Alias("@" + alias[1].strip('"'), aliasee, span))
    elif declared := _DECLARE.match(text):
        found.aliases.append(Alias(f"declare {declared[1]}", text[declared.end() :], span))
    elif variable := _GLOBAL.match(tidy):
        try:
            take_type(tidy[variable.end() : variable.end() + 1000])
            found.add(_op(GLOBAL, (), 0, span, text))
        except ValueError as error:
            found.flaws.append(Flaw(span, str(error)))
    elif text == "define" or text.startswith(("define ", "define\n")):
        found.flaws.append(Flaw(span, "expected a function's name and parameters"))


def _function(
    head: Span,
    text: str,
    body: list[tuple[Span, str]],
    close: Span | None,
    flaws: list[Flaw],
    untidy: bool,
) -> LlvmOp:
    """The entry block has the parameters as its arguments."""
    parameters = _parameters(tidied(text) if untidy or "\n" in text else text)
    blocks = [Block(None, parameters, [])]
    unnamed = False
    for span, line in body:
        if label := line[-1] == ":" and _LABEL.fullmatch(tidied(line) if untidy else line):
            if blocks[0].label is None and not blocks[0].ops:
                blocks.clear()
            blocks.append(Block(f"%{label[1]}", () if blocks else parameters, [], span))
        elif not line.startswith("#dbg_"):
            try:
                op = _instruction(span, line, untidy)
                ops = blocks[-1].ops
                if ops and ops[-1].name in _END_NAMES and op.name != "llvm.uselistorder":
                    blocks.append(
                        Block(None, (), ops := [], Span(span.piece, span.start, span.start))
                    )
                    unnamed = True
                ops.append(op)
                unnamed = unnamed or (not op.results and _has_value(op))
            except ValueError as error:
                flaws.append(Flaw(span, f"cannot read this instruction: {error}"))
    if unnamed:
        _number(blocks)
    if close is None:
        brace = Span(head.piece, head.end - 1, head.end)
        problem = "this '{' is never closed" if text.endswith("{") else "expected '{' after this"
        flaws.append(Flaw(brace, problem))
    function = _op(FUNCTION, (), len("define"), head, text)
    function.regions, function.tails = (tuple(blocks),), (close,) if close else ()
    return function


def _has_value(op: Op) -> bool:
    parts = op.instruction if isinstance(op, LlvmOp) else None
    return bool(parts and parts.opcode not in _VALUELESS and parts.type != "void")


def _number(blocks: list[Block]) -> None:
    """Give each block and result that has no name the number that LLVM gives it."""
    last = -1

    def named(name: str | None) -> str:
        nonlocal last
        name = name or f"%{last + 1}"
        last = int(name[1:]) if name[1:].isdecimal() and len(name) < 12 else last
        return name

    for parameter in blocks[0].arguments:
        named(parameter.name)
    for index, block in enumerate(blocks):
        label = named(block.label)
        if index:
            blocks[index] = Block(label, (), block.ops, block.header)
        for op in block.ops:
            if op.results or _has_value(op):
                op.results = (named(op.results[0] if op.results else None),)


def _instruction(span: Span, text: str, untidy: bool) -> LlvmOp:
    head = _HEAD.match(text)
    if not head:
        raise ValueError("expected an instruction")
    result, opcode = head.groups()
    rest = text[head.end() :]
    if untidy or "\n" in rest:
        result, rest = result and tidied(result), tidied(rest)
    name = _OP_NAMES.get(opcode) or intern(f"llvm.{opcode}")
    op = _op(name, (result,) if result else (), head.end(), span, text)
    op.instruction = read_instruction(opcode, rest)
    return op


def _parameters(text: str) -> tuple[Typed, ...]:
    head = _DEFINE.match(text)
    assert head
    parameters, unnamed = [], 0
    for parameter in split(text[head.end() + 1 : group_end(text, head.end()) - 1]):
        try:
            type, rest = take_type(parameter)
        except ValueError:
            continue
        named = _PARAMETER_NAME.search(rest)
        name = named[0] if named else f"%{unnamed}"
        unnamed += name[1:].isdecimal()
        parameters.append(Typed(name, type, rest.removesuffix(name).strip()))
    return tuple(parameters)
