"""Time grows in step with the input, whatever its shape, and input past a limit is refused."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from benchmarks.inputs import generate, generated_file
from benchmarks.measure import BIN, Row, llvm_tool, print_rows, run_command
from ldsx import Document

_TILE = "memref<256xf32, 3>"


def _kernel(body: str, arguments: str = "") -> str:
    return (
        f"gpu.func @k({arguments}) workgroup(%s: {_TILE}) kernel attributes "
        "{known_block_size = array<i32: 256, 1, 1>} {\n%t = gpu.thread_id x\n"
        f"%v = arith.constant 1.0 : f32\n{body}\ngpu.return\n}}\n"
    )


def _lines(template: str) -> Callable[[int], str]:
    return lambda lines: "".join(
        template.replace("N", str(n)).replace("M", str(n + 1)) for n in range(lines)
    )


def _exchange(n: int) -> str:
    return f"""memref.store %v, %s[%t] : {_TILE}
%p{n} = arith.xori %t, %c : index
%w{n} = memref.load %s[%p{n}] : {_TILE}
"""


_WAVE = """%c = arith.constant 64 : index
%f = arith.constant 192 : index
%b = arith.andi %t, %f : index
"""
_GLOBAL = "llvm.mlir.global @gN() {addr_space = 3} : !llvm.array<4 x i8>\n"
_GLOBAL_USE = (
    "%pN = llvm.mlir.addressof @gN : !llvm.ptr<3>\nllvm.store %v, %pN : f32, !llvm.ptr<3>\n"
)
_FETCH = f"""amdgpu.gather_to_lds async %in[%t], %s[%b] : f32, memref<256xf32>, {_TILE}
rocdl.s.barrier
%wN = memref.load %s[%t] : {_TILE}
"""
_GUARDED = """v_cmp_gt_u32 vcc, N, v0
s_and_saveexec_b64 s[4:5], vcc
s_cbranch_execz .LN
ds_write_b32 v1, v0
.LN: s_or_b64 exec, exec, s[4:5]
"""
SHAPES: dict[str, Callable[[int], str]] = {
    "branches in assembly": lambda n: (
        f"k: v_lshlrev_b32 v1, 2, v0\n{_lines(_GUARDED)(n // 4)}s_endpgm\n"
        ".amdhsa_kernel k\n.amdhsa_group_segment_fixed_size 1024\n.end_amdhsa_kernel\n"
    ),
    "many kernels": lambda n: generate(3, n * 3),
    "one kernel": lambda n: generate(3, n * 3, one_kernel=True),
    "ops on one line": lambda n: _kernel(_lines("%aN = arith.addi %t, %t : index ")(n * 3)),
    "one long constant": lambda n: _kernel(
        f"%a = arith.constant dense<[{'1, ' * n * 100}1]> : vector<{n * 100 + 1}xi32>"
    ),
    "one long string": lambda n: _kernel(f'a.b {{data = "{"0123456789" * n * 100}"}}'),
    "chunks": lambda n: _lines(_kernel("") + "// -----\n")(n // 4),
    "aliases": lambda n: _lines('#locN = loc("f":N:1)\n')(n * 3) + _kernel(""),
    "blocks": lambda n: _kernel(
        f"cf.br ^b0\n{_lines('^bN: cf.cond_br %c, ^bM, ^end ')(n)}^b{n}: cf.br ^end\n^end:",
        "%c: i1",
    ),
    "buffers": lambda n: _lines(_GLOBAL)(n // 2) + _kernel(_lines(_GLOBAL_USE)(n // 2)),
    "arguments": lambda n: _kernel("", _lines("%aN: i32, ")(n) + "%z: i32"),
    "a chain of calls": lambda n: (
        _lines("func.func @fN() {\ncall @fM() : () -> ()\nreturn\n}\n")(n)
        + _kernel("func.call @f0() : () -> ()")
    ),
    "a race on every line": lambda n: _kernel(_WAVE + "".join(map(_exchange, range(n // 2)))),
    "loads never waited for": lambda n: _kernel(
        _WAVE + _lines(_FETCH)(n // 2), "%in: memref<256xf32>"
    ),
    "an error on every line": lambda n: _kernel(_lines("%aN = a.b (%t [\n")(n * 3)),
    "a comment on every line": lambda n: _kernel(
        _lines("a.b // ldsx: block=256 ignore[race]\n")(n)
    ),
    "LLVM IR": lambda n: (
        "define amdgpu_kernel void @k(i32 %v0) {\n"
        + _lines("%vM = add i32 %vN, 1\n")(n * 2)
        + "ret void\n}"
    ),
}


def _seconds(text: str) -> float:
    start = time.process_time()
    document = Document(text)
    document.check()
    for kernel in document.kernels:
        document.map(kernel)
    return time.process_time() - start


def _printed(pipeline: str, lines: int) -> str:
    flags = [f"--pass-pipeline=builtin.module({pipeline})", "--mlir-print-ir-after-all"]
    command = [llvm_tool("mlir-opt"), *flags]
    source = generate(1, lines)
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stderr


def _logs() -> dict[str, Iterator[str]]:
    """Endless logs, in parts."""
    cleaning = ",".join(["cse", "canonicalize", "sccp", "lower-affine"] * 8)
    compiled = _printed(f"{cleaning},convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl),cse", 200)
    nested, module = _printed(f"gpu.module(gpu.func({cleaning}))", 200), _printed("cse", 2000)
    from_ci = "".join(
        f"2026-03-01T12:00:00.1234567Z \x1b[2m[rank0]: \x1b[0m{line}\r\n"
        for line in f"\N{ROCKET} compiling\n{compiled}".splitlines()
    )
    return {
        "compiles of one kernel": (compiled for _ in count()),
        "compiles of other kernels": (re.sub(r"kernel(?=\d)", f"k{n}_", compiled) for n in count()),
        "dumps of single functions": (nested.replace("@kernel", f"@kernel{n}_") for n in count()),
        "dumps of one module": (module.replace("(cse)", f"(pass{n})") for n in count()),
        "compiles in a CI log": (from_ci for _ in count()),
    }


def log_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for shape, parts in _logs().items():
            path, usages = Path(scratch, "passes.log"), []
            with path.open("wb") as file:
                for size in (62_500_000, 250_000_000):
                    while file.tell() < size:
                        file.write(next(parts).encode())
                    file.flush()
                    usages.append(run_command([BIN / "ldsx", "check", path], 1))
            small, large = usages
            name = f"`ldsx check`, a 250 MB log of {shape}"
            yield Row(name, large.seconds, "s", 5, small.seconds, "a quarter of it")
            yield Row("Its memory", large.mebibytes, "MiB", 5, small.mebibytes, "a quarter of it")
            yield Row("Its memory", large.mebibytes, "MiB", 1024)


def rows() -> Iterator[Row]:
    # Commands come first, smallest first: a child's peak memory starts from this process's.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "deep.mlir").write_text("a.b {\n" * 5_000_000)
        with (folder / "large.mlir").open("wb") as file:
            file.truncate(1 << 34)
        for name in ("deep", "large"):
            usage = run_command([BIN / "ldsx", "map", folder / f"{name}.mlir"], 1, status=2)
            yield Row(f"Refusing a file that is too {name}", usage.seconds, "s", 1)
            yield Row("Its memory", usage.mebibytes, "MiB", 200)
        medium, huge = (
            run_command([BIN / "ldsx", "map", "--json", generated_file(folder, lines)], 1)
            for lines in (100_000, 1_000_000)
        )
        yield Row(
            "`ldsx map`, a million lines", huge.seconds, "s", 13, medium.seconds, "100,000 lines"
        )
        yield Row("Its memory", huge.mebibytes, "MiB", 11, medium.mebibytes, "100,000 lines")
        (folder / "line.mlir").write_text(SHAPES["one long constant"](35_000))
        yield Row(
            "`ldsx map`, one 10 MB line",
            run_command([BIN / "ldsx", "map", folder / "line.mlir"], 1).seconds,
            "s",
        )
    yield from log_rows()
    _seconds(generate(1, 100))
    for name, make in SHAPES.items():
        small, large = (1000 * _seconds(make(size)) for size in (2_000, 16_000))
        yield Row(f"8 times the input: {name}", large, "ms", 16, small, "the small input")


if __name__ == "__main__":
    raise SystemExit(not print_rows(log_rows() if sys.argv[1:] == ["logs"] else rows()))
