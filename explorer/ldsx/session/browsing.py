"""Opening an input as a text to read."""

from __future__ import annotations

from pathlib import Path

from ldsx.session.inputs import Input
from ldsx.session.session import Session
from ldsx.syntax import source


def to_browse(file: str | Path, target: str | None = None, kernel: str | None = None) -> Input:
    """A file; or of a folder that is one input, the text that is nearest to the user's source."""
    found = Input.read(file, target, kernel)
    builds = Session(found).builds if found.folder_kind else ()
    return Input.read(builds[0].siblings.get("ttgir") or builds[0].file) if builds else found


def is_binary(path: Path) -> bool:
    """What ldsx shows of it is a listing, which no editor could change."""
    try:
        with path.open("rb") as file:
            start = file.read(source.LONGEST_MAGIC)
    except OSError:
        return False
    return (
        start.startswith(source.HOLDS_CODE)
        or start.startswith(source.BITCODE)
        or start.startswith(source.BYTECODE)
    )
