"""What a value is in each lane, in words and as a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldsx.assist import markdown
from ldsx.ir.instr import Instr
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Trace
from ldsx.trace.machine import CappedError, Machine
from ldsx.trace.values import Int, Mask, Ptr, Unknown, Value, View

_COLUMNS = 72
_MOST_WAVES = 2


@dataclass(slots=True)
class _Sighting:
    """An op's first execution."""

    operands: Sequence[Value] = ()
    active: Mask | None = None
    may_repeat: bool = True


def _first_run(analysis: Analysis, instr: Instr) -> tuple[Trace, _Sighting]:
    seen = _Sighting()

    def observe(machine: Machine, _: Instr, operands: Sequence[Value], *rest: object) -> None:
        seen.operands, seen.active = operands, machine.active
        seen.may_repeat = bool(machine.iteration) or instr.op not in analysis.kernel.body.op_set
        raise CappedError  # nothing later is needed

    return analysis.retrace(frozenset([instr]), observer=observe), seen


def result_lanes(analysis: Analysis, instr: Instr, result: int, is_boolean: bool) -> list[str]:
    """Markdown paragraphs; none for a value that is neither an integer nor an LDS address."""
    trace, seen = _first_run(analysis, instr)
    value = next(iter(trace.watched.get(instr, ())[result:]), None)
    when = "the first time it runs" * seen.may_repeat
    return _described(analysis, trace, value, seen.active, when, is_boolean)


def argument_lanes(analysis: Analysis, user: Instr, position: int, is_boolean: bool) -> list[str]:
    """A block's or a loop's argument, as an op that uses it first sees it."""
    trace, seen = _first_run(analysis, user)
    value = next(iter(seen.operands[position:]), None)
    when = f"at its first use, on line {analysis.kernel.tree.line(user.op)}"
    return _described(analysis, trace, value, seen.active, when, is_boolean)


def _described(
    analysis: Analysis,
    trace: Trace,
    value: Value | None,
    active: Mask | None,
    when: str,
    is_boolean: bool,
) -> list[str]:
    what = "Value"
    if isinstance(value, View) and isinstance(value.offset, Int) and value.element_bits % 8 == 0:
        start, skipped = value.base.offset, value.offset * Int(value.element_bits // 8)
        value = Ptr(value.base.buffer, start + skipped if isinstance(start, Int) else start)
    if isinstance(value, Ptr):
        what = f"Byte offset in {markdown.code(value.buffer.label)}" if value.buffer else "Address"
        value = value.offset
    if isinstance(value, Unknown) and what != "Value":
        return [f"{what}: unknown, since it depends on {markdown.escaped(value.reason)}."]
    if not isinstance(value, Int):
        return []
    lanes = np.broadcast_to(value.value, analysis.kernel.threads)
    lanes = lanes & 1 if is_boolean else lanes
    shown = lanes if active is None else lanes[active]
    when = _conditions(trace, value, when)
    if not len(shown) or (shown == shown[0]).all():
        who = "every thread" if active is None or active.all() else "every thread that runs it"
        return [f"{what}{when}: **{(shown if len(shown) else lanes)[0]}** in {who}"]
    span = f"from {shown.min()} to {shown.max()}"
    step = int(lanes[1] - lanes[0])
    if active is None and (np.diff(lanes) == step).all():
        formula = "thread" if step == 1 else f"{step} × thread"
        span = f"**{formula}{f' + {lanes[0]}' if lanes[0] else ''}**, {span}".replace("+ -", "− ")
    grid = _grid(lanes.tolist(), active, analysis.kernel.target.wave)
    return [f"{what} per lane{when}: {span}", markdown.fenced(grid)]


def _conditions(trace: Trace, value: Int, when: str) -> str:
    samples = trace.samples_in(value.sampled | value.steered)
    said = [when] * bool(when)
    said += [f"taking {markdown.code(f'%{each.name}')} = {each.value}" for each in samples]
    return f" ({', '.join(said)})" if said else ""


def _grid(lanes: list[int], active: Mask | None, wave: int) -> str:
    cells = [str(n) if active is None or active[t] else "·" for t, n in enumerate(lanes)]
    first = 0 if active is None else int(active.argmax()) // wave * wave
    last = min(len(cells), first + _MOST_WAVES * wave)
    width = max(map(len, cells[first:last])) + 1
    count = 16 if 16 * width <= _COLUMNS else 8 if 8 * width <= _COLUMNS else 4
    rows = [
        f"{f'wave {t // wave}' if t % wave == 0 else '':7} lane {t % wave:2} │"
        + "".join(cell.rjust(width) for cell in cells[t : t + count])
        for t in range(first, last, count)
    ]
    return "\n".join(rows + [f"… and {len(cells) - last} more threads"] * (last < len(cells)))
