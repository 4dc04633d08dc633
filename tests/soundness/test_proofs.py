"""No launch that meets a proof's requirements shows a fault when the machine code runs."""

from collections import Counter

import numpy as np
import pytest

from tests.gpu.mutation import assemble
from tests.soundness.oracle import Launch, fault_in
from tests.soundness.random_kernels import DATA, in_kernel
from tests.soundness.trial import trial
from tests.sources import hip


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("s[T] = T; SYNC USE(s[T ^ 64]);", None),
        ("s[T] = T; USE(s[T ^ 64]);", "race"),
        ("s[0] = n; SYNC USE(s[0]);", None),
        ("s[0] = T / 64; SYNC USE(s[0]);", "race"),
        ("s[T / 64] = T; SYNC USE(s[0]);", "race"),
        ("s[T] = T; SYNC USE(s[T + n]);", "out-of-bounds"),
        ("if (T < m) s[T] = T; SYNC USE(s[T ^ 64]);", "uninitialized-read"),
        ("s[T] = T; if (T < m) SYNC USE(s[T]);", "divergent-barrier"),
    ],
)
def test_the_oracle_sees_each_kind_of_fault(body, fault):
    loaded = assemble(hip(in_kernel(body), "-O2", form="-S"))
    assert fault_in(loaded, Launch(200, 3, 0, 1, np.arange(DATA, dtype="i4"))) == fault


def test_no_kernel_or_mutant_with_a_fault_is_proved():
    false_proofs, counts = [], Counter()
    for seed in range(14):
        found, more = trial(seed, mutants=1, proves_all=seed < 4)
        false_proofs, counts = false_proofs + found, counts + more
    assert false_proofs == []
    assert counts["k.ll", True, False] >= 1
    assert sum(count for (*_, is_faulty), count in counts.items() if is_faulty) >= 5
