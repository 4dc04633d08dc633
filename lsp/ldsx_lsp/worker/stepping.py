"""Jobs on a row of steps. Each brings its session's text, so a new worker can carry on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ldsx import Kernel, LdsxError, Lowering
from ldsx.session import Bookmark, Follower, Input, Session, Settings, lines_of, telling_line
from ldsx.steps import CONDITIONS, Step
from ldsx_lsp.snapshot import STEP_SCHEME, Json
from ldsx_lsp.worker.messages import KEPT_SESSIONS
from ldsx_lsp.worker.task import Task

_sessions: dict[int, Session] = {}


def _session(task: Task) -> Session:
    number = task.params["session"]
    if number not in _sessions:
        _sessions[number] = _open(task)
        if len(_sessions) > KEPT_SESSIONS:
            _sessions.pop(next(iter(_sessions))).close()
    return _sessions[number]


def _open(task: Task) -> Session:
    source, params = task.source, task.params
    if (log := Input(source.name, source.text)).is_log:
        return Session(log, Settings(source.options, params.get("kernel")))
    session = task.readable_session().changed(
        **{key: params[key] for key in ("pipeline", "opt", "llc", "llvm")}
    )
    kernel = (
        _marked_kernel(session, mark) if (mark := params.get("bookmark")) else task.chosen_kernel()
    )
    return session.choosing(kernel) if kernel else session


def _marked_kernel(session: Session, mark: Bookmark) -> Kernel | None:
    """The kernel of that name, or if it has been renamed the one that now holds the op."""
    (name, occurrence), document = mark.kernel, session.document
    if session.input.is_source:
        return session.changed(kernel=name, occurrence=occurrence).kernel()
    if same := [each for each in document.kernels if each.name == name]:
        return same[min(occurrence, len(same) - 1)]
    return session.kernel_near(document.tree.line_start(mark.line_in(session.input.text)))


def _stoppable(job: Callable[[Task], Any]) -> Callable[[Task], Any]:
    def run(task: Task) -> Any:
        with _session(task).working(task.token):
            return job(task)

    return run


def _made(task: Task, index: int) -> Step:
    """One pass at a time, for the sake of progress. A log's steps need no earlier ones."""
    steps = _session(task).steps
    for at in range(index if isinstance(steps, Lowering) and index < len(steps) else 0):
        if not steps.ready(at):
            task.progress(steps.names[at], at, index + 1)
            if steps.step(at).error:
                break
    return steps.step(index)


def _uri(task: Task, index: int, folder: str = "") -> str:
    name = _session(task).steps.file_name(index)
    return f"{STEP_SCHEME}/{task.params['session']}/{folder}{name}"


def _described(task: Task, index: int) -> Json:
    steps = _session(task).steps
    head = {"index": index, "name": steps.names[index], "uri": _uri(task, index)}
    head["inLlvm"] = index in steps.llvm_range
    if not (step := steps.ready(index)):
        return {**head, "ready": False}
    has_before = index > 0 and not step.from_backend
    return {
        **head,
        "ready": True,
        "beforeUri": _uri(task, index, "before/") if has_before else None,
        "kind": step.kind,
        "language": step.language,
        "detail": step.detail,
        "changed": step.changed,
        "touchesLds": step.touches_lds if task.params.get("lds") else None,
        "ops": step.ops,
        "opChanges": step.op_changes,
        "staticBytes": step.static_bytes,
        "ldsBytes": step.lds_bytes,
        "seconds": step.seconds,
        "error": step.error
        and {"message": step.error.message, "line": step.error.line and step.error.line - 1},
        "notes": step.notes,
        "command": step.command,
    }


def list_steps(task: Task) -> Json:
    steps = _session(task).steps
    lowering = steps if isinstance(steps, Lowering) else None
    for made in steps if task.params.get("all") else ():
        task.progress(made.name, made.index + 1, len(steps))
        task.token.check()
    resumed, reached = (
        _resumed(task, mark) if (mark := task.params.get("bookmark")) else (None, True)
    )
    return {
        "resumed": resumed,
        "reached": reached,
        "kernel": lowering.kernel and lowering.kernel.name
        if lowering
        else _session(task).settings.kernel,
        "toolchain": steps.toolchain_name,
        "pipeline": lowering.pipeline if lowering else None,
        "isLog": _session(task).is_log,
        "llvm": bool(steps.llvm_range) if lowering and steps.names[-1] == "ISA" else None,
        "steps": [_described(task, index) for index in range(len(steps))],
    }


def bookmark(task: Task) -> Bookmark:
    follower, params = Follower(_session(task)), task.params
    index = _made(task, params.get("index") or 0).index
    if params.get("line") is None:
        return follower.bookmark(index, (0, follower.first_line))
    start, line = params.get("from"), params["line"] + 1
    if start == 0 and not _session(task).is_log:  # the editor shows step 0 as the kernel alone
        line = next(iter(_session(task).follow(0, line, None)), follower.first_line)
    return follower.bookmark(index, (start or 0, line))


def _resumed(task: Task, mark: Bookmark) -> tuple[Json, bool]:
    """Where the bookmark is now, and whether that is its very step."""
    follower = Follower(session := _session(task))
    index, (_, line) = follower.resume(mark)
    index = _made(task, index).index
    place = {"index": index, "from": index if session.is_log else None, "line": line - 1}
    return place, follower.reaches(index, mark)


def step(task: Task) -> Json:
    return _described(task, _made(task, task.params["index"]).index)


def step_text(task: Task) -> Json:
    made = _made(task, task.params["index"])
    text = _session(task).steps.given_text(made.index) if task.params["before"] else made.text
    return {"text": text, "options": made.document and made.document.options}


def follow(task: Task) -> Json:
    session, params = _session(task), task.params
    start, end = (
        None if params.get(key) is None else _made(task, params[key]).index
        for key in ("from", "to")
    )
    line = params["line"] + 1
    place = session.steps.locate(line) if start is None else (start, line)
    rows = lines_of(session.input.text if end is None else session.steps.step(end).text)
    lines = [each for each in session.follow(start, line, end) if each <= len(rows)]
    return {
        "uri": params["uri"] if end is None else _uri(task, end),
        "lines": [each - 1 for each in lines],
        "line": telling_line(lines, rows) - 1 if lines else None,
        "fileLines": [each - 1 for each in session.follow(start, line, None)],
        "location": place and session.steps.location(*place),
    }


def run_until(task: Task) -> Json | None:
    steps, condition = _session(task).steps, task.params["condition"]
    task.progress(f"until {condition}", 0, 1)
    if not (hit := steps.until(condition, task.params.get("from") or 0)):
        return None
    return {
        "step": _described(task, hit.step.index),
        "message": hit.reason,
        "lines": [hit.line - 1] if hit.line else [],
    }


def blame(task: Task) -> list[Json]:
    session, line = _session(task), task.params["line"] + 1
    return [
        {
            "buffer": each.buffer,
            "causes": [
                {"index": cause.index, "name": cause.name, "reason": cause.reason}
                for cause in each.causes
            ],
        }
        for each in session.blame(line, task.params.get("from"))
    ]


def conditions(task: Task) -> list[Json]:
    return [{"condition": form, "description": said} for form, said in CONDITIONS.items()]


def save_steps(task: Task) -> str:
    """Write each step that changed to a folder, and return the path of their list."""
    session, folder, rows = _session(task), Path(task.params["folder"]), []
    for made, path in session.save_steps(folder, unchanged_too=False):
        task.progress(made.name, made.index + 1, len(session.steps))
        task.token.check()
        said = f"{made.ops:,} ops" if path else "no change"
        said = f"failed: {made.error.message}" if made.error else said
        rows.append(f"{made.index:3} {made.name}: {said}\n" + f"    {path}\n" * bool(path))
    try:
        with (folder / "steps.txt").open("x", encoding="utf-8") as listing:
            listing.writelines(rows)
    except OSError as error:
        raise LdsxError(f"cannot write the steps to {folder}: {error.strerror}") from None
    return listing.name


JOBS: dict[str, Callable[[Task], Any]] = {
    job.__name__: _stoppable(job)
    for job in (list_steps, bookmark, step, step_text, follow, blame, run_until, save_steps)
} | {"conditions": conditions}
