"""Edits that need only the syntax tree: renaming, and writing an expected error down."""

from __future__ import annotations

import re

from ldsx.base.edits import Edit
from ldsx.base.errors import LdsxError
from ldsx.syntax.names import Name, Names
from ldsx.syntax.tree import Tree

_LOCAL = re.compile(r"\d+|[A-Za-z_$.-][\w$.-]*", re.ASCII)
_LEGAL = {
    "value": _LOCAL,
    "block": _LOCAL,
    "symbol": re.compile(r"[A-Za-z_][\w$.]*", re.ASCII),
    "alias": re.compile(r"[A-Za-z_][\w$]*", re.ASCII),
}
_LLVM_NAME = re.compile(r"[A-Za-z_$.-][\w$.-]*", re.ASCII)  # its numbers must run in order


def renamable(names: Names, offset: int) -> Name | None:
    name = names.at(offset)
    if not name or not names.definition(name):
        return None
    return (
        None
        if names.tree.language == "llvm" and name.kind == "alias" and name.text[0] != "%"
        else name
    )


def rename(names: Names, offset: int, wanted: str) -> list[Edit]:
    """`wanted` may have its sigil or not. Raises LdsxError if it is illegal or taken."""
    tree = names.tree
    if not (name := renamable(names, offset)):
        raise LdsxError("there is no defined name here to rename")
    sigil = name.text[0]
    bare = wanted.strip().removeprefix(sigil)
    if not (_LLVM_NAME if tree.language == "llvm" else _LEGAL[name.kind]).fullmatch(bare):
        raise LdsxError(f"'{wanted}' is not a legal name for this {name.kind}")
    if sigil + bare == name.text:
        return []
    if taken := names.clash(name, sigil + bare):
        raise LdsxError(f"{taken.text} is already in use, on line {tree.position(taken.start)[0]}")

    def spelling(each: Name) -> str:
        first = tree.text[each.start]
        if first == sigil:
            return sigil + bare
        return bare if tree.language == "llvm" else f'"{bare}"'  # a label, or `sym_name = "f"`

    return [Edit(each.start, each.end, spelling(each)) for each in names.references(name)]


def expected_error(tree: Tree, line: int, message: str) -> Edit:
    """Writes a verifier's error above its line, as tests that verify diagnostics want it."""
    text, start = tree.line_text(line), tree.line_start(line)
    indent = text[: len(text) - len(text.lstrip())]
    end = "\r\n" if tree.text.startswith("\r\n", start + len(text)) else "\n"
    said = message.partition("\n")[0].partition("}}")[0].rstrip("}")
    return Edit(start, start, f"{indent}// expected-error @below {{{{{said}}}}}{end}")
