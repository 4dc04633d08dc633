"""Random programs that store to LDS, each written in C and in Python, which gives the answers."""

import random
import subprocess

import numpy as np

from ldsx import Document, Options
from ldsx.trace.events import Access
from tests.support import llvm_tool

WORDS = 1024
BLOCK = (24, 4, 1)
"""Its last wave is a partial one, at 64 lanes."""
ARGUMENTS = {"n": 37, "m": 5}

_PRELUDE = f"""
typedef unsigned u32;
typedef unsigned long u64;
typedef volatile __attribute__((address_space(3))) u32 Word;
static Word lds[{WORDS}] __attribute__((loader_uninitialized));
#define KERNEL __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, 256)))
#define X __builtin_amdgcn_workitem_id_x()
#define Y __builtin_amdgcn_workitem_id_y()
#define MIN(a, b) __builtin_elementwise_min((u32)(a), (u32)(b))
#define MAX(a, b) (u32)__builtin_elementwise_max((int)(a), (int)(b))
__attribute__((noinline)) static u32 mixed(u32 a, u32 b) {{ return a * 5 + (b ^ 3); }}
__attribute__((noinline)) static void flat(volatile u32 *p, u32 at) {{ p[at % {WORDS}] = 0; }}
"""
_OPERATIONS = [
    *((f"(a {sign} b)", f"a {sign} b") for sign in "+-*&|^"),
    ("(a << (b & 7))", "a << (b & 7)"),
    ("(a >> (b & 7))", "a >> (b & 7)"),
    ("(u32)((int)a >> (b & 7))", "signed(a) >> (b & 7)"),
    ("(a / (b % 61 + 1))", "a // (b % 61 + 1)"),
    ("(a % (b | 1))", "a % (b | 1)"),
    ("(a / 7 + b % 3)", "a // 7 + b % 3"),
    ("(u32)((int)a / (int)(b % 9 + 1))", "int(signed(a) / (b % 9 + 1))"),
    ("MIN(a, b)", "min(a, b)"),
    ("MAX(a, b)", "max(signed(a), signed(b))"),
    ("(a < b ? a + 9 : b * 3)", "a + 9 if a < b else b * 3"),
    ("(u32)((int)a >= (int)b)", "int(signed(a) >= signed(b))"),
    ("(u32)(unsigned short)((unsigned short)a * (u32)(unsigned short)b)", "a * b % 65536"),
    ("(u32)(signed char)(a + b)", "signed(a + b, 8)"),
    ("(u32)((unsigned char)a / 5 + (short)b / 4)", "a % 256 // 5 + int(signed(b, 16) / 4)"),
    ("(u32)(((u64)a * 0x9e3779b1 + b) >> 29)", "a * 0x9E3779B1 + b >> 29"),
    ("(u32)((((u64)a << 33) - b) >> (b & 31))", "((a << 33) - b) % 2**64 >> (b & 31)"),
    ("(a >> 3 & 15 | b << 4)", "a >> 3 & 15 | b << 4"),
    ("(a & 0x55 | b & ~0x55)", "a & 0x55 | b & ~0x55"),
    ("(__builtin_popcount(a) + b)", "a.bit_count() + b"),
    ("(__builtin_clz(a | 1) ^ b)", "32 - (a | 1).bit_length() ^ b"),
    ("(__builtin_bswap32(a) >> 20 ^ b)", "int.from_bytes(a.to_bytes(4), 'little') >> 20 ^ b"),
    ("__builtin_rotateleft32(a, b)", "(a << 32 | a) >> 32 - b % 32"),
    ("mixed(a, b)", "a * 5 + (b ^ 3)"),
]
_VARIABLES = ("x", "y", "n", "m", "p", "q")


def _signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Program:
    def __init__(self, seed, calls=True):
        self.random, self.calls, self.loops = random.Random(seed), calls, 0
        self.c, self.python = [], []
        self._statements(1, 5)

    def _expression(self, depth, names):
        if not depth or self.random.random() < 0.15:
            leaf = self.random.choice([*names, f"{self.random.randrange(1, 70)}"])
            return leaf + "u" * leaf.isdigit(), leaf
        c, python = self.random.choice(_OPERATIONS[: None if self.calls else -1])
        a, b = self._expression(depth - 1, names), self._expression(depth - 1, names)
        return (
            f"({{ u32 a{depth} = {a[0]}, b{depth} = {b[0]}; u32 a = a{depth}, b = b{depth}; {c}; }})",
            f"(lambda a, b: ({python}) % 2**32)({a[1]}, {b[1]})",
        )

    def _add(self, depth, c, python):
        self.c.append(c)
        self.python += ["    " * depth + python] * bool(python)

    def _statements(self, depth, count, names=_VARIABLES, in_loop=False):
        for _ in range(count):
            c, python = self._expression(2, names)
            kind = (
                self.random.choice("ssaail" if depth < 4 else "sa")
                if depth > 1
                else self.random.choice("sail")
            )
            if kind == "a":
                name = self.random.choice("pq")
                self._add(depth, f"{name} = {c};", f"{name} = {python}")
            elif kind == "i":
                self._add(depth, f"if ({c} % 3) {{", f"if {python} % 3:")
                self._statements(depth + 1, 2, names, in_loop)
                if in_loop and self.random.random() < 0.4:
                    self._add(depth + 1, "break;", "break")
                if self.random.random() < 0.5:
                    self._add(depth, "} else {", "else:")
                    self._statements(depth + 1, 2, names, in_loop)
                self._add(depth, "}", "")
            elif kind == "l":
                self.loops += 1
                i = f"i{self.loops}"
                self._add(
                    depth,
                    f"for (u32 {i} = 0, e{i} = {c} % 4; {i} < e{i}; {i}++) {{",
                    f"for {i} in range({python} % 4):",
                )
                self._statements(depth + 1, 2, (*names, i), True)
                self._add(depth, "}", "")
            elif self.calls and self.random.random() < 0.15:
                self._add(depth, f"flat((volatile u32 *)lds, {c});", f"put({python})")
            else:
                self._add(depth, f"lds[{c} % {WORDS}] = 0;", f"put({python})")

    def source(self, name):
        head = f"KERNEL void {name}(u32 n, u32 m) {{ u32 x = X, y = Y, p = x, q = 3;"
        return "\n".join([head, *self.c, f"lds[(p ^ q) % {WORDS}] = 0; }}"])

    def expected(self):
        """The words that each thread stores to, in order."""
        scope = {"signed": _signed}
        exec("\n".join(["def run(put, x, y, n, m, p, q):", *self.python, "    put(p ^ q)"]), scope)
        stored = [[] for _ in range(BLOCK[0] * BLOCK[1])]
        for thread, own in enumerate(stored):
            y, x = divmod(thread, BLOCK[0])
            scope["run"](own.append, x, y, *ARGUMENTS.values(), x, 3)
        return [[word % WORDS for word in own] for own in stored]


def assembly(source, chip, *flags):
    """Of C for a device, with nothing from ROCm."""
    command = [llvm_tool("clang"), "-xc", "-", "-S", "-o", "-", "-w", "-nogpulib", *flags]
    command += ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-fno-discard-value-names"]
    done = subprocess.run(command, input=_PRELUDE + source, text=True, capture_output=True)
    assert not done.returncode, done.stderr
    return done.stdout


def compiled(seeds, chip, *flags):
    """Each program, with its kernel in one document."""
    programs = {f"k{seed}": Program(seed, calls=seed % 2) for seed in seeds}
    text = assembly("\n".join(each.source(name) for name, each in programs.items()), chip, *flags)
    document = Document(text, "random.s", Options(block=BLOCK, values=tuple(ARGUMENTS.items())))
    return [(program, document.analysis(name)) for name, program in programs.items()]


def traced(analysis):
    """The words that each thread stores to. Raises unless every address is known and sure."""
    stored = [[] for _ in range(analysis.kernel.threads)]
    assert not analysis.opaque, analysis.opaque[0].op
    for access in analysis.trace.events:
        if isinstance(access, Access):
            assert not (why := access.unknown or access.control.doubt), (access.op, why)
            if footprint := access.footprint:
                for thread, offset in np.stack([footprint.threads, footprint.offsets], 1).tolist():
                    stored[thread].append(offset // 4)
    return stored
