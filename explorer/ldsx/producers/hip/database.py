"""Include paths and defines from `compile_commands.json`. Nothing else in it is used."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ldsx.syntax.limits import MAX_BYTES

_NAME = "compile_commands.json"
_FLAG = re.compile(r"(?s)(-I|-isystem|-iquote|-idirafter|-D|-U)(.*)")


def flags_for(file: Path) -> tuple[list[str], str | None]:
    """From the nearest database above it that lists it; and what was wrong with any nearer one."""
    real, fault = os.path.realpath(file), None
    for folder in Path(os.path.abspath(file)).parents:  # noqa: PTH100 (links are not followed)
        for database in (folder / _NAME, folder / "build" / _NAME):
            try:
                if not database.is_file() or database.stat().st_size > MAX_BYTES:
                    continue
                for entry in json.loads(database.read_bytes()):
                    if Path(entry["file"]).name == Path(real).name or file.is_symlink():
                        within = database.parent / entry.get("directory", "")
                        if os.path.realpath(within / entry["file"]) == real:
                            return list(_kept(entry, within)), fault
            except (OSError, ValueError, TypeError, KeyError, RecursionError):
                fault = fault or f"{database} cannot be read, so its flags are not used"
    return [], fault


def _kept(entry: dict[str, Any], folder: Path) -> Iterator[str]:
    """A value never starts with `@`, which would have clang read more flags from a file."""
    words = iter(entry.get("arguments") or shlex.split(entry["command"]))
    for word in words:
        if word.startswith("-X") or word == "-mllvm":  # the next word is another program's
            next(words, None)
        elif (flag := _FLAG.match(word)) and "\0" not in (value := flag[2] or next(words, "")):
            if flag[1] not in ("-D", "-U"):
                yield from (flag[1], str(folder / value))
            elif re.match(r"[A-Za-z_]", value):
                yield flag[1] + value
