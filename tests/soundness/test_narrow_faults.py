"""Faults that need rare values, which random launches seldom draw. Each comes with its launch."""

import numpy as np
import pytest

from tests.gpu.mutation import assemble
from tests.soundness.oracle import Launch, fault_in
from tests.soundness.random_kernels import DATA, in_kernel
from tests.soundness.trial import contradicts, verdict_of
from tests.sources import hip, piped

FILL = "s[T] = T; s[T + 128] = T; SYNC "
EXCHANGE = "s[T] = acc; USE(s[T ^ 64]); SYNC"


def launch(n=0, m=0, groups=1):
    return Launch(n, m, 0, groups, np.arange(DATA, dtype="i4"))


CASES = {
    "a product wraps": (f"if (n > 0 && (unsigned)n * 65536u == 0) {{ {EXCHANGE} }}", launch(65536)),
    "a sum wraps": ("if (n > 0) { if ((int)((unsigned)n + T) > 0) SYNC s[T] = n; }", launch(2**31 - 9)),
    "a negative remainder": ("s[T + n % 2] = acc; SYNC USE(s[T]);", launch(-1)),
    "one late trip": (
        "ROLLED for (int i = 0; i < n; i++) { s[T] = acc; SYNC USE(s[T ^ 64]); if (i != m + 20) SYNC }",
        launch(40, 9),
    ),
    "a pointer that creeps": (
        "int at = 0; ROLLED for (int i = 0; i < n; i++) { s[T + at] = acc; USE(s[T]); SYNC at = i % 16 == m + 9; }",
        launch(20, 1),
    ),
    "two stages, out of step": (
        "ROLLED for (int i = 0; i < n; i++) { if (T < 64) s[(i & 1) * 64 + T] = acc; else USE(s[(i + m + 1 & 1) * 64 + T - 64]); SYNC }",
        launch(2, 3),
    ),
    "equal until a late trip": (
        "int v = 0; ROLLED for (int i = 0; i < n; i++) { s[0] = v; SYNC USE(s[0]); SYNC if (i == m + 20) v = T / 64; }",
        launch(40, 1),
    ),
    "equal for most arguments": ("s[0] = n == 77 ? T : 0; SYNC USE(s[0]);", launch(77)),
    "trips that differ, with equal stores": (
        'ROLLED for (int i = 0; i < (T < 64 ? n : m); i++) { s[0] = i; __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); } SYNC USE(s[0]);',
        launch(2, 3),
    ),
    "a flag that each wave loads": ("if (IN(T / 64 * n) & 1) SYNC s[T] = acc;", launch(1)),
    "a flag from the first lane": (
        "if (__builtin_amdgcn_readfirstlane(IN(T / 64)) & 1) { SYNC } s[T] = acc; SYNC USE(s[T ^ 64]);",
        launch(),
    ),
    "two loads of one word": (
        f"int a = s[7]; SYNC if (T == 0) s[7] = n; SYNC if (a != s[7] && m == 5) {{ {EXCHANGE} }}",
        launch(1, 5),
    ),
    "a later workgroup": (f"if (B * n == 2 * n && n == 3) {{ {EXCHANGE} }}", launch(3, 0, 3)),
    "a byte of an argument": (f"if ((char)n == -3 && n > 0) {{ {EXCHANGE} }}", launch(253)),
    "a float": (f"if (n * 0.5f == 4.5f) {{ {EXCHANGE} }}", launch(9)),
    "a shifted index": ("s[(T << (n & 1)) & 127] = acc + T; SYNC USE(s[0]);", launch(1)),
    "lanes that meet": ("s[T / 64 * 64 + (T % 64 | (n == 9))] = acc; SYNC USE(s[1]);", launch(9)),
}  # fmt: skip
UNWRITTEN = {
    "no trips": ("ROLLED for (int i = 0; i < n; i++) { s[T] = acc + i; SYNC } USE(s[T]);", launch()),
    "one thread skips": ("if (T != n - 1000) s[T] = acc; SYNC USE(s[T ^ 1]);", launch(1005)),
    "a stride": ("ROLLED for (int i = T; i < 256; i += 128 << (n == 5)) s[i] = i; SYNC USE(s[255 - T]);", launch(5)),
    "a late use": (
        "if (T < 64) s[T] = T; SYNC unsigned a = s[T], b = 0, c = 0, d = 0;"
        "ROLLED for (int i = 0; i < IN(n); i++) { USE(d); d = c; c = b; b = a; }",
        launch(5),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", [*CASES, *UNWRITTEN])
def test_it_is_not_proved(name):
    body, breaking = CASES.get(name) or UNWRITTEN[name]
    text = hip(in_kernel(FILL * (name in CASES) + body), "-O2", "-fno-discard-value-names")
    assembly = piped("llc", text, "-mcpu=gfx942")
    fault = fault_in(assemble(assembly), breaking)
    assert fault
    for file, form in (("k.ll", text), ("k.s", assembly)):
        kernel = verdict_of(form, file)
        assert kernel.verdict != "proved" or not contradicts(kernel, breaking, fault), (file, fault)
