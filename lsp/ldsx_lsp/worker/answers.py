"""The JSON that jobs on IR and jobs on builds both answer with."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from itertools import islice

from ldsx import Finding, KernelVerdict, Report, to_plain
from ldsx.assist import Paragraph, Pictures, PlacedKernel, escaped, fenced, precondition, summarize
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


def quick_fixes(task: Task, findings: Iterable[tuple[Finding, Finding]]) -> list[Json]:
    """Each finding comes as it is shown, and as the session knows it."""
    snapshot, actions = task.snapshot, dict[object, Json]()
    for shown, finding in islice(findings, _MAX_FIXED):
        fixing = Fixing(snapshot.named.session)
        found = fixing.remedies(finding)
        about = {"kind": "quickfix", "diagnostics": [snapshot.diagnostic(shown)]}
        for rank, fix in enumerate(found.fixes):
            action = {
                "title": ". ".join(filter(None, (fix.title, fixing.caveat(fix)))),
                "isPreferred": rank == 0,
                "edit": snapshot.workspace_edit(fix.edits),
            }
            actions.setdefault(fix.edits, about | action)
        for advice in found.advice if task.params["with_advice"] else ():
            actions[advice] = about | {"title": advice.title, "disabled": {"reason": advice.reason}}
    return list(actions.values())


def preconditions(task: Task, verdict: KernelVerdict) -> list[Json]:
    """Actions that write a verdict's requirements down, so that they are checked as facts."""
    snapshot, actions = task.snapshot, []
    start = snapshot.tree.line_start(verdict.line)
    for requirement in verdict.requires:
        edit = precondition(snapshot.text, start, requirement, snapshot.comment)
        title = f"State the precondition: {edit.text.strip()}"
        actions.append(
            {"title": title, "kind": "quickfix", "edit": snapshot.workspace_edit([edit])}
        )
    return actions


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
