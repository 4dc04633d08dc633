"""Findings and verdicts: worked out in the background, marked in the code, and listed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ldsx import Document, Finding, Kernel, KernelVerdict, Report
from ldsx.base.cancel import CancelToken
from ldsx.base.plurals import count
from ldsx.draw.picture import MARKS, SEVERITY_INKS, Row, Run, words, wrapped
from ldsx.session import QUICK, Input, Session, Settings, Survey
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.model.findings import FindingIndex, indexed
from ldsx_tui.model.page_maps import PageMap
from ldsx_tui.model.panels import lines_of
from ldsx_tui.shell import Shell

_INDENT = " " * 8
_SLICE_SECONDS = 0.1
_MOST_LISTED = 20


class _Work:
    """The checking of one document."""

    def __init__(self, document: Document | None, token: CancelToken) -> None:
        self.document, self.token = document, token
        self.index = FindingIndex(document)
        self.survey: Survey | None = None
        self.verified: Sequence[Finding] | None = ()


class Checker:
    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock) -> None:
        self._shell, self._navigator, self._dock = shell, navigator, dock
        self.progressed: Callable[[], None] = lambda: None
        self.selected = 0
        self.of_log: Report | None = None
        """What `ldsx check` says of the whole log, whichever dump is in view."""
        self._log: tuple[Input, Settings] | None = None
        self._log_token = CancelToken()
        self._details: list[Row] = []
        self._work = self._of_file = _Work(None, CancelToken())
        dock.mapped, dock.own_findings = self._follow, self.own
        dock.listers["findings"], dock.finding_clicked = self._list, self._clicked

    @property
    def index(self) -> FindingIndex:
        return self._work.index

    @property
    def verdict(self) -> KernelVerdict | None:
        """Of the kernel in view."""
        page_map = self._dock.page_map
        return self.index.verdict(page_map.kernel) if page_map else None

    def own(self) -> list[Finding]:
        """The findings of the kernel in view, and the text's that are of no kernel."""
        page_map, index = self._dock.page_map, self.index
        if not (page_map and page_map.document is index.document):
            return []
        loose = [each for each in index.of_text if each.kernel is None]
        return list(dict.fromkeys(loose + (index.own(page_map.kernel) if page_map.kernel else [])))

    def at_cursor(self) -> list[Finding]:
        line = self._dock.panel.line or self._shell.code.line
        here = [each for each in self.own() if line in lines_of(each)]
        return sorted(here, key=lambda each: each.line != line)

    def marks_of(self, kernel: Kernel) -> list[Run]:
        """One for each error and warning, the worst first; then `?` if it is incomplete."""
        index = self._of_file.index if kernel in self._of_file.index.of_kernels else self.index
        grave = [each.severity for each in index.own(kernel) if each.severity != "note"]
        unsure = (verdict := index.verdict(kernel)) is not None and verdict.verdict == "incomplete"
        return [Run(MARKS[each], SEVERITY_INKS[each]) for each in grave] + [
            Run("?", "warning")
        ] * unsure

    def close(self) -> None:
        for token in (self._work.token, self._of_file.token, self._log_token):
            token.cancel()

    def _follow(self, page_map: PageMap) -> None:
        """Take up the document of a new page. The file's own is kept while its steps are shown."""
        document, opened = page_map.document, page_map.page.opened
        if document is not self._work.document:
            if self._work is not self._of_file:
                self._work.token.cancel()
            is_kept = document is self._of_file.document
            self._work = self._of_file if is_kept else _Work(document, CancelToken())
        if document and document is opened.document is not self._of_file.document:
            self._of_file.token.cancel()
            self._of_file = self._work
            if not opened.overview:  # the compiler that made it has verified it
                self._verify(opened.session, self._work)
        self._check_log(opened.session)
        self._decorate()
        self._continue()

    def _verify(self, session: Session, work: _Work) -> None:
        def done(findings: Sequence[Finding]) -> None:
            work.verified = findings
            self._continue()

        def failed(message: str) -> None:
            self._shell.say(message, "error")
            done(())

        work.verified = None
        self._shell.background.start(
            "verifier",
            "verify",
            lambda: session.verifier.verify(session.document, work.token),
            done,
            failed,
        )

    def _check_log(self, session: Session) -> None:
        log = (session.input, session.settings) if session.is_log else None
        if log == self._log:
            return
        self._log_token.cancel()
        self._shell.background.forget("log")
        self._log, self.of_log, token = log, None, CancelToken()
        self._log_token = token

        def work() -> Report:
            with token.in_force():
                return session.check(among_many=True)

        def done(report: Report) -> None:
            self.of_log = report
            self.progressed()
            self._shell.redraw("findings")
            if self._dock.tab == "findings":
                self._dock.redraw()

        if log:  # one with no kernel fails, and its pages say so already
            self._shell.background.start("verifier", "log", work, done, lambda _: None)

    def _continue(self) -> None:
        work, page_map = self._work, self._dock.page_map
        document, verified = work.document, work.verified
        if not (page_map and document and page_map.document is document):
            return
        stage = work.index.stage
        if stage is None and work.index.verified is verified:
            return
        # The verifier's answer is not kept waiting for a proof.
        stage = QUICK if stage is None or work.index.verified is not verified else stage

        def advance() -> FindingIndex:
            step, opened = page_map.page.own_step, page_map.page.opened
            if not (survey := work.survey):
                survey = (
                    Survey.of_step(step) if step else (opened.overview or opened.session).survey
                )
                work.survey = survey
            waiting = survey.waiting(stage)
            with work.token.in_force():
                in_view = [kernel for kernel in waiting if kernel is page_map.kernel]
                list(survey.advance(in_view or waiting, _SLICE_SECONDS, stage))
                work.token.check()  # which also lets a key go first
            return indexed(document, survey, verified, None if step else opened.overview)

        def done(index: FindingIndex) -> None:
            before, work.index = self.own(), index
            if work is self._work:
                self._decorate()
                if self.own() != before or self._dock.tab == "findings":
                    self._dock.redraw()
                self.progressed()
                self._continue()

        self._shell.background.start("survey", "survey", advance, done)

    def _decorate(self) -> None:
        page_map, page = self._dock.page_map, self._navigator.page
        if page_map and page and page_map.page is page:
            shown = [] if page_map.of_source else [f for f in self.own() if f.severity != "note"]
            notes = [(f.line, str(f.severity), f"{f.code}: {f.message}") for f in shown]
            if page.step and (error := page.step.error) and error.line:
                notes.insert(0, (error.line, "error", error.message))
            notes.sort(key=lambda note: note[0])
            self._shell.code.decorate(
                marks={} if page_map.of_source else self.index.marks, notes=notes
            )
        self._shell.redraw("findings")

    def _without_findings(self) -> Iterator[Run]:
        """What an empty list means. Only kernels that were all followed earn the tick."""
        index = self.index
        verdicts = [report.kernels[0] for report in index.of_kernels.values()]
        unsure = [each for each in verdicts if each.verdict == "incomplete"]
        if not index.document:
            yield words("No IR here.", "muted")
        elif not index.is_done:
            yield words("Checking…", "muted")
        elif len(index.final) < len(verdicts):
            yield words("No findings so far. Trying other values…", "muted")
        elif not verdicts:
            yield words("No kernel here, so nothing was checked.", "muted")
        elif not unsure:
            yield words(f"✔ No findings in {count(len(verdicts), 'kernel')}.", "muted")
        yield from self._remarks()

    def _remarks(self) -> Iterator[Run]:
        """What the verdicts rest on, and what kept them from being better."""
        index = self.index
        verdicts = [
            index.of_kernels[each].kernels[0] for each in index.of_kernels if each in index.final
        ]
        unsure = [each for each in verdicts if each.verdict == "incomplete"]
        for each in unsure[:_MOST_LISTED] if index.is_done else ():
            yield words(f"? @{each.name} is incomplete: {'; '.join(each.reasons)}", "warning")
        for each in [each for each in verdicts if each.verdict == "tested" and each.reasons][
            :_MOST_LISTED
        ]:
            yield words(f"@{each.name}: {'; '.join(each.reasons)}", "muted")
        for each in [each for each in verdicts if each.requires][:_MOST_LISTED]:
            yield words(
                f"@{each.name} is {each.verdict} while {' and '.join(each.requires)}", "muted"
            )
        if self._in_log and not index.findings:
            found = count(len(self._in_log), "fault")
            yield words(f"✖ Other dumps of this log have {found}; }} goes to the next.", "error")

    @property
    def _in_log(self) -> list[Finding]:
        return [each for each in self.of_log.findings if each.is_fault] if self.of_log else []

    def _list(self) -> None:
        """One row for each finding, but the selected one in full."""
        pane = self._shell.pane
        findings, width = self.index.findings, pane.inner_width
        if not findings:
            said = self._without_findings()
            pane.show_rows([row for run in said for row in wrapped(run.text, width, run.ink)])
            return
        at = self.selected = min(self.selected, len(findings) - 1)
        several = len(self.index.of_kernels) > 1
        details = self._details = list(wrapped(findings[at].message, width, "text", _INDENT))
        for each in findings[at].related[:8]:
            details += wrapped(
                f"line {each.line}: {each.message}", width, "muted", _INDENT, each.line
            )

        remarks = [row for run in self._remarks() for row in wrapped(run.text, width, run.ink)]
        listed = len(findings) + len(details)

        def row(y: int) -> Row:
            if y >= listed:
                return remarks[y - listed]
            if at < y <= at + len(details):
                return details[y - at - 1]
            each = findings[y - len(details) * (y > at)]
            ink = SEVERITY_INKS[each.severity]
            return (
                Run(f"{MARKS[each.severity]} ", ink),
                Run(f"{each.line:>5} ", "muted"),
                Run(f"{each.code} ", ink, bold=True),
                words(f"@{each.kernel} " if several and each.kernel else "", "muted"),
                words("" if y == at else each.message[:400], "muted"),
            )

        moved = pane.selected != at
        pane.show(listed + len(remarks), row, at)
        if moved:
            pane.reveal(at + len(details))
            pane.reveal(at)

    def _clicked(self, y: int, run: Run | None) -> None:
        if not self.selected < y <= self.selected + len(self._details):
            self.select(y - len(self._details) * (y > self.selected))
        elif run and run.line:
            self._dock.jump_mapped(run.line)

    def select(self, position: int) -> None:
        if findings := self.index.findings:
            self.selected = max(0, min(position, len(findings) - 1))
            self._dock.jump_mapped(findings[self.selected].line)
            self._dock.redraw()

    def next(self, direction: int) -> None:
        """The next finding in the text, wrapping around. In a log's clean dump, the log's next."""
        findings, page_map = self.index.findings, self._dock.page_map
        if not findings and self._in_log:
            self._next_in_log(direction)
        elif not findings:
            self._shell.say(next(self._without_findings()).text.removeprefix("✔ "))
        else:
            mapped = self._dock.panel.line if page_map and page_map.of_source else None
            line = mapped or self._shell.code.line
            self.select(_next_of([each.line - line for each in findings], direction))

    def _next_in_log(self, direction: int) -> None:
        steps, faults, here = self._navigator.steps, self._in_log, self._navigator.place[0]
        assert steps

        def work() -> list[tuple[int, int]]:
            return list(filter(None, (steps.locate(each.line) for each in faults[:_MOST_LISTED])))

        def done(places: list[tuple[int, int]]) -> None:
            if places and steps is self._navigator.steps:
                self._navigator.go(*places[_next_of([at - here for at, _ in places], direction)])

        self._shell.background.start("lookup", "jump", work, done)


def _next_of(offsets: list[int], direction: int) -> int:
    """The position of the nearest offset in that direction, or else of the furthest behind."""
    distances = [direction * each for each in offsets]
    return min(range(len(distances)), key=lambda i: (distances[i] <= 0, distances[i]))
