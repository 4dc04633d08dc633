"""Where a run's buffers are saved."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from ldsx.base.outputs import ARRAY, make_folder, require_replaceable, write_output
from ldsx.gpu.fills import parse_fill
from ldsx.gpu.runner.job import output_name


class SaveFolder:
    """It is made before the launch, so that a refusal costs no run and writes nothing."""

    def __init__(self, folder: Path, buffers: Iterable[str], fills: Mapping[str, str]) -> None:
        parsed = {name: parse_fill(text) for name, text in fills.items()}
        self._inputs = {name: Path(f.source) for name, f in parsed.items() if f.kind == "file"}
        self._folder = folder
        self._paths: dict[str, Path] = {}
        make_folder(folder)
        for name in buffers:
            path = folder / output_name(name)
            while path in self._paths.values() or self._inputs_at(path):
                path = path.with_suffix(".out.npy")
            require_replaceable(path, ARRAY)
            self._paths[name] = path

    def save(self, name: str, written: bool, data: bytes) -> Path:
        """An unchanged buffer that was read from its own place here is saved already."""
        own = self._folder / output_name(name)
        if not written and name in self._inputs_at(own):
            return own
        write_output(self._paths[name], data, ARRAY)
        return self._paths[name]

    def _inputs_at(self, path: Path) -> list[str]:
        return [
            name for name, read in self._inputs.items() if path.exists() and path.samefile(read)
        ]
