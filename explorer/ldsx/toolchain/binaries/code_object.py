"""What a code object says of itself, short of its instructions."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgpack
from elftools.elf.elffile import ELFFile

from ldsx.base.errors import LdsxError
from ldsx.syntax.amdgcn.metadata import chip_of_target

_EXECUTABLE, _METADATA_NOTE = 4, 32
_CHIPS_BEFORE_VERSION_4 = {
    0x2C: "gfx900", 0x2F: "gfx906", 0x30: "gfx908", 0x3F: "gfx90a", 0x33: "gfx1010",
    0x36: "gfx1030", 0x41: "gfx1100", 0x4C: "gfx942", 0x4F: "gfx950", 0x48: "gfx1200",
    0x4E: "gfx1201", 0x49: "gfx1250",
}  # fmt: skip
"""By `EF_AMDGPU_MACH`, for an object whose metadata names no target."""


@dataclass(frozen=True, slots=True)
class CodeObject:
    data: bytes = field(repr=False)
    target: str | None
    """As in `amdgcn-amd-amdhsa--gfx942:xnack-`."""
    metadata: dict[str, Any] = field(repr=False)
    descriptors: tuple[str, ...]
    """The symbols of its kernel descriptors."""
    code_bytes: int
    has_lines: bool

    @property
    def chip(self) -> str | None:
        return self.target and chip_of_target(self.target)

    @property
    def kernels(self) -> list[str]:
        return [each.removesuffix(".kd") for each in self.descriptors]

    @property
    def has_only_wide_waves(self) -> bool:
        """On a chip whose usual wave has 32 lanes."""
        sizes = {each.get(".wavefront_size") for each in self.metadata.get("amdhsa.kernels", ())}
        return sizes == {64} and (self.chip or "").startswith("gfx1")

    def metadata_lines(self) -> Iterator[str]:
        """As the compiler prints it."""
        yield from (".amdgpu_metadata", "---", *_yaml(self.metadata), "...", ".end_amdgpu_metadata")


def read_code_object(data: bytes) -> CodeObject:
    try:
        elf = ELFFile(io.BytesIO(data))
        sections = list(elf.iter_sections())
        notes = [n for s in sections if s["sh_type"] == "SHT_NOTE" for n in s.iter_notes()]
        metadata: dict[str, Any] = {}
        for note in notes:
            if note["n_name"] == "AMDGPU" and note["n_type"] == _METADATA_NOTE:
                _merge(metadata, msgpack.unpackb(note["n_descdata"]))
        # Searching the names is far quicker than decoding each symbol.
        names = b"".join(s.data() for s in sections if s.name in (".strtab", ".dynstr"))
        code_bytes = sum(s["sh_size"] for s in sections if s["sh_flags"] & _EXECUTABLE)
    except Exception as error:  # the two libraries raise many kinds
        raise LdsxError(f"a code object is damaged: {error or type(error).__name__}") from None
    chip = _CHIPS_BEFORE_VERSION_4.get(elf["e_flags"] & 0xFF)
    target = metadata.get("amdhsa.target") or (chip and f"amdgcn-amd-amdhsa--{chip}")
    symbols = (each.decode(errors="replace") for each in names.split(b"\0"))
    descriptors = tuple(dict.fromkeys(each for each in symbols if each.endswith(".kd")))
    has_lines = any(each.name == ".debug_line" for each in sections)
    return CodeObject(data, target and str(target), metadata, descriptors, code_bytes, has_lines)


def _merge(metadata: dict[str, Any], more: dict[str, Any]) -> None:
    """An object that was linked from several has a note from each."""
    kernels = [*metadata.get("amdhsa.kernels", ()), *more.get("amdhsa.kernels", ())]
    metadata |= more | {"amdhsa.kernels": kernels}


def _yaml(value: object) -> list[str]:
    lines: list[str] = []
    if isinstance(value, dict) and value:
        for key, each in value.items():
            inner = _yaml(each)
            is_nested = isinstance(each, dict | list) and each
            lines += (
                [f"{key}:", *(f"  {e}" for e in inner)] if is_nested else [f"{key}: {inner[0]}"]
            )
    elif isinstance(value, list) and value:
        for first, *rest in map(_yaml, value):
            lines += f"- {first}", *(f"  {each}" for each in rest)
    elif isinstance(value, bool | int | dict | list):
        lines.append(json.dumps(value))
    elif re.fullmatch(r"[A-Za-z_][\w.$-]*", text := " ".join(str(value).splitlines())):
        lines.append(text)
    else:
        lines.append("'" + text.replace("'", "''") + "'")
    return lines
