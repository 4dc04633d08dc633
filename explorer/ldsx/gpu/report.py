"""A run's result for people, as Rich renderables. Names stay text, never markup."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ldsx.base.arrays import np
from ldsx.base.plain import printable
from ldsx.base.plurals import count
from ldsx.base.settings import ASSUMED
from ldsx.gpu.results import Comparison, Difference, Facts, Output, RunResult, Timing

BINS = 16
_MOST_REASONS = 3
_BARS = " ▁▂▃▄▅▆▇█"


def render_result(result: RunResult) -> RenderableType:
    """Facts and times, side by side for two versions. It leaves out `result.cause`."""
    other = result.against
    versions = [(result.facts, result.timing), *([(other.facts, other.timing)] if other else [])]
    columns = [
        _fact_cells(facts) | _check_cells(facts, timing) | _time_cells(timing)
        for facts, timing in versions
    ]
    table = _grid(len(columns))
    for label in dict.fromkeys(label for cells in columns for label in cells):
        table.add_row(label, *(cells.get(label, "") for cells in columns))
    notes = _grid(1)
    if result.device and result.timing:
        notes.add_row("device", _plain(f"{result.device.name}, {result.timing.cache} cache"))
    for index, output in enumerate(result.outputs):
        notes.add_row("" if index else "buffers", _output(output))
    if other and other.differences is not None:
        notes.add_row("outputs", _agreement(other))
        notes.add_row("verdict", _speedup(result.facts, other))
    return Group(table, Text(), notes) if notes.rows else table


def histogram(samples: Sequence[float]) -> Text:
    """One line of bars. Stragglers are counted apart, so that they do not flatten the rest."""
    low, high = np.percentile(samples, [20, 80])
    shown = [sample for sample in samples if sample <= high + 3 * (high - low)]
    counts, _ = np.histogram(shown, BINS)
    bars = "".join(_BARS[math.ceil(8 * each / counts.max())] for each in counts)
    text = Text.assemble((f"{_digits(min(shown))} ", "dim"), (bars, "cyan"))
    text.append(f" {_digits(max(shown))}", "dim")
    return text.append(f" +{slower} slower" if (slower := len(samples) - len(shown)) else "", "dim")


def _grid(columns: int) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", min_width=9, no_wrap=True)
    for _ in range(columns):
        table.add_column(overflow="fold")
    return table


def _fact_cells(facts: Facts) -> dict[str, Text]:
    block = f"block {_size(facts.block)}{ASSUMED if facts.block_assumed else ''}"
    total = facts.static_bytes + (facts.dynamic_bytes or 0)
    lds = f"{total:,} of {facts.limit_bytes:,} B"
    if facts.dynamic_bytes is None:
        lds += ", plus a dynamic size that is not given"
    elif facts.dynamic_bytes:
        lds += f" ({facts.static_bytes:,} static + {facts.dynamic_bytes:,} dynamic)"
    return {
        "kernel": _plain(f"@{facts.kernel}", "bold"),
        "file": _plain(facts.file),
        "target": Text(facts.target + (ASSUMED if facts.target_assumed else "")),
        "launch": Text(f"grid {_size(facts.grid)} · {block}" if facts.grid else block),
        "LDS": Text(lds, "red" if total > facts.limit_bytes else ""),
        "registers": _registers(facts),
        "occupancy": _occupancy(facts),
    }


def _check_cells(facts: Facts, timing: Timing | None) -> dict[str, Text]:
    """A time is never shown without what is known of the kernel's faults."""
    if facts.verdict is None:
        return {"check": Text("skipped", "yellow")} if timing else {}
    reasons = list(facts.reasons[:_MOST_REASONS])
    if more := len(facts.reasons) - len(reasons):
        reasons.append(f"`ldsx check` shows {more} more")
    doubted = facts.verdict in ("faulty", "incomplete")
    said = f"{facts.verdict}: {'; '.join(reasons)}" if reasons else facts.verdict
    return {"check": _plain(said, "yellow" if doubted else "")}


def _occupancy(facts: Facts) -> Text:
    if facts.waves_per_simd is None:
        return Text("not known for this chip", "dim")
    waves = f"{count(facts.waves_per_simd, 'wave')} per SIMD"
    if facts.vector_registers is None or facts.dynamic_bytes is None:
        waves = f"at most {waves}"
    if facts.limited_by == ("wave slots",):
        return Text(f"{waves} (full)")
    return Text(f"{waves}, set by {' and '.join(facts.limited_by)}")


def _registers(facts: Facts) -> Text:
    if facts.vector_registers is None:
        return Text("allocated when the driver loads the PTX", "dim")
    if facts.scalar_registers is None:
        return Text(f"{facts.vector_registers} per thread")
    text = Text(f"{facts.vector_registers} vector, {facts.scalar_registers} scalar, ")
    text.append(
        count(facts.spills, "spill") if facts.spills else "no spills",
        "yellow" if facts.spills else "",
    )
    return text.append(
        f", {facts.scratch_bytes:,} B scratch" if facts.scratch_bytes else "", "yellow"
    )


def _time_cells(timing: Timing | None) -> dict[str, Text]:
    if timing is None:
        return {}
    runs = f" of {count(timing.runs, 'launch', 'launches')}"
    return {
        "median": Text.assemble((f"{_digits(timing.median_us)} µs", "bold"), runs),
        "minimum": Text(f"{_digits(timing.min_us)} µs"),
        "p20–p80": Text(f"{_digits(timing.p20_us)}–{_digits(timing.p80_us)} µs"),
        "histogram": histogram(timing.samples_us),
    }


def _output(output: Output) -> Text:
    text = _plain(f"%{output.name}").append(f" {output.type}, ", "dim")
    text.append_text(_plain(f"{output.fill}: ", "dim"))
    text.append("written" if output.written else "unchanged")
    if output.written and output.minimum is not None:
        text.append(f", {output.minimum:.6g} to {output.maximum:.6g}")
    if output.not_finite:
        text.append(f", {output.not_finite:,} not finite", "yellow")
    return text.append_text(_plain(f" → {output.path}" if output.path else "", "dim"))


def _agreement(other: Comparison) -> Text:
    if other.agreement == "inconclusive":
        return Text("not compared: neither version changed an element to a number", "bold yellow")
    if other.differences:
        return Text("\n").join(map(_difference, other.differences))
    changed = ", ".join(f"{count(n, 'element')} of %{name}" for name, n in other.computed.items())
    return Text("equal", "green").append_text(_plain(f"; they changed {changed}", "dim"))


def _difference(each: Difference) -> Text:
    how = "differs" if each.beyond_rounding else "differs by rounding only"
    most = "" if each.largest is None else f", by up to {each.largest:.3g}"
    where = f"{each.unequal:,} of {count(each.elements, 'element')}{most}"
    text = f"%{each.name} {how}: {where}, first at {list(each.first)}"
    for version, unchanged in zip(("first", "second"), each.unchanged, strict=True):
        if each.beyond_rounding and 2 * unchanged >= each.unequal:  # a few may be chance
            text += f"; the {version} version left {unchanged:,} of them unchanged"
    return _plain(text, "bold red" if each.beyond_rounding else "yellow")


def _speedup(first: Facts, other: Comparison) -> Text:
    speedup = other.speedup
    if speedup is None:
        return Text("none: the launches were too few, or too short for the device's timer")
    if not speedup.clear:
        return Text(str(speedup), "bold")
    name = other.facts.file if other.facts.file != first.file else "the second"
    if other.agreement in ("different", "inconclusive"):
        return _plain(f"{name} is {speedup}, but may not do the same work", "bold yellow")
    return _plain(f"{name} is {speedup}", "bold green" if speedup.ratio > 1 else "bold yellow")


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _size(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes)).removesuffix("×1").removesuffix("×1")


def _digits(microseconds: float) -> str:
    return f"{microseconds:,.{2 if microseconds < 100 else 1 if microseconds < 1000 else 0}f}"
