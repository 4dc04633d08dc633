"""An input's text, and how to tell that its file has changed."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import display_name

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
        stamp = stamp_of(path)  # taken first, so that a save meanwhile is seen later
        return cls(display_name(file), read_text(file), path, stamp)

    @cached_property
    def is_log(self) -> bool:
        return is_pass_log(self.text)

    def stamp_now(self) -> Stamp | None:
        """It differs from `stamp` once the file has been saved, and is None while it is gone."""
        return stamp_of(self.path)


def stamp_of(path: Path | None) -> Stamp | None:
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)
