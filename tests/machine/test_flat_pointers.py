"""A flat access counts as one of LDS only if its pointer may lie there."""

import pytest

from ldsx import Document
from tests.sources import hip

SOURCE = """
DEVICE int table[256];
KERNEL k(int *out, int n) {
  __shared__ int s[256];
  volatile int *shared = s, *global = table;
  shared[T] = global[T];
  SYNC
  out[T] = shared[255 - T];
}
"""


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100", "gfx1201"])
@pytest.mark.parametrize(("sync", "verdict"), [("sync();", "proved"), ("", "faulty")])
def test_a_variable_of_the_program_is_not_in_lds(chip, sync, verdict):
    text = hip(SOURCE.replace("SYNC", sync), "-O2", chip=chip, form="-S")
    assert "s_getpc_b64" in text and text.count("flat_load") == 2
    report = Document(text, "k.s").check()
    assert (report.kernels[0].verdict, report.coverage.accesses) == (verdict, 2)
