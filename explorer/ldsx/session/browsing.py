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


def listing_of(folder: Path) -> dict[Path, tuple[str, str]]:
    """A name and a detail for each input. Cache entries come last, by kernel and config."""
    from ldsx.producers.captured import titles
    from ldsx.producers.triton.entries import Entry

    listed, compiles = {}, dict[str, list[Entry]]()
    for file in Input.files_in(folder):
        if llir := None if file.suffix else next(file.glob("*.llir"), None):
            compiles.setdefault(llir.stem, []).append(Entry(llir))
        else:
            listed[file] = str(file.relative_to(folder)), ""
    for name, entries in sorted(compiles.items()):
        titled = zip(entries, titles([each.config for each in entries]), strict=True)
        for entry, title in sorted(titled, key=lambda each: each[1] or ""):
            own = entry.llir.parent
            listed[own] = f"{name} {title or ''}".strip(), own.name[:8]
    return listed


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
