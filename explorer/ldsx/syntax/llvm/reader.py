"""Reading LLVM IR. Each line becomes its LLVM-dialect twin, so that one analysis serves both."""

from __future__ import annotations

import re

from ldsx.syntax.brackets import STRING, group_end, split
from ldsx.syntax.llvm.instructions import Translator
from ldsx.syntax.llvm.types import NAME, identifier, take_type
from ldsx.syntax.ops import Op, Piece, Span, Typed
from ldsx.syntax.statements import Alias, Close, Flaw, Label, Open, Statements

# A statement is one line, or several for a switch's table.
_STATEMENT = re.compile(
    rf'^[ \t]*+((?:switch [^\n\[]*+\[[^\]]{{0,99999}}+)?(?:[^\n;"]++|{STRING}|")*+)', re.MULTILINE
)
_GLOBAL = re.compile(rf"(@{NAME}) = (.*?)\b(?:global|constant) (.*)")
_TYPE = re.compile(rf"%({NAME}) = type (.*)")
_GROUP = re.compile(r"attributes #(\d+) = (.*)")
_METADATA = re.compile(r"!(\d+) = !(\{[^!]*\})")
_TRIPLE = re.compile(r"target triple = (.*)")
_DEFINE = re.compile(rf"define ([^@]*)(@{NAME})(?=\()")
_LABEL = re.compile(rf"({NAME}):")
_PARAMETER_NAME = re.compile(rf"%({NAME})$")
_HEAD = re.compile(r"(?:(%\S+) = )?([\w.]+)")


def read_llvm_ir(piece: Piece) -> Statements:
    found = Statements([], [], [])
    function: list[Span] = []
    for statement in _STATEMENT.finditer(piece.text):
        text = statement[1].rstrip()
        span = Span(piece, statement.start(1), statement.start(1) + len(text))
        if not text:
            continue
        if function and text == "}":
            _read_function(function, found)
            found.events.append(Close(span, False, None))
            function = []
        elif function or _DEFINE.match(text):
            function.append(span)
        else:
            try:
                _read_top_level(span, found)
            except ValueError as error:
                found.flaws.append(Flaw(span, str(error)))
    if function:
        _read_function(function, found)
    return found


def _op(text: str, span: Span) -> Op:
    head = _HEAD.match(text)
    assert head
    results = (head[1],) if head[1] else ()
    return Op(head[2], results, text, head.end(), span.piece, span.start, span.end)


def _read_top_level(span: Span, found: Statements) -> None:
    text = span.text
    if variable := _GLOBAL.match(text):
        type, rest = take_type(variable[3])
        space = re.search(r"addrspace\((\d+)\)", variable[2])
        attributes = f"addr_space = {space[1] if space else 0}"
        if alignment := re.search(r"\balign (\d+)", rest):
            attributes += f", alignment = {alignment[1]}"
        linkage = "internal" if re.search(r"\b(?:internal|private)\b", variable[2]) else "external"
        value = "" if rest[:1] in ("", ",") else "#llvm.undef"
        twin = f"llvm.mlir.global {linkage} {variable[1]}({value}) {{{attributes}}} : {type}"
        found.add(_op(twin, span))
    elif (named := _TYPE.match(text)) and named[2] != "opaque":
        found.aliases.append(Alias(f"!t.{identifier(named[1])}", take_type(named[2])[0], span))
    elif group := _GROUP.match(text):
        found.aliases.append(Alias(f"#group{group[1]}", group[2], span))
    elif node := _METADATA.match(text):
        found.aliases.append(Alias(f"#node{node[1]}", node[2], span))
    elif triple := _TRIPLE.match(text):
        found.aliases.append(Alias("#triple", triple[1], span))


def _read_function(lines: list[Span], found: Statements) -> None:
    head, *body = lines
    found.events.append(Open(_op(_signature(head.text), head), None))
    blocks: list[tuple[str, Span | None, list[Span]]] = [("", None, [])]
    for span in body:
        if label := _LABEL.fullmatch(span.text):
            if blocks == [("", None, [])]:
                blocks.clear()
            blocks.append((identifier(label[1]), span, []))
        elif not span.text.startswith("#dbg_"):
            blocks[-1][2].append(span)
    translator = Translator([(label, [s.text for s in spans]) for label, _, spans in blocks])
    for number, (name, header, spans) in enumerate(blocks):
        if number and header:
            arguments = tuple(Typed(phi.name, phi.type) for phi in translator.phis[name])
            found.events.append(Label(f"^{name}", arguments, header))
        for span in spans:
            try:
                for twin in translator.translate(span.text, name):
                    found.add(_op(twin, span))
            except (ValueError, IndexError, RecursionError) as error:
                cause = error if isinstance(error, ValueError) else "an operand is missing"
                found.flaws.append(Flaw(span, f"cannot read this instruction: {cause}"))


def _signature(text: str) -> str:
    head = _DEFINE.match(text)
    assert head
    end = group_end(text, head.end())
    parameters, unnamed = [], 0
    for parameter in split(text[head.end() + 1 : end - 1]):
        try:
            type, rest = take_type(parameter)
        except ValueError:
            continue
        named = _PARAMETER_NAME.search(rest)
        name = identifier(named[1]) if named else str(unnamed)
        unnamed += name.isdecimal()
        parameters.append(f"%{name}: {type}")
    rest = text[end:].rstrip("{ ")
    attributes = ["triple = #triple", *(f"group = #group{n}" for n in re.findall(r"#(\d+)", rest))]
    attributes += re.findall(rf"{STRING}={STRING}", rest)
    attributes += [f"{key} = #node{n}" for key, n in re.findall(r"!(reqd\w+) !(\d+)", rest)]
    if re.search(r"\b(?:amdgpu|ptx|spir)_kernel\b", head[1]):
        attributes.append("nvvm.kernel" if "ptx_kernel" in head[1] else "rocdl.kernel")
    if re.search(r"\bnoinline\b", rest):
        attributes.append("no_inline")
    listed = ", ".join(attributes)
    return f"llvm.func {head[2]}({', '.join(parameters)}) attributes {{{listed}}} {{"
