"""The banks: which lane each bank serves in each cycle of one wave's access."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ldsx.base.plurals import count
from ldsx.base.records import record
from ldsx.draw.picture import (
    MIN_WIDTH,
    Ink,
    Picture,
    Row,
    Run,
    Shape,
    box,
    flowed,
    gap,
    numbered,
    placed,
    words,
    wrapped,
)
from ldsx.draw.touched import OpLines, own_lines
from ldsx.hardware.banks import WORD, phase_costs
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import costs_of, instructions_of, lane_addresses
from ldsx.trace.events import Access

_GUTTER, _VERDICT = 5, 8

Turn = tuple[int, tuple[int, ...]]
"""One cycle of one bank: the address of a word, and the lanes that get it."""


@record()
class Phase:
    number: int
    lanes: tuple[int, ...]
    banks: tuple[tuple[Turn, ...], ...]

    @property
    def cycles(self) -> int:
        return max(map(len, self.banks))


@record()
class BankUse:
    """One execution of an access by one wave. `phases` are those of its slowest instruction."""

    line: int
    kind: str
    target: str
    wave: int
    waves: int
    execution: int
    executions: int
    iteration: tuple[int, ...]
    cycles: int
    ideal_cycles: int
    instructions: int
    width: int
    verified: bool
    placed: bool
    """Its buffer's address is known; otherwise that is taken to start a row of banks."""
    phases: tuple[Phase, ...]


def bank_use(
    analysis: Analysis,
    line: int,
    wave: int | None = None,
    execution: int | None = None,
    lines: OpLines | None = None,
) -> BankUse | str:
    """How the access on a line meets the banks, or why that is not known.

    The worst wave and execution are taken unless given. Both count from 0, and wrap around.
    """
    ops = (lines or own_lines(analysis)).accesses_on(line)
    if not ops:
        return f"Line {line} has no LDS access."
    op = max(ops, key=lambda op: (analysis.sites[op].ways, analysis.sites[op].cycles or 0))
    site, target = analysis.sites[op], analysis.kernel.target
    if site.cycles is None:
        return f"Line {line} has no bank picture: {site.undecided or 'no lane takes part'}."
    executions: list[list[Access]] = []
    for access in analysis.accesses[op]:
        if not access.part or not executions:
            executions.append([])
        executions[-1].append(access)
    execution = _worst(analysis, op, executions) if execution is None else execution
    parts = executions[execution := execution % len(executions)]
    service, waves = site.service, analysis.kernel.waves
    options = []
    for footprint in (part.footprint for part in parts if part.footprint):
        base = analysis.base_of(footprint.buffer) or 0
        for start, width, phases in instructions_of(footprint, base, service, target):
            grid = lane_addresses([footprint], [base + start], target.wave)[0]
            costs = phase_costs(grid, width, phases, service.serial).tolist()
            options.append((costs + [[0]] * (waves - len(costs)), grid, width, phases))
    by_wave = [sum(sum(option[0][number]) for option in options) for number in range(waves)]
    wave = by_wave.index(max(by_wave)) if wave is None else wave % waves
    drawn: list[Phase] = []
    width, verified = site.width or 0, site.verified
    if by_wave[wave]:
        _, grid, width, phases = max(options, key=lambda option: sum(option[0][wave]))
        addresses, verified = grid[wave].tolist(), phases.verified
        for number, lanes in enumerate(phases.lanes.tolist()):
            if active := {lane: addresses[lane] for lane in lanes if addresses[lane] >= 0}:
                turns = _turns(active, width, phases.banks, service.serial)
                drawn.append(Phase(number, tuple(lanes), turns))
    return BankUse(
        line=line,
        kind="direct load" if site.kind == "transfer" else site.kind,
        target=target.name,
        wave=wave,
        waves=waves,
        execution=execution,
        executions=len(executions),
        iteration=parts[0].iteration,
        cycles=by_wave[wave],
        ideal_cycles=sum(cost > 0 for option in options for cost in option[0][wave]),
        instructions=len(options),
        width=width,
        verified=verified,
        placed=analysis.base_of(parts[0].buffer) is not None,
        phases=tuple(drawn),
    )


def _worst(analysis: Analysis, op: Op, executions: list[list[Access]]) -> int:
    service = analysis.sites[op].service
    wanted = ((a.footprint, service) for parts in executions for a in parts if a.footprint)
    costs = costs_of(wanted, analysis.layout.offsets, analysis.kernel.target)
    ways = [
        max((costs[a.footprint, service].worst for a in parts if a.footprint), default=0)
        for parts in executions
    ]
    return ways.index(max(ways))


def _turns(
    addresses: dict[int, int], width: int, banks: int, serial: bool
) -> tuple[tuple[Turn, ...], ...]:
    queues: list[dict[tuple[int, int], list[int]]] = [{} for _ in range(banks)]
    for lane, address in sorted(addresses.items()):
        for word in range(address // WORD, address // WORD - (-width // WORD)):
            queues[word % banks].setdefault((word, lane * serial), []).append(lane)
    return tuple(
        tuple((word * WORD, tuple(lanes)) for (word, _), lanes in queue.items()) for queue in queues
    )


def draw_banks(
    use: BankUse | str,
    width: int = 100,
    *,
    depth: int = 6,
    key: bool = True,
    caption: str | None = None,
) -> Picture:
    """Each row is a cycle. A phase of over `depth` cycles is cut short, and says by how many.

    `caption` takes the place of the heading.
    """
    width = max(width, MIN_WIDTH)
    if isinstance(use, str):
        return Picture(tuple(wrapped(use, width, "muted")), use)
    if caption is None:
        rows = [*flowed(heading_of(use), width), *flowed(_verdict(use), width)]
    else:
        rows = list(flowed([[words(caption, bold=True)], *_verdict(use)], width))
    if use.phases:
        rows += _grid(use, width, max(depth, 2))
    if use.phases and key:
        rows += wrapped(
            "Each row is one cycle and each number a lane; + marks a word that lanes share. "
            "Only lanes of one phase (p0, p1, …) can conflict.",
            width,
            "muted",
        )
    return Picture(tuple(rows), f"The banks of the {use.kind} on line {use.line}")


def heading_of(use: BankUse) -> Iterator[list[Run]]:
    yield [words(f"{use.kind} on line {use.line}", bold=True, line=use.line)]
    yield [words(f"{use.width} B a lane")]
    yield [words(f"wave {use.wave}"), words(f" of 0-{use.waves - 1}" * (use.waves > 1), "muted")]
    if use.executions > 1:
        trip = f" (iteration {', '.join(map(str, use.iteration))})" * bool(use.iteration)
        yield [
            words(f"execution {use.execution + 1}"),
            words(f" of {use.executions:,}{trip}", "muted"),
        ]


def _verdict(use: BankUse) -> Iterator[list[Run]]:
    if not use.phases:
        yield [words("No lane of this wave takes part.", "muted")]
        return
    ways = max(phase.cycles for phase in use.phases)
    if ways > 1:
        yield [words(f"▲ {ways}-way conflict", "warning", True)]
        yield [words(f"{use.cycles} cycles where {use.ideal_cycles} would do")]
    else:
        yield [words("✔ no conflict", "good", True)]
        yield [words(count(use.cycles, "cycle"))]
    if use.instructions > 1:
        yield [words(f"the slowest of {use.instructions} instructions is drawn", "muted")]
    if not use.placed:
        yield [words("base unknown, taken as bank 0", "warning")]
    trust = "measured" if use.verified else "unverified"
    yield [words(f"{use.target} phase table: {trust}", "muted" if use.verified else "warning")]


def _grid(use: BankUse, width: int, depth: int) -> Iterator[Row]:
    """Banks that do not fit side by side go in bands, and a band that is idle is left out."""
    banks, room = len(use.phases[0].banks), width - _GUTTER - _VERDICT
    least = -(-3 // max(1, use.width // WORD))  # a lane's number needs three cells
    band = banks
    while band * least > room:
        band //= 2
    cell = min(room // band, 4)
    step = next(n for n in (1, 2, 4) if n * cell >= 3)
    for first in range(0, banks, band):
        busy = [phase for phase in use.phases if any(phase.banks[first : first + band])]
        if busy:
            labels = "".join(
                f"{bank:^{cell}}".ljust(cell * step) for bank in range(first, first + band, step)
            )
            yield (words("bank ".rjust(_GUTTER) + labels, "muted"),)
        for phase in busy:
            yield from _phase_rows(phase, range(first, first + band), cell, depth, use.line)


def _phase_rows(phase: Phase, banks: range, cell: int, depth: int, line: int) -> Iterator[Row]:
    cycles = max(len(phase.banks[bank]) for bank in banks)
    shown = cycles if cycles <= depth else depth - 1
    for cycle in range(shown):
        name = Run(
            f"p{phase.number} ".rjust(_GUTTER), "muted", tip=f"lanes {numbered(phase.lanes)}"
        )
        row = [gap(_GUTTER) if cycle else name]
        served = {bank: phase.banks[bank][cycle][1] for bank in banks if phase.banks[bank][cycle:]}
        for lanes, group in groupby(banks, served.get):
            own = list(group)
            if not lanes:
                row.append(Run("·".center(cell) * len(own), "faint"))
                continue
            queued = any(len(phase.banks[bank]) > 1 for bank in own)
            ink: Ink = "warning" if queued else "blue"
            label = f"{lanes[0]}{'+' * (len(lanes) > 1)}"
            byte = phase.banks[own[0]][cycle][0]
            tip = f"lane {numbered(lanes)}: byte {byte:,}, bank {numbered(own)}"
            shape: Shape = "block" if queued else "tint"
            row.append(box(cell * len(own), shape, ink, (label,), line=line, tip=tip))
        if not cycle and cycles > 1:
            row.append(words(f" {cycles}-way", "warning"))
        yield tuple(row)
    if shown < cycles:
        deep = [i for i, bank in enumerate(banks) if len(phase.banks[bank]) > shown]
        marks = [(i * cell, Run("⋮".center(cell), "warning")) for i in deep]
        more = words(f" {cycles - shown} more", "warning")
        yield placed([*marks, (len(banks) * cell, more)], (gap(_GUTTER),))
