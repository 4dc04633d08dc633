"""`// ldsx: ...` comments, which set options or silence findings."""

from __future__ import annotations

import re
from dataclasses import field, replace

from ldsx.base.errors import LdsxError
from ldsx.base.findings import CODES
from ldsx.base.options import Options, parse_block, parse_grid, parse_value
from ldsx.base.records import record
from ldsx.hardware.targets import find_target
from ldsx.syntax.tree import Tree

_DIRECTIVE = re.compile(r"ldsx:(.*)")
_COMMENT_MARKS = {"mlir": ("//",), "llvm": (";",), "amdgcn": ("//", ";")}
_WORD = re.compile(r"(?P<ignore>ignore\b.*)|assume\b(?P<assumed>.*)|\S+")
_LISTED = re.compile(r"ignore\s*\[([^\]]*)\]")


@record(frozen=False)
class Directives:
    settings: list[tuple[int, Options]] = field(default_factory=list)
    """Each with its comment's offset."""
    ignored: dict[int, set[str]] = field(default_factory=dict)
    """Finding codes by line; `*` is every code."""
    errors: list[tuple[int, str]] = field(default_factory=list)


def read_directives(tree: Tree) -> Directives:
    found = Directives()
    for comment in _DIRECTIVE.finditer(tree.text) if tree.has_directives else ():
        line, column = tree.position(comment.start())
        before = tree.text[comment.start() - min(column - 1, 10_000) : comment.start()].rstrip()
        if not before.endswith(_COMMENT_MARKS[tree.language]):
            continue
        options = Options()
        for word in _WORD.finditer(comment[1]):
            try:
                if word["ignore"]:
                    codes = _ignored_codes(word[0])
                    target = line if before.strip("/; \t") else _next_code_line(tree, line)
                    found.ignored.setdefault(target, set()).update(codes)
                elif word["assumed"] is not None:
                    options = Options(assume=(word["assumed"].strip(),)).over(options)
                else:
                    options = _apply(options, word[0])
            except LdsxError as error:
                found.errors.append((comment.start(1) + word.start(), str(error)))
        if options != Options():
            found.settings.append((comment.start(), options))
    return found


def _ignored_codes(text: str) -> list[str]:
    """A slip in naming a code must not read as a plain `ignore` with a reason after it."""
    if listed := _LISTED.match(text):
        codes = [code.strip() for code in listed[1].split(",")]
        if unknown := [code for code in codes if code not in (*CODES, "*")]:
            raise LdsxError(f"there is no finding '{unknown[0]}'; the codes are {', '.join(CODES)}")
        return codes
    reason = re.sub(r"[\W_]+", "-", text.removeprefix("ignore").lower()).strip("-")
    if named := [code for code in CODES if re.search(rf"\b{code}s?\b", reason)]:
        return named
    if reason and (re.match(r"ignore(?:[^\s:]|\s*\[)", text) or _is_like_a_code(reason)):
        raise LdsxError(
            f"'{text.strip()}' names no finding; write ignore[CODE], as in ignore[race]"
        )
    return ["*"]


def _is_like_a_code(reason: str) -> bool:
    from difflib import get_close_matches

    words = reason.split("-")
    parts = [part for code in CODES for part in code.split("-") if len(part) > 3]
    starts = ("-".join(words[:length]) for length in (1, 2, 3))
    whole = any(get_close_matches(start, CODES, 1, 0.8) for start in starts)
    return whole or bool(len(words) < 3 and get_close_matches(words[-1], parts, 1, 0.75))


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
        "dynamic=BYTES, %NAME=VALUE, assume CONDITION and ignore[CODE]"
    )
