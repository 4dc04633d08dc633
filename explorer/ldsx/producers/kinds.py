"""The table of input kinds. A row's module is imported only for an input of its kind."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldsx.syntax.source import SUFFIXES, ir_files_in

if TYPE_CHECKING:
    from ldsx.producers.builds import Build, Request


class Kind(NamedTuple):
    name: str
    module: str
    """Under `ldsx.producers`. It has `produce(request) -> Sequence[Build]`, and may have
    `stamp(path) -> Hashable`, which changes when the builds do though the file has not."""
    suffixes: tuple[str, ...] = ()
    sign: str = ""
    """A pattern that some line of the text must have."""
    markers: tuple[str, ...] = ()
    """It is a folder, which holds files of one name with each of these endings."""
    is_source: bool = False
    """Its text is not IR, so ldsx reads only what was made of it."""
    runs_compiler: bool = False
    """With the user's flags and headers, so an editor asks for trust first."""

    def produce(self, request: Request) -> Sequence[Build]:
        """With no builds, a text that is IR is read as it stands. Raises with the cause."""
        builds: Sequence[Build] = import_module(f"ldsx.producers.{self.module}").produce(request)
        return builds

    def stamp(self, path: Path) -> object:
        stamp = getattr(import_module(f"ldsx.producers.{self.module}"), "stamp", None)
        return stamp and stamp(path)


_CPP = ".cpp", ".cc", ".cxx", ".cuh", ".h", ".hpp"
MACRO = r"(?m)(?:^|\r)[ \t]*+(?:\.(?:macro|rept|irpc?|if\w*|include)\b|#[ \t]*+(?:include|define) )"
_ENCODED = r"^[ \t]*+\.(?:long|inst)[ \t]+0x[0-9a-fA-F]{8}\b"
_ON_TENSORS = r"\.(?:tensor\.store|store_to_buffer) "
KINDS: tuple[Kind, ...] = (
    Kind("a Triton cache entry", "triton.inputs", markers=(".llir", ".ttgir")),
    Kind("a Triton cache entry", "triton.inputs", markers=(".llir", ".json")),
    Kind("a file of a Triton cache entry", "triton.inputs", (".llir", ".amdgcn")),
    Kind("TritonGPU IR", "triton.inputs", (".ttgir", ".mlir"), r"tt\.func "),
    Kind("Python", "python_files", (".py",), r"@.*\b(?:jit|kernel)\b", is_source=True),
    Kind("HIP", "hip.builds", (".hip", ".cu", ".cl"), is_source=True, runs_compiler=True),
    Kind("HIP", "hip.builds", _CPP, r"\b__global__\b", is_source=True, runs_compiler=True),
    Kind("IREE's dispatches", "iree", (".mlir",), _ON_TENSORS),
    Kind("several code objects", "listings", ("",), r"\A; Code object 1 of "),
    Kind(
        "assembly with macros", "macros", (".s", ".asm", ".amdgcn", ".inc"), f"{MACRO}|{_ENCODED}"
    ),
)
"""The first row that matches is taken."""
_CACHE = Kind("a cache", "caches")


def kind_of(name: str, text: str) -> Kind | None:
    """None for a text that is read as it stands."""
    named = (kind for kind in KINDS if name.lower().endswith(kind.suffixes))
    return next((kind for kind in named if not kind.sign or re.search(kind.sign, text)), None)


def inputs_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files at any depth, but a folder that is one input in place of its own."""
    files = ir_files_in(folder, suffixes)
    whole = set(filter(kind_of_folder, {file.parent for file in files}))
    return list(dict.fromkeys(file.parent if file.parent in whole else file for file in files))


def kind_of_folder(folder: Path) -> Kind | None:
    """None unless it is one input."""
    try:
        names = [each.name for each in folder.iterdir()]
    except OSError:
        return None
    stems = {Path(name).stem for name in names if name.lower().endswith(SUFFIXES)}
    for kind in KINDS if len(stems) == 1 else ():  # with IR of other names, it is only a folder
        if kind.markers and all(f"{min(stems)}{end}" in names for end in kind.markers):
            return kind
    return None


def kind_of_cache(folder: Path) -> Kind | None:
    """For a command that takes one input: a folder of such folders, as Triton's cache is."""
    try:
        return _CACHE if any(map(kind_of_folder, folder.iterdir())) else None
    except OSError:
        return None
