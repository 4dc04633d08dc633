"""Valid, varied gpu-dialect MLIR of any length; the same seed gives the same text."""

from __future__ import annotations

import random
from dataclasses import dataclass
from pathlib import Path

WORKGROUP = "#gpu.address_space<workgroup>"
GLOBAL = "memref<65536xf32>"
DYNAMIC = f"memref<?xi8, {WORKGROUP}>"
CONSTANTS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Tile:
    """A workgroup buffer with one row per thread."""

    name: str
    rows: int
    columns: int
    padding: int

    @property
    def type(self) -> str:
        return f"memref<{self.rows}x{self.columns + self.padding}xf32, {WORKGROUP}>"

    @property
    def size(self) -> int:
        return 4 * self.rows * (self.columns + self.padding)


def phase(rng: random.Random, n: int, tile: Tile, unrolled: bool) -> list[str]:
    """Fill each thread's row, synchronise, then fold another thread's row into %acc{n+1}."""
    column = f"%c{rng.randrange(3)}" if unrolled else f"%i{n}"
    fill = [
        f"%row{n} = arith.muli %tid, %c{tile.columns} : index",
        f"%at{n} = arith.addi %row{n}, {column} : index",
        f"%in{n} = memref.load %src[%at{n}] : {GLOBAL}",
        f"memref.store %in{n}, {tile.name}[%tid, {column}] : {tile.type}",
    ]
    fold = [f"%x{n}_0 = memref.load {tile.name}[%peer{n}, {column}] : {tile.type}"]
    steps = rng.randint(1, 4)
    for step in range(steps):
        op = rng.choice(("addf", "mulf", "subf", "maximumf"))
        fold.append(f"%x{n}_{step + 1} = arith.{op} %x{n}_{step}, %scale : f32")
    if unrolled:
        fold.append(f"%acc{n + 1} = arith.addf %acc{n}, %x{n}_{steps} : f32")
    else:
        loop = f"scf.for {column} = %c0 to %c{tile.columns} step %c1"
        fold += [f"%sum{n} = arith.addf %it{n}, %x{n}_{steps} : f32", f"scf.yield %sum{n} : f32"]
        fill = [f"{loop} {{", *indent(fill), "}"]
        head = f"%acc{n + 1} = {loop} iter_args(%it{n} = %acc{n}) -> (f32) {{"
        fold = [head, *indent(fold), "}"]
    peer = f"%peer{n} = arith.xori %tid, %c{rng.choice((1, 2, 4, 8, 16, 32))} : index"
    return [*fill, "gpu.barrier", peer, *fold, "gpu.barrier"]


def kernel(
    rng: random.Random, name: str, lines: int, unrolled: bool
) -> tuple[list[str], list[str]]:
    """Return one kernel and the host function that launches it."""
    threads = rng.choice((64, 128, 256))
    names = [f"%lds{i}" for i in range(rng.randint(1, 3))] + ["%view"]
    tiles = [Tile(each, threads, rng.choice((4, 8)), rng.randrange(2)) for each in names]
    *static, view = tiles
    buffers = ", ".join(
        f"{tile.name} : {tile.type} {{llvm.align = {rng.choice((4, 16, 64))} : i64}}"
        for tile in static
    )
    body = [f"%c{value} = arith.constant {value} : index" for value in CONSTANTS]
    body += [
        "%acc0 = arith.constant 0.0 : f32",
        f"%scale = arith.constant {rng.uniform(0.5, 2):.4f} : f32",
        "%tid = gpu.thread_id x",
        f"%dynamic = gpu.dynamic_shared_memory : {DYNAMIC}",
        f"%view = memref.view %dynamic[%c0][] : {DYNAMIC} to {view.type}",
    ]
    n = 0
    while n == 0 or len(body) < lines:
        body += phase(rng, n, rng.choice(tiles), unrolled)
        n += 1
    body += [f"memref.store %acc{n}, %dst[%tid] : {GLOBAL}", "gpu.return"]
    signature = f"(%src: {GLOBAL}, %dst: {GLOBAL})"
    device = [
        f"gpu.func @{name}{signature}",
        f"    workgroup({buffers})",
        f"    kernel attributes {{known_block_size = array<i32: {threads}, 1, 1>}} {{",
        *indent(body),
        "}",
    ]
    host = [
        f"func.func @launch_{name}{signature} {{",
        "  %one = arith.constant 1 : index",
        f"  %threads = arith.constant {threads} : index",
        f"  %bytes = arith.constant {view.size} : i32",
        f"  gpu.launch_func @kernels::@{name} blocks in (%one, %one, %one)",
        "      threads in (%threads, %one, %one) dynamic_shared_memory_size %bytes",
        f"      args(%src : {GLOBAL}, %dst : {GLOBAL})",
        "  return",
        "}",
    ]
    return device, host


def indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def generate(seed: int, lines: int, one_kernel: bool = False) -> str:
    rng = random.Random(seed)
    devices: list[str] = []
    hosts: list[str] = []
    count = 0
    while count == 0 or (not one_kernel and len(devices) + len(hosts) < lines - 50):
        length = lines - 20 if one_kernel else rng.randint(50, 110)
        device, host = kernel(rng, f"kernel{count}", length, one_kernel)
        devices += device
        hosts += host
        count += 1
    body = ["gpu.module @kernels {", *indent(devices), "}", *hosts]
    return "\n".join(["module attributes {gpu.container_module} {", *indent(body), "}", ""])


def generated_file(folder: Path, lines: int, one_kernel: bool = False, seed: int = 1) -> Path:
    path = folder / f"{'one' if one_kernel else 'many'}_{lines}_{seed}.mlir"
    path.write_text(generate(seed, lines, one_kernel))
    return path
