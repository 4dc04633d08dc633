"""Triton's cache: a folder for each compile, with a file for each stage."""

from __future__ import annotations

import json
import math
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ldsx.base.errors import LdsxError
from ldsx.base.options import MAX_THREADS, Options, OwnLaunch
from ldsx.base.tensors import Tensor
from ldsx.document import BOM
from ldsx.hardware.code_objects import read_assembly_metadata
from ldsx.hardware.targets import CHIP_NAMES
from ldsx.producers.captured import Argument, Notes, modified, read_notes
from ldsx.producers.guest.capture_log import files_named_in
from ldsx.producers.triton.modules import SHARED, TritonKernel
from ldsx.syntax.tree import Tree
from ldsx.toolchain.binaries.reading import read_text

STAGES = ("ttgir", "llir", "amdgcn", "hsaco")
_OPTIONS = ("waves_per_eu", "num_stages", "enable_fp_fusion", "allow_flush_denorm", "schedule_hint")
"""Those that steer the lowering. Others name libraries to load, so they are not taken."""
_ONE_COMPILE_NS = 10**9
"""Copying an entry leaves its files' times in any order, but not further apart than this."""
_ELEMENTS = {
    "fp8e4nv": "f8E4M3FN", "fp8e5": "f8E5M2", "fp8e4b8": "f8E4M3FNUZ", "fp8e5b16": "f8E5M2FNUZ",
    "u1": "i1",
}  # fmt: skip
_IN_TITLES = ("arch", "num_warps", "num_stages", "waves_per_eu", "matrix_instr_nonkdim", "kpack")


def cache_folder() -> Path:
    """Where Triton itself puts it."""
    home = Path(os.environ.get("TRITON_HOME") or Path.home())
    return Path(os.environ.get("TRITON_CACHE_DIR") or home / ".triton" / "cache")


class Entry:
    """The files that share one name in one folder. Any but the `.llir` may be missing."""

    def __init__(self, file: Path) -> None:
        self.llir = file.with_suffix(".llir")

    @cached_property
    def files(self) -> dict[str, Path]:
        paths = {stage: self.llir.with_suffix(f".{stage}") for stage in STAGES}
        return {stage: path for stage, path in paths.items() if path.is_file()}

    def text_of(self, stage: str) -> str | None:
        try:
            return read_text(self.files[stage]) if stage in self.files else None
        except LdsxError:
            return None

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        try:
            said = json.loads(self.llir.with_suffix(".json").read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        return said if isinstance(said, dict) else {}

    def _number(self, key: str) -> int | None:
        value = self._metadata.get(key)
        return value if isinstance(value, int) and value >= 0 else None

    @property
    def shared(self) -> int | None:
        return self._number("shared")

    @property
    def release(self) -> str | None:
        return str(self._metadata.get("triton_version") or "") or None

    @cached_property
    def notes(self) -> Notes | None:
        return read_notes(self.llir)

    @property
    def config(self) -> dict[str, object]:
        own = {key: self._metadata[key] for key in _IN_TITLES if key in self._metadata}
        return {**(self.notes.constants if self.notes else {}), **own}

    @cached_property
    def declared(self) -> list[Tensor]:
        """The tensors that its program allocates, with no offsets."""
        tensors = self.kernel.tensors(None, own_lines=False) if self.kernel else ()
        return [each for each in tensors if not each.scratch]

    @cached_property
    def ttgir(self) -> str:
        return self.text_of("ttgir") or ""

    @cached_property
    def sources(self) -> list[str]:
        return files_named_in(self.ttgir)

    @property
    def made(self) -> int:
        return modified(self.llir)

    def is_as_compiled(self, stage: str, text: str) -> bool:
        """The later stages were made from this very text."""
        saved = (self.text_of(stage) or "").removeprefix(BOM)
        later = STAGES[STAGES.index(stage) + 1 :]
        last = max(modified(self.llir.with_suffix(f".{each}")) for each in later)
        is_old = modified(self.llir.with_suffix(f".{stage}")) <= last + _ONE_COMPILE_NS
        return is_old and saved == text.removeprefix(BOM)

    @cached_property
    def kernel(self) -> TritonKernel | None:
        """None if there is no TritonGPU IR that reads."""
        try:
            tree = Tree(self.ttgir)
        except LdsxError:
            return None
        found = [] if tree.flaws else TritonKernel.all_in(tree)
        plain = {key: self._metadata.get(key) for key in _OPTIONS}
        plain = {key: value for key, value in plain.items() if isinstance(value, int | str)}
        return found[0].for_chip(None, plain) if found else None

    @cached_property
    def options(self) -> Options:
        """All but its tensors."""
        chip = str(self._metadata.get("arch") or "")
        chip = re.sub(r"^sm(\d)", r"sm_\1", chip)
        waves, wave = self._number("num_warps"), self._number("warp_size")
        threads = (waves or 0) * (wave or 0)
        name = str(self._metadata.get("name") or self.llir.stem)
        try:
            stated = read_assembly_metadata(self.text_of("amdgcn") or "", name)
        except (KeyError, ValueError):
            stated = None
        return Options(
            chip if chip in CHIP_NAMES else None,
            (threads, 1, 1) if 0 < threads <= MAX_THREADS else None,
            dynamic=self.shared,
            dynamic_source=SHARED,
            registers=stated.vector_registers if stated else None,
        )

    @cached_property
    def launch(self) -> OwnLaunch:
        """Of those that were captured, the one with the largest grid."""
        names = tuple(self.kernel.argument_names.values()) if self.kernel else ()
        code = str(self.files["hsaco"]) if "hsaco" in self.files else None
        own = OwnLaunch(names, code, self.options.target)
        if not (self.notes and self.notes.launches):
            return own
        launch = max(self.notes.launches, key=lambda each: math.prod(each.grid))
        passed = [each.name for each in launch.arguments]
        names = tuple(passed) if len(passed) == len(names) or not names else names
        fills = ((each.name, _fill_of(each)) for each in launch.arguments)
        known = tuple((name, fill) for name, fill in fills if fill)
        return own._replace(
            names=names, grid=launch.grid if min(launch.grid) > 0 else None, fills=known
        )


def _fill_of(argument: Argument) -> str | None:
    """A tensor of wide integers holds indices, which random numbers would send anywhere."""
    if argument.value is not None:
        return str(int(argument.value) if isinstance(argument.value, bool) else argument.value)
    type = argument.type.lstrip("*k")
    element = _ELEMENTS.get(type) or re.sub(r"^u", "ui", type.replace("fp", "f"))
    content = "zeros" if re.fullmatch(r"[iu](?:16|32|64)", type) else "random"
    return f"{content}:{'x'.join(map(str, argument.shape))}x{element}" if argument.shape else None
