"""Checking pipelines on each asynchronous engine, at two lengths."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Row, milliseconds, print_rows
from ldsx import Document
from tests.checks.test_inline_assembly import RING, SOUND, cuda

STAGES = """for (int i = 0; i < 9; i++) {
  if (t < 128) PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(s[i & 1] + t)), "l"(in + t));
  __nvvm_cp_async_commit_group(); __nvvm_cp_async_wait_group(0); __syncthreads();
  sum += s[i & 1][t & 127 ^ 64];
}"""


def _check(text: str) -> None:
    assert not Document(text).check().errors


def rows() -> Iterator[Row]:
    for name, body in (("mbarrier ring", RING.format(**SOUND)), ("cp.async stages", STAGES)):
        for trips in (200, 2000):
            text = cuda(body.replace("i < 9", f"i < {trips}"))
            yield Row(
                f"Check {name}, {trips:,} trips", milliseconds(partial(_check, text), 3), "ms"
            )


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows()))
