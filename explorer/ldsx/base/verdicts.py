"""From each kernel's own checks to its verdict, once the text's errors and comments are known."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from ldsx.base.findings import Coverage, Finding, KernelVerdict, Report, combine, verdict_of
from ldsx.base.records import record

Position = tuple[int, int]
"""A line and a column."""
Extent = tuple[Position, Position]

# An op that the verifier rejects may be the very barrier or store that seems to be missing.
_FROM_A_LOST_OP = ("race", "missing-wait", "uninitialized-read", "unused-buffer")


@record()
class KernelCheck:
    """One kernel checked by itself. It is plain data, so a forked process can make it."""

    findings: tuple[Finding, ...]
    coverage: Coverage
    assumptions: tuple[str, ...]
    verdict: KernelVerdict
    """Before the `Judge` has seen it."""
    own: tuple[Extent, ...]
    """Its text, its callees' and its globals'."""
    hosts: tuple[Extent, ...]
    """The functions that launch it."""
    chunk: int
    """Which of the parts between `// -----` lines it is in."""
    uses_globals: bool
    position: Position

    @property
    def lines(self) -> list[tuple[int, int]] | None:
        """The lines that its findings rest on. None for any, as all who use a global place it."""
        spans = [(start[0], end[0]) for start, end in self.own + self.hosts]
        return None if self.uses_globals else spans


class Judge:
    """What a whole text says about its kernels: its errors, and its `// ldsx: ignore` comments."""

    def __init__(
        self,
        found: Iterable[Finding],
        strays: Mapping[int, Finding],
        ignored: Mapping[int, Collection[str]],
        in_comments: Collection[Position],
    ) -> None:
        """`found` are the reader's and the verifier's findings.

        `strays` has, by chunk, an error outside all functions: it may have cost any kernel there
        a buffer or a setting. `ignored` has the silenced codes by line. The errors `in_comments`
        cost no op.
        """
        found = sorted(dict.fromkeys(found), key=_position)
        self._errors = [each for each in found if each.severity == "error"]
        self._doubt = next((each for each in found if each.code == "not-assembled"), None)
        self._strays, self._ignored, self._in_comments = strays, ignored, in_comments
        self.findings = self._heard(found)
        """Those of the text, and of no kernel's checks."""

    def report(self, checks: Iterable[KernelCheck]) -> Report:
        return combine([Report(self.findings, Coverage()), *map(self.kernel_report, checks)])

    def kernel_report(self, check: KernelCheck) -> Report:
        """The findings of its checks that stand, and its verdict."""
        findings, reasons = check.findings, check.verdict.reasons
        unproved, reasons = (reasons, ()) if check.verdict.verdict == "tested" else ((), reasons)
        errors = list(self._errors_in(check.own))
        stray = [self._strays[check.chunk]] if check.chunk in self._strays else []
        if lost := next((e for e in errors if _position(e) not in self._in_comments), None):
            findings = tuple(each for each in findings if each.code not in _FROM_A_LOST_OP)
            if check.verdict.checked:
                where = f"line {lost.line}"
                reasons += (f"races and unwritten reads are not checked until {where} is mended",)
        elif near := next(chain(errors, self._errors_in(check.hosts), stray), None):
            reasons += (
                f"line {near.line} has an error, so a buffer, launch or setting may be missing",
            )
        is_proved = check.verdict.verdict == "proved" and not errors
        is_proved &= not any(each.is_fault for each in check.findings)  # silenced, but there
        if is_proved and self._doubt:
            is_proved = False
            unproved = (f"LLVM rejects line {self._doubt.line}, so ldsx may have misread it",)
        findings = self._heard(findings)
        word = verdict_of((*findings, *self._heard(errors)), reasons, is_proved)
        verdict = replace(check.verdict, verdict=word, reasons=reasons or unproved)
        return Report(findings, check.coverage, check.assumptions, (verdict,))

    def findings_in(self, check: KernelCheck) -> tuple[Finding, ...]:
        """The text's errors that lie in a kernel."""
        return self._heard(list(self._errors_in(check.own)))

    def _errors_in(self, extents: Iterable[Extent]) -> Iterator[Finding]:
        for start, end in extents if self._errors else ():
            first = bisect_left(self._errors, start, key=_position)
            yield from self._errors[first : bisect_right(self._errors, end, key=_position)]

    def _heard(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(each for each in findings if not is_ignored(each, self._ignored))


def is_ignored(finding: Finding, ignored: Mapping[int, Collection[str]]) -> bool:
    """`ignored` has the silenced codes by line. A pair is silenced at either of its lines."""
    if not ignored:
        return False
    lines = [finding.line]
    if finding.witness and len(finding.witness.threads) == 2:
        lines += [related.line for related in finding.related[:1]]
    codes = {code for line in lines for code in ignored.get(line, ())}
    return finding.code in codes or "*" in codes


def _position(finding: Finding) -> Position:
    return finding.line, finding.column
