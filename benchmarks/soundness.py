"""Proofs of random kernels against their runs: `python -m benchmarks.soundness [SEED [COUNT]]`."""

import sys
from collections import Counter
from collections.abc import Iterator

from benchmarks.measure import Row, print_rows
from tests.soundness.trial import trial


def rows(first: int = 1000, count: int = 300) -> Iterator[Row]:
    false_proofs, counts = 0, Counter()
    for seed in range(first, first + count):
        found, more = trial(seed, launches=10)
        false_proofs, counts = false_proofs + len(found), counts + more
        for each in found:
            print("a false proof:", *each, file=sys.stderr)
    for name, form in (("k.ll", "LLVM IR"), ("k.s", "Machine code")):
        for is_faulty, kind in ((False, "no fault"), (True, "a fault or an overrun")):
            proved, others = (counts[name, each, is_faulty] for each in (True, False))
            yield Row(f"{form}: kernels and mutants that show {kind}", proved + others, "kernels")
            yield Row("Of those, `proved`" + ", with `requires`" * is_faulty, proved, "kernels")
    yield Row("A launch that meets `requires` contradicts a proof", false_proofs, "kernels", 0)


if __name__ == "__main__":
    sys.exit(not print_rows(rows(*map(int, sys.argv[1:]))))
