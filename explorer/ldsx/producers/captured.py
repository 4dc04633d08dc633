"""What a capture left beside a compile, and whether that compile is still its source's."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ldsx.base.options import Dim3
from ldsx.base.records import record
from ldsx.producers.guest.capture_log import NOTES_SUFFIX, digest

_LONGEST_IN_TITLE = 32


@record()
class Argument:
    name: str
    type: str
    """As Triton spells it, such as `*fp16`."""
    value: int | float | None
    shape: tuple[int, ...] | None


@record()
class Launch:
    grid: Dim3
    arguments: tuple[Argument, ...]


@record(eq=False)
class Notes:
    sources: Mapping[str, str]
    """The digest of each file, by its path."""
    constants: Mapping[str, str]
    launches: tuple[Launch, ...]


def flydsl_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ldsx") / "flydsl"


def modified(path: Path) -> int:
    """0 for what is not there."""
    try:
        return path.stat().st_mtime_ns
    except (OSError, ValueError):
        return 0


def folders_in(cache: Path) -> list[Path]:
    try:
        return [Path(each) for each in os.scandir(cache) if each.is_dir()]
    except OSError:
        return []


def read_notes(compiled: Path) -> Notes | None:
    """None if there are none, they are damaged, or the file was compiled again since."""
    path = compiled.with_suffix(NOTES_SUFFIX)
    try:
        said = json.loads(path.read_bytes())
        constants = {str(name): str(value) for name, value in said["constants"].items()}
        return Notes(dict(said["sources"]), constants, tuple(map(_launch, said["launches"])))
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _launch(said: dict[str, Any]) -> Launch:
    x, y, z = map(int, said["grid"])
    arguments = (
        Argument(
            str(each["name"]),
            str(each["type"]),
            value if isinstance(value := each.get("value"), int | float) else None,
            tuple(map(int, each["shape"])) if "shape" in each else None,
        )
        for each in said["arguments"]
    )
    return Launch((x, y, z), tuple(arguments))


def why_stale(
    compiled: Path, sources: Iterable[str], notes: Notes | None, edited: Mapping[str, str]
) -> str | None:
    """A captured compile knows its sources' text. Of any other, only the age is known.

    `edited` has the text of files that an editor holds, by their path in `sources`.
    """
    made = modified(compiled)
    is_captured = notes and modified(compiled.with_suffix(NOTES_SUFFIX)) >= made
    for file in sources:
        path = Path(file)
        try:
            if not (path.is_absolute() and path.is_file()):
                continue
            saved = digest(path.read_bytes().decode(errors="replace"))
        except (OSError, ValueError):
            continue
        now = digest(edited[file]) if file in edited else saved
        if notes and is_captured and file in notes.sources:
            has_changed = notes.sources[file] != now
        else:
            has_changed = now != saved or modified(path) > made
        if has_changed:
            return (
                f"stale: {path.name} has changed since this was compiled; "
                "run `ldsx capture` on its script again"
            )
    return None


def titles(configs: Sequence[Mapping[str, object]]) -> list[str | None]:
    """For the compiles of one kernel, what tells each from the others."""
    names = dict.fromkeys(name for config in configs for name in config)
    varied = [name for name in names if len({str(each.get(name)) for each in configs}) > 1]
    short = [n for n in varied if all(len(str(e.get(n))) <= _LONGEST_IN_TITLE for e in configs)]
    return [
        " ".join(f"{name}={config[name]}" for name in short if name in config) or None
        for config in configs
    ]
