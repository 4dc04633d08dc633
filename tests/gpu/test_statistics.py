import numpy as np
import pytest

from ldsx.gpu.results import Timing, compare_timings


def timing(samples):
    return Timing.of(list(samples), "cold")


def test_spread():
    found = timing([11, 3, 1, 9, 7, 5, 2, 4, 6, 8, 10])
    assert (found.median_us, found.min_us, found.p20_us, found.p80_us) == (6, 1, 3, 9)
    assert found.runs == 11


def test_a_speedup_is_found_through_noise_and_outliers():
    noise = np.random.default_rng(1)
    slow, fast = (median + noise.normal(0, 2, 200) for median in (139, 85))
    slow[::20] = fast[::25] = 5000
    speedup = compare_timings(timing(slow), timing(fast))
    assert speedup.low < 139 / 85 < speedup.high < speedup.low + 0.05
    assert str(speedup).startswith("1.64× faster")
    assert str(compare_timings(timing(fast), timing(slow))).startswith("1.64× slower")


def test_equal_kernels_are_seldom_called_different():
    noise = np.random.default_rng(2)
    pairs = ((timing(10 + noise.exponential(size=40)) for _ in "ab") for _ in range(60))
    assert sum(compare_timings(a, b, paired=True).clear for a, b in pairs) <= 6


def test_pairing_cancels_a_drifting_clock():
    drift = np.linspace(100, 200, 50)
    first, second = timing(drift * 1.03), timing(drift)
    assert not compare_timings(first, second).clear
    assert compare_timings(first, second, paired=True).low == pytest.approx(1.03)


def test_too_few_launches_give_no_ratio():
    assert compare_timings(timing([2] * 5), timing([1] * 5)) is None


def test_a_timer_that_reads_zero_gives_no_ratio():
    assert compare_timings(timing([1] * 9), timing([0] * 9)) is None
