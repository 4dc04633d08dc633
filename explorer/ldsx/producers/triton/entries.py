"""Triton's cache: a folder for each compile, with a file for each stage."""

from __future__ import annotations

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ldsx.base.errors import LdsxError
from ldsx.base.options import MAX_THREADS, Options
from ldsx.hardware.code_objects import read_assembly_metadata
from ldsx.hardware.targets import CHIP_NAMES
from ldsx.producers.captured import Notes, modified, read_notes
from ldsx.producers.guest.capture_log import files_named_in
from ldsx.producers.triton.modules import SHARED, TritonKernel
from ldsx.syntax.tree import Tree
from ldsx.toolchain.binaries.reading import read_text

STAGES = ("ttgir", "llir", "amdgcn", "hsaco")
_OPTIONS = ("waves_per_eu", "num_stages", "enable_fp_fusion", "allow_flush_denorm", "schedule_hint")
"""Those that steer the lowering. Others name libraries to load, so they are not taken."""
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
    def needs_scratch(self) -> bool:
        """Of global memory, which its launcher would allocate."""
        return any(map(self._number, ("global_scratch_size", "profile_scratch_size")))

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
    def ttgir(self) -> str:
        return self.text_of("ttgir") or ""

    @cached_property
    def sources(self) -> list[str]:
        return files_named_in(self.ttgir)

    @property
    def made(self) -> int:
        return modified(self.llir)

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
