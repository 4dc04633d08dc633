"""What a compile or a run found, as plain data with a JSON form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ldsx.base.findings import Verdict
from ldsx.base.options import Dim3
from ldsx.gpu.runner.job import Agreement


@dataclass(frozen=True, slots=True)
class Progress:
    stage: str
    """Such as "compiling" or "timing"."""
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class Device:
    driver: str
    """Either hip or cuda."""
    library: str
    version: str | None
    name: str
    chip: str
    lds_limit: int | None


@dataclass(frozen=True, slots=True)
class Facts:
    """What compiling tells. What is unknown is None: for PTX, the driver allocates registers."""

    file: str
    kernel: str
    target: str
    target_assumed: bool
    grid: Dim3 | None
    block: Dim3
    block_assumed: bool
    code_bytes: int
    static_bytes: int
    dynamic_bytes: int | None
    limit_bytes: int
    vector_registers: int | None
    scalar_registers: int | None
    spills: int | None
    scratch_bytes: int | None
    waves_per_simd: int | None
    limited_by: tuple[str, ...]
    """What holds occupancy there, such as LDS, VGPRs or wave slots."""
    verdict: Verdict | None = None
    """What the check before a launch said. None if there was none."""
    reasons: tuple[str, ...] = ()
    """The warnings that make it `faulty`, and what was not followed."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Launch times that a device measured, in microseconds."""

    median_us: float
    min_us: float
    p20_us: float
    p80_us: float
    runs: int
    cache: str
    """Either cold or warm."""
    samples_us: tuple[float, ...]

    @staticmethod
    def of(samples: Sequence[float], cache: str) -> Timing:
        from ldsx.gpu.runner import timing

        return Timing(*timing.spread(samples), len(samples), cache, tuple(samples))


@dataclass(frozen=True, slots=True)
class Speedup:
    """How many times faster the second timing is, with a 95% interval."""

    ratio: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """The interval leaves no doubt about which is faster."""
        return not self.low <= 1 <= self.high

    def __str__(self) -> str:
        if not self.clear:
            return f"no clear difference (speed-up {self.low:.3f} to {self.high:.3f}, 95%)"
        if self.ratio > 1:
            return f"{self.ratio:.2f}× faster ({self.low:.2f} to {self.high:.2f}, 95%)"
        return f"{1 / self.ratio:.2f}× slower ({1 / self.high:.2f} to {1 / self.low:.2f}, 95%)"


def compare_timings(first: Timing, second: Timing, *, paired: bool = False) -> Speedup | None:
    """The speed-up of `second`; None with under 6 launches, or if the device's timer read zero.

    `paired` is for timings taken in alternation. Otherwise the interval cannot cover what changed
    in the device between the two runs.
    """
    from ldsx.gpu.runner import timing

    found = timing.speedup(first.samples_us, second.samples_us, paired)
    return found and Speedup(*found)


@dataclass(frozen=True, slots=True)
class Output:
    """A buffer after the first launch. The range is that of its finite values."""

    name: str
    type: str
    """As in `64x32xf32`."""
    fill: str
    written: bool
    minimum: float | None
    maximum: float | None
    not_finite: int
    path: str | None
    """Where it was saved."""


@dataclass(frozen=True, slots=True)
class Difference:
    """A buffer that two versions left unequal."""

    name: str
    elements: int
    unequal: int
    beyond_rounding: int
    largest: float | None
    """None if a difference is not finite."""
    first: Sequence[int]
    """The index of the first unequal element."""
    unchanged: Sequence[int]
    """For each version, how many of the unequal elements still hold the fill."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The other version of a kernel. With no GPU, only its facts are known."""

    facts: Facts
    timing: Timing | None = None
    speedup: Speedup | None = None
    differences: tuple[Difference, ...] | None = None
    agreement: Agreement | None = None
    computed: Mapping[str, int] = field(default_factory=dict)
    """By buffer, the elements that either version changed, but for those that are NaN in both."""

    @property
    def outputs_equal(self) -> bool | None:
        """None if nothing ran, or there was nothing to compare."""
        return None if self.agreement in (None, "inconclusive") else self.agreement == "equal"


@dataclass(frozen=True, slots=True)
class RunResult:
    """With no GPU, `cause` says why, and `device` and `timing` are None."""

    facts: Facts
    device: Device | None = None
    timing: Timing | None = None
    outputs: tuple[Output, ...] = ()
    against: Comparison | None = None
    cause: str | None = None

    def to_json(self) -> dict[str, Any]:
        other = self.against
        return {
            **asdict(self.facts),
            "device": self.device and self.device.name,
            "timing": self.timing and asdict(self.timing),
            "outputs": [asdict(output) for output in self.outputs],
            "against": other
            and {
                **asdict(other.facts),
                "timing": other.timing and asdict(other.timing),
                "speedup": other.speedup and asdict(other.speedup),
                "outputs_equal": other.outputs_equal,
                "agreement": other.agreement,
                "computed": dict(other.computed),
                "differences": other.differences and [asdict(each) for each in other.differences],
            },
            "cause": self.cause,
        }
