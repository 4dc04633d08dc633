"""A report as a compiler prints one: the place, the message, the source line and a caret."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ldsx import Origin
from ldsx.base.findings import FIXABLE, LIKEWISE, Finding, Related, Report
from ldsx.base.plurals import count
from ldsx.session import Batch
from ldsx_cli.output import Segment, cell_len, print_styled

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan", "good": "bold green"}
_VERDICTS = {"faulty": "error", "incomplete": "warning", "tested": "good", "proved": "good"}
_BOLD, _DIM = "bold", "dim"
_QUOTE_WIDTH = 140
_WIDEST_NAME = 40
_MOST_CALLERS = 3
_MOST_REASONS = 3
_MOST_LINES = 10

Quoted = dict[tuple[str, int], str]


def show(
    batch: Batch[Any], verb: str | None, fixes: Sequence[str], notes: Sequence[str], stderr: bool
) -> None:
    """`verb` says what became of the fixes, and is None if none were looked for."""
    report = batch.report
    quotes = {place: text for each in batch.checked for place, text in each.lines.items()}
    parts = [part for finding in report.findings for part in _finding(finding, quotes)]
    for title in fixes:
        parts += [Segment(f"{verb} ", _STYLES["good"]), Segment(f"{title}\n")]
    parts += [Segment(f"{note}\n") for note in notes] + [Segment("\n")] * bool(fixes or notes)
    parts += [] if verb else _fix_hint(batch)
    parts += [*_verdicts(report), *_totals(batch), *_scope(batch)]
    print_styled(parts, stderr)


def _fix_hint(batch: Batch[Any]) -> list[Segment]:
    """A search compiles each candidate, which takes seconds, so it waits to be asked for."""
    editable = (each.report for each in batch.checked if each.is_editable)
    if not (number := sum(f.code in FIXABLE for report in editable for f in report.findings)):
        return []
    said = f"add --diff to search for a fix for {count(number, 'finding')}, or --fix to write it"
    return [Segment("fix: ", _STYLES["good"]), Segment(f"{said}\n\n")]


def _finding(finding: Finding, quotes: Quoted) -> Iterator[Segment]:
    style = _STYLES[finding.severity]
    yield Segment(f"{finding.file}:{finding.line}:{finding.column}: ", _BOLD)
    yield Segment(f"{finding.severity}: ", style)
    yield Segment(finding.message, _BOLD)
    yield Segment(f" [{finding.code}]\n", _DIM)
    text = quotes.get((finding.file, finding.line), "")
    yield from _quote(text, finding.line, finding.column, finding.end_column, style)
    yield from _origin(finding.origin, finding.file, finding.line, quotes)
    quoted = {_place(finding)}
    for related in (each for each in finding.related if each.message != LIKEWISE):
        file = related.file or finding.file
        yield Segment(f"{file}:{related.line}:{related.column}: ")
        yield Segment("note: ", _STYLES["note"])
        yield Segment(f"{related.message}\n")
        if (file, related.line) in quotes and _place(related) not in quoted and len(quoted) < 4:
            quoted.add(_place(related))
            if related.line != finding.line:
                yield from _quote(quotes[file, related.line], related.line, related.column)
            yield from _origin(related.origin, file, related.line, quotes)
    lines = {each.line for each in finding.related if each.message == LIKEWISE}
    if alike := sorted(lines - {finding.line}):
        listed = ", ".join(map(str, alike[:_MOST_LINES])) + ", …" * (len(alike) > _MOST_LINES)
        yield Segment(f"      = likewise on line{'s' * (len(alike) > 1)} {listed}\n", _DIM)
    yield Segment("\n")


def _place(each: Finding | Related) -> tuple[int, int | None]:
    """All of a kernel in an included file is on one line of the file that was named."""
    return each.line, each.origin.line if each.origin else None


def _origin(origin: Origin | None, file: str, line: int, quotes: Quoted) -> Iterator[Segment]:
    """Where the line that was just shown came from, unless it is the source itself."""
    if not origin:
        return
    callers = [f"called from {_nearby(each)}" for each in origin.callers[:_MOST_CALLERS]]
    callers += ["…"] * (len(origin.callers) > _MOST_CALLERS)
    if origin.line == line and origin.is_in(file):
        yield Segment(f"      = {', '.join(callers)}\n" * bool(callers), _DIM)
        return
    yield Segment("      = from ", _DIM)
    yield Segment(_nearby(origin) + f" ({origin.name})" * bool(origin.name))
    yield Segment("".join(f", {each}" for each in callers) + "\n", _DIM)
    if text := quotes.get((origin.file, origin.line)):
        yield from _quote(text, origin.line, origin.column or len(text) - len(text.lstrip()) + 1)


def _nearby(origin: Origin) -> str:
    """A compiler records whole paths, and one under the working folder reads better without it."""
    with suppress(OSError):
        return str(origin).removeprefix(f"{Path.cwd()}{os.sep}")
    return str(origin)


def _quote(
    text: str, line: int, column: int, end_column: int | None = None, style: str = ""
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


def _verdicts(report: Report) -> Iterator[Segment]:
    """A row for each kernel, and under it what it requires and what was not followed."""
    column = max((len(each.verdict) for each in report.kernels), default=0) + 2
    names = [f"@{k.name}" if k.label in (None, k.name) else str(k.label) for k in report.kernels]
    width = min(_WIDEST_NAME, max(map(cell_len, names), default=0))
    for kernel, name in zip(report.kernels, names, strict=True):
        yield Segment(kernel.verdict.ljust(column), _STYLES[_VERDICTS[kernel.verdict]])
        yield Segment(name + " " * (width - cell_len(name)), _BOLD)
        title = f"  {kernel.title}" if kernel.title else ""
        yield Segment(f"  {kernel.file}:{kernel.line}{title}\n", _DIM)
        verb = (
            "requires" if kernel.verdict in ("faulty", "incomplete") else f"{kernel.verdict} while"
        )
        remarks = [f"{verb} {' and '.join(kernel.requires)}"] * bool(kernel.requires)
        remarks += kernel.gaps[:_MOST_REASONS] or kernel.reasons[:1]
        if more := kernel.gaps[_MOST_REASONS:]:
            remarks.append(f"and {count(len(more), 'more reason')}")
        yield from (Segment(f"{'':{column}}{remark}\n") for remark in remarks)
    yield Segment("\n" * bool(report.kernels))


def _totals(batch: Batch[Any]) -> Iterator[Segment]:
    """Good news is given only if all was followed."""
    report = batch.report
    counts: Counter[str] = Counter(finding.severity for finding in report.findings)
    verdicts: Counter[str] = Counter(kernel.verdict for kernel in report.kernels)
    lost = [each for each in batch.unread if each.failure]
    items = [Segment(count(counts[kind], kind), _STYLES[kind]) for kind in _STYLES if counts[kind]]
    if report.kernels and not (counts["error"] or verdicts["incomplete"] or batch.unread):
        items.insert(0, Segment("No errors" if items else "No findings", _STYLES["good"]))
    for index, item in enumerate(items):
        yield from (Segment(", " * bool(index)), item)
    kernels = count(len(report.kernels), "kernel")
    files = f" {'of' if items else 'in'} {count(len(batch.files), 'file')}" * (len(batch.files) > 1)
    yield Segment(f" in {kernels}{files}" if items else f"{kernels}{files}")
    if len(verdicts) > 1 or verdicts["incomplete"]:
        yield Segment(": " + ", ".join(f"{verdicts[v]:,} {v}" for v in _VERDICTS if verdicts[v]))
    if lost:
        yield from (
            Segment("; "),
            Segment(f"{count(len(lost), 'file')} not read", _STYLES["error"]),
        )
    yield Segment(".\n")


def _scope(batch: Batch[Any]) -> Iterator[Segment]:
    report, passed_over = batch.report, batch.passed_over
    if passed_over:
        files = count(len(passed_over), "file")
        yield Segment(f"Passed over: {files} of machine code, whose IR was checked.\n")
    coverage = report.coverage
    if coverage.accesses or any(kernel.checked for kernel in report.kernels):
        yield Segment(
            f"Coverage: {coverage.decided} of {coverage.accesses} LDS accesses decided.\n"
        )
        yield Segment("Assumptions: none.\n" * (not report.assumptions))
    yield Segment("Assumptions:\n" * bool(report.assumptions))
    for assumption in report.assumptions:
        yield Segment(f"  - {assumption}\n")
