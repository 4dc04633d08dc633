"""Jobs that analyse kernels: checks, hovers, hints, lenses, fixes and maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ldsx import Kernel, LdsxError, Report
from ldsx.assist import PlacedKernel, Pointed, explain, hints, kernels_in, name_extent, summarize
from ldsx.draw import VERDICTS
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker import answers, builds
from ldsx_lsp.worker.messages import CheckedKernel, Explained
from ldsx_lsp.worker.task import Task


def check(task: Task) -> tuple[list[CheckedKernel], int]:
    """A few more kernels, the nearest to `focus` first, so that other jobs get their turn."""
    snapshot, survey = task.snapshot, task.snapshot.session.survey
    judge = snapshot.session.judge(task.params["verified"])
    rest = survey.nearest_first(task.params["focus"])[task.params["done"] :]
    checked = []
    for each in survey.advance(rest, answers.SLICE_SECONDS, task.params["stage"]):
        report, known = judge.kernel_report(each), snapshot.reported.get(each.position)
        if not (known and known[0] is each and known[1] == report):
            diagnostics = list(map(snapshot.encoded, report.findings))
            rests_on = each.lines if diagnostics else None
            (own,) = report.kernels
            verdict = answers.verdict_fields(own), VERDICTS[own.verdict][0]
            known = each, report, CheckedKernel(each.position, rests_on, diagnostics, *verdict)
            snapshot.reported[each.position] = known
        checked.append(known[2])
    if len(snapshot.reported) > 2 * len(survey.kernels):
        snapshot.reported.clear()
    return checked, len(survey.kernels)


def _report(task: Task, kernel: Kernel) -> Report:
    """As far as the kernel has been checked."""
    session, verified = task.snapshot.session, task.params["verified"]
    if session.is_log:
        return session.kernel_report(kernel, verified)
    return session.survey.kernel_report(kernel, session.judge(verified))


def hover(task: Task) -> Explained:
    found = explain(task.snapshot.document, task.snapshot.names, task.offset)
    return Explained(answers.markdown_of(task, found.paragraphs), found.leads, found.has_buffer)


def inlay_hints(task: Task) -> list[Json]:
    snapshot = task.snapshot
    found = hints(snapshot.document, *snapshot.span(task.params["range"]))
    return [answers.hint(snapshot.position(each.offset), each.label, each.tip) for each in found]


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
    document, line_start = task.snapshot.document, task.snapshot.tree.line_start
    near = kernels_in(document, line_start(task.lines.start), line_start(task.lines.stop))
    return answers.quick_fixes(task, ((PlacedKernel(document, k), _report(task, k)) for k in near))


def kernel_here(task: Task) -> tuple[str, str] | None:
    """Its name, and that in the user's source."""
    document = task.snapshot.document
    kernel = document.kernel_at(task.offset)
    return (kernel.name, PlacedKernel(document, kernel).label) if kernel else None


def status(task: Task) -> Json | None:
    if not (kernel := task.chosen_kernel()):
        return None
    document = task.snapshot.document
    return {
        **_identity(task.snapshot, kernel),
        **answers.status_fields(PlacedKernel(document, kernel)),
        "kernels": [each.name for each in document.kernels],
    }


def lds_map(task: Task) -> Json | None:
    if not (kernel := task.chosen_kernel()):
        return None
    snapshot, report = task.snapshot, _report(task, kernel)
    subject = Pointed(snapshot.document, snapshot.names, kernel, task.offset)
    pictures = subject.pictures(min(task.params["width"], answers.MAX_WIDTH), report.findings)
    return {"status": status(task), **answers.map_fields(task, subject.placed, report, pictures)}


def stamp(task: Task) -> object:
    source = task.snapshot.named.session.input
    return source.kind and source.path and source.kind.stamp(source.path)


def _on_text_or_builds(job: Callable[[Task], Any]) -> Callable[[Task], Any]:
    """`builds` has a job of the same name, for an input that a producer reads."""

    def run(task: Task) -> Any:
        try:
            overview = task.snapshot.overview
        except LdsxError as error:
            if task.snapshot.is_source:
                return builds.without_builds(task, error)
            raise
        return getattr(builds, job.__name__)(task, overview) if overview else job(task)

    return run


JOBS: dict[str, Callable[[Task], Any]] = {
    job.__name__: _on_text_or_builds(job)
    for job in (check, hover, inlay_hints, lenses, fixes, kernel_here, status, lds_map)
} | {"stamp": stamp}
