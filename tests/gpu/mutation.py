"""Breaks the waits and barriers of assembly, and asks the interpreter whether that shows."""

import functools
import math
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ldsx.toolchain.linker import find_toolkit
from tests.gpu import interpreter
from tests.support import llvm_tool

BUFFER_BYTES = 4 << 20
SIZE = 512
"""The value of every scalar argument: enough for a pipelined loop to run."""
_COUNT = re.compile(r"(vm|lgkm)cnt\((\d+)\)")
_TARGET = re.compile(r"\bamdgpu\d[\w.]*-amd-amdhsa-unknown-(gfx\w+)")
_TOO_NEW = re.compile(r"^\s*\.(?:cfi_|loc\b|amdgpu_info|end_amdgpu_info).*", re.M)


class Mutant(NamedTuple):
    kind: str
    line: int
    text: str


def mutants(text):
    """Each barrier deleted, each wait deleted, and each count of a wait raised by one."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        changes = []
        if re.match(r"\s*s_barrier\b", line):
            changes.append(("barrier deleted", ""))
        elif re.match(r"\s*s_waitcnt\b", line):
            changes.append(("wait deleted", ""))
            for count in _COUNT.finditer(line):
                looser = f"{line[: count.start(2)]}{int(count[2]) + 1}{line[count.end(2) :]}"
                changes.append(("wait loosened", looser))
        for kind, new in changes:
            yield Mutant(kind, index + 1, "\n".join([*lines[:index], new, *lines[index + 1 :]]))


def assemble(text):
    """A linked code object. What only a newer LLVM writes is respelled or left out."""
    text = _TOO_NEW.sub("", _TARGET.sub(r"amdgcn-amd-amdhsa--\1", text))
    text = text.replace("amdhsa-unknown-gfx", "amdhsa--gfx")
    chip = re.search(r"amdhsa--(gfx\w+)", text)[1]
    with tempfile.TemporaryDirectory() as folder:
        plain, linked = Path(folder, "k.o"), Path(folder, "k.co")
        assembler = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}"]
        subprocess.run(
            [*assembler, "-filetype=obj", "-o", plain],
            input=text.encode(),
            check=True,
            capture_output=True,
        )
        subprocess.run([*find_toolkit().linker, "-shared", plain, "-o", linked], check=True)
        return interpreter.LoadedObject(linked.read_bytes())


@functools.cache
def _noise(seed):
    """Numbers of moderate size, whether read as f16, bf16 or f32."""
    halves = np.random.default_rng(seed).integers(0, 1 << 16, BUFFER_BYTES // 2, "u2")
    return halves & 0x83FF | 0x3C00


def results(loaded, dynamic_lds, schedule, inputs):
    """Every buffer after the first workgroup has run. The first `inputs` of them hold noise."""
    [(name, kernel)] = loaded.kernels.items()
    block = kernel.get(".reqd_workgroup_size", (kernel[".max_flat_workgroup_size"], 1, 1))
    buffers, values = [], []
    for argument in kernel[".args"]:
        if argument[".value_kind"] == "global_buffer":
            is_input = len(buffers) < inputs
            buffers.append(_noise(len(buffers)).copy() if is_input else np.zeros_like(_noise(0)))
            values.append(buffers[-1].ctypes.data.to_bytes(8, "little"))
        elif argument[".value_kind"] == "by_value":
            values.append(SIZE.to_bytes(argument[".size"], "little"))
    allocations = [(buffer.ctypes.data, buffer.nbytes) for buffer in buffers]
    interpreter.launch(
        *(loaded, name, (1, 1, 1), block, dynamic_lds, values, allocations),
        schedule=schedule,
        steps=50_000,
    )
    return buffers


class Oracle:
    """Knows what a kernel computes when nothing is late."""

    def __init__(self, text, dynamic_lds=0, inputs=math.inf):
        self._run = functools.partial(results, dynamic_lds=dynamic_lds, inputs=inputs)
        self._expected = self._run(assemble(text), schedule=interpreter.Schedule(late=()))

    def shows_wrong(self, text):
        """Does some schedule make this version fault, hang or compute something else?"""
        loaded = assemble(text)
        try:
            return not all(
                all(map(np.array_equal, self._run(loaded, schedule=schedule), self._expected))
                for schedule in interpreter.SCHEDULES
            )
        except interpreter.Fault:
            return True
