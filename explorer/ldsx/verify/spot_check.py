"""Verifying only the ops just edited, for a function too long to verify at every key.

Each op goes to the compiler alone, with its operands as arguments. An error that it finds is one
that the whole function has. Finding none clears only those ops, and not their users.
"""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.cancel import CancelToken
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.syntax.names import Names
from ldsx.syntax.tree import Tree
from ldsx.toolchain.lone_op import function_head
from ldsx.verify.verifier import Verifier

_MOST_LINES = 8


def spot_check(
    document: Document, names: Names, verifier: Verifier, token: CancelToken
) -> list[Finding] | None:
    """The first error in the lines that the last edit touched; None if they cannot be judged alone.

    Give it a verifier of its own.
    """
    tree = document.tree
    lines = edited_lines(tree)
    if tree.flaws or tree.language != "mlir" or len(lines) > _MOST_LINES:
        return None
    ends = (tree.line_start(line) + len(tree.line_text(line).rstrip()) for line in lines)
    judged = True
    for op in dict.fromkeys(op for end in ends for op in tree.ops_at(end)[-1:]):
        if not (head := function_head(op, names)):
            judged = False
            continue
        line, column = tree.position(tree.offset(op))
        alone = Document(f"{head}\n{' ' * (column - 1)}{op.text}\nreturn\n}}", document.name)
        shift = line - head.count("\n") - 2
        for finding in verifier.verify(alone, token):
            inside = 0 <= finding.line + shift - line <= op.text.count("\n")
            if finding.code == "invalid-ir" and inside and "parent" not in finding.message:
                return [replace(finding, kernel=None, line=finding.line + shift, related=())]
            judged = False
    return [] if judged else None


def edited_lines(tree: Tree) -> range:
    return range(tree.position(tree.change.start)[0], tree.position(tree.change.new_end)[0] + 1)
