"""Jobs that analyse kernels: checks, hovers, hints, lenses, fixes and maps."""

from __future__ import annotations

import base64
import time
import traceback
from collections.abc import Callable
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from ldsx.assist import markdown
from ldsx.assist.explain import Subject, explain
from ldsx.assist.hints import hints
from ldsx.assist.summary import distance, kernels_in, summarize
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.base.plain import to_plain
from ldsx.draw.picture import Picture
from ldsx.draw.svg import to_svg
from ldsx.draw.text import to_text
from ldsx.kernels.kernel import Kernel
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.task import Task

_SLICE_SECONDS = 0.02
_MAX_IMAGE = 40_000  # VS Code cuts a hover at 100,000 characters, and one may hold two images
_MAX_FIXED = 4
_MAX_WIDTH = 400


def check(task: Task) -> Json:
    """A few more kernels, the nearest to `focus` first, so that other jobs get their turn."""
    snapshot, focus = task.snapshot, task.params["focus"]
    kernels = snapshot.document.kernels
    if task.params["done"] and (known := _orders.get(snapshot)):
        kernels = known
    else:
        kernels = _orders[snapshot] = sorted(kernels, key=lambda each: distance(each, focus))
    groups, deadline = [], time.monotonic() + _SLICE_SECONDS
    for kernel in kernels[task.params["done"] :]:
        diagnostics = list(map(snapshot.diagnostic, _findings(snapshot, kernel)))
        rests_on = _lines_behind(kernel) if diagnostics else None
        groups.append((snapshot.tree.line(kernel.op), rests_on, diagnostics))
        if time.monotonic() > deadline:
            break
    return {"groups": groups, "total": len(kernels)}


def _findings(snapshot: Snapshot, kernel: Kernel) -> list[Finding]:
    try:
        return [f for f in snapshot.document.check([kernel]).findings if f.code != "syntax"]
    except LdsxError as error:
        why = str(error).removeprefix(f"{kernel.file}:").lstrip("0123456789: ")
    except Exception as error:  # one kernel must not cost the others their findings
        traceback.print_exc()
        why = f"ldsx failed: {error!r}"
    line, column = snapshot.tree.position(snapshot.tree.offset(kernel.op))
    message = f"@{kernel.name} is not analysed: {why}"
    return [Finding("not-analysed", "warning", kernel.name, kernel.file, line, column, message)]


def _lines_behind(kernel: Kernel) -> list[tuple[int, int]] | None:
    """The lines of each function that its findings rest on. Through a global, that is any."""
    if any(buffer.value is None for buffer in kernel.buffers):
        return None
    tree = kernel.tree
    inside = (kernel.op, *(c.op for c in kernel.callees), *(each.op for each in kernel.launches))
    around = (op for each in inside for op in tree.ops_at(tree.offset(each)) if op.is_function)
    extents = map(tree.extent, {kernel.op, *around})
    return [(tree.position(start)[0], tree.position(end)[0]) for start, end in extents]


def hover(task: Task) -> tuple[list[str], bool]:
    def shown(picture: Picture) -> str:
        if task.params["theme"]:
            image = base64.b64encode(to_svg(picture, task.params["theme"]).encode()).decode()
            if len(image) <= _MAX_IMAGE:
                return f"![{markdown.escaped(picture.title)}](data:image/svg+xml;base64,{image})"
        return markdown.fenced(to_text(picture))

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
    start = snapshot.tree.offset(kernel.op)
    name = snapshot.names.symbol_of(kernel.op) if kernel.op.is_function else None
    if name and name.start <= start + kernel.op.end - kernel.op.start:
        return snapshot.range(name.start, name.end)
    return snapshot.range(start, start + min(kernel.op.after_name, kernel.op.end - kernel.op.start))


def lenses(task: Task) -> list[Json]:
    snapshot, found = task.snapshot, []
    for kernel in snapshot.document.kernels:
        try:
            title = summarize(snapshot.document, kernel).sentence
        except LdsxError:  # its diagnostic says why
            continue
        found.append(
            {"kernel": kernel.name, "range": kernel_range(snapshot, kernel), "title": title}
        )
    return found


def fixes(task: Task) -> list[Json]:
    snapshot, range = task.snapshot, task.params["range"]
    document, line_start = snapshot.document, snapshot.tree.line_start
    lines = range["start"]["line"] + 1, range["end"]["line"] + 1
    findings = (
        finding
        for kernel in kernels_in(document, line_start(lines[0]), line_start(lines[1] + 1))
        for finding in _findings(snapshot, kernel)
        if lines[0] <= finding.line <= lines[1]
    )
    actions: dict[object, Json] = {}
    for finding in islice(findings, _MAX_FIXED):
        for rank, fix in enumerate(document.fixes(finding)):
            action = {
                "title": fix.title,
                "kind": "quickfix",
                "diagnostics": [snapshot.diagnostic(finding)],
                "isPreferred": rank == 0,
                "edit": snapshot.workspace_edit(fix.edits),
            }
            actions.setdefault(fix.edits, action)
    return list(actions.values())


def status(task: Task) -> Json | None:
    if not (kernel := task.chosen_kernel()):
        return None
    document = task.snapshot.document
    summary = summarize(document, kernel)
    return {
        "kernel": kernel.name,
        "range": kernel_range(task.snapshot, kernel),
        "target": kernel.target.name,
        "targetAssumed": kernel.target_assumed,
        "block": kernel.block,
        "blockAssumed": kernel.block_assumed,
        "totalBytes": summary.total_bytes,
        "limitBytes": kernel.target.limit,
        "workgroupsPerCu": summary.workgroups,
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

    subject = Subject(snapshot.document, snapshot.names, kernel, task.offset)
    pictures = subject.pictures(min(params["width"], _MAX_WIDTH))
    return {
        "status": status(task),
        "map": to_plain(subject.map),
        "findings": to_plain(_findings(snapshot, kernel)),
        "line": pictures.line,
        "pictures": {key: drawn(getattr(pictures, key)) for key in ("map", "banks", "timeline")},
    }


_orders: WeakKeyDictionary[Snapshot, list[Kernel]] = WeakKeyDictionary()

JOBS: dict[str, Callable[[Task], Any]] = {
    job.__name__: job for job in (check, hover, inlay_hints, lenses, fixes, status, lds_map)
}
