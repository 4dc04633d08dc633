"""Findings: checked in the background, marked in the code, and listed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ldsx.base.cancel import CancelToken
from ldsx.base.findings import Finding
from ldsx.draw.picture import MARKS, SEVERITY_INKS, Row, Run, words, wrapped
from ldsx.verify.verifier import Verifier
from ldsx_tui.background import PoliteJob
from ldsx_tui.model.facts import Facts
from ldsx_tui.model.panels import lines_of
from ldsx_tui.model.surveys import Survey, extended
from ldsx_tui.widgets.panes import Rows

if TYPE_CHECKING:
    from ldsx_tui.workspace import Workspace

_INDENT = " " * 8


class Checker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.survey = Survey()
        self.selected = 0
        self._details: list[Row] = []
        self._of_file = Survey()
        self._verdict: list[Finding] = []
        self._verifier: Verifier | None = None
        self._job = CancelToken()

    @property
    def own(self) -> list[Finding]:
        """The findings of the kernel in view, and those of no kernel."""
        facts = self._workspace.dock.facts
        if not (facts and facts.document is self.survey.document):
            return []
        names = (None, facts.analysis.kernel.name) if facts.analysis else (None,)
        return [each for name in names for each in self.survey.by_kernel.get(name, ())]

    def at_cursor(self) -> list[Finding]:
        line = self._workspace.dock.panel.line or self._workspace.code.line
        here = [each for each in self.own if line in lines_of(each)]
        return sorted(here, key=lambda each: each.line != line)

    def follow(self, facts: Facts) -> None:
        """Take up the document of a new page."""
        document = facts.document
        if document is not self.survey.document:
            self.survey = self._of_file if document is self._of_file.document else Survey(document)
        if document and document is facts.page.subject.document is not self._of_file.document:
            self._of_file, self._verdict = self.survey, []
            self._verify(facts)
        self._decorate()
        self._continue()

    def verifier(self) -> Verifier:
        """Only for the `verifier` lane, as making one looks for a compiler."""
        self._verifier = self._verifier or Verifier(self._workspace.navigator.settings.opt)
        return self._verifier

    def close(self) -> None:
        self._job.cancel()

    def _verify(self, facts: Facts) -> None:
        document = facts.document
        assert document
        if self._workspace.background.is_busy("verify"):
            self._job.cancel()
        job = self._job = PoliteJob(self._workspace.background)

        def done(findings: list[Finding]) -> None:
            self._verdict = findings
            self._continue()

        self._workspace.background.start(
            "verifier", "verify", lambda: self.verifier().verify(document, job), done
        )

    def _continue(self) -> None:
        survey, facts = self.survey, self._workspace.dock.facts
        verdict = self._verdict if survey.document is self._of_file.document else []
        if not facts or not survey.document or facts.document is not survey.document:
            return
        if survey.left == 0 and not verdict:
            return
        give_way = self._workspace.background.give_way
        first = facts.analysis.kernel if facts.analysis else None

        def done(longer: Survey) -> None:
            if longer.document is not self.survey.document:
                return
            before, self.survey = self.own, longer
            if longer.document is self._of_file.document:
                self._of_file = longer
                self._verdict = [] if self._verdict is verdict else self._verdict
            self._decorate()
            if self.own != before or self._workspace.dock.tab == "findings":
                self._workspace.dock.redraw()
            self._continue()

        self._workspace.background.start(
            "survey", "survey", lambda: extended(survey, first, verdict, give_way), done
        )

    def _decorate(self) -> None:
        workspace = self._workspace
        facts, page = workspace.dock.facts, workspace.navigator.page
        if facts and page and facts.page is page:
            shown = [] if facts.of_source else [f for f in self.own if f.severity != "note"]
            notes = [(f.line, str(f.severity), f"{f.code}: {f.message}") for f in shown]
            if page.step and (error := page.step.error) and error.line:
                notes.insert(0, (error.line, "error", error.message))
            notes.sort(key=lambda note: note[0])
            workspace.code.decorate(marks={} if facts.of_source else self.survey.marks, notes=notes)
        workspace.chrome.redraw_findings()

    def list_in(self, pane: Rows) -> None:
        """One row for each finding, but the selected one in full."""
        findings, width = self.survey.findings, pane.inner_width
        if not findings:
            said = "✔ No findings." if self.survey.left == 0 else "Checking…"
            pane.show_rows([(words(said if self.survey.document else "No IR here.", "muted"),)])
            return
        at = self.selected = min(self.selected, len(findings) - 1)
        several = len(self.survey.by_kernel.keys() - {None}) > 1
        details = self._details = list(wrapped(findings[at].message, width, "text", _INDENT))
        for each in findings[at].related[:8]:
            details += wrapped(
                f"line {each.line}: {each.message}", width, "muted", _INDENT, each.line
            )

        def row(y: int) -> Row:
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
        pane.show(len(findings) + len(details), row, at)
        if moved:
            pane.reveal(at + len(details))
            pane.reveal(at)

    def clicked(self, y: int, run: Run | None) -> None:
        if not self.selected < y <= self.selected + len(self._details):
            self.select(y - len(self._details) * (y > self.selected))
        elif run and run.line:
            self._workspace.browser.jump_mapped(run.line)

    def select(self, position: int) -> None:
        if findings := self.survey.findings:
            self.selected = max(0, min(position, len(findings) - 1))
            self._workspace.browser.jump_mapped(findings[self.selected].line)
            self._workspace.dock.redraw()

    def next(self, direction: int) -> None:
        """The next finding in the text, wrapping around."""
        findings = self.survey.findings
        if not findings:
            self._workspace.say("No findings." if self.survey.left == 0 else "None found yet.")
            return
        facts = self._workspace.dock.facts
        mapped = self._workspace.dock.panel.line if facts and facts.of_source else None
        line = mapped or self._workspace.code.line
        distances = [direction * (each.line - line) for each in findings]
        self.select(min(range(len(findings)), key=lambda i: (distances[i] <= 0, distances[i])))
