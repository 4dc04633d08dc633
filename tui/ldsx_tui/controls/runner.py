"""Running the kernel on a GPU, from a form of its arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.draw.picture import Ink, Row, shorten, wrapped
from ldsx.kernels.kernel import Kernel
from ldsx_tui.controls.experiments import read_sizes, size_questions
from ldsx_tui.dialogs.base import Field
from ldsx_tui.dialogs.form import Form, Question
from ldsx_tui.model.subjects import Subject
from ldsx_tui.model.wishes import Settings

if TYPE_CHECKING:
    from ldsx.gpu import Argument, Progress
    from ldsx_tui.model.runs import PastRun
    from ldsx_tui.workspace import Workspace

_FILLS = "zeros, iota, random, FILE.npy or a value; a size may follow, as in random:64x32."


class _Basis(NamedTuple):
    """What a run was made from."""

    file: str
    text_hash: int
    settings: Settings

    @classmethod
    def of(cls, subject: Subject) -> _Basis:
        return cls(subject.source.name, hash(subject.source.text), subject.settings)

    def change_to(self, now: _Basis) -> str | None:
        old, new = self.settings, now.settings
        changes = {
            "it is of another file": self.file != now.file,
            "it is of another kernel": old.kernel_key != new.kernel_key,
            "the file has changed": self.text_hash != now.text_hash,
            "the chip has changed": old.options.target != new.options.target,
            "a size or a value has changed": old.options != new.options,
            "the passes have changed": old.pipeline != new.pipeline,
        }
        return next((said for said, differs in changes.items() if differs), None)


class Runner:
    """`ldsx.gpu` is slow to import, so only background threads are first to ask for it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.history: dict[str, list[PastRun]] = defaultdict(list)
        """By kernel name, so that the same kernel in another file is compared too."""
        self._answers: dict[tuple[str, str], str] = {}
        self._news: tuple[str, Ink] | None = None
        self._bases: dict[str, _Basis] = {}
        """Of each kernel's latest run."""
        self._asked: _Basis | None = None
        """Of the run that the news is about."""
        self._job = CancelToken()

    def rows(self, width: int) -> list[Row]:
        subject = self._workspace.navigator.subject
        runs = self.history.get(subject.kernel.name) if subject and subject.kernel else None
        idle: tuple[str, Ink] = "r runs this kernel on a GPU, and times it.", "muted"
        now = _Basis.of(subject) if subject else None
        current = self._asked == now or self._workspace.background.is_busy("run")
        said, ink = (self._news if current else None) or (("", "text") if runs else idle)
        rows = list(wrapped(said, width, ink, "✖ " * (ink == "error")))
        if runs and now and subject and subject.kernel:
            if change := self._bases[subject.kernel.name].change_to(now):
                stale = f"This run is out of date: {change}. r runs it again."
                rows += wrapped(stale, width, "warning", "▲ ")
            from ldsx_tui.model.runs import run_rows

            rows += run_rows(runs, width)
        return rows

    def stop(self) -> bool:
        self._job.cancel()
        return self._workspace.background.is_busy("run")

    def _tell(self, said: str | None, ink: Ink = "text") -> None:
        self._news = (said, ink) if said else None
        self._workspace.dock.redraw()

    def ask(self) -> None:
        workspace = self._workspace
        subject = workspace.navigator.subject
        workspace.dock.show("run")
        if workspace.background.is_busy("run"):
            workspace.say("A run is under way; Escape stops it.")
            return
        self._asked = _Basis.of(subject) if subject else None
        if not (subject and (document := subject.document) and (kernel := subject.kernel)):
            self._tell("There is no kernel to run: open a kernel's own file, not a log.", "warning")
            return
        settings, job = subject.settings, CancelToken()
        self._job = job
        self._tell(None)

        def work() -> Sequence[Argument]:
            from ldsx_tui.model.runs import arguments_of

            return arguments_of(document, kernel, settings, job)

        offer = partial(self._form, document, kernel)
        workspace.ask_when_ready("Reading the kernel's arguments", "gpu", work, offer)

    def _fail(self, message: str) -> None:
        self._tell(message, "error")

    def _form(self, document: Document, kernel: Kernel, arguments: Sequence[Argument]) -> Form:
        questions = [
            Question(
                f"%{each.name}",
                Field(hint=each.default or f"needed, such as {each.example}"),
                f"{shorten(each.type, 60)}: " + ("a value." if each.kind == "scalar" else _FILLS),
            )
            for each in arguments
        ]
        questions += [
            *size_questions(Options(), kernel),
            Question("cache", Field(hint="cold"), "The GPU's caches before each launch.", ["warm"]),
            Question("launches", Field(hint="10 to 1000"), "How many launches to time."),
            Question("force", Field(hint="no"), "Run despite errors among the findings.", ["yes"]),
            Question("via", Field(hint="this machine"), "Reach the GPU through, say, ssh HOST."),
        ]
        for each in questions:
            each.field.set(self._answers.get((kernel.name, each.label), ""))

        def submit(answers: list[str]) -> None:
            given = {each.label: text for each, text in zip(questions, answers, strict=True)}
            self._answers |= {(kernel.name, label): text for label, text in given.items()}
            self._start(document, kernel, given)

        return Form(f"Run @{kernel.name}", questions, submit, "run")

    def _start(self, document: Document, kernel: Kernel, given: dict[str, str]) -> None:
        from ldsx.gpu import RunSettings, run_kernel
        from ldsx_tui.model.runs import recorded

        workspace, launches = self._workspace, given["launches"]
        if launches and not (launches.isdecimal() and len(launches) < 12):
            raise LdsxError(f"'{launches}' is not a number of launches")
        if given["cache"] not in ("", "cold", "warm") or given["force"] not in ("", "no", "yes"):
            raise LdsxError("cache is cold or warm, and force is yes or no")
        sized = kernel.with_options(
            read_sizes([given[key] for key in ("block", "grid", "dynamic")])
        )
        settings = RunSettings(
            {label[1:]: text for label, text in given.items() if label[0] == "%" and text},
            cache="warm" if given["cache"] == "warm" else "cold",
            runs=int(launches) if launches else None,
            force=given["force"] == "yes",
            via=given["via"] or None,
            pipeline=workspace.navigator.settings.pipeline,
            opt=workspace.navigator.settings.opt,
        )
        job = self._job = CancelToken()

        def report(progress: Progress) -> None:
            count = f" {progress.done}/{progress.total}" * (progress.total > 2)
            workspace.deliver(lambda: self._tell(f"{progress.stage}{count}… Escape stops it."))

        runs, basis = self.history[kernel.name], self._asked
        assert basis
        typed = [f"{label}={text}" for label, text in given.items() if text]

        def work() -> PastRun:
            result = run_kernel(document, sized, settings, on_progress=report, token=job)
            return recorded(result, " ".join([Path(document.name).name, *typed]), runs)

        def done(run: PastRun) -> None:
            runs.append(run)
            self._bases[kernel.name] = basis
            self._tell(None)
            if workspace.dock.tab != "run":
                workspace.say("The run has ended; R shows it.")

        workspace.background.start("gpu", "run", work, done, self._fail)
