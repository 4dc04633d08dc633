"""Compiles seeded Triton programs. Run by a Python that has Triton: FOLDER SEED COUNT."""

import json
import random
import sys
from pathlib import Path

import triton
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget

from benchmarks.sweep.triton_programs import PROGRAMS

CHIPS = ("gfx942", "gfx950", "gfx950", "gfx90a", "gfx1100", "gfx1201", "gfx1250")


def compile_one(folder: Path, name: str, rng: random.Random, program) -> None:
    chip, element = rng.choice(CHIPS), rng.choice(("fp16", "fp16", "bf16", "fp32"))
    sizes = {"BM": (32, 64, 128), "BN": (16, 32, 64, 128), "BK": (16, 32, 64)}
    tiles = {key: rng.choice(sizes[key]) for key in sizes if key in program.arg_names}
    types = {
        argument: f"*{element}"
        if argument in "abc"
        else "constexpr"
        if argument in tiles
        else "i32"
        for argument in program.arg_names
    }
    hints = {
        (index,): [["tt.divisibility", 16], *[["tt.pointer_range", 32]] * (type[0] == "*")]
        for index, type in enumerate(types.values())
        if type != "constexpr"
    }
    options = {"num_warps": rng.choice((2, 4, 4, 8)), "num_stages": rng.choice((1, 2, 2, 3, 4))}
    wave = 64 if chip.startswith("gfx9") else 32
    # Triton keeps no copy of the LLVM dialect, so take it as it is handed to LLVM.
    dialect, translate = [], llvm.to_module
    llvm.to_module = lambda module, context: (
        dialect.append(str(module)) or translate(module, context)
    )
    try:
        source = triton.compiler.ASTSource(program, types, tiles, hints)
        compiled = triton.compile(source, GPUTarget("hip", chip, wave), options)
    finally:
        llvm.to_module = translate
    stem = f"{name}_{program.__name__}_{chip}"
    (folder / f"{stem}.mlir").write_text(dialect[0])
    (folder / f"{stem}.ll").write_text(compiled.asm["llir"])
    (folder / f"{stem}.s").write_text(compiled.asm["amdgcn"])
    truth = {"target": chip, "static": 0, "dynamic": compiled.metadata.shared}
    (folder / f"{stem}.json").write_text(json.dumps(truth | tiles | options))


def main() -> None:
    folder, seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    triton.knobs.compilation.always_compile = True
    for index in range(count):
        name = f"triton{index:03}"
        if not any(folder.glob(f"{name}_*.json")):
            try:
                rng = random.Random(f"{seed} {name}")
                compile_one(folder, name, rng, PROGRAMS[index % len(PROGRAMS)])
            except (triton.CompilationError, RuntimeError) as error:
                print(f"Triton rejects {name}: {str(error).splitlines()[-1]}", file=sys.stderr)


if __name__ == "__main__":
    main()
