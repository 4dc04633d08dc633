"""A report as a compiler prints one: the place, the message, the source line and a caret."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from ldsx.base.findings import Finding, Report
from ldsx.base.plain import printable
from ldsx_cli.check_files import Checked
from ldsx_cli.output import console

_STYLES = {
    "error": Style(color="red", bold=True),
    "warning": Style(color="yellow", bold=True),
    "note": Style(color="cyan", bold=True),
    "good": Style(color="green", bold=True),
}
_BOLD, _DIM = Style(bold=True), Style(dim=True)
_QUOTE_WIDTH = 140


def show(report: Report, checked: list[Checked], fixed: bool, stderr: bool) -> None:
    quotes = {place: text for each in checked for place, text in each.quotes.items()}
    parts = [part for finding in report.findings for part in _finding(finding, quotes)]
    for title in (title for each in checked for title in each.fixes):
        parts += [
            Segment("fixed " if fixed else "would fix ", _STYLES["good"]),
            Segment(f"{title}\n"),
        ]
    parts += _summary(report, checked)
    safe = [Segment(printable(part.text), part.style) for part in parts]
    console(stderr).print(Segments(safe), end="", crop=False)


def _finding(finding: Finding, quotes: dict[tuple[str, int], str]) -> Iterator[Segment]:
    style = _STYLES[finding.severity]
    yield Segment(f"{finding.file}:{finding.line}:{finding.column}: ", _BOLD)
    yield Segment(f"{finding.severity}: ", style)
    yield Segment(finding.message, _BOLD)
    yield Segment(f" [{finding.code}]\n", _DIM)
    text = quotes.get((finding.file, finding.line), "")
    yield from _quote(text, finding.line, finding.column, finding.end_column, style)
    quoted = {finding.line}
    for related in finding.related:
        yield Segment(f"{finding.file}:{related.line}:{related.column}: ")
        yield Segment("note: ", _STYLES["note"])
        yield Segment(f"{related.message}\n")
        if related.line not in quoted and len(quoted) < 4:
            quoted.add(related.line)
            yield from _quote(
                quotes.get((finding.file, related.line), ""), related.line, related.column
            )
    yield Segment("\n")


def _quote(
    text: str, line: int, column: int, end_column: int | None = None, style: Style | None = None
) -> Iterator[Segment]:
    """The line, cut to the part around the column, and with a style a caret under that."""
    text = text.replace("\t", " ")
    indent = len(text) - len(text.lstrip())
    start = column - 20 if column - indent > _QUOTE_WIDTH // 2 else min(indent, column - 1)
    shown = text[start : start + _QUOTE_WIDTH]
    yield Segment(f"{line:>5} | ", _DIM)
    yield Segment(shown + "…" * (len(text) > start + _QUOTE_WIDTH) + "\n")
    if style:
        before, marked = (
            shown[: column - 1 - start],
            shown[column - 1 - start : (end_column or 0) - 1 - start],
        )
        yield Segment("      | " + " " * cell_len(before), _DIM)
        yield Segment("^".ljust(cell_len(marked) if end_column else 1, "~") + "\n", style)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _summary(report: Report, checked: list[Checked]) -> Iterator[Segment]:
    counts: Counter[str] = Counter(finding.severity for finding in report.findings)
    found = [kind for kind in _STYLES if counts[kind]]
    if not counts["error"]:
        yield Segment("No errors" if found else "No findings", _STYLES["good"])
    for index, kind in enumerate(found):
        yield Segment(", " if index or not counts["error"] else "")
        yield Segment(_count(counts[kind], kind), _STYLES[kind])
    kernels = _count(sum(each.kernels for each in checked), "kernel")
    files = f" of {_count(len(checked), 'file')}" if len(checked) > 1 else ""
    yield Segment(f" in {kernels}{files}.\n")
    coverage = report.coverage
    yield Segment(f"Coverage: {coverage.decided} of {coverage.accesses} LDS accesses decided.\n")
    yield Segment("Assumptions:\n" if report.assumptions else "Assumptions: none.\n")
    for assumption in report.assumptions:
        yield Segment(f"  - {assumption}\n")
