"""Running the kernel on a GPU, from a form of its arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldsx import Document, Kernel, LdsxError
from ldsx.base.cancel import CancelToken
from ldsx.base.options import Options
from ldsx.draw.picture import Ink, Row, shorten, wrapped
from ldsx.session import Settings
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.experiments import read_sizes, size_questions
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.dialogs.base import Field
from ldsx_tui.dialogs.form import Form, Question
from ldsx_tui.model.open_kernels import OpenKernel
from ldsx_tui.shell import Shell

if TYPE_CHECKING:
    from ldsx.gpu import Argument, Progress
    from ldsx_tui.model.runs import PastRun

_FILLS = "zeros, iota, random, FILE.npy or a value; a size may follow, as in random:64x32."


class _Basis(NamedTuple):
    """What a run was made from."""

    file: str
    text_hash: int
    settings: Settings

    @classmethod
    def of(cls, opened: OpenKernel) -> _Basis:
        return cls(opened.source.name, hash(opened.source.text), opened.settings)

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


class GpuRunner:
    """`ldsx.gpu` is slow to import, so only background threads are first to ask for it."""

    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock) -> None:
        self._shell = shell
        self._navigator, self._dock = navigator, dock
        self.history: dict[str, list[PastRun]] = defaultdict(list)
        """By kernel name, so that the same kernel in another file is compared too."""
        self._answers: dict[tuple[str, str], str] = {}
        self._news: tuple[str, Ink] | None = None
        self._bases: dict[str, _Basis] = {}
        """Of each kernel's latest run."""
        self._asked: _Basis | None = None
        """Of the run that the news is about."""
        self._job = CancelToken()
        dock.listers["run"] = lambda: shell.pane.show_rows(self._rows(shell.pane.inner_width))

    def _rows(self, width: int) -> list[Row]:
        opened = self._navigator.opened
        runs = self.history.get(opened.kernel.name) if opened and opened.kernel else None
        idle: tuple[str, Ink] = "r runs this kernel on a GPU, and times it.", "muted"
        now = _Basis.of(opened) if opened else None
        current = self._asked == now or self._shell.background.is_busy("run")
        said, ink = (self._news if current else None) or (("", "text") if runs else idle)
        rows = list(wrapped(said, width, ink, "✖ " * (ink == "error")))
        if runs and now and opened and opened.kernel:
            if change := self._bases[opened.kernel.name].change_to(now):
                stale = f"This run is out of date: {change}. r runs it again."
                rows += wrapped(stale, width, "warning", "▲ ")
            from ldsx_tui.model.runs import run_rows

            rows += run_rows(runs, width)
        return rows

    def stop(self) -> bool:
        self._job.cancel()
        return self._shell.background.is_busy("run")

    def _tell(self, said: str | None, ink: Ink = "text") -> None:
        self._news = (said, ink) if said else None
        self._dock.redraw()

    def ask(self) -> None:
        shell = self._shell
        opened = self._navigator.opened
        self._dock.show("run")
        if shell.background.is_busy("run"):
            shell.say("A run is under way; Escape stops it.")
            return
        self._asked = _Basis.of(opened) if opened else None
        if not (opened and (document := opened.document) and (kernel := opened.kernel)):
            self._tell("There is no kernel to run: open a kernel's own file, not a log.", "warning")
            return
        settings, job = opened.settings, CancelToken()
        self._job = job
        self._tell(None)

        def work() -> Sequence[Argument]:
            from ldsx_tui.model.runs import arguments_of

            return arguments_of(document, kernel, settings, job)

        offer = partial(self._form, document, kernel)
        shell.ask_when_ready("Reading the kernel's arguments", "gpu", work, offer)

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

        shell, launches = self._shell, given["launches"]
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
            pipeline=self._navigator.settings.pipeline,
            opt=self._navigator.settings.opt,
        )
        job = self._job = CancelToken()

        def report(progress: Progress) -> None:
            count = f" {progress.done}/{progress.total}" * (progress.total > 2)
            shell.deliver(lambda: self._tell(f"{progress.stage}{count}… Escape stops it."))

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
            if self._dock.tab != "run":
                shell.say("The run has ended; R shows it.")

        shell.background.start("gpu", "run", work, done, self._fail)
