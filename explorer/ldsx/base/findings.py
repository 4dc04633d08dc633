"""Findings, as plain data. docs/findings.md explains each code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Literal

from ldsx.base.origins import Origin
from ldsx.base.records import record

Severity = Literal["error", "warning", "note"]
Verdict = Literal["faulty", "proved", "tested", "incomplete"]

CODES: dict[str, tuple[Severity, str]] = {
    "syntax": ("error", "The text cannot be read as IR"),
    "invalid-ir": ("error", "MLIR's verifier rejects an op"),
    "lds-overflow": ("error", "The kernel needs more LDS than the chip has"),
    "dynamic-size-missing": ("error", "A launch gives no dynamic LDS to a kernel that uses it"),
    "dynamic-size-too-small": ("error", "A launch gives less dynamic LDS than the kernel touches"),
    "out-of-bounds": ("error", "An access leaves its buffer"),
    "race": ("error", "Two waves use the same bytes with no barrier between them"),
    "missing-wait": (
        "error",
        "Bytes or a register are used while a load or copy may still be at work on them",
    ),
    "uninitialized-read": ("error", "A value is read from bytes that nothing has written"),
    "divergent-barrier": ("error", "Only some threads reach a barrier"),
    "nonuniform-lds-base": ("error", "A direct load's LDS pointer differs within a wave"),
    "illegal-transfer-size": ("error", "The chip has no direct load of this size"),
    "misaligned": ("error", "An address breaks its promised alignment"),
    "bank-conflict": ("warning", "Lanes of one phase want different words of one bank"),
    "unfenced-barrier": ("warning", "A barrier is passed with LDS accesses in flight"),
    "aliased-dynamic": ("warning", "One dynamic array overwrites data that another still needs"),
    "upstream-miscompile": ("warning", "Upstream MLIR's own lowering gets these accesses wrong"),
    "unused-buffer": ("warning", "A buffer is never used, or never read"),
    "not-analysed": ("note", "ldsx could not decide something, and says why"),
    "not-assembled": ("note", "LLVM's assembler rejects this text, so nothing is proved"),
    "not-verified": ("note", "No MLIR verifier at hand knows this text"),
    "redundant-barrier": ("note", "A proved kernel stays proved without this barrier"),
    "occupancy": ("note", "A few bytes less would fit another workgroup"),
}
"""Each code's usual severity and its meaning."""
FIXABLE = frozenset(
    {"race", "missing-wait", "unfenced-barrier", "misaligned", "bank-conflict"}
    | {"dynamic-size-missing", "dynamic-size-too-small"}
)
"""The codes for which a fix is searched."""
LIKEWISE = "likewise here"
"""The note on each other place that a finding stands for."""
_HARMLESS_WARNINGS = ("bank-conflict", "unused-buffer", "upstream-miscompile")


@record(frozen=True)
class Related:
    line: int
    column: int
    message: str
    file: str | None = None
    """None stands for the finding's own."""
    origin: Origin | None = None


@record(frozen=True)
class Witness:
    """One instance of a fault."""

    threads: tuple[int, ...] = ()
    """The thread at the finding's line, then the one at its first related line."""
    waves: tuple[int, ...] = ()
    start: int = 0
    end: int = 0
    """Its bytes, if any, as addresses; counted from `buffer` where that has no address."""
    buffer: str | None = None
    iteration: tuple[int, ...] = ()
    interval: int | None = None
    """How many barriers come before it."""
    values: Mapping[str, int] = field(default_factory=dict, hash=False)
    """The arguments and workgroup ids that lead to it, by the names that pin them."""


@record(frozen=True)
class Finding:
    """Lines and columns count from 1, in characters; the end column is exclusive."""

    code: str
    severity: Severity
    kernel: str | None
    file: str
    line: int
    column: int
    message: str
    related: tuple[Related, ...] = ()
    end_column: int | None = None
    witness: Witness | None = None
    origin: Origin | None = None
    buffer: str | None = None
    """The label of the buffer or tensor that it is about."""
    lost_cycles: int | None = None
    """What a conflict costs one workgroup, in the run that was traced."""

    @property
    def is_fault(self) -> bool:
        """It makes its kernel `faulty`."""
        return is_fault(self.code, self.severity)


@record(frozen=True)
class KernelVerdict:
    name: str
    file: str
    line: int
    verdict: Verdict
    requires: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """What was not followed, and what would help. A `faulty` kernel may have some too."""
    checked: bool = True
    """False where none of its LDS could be checked, as at an abstract stage."""
    label: str | None = None
    """Its name in the user's source, such as `hgemm<64, 64>`."""
    title: str | None = None
    """What tells it from the other builds of the same source, such as an autotuner's config."""

    @property
    def gaps(self) -> tuple[str, ...]:
        """What was not followed. A `tested` kernel's reasons only say why it is not proved."""
        return () if self.verdict == "tested" else self.reasons


def is_fault(code: str, severity: Severity) -> bool:
    return severity == "error" or (severity == "warning" and code not in _HARMLESS_WARNINGS)


def verdict_of(
    findings: Iterable[Finding], reasons: Sequence[str], is_proved: bool = False
) -> Verdict:
    """The verdict on one kernel, given its findings and what was not followed."""
    if any(finding.is_fault for finding in findings):
        return "faulty"
    return "incomplete" if reasons else "proved" if is_proved else "tested"


@record(frozen=True)
class Coverage:
    accesses: int = 0
    decided: int = 0


@record(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    coverage: Coverage
    assumptions: tuple[str, ...] = ()
    kernels: tuple[KernelVerdict, ...] = ()

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")


def combine(reports: list[Report]) -> Report:
    """One report with every finding, in file and line order; but a source's conflicts come last,
    worst first.
    """
    findings = dict.fromkeys(finding for report in reports for finding in report.findings)
    return Report(
        tuple(sorted(findings, key=_order)),
        Coverage(
            sum(report.coverage.accesses for report in reports),
            sum(report.coverage.decided for report in reports),
        ),
        tuple(dict.fromkeys(each for report in reports for each in report.assumptions)),
        tuple(each for report in reports for each in report.kernels),
    )


def _order(finding: Finding) -> tuple[str, bool, int, int, int, bool]:
    lost = (finding.lost_cycles or 0) if finding.origin else 0
    return finding.file, bool(lost), -lost, finding.line, finding.column, not finding.is_fault
