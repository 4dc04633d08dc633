"""A Python file's kernels, from what Triton and FlyDSL have compiled of it. It is never run."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ldsx.base.errors import LdsxError
from ldsx.base.findings import KernelVerdict
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.producers.builds import Build, Request
from ldsx.producers.captured import (
    flydsl_cache,
    folders_in,
    modified,
    read_notes,
    titles,
    why_stale,
)
from ldsx.producers.flydsl import SUFFIX, FlyBuild
from ldsx.producers.guest.capture_log import files_named_in
from ldsx.producers.python_builds import PythonBuild
from ldsx.producers.triton.compiler import warm_triton
from ldsx.producers.triton.entries import Entry, cache_folder
from ldsx.producers.triton.entry_builds import EntryBuild, SourceBuild

B = TypeVar("B", bound=Build)

_SHORT_KEY = 6


@record(eq=False)
class _Compile:
    ir: Path
    """The stage that names its sources."""
    stale: str | None

    @property
    def name(self) -> str:
        return self.ir.stem


def stamp(_: Path) -> object:
    """Any compile, of any file, changes it."""
    folders = [*folders_in(cache_folder()), *folders_in(flydsl_cache())]
    return len(folders), max(map(modified, folders), default=0)


def produce(request: Request) -> Sequence[Build]:
    path = request.path or Path(request.name)
    by_name: dict[str, list[_Compile]] = defaultdict(list)
    for each in sorted(_compiles_of(path, request.text), key=lambda each: modified(each.ir)):
        by_name[each.name].append(each)
    builds: list[Build] = []
    for name, compiles in by_name.items():
        if fresh := [each.ir for each in compiles if not each.stale]:
            builds += _builds(fresh, request)
        elif defined := re.search(rf"^[ \t]*def {re.escape(name)}\b", request.text, re.MULTILINE):
            line = request.text.count("\n", 0, defined.start()) + 1
            builds.append(_stale(compiles[-1], request, line))
    if by_name and not builds:  # its kernels have other names now, or only their helpers are here
        builds = [_stale(compiles[-1], request, 1) for compiles in by_name.values()]
    if not builds:
        raise LdsxError(
            f"{request.name}: nothing in {cache_folder()} was compiled from this file, which ldsx "
            f"never runs by itself: run `ldsx capture {shlex.quote(request.name)} --target CHIP`, "
            "or capture the script that launches its kernels"
        )
    peers = [each for each in builds if isinstance(each, SourceBuild)]
    for peer in peers:
        peer.peers = peers
    for build in (each for each in builds if isinstance(each, PythonBuild)):
        build.is_alone = len(by_name) == 1
    if (chip := request.options.target) and (chips := {e.options.target for e in builds} - {None}):
        if chip not in chips:
            raise LdsxError(
                f"{request.name} was compiled for {', '.join(sorted(map(str, chips)))}: "
                f"run `ldsx capture {shlex.quote(request.name)} --target {chip}` first"
            )
        builds = [each for each in builds if each.options.target in (chip, None)]
    return builds


def _compiles_of(path: Path, text: str) -> Iterator[_Compile]:
    sign = path.resolve().name.encode() if path.name.isascii() and not path.is_symlink() else b""
    for cache, suffix, last in (
        (cache_folder(), ".ttgir", ".llir"),
        (flydsl_cache(), SUFFIX, SUFFIX),
    ):
        for ir in (each for folder in folders_in(cache) for each in folder.glob(f"*{suffix}")):
            try:
                data = ir.read_bytes()
            except OSError:
                continue
            sources = files_named_in(data.decode(errors="replace")) if sign in data else []
            own = {each: text for each in sources if Origin(each, 0, 0).is_in(path)}
            if own and (made := ir.with_suffix(last)).is_file():
                yield _Compile(ir, why_stale(made, sources, read_notes(made), own))


def _builds(files: list[Path], request: Request) -> Sequence[Build]:
    """The compiles of one kernel."""
    if files[0].suffix == SUFFIX:
        flies = [FlyBuild(each, request) for each in files if each.suffix == SUFFIX]
        return _titled(flies, [lambda each: {"arch": each.options.target}])
    warm_triton()
    builds = [SourceBuild(Entry(e), request, request.name) for e in files if e.suffix != SUFFIX]
    return title_entries([*builds])


def title_entries(builds: list[EntryBuild]) -> list[EntryBuild]:
    """Name the compiles of one kernel by what differs."""
    return _titled(builds, [_config, _shapes, _layouts])


def _config(build: EntryBuild) -> Mapping[str, object]:
    return build.entry.config


def _shapes(build: EntryBuild) -> Mapping[str, object]:
    return {each.label: "×".join(map(str, each.shape)) for each in build.entry.declared}


def _layouts(build: EntryBuild) -> Mapping[str, object]:
    return {each.label: each.layout for each in build.entry.declared}


def _titled(builds: list[B], facts: list[Callable[[B], Mapping[str, object]]]) -> list[B]:
    """By the first kinds of facts that tell them apart, or else by their folders."""
    for fact in [*facts, lambda each: {"entry": Path(each.name).parent.name[:_SHORT_KEY]}]:
        alike = defaultdict[str | None, list[B]](list)
        for build in builds:
            alike[build.title].append(build)
        for group in (each for each in alike.values() if len(each) > 1):
            for build, title in zip(group, titles(list(map(fact, group))), strict=True):
                build.title = " ".join(filter(None, (build.title, title))) or None
    return builds


def _stale(compiled: _Compile, request: Request, line: int) -> Build:
    """Its lines may have moved or changed, so nothing of it is shown on them."""
    assert compiled.stale
    build = Build(request.name, "")
    reasons = (compiled.stale,)
    build.stale = compiled.stale
    build.unchecked = (
        KernelVerdict(compiled.name, request.name, line, "incomplete", (), reasons, False),
    )
    return build
