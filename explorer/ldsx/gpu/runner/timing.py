"""Statistics of launch times. Medians, since interruptions only ever add time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

RESAMPLES = 1000
FEWEST_SAMPLES = 6  # with fewer, even their whole range holds the median under 95% of the time


def spread(samples: Sequence[float]) -> tuple[float, float, float, float]:
    """The median, the minimum, and the 20th and 80th percentiles."""
    median, least, low, high = map(float, np.percentile(samples, [50, 0, 20, 80]))
    return median, least, low, high


def speedup(
    first: Sequence[float], second: Sequence[float], paired: bool
) -> tuple[float, float, float] | None:
    """How many times faster `second` is, and the 95% bootstrap interval of that ratio of medians.

    Paired samples are resampled together, so that a drift in clocks that both saw cancels.
    None if there are too few samples for an interval, or the device's timer read zero.
    """
    a, b = np.asarray(first), np.asarray(second)
    if min(a.size, b.size) < FEWEST_SAMPLES:
        return None
    generator = np.random.default_rng(0)
    medians = np.empty((RESAMPLES, 2))
    for rows in np.split(medians, 20):  # a few at a time, to bound memory
        picks = generator.integers(a.size, size=(len(rows), a.size))
        other_picks = picks if paired else generator.integers(b.size, size=(len(rows), b.size))
        rows[:, 0], rows[:, 1] = np.median(a[picks], axis=1), np.median(b[other_picks], axis=1)
    if not medians.all():
        return None
    low, high = map(float, np.percentile(medians[:, 0] / medians[:, 1], [2.5, 97.5]))
    return float(np.median(a) / np.median(b)), low, high
