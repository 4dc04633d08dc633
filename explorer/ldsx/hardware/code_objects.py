"""What a code object says about one of its kernels."""

from __future__ import annotations

import io
import math
import re
from dataclasses import dataclass
from typing import Any

from ldsx.base.errors import RejectedError
from ldsx.base.options import MAX_THREADS
from ldsx.syntax.types import align_up

_PTX_VARIABLE = r"(?:\.align (\d+) )?\.[a-z](\d+)[^,;\[)]*?(?:\[(\d+)\])?\s*(?:[,;]|$)"


@dataclass(frozen=True, slots=True)
class Metadata:
    """Register counts are None for PTX, whose registers the driver allocates."""

    argument_sizes: tuple[int, ...]
    """The bytes of each argument that a launch must give."""
    static_bytes: int
    max_threads: int
    required_block: tuple[int, ...] | None
    vector_registers: int | None = None
    """Per lane, accumulation registers included."""
    accumulation_registers: int | None = None
    scalar_registers: int | None = None
    vector_spills: int | None = None
    scalar_spills: int | None = None
    scratch_bytes: int | None = None
    wave: int | None = None

    @property
    def spills(self) -> int | None:
        if self.vector_registers is None or self.scalar_registers is None:
            return None
        return (self.vector_spills or 0) + (self.scalar_spills or 0)


def read_metadata(code: bytes, symbol: str) -> Metadata:
    read = _read_elf if code.startswith(b"\x7fELF") else _read_ptx
    metadata = read(code, symbol)
    if metadata is None:
        raise RejectedError(f"the compiled code holds no kernel named '{symbol}'")
    return metadata


def read_assembly_metadata(isa: str, symbol: str) -> Metadata | None:
    """The same, from the YAML that LLVM prints at the end of AMD assembly. None if it has none."""
    from ldsx.syntax.amdgcn.metadata import kernels_in, read_yaml

    start = isa.find("amdhsa.kernels:")
    if start < 0:
        return None
    end = isa.find(".end_amdgpu_metadata", start)
    return _of_kernel(
        list(kernels_in(read_yaml(isa[start : end if end > 0 else None])).values()), symbol
    )


def _read_elf(code: bytes, symbol: str) -> Metadata | None:
    import msgpack
    from elftools.elf.elffile import ELFFile

    sections = ELFFile(io.BytesIO(code)).iter_sections("SHT_NOTE")
    notes = [n for section in sections for n in section.iter_notes() if n["n_name"] == "AMDGPU"]
    kernels = [k for note in notes for k in msgpack.unpackb(note["n_descdata"])["amdhsa.kernels"]]
    return _of_kernel(kernels, symbol)


def _of_kernel(kernels: list[dict[str, Any]], symbol: str) -> Metadata | None:
    kernel = next((each for each in kernels if each[".symbol"] == f"{symbol}.kd"), None)
    if kernel is None:
        return None
    # The runtime fills the hidden arguments.
    explicit = [a for a in kernel.get(".args", []) if not a[".value_kind"].startswith("hidden_")]
    return Metadata(
        argument_sizes=tuple(argument[".size"] for argument in explicit),
        static_bytes=kernel[".group_segment_fixed_size"],
        max_threads=kernel[".max_flat_workgroup_size"],
        required_block=tuple(kernel.get(".reqd_workgroup_size", ())) or None,
        vector_registers=kernel[".vgpr_count"],
        accumulation_registers=kernel.get(".agpr_count"),
        scalar_registers=kernel[".sgpr_count"],
        vector_spills=kernel.get(".vgpr_spill_count"),
        scalar_spills=kernel.get(".sgpr_spill_count"),
        scratch_bytes=kernel[".private_segment_fixed_size"],
        wave=kernel[".wavefront_size"],
    )


def _read_ptx(code: bytes, symbol: str) -> Metadata | None:
    text = re.sub(r"//.*", "", code.decode(errors="replace"))
    entry = re.search(rf"\.entry\s+{re.escape(symbol)}\s*\(([^)]*)\)([^{{]*)", text)
    if entry is None:
        return None

    def sizes(directive: str) -> tuple[int, ...] | None:
        found = re.search(rf"\.{directive}\s+([\d, ]+)", entry[2])
        return found and (*map(int, found[1].split(",")), 1, 1)[:3]

    # ptxas decides the layout, so this total is a prediction.
    static = 0
    for align, bits, count in re.findall(rf"(?<!\.extern )\.shared {_PTX_VARIABLE}", text):
        static = align_up(static, int(align or 1)) + int(bits) // 8 * int(count or 1)
    for align in re.findall(r"\.extern \.shared \.align (\d+)", text):
        static = align_up(static, int(align))
    parameters = re.findall(rf"\.param {_PTX_VARIABLE}", entry[1].strip())
    return Metadata(
        argument_sizes=tuple(int(bits) // 8 * int(count or 1) for _, bits, count in parameters),
        static_bytes=static,
        max_threads=math.prod(sizes("maxntid") or [MAX_THREADS]),
        required_block=sizes("reqntid"),
    )
