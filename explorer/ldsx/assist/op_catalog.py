"""The ops that the installed compilers know, read from their Python bindings, unloaded."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from textwrap import dedent

from ldsx.toolchain.compilers import package_folder

_OP = re.compile(r'(?:r"""(.*?)"""\s*)?OPERATION_NAME = "([\w.]+)"', re.DOTALL)
_MAX_SUMMARY = 600


@cache
def dialect_files() -> dict[str, Path]:
    """flydsl's, and IREE's for the dialects that flydsl has no bindings for."""
    folders = (
        package_folder("iree", "compiler/dialects"),
        package_folder("flydsl", "_mlir/dialects"),
    )
    files = (file for folder in filter(None, folders) for file in folder.glob("_*_ops_gen.py"))
    named = {file.name[1:].removesuffix("_ops_gen.py"): file for file in files}
    return {name: file for name, file in sorted(named.items()) if "_transform" not in name}


def ops_of(dialect: str) -> dict[str, str]:
    """Each op's name, and the first paragraph of its description."""
    return _read(file) if (file := dialect_files().get(dialect)) else {}


@cache
def _read(file: Path) -> dict[str, str]:
    classes = file.read_text(encoding="utf-8").split("\nclass ")
    found = (_OP.search(text, 0, text.find("\n  def ")) for text in classes[1:])
    ops: dict[str, str] = {}
    for each in filter(None, found):
        ops.setdefault(each[2], _summary(each[1] or ""))
    return ops


def _summary(description: str) -> str:
    first = re.split(r"\n\s*\n|```", dedent(description).strip())[0]
    return (
        "" if len(first) > _MAX_SUMMARY or first.startswith("Example") else " ".join(first.split())
    )
