"""What the runtime does with a code object: find a kernel, decode it, lay out its arguments."""

import functools
import io
import re
import shutil
import struct
import subprocess
import tempfile
from typing import NamedTuple

import msgpack
from elftools.elf.elffile import ELFFile

OBJDUMP = shutil.which("llvm-objdump-22")
MODIFIER = re.compile(r"\b([a-z]\w+):(\[.*?\]|\S+)")
COUNTER = re.compile(r"(\w+cnt)\((\d+)\)")


class Instruction(NamedTuple):
    unit: str  # s, v, ds, global or buffer
    name: str  # the rest of the mnemonic
    operands: list
    modifiers: dict
    size: int


class Descriptor(NamedTuple):
    entry: int
    static_lds: int
    scratch: int
    rsrc2: int  # COMPUTE_PGM_RSRC2
    properties: int  # kernel_code_properties


class LoadedObject:
    def __init__(self, data):
        elf = ELFFile(io.BytesIO(data))
        if elf["e_type"] != "ET_DYN" or elf["e_machine"] != "EM_AMDGPU":
            raise ValueError("not a linked AMDGPU code object")
        self.data = data
        notes = elf.get_section_by_name(".note").iter_notes()
        metadata = msgpack.unpackb(next(n for n in notes if n["n_name"] == "AMDGPU")["n_descdata"])
        self.kernels = {kernel[".name"]: kernel for kernel in metadata["amdhsa.kernels"]}
        self.chip = re.search(r"gfx[\w-]+", metadata["amdhsa.target"])[0]
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        self.symbols = {symbol.name: symbol["st_value"] for symbol in symbols}
        segments = list(elf.iter_segments("PT_LOAD"))
        self.image = bytearray(max(s["p_vaddr"] + s["p_memsz"] for s in segments))
        for s in segments:
            self.image[s["p_vaddr"] : s["p_vaddr"] + s["p_filesz"]] = s.data()

    def descriptor(self, name):
        address = self.symbols[name + ".kd"]
        lds, scratch, entry, *enables = struct.unpack_from("<II8xq28xIH", self.image, address)
        return Descriptor(address + entry, lds, scratch, *enables)

    def explicit_sizes(self, name):
        arguments = self.kernels[name].get(".args", [])
        return [a[".size"] for a in arguments if not a[".value_kind"].startswith("hidden")]

    def kernarg(self, name, values, grid, block, dynamic_lds):
        """The argument segment, from one bytes object per explicit argument."""
        kernel = self.kernels[name]
        hidden = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": dynamic_lds}
        for axis, groups, threads in zip("xyz", grid, block, strict=True):
            hidden |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": threads}
        segment = bytearray(kernel[".kernarg_segment_size"] + 64)  # wide scalar loads overrun
        explicit = iter(values)
        for argument in kernel.get(".args", []):
            kind, offset, size = argument[".value_kind"], argument[".offset"], argument[".size"]
            if kind.startswith("hidden"):
                segment[offset : offset + size] = hidden.get(kind, 0).to_bytes(size, "little")
            else:
                segment[offset : offset + size] = next(explicit)
        return segment

    @functools.cached_property
    def code(self):
        """Instructions by address."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.data)
            file.flush()
            listing = subprocess.check_output([OBJDUMP, "-d", file.name], text=True)
        lines = re.findall(r"^\t(\w+)(.*?)// (\w+):((?: [0-9A-F]{8})+)", listing, re.M)
        return {int(at, 16): decode(mnemonic, rest, words) for mnemonic, rest, at, words in lines}


def decode(mnemonic, rest, words):
    modifiers = dict(MODIFIER.findall(rest) + COUNTER.findall(rest))
    *operands, tail = COUNTER.sub("", MODIFIER.sub("", rest)).split(",")
    last = tail.split()  # the last operand, then flags such as `offen`
    modifiers |= dict.fromkeys(last[1:], "1")
    unit, _, name = re.sub(r"_e(32|64)$", "", mnemonic).partition("_")
    operands = [operand.strip() for operand in operands] + last[:1]
    return Instruction(unit, name, operands, modifiers, 4 * len(words.split()))
