"""What ldsx adds to the compiler and the disassembler, on a HIP source and on a library."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import BIN, Row, llvm_tool, print_rows, run_command

_SOURCE = Path(__file__).parents[1] / "tests/producers/sources/tiled.hip"
_DEVICE = "-x hip --cuda-device-only --offload-arch=gfx942 -nogpuinc -nogpulib -O3 -S -o -"
_OBJECTS = (8, 32)


def _library(folder: Path, count: int) -> Path:
    """Objects one after another, as in a bundle. Each differs, so none is skipped as a copy."""
    assembly = subprocess.check_output([llvm_tool("clang"), *_DEVICE.split(), _SOURCE])
    assembler = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
    texts = (assembly.replace(b"hgemm", b"k%04d" % number) for number in range(count))
    path = folder / f"{count}.co"
    path.write_bytes(b"".join(subprocess.check_output(assembler, input=text) for text in texts))
    return path


def rows() -> Iterator[Row]:
    os.environ["LDSX_CC"], ldsx = llvm_tool("clang"), BIN / "ldsx"
    clang = run_command([llvm_tool("clang"), *_DEVICE.split(), _SOURCE]).seconds
    check = run_command([ldsx, "check", _SOURCE]).seconds
    yield Row("`ldsx check tiled.hip`", check, "s", None, clang, "clang -S")
    search = run_command([ldsx, "check", _SOURCE, "--diff"]).seconds
    yield Row("`ldsx check tiled.hip --diff`: two paddings, confirmed", search, "s", 5)
    with tempfile.TemporaryDirectory() as scratch:
        smaller = None
        for count in _OBJECTS:
            seconds = run_command([ldsx, "check", _library(Path(scratch), count)], 1).seconds
            name = f"`ldsx check`, a bundle of {count} code objects"
            yield Row(name, seconds, "s", smaller and 5, smaller, "a quarter of it")
            smaller = seconds


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows()))
