"""`// ldsx: ...` comments, which set options or silence findings."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from ldsx.base.errors import LdsxError
from ldsx.base.findings import CODES
from ldsx.base.options import Options, parse_block, parse_grid, parse_value
from ldsx.hardware.targets import find_target
from ldsx.syntax.tree import Tree

_DIRECTIVE = re.compile(r"ldsx:(.*)")
_WORD = re.compile(r"ignore(?:\[([^\]]*)\])?(?!\S)|\S+")


@dataclass(slots=True)
class Directives:
    settings: list[tuple[int, Options]] = field(default_factory=list)
    """Each with its comment's offset."""
    ignored: dict[int, set[str]] = field(default_factory=dict)
    """Finding codes by line; `*` is every code."""
    errors: list[tuple[int, str]] = field(default_factory=list)


def read_directives(tree: Tree) -> Directives:
    found = Directives()
    for comment in _DIRECTIVE.finditer(tree.text):
        line, column = tree.position(comment.start())
        before = tree.text[comment.start() - min(column - 1, 10_000) : comment.start()].rstrip()
        if not before.endswith(";" if tree.language == "llvm" else "//"):
            continue
        options = Options()
        for word in _WORD.finditer(comment[1]):
            if re.fullmatch(r"ignore(?:\[.*\])?", word[0]):
                target = line if before.strip("/; \t") else _next_code_line(tree, line)
                codes = [code.strip() for code in (word[1] or "*").split(",")]
                for code in (code for code in codes if code not in (*CODES, "*")):
                    message = f"there is no finding '{code}'; the codes are {', '.join(CODES)}"
                    found.errors.append((comment.start(1) + word.start(), message))
                found.ignored.setdefault(target, set()).update(codes)
                break  # the rest is the user's reason
            try:
                options = _apply(options, word[0])
            except LdsxError as error:
                found.errors.append((comment.start(1) + word.start(), str(error)))
        if options != Options():
            found.settings.append((comment.start(), options))
    return found


def _next_code_line(tree: Tree, line: int) -> int:
    while line < tree.line_count and tree.line_text(line).lstrip()[:1] in "/;":
        line += 1
    return line


def _apply(options: Options, word: str) -> Options:
    key, _, value = word.partition("=")
    if key.startswith("%"):
        return replace(options, values=(*options.values, parse_value(word)))
    if key == "target":
        return replace(options, target=find_target(value).name)
    if key == "block":
        return replace(options, block=parse_block(value))
    if key == "grid":
        return replace(options, grid=parse_grid(value))
    if key == "dynamic" and value.isdecimal() and len(value) < 20:
        return replace(options, dynamic=int(value))
    raise LdsxError(
        f"ldsx does not know '{word}'; a comment takes target=CHIP, block=X,Y,Z, grid=X,Y,Z, "
        "dynamic=BYTES, %NAME=VALUE and ignore[CODE]"
    )
