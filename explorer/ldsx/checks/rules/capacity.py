"""`lds-overflow` and `occupancy`: the kernel's total against the chip's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.base.findings import Severity
from ldsx.base.settings import setting
from ldsx.base.tensors import Tensor, live_together
from ldsx.checks.problems import Fact, Note, Place, Problem
from ldsx.checks.rules.dynamic_size import dynamic_need
from ldsx.hardware.targets import Occupancy, Target
from ldsx.kernels.buffers import Buffer
from ldsx.maps import occupancy_of
from ldsx.trace.analysis import Analysis

_FEW_BYTES = 1 / 20
"""The share of its LDS that a kernel can plausibly give up."""
_MOST_LISTED = 6


class Overflow(Fact):
    code = "lds-overflow"
    static: int
    dynamic: int
    limit: int
    chip: Target | None
    """None where the limit is the user's own."""
    largest: list[Buffer]
    live: list[Tensor]
    """The tensors that take the most at once."""
    is_least: bool
    """Nothing has placed them, so only their sizes are counted."""

    def words(self) -> str:
        static, dynamic, total = self.static, self.dynamic, self.static + self.dynamic
        amount = f"{total} {'static' if static else 'dynamic'} bytes are"
        if static and dynamic:
            amount = f"{static} static and {dynamic} dynamic bytes make {total}, which is"
        whose = f"{self.chip.name} has" if self.chip else f"{setting('max_lds')} allows"
        doubt = " (that limit is unverified)" * bool(self.chip and "limit" in self.chip.unverified)
        over = f"{total - self.limit} over the {self.limit} that {whose}{doubt}"
        return f"{'at least ' * self.is_least}{amount} {over}{_live_phrase(self.live)}"

    def notes(self) -> Iterable[Note]:
        return ((b.place, f"{b.label} takes {b.size} bytes") for b in self.largest if b.size)


def _live_phrase(tensors: list[Tensor]) -> str:
    def described(tensor: Tensor) -> str:
        shape = "×".join(map(str, tensor.shape))
        return f"{tensor.label} ({shape} {tensor.element}, {tensor.size} bytes)"

    if not tensors:
        return ""
    *others, last = map(described, tensors[:_MOST_LISTED])
    if more := len(tensors[_MOST_LISTED:]):
        others, last = [*others, last], f"{more} more"
    return f": {', '.join(others)} and {last} are live together" if others else f": {last} is live"


def _fullest(tensors: tuple[Tensor, ...]) -> list[Tensor]:
    phases = [live for _, live in live_together(each for each in tensors if each.size)]
    return sorted(max(phases, key=_bytes_of, default=[]), key=lambda each: -(each.size or 0))


def _bytes_of(tensors: list[Tensor]) -> int:
    return sum(each.size or 0 for each in tensors)


class StaticOverflow(Fact):
    code = "lds-overflow"
    static: int
    chip: Target

    def words(self) -> str:
        return (
            f"{self.static} static bytes are over the {self.chip.static_limit} that "
            f"{self.chip.name} allows; more than that must be dynamic"
        )


class NearlyAnother(Fact):
    code = "occupancy"
    total: int
    unit: str
    now: Occupancy
    then: Occupancy

    def words(self) -> str:
        return (
            f"{self.now.bytes_to_next} bytes less than these {self.total} would fit "
            f"{self.then.workgroups_per_cu} workgroups on a {self.unit}, "
            f"not {self.now.workgroups_per_cu}"
        )


def check_capacity(analysis: Analysis) -> Iterator[Problem]:
    kernel, target = analysis.kernel, analysis.kernel.target
    overflows = list(check_limit(analysis, target.limit, target))
    static = analysis.layout.static_bytes or 0
    if not overflows and target.static_limit and static > target.static_limit:
        overflows.append(Problem(StaticOverflow(static, target), kernel.op))
    yield from overflows
    is_known = not target.unverified & {"granule", "pool", "waves_per_simd"}
    if not overflows and is_known and (total := analysis.total_bytes):
        now = occupancy_of(kernel, total)
        if now.bytes_to_next and now.bytes_to_next <= total * _FEW_BYTES:
            then = occupancy_of(kernel, total - now.bytes_to_next)
            yield Problem(NearlyAnother(total, target.unit, now, then), kernel.op)


def check_limit(analysis: Analysis, limit: int, chip: Target | None = None) -> Iterator[Problem]:
    kernel, static = analysis.kernel, analysis.layout.static_bytes
    live = _fullest(kernel.options.tensors)
    if live and kernel.dynamic_bytes is None and (least := _bytes_of(live)) > limit:
        yield Problem(Overflow(0, least, limit, chip, [], live, True), kernel.op, _severity(chip))
        return
    static = 0 if static is None and live else static  # TritonGPU IR has no layout, and no static
    if static is None:
        return
    sizes: list[tuple[Place, int]] = [
        (launch.op, launch.dynamic_bytes)
        for launch in kernel.launches
        if launch.dynamic_bytes and kernel.options.dynamic is None and static <= limit
    ]
    if not sizes:
        given = kernel.dynamic_bytes
        sizes = [(kernel.op, dynamic_need(analysis).size if given is None else given)]
    for place, dynamic in sizes:
        if static + dynamic > limit:
            largest = sorted(analysis.layout.offsets, key=lambda buffer: -(buffer.size or 0))[:3]
            fact = Overflow(static, dynamic, limit, chip, largest, live, False)
            yield Problem(fact, place, _severity(chip))


def _severity(chip: Target | None) -> Severity | None:
    return "warning" if chip and "limit" in chip.unverified else None
