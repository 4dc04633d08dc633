"""The folder that `--mlir-print-ir-tree-dir` writes, as the log that it stands for."""

from __future__ import annotations

import re
from pathlib import Path

from ldsx.toolchain.binaries.reading import read_text

# A file has one number for each op around its own: how many dumps that op had by then.
_COUNTS = re.compile(r"((?:\d+_)+).*\.mlir")


def read_dump_tree(folder: Path) -> str | None:
    """Its dumps, in an order in which they could have been made. None for any other folder."""
    turns: dict[Path, list[tuple[str, int]]] = {}
    for file in folder.rglob("*.mlir"):
        if (named := _COUNTS.fullmatch(file.name)) and file.is_file():
            counts = [int(each) for each in named[1].split("_")[:-1]]
            ops = [
                re.sub(r"\d+", lambda n: n[0].zfill(20), op) for op in file.absolute().parent.parts
            ]
            turns[file] = list(zip(ops[-len(counts) :], counts, strict=False))
    dumps = (read_text(file) for file in sorted(turns, key=turns.__getitem__))
    return "\n".join(dump for dump in dumps if "IR Dump " in dump[:200]) or None
