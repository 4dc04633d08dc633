"""An input's text, and how to tell that its file has changed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ldsx.document import read_text
from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import SUFFIXES, display_name, ir_files_in

Stamp = tuple[int, int, int]

_SLICE = 1 << 20


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)
    path: Path | None = None
    """None for what cannot be read twice, such as standard input."""
    stamp: Stamp | None = None

    @cached_property
    def is_log(self) -> bool:
        return is_pass_log(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text.removeprefix("\ufeff"))


def split_lines(text: str) -> list[str]:
    """Numbered as ldsx's reader numbers them: a form feed ends no line."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [""]
    for start in range(0, len(text), _SLICE):  # one split of a huge text would hold up the keys
        lines[-1:] = (lines[-1] + text[start : start + _SLICE]).split("\n")
    return lines if lines[-1] or len(lines) == 1 else lines[:-1]


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def read_source(file: str) -> Source:
    """Read a file, or standard input for `-`."""
    path = Path(file) if file != "-" and Path(file).is_file() else None
    stamp = stamp_of(path) if path else None  # taken first, so a save meanwhile is seen later
    return Source(display_name(file), read_text(file), path, stamp)


def files_in(folder: Path) -> list[Path]:
    """Its IR files and logs. Dumps are numbered, so 2 comes before 10."""
    files = ir_files_in(folder, (*SUFFIXES, ".log"))
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def moved_line(old: list[str], new: list[str], line: int) -> int:
    """Where a line is after an edit."""
    size = min(len(old), len(new))
    head = next((i for i in range(size) if old[i] != new[i]), size)
    tail = next((i for i in range(size - head) if old[~i] != new[~i]), size - head)
    if line <= head:
        return line
    if line > len(old) - tail:
        return max(1, min(line + len(new) - len(old), len(new)))

    def likeness(at: int) -> tuple[int, int]:
        pairs = ((line - 1 + step, at + step) for step in range(-8, 9))
        same = sum(0 <= a < len(old) and 0 <= b < len(new) and old[a] == new[b] for a, b in pairs)
        return same, -abs(at - line + 1)

    wanted = old[line - 1].strip()
    twins = [at for at in range(head, len(new) - tail) if new[at].strip() == wanted]
    nearest = min(line, max(len(new) - tail, head + 1), len(new))
    return max(twins, key=likeness) + 1 if twins else nearest
