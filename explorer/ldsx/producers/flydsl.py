"""What `ldsx capture` kept of a FlyDSL compile: its LLVM dialect, and its own assembly."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ldsx.base.options import Options
from ldsx.hardware.code_objects import read_assembly_metadata
from ldsx.hardware.targets import CHIP_NAMES
from ldsx.producers.builds import Build, Request
from ldsx.producers.python_builds import PythonBuild

SUFFIX = ".mlir"


class FlyBuild(PythonBuild):
    """On the lines of a Python file that it was compiled from."""

    def __init__(self, path: Path, request: Request) -> None:
        super().__init__(request.name, name=str(path))
        self._path, self.request = path, request
        self.source = Path(request.path or request.name)

    @cached_property
    def siblings(self) -> Mapping[str, Path]:
        paths = {"mlir": self._path.with_suffix(SUFFIX), "amdgcn": self._path.with_suffix(".s")}
        return {language: path for language, path in paths.items() if path.is_file()}

    @cached_property
    def machine_code(self) -> Build | None:
        path = self.siblings.get("amdgcn")
        return FlyBuild(path, self.request) if path and path != self._path else None

    @cached_property
    def options(self) -> Options:
        isa = (self.machine_code or self).text
        chip = re.search(r"\.amdgcn_target .*?(gfx\w+)", isa)
        # Options hold for every kernel of a text, so registers do only where there is one.
        symbols = re.findall(r"^\s*\.amdhsa_kernel (\S+)", isa, re.MULTILINE)
        stated = read_assembly_metadata(isa, symbols[0]) if len(symbols) == 1 else None
        return Options(
            chip[1] if chip and chip[1] in CHIP_NAMES else None,
            registers=stated.vector_registers if stated else None,
        )
