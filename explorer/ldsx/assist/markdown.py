"""Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ldsx.base.plain import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]|(?<=:)/(?=/)")
_FENCED = re.compile(r"^(`{3,})\w*\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
_INLINE = re.compile(r"\\([^\w\s]|_)|(`+) ?(.+?) ?\2(?!`)|\*+|!\[(?:\\.|[^\]\\])*\]\(data:[^)]*\)")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def code(text: str) -> str:
    text = " ".join(printable(text).split())
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{printable(text)}\n{ticks}"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [heading, ["---"] * len(heading), *rows]
    cells = ((re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def plain_text(markdown: str) -> str:
    """What this module wrote, for a client that shows no Markdown. Tables keep their columns."""
    parts = _FENCED.split(markdown)  # text, then each block's fence, its body and the text after
    return "".join(
        part if at % 3 else "\n\n".join(map(_plain_paragraph, part.split("\n\n")))
        for at, part in enumerate(parts)
        if at % 3 != 1
    )


def _plain_paragraph(text: str) -> str:
    def plain(cell: str) -> str:
        return _INLINE.sub(lambda found: found[1] or found[3] or "", cell)

    if not text.startswith("| "):
        return plain(text)
    heading, _, *lines = text.split("\n")
    rows = [
        [plain(cell.replace("\\|", "|")) for cell in line[2:-2].split(" | ")]
        for line in (heading, *lines)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
