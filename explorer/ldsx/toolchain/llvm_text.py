"""Edits that make LLVM IR fit to give to a compiler."""

from __future__ import annotations

import re

from ldsx.base.edits import Edit
from ldsx.syntax.tree import Tree
from ldsx.toolchain.traced_text import edited

_FIRST_NODE = 900_000_000
"""Metadata may be numbered with gaps, and no module has so many nodes."""
_ATTACHED = re.compile(r"!dbg (![\w]+(?:\([^()]*\))?)")


def with_own_lines(text: str) -> str:
    """With debug info that places each instruction at its own line of this very text."""
    tree, edits, nodes = Tree(text), list[Edit](), list[str]()

    def node(content: str) -> str:
        nodes.append(f"!{_FIRST_NODE + len(nodes)} = {content}\n")
        return nodes[-1].partition(" ")[0]

    file = node('!DIFile(filename: "-", directory: "")')
    unit = node(
        f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, isOptimized: true, "
        "emissionKind: LineTablesOnly)"
    )
    for function in (op for op in tree.walk() if op.is_function and op.regions):
        brace = tree.own_end(function) - 1
        if stated := _ATTACHED.search(text, tree.offset(function), brace):
            scope = stated[1]
        else:
            scope = node(
                f'distinct !DISubprogram(name: "f", file: {file}, unit: {unit}, '
                "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition)"
            )
            edits.append(Edit(brace, brace, f" !dbg {scope} "))
        for op in function.walk():
            start, end = tree.offset(op), tree.own_end(op)
            place = f"!DILocation(line: {tree.line(op)}, scope: {scope})"
            if text.startswith("#dbg", start) or text.find("@llvm.dbg.", start, end) >= 0:
                continue
            if stated := _ATTACHED.search(text, start, end):
                edits.append(Edit(*stated.span(1), place))
            else:
                edits.append(Edit(end, end, f", !dbg {place}"))
    named = [f"!llvm.dbg.cu = !{{{unit}}}\n"]
    if '"Debug Info Version"' not in text:
        version = node('!{i32 2, !"Debug Info Version", i32 3}')
        named.append(f"!llvm.module.flags = !{{{version}}}\n")
    return "".join([edited(text, edits).text, "\n", *named, *nodes])
