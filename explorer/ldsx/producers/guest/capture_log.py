"""What a capture is asked, and what it leaves behind."""

from __future__ import annotations

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

NOTES_SUFFIX = ".ldsx"
_LOCATED = re.compile(r'loc\("((?:[^"\\]|\\.)+)":\d')


def digest(text: str) -> str:
    """Line ends and a byte order mark change no kernel."""
    lines = text.removeprefix("\ufeff").rstrip().replace("\r\n", "\n")
    return hashlib.sha256(lines.encode(errors="replace")).hexdigest()


def files_named_in(mlir: str) -> list[str]:
    """The files of its locations."""

    def unescaped(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex(found[1].decode()) if found[1] else found[2]

    quoted = (each.encode() for each in dict.fromkeys(_LOCATED.findall(mlir)))
    escapes = re.compile(rb"\\(?:([0-9A-Fa-f]{2})|(.))")
    return [os.fsdecode(escapes.sub(unescaped, each)) for each in quoted]


class Log:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self._notes: dict[Path, dict[str, Any]] = {}
        self._digests: dict[str, str] = {}

    def tell(self, **facts: Any) -> None:
        with Path(self.job["events"]).open("a") as events:
            events.write(json.dumps(facts) + "\n")

    def compiled(self, stem: Path, mlir: str, constants: dict[str, str], **facts: Any) -> None:
        """`stem` is an entry's folder and its kernel's name."""
        if stem not in self._notes:
            sources = {f: self._digest(f) for f in files_named_in(mlir) if os.access(f, os.R_OK)}
            self._notes[stem] = {"sources": sources, "constants": constants, "launches": []}
            self._save(stem)
            self.tell(entry=str(stem.parent), kernel=stem.name, constants=constants, **facts)

    def launched(self, stem: Path, launch: dict[str, Any]) -> None:
        if stem in self._notes and launch not in (launches := self._notes[stem]["launches"]):
            if len(launches) < self.job["most_launches"]:
                launches.append(launch)
                self._save(stem)
                self.tell(launched=str(stem.parent), grid=launch["grid"])

    def _digest(self, file: str) -> str:
        if file not in self._digests:
            self._digests[file] = digest(Path(file).read_bytes().decode(errors="replace"))
        return self._digests[file]

    def _save(self, stem: Path) -> None:
        draft = stem.with_name(f"{stem.name}.{os.getpid()}.tmp")
        draft.write_text(json.dumps(self._notes[stem]))
        draft.replace(stem.with_name(stem.name + NOTES_SUFFIX))
