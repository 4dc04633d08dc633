"""What the text alone says about the name or op under a cursor."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ldsx.assist import markdown
from ldsx.assist.op_catalog import ops_of
from ldsx.assist.tokens import tokens_in
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.syntax.languages import why_named_as_source
from ldsx.syntax.locations import origin_of
from ldsx.syntax.mlir.value_types import type_of
from ldsx.syntax.name_lookup import names_of
from ldsx.syntax.names import Definition, Name, Names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.syntax.types import in_workgroup_space

if TYPE_CHECKING:  # the server loads this module before it answers `initialize`
    from ldsx.document import Document

_MAX_LINES, _MAX_COLUMNS = 6, 200
_NOT_TRACED = re.compile(r"(?:(?:vector|tensor)<[\dx]*)?(?:b?f\d|tf32)|memref<")
_KERNEL = re.compile(r"(?m)^(?:[ \t]*+@[\w.]*(?:jit|kernel)\b|(?!#).*\b__global__\b)")
_MOVES_DATA = ("access", "buffer_access", "copy", "direct_load", "launch", "call")


@record()
class Description:
    start: int
    end: int
    paragraphs: tuple[str, ...]
    """Markdown."""
    has_more: bool
    """Analysing the kernel may add to it: see `explain`."""
    named_op: Op | None = None
    """The op whose name this is."""


def is_source_name(file: str) -> bool:
    """It is named as Python or C++ is."""
    return why_named_as_source(file) is not None


def op_under(tree: Tree, offset: int) -> Op | None:
    """The op whose own text, and not that of its regions, holds an offset."""
    op = next(reversed(tree.ops_at(offset)), None)
    return op if op and offset <= tree.own_end(op) else None


def describe(names: Names, offset: int) -> Description | None:
    tree, op = names.tree, op_under(names.tree, offset)
    if (name := names.at(offset)) and (definition := names.definition(name)):
        type = type_of(definition, tree)
        paragraphs = (_heading(definition, type, tree), _quoted(definition, tree))
        return Description(name.start, name.end, paragraphs, _has_more(name, type, op, tree))
    line, column = tree.position(offset)
    start = offset - column + 1
    tokens = tokens_in(tree.line_text(line), tree.language)
    token = next((each for each in tokens if each.start < column <= each.end), None)
    if op is None or (token and token.kind == "comment"):
        return None
    if tree.language == "amdgcn" and not op.is_function:  # its operands say no more than it does
        return Description(tree.offset(op), tree.own_end(op), (), True)
    if token is None:
        return Description(offset, offset, (), True)
    low, high = start + token.start, start + token.end
    is_name = (
        token.kind == "op" and high == tree.offset(op) + op.after_name and tree.language == "mlir"
    )
    return (
        Description(low, high, _about_op(op), True, op)
        if is_name
        else Description(low, high, (), True)
    )


def _has_more(name: Name, type: str | None, op: Op | None, tree: Tree) -> bool:
    """Most values of a large kernel are floats, whose hover should not wait for an analysis."""
    from ldsx.ir.decode import meaning_of  # with NumPy, which start-up need not wait for

    if not type or (op and meaning_of(op)[1].opcode in _MOVES_DATA):
        return True
    aliases = tree.chunk_at(name.start).aliases
    return not _NOT_TRACED.match(aliases.expand(type)) or in_workgroup_space(aliases.type(type))


def _heading(definition: Definition, type: str | None, tree: Tree) -> str:
    name, op = definition.name, definition.op
    said = markdown.code(f"{name.text} : {type}" if type else name.text)
    if op and name.kind == "value" and tree.language == "mlir":
        label = definition.block and definition.block.label
        role = "argument" if definition.is_argument else "result"
        said += f", {role} of {markdown.code(label or op.name)}"
    elif op and definition.block:
        label, region = name.text, next(r for r in op.regions if definition.block in r)
        ends = ((block, block.ops[-1]) for block in region if block.ops)
        before = [b.label or "the entry" for b, end in ends if label in dict(end.successors)]
        said += f", reached from {', '.join(map(markdown.code, before[:8]))}" * bool(before)
        said += f" and {len(before) - 8} more" * (len(before) > 8)
    return f"{said}, on line {tree.position(name.start)[0]}"


def _quoted(definition: Definition, tree: Tree) -> str:
    first = last = tree.position(definition.name.start)[0]
    if (op := definition.op) and not definition.block and tree.language == "mlir":
        head = tree.line(op), tree.position(tree.own_end(op))[0]
        if head[0] <= first <= head[1] < head[0] + _MAX_LINES:
            first, last = head
    lines = [tree.line_text(line) for line in range(first, last + 1)]
    indent = min(len(line) - len(line.lstrip()) for line in lines)
    shown = (
        line[indent : indent + _MAX_COLUMNS] + "…" * (len(line) > indent + _MAX_COLUMNS)
        for line in lines
    )
    return markdown.fenced("\n".join(shown), tree.language)


def _about_op(op: Op) -> tuple[str, ...]:
    summary = ops_of(op.name.partition(".")[0]).get(op.name)
    return (markdown.code(op.name), summary) if summary else (markdown.code(op.name),)


def generic_form(names: Names, found: Description, opt: str | None) -> str | None:
    """The described op in generic syntax. It asks a compiler, and raises if there is none."""
    from ldsx.toolchain import lone_op
    from ldsx.toolchain.compilers import find_toolchain

    op = found.named_op
    return lone_op.generic_form(op, names, find_toolchain(opt)) if op else None


def origin(tree: Tree, offset: int) -> Origin | None:
    """Where the op at an offset came from, by its `loc(...)` or `!dbg`."""
    op = op_under(tree, offset)
    return origin_of(op, tree.chunk_at(offset).aliases) if op else None


def definition_at(tree: Tree, offset: int) -> int | None:
    """The offset at which the name at an offset is defined."""
    names = names_of(tree)
    found = (name := names.at(offset)) and names.definition(name)
    return found.name.start if found else None


def kernel_line(source: str) -> int:
    """Where a source's first kernel seems to start, for a note about all of them."""
    found = _KERNEL.search(source)
    return source.count("\n", 0, found.start() if found else 0) + 1


def origin_on(document: Document, line: int) -> Origin | None:
    """Where in the user's own code the op on a line came from."""
    found = document.origin_at(line)
    return found.in_users_code() if found else None
