"""Other values to run a kernel with, where its first run had to make do with samples."""

from __future__ import annotations

from ldsx.base.options import Options
from ldsx.kernels.launches import Launch
from ldsx.trace.analysis import Analysis

Values = tuple[tuple[str, int], ...]

_MOST_RUNS = 6


def passed_values(analysis: Analysis, launch: Launch) -> Values:
    """The constants that a launch passes for the parameters that were sampled."""
    sampled = {sample.name for sample in analysis.samples}
    passed = zip(analysis.kernel.parameters, launch.arguments, strict=False)
    return tuple((p.name, n) for p, n in passed if p.name in sampled and n is not None)


def sure_values(analysis: Analysis) -> list[Values]:
    """Runs that the file proves: each launch's arguments, and the second and last workgroups."""
    kernel, sampled = analysis.kernel, {sample.name for sample in analysis.samples}
    runs: list[Values] = []
    for launch in kernel.launches:
        # A launch with a smaller block is another run altogether; only its size is judged.
        if launch.block in (None, kernel.block):
            runs.append(passed_values(analysis, launch))
    grids = {launch.grid for launch in kernel.launches}
    if kernel.grid and (len(grids) <= 1 or kernel.options.grid) and _depends_on_workgroup(analysis):
        axes = zip(("block_id.x", "block_id.y", "block_id.z"), kernel.grid, strict=True)
        last = tuple((name, size - 1) for name, size in axes if name in sampled)
        runs += [tuple((name, 1) for name, _ in last), last]
    return [values for values in dict.fromkeys(runs) if values][:_MOST_RUNS]


def possible_values(analysis: Analysis) -> list[Values]:
    """Runs that may take the other side of a condition around a barrier."""
    bits = 0
    barriers = (each for _, each in analysis.ordering.barriers)
    for barrier in (*barriers, *analysis.trace.cluster_barriers):
        if not barrier.iteration:  # in a loop, the trip count is such a condition, and harmless
            bits |= barrier.control.steered | barrier.control.selected
    runs: list[Values] = [
        ((sample.name, value),)
        for sample in analysis.trace.samples_in(bits)
        for value in (1, 0)
        if value != sample.value and (value or not sample.name.startswith("grid_dim."))
        if not (analysis.kernel.grid and sample.name.startswith("block_id."))
    ]
    return [each for each in runs if analysis.under(Options(values=each)).scenario.is_as_assumed][
        :_MOST_RUNS
    ]


def _depends_on_workgroup(analysis: Analysis) -> bool:
    bits = analysis.trace.steering
    for flight in analysis.ordering.flights:
        bits |= flight.access.sampled | flight.access.steered
    return any(sample.name.startswith("block_id.") for sample in analysis.trace.samples_in(bits))
