"""Compiles seeded FlyDSL programs, each in a process of its own: FOLDER SEED INDEX."""

import json
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

CHIPS = ("gfx942", "gfx950", "gfx1201")


def build(rng: random.Random):
    """A rotation through a table of odd size, then a tree sum, in static or dynamic LDS."""
    import flydsl.compiler as flyc
    import flydsl.expr as fx

    threads, static = rng.choice((64, 128, 256, 512)), rng.random() < 0.6
    spare, shift = rng.randrange(40), rng.randrange(1, threads)

    @flyc.kernel(known_block_size=[threads, 1, 1])
    def rotate_and_sum(source: fx.Pointer, result: fx.Pointer, rounds: fx.Int32):
        t = fx.Int32(fx.thread_idx.x)
        arena = fx.SharedAllocator(static=static)
        table = arena.allocate(fx.Array[fx.Float32, threads + spare]).peek()
        sums = arena.allocate(fx.Array[fx.Float32, threads]).peek()
        for turn in range(rounds):
            table[t] = source[turn * threads + t]
            fx.barrier()
            sums[t] = table[(t + shift) % threads]
            fx.barrier()
            for level in fx.range_constexpr(1, threads.bit_length()):
                if t < (threads >> level):
                    sums[t] = sums[t] + sums[t + (threads >> level)]
                fx.barrier()
            if t == 0:
                result[turn] = sums[0]

    @flyc.jit
    def launch(source: fx.Pointer, result: fx.Pointer, rounds: fx.Int32):
        rotate_and_sum(source, result, rounds).launch(grid=(1, 1, 1), block=(threads, 1, 1))

    pointer = flyc.from_c_void_p(fx.Float32, 0)
    launch(pointer, pointer, 4)


def main() -> None:
    folder, name = Path(sys.argv[1]), f"flydsl{int(sys.argv[3]):03}"
    rng = random.Random(f"{sys.argv[2]} {name}")
    chip = rng.choice(CHIPS)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ARCH=chip, COMPILE_ONLY="1", FLYDSL_DUMP_IR="1", FLYDSL_DUMP_DIR=scratch)
        os.environ.update(FLYDSL_RUNTIME_ENABLE_CACHE="0")
        build(rng)
        stem = folder / f"{name}_rotate_{chip}"
        for pattern, suffix in (("*reconcile*.mlir", ".mlir"), ("*.ll", ".ll"), ("*.s", ".s")):
            shutil.copy(max(Path(scratch).rglob(pattern)), stem.with_suffix(suffix))
    static = re.findall(
        r"\.amdhsa_group_segment_fixed_size (\d+)", stem.with_suffix(".s").read_text()
    )
    truth = {"target": chip, "static": int(static[0]), "dynamic": None}
    stem.with_suffix(".json").write_text(json.dumps(truth))


if __name__ == "__main__":
    main()
