"""What this installation has: the GPU layer's parts, and the producers' compilers."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace

from ldsx.gpu.doctor import Component, Examination, examine
from ldsx.gpu.settings import RunSettings
from ldsx.producers.captured import folders_in
from ldsx.producers.triton.compiler import tritons, warm_triton, why_no_triton
from ldsx.producers.triton.entries import cache_folder
from ldsx.toolchain.binaries.programs import llvm_programs

_LLVM_PROGRAMS = {"clang": "HIP sources", "llvm-objdump": "code objects", "llvm-mc": "macros"}


def examine_all(settings: RunSettings) -> Examination:
    warm_triton()
    found = examine(settings)
    return replace(found, parts=(*found.parts, *_triton_parts(), *_llvm_parts()))


def _llvm_parts() -> Iterator[Component]:
    for name, use in _LLVM_PROGRAMS.items():
        named = [os.environ.get("LDSX_CC", "")] if name == "clang" else []
        found = next(filter(None, map(shutil.which, [*named, *llvm_programs(name)])), None)
        yield Component(name, bool(found), found or f"not found, so {use} cannot be read")


def _triton_parts() -> Iterator[Component]:
    """The first is the one that is used, unless only a later one can read a file."""
    found = list(tritons())
    for at, each in enumerate(found):
        where = f"{each.version}, in {each.python.program} ({each.python.found_by})"
        yield Component("another Triton" if at else "Triton", True, where)
    if not found:
        yield Component("Triton", False, why_no_triton())
    cache = cache_folder()
    entries = sum(any(each.glob("*.llir")) for each in folders_in(cache))
    held = f"{entries} {'entry' if entries == 1 else 'entries'}" if entries else "no entries yet"
    yield Component("Triton's cache", bool(entries), f"{cache}: {held}")
