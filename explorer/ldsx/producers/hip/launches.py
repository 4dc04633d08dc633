"""The launches in a source's host code, read from the LLVM IR that clang makes of `<<<...>>>`."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import NamedTuple

from ldsx.base.options import MAX_THREADS, Dim3, Options
from ldsx.syntax import brackets

_PUSH = re.compile(r"@(?:__(?:hip|cuda)PushCallConfiguration|cudaConfigureCall)\((.*)")
_LAUNCH = re.compile(
    r'@(?:hipLaunchKernel|cudaLaunch\w*)\(ptr [^@,]*@"?([\w$.]+)|@"?([\w$.]*__device_stub__[\w$.]+)'
)
_STUB = re.compile(r"(\d+)?__device_stub__")
_EDGE = re.compile(r'(?:br i1 \S+,|br|to) label %("[^"]+"|[\w$.-]+)')
_LABEL = re.compile(r'(?m)^("[^"]+"|[\w$.-]+):')
_FARTHEST = 16
"""How many blocks after its configuration a launch is looked for."""


class _Launch(NamedTuple):
    grid: Dim3 | None
    block: Dim3 | None
    dynamic: int | None


def launches_in(host_ir: str) -> dict[str, Options]:
    """By kernel: the largest block and grid, and the dynamic size if each launch's is constant."""
    found: dict[str, list[_Launch]] = defaultdict(list)
    for function in host_ir.split("\ndefine ")[1:]:
        function = function.partition("\n}")[0]
        pushes = list(_PUSH.finditer(function))
        labels = {each[1]: each.end() for each in _LABEL.finditer(function)} if pushes else {}
        for push in pushes:
            if kernel := _launched(function, push.end(), labels):
                found[kernel].append(_sizes(push[1]))
    return {kernel: _options(launches) for kernel, launches in found.items()}


def _launched(function: str, start: int, labels: dict[str, int]) -> str | None:
    """A configuration that succeeds takes the first edge of its branch, to the launch."""
    for _ in range(_FARTHEST):
        end = _LABEL.search(function, start)
        block = function[start : end.start() if end else None]
        if launch := _LAUNCH.search(block):
            return _STUB.sub(_without_stub, launch[1] or launch[2])
        edge = _EDGE.search(block)
        if _PUSH.search(block) or not edge or edge[1] not in labels:
            return None
        start = labels[edge[1]]
    return None


def _without_stub(found: re.Match[str]) -> str:
    return str(int(found[1]) - len("__device_stub__")) if found[1] else ""


def _sizes(arguments: str) -> _Launch:
    """On x86-64 a `dim3` is passed as x and y in one integer, and then z."""
    words = [each.split()[-1] for each in brackets.split(arguments) if each.strip()][:5]
    if not arguments.startswith("i64") or len(words) < 5:
        return _Launch(None, None, None)
    numbers = [int(each) if each.isdecimal() else None for each in words]

    def dim3(xy: int | None, z: int | None) -> Dim3 | None:
        sizes = (xy & 0xFFFFFFFF, xy >> 32, z) if xy and z else None
        return sizes if sizes and all(sizes) else None

    return _Launch(dim3(*numbers[:2]), dim3(*numbers[2:4]), numbers[4])


def _options(launches: list[_Launch]) -> Options:
    blocks = [e.block for e in launches if e.block and math.prod(e.block) <= MAX_THREADS]
    block = max(blocks, key=math.prod) if len(blocks) == len(launches) else None
    # A size that goes with another block says nothing about this one.
    alike = [each for each in launches if block in (None, each.block)]
    grids, sizes = [e.grid for e in alike if e.grid], [e.dynamic for e in alike]
    grid = max(grids, key=math.prod) if len(grids) == len(alike) else None
    dynamic = None if None in sizes else min(e or 0 for e in sizes)
    return Options(None, block, grid, dynamic, dynamic_source="launch")
