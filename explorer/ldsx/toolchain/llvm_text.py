"""Edits that make LLVM IR fit to give to a compiler."""

from __future__ import annotations

import re

from ldsx.base.edits import Edit
from ldsx.syntax.tree import Tree
from ldsx.toolchain.traced_text import edited

_FIRST_NODE = 900_000_000
"""Metadata may be numbered with gaps, and no module has so many nodes."""
_DEBUG_INFO = re.compile(
    r",? !dbg !\w+(?:\([^()]*\))?|^[ \t]*(?:#dbg_|.*call void @llvm\.dbg\.).*|^!llvm\.dbg\.cu = .*",
    re.MULTILINE,
)
_LOCATION = re.compile(r"^(!\d+ = )(?:distinct )?!DILocation\(.*", re.MULTILINE)


def with_own_lines(text: str) -> str:
    """With debug info that places each instruction at its own line of this very text.

    Its own goes, since a compiler that finds any of it invalid drops all. Loops keep their hints.
    """
    text = _LOCATION.sub(r'\1!{!"ldsx.location"}', _DEBUG_INFO.sub("", text))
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
        scope = node(
            f'distinct !DISubprogram(name: "f", file: {file}, unit: {unit}, '
            "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition)"
        )
        edits.append(Edit(brace, brace, f" !dbg {scope} "))
        for op in function.walk():
            place = f", !dbg !DILocation(line: {tree.line(op)}, scope: {scope})"
            edits.append(Edit(tree.own_end(op), tree.own_end(op), place))
    named = [f"!llvm.dbg.cu = !{{{unit}}}\n"]
    if '"Debug Info Version"' not in text:
        version = node('!{i32 2, !"Debug Info Version", i32 3}')
        named.append(f"!llvm.module.flags = !{{{version}}}\n")
    return "".join([edited(text, edits).text, "\n", *named, *nodes])
