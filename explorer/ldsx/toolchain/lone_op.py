"""Giving one op to the compiler by itself, in a function that takes its operands."""

from __future__ import annotations

import re

from ldsx.syntax.mlir.value_types import type_of
from ldsx.syntax.names import Name, Names
from ldsx.syntax.ops import Op
from ldsx.syntax.references import aliases_needed
from ldsx.syntax.tree import Tree
from ldsx.toolchain.compilers import CompileRequest, Toolchain
from ldsx.toolchain.traced_text import without_locations

_STANDS_ALONE = re.compile(r"(?:arith|math|index|memref|vector|llvm|amdgpu|rocdl|affine)\.")
_NEEDS_COMPANY = re.compile(r"[@^]|#\d")
_TERMINATOR = re.compile(r"yield|return|unreachable|resume")


def function_head(op: Op, names: Names) -> str | None:
    """The aliases and the signature that the op needs; None if it cannot be judged alone."""
    if op.regions or not _STANDS_ALONE.match(op.name) or _TERMINATOR.search(op.name):
        return None
    if _NEEDS_COMPANY.search(op.text):
        return None
    tree, parameters = names.tree, []
    at = tree.offset(op)
    for operand in dict.fromkeys(op.operands):
        definition = names.definition(Name("value", operand, at, at))
        if not (definition and (type := type_of(definition, tree))) or definition.op is op:
            return None
        parameters.append(f"{operand}: {type}")
    head, chunk = f"func.func @alone({', '.join(parameters)}) {{", tree.chunk_at(at)
    needed = aliases_needed(f"{head} {op.text}", chunk.aliases.values.get)
    return "\n".join([*(each.span.text for each in chunk.definitions if each.name in needed), head])


def generic_form(op: Op, names: Names, toolchain: Toolchain) -> str | None:
    """The op as the compiler prints it in generic syntax, with the file's names."""
    if names.tree.language == "llvm" or not (head := function_head(op, names)):
        return None
    text = without_locations(f"{head}\n{op.text}\nreturn\n}}")
    outcome = toolchain.run(CompileRequest(text, form="generic"))
    if outcome.errors:
        return None
    (chunk,) = Tree(outcome.output).chunks
    printed = next((each for each in chunk.ops[0].walk() if each.name == op.name), None)
    if printed is None:
        return None
    own = {f"%arg{n}": operand for n, operand in enumerate(dict.fromkeys(op.operands))}
    body = re.sub(r"%arg\d+", lambda found: own.get(found[0], found[0]), printed.body)
    results = op.text[: op.after_name].partition("=")[0].strip() + " = " if op.results else ""
    return f'{results}"{op.name}"{chunk.aliases.expand(body).strip()}'
