"""An input's text, and how to tell that its file has changed."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ldsx.producers.kinds import KINDS, Kind, inputs_in, kind_of, kind_of_cache, kind_of_folder
from ldsx.syntax.changes import change_between
from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import SUFFIXES, display_name, read_bytes

Stamp = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    text: str = field(repr=False)
    path: Path | None = None
    """None for what cannot be read twice, such as standard input."""
    stamp: Stamp | None = None
    folder_kind: Kind | None = None

    @classmethod
    def read(cls, file: str | Path, target: str | None = None, kernel: str | None = None) -> Input:
        """Read a file, or standard input for `-`, or open a folder that is one input.

        Of a library, only the code objects that are for `target` and have `kernel` are read.
        """
        from ldsx.toolchain.binaries.reading import read_text

        if file != "-" and (kind := kind_of_folder(Path(file)) or kind_of_cache(Path(file))):
            return cls(str(file), "", Path(file), _stamp_of(Path(file)), folder_kind=kind)
        path = Path(file) if file != "-" and os.path.isfile(file) else None  # noqa: PTH113
        stamp = _stamp_of(path)  # taken first, so that a save meanwhile is seen later
        if cls.may_be_compiled(str(file)):  # a compiler takes any bytes in a comment
            return cls(str(file), read_bytes(file).decode(errors="replace"), path, stamp)
        return cls(display_name(file), read_text(file, target, kernel), path, stamp)

    @staticmethod
    def may_be_compiled(name: str) -> bool:
        """By its name, it is a source for the user's compiler."""
        return any(kind.runs_compiler and name.lower().endswith(kind.suffixes) for kind in KINDS)

    @staticmethod
    def files_in(folder: Path) -> list[Path]:
        """Its IR files and logs. Dumps are numbered, so 2 comes before 10."""
        files = inputs_in(folder, (*SUFFIXES, ".log"))
        return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))

    @cached_property
    def is_log(self) -> bool:
        return not self.is_source and is_pass_log(self.text)

    @cached_property
    def kind(self) -> Kind | None:
        """None for a text that is read as it stands."""
        return self.folder_kind or kind_of(self.name, self.text)

    def follow(self, earlier: Input) -> None:
        """Learn its `kind` from an edit. Searching all of a long text would slow every key."""
        was_plain = vars(earlier).get("kind", True) is None
        if was_plain and earlier.name == self.name and not self.folder_kind:
            edited = change_between(earlier.text, self.text).lines_in(self.text)
            if not kind_of(self.name, edited):
                vars(self)["kind"] = None

    @property
    def is_source(self) -> bool:
        """It has no IR of its own: only what a producer makes of it is read."""
        return bool(self.folder_kind or (self.kind and self.kind.is_source))

    def stamp_now(self) -> Stamp | None:
        """It differs from `stamp` once the file has been saved, and is None while it is gone."""
        return _stamp_of(self.path)


def _stamp_of(path: Path | None) -> Stamp | None:
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)
