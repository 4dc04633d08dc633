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
from ldsx.syntax.amdgcn.metadata import chip_of_target, kernels_in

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

    def metadata_lines(self) -> Iterator[str]:
        """As the assembler takes it, with a line for each argument."""
        yield from (".amdgpu_metadata", "---")
        for key, value in self.metadata.items():
            if key != "amdhsa.kernels":
                yield f"{key}: {_flow(value)}"
                continue
            yield f"{key}:"
            for kernel in kernels_in(self.metadata).values():
                for position, (name, said) in enumerate(kernel.items()):
                    start = f"  {' ' if position else '-'} {name}:"
                    if name == ".args" and isinstance(said, list) and said:
                        yield from (start, *(f"      - {_flow(each)}" for each in said))
                    else:
                        yield f"{start} {_flow(said)}"
        yield from ("...", ".end_amdgpu_metadata")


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


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, bool | int):
        return json.dumps(value)
    text = " ".join(str(value).splitlines())
    return text if re.fullmatch(r"[A-Za-z_][\w.$-]*", text) else "'" + text.replace("'", "''") + "'"
