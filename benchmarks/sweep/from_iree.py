"""Compiles seeded linalg programs with IREE, keeping each kernel at three levels."""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import BIN

CHIPS = ("gfx942", "gfx950", "gfx90a", "gfx1100", "gfx1201")
_LAST_MEMREF_PASS = "iree-codegen-gpu-check-resource-usage"


def _function(inputs: list[str], result: str, body: str) -> str:
    parameters = ", ".join(f"%{name}: {type}" for name, type in zip("abc", inputs, strict=False))
    element = re.findall(r"x(\w\d+)>", result)[0]
    return f"""func.func @main({parameters}) -> {result} {{
  %zero = arith.constant {"0" if element[0] == "i" else "0.0"} : {element}
  %empty = tensor.empty() : {result}
  %filled = linalg.fill ins(%zero : {element}) outs(%empty : {result}) -> {result}
  %result = {body}
  return %result : {result}
}}"""


def _binary(op: str, left: str, right: str, result: str) -> str:
    body = f"{op} ins(%a, %b : {left}, {right}) outs(%filled : {result}) -> {result}"
    return _function([left, right], result, body)


def matmul(rng: random.Random) -> str:
    m, n, k = (rng.choice((64, 96, 128, 200, 256, 512)) for _ in range(3))
    element, total = rng.choice((("f16", "f32"), ("bf16", "f32"), ("f32", "f32"), ("i8", "i32")))
    batch, op = rng.choice((("", "linalg.matmul"), ("4x", "linalg.batch_matmul")))
    shapes = (f"{m}x{k}x{element}", f"{k}x{n}x{element}", f"{m}x{n}x{total}")
    return _binary(op, *(f"tensor<{batch}{shape}>" for shape in shapes))


def convolution(rng: random.Random) -> str:
    side, channels, filters = rng.choice((16, 32)), rng.choice((16, 32)), rng.choice((32, 64))
    return _binary(
        "linalg.conv_2d_nhwc_hwcf",
        f"tensor<1x{side + 2}x{side + 2}x{channels}xf16>",
        f"tensor<3x3x{channels}x{filters}xf16>",
        f"tensor<1x{side}x{side}x{filters}xf32>",
    )


def softmax(rng: random.Random) -> str:
    type = f"tensor<16x{rng.choice((1024, 2048, 4096, 8192))}x{rng.choice(('f16', 'f32'))}>"
    body = f"linalg.softmax dimension(1) ins(%a : {type}) outs(%empty : {type}) -> {type}"
    return _function([type], type, body)


def transpose(rng: random.Random) -> str:
    m, n, element = rng.choice((256, 512)), rng.choice((512, 1024)), rng.choice(("f16", "f32"))
    source, result = f"tensor<{m}x{n}x{element}>", f"tensor<{n}x{m}x{element}>"
    body = f"linalg.transpose ins(%a : {source}) outs(%empty : {result}) permutation = [1, 0]"
    return _function([source], result, body)


PROGRAMS = (matmul, matmul, matmul, matmul, convolution, softmax, transpose)


def produce(folder: Path, seed: int, count: int) -> None:
    for index in range(count):
        name = f"iree{index:03}"
        if not any(folder.glob(f"{name}_*.json")):
            with tempfile.TemporaryDirectory() as scratch:
                rng = random.Random(f"{seed} {name}")
                _compile(folder, name, rng, PROGRAMS[index % len(PROGRAMS)], Path(scratch))


def _compile(folder: Path, name: str, rng: random.Random, program, scratch: Path) -> None:
    chip = rng.choice(CHIPS)
    command = [
        *(BIN / "iree-compile", "-", "--iree-hal-target-device=hip", f"--iree-rocm-target={chip}"),
        *("--compile-to=hal", f"--iree-hal-dump-executable-intermediates-to={scratch}"),
        *(f"--dump-compilation-phases-to={scratch}", "-o", scratch / "out"),
        f"--mlir-print-ir-after={_LAST_MEMREF_PASS}",
        *["--iree-llvmgpu-use-direct-load"] * (chip == "gfx950" and rng.random() < 0.7),
    ]
    done = subprocess.run(command, input=program(rng), capture_output=True, text=True)
    assemblies = list(scratch.glob("*.rocmasm"))
    if done.returncode or len(assemblies) != 1 or done.stderr.count("IR Dump") != 1:
        print(f"IREE gives no single kernel for {name}: {done.stderr[:100]!r}", file=sys.stderr)
        return
    stem = folder / f"{name}_{program.__name__}_{chip}"
    sizes = re.findall(r"\.amdhsa_group_segment_fixed_size (\d+)", assemblies[0].read_text())
    stem.with_suffix(".memref.mlir").write_text(done.stderr)
    shutil.copy(next(scratch.glob("*executable-targets.mlir")), stem.with_suffix(".mlir"))
    shutil.copy(next(scratch.glob("*.optimized.ll")), stem.with_suffix(".ll"))
    shutil.copy(assemblies[0], stem.with_suffix(".s"))
    truth = {"target": chip, "static": int(sizes[0]), "dynamic": 0}
    stem.with_suffix(".json").write_text(json.dumps(truth))
