"""Verifying only the ops just edited, for a function too long to verify at every key.

Each op goes to the compiler alone, with its operands as arguments. An error that it finds is one
that the whole function has. Finding none clears only those ops, and not their users.
"""

from __future__ import annotations

import re
from dataclasses import replace

from ldsx.compiler.cut import used_aliases
from ldsx.compiler.verify import Verifier
from ldsx.compiler.worker import Job
from ldsx.document import Document
from ldsx.findings import Finding
from ldsx.syntax.names import Name, Names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.syntax.value_types import type_of

_MOST_LINES = 8

_STANDS_ALONE = re.compile(r"(?:arith|math|index|memref|vector|llvm|amdgpu|rocdl)\.")
_NEEDS_COMPANY = re.compile(r"[@^]|#\d|yield|return|unreachable|resume")


def spot_check(
    document: Document, names: Names, verifier: Verifier, job: Job
) -> list[Finding] | None:
    """The first error in the lines that the last edit touched; None if they cannot be judged alone.

    Give it a verifier of its own.
    """
    tree = document.tree
    lines = edited_lines(tree)
    if tree.flaws or tree.is_llvm_ir or len(lines) > _MOST_LINES:
        return None
    ends = (tree.line_start(line) + len(tree.line_text(line).rstrip()) for line in lines)
    judged = True
    for op in dict.fromkeys(op for end in ends for op in tree.ops_at(end)[-1:]):
        if not (head := _function_head(op, names)):
            judged = False
            continue
        line, column = tree.position(tree.offset(op))
        alone = Document(f"{head}\n{' ' * (column - 1)}{op.text}\nreturn\n}}", document.name)
        shift = line - head.count("\n") - 2
        for finding in verifier.verify(alone, job):
            inside = 0 <= finding.line + shift - line <= op.text.count("\n")
            if finding.code == "invalid-ir" and inside and "parent" not in finding.message:
                return [replace(finding, kernel=None, line=finding.line + shift, related=())]
            judged = False
    return [] if judged else None


def edited_lines(tree: Tree) -> range:
    return range(tree.position(tree.change.start)[0], tree.position(tree.change.new_end)[0] + 1)


def _function_head(op: Op, names: Names) -> str | None:
    """The aliases and the signature that the op needs; None if it cannot be judged alone."""
    if op.regions or not _STANDS_ALONE.match(op.name) or _NEEDS_COMPANY.search(op.text):
        return None
    tree, parameters = names.tree, []
    at = tree.offset(op)
    for operand in dict.fromkeys(op.operands):
        definition = names.definition(Name("value", operand, at, at))
        if not (definition and (type := type_of(definition, tree))) or definition.op is op:
            return None
        parameters.append(f"{operand}: {type}")
    head, chunk = f"func.func @alone({', '.join(parameters)}) {{", tree.chunk_at(at)
    needed = used_aliases(f"{head} {op.text}", chunk)
    return "\n".join([*(each.span.text for each in chunk.definitions if each.name in needed), head])
