"""The JSON that jobs on IR and jobs on builds both answer with."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from itertools import islice

from ldsx import Finding, KernelVerdict, Report, to_plain
from ldsx.assist import (
    Paragraph,
    Pictures,
    PlacedKernel,
    escaped,
    fenced,
    precondition,
    ruling_out,
    summarize,
)
from ldsx.draw import Picture, to_svg, to_text
from ldsx.session import Fixing
from ldsx_lsp.snapshot import Json
from ldsx_lsp.worker.task import Task

SLICE_SECONDS = 0.02
MAX_WIDTH = 400
_MAX_IMAGE = 40_000  # VS Code cuts a hover at 100,000 characters, and one may hold two images
_MAX_FIXED = 4


def verdict_fields(own: KernelVerdict) -> Json:
    return {"verdict": own.verdict, "requires": own.requires, "reasons": own.reasons}


def markdown_of(task: Task, paragraphs: Iterable[Paragraph]) -> list[str]:
    def shown(picture: Picture) -> str:
        if task.params["theme"]:
            image = base64.b64encode(to_svg(picture, task.params["theme"]).encode()).decode()
            if len(image) <= _MAX_IMAGE:
                return f"![{escaped(picture.title)}](data:image/svg+xml;base64,{image})"
        return fenced(to_text(picture))

    return [each if isinstance(each, str) else shown(each) for each in paragraphs]


def hint(position: Json, label: str, tip: str) -> Json:
    return {"position": position, "label": label, "tooltip": tip, "paddingLeft": True}


def quick_fixes(task: Task, reports: Iterable[tuple[PlacedKernel, Report]]) -> list[Json]:
    """For the findings on the request's lines; and on a kernel's own, for what it requires."""
    actions: dict[object, Json] = {}
    left = _MAX_FIXED
    for placed, report in reports:
        (verdict,) = report.kernels
        for finding in islice((f for f in report.findings if f.line in task.lines), left):
            left -= 1
            about = {"kind": "quickfix", "diagnostics": [task.snapshot.diagnostic(finding)]}
            for key, action in _remedies(task, finding):
                actions.setdefault(key, about | action)
            if condition := ruling_out(placed, finding):
                actions[verdict.line, condition] = about | _stating(task, verdict.line, condition)
        for requirement in verdict.requires if verdict.line in task.lines else ():
            actions[verdict.line, requirement] = _stating(task, verdict.line, requirement)
        if not left:
            break
    return list(actions.values())


def _remedies(task: Task, finding: Finding) -> Iterator[tuple[object, Json]]:
    fixing = Fixing(task.snapshot.named.session)
    found = fixing.remedies(finding)
    for rank, fix in enumerate(found.fixes):
        title = ". ".join(filter(None, (fix.title, fixing.caveat(fix))))
        edit = task.snapshot.workspace_edit(fix.edits, task.snapshot.source_start)
        yield fix.edits, {"title": title, "isPreferred": rank == 0, "edit": edit}
    for advice in found.advice if task.params["with_advice"] else ():
        yield advice, {"title": advice.title, "disabled": {"reason": advice.reason}}


def _stating(task: Task, line: int, condition: str) -> Json:
    snapshot = task.snapshot
    edit = precondition(snapshot.text, snapshot.tree.line_start(line), condition, snapshot.comment)
    title = f"State the precondition: {edit.text.strip()}"
    return {"title": title, "kind": "quickfix", "edit": snapshot.workspace_edit([edit])}


def status_fields(placed: PlacedKernel) -> Json:
    kernel, summary = placed.kernel, summarize(placed.document, placed.kernel)
    return {
        "target": kernel.target.name,
        "targetAssumed": kernel.target_assumed,
        "block": kernel.block,
        "blockAssumed": kernel.block_assumed,
        "totalBytes": summary.total_bytes,
        "limitBytes": kernel.target.limit,
        "workgroupsPerCu": summary.workgroups,
        "unknown": summary.unknown,
        "label": f"{kernel.target.name} · {summary.use}",
        "config": placed.title or placed.label,
        "name": placed.label,
        "configs": [],
    }


def map_fields(task: Task, placed: PlacedKernel, report: Report, pictures: Pictures) -> Json:
    def drawn(picture: Picture | None) -> str | None:
        if picture is None:
            return None
        is_text = task.params["format"] == "text"
        return to_text(picture) if is_text else to_svg(picture, task.params["theme"])

    return {
        "map": to_plain(placed.map),
        "findings": to_plain(report.findings),
        "verdict": verdict_fields(report.kernels[0]),
        "line": pictures.line,
        "pictures": {key: drawn(getattr(pictures, key)) for key in ("map", "banks", "timeline")},
    }
