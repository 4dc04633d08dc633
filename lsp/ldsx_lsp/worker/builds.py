"""The jobs of `analysis`, for an input that a producer reads: a source, or TritonGPU IR."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ldsx import Finding, LdsxError
from ldsx.assist import (
    PlacedKernel,
    buffer_at,
    escaped,
    explain,
    explain_line,
    hints,
    kernel_line,
    line_hints,
    summarize,
)
from ldsx.base.errors import PlacedError
from ldsx.draw import VERDICTS
from ldsx.session import Overview
from ldsx.syntax.name_lookup import names_of
from ldsx_lsp.snapshot import Json
from ldsx_lsp.worker import answers
from ldsx_lsp.worker.messages import CheckedKernel, Explained
from ldsx_lsp.worker.task import Task

_LONGEST_LENS = 160


def without_builds(task: Task, error: LdsxError) -> Any:
    """A source that has not been compiled, or cannot be, says why in a note and a lens."""
    line, why = kernel_line(task.snapshot.text), str(error).removeprefix(f"{task.source.name}: ")
    if isinstance(error, PlacedError) and task.source.saved == task.source.text:
        line, why = error.line, error.cause
    if task.name == "lds_map":
        raise error
    results = {
        "check": ([_unchecked(task, line, why)], 1),
        "lenses": [_notice(task, line, why)],
        "hover": Explained([]),
        "inlay_hints": [],
        "fixes": [],
    }
    return results.get(task.name)


def _unchecked(task: Task, line: int, why: str) -> CheckedKernel:
    note = Finding("not-analysed", "note", None, task.source.name, line, 1, f"not analysed: {why}")
    verdict = {"verdict": "incomplete", "requires": (), "reasons": (why,)}
    return CheckedKernel((line, 0), None, [task.snapshot.encoded(note)], verdict, "")


def _notice(task: Task, line: int, why: str) -> Json:
    title = f"LDS not checked: {why[:_LONGEST_LENS]}" + "…" * (len(why) > _LONGEST_LENS)
    return {
        "kernel": None,
        "range": task.snapshot.line_range(line),
        "position": None,
        "title": title,
    }


def check(task: Task, overview: Overview) -> tuple[list[CheckedKernel], int]:
    """One kernel's configs at a time."""
    groups, done = overview.groups, task.params["done"]
    for placed in (each for group in groups[done : done + 1] for each in group):
        overview.survey.check(placed.kernel, task.params["stage"])
    checked = [_checked(task, overview, group) for group in groups[done : done + 1]]
    if done >= len(groups):
        checked = [_unchecked(task, k.line, k.reasons[0]) for k in overview.unchecked]
    return checked, len(groups) + len(overview.unchecked)


def _checked(task: Task, overview: Overview, group: list[PlacedKernel]) -> CheckedKernel:
    diagnostics = list(map(task.snapshot.encoded, overview.findings(group)))
    tally = overview.tally(group)
    said = [VERDICTS[word][0] + f" ({count})" * (len(tally) > 1) for word, count in tally.items()]
    verdict = answers.verdict_fields(overview.report(overview.worst(group)).kernels[0])
    return CheckedKernel((group[0].line, 1), None, diagnostics, verdict, " · ".join(said))


def _chosen(task: Task, overview: Overview) -> tuple[PlacedKernel | None, list[PlacedKernel]]:
    group = overview.group_at(task.line, task.params.get("kernel"))
    return task.chosen_config(group) if group else None, group


def _is_own_text(task: Task, placed: PlacedKernel) -> bool:
    """The producer only knows more about it, as of the LLVM IR in Triton's cache."""
    return not task.snapshot.is_source and placed.document.text == task.snapshot.document.text


def _buffer(task: Task, placed: PlacedKernel) -> str | None:
    line, column = task.snapshot.tree.position(task.offset)
    start, end = (task.snapshot.tree.line_start(each) for each in (line, line + 1))
    return buffer_at(placed, line, task.snapshot.text[start:end], column - 1)


def hover(task: Task, overview: Overview) -> Explained:
    placed, group = _chosen(task, overview)
    if placed and _is_own_text(task, placed):
        found = explain(placed.document, names_of(placed.document.tree), task.offset)
        return Explained(answers.markdown_of(task, found.paragraphs), found.leads, found.has_buffer)
    if not placed or not overview.is_unedited(task.line):
        return Explained([])
    buffer = _buffer(task, placed)
    paragraphs = answers.markdown_of(task, explain_line(placed, task.line, buffer))
    remarks = [f"In {placed.title or placed.label}, one of {len(group)} configs"] * (len(group) > 1)
    remarks += [f"Out of date: {why}" for why in (overview.why_stale(placed),) if why]
    paragraphs += [f"*{escaped(each)}*" for each in remarks if paragraphs]
    return Explained(paragraphs, True, bool(buffer) or task.line in placed.accesses)


def inlay_hints(task: Task, overview: Overview) -> list[Json]:
    snapshot, found = task.snapshot, []
    start, end = snapshot.span(task.params["range"])
    first, last = (snapshot.tree.position(each)[0] for each in (start, end))
    for placed in map(overview.worst, overview.groups):
        if _is_own_text(task, placed):
            own = hints(placed.document, start, end)
            return [answers.hint(snapshot.position(h.offset), h.label, h.tip) for h in own]
        found += [
            answers.hint(snapshot.line_range(line)["end"], label, tip)
            for line, label, tip in line_hints(placed)
            if first <= line <= last and overview.is_unedited(line)
        ]
    return found


def _identity(task: Task, placed: PlacedKernel) -> Json:
    range = task.snapshot.line_range(placed.line)
    return {"kernel": placed.name, "range": range, "position": (placed.line, 1)}


def lenses(task: Task, overview: Overview) -> list[Json]:
    found = [_notice(task, each.line, each.reasons[0]) for each in overview.unchecked]
    for group in overview.groups:
        summaries = [summarize(each.document, each.kernel) for each in group]
        title = summaries[0].sentence
        if any(each.sentence != title for each in summaries):
            sizes = sorted(each.total_bytes for each in summaries if each.total_bytes is not None)
            title = f"LDS {sizes[0]:,} to {sizes[-1]:,} B" if sizes else "LDS size unknown"
        title += f" · {len(group)} configs" * (len(group) > 1)
        title += " · out of date" * any(map(overview.why_stale, group))
        found.append(_identity(task, group[0]) | {"title": title})
    return found


def fixes(task: Task, overview: Overview) -> list[Json]:
    if overview.is_edited:  # their edits are of the text that was compiled
        return []
    if not (group := overview.group_at(task.lines[0])):
        return []
    placed = overview.worst(group)
    report = replace(overview.report(placed), findings=overview.findings(group))
    return answers.quick_fixes(task, [(placed, report)])


def kernel_here(task: Task, overview: Overview) -> tuple[str, str] | None:
    placed, _ = _chosen(task, overview)
    last = placed and max([placed.line, *placed.accesses])
    return (
        (placed.name, placed.label)
        if placed and last and placed.line <= task.line <= last
        else None
    )


def status(task: Task, overview: Overview) -> Json | None:
    placed, group = _chosen(task, overview)
    if not placed:
        return None
    return {
        **_identity(task, placed),
        **answers.status_fields(placed),
        "configs": [each.title or each.label for each in group],
        "kernels": [each[0].name for each in overview.groups],
    }


def lds_map(task: Task, overview: Overview) -> Json | None:
    placed, _ = _chosen(task, overview)
    if not placed:
        return None
    report, width = overview.report(placed), min(task.params["width"], answers.MAX_WIDTH)
    focus = placed.focus(task.line, _buffer(task, placed))
    pictures = placed.pictures(width, task.line, focus, report.findings)
    return {"status": status(task, overview), **answers.map_fields(task, placed, report, pictures)}
