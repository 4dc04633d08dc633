"""Jobs that analyse kernels: checks, hovers, hints, lenses, fixes and maps."""

from __future__ import annotations

import base64
from collections.abc import Callable
from itertools import islice
from typing import Any

from ldsx import Kernel, LdsxError, Report, to_plain
from ldsx.assist import Pointed, escaped, explain, fenced, hints, kernels_in, name_extent, summarize
from ldsx.draw import Picture, to_svg, to_text
from ldsx.session import Fixing
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.messages import CheckedKernel
from ldsx_lsp.worker.task import Task

_SLICE_SECONDS = 0.02
_MAX_IMAGE = 40_000  # VS Code cuts a hover at 100,000 characters, and one may hold two images
_MAX_FIXED = 4
_MAX_WIDTH = 400


def check(task: Task) -> tuple[list[CheckedKernel], int]:
    """A few more kernels, the nearest to `focus` first, so that other jobs get their turn."""
    snapshot, survey = task.snapshot, task.snapshot.session.survey
    judge = snapshot.session.judge(task.params["verified"])
    rest = survey.nearest_first(task.params["focus"])[task.params["done"] :]
    checked = []
    for each in survey.advance(rest, _SLICE_SECONDS):
        report = judge.kernel_report(each)
        diagnostics = list(map(snapshot.diagnostic, report.findings))
        rests_on = each.lines if diagnostics else None
        checked.append(CheckedKernel(each.position, rests_on, diagnostics, _verdict(report)))
    return checked, len(survey.kernels)


def _verdict(report: Report) -> Json:
    (own,) = report.kernels
    return {"verdict": own.verdict, "requires": own.requires, "reasons": own.reasons}


def _report(task: Task, kernel: Kernel) -> Report:
    return task.snapshot.session.kernel_report(kernel, task.params["verified"])


def hover(task: Task) -> tuple[list[str], bool]:
    def shown(picture: Picture) -> str:
        if task.params["theme"]:
            image = base64.b64encode(to_svg(picture, task.params["theme"]).encode()).decode()
            if len(image) <= _MAX_IMAGE:
                return f"![{escaped(picture.title)}](data:image/svg+xml;base64,{image})"
        return fenced(to_text(picture))

    found = explain(task.snapshot.document, task.snapshot.names, task.offset)
    return [
        each if isinstance(each, str) else shown(each) for each in found.paragraphs
    ], found.leads


def inlay_hints(task: Task) -> list[Json]:
    snapshot = task.snapshot
    return [
        {
            "position": snapshot.position(hint.offset),
            "label": hint.label,
            "tooltip": hint.tip,
            "paddingLeft": True,
        }
        for hint in hints(snapshot.document, *snapshot.span(task.params["range"]))
    ]


def kernel_range(snapshot: Snapshot, kernel: Kernel) -> Json:
    return snapshot.range(*name_extent(kernel))


def _identity(snapshot: Snapshot, kernel: Kernel) -> Json:
    """`position` is the key of its verdict, which the server adds."""
    position = snapshot.tree.position(snapshot.tree.offset(kernel.op))
    return {"kernel": kernel.name, "range": kernel_range(snapshot, kernel), "position": position}


def lenses(task: Task) -> list[Json]:
    snapshot, found = task.snapshot, []
    for kernel in snapshot.document.kernels:
        task.token.check()
        try:
            title = summarize(snapshot.document, kernel).sentence
        except LdsxError:  # its verdict says why
            title = "LDS size unknown"
        found.append(_identity(snapshot, kernel) | {"title": title})
    return found


def fixes(task: Task) -> list[Json]:
    snapshot, range = task.snapshot, task.params["range"]
    document, line_start = snapshot.document, snapshot.tree.line_start
    lines = range["start"]["line"] + 1, range["end"]["line"] + 1
    findings = (
        finding
        for kernel in kernels_in(document, line_start(lines[0]), line_start(lines[1] + 1))
        for finding in _report(task, kernel).findings
        if lines[0] <= finding.line <= lines[1]
    )
    actions: dict[object, Json] = {}
    for finding in islice(findings, _MAX_FIXED):
        fixing = Fixing(snapshot.session)
        found = fixing.remedies(finding)
        about = {"kind": "quickfix", "diagnostics": [snapshot.diagnostic(finding)]}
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


def kernel_here(task: Task) -> str | None:
    kernel = task.snapshot.document.kernel_at(task.offset)
    return kernel.name if kernel else None


def status(task: Task) -> Json | None:
    if not (kernel := task.chosen_kernel()):
        return None
    document = task.snapshot.document
    summary = summarize(document, kernel)
    return {
        **_identity(task.snapshot, kernel),
        "target": kernel.target.name,
        "targetAssumed": kernel.target_assumed,
        "block": kernel.block,
        "blockAssumed": kernel.block_assumed,
        "totalBytes": summary.total_bytes,
        "limitBytes": kernel.target.limit,
        "workgroupsPerCu": summary.workgroups,
        "unknown": summary.unknown,
        "label": f"{kernel.target.name} · {summary.use}",
        "kernels": [each.name for each in document.kernels],
    }


def lds_map(task: Task) -> Json | None:
    if not (kernel := task.chosen_kernel()):
        return None
    snapshot, params = task.snapshot, task.params

    def drawn(picture: Picture | None) -> str | None:
        if picture is None:
            return None
        return to_text(picture) if params["format"] == "text" else to_svg(picture, params["theme"])

    report = _report(task, kernel)
    subject = Pointed(snapshot.document, snapshot.names, kernel, task.offset)
    pictures = subject.pictures(min(params["width"], _MAX_WIDTH), report.findings)
    return {
        "status": status(task),
        "map": to_plain(subject.map),
        "findings": to_plain(report.findings),
        "verdict": _verdict(report),
        "line": pictures.line,
        "pictures": {key: drawn(getattr(pictures, key)) for key in ("map", "banks", "timeline")},
    }


JOBS: dict[str, Callable[[Task], Any]] = {
    job.__name__: job
    for job in (check, hover, inlay_hints, lenses, fixes, kernel_here, status, lds_map)
}
