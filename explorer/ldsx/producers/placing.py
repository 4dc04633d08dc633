"""Carrying a build's results to the file that the user named, and to their names for things."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ldsx.base.findings import (
    LIKEWISE,
    Finding,
    KernelVerdict,
    Related,
    Report,
    combine,
    verdict_of,
)
from ldsx.base.origins import Origin
from ldsx.base.plurals import count
from ldsx.base.renaming import Renaming, reworded
from ldsx.base.verdicts import KernelCheck, is_ignored
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap
from ldsx.producers.builds import Build, Spot

if TYPE_CHECKING:
    from ldsx.checks.wait_counts import CounterWait

_LINE = re.compile(r"(?<!ISA )\bline (\d{1,9})\b")


def place_of(finding: Finding) -> tuple[object, ...]:
    """What the findings of one cause share, whichever build they come from."""
    return finding.kernel, finding.code, finding.line, finding.column, finding.buffer


def _by_source_line(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A pipelined loop has many TritonGPU ops for one line of Python. The worst stands for all."""
    groups: dict[object, list[Finding]] = {}
    for each in findings:
        origin = each.origin if each.code == "bank-conflict" and each.buffer else None
        key = (each.kernel, origin.file, origin.line, each.buffer) if origin else id(each)
        groups.setdefault(key, []).append(each)
    return tuple(map(_as_one, groups.values()))


def _as_one(conflicts: list[Finding]) -> Finding:
    worst = max(conflicts, key=lambda each: each.lost_cycles or 0)
    if not (others := [each for each in conflicts if each is not worst]):
        return worst
    lost = sum(each.lost_cycles or 0 for each in conflicts)
    said = f"; with {count(len(others), 'more op')} of its source line, {lost:,} cycles are lost"
    alike = (Related(e.line, e.column, LIKEWISE, e.file, e.origin) for e in others)
    related = (*worst.related, *alike)
    return replace(worst, message=worst.message + said, related=related, lost_cycles=lost)


class Placer:
    """Results go in with the lines of a build's text, and come out with those of its file."""

    def __init__(self, build: Build, document: Document) -> None:
        self.build, self.document = build, document
        self._found: dict[Kernel, tuple[Finding, ...]] = {}

    @cached_property
    def _renaming(self) -> Renaming:
        return Renaming(self.build.names)

    def report(self, report: Report) -> Report:
        build, worded = self.build, self._renaming.report(reworded(report, self._with_lines))
        placed = [self._finding(each) for each in worded.findings]
        heard = tuple(each for each in placed if not is_ignored(each, build.ignored))
        verdicts = tuple(self._verdict(each, placed, heard) for each in worded.kernels)
        assumptions = (*filter(None, [build.stale]), *build.notes, *worded.assumptions)
        return combine([Report(_by_source_line(heard), report.coverage, assumptions, verdicts)])

    def remember(self, kernels: Sequence[Kernel], checks: Sequence[KernelCheck]) -> None:
        """So that `unplaced` need not check them again."""
        self._found |= zip(kernels, (each.findings for each in checks), strict=True)

    def unplaced(self, finding: Finding) -> Finding | None:
        """The worst finding in the text that is placed as this one is."""
        kernels = self.document.named(finding.kernel) if finding.kernel else []
        for kernel in set(kernels) - self._found.keys():
            self._found[kernel] = self.document.check_alone(kernel).findings
        found = (each for kernel in kernels for each in self._found[kernel])
        same = [each for each in found if place_of(self._finding(each)) == place_of(finding)]
        return max(same, key=lambda each: each.lost_cycles or 0, default=None)

    def map(self, lds: KernelMap) -> KernelMap:
        placed: KernelMap = self._part(lds)
        build, is_assumed = self.build, lds.target_assumed or self.build.target_assumed
        if placed.unknown:
            placed = replace(placed, unknown="; ".join((placed.unknown, *build.reasons)))
        return replace(placed, target_assumed=is_assumed, title=build.title, file=build.file)

    def wait(self, wait: CounterWait) -> CounterWait:
        def lines(numbers: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(dict.fromkeys(map(self.line, numbers)))

        return replace(
            wait,
            line=self.line(wait.line),
            completes=lines(wait.completes),
            leaves=lines(wait.leaves),
            needed_by=wait.needed_by and self.line(wait.needed_by),
            needed_for=wait.needed_for and self.line(wait.needed_for),
            unknown=wait.unknown and self.words(wait.unknown),
        )

    def words(self, text: str) -> str:
        return self._renaming.words(self._with_lines(text))

    def line(self, line: int) -> int:
        return self._locate(self._spot_at(line)).line

    def own_line(self, line: int) -> int | None:
        """As `line`, but None where the text does not say."""
        found = self.build.locate(self._spot_at(line))
        return found and found.line

    def line_in_text(self, line: int) -> int | None:
        """Of the many ops that a line of the file became, one that has to do with LDS."""
        document = self.document
        for kernel in document.kernels:
            buffers = (each.op for each in kernel.buffers)
            own = (op for body in kernel.bodies for op in body.ops)
            for op in chain(document.analysis(kernel).sites, buffers, [kernel.op], own):
                number = document.tree.line(op)
                found = self.build.locate(Spot(number, 1, None, kernel.origin_of(op)))
                if found and found.line == line:
                    return number
        return None

    def _spot_at(self, line: int) -> Spot:
        return Spot(line, 1, None, self.document.origin_at(line))

    def _with_lines(self, text: str) -> str:
        return _LINE.sub(lambda found: self._in_words(int(found[1])), text)

    def _in_words(self, line: int) -> str:
        spot = self._locate(self._spot_at(line))
        origin = spot.origin and spot.origin.in_users_code()
        if origin and not self.build.locate(spot) and self.build.included_at(origin):
            return f"{PurePath(origin.file).name}:{origin.line}"
        return f"line {spot.line}"

    def _finding(self, finding: Finding) -> Finding:
        spot = self._locate(Spot(finding.line, finding.column, finding.end_column, finding.origin))
        related = tuple(dict.fromkeys(map(self._related, finding.related)))
        return replace(finding, file=self.build.file, related=related, **spot._asdict())

    def _related(self, related: Related) -> Related:
        spot = self._locate(Spot(related.line, related.column, None, related.origin))
        return Related(spot.line, spot.column, related.message, self.build.file, spot.origin)

    def _verdict(
        self, verdict: KernelVerdict, placed: list[Finding], heard: tuple[Finding, ...]
    ) -> KernelVerdict:
        build, word = self.build, verdict.verdict
        doubts = (*filter(None, [build.stale]), *build.reasons)
        reasons = tuple(dict.fromkeys((*doubts, *verdict.gaps)))
        faults = [each for each in placed if each.kernel == verdict.name and each.is_fault]
        is_silenced = bool(faults) and not any(each in heard for each in faults)
        if is_silenced or (doubts and word != "faulty"):
            word = verdict_of((), reasons)
        line = self.line(verdict.line)
        return replace(
            verdict,
            file=build.file,
            line=line,
            verdict=word,
            reasons=reasons or verdict.reasons,
            title=build.title,
        )

    def _part(self, part: Any) -> Any:
        """A map, or any of its parts: each has a `line`, an `origin` or both."""
        if isinstance(part, tuple):
            return tuple(map(self._part, part)) if part and is_dataclass(part[0]) else part
        if not is_dataclass(part) or isinstance(part, type | Origin):
            return part
        values = {each.name: self._part(getattr(part, each.name)) for each in fields(part)}
        if isinstance(values.get("line"), int) and "origin" in values:
            spot = self._locate(Spot(values["line"], 1, None, values["origin"]))
            values |= {"line": spot.line, "origin": spot.origin}
        for key in ("reason", "note", "unknown"):
            if isinstance(values.get(key), str):
                values[key] = self.words(values[key])
        return replace(part, **values)

    def _locate(self, spot: Spot) -> Spot:
        if found := self.build.locate(spot):
            return found
        document, tree = self.document, self.document.tree
        kernel = document.kernel_at(tree.line_start(spot.line) + spot.column - 1)
        for each in [kernel] if kernel else document.kernels[:1]:
            own = Spot(tree.line(each.op), 1, None, each.origin_of(each.op))
            if found := self.build.locate(own):
                return found._replace(end_column=None, origin=spot.origin or found.origin)
            if own.origin and (found := self.build.included_at(own.origin)):
                return found._replace(origin=(spot.origin or own.origin).in_users_code())
        return Spot(1, 1, None, spot.origin)
