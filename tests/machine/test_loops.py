"""A loop in clang's machine code gets the verdict that its IR gets."""

import pytest

from ldsx import Document
from tests.sources import hip

TILES = """__shared__ float s[256]; for (int b = 0; b < n; b += 256) {
  if (b + T < n) s[T] = in[b + T];
  sync(); int k = n - b < 256 ? n - b + EXTRA : 256;
  for (int j = 0; j < k; j++) a += s[j];
  sync(); }"""
DYNAMIC = """extern __shared__ float s[]; for (int i = T; i < n; i += 256) s[i] = in[i];
  sync(); for (int i = T; i < n; i += 256) a += s[n - i - 1 + EXTRA];"""


@pytest.mark.parametrize("extra", [0, 1])
@pytest.mark.parametrize("loop", [TILES, DYNAMIC], ids=["tiles", "dynamic"])
def test_a_loop_is_proved_exactly_where_it_reads_only_what_it_wrote(loop, extra):
    body = loop.replace("EXTRA", str(extra))
    source = f"KERNEL k(float *in, float *out, int n) {{ float a = 0; {body} out[T] = a; }}"
    for name, form in (("k.ll", "-emit-llvm"), ("k.s", "-S")):
        report = Document(hip(source, "-O1", form=form), name).check()
        assert (report.kernels[0].verdict == "proved") == (not extra), name
