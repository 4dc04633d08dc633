"""Versions of kernels side by side, as plain data. The figures are counts, never times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.findings import Verdict

if TYPE_CHECKING:
    from ldsx.steps.divergence import Divergence

_BEST_FIRST: tuple[Verdict, ...] = ("proved", "tested", "incomplete", "faulty")
_UNKNOWN = "?"


@dataclass(frozen=True, slots=True)
class ComparedKernel:
    """A figure that cannot be worked out is None, and `notes` says why."""

    name: str
    file: str
    title: str | None
    """What tells it from its namesakes, such as a config or a pipeline."""
    version: int
    """Which of the inputs or lowerings it comes from."""
    target: str
    verdict: Verdict
    total_bytes: int | None = None
    vector_registers: int | None = None
    scalar_registers: int | None = None
    spills: int | None = None
    waves_per_simd: int | None = None
    limited_by: tuple[str, ...] = ()
    lds_cycles: int | None = None
    """One workgroup's, in the comparison's scenario."""
    ideal_lds_cycles: int | None = None
    barriers: int | None = None
    """As written, not as run."""
    faults: tuple[str, ...] = ()
    """The codes of the findings that make it faulty."""
    is_rejected: bool = False
    """The compiler fails on it."""
    notes: tuple[str, ...] = ()
    label: str | None = None
    """Its name in the user's source, such as `hgemm<64, 64>`."""
    fault_count: int = 0
    """A code counts once for each buffer, so that unrolling adds none."""

    @property
    def shown_name(self) -> str:
        return self.label or self.name

    @property
    def lost_cycles(self) -> int | None:
        """To bank conflicts."""
        if self.lds_cycles is None or self.ideal_lds_cycles is None:
            return None
        return self.lds_cycles - self.ideal_lds_cycles


class Cell(NamedTuple):
    text: str
    change: int = 0
    """1 if it is better than the first of its namesakes, and -1 if it is worse."""


class Table(NamedTuple):
    headings: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    numeric: tuple[bool, ...]
    """Which columns align to the right."""


@dataclass(frozen=True, slots=True)
class Comparison:
    kernels: tuple[ComparedKernel, ...]
    """Namesakes stand together, in the order of their inputs."""
    first_difference: Divergence | None = None
    """Of two lowerings or two logs, if they differ."""
    compares_steps: bool = False
    scenario: Mapping[str, int] = field(default_factory=dict)
    """The values, which nothing fixes, that every row's cycles were counted with."""
    cycles_of: str = "IR"
    """`machine code` or `IR`."""

    def rivals(self) -> list[list[ComparedKernel]]:
        """The rows that are versions of one kernel: namesakes, or with none of those, all."""
        by_name: dict[str, list[ComparedKernel]] = {}
        for row in self.kernels:
            by_name.setdefault(row.name, []).append(row)
        return list(by_name.values()) if len(by_name) < len(self.kernels) else [list(self.kernels)]

    def regressions(self) -> list[str]:
        """Each way in which a kernel's last version is worse than its first."""
        pairs = (pair for rows in self.rivals() for pair in _ends(rows))
        return [
            f"{'@' * (new.shown_name == new.name)}{new.shown_name}: {what}"
            for old, new in pairs
            for what in _regressions(old, new)
        ]

    def table(self) -> Table:
        chips = len({row.target for row in self.kernels}) > 1
        rows = [(row, group[0]) for group in self.rivals() for row in group]
        columns = [
            (
                "kernel",
                False,
                [Cell(row.shown_name * (row is b or row.name != b.name)) for row, b in rows],
            ),
            ("version", False, [Cell(label) for label in _labels([row for row, _ in rows])]),
            ("chip", False, [Cell(row.target * chips) for row, _ in rows]),
        ]
        for heading, name, sign in _FIGURES:
            cells = [_figure(getattr(row, name), getattr(b, name), sign) for row, b in rows]
            columns.append((heading, True, cells))
            if name == "waves_per_simd":
                limits = [Cell(" and ".join(row.limited_by)) for row, _ in rows]
                columns.append(("limited by", False, limits))
        columns.append(("verdict", False, [_verdict(row, base) for row, base in rows]))
        headings, numeric, shown = zip(
            *(e for e in columns if any(c.text for c in e[2])), strict=True
        )
        return Table(headings, tuple(zip(*shown, strict=True)), numeric)

    def footnotes(self) -> list[str]:
        """What the cycles are of, and why a figure is missing."""
        values = ", ".join(f"{name} = {value:,}" for name, value in self.scenario.items())
        notes = [
            f"Cycles are one workgroup's, in its {self.cycles_of}"
            + f", with {values}" * bool(values)
            + "."
        ]
        said: dict[str, list[str]] = {}
        for row, label in zip(self.kernels, _labels(list(self.kernels)), strict=True):
            for note in row.notes:
                said.setdefault(note, []).append(f"{row.shown_name} {label}".rstrip())
        for note, who in said.items():
            whose = "Every row" if len(who) == len(self.kernels) > 1 else ", ".join(who)
            notes.append(f"{whose}: {note}")
        return notes


_FIGURES = (
    ("LDS B", "total_bytes", 0),
    ("VGPRs", "vector_registers", 0),
    ("spills", "spills", -1),
    ("waves", "waves_per_simd", 1),
    ("LDS cycles", "lds_cycles", -1),
    ("lost", "lost_cycles", -1),
    ("barriers", "barriers", 0),
)
"""Each column's heading and field, and whether more is better (1), worse (-1) or neither."""


def _ends(rows: list[ComparedKernel]) -> list[tuple[ComparedKernel, ComparedKernel]]:
    """The first and the last; between two caches, each config with its like."""
    first, last = ({r.title: r for r in rows if r.version == rows[at].version} for at in (0, -1))
    if rows[0].version != rows[-1].version and (shared := [t for t in last if t and t in first]):
        return [(first[title], last[title]) for title in shared]
    return [(rows[0], rows[-1])] if rows[1:] else []


def _labels(rows: list[ComparedKernel]) -> list[str]:
    """Files are named where nothing else tells a row from its namesakes."""
    alike = Counter((row.name, row.title) for row in rows)
    are_files = len({row.file for row in rows}) > 1
    are_versions = len({row.version for row in rows}) > 1
    named = (
        are_files and (alike[row.name, row.title] > 1 or (are_versions and not row.title))
        for row in rows
    )
    return [
        " ".join(filter(None, (row.file * is_named, row.title)))
        for row, is_named in zip(rows, named, strict=True)
    ]


def _figure(value: int | None, base: int | None, sign: int) -> Cell:
    if value is None or base is None:
        return Cell(_UNKNOWN if value is None else f"{value:,}")
    return Cell(f"{value:,}", sign * ((value > base) - (value < base)))


def _verdict(row: ComparedKernel, base: ComparedKernel) -> Cell:
    new, old = ((_BEST_FIRST.index(each.verdict), each.fault_count) for each in (row, base))
    number = f"{row.fault_count} faults: " * (row.fault_count > len(row.faults))
    faults = f" ({number}{', '.join(row.faults)})" * bool(row.faults)
    return Cell(row.verdict + faults, (new < old) - (new > old))


def _regressions(old: ComparedKernel, new: ComparedKernel) -> Iterator[str]:
    if _verdict(new, old).change < 0:
        if new.verdict == old.verdict:
            yield f"faults go from {old.fault_count:,} to {new.fault_count:,}"
        else:
            yield f"the verdict goes from {old.verdict} to {new.verdict}"
    if new.is_rejected and not old.is_rejected:
        yield "it no longer compiles"
    for what, was, now, sign in (
        ("LDS cycles", old.lds_cycles, new.lds_cycles, -1),
        ("spills", old.spills, new.spills, -1),
        ("waves per SIMD", old.waves_per_simd, new.waves_per_simd, 1),
    ):
        if was is not None and now is not None and _figure(now, was, sign).change < 0:
            yield f"{what} go from {was:,} to {now:,}"
