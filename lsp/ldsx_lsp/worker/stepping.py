"""Jobs on a row of steps. Each brings its session's text, so a new worker can carry on."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ldsx.base.errors import LdsxError
from ldsx.steps.breakpoints import CONDITIONS
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.lowering import ISA, LLVM_IR, Lowering
from ldsx.steps.model import Step, Steps
from ldsx.syntax.passlog import is_pass_log
from ldsx_lsp.snapshot import Json
from ldsx_lsp.worker.messages import KEPT_SESSIONS, STEP_SCHEME
from ldsx_lsp.worker.task import Task

_sessions: dict[int, Steps] = {}


def _steps(task: Task) -> Steps:
    session = task.params["session"]
    if session not in _sessions:
        _sessions[session] = _open(task)
        if len(_sessions) > KEPT_SESSIONS:
            _sessions.pop(next(iter(_sessions))).close()
    steps = _sessions[session]
    task.on_cancel = steps.cancel
    task.job.check()
    return steps


def _open(task: Task) -> Steps:
    source, params = task.source, task.params
    if is_pass_log(source.text):
        return PassLog(source.text, source.name, source.options, params.get("kernel"))
    if task.snapshot.refusal:
        raise LdsxError(task.snapshot.refusal)
    pipeline = params["pipeline"]
    kernel = task.kernel() if pipeline is None else task.chosen_kernel()
    return Lowering(task.snapshot.document, kernel, pipeline=pipeline, opt=params["opt"])


def _made(task: Task, index: int) -> Step:
    """One pass at a time, for the sake of progress. A log's steps need no earlier ones."""
    steps = _steps(task)
    for at in range(index if isinstance(steps, Lowering) and index < len(steps) else 0):
        if not steps.ready(at):
            task.progress(steps.names[at], at, index + 1)
            if steps.step(at).error:
                break
    return steps.step(index)


def _uri(task: Task, steps: Steps, index: int, folder: str = "") -> str:
    name = steps.names[index]
    is_llvm_ir = name == LLVM_IR or (
        isinstance(steps, Lowering) and steps.document.tree.language == "llvm"
    )
    suffix = "s" if name == ISA else "ll" if is_llvm_ir else "mlir"
    slug = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-")[:80]
    return f"{STEP_SCHEME}/{task.params['session']}/{folder}{index:02}-{slug}.{suffix}"


def _described(task: Task, steps: Steps, index: int) -> Json:
    head = {"index": index, "name": steps.names[index], "uri": _uri(task, steps, index)}
    if not (step := steps.ready(index)):
        return {**head, "ready": False}
    has_before = index > 0 and not step.from_backend
    return {
        **head,
        "ready": True,
        "beforeUri": _uri(task, steps, index, "before/") if has_before else None,
        "kind": step.kind,
        "language": step.language,
        "detail": step.detail,
        "changed": step.changed,
        "ops": step.ops,
        "opChanges": step.op_changes,
        "staticBytes": step.static_bytes,
        "seconds": step.seconds,
        "error": step.error
        and {"message": step.error.message, "line": step.error.line and step.error.line - 1},
        "notes": step.notes,
        "command": step.command,
    }


def _make_all(task: Task) -> list[Step]:
    steps, made = _steps(task), []
    for step in steps:
        made.append(step)
        task.progress(step.name, len(made), len(steps))
        task.job.check()
    return made


def list_steps(task: Task) -> Json:
    steps = _steps(task)
    lowering = steps if isinstance(steps, Lowering) else None
    if task.params.get("all"):
        _make_all(task)
    return {
        "kernel": lowering.kernel and lowering.kernel.name
        if lowering
        else task.params.get("kernel"),
        "toolchain": steps.toolchain_name,
        "pipeline": lowering.pipeline if lowering else None,
        "isLog": lowering is None,
        "steps": [_described(task, steps, index) for index in range(len(steps))],
    }


def step(task: Task) -> Json:
    return _described(task, _steps(task), _made(task, task.params["index"]).index)


def step_text(task: Task) -> Json:
    made = _made(task, task.params["index"])
    text = _steps(task).diff(made.index).before if task.params["before"] else made.text
    return {"text": text, "options": made.document and made.document.options}


def follow(task: Task) -> Json:
    steps, params = _steps(task), task.params
    start, to = params.get("from"), params.get("to")
    lines = [params["line"] + 1]
    if start is None:
        start, lines = _entered(steps, lines[0])
    else:
        start = _made(task, start).index
    in_file = sorted({number for line in lines for number in steps.file_lines(start, line)})
    location = next(filter(None, (steps.location(start, line) for line in lines)), None)
    if to is None:
        uri, found = params["uri"], in_file
    else:
        to = _made(task, to).index
        uri = _uri(task, steps, to)
        found = sorted({number for line in lines for number in steps.follow(start, line, to)})
    return {
        "uri": uri,
        "lines": [line - 1 for line in found],
        "fileLines": [line - 1 for line in in_file],
        "location": location,
    }


def _entered(steps: Steps, file_line: int) -> tuple[int, list[int]]:
    """The step that holds a line of the opened file, and its lines there."""
    if isinstance(steps, Lowering):
        return 0, steps.lines_of(file_line, 0)
    index = bisect_right(range(len(steps)), file_line, key=lambda n: steps.file_lines(n, 1)[0]) - 1
    return (index, [file_line - steps.file_lines(index, 1)[0] + 1]) if index >= 0 else (0, [])


def run_until(task: Task) -> Json | None:
    steps, condition = _steps(task), task.params["condition"]
    task.progress(f"until {condition}", 0, 1)
    if not (hit := steps.until(condition, task.params.get("from") or 0)):
        return None
    return {
        "step": _described(task, steps, hit.step.index),
        "message": hit.reason,
        "lines": [hit.line - 1] if hit.line else [],
    }


def conditions(task: Task) -> list[Json]:
    return [{"condition": form, "description": said} for form, said in CONDITIONS.items()]


def save_steps(task: Task) -> str:
    """Write each step that changed to a folder, and return the path of their list."""
    folder, rows = Path(task.params["folder"]), []
    try:
        for made in _make_all(task):
            path = folder / made.file_name
            if made.changed or made.error or not made.index:
                path.write_text(made.text, encoding="utf-8", newline="")
                said = f"failed: {made.error.message}" if made.error else f"{made.ops:,} ops"
                rows.append(f"{made.index:3} {made.name}: {said}\n    {path}\n")
            else:
                rows.append(f"{made.index:3} {made.name}: no change\n")
        (folder / "steps.txt").write_text("".join(rows), encoding="utf-8")
    except OSError as error:
        raise LdsxError(f"cannot write the steps to {folder}: {error.strerror}") from None
    return str(folder / "steps.txt")


JOBS: dict[str, Callable[[Task], Any]] = {
    job.__name__: job
    for job in (list_steps, step, step_text, follow, run_until, conditions, save_steps)
}
