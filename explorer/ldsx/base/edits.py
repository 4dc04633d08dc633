"""Changes to a document's text, and saving them safely."""

from __future__ import annotations

import difflib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.errors import LdsxError, cannot_write

if TYPE_CHECKING:
    from ldsx.document import Document


@dataclass(frozen=True, slots=True)
class Edit:
    """Replaces the characters of `Document.text` from `start` up to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    edits: tuple[Edit, ...]

    def apply(self, text: str) -> str:
        parts, done = [], 0
        for edit in sorted(self.edits, key=lambda each: (each.start, each.end)):
            parts += [text[done : edit.start], edit.text]
            done = edit.end
        return "".join([*parts, text[done:]])

    def moved(self, offset: int) -> int:
        """Where an offset is once the fix is applied."""
        before = (edit for edit in self.edits if edit.end <= offset)
        return offset + sum(len(edit.text) - (edit.end - edit.start) for edit in before)


def unified_diff(name: str, old: str, new: str) -> str:
    """A diff that `patch` and `git apply` take."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(before, after, name, name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def save(path: str | Path, old: Document, new_text: str) -> None:
    """Replace a file atomically, unless it no longer holds the text that `old` was read from."""
    target = Path(path).resolve()  # a symbolic link stays one
    try:
        if target.read_bytes() != old.as_saved(old.text).encode():
            raise LdsxError(f"{path} has changed since ldsx read it, so it is left alone")
        if not os.access(target, os.W_OK):
            raise LdsxError(f"cannot write {path}: it is read-only")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ldsx") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(old.as_saved(new_text).encode())
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from None
