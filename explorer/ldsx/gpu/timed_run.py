"""Runs a kernel on the GPU, and gathers the result."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.gpu.argument_packing import choose_fills
from ldsx.gpu.compiled_kernel import build, facts_of, warm_compiler
from ldsx.gpu.devices import chip_for, drivers_for, find_device
from ldsx.gpu.fills import parse_fill
from ldsx.gpu.launch_plan import LaunchPlan, Version, plan_launch
from ldsx.gpu.results import (
    Comparison,
    Device,
    Difference,
    Output,
    Progress,
    RunResult,
    Timing,
    compare_timings,
)
from ldsx.gpu.runner.comparison import agreement_of
from ldsx.gpu.runner.job import DifferenceReport, JobReport
from ldsx.gpu.saving import SaveFolder
from ldsx.gpu.settings import RunSettings
from ldsx.gpu.transport import NoGpuError, run_bundle
from ldsx.kernels.kernel import Kernel

OnProgress = Callable[[Progress], None]


def run_kernel(
    document: Document,
    kernel: Kernel | str | None = None,
    settings: RunSettings | None = None,
    *,
    against: Version | None = None,
    on_progress: OnProgress = lambda progress: None,
    token: CancelToken | None = None,
) -> RunResult:
    """Compile a kernel for the GPU, launch it once, then time it. This blocks: use a thread.

    `against` is another (document, kernel), which gets the same inputs and is timed in
    alternation. With no GPU, the result has the facts from compiling, the `cause`, and no timing.
    Any other failure raises LdsxError or RejectedError. `token.cancel()` stops the work, which
    raises Cancelled. To set the grid, block or dynamic size, pass `kernel.with_options(...)`.
    """
    settings, token = settings or RunSettings(), token or CancelToken()
    kernel = document.kernel(kernel)
    given = (document, kernel), *filter(None, [against])
    versions = [(text.holding(each), each) for text, each in given]
    warm_compiler(kernel, settings)
    device = None
    try:
        # Each round trip through srun waits in a queue, so a named chip saves the first.
        named = {each.options.target for _, each in versions}
        if not settings.via or None in named or len(named) > 1:
            on_progress(Progress("looking for a GPU", 0, 1))
            device = find_device(drivers_for(kernel), settings, token)
            versions = [(d, k.with_options(Options(chip_for(k, device)))) for d, k in versions]
        on_progress(Progress("compiling", 0, 1))
        return _run(plan_launch(versions, settings, token), settings, device, on_progress, token)
    except NoGpuError as absent:
        on_progress(Progress("compiling", 0, 1))
        builds = [build(*each, settings, token) for each in versions]
        choose_fills(builds[0].kernel, builds[0].parameters, settings.fills)  # names a wrong fill
        first, *others = map(facts_of, builds)
        return RunResult(first, against=next(map(Comparison, others), None), cause=str(absent))


def _run(
    plan: LaunchPlan,
    settings: RunSettings,
    device: Device | None,
    on_progress: OnProgress,
    token: CancelToken,
) -> RunResult:
    names = [buffer["name"] for buffer in plan.buffers]
    folder = settings.save and SaveFolder(Path(settings.save), names, settings.fills)
    answers, saved = {}, {}
    for event, content in run_bundle(plan.bundle, settings, token, device):
        if event == "progress":
            on_progress(Progress(*content))
        elif event == "output" and folder:
            index, written, data = content
            saved[names[index]] = str(folder.save(names[index], written, base64.b64decode(data)))
        else:
            answers[event] = content
    return _result(plan, settings, Device(**answers["device"]), answers["report"], saved)


def _result(
    plan: LaunchPlan,
    settings: RunSettings,
    device: Device,
    report: JobReport,
    saved: dict[str, str],
) -> RunResult:
    facts = []
    for built, registers in zip(plan.builds, report["registers"], strict=True):
        if registers:
            built = replace(built, metadata=replace(built.metadata, vector_registers=registers))
        facts.append(facts_of(built, device))
    timings = [Timing.of(samples, settings.cache) for samples in report["samples_us"]]
    outputs = tuple(
        Output(
            type="x".join([*map(str, buffer["shape"]), buffer["element"]]),
            fill=parse_fill(settings.fills.get(buffer["name"]) or buffer["fill"]).source,
            path=saved.get(buffer["name"]),
            **summary,
        )
        for buffer, summary in zip(plan.buffers, report["buffers"], strict=True)
    )
    other = None
    if len(timings) == 2:
        compared = report["differences"]
        other = Comparison(
            facts[1],
            timings[1],
            compare_timings(timings[0], timings[1], paired=True),
            tuple(_difference(each) for each in compared if each["unequal"]),
            agreement_of(compared),
            {each["name"]: each["computed"] for each in compared if each["computed"]},
        )
    return RunResult(facts[0], device, timings[0], outputs, other)


def _difference(report: DifferenceReport) -> Difference:
    counts = report["elements"], report["unequal"], report["beyond_rounding"]
    return Difference(
        report["name"], *counts, report["largest"], report["first"], report["unchanged"]
    )
