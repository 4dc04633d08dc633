"""Which of a step's findings its pass brought in.

Lowering multiplies ops, and so a fault's findings. One is old if its ops came from those of an
earlier finding.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.steps.changes import barrier_change, kernel_pairs
from ldsx.steps.logs.texts import lacks_context
from ldsx.steps.step import Step, findings_in

_CONFLICT = "bank-conflict"


class NewFinding(NamedTuple):
    finding: Finding
    ways: tuple[int, int] | None = None
    """For a conflict that was there and grew: its ways before, and now."""

    @property
    def words(self) -> str:
        change = "goes from {} to {} ways".format(*self.ways) if self.ways else "appears"
        return f"{self.finding.code} {change}: {self.finding.message}"


def lines_of(finding: Finding) -> list[int]:
    """Its own line first. The other access of a pair comes second."""
    return [finding.line, *(r.line for r in finding.related if r.file in (None, finding.file))]


def new_findings(step: Step) -> Iterator[NewFinding]:
    before = step.steps.before(step.index) if step.changed and step.findings else None
    if before is None or (step.is_dump and any(map(lacks_context, before.kernels))):
        return  # they may have been there all along
    known, grown = findings_in(before), _grown_conflicts(step, before)
    conflicts = [each for each in step.findings if each.code == _CONFLICT]
    named = {line for each in conflicts for line in lines_of(each)}
    for line, (old, new) in list(grown.items()):  # one finding may stand for many accesses
        if old < new and line not in named:
            grown[min(conflicts, key=lambda each: abs(each.line - line)).line] = old, new
    for finding in sorted(step.findings, key=lambda each: not each.is_fault):
        alike = [old for old in known if old.code == finding.code]
        if finding.code != _CONFLICT:
            if not alike or _is_new(step, finding, alike):
                yield NewFinding(finding)
        elif changes := [grown[line] for line in lines_of(finding) if line in grown]:
            if worse := [(old, new) for old, new in changes if old < new]:
                yield NewFinding(finding, None if worse[0][0] == 1 else worse[0])
        elif not alike or _is_new(step, finding, alike):
            yield NewFinding(finding)


def _is_new(step: Step, finding: Finding, alike: list[Finding]) -> bool:
    is_pair = bool(finding.witness and len(finding.witness.threads) == 2)
    is_pair = is_pair and finding.code != _CONFLICT
    ends = (step.steps.lines_before(step.index, n) for n in lines_of(finding)[: 1 + is_pair])
    origins = [set(lines) for lines in ends if lines]
    if origins and any(all(end & set(lines_of(old)) for end in origins) for old in alike):
        return False
    # Of the accesses that one missing barrier exposes, only the first pair is reported. A pass
    # that reorders them changes which that is, and adds nothing.
    are_more = sum(each.code == finding.code for each in step.findings) > len(alike)
    if is_pair and barrier_change(step):
        return are_more or bool(origins)
    involved = {line for old in alike for line in lines_of(old)}
    return (are_more or not is_pair) and any(end.isdisjoint(involved) for end in origins)


def _grown_conflicts(step: Step, before: Document) -> dict[int, tuple[int, int]]:
    """For each access that came from others, their ways and its own.

    LLVM's passes make some addresses harder to follow and others easier, which is no change.
    """
    found: dict[int, tuple[int, int]] = {}
    has_conflict = any(each.code == _CONFLICT for each in step.findings)
    for was, now in kernel_pairs(step) if has_conflict else ():
        assert step.document
        old = {access.line: access.ways for access in before.map(was).accesses}
        for access in (each for each in step.document.map(now).accesses if each.ways > 1):
            ways = [old[n] for n in step.steps.lines_before(step.index, access.line) if n in old]
            if ways and (all(ways) or step.language != "mlir"):
                found[access.line] = (max(ways) if all(ways) else access.ways), access.ways
    return found
