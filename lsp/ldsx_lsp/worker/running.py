"""Jobs that compile a kernel for a GPU, and run it."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

from rich.console import Console

from ldsx import LdsxError, to_plain
from ldsx.gpu import RunSettings, list_arguments, refuse_faulty, render_result, run_kernel
from ldsx_lsp.snapshot import Json
from ldsx_lsp.worker.analysis import kernel_range
from ldsx_lsp.worker.task import Task


def _settings(task: Task) -> RunSettings:
    params = task.params
    return RunSettings(
        fills={name: str(fill) for name, fill in (params.get("arguments") or {}).items()},
        force=params.get("force") is True,
        **params["programs"],
    )


def arguments(task: Task) -> Any:
    return to_plain(
        list_arguments(task.snapshot.document, task.kernel(), _settings(task), task.token)
    )


def run(task: Task) -> Json:
    kernel, settings = task.kernel(), _settings(task)
    try:
        if not settings.force:
            refuse_faulty(task.snapshot.document, kernel)
    except LdsxError as error:
        return {"refusal": str(error)}
    result = run_kernel(
        task.snapshot.document,
        kernel,
        settings,
        on_progress=lambda each: task.progress(each.stage, each.done, each.total),
        token=task.token,
    )
    report = io.StringIO()
    Console(file=report, width=100, color_system=None).print(render_result(result))
    if result.timing and result.device:
        summary = f"{result.timing.median_us:,.2f} µs on {result.device.name}"
    else:
        summary = f"@{kernel.name} compiled, but nothing was timed: {result.cause}"
    return {
        "kernel": kernel.name,
        "range": kernel_range(task.snapshot, kernel),
        "summary": summary,
        "report": report.getvalue(),
        "cause": result.cause,
        "result": result.to_json(),
    }


JOBS: dict[str, Callable[[Task], Any]] = {"arguments": arguments, "run": run}
