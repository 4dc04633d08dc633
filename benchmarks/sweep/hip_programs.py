"""Compiles seeded variants of the kernels in `programs.hip`, with clang and `llc`."""

import json
import random
import re
import subprocess
from pathlib import Path

from benchmarks.measure import llvm_tool

SOURCE = Path(__file__).with_name("programs.hip")
CHIPS = "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"
_TILED = "transpose", "matmul", "blur"
_CHOICES = {
    "TYPE": ("float", "float", "double", "_Float16", "int", "short"),
    "PAD": (0, 1),
    "ITEMS": (1, 2, 3, 4),
    "RADIUS": (1, 2, 3, 5),
}


def produce(folder: Path, seed: int, count: int) -> None:
    programs = re.findall(r"#ifdef (\w+)", SOURCE.read_text())
    for index in range(count):
        rng, program = random.Random(f"{seed} hip {index}"), programs[index % len(programs)]
        chip = rng.choice(CHIPS)
        stem = folder / f"hip{index:03}_{program}_{chip}"
        if not stem.with_suffix(".json").exists():
            _compile(stem, program, chip, rng)


def _compile(stem: Path, program: str, chip: str, rng: random.Random) -> None:
    if program in _TILED:
        block = rng.choice(((8, 8), (16, 4), (16, 16), (32, 4), (32, 8), (32, 32), (24, 4)))
    else:
        block = rng.choice((64, 128, 256, 512)), 1
    defined = {name: rng.choice(values) for name, values in _CHOICES.items()}
    defined |= {"X": block[0], "Y": block[1], program: 1}
    flags = [rng.choice(("-O1", "-O2", "-O3", "-O3")), *(f"-D{k}={v}" for k, v in defined.items())]
    flags += ["--cuda-device-only", f"--offload-arch={chip}", "-nogpuinc", "-nogpulib"]
    ir, assembly = stem.with_suffix(".ll"), stem.with_suffix(".s")
    subprocess.run([llvm_tool("clang"), SOURCE, *flags, "-S", "-emit-llvm", "-o", ir], check=True)
    subprocess.run([llvm_tool("llc"), "-O3", f"-mcpu={chip}", ir, "-o", assembly], check=True)
    static = re.findall(r"\.amdhsa_group_segment_fixed_size (\d+)", assembly.read_text())
    truth = {"target": chip, "block": [*block, 1], "static": int(static[0]), "dynamic": None}
    stem.with_suffix(".json").write_text(json.dumps(truth))
