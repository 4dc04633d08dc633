"""An input's text, and how to tell that its file has changed."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import SUFFIXES, display_name, ir_files_in

Stamp = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    text: str = field(repr=False)
    path: Path | None = None
    """None for what cannot be read twice, such as standard input."""
    stamp: Stamp | None = None

    @classmethod
    def read(cls, file: str | Path) -> Input:
        """Read a file, or standard input for `-`."""
        from ldsx.document import read_text

        path = Path(file) if file != "-" and os.path.isfile(file) else None  # noqa: PTH113
        stamp = _stamp_of(path)  # taken first, so that a save meanwhile is seen later
        return cls(display_name(file), read_text(file), path, stamp)

    @staticmethod
    def files_in(folder: Path) -> list[Path]:
        """Its IR files and logs. Dumps are numbered, so 2 comes before 10."""
        files = ir_files_in(folder, (*SUFFIXES, ".log"))
        return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))

    @cached_property
    def is_log(self) -> bool:
        return is_pass_log(self.text)

    def stamp_now(self) -> Stamp | None:
        """It differs from `stamp` once the file has been saved, and is None while it is gone."""
        return _stamp_of(self.path)


def _stamp_of(path: Path | None) -> Stamp | None:
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)
