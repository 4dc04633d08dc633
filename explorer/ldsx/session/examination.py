"""What this installation has: the GPU layer's parts, and the producers' compilers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ldsx.gpu.doctor import Component, Examination, examine
from ldsx.gpu.settings import RunSettings
from ldsx.producers.captured import folders_in
from ldsx.producers.triton.compiler import tritons, warm_triton, why_no_triton
from ldsx.producers.triton.entries import cache_folder


def examine_all(settings: RunSettings) -> Examination:
    warm_triton()
    found = examine(settings)
    return replace(found, parts=(*found.parts, *_triton_parts()))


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
