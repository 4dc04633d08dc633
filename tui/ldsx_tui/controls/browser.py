"""Getting about: search, definitions, the way back, and the kernel and file pickers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.plurals import count
from ldsx.draw.picture import MARKS, width_of
from ldsx_tui.dialogs.form import Prompt
from ldsx_tui.dialogs.picker import Choice, Picker
from ldsx_tui.model.facts import page_lines
from ldsx_tui.model.lookups import definition_of
from ldsx_tui.model.sheets import Sheet
from ldsx_tui.model.sources import files_in, read_source
from ldsx_tui.model.subjects import Entry, entries_of
from ldsx_tui.widgets.highlighting import shown

if TYPE_CHECKING:
    from ldsx_tui.workspace import Workspace


class Browser:
    def __init__(self, workspace: Workspace, folder: Path | None) -> None:
        self._workspace, self._folder = workspace, folder
        self._trail: list[tuple[int, int, int]] = []
        """A step, a line and a name's turn, for each jump."""

    def forget(self) -> None:
        self._trail.clear()

    def jump(self, line: int, turn: int | None = None) -> None:
        code, page = self._workspace.code, self._workspace.navigator.page
        self._trail.append((page.index if page else 0, code.line, code.turn))
        code.go(code.sheet.row_of(line), turn)

    def jump_mapped(self, line: int) -> None:
        """To a line as the map and the findings number it."""
        facts = self._workspace.dock.facts
        if not (facts and facts.of_source):
            self.jump(line)
            return
        self._workspace.background.start(
            "lookup",
            "jump",
            lambda: page_lines(facts, [line]),
            lambda lines: self.jump(lines[0]) if lines else self._workspace.navigator.go(0, line),
        )

    def back(self) -> None:
        navigator, code = self._workspace.navigator, self._workspace.code
        if not (self._trail and navigator.page):
            self._workspace.say("There is no jump to go back from.")
            return
        index, line, turn = self._trail.pop()
        if index == navigator.page.index:
            code.go(code.sheet.row_of(line), turn)
        else:
            navigator.go(index, line)

    def definition(self) -> None:
        workspace = self._workspace
        page, line, turn = workspace.navigator.page, workspace.code.line, workspace.code.turn

        def done(found: tuple[int, int] | str) -> None:
            if isinstance(found, str):
                workspace.say(found)
            elif page and workspace.code.sheet is page.sheet:
                self.jump(*found)

        if page:
            workspace.background.start(
                "quick", "jump", lambda: definition_of(page, line, turn), done
            )

    def next_stop(self, direction: int) -> None:
        """The next change of a diff, else the next lit line, else the next LDS access."""
        code, facts = self._workspace.code, self._workspace.dock.facts
        sheet, lit = code.sheet, self._workspace.dock.panel.lit
        if sheet.cells:
            rows: Sequence[int] = sheet.changes
        elif sheet.language == "isa" and not lit:
            uses = re.compile(r"\s+(?:ds_|.*\blds\b|.*_lds_|\S*\.shared\b)")
            rows = [row for row, text in enumerate(sheet.lines) if uses.match(text)]
        else:
            rows = [sheet.row_of(line) for line in lit or (facts.accesses if facts else ())]
        if not rows:
            self._workspace.say("Nothing changed here." if sheet.cells else "No LDS access here.")
            return
        here, buffer = code.row, self._workspace.dock.buffer
        code.go(min(rows, key=lambda row: (direction * (row - here) <= 0, direction * row)))
        if buffer:
            self._workspace.dock.buffer = buffer
            self._workspace.dock.redraw()

    def ask_line(self) -> None:
        def go(text: str) -> None:
            if text.strip().isdecimal():
                self.jump(int(text[:20]))
            elif text:
                self._workspace.say(f"'{text}' is not a line number.", "warning")

        self._workspace.ask(Prompt(":", "line number", go))

    def ask_search(self) -> None:
        code, start = self._workspace.code, self._workspace.code.row
        page = self._workspace.navigator.page
        origin = page.index if page else 0, code.line, code.turn

        def changed(text: str) -> None:
            case = re.NOFLAG if text != text.lower() else re.IGNORECASE
            code.decorate(search=re.compile(re.escape(text), case) if text else None)
            if text:
                self._search(start - 1, 1)
            else:
                self._workspace.background.forget("search")
                code.go(start)

        def accepted(text: str) -> None:
            if text:
                self._trail.append(origin)
                self._search(start - 1, 1)

        self._workspace.ask(Prompt("/", "text; a capital makes case matter", accepted, changed))

    def next_match(self, direction: int) -> None:
        if self._workspace.code.decor.search:
            self._search(self._workspace.code.row, direction)
        else:
            self.ask_search()

    def _search(self, after: int, direction: int) -> None:
        code = self._workspace.code
        sheet, pattern = code.sheet, code.decor.search
        assert pattern

        def done(rows: list[int]) -> None:
            if code.sheet is not sheet:
                return
            if not rows:
                self._workspace.say("No match.", "warning")
                return
            onward = (row for row in rows[::direction] if direction * (row - after) > 0)
            code.go(row := next(chain(onward, rows[::direction])))
            if found := pattern.search(text := shown(sheet.cell(row).text)):
                code.reveal_columns(*(width_of(text[:at]) for at in found.span()))
            where = f"{rows.index(row) + 1:,} of {count(len(rows), 'line')}"
            self._workspace.say(f"{where}: . goes to the next, and , to the one before")

        self._workspace.background.start(
            "quick", "search", lambda: _rows_with(sheet, pattern), done
        )

    def kernel_choice(self, entry: Entry) -> Choice:
        findings = self._workspace.checker.survey.by_kernel.get(entry.name, ())
        marks = "".join(MARKS[f.severity] for f in findings if f.severity != "note")
        return Choice(f"@{entry.name}", f"line {entry.first} {marks[:6]}")

    def pick_kernel(self) -> None:
        navigator, facts = self._workspace.navigator, self._workspace.dock.facts
        subject = navigator.subject

        def offer(entries: Sequence[Entry]) -> Picker | str:
            at = entries.index(subject.entry) if subject and subject.entry in entries else 0
            choices = list(map(self.kernel_choice, entries))
            picker = Picker("Kernels", choices, lambda i: navigator.choose(entries[i]), at=at)
            return picker if entries else "There is no kernel here."

        def work() -> Sequence[Entry]:
            if subject and subject.document:
                return subject.entries
            return entries_of(facts.document) if facts and facts.document else ()

        if subject:
            self._workspace.ask_when_ready("Listing kernels", "quick", work, offer)
        else:
            self._workspace.say("Still reading…")

    def pick_file(self) -> None:
        """The folder that was opened, or else the one that the file is in."""
        workspace, path = self._workspace, self._workspace.navigator.source.path
        folder = self._folder or (path.parent if path else Path())

        def open_file(file: Path) -> None:
            read = workspace.navigator.open
            workspace.background.start("files", "open", lambda: read_source(str(file)), read)

        def offer(files: list[Path]) -> Picker:
            choices = [Choice(str(file.relative_to(folder))) for file in files]
            at = files.index(path) if path in files else 0
            title = f"Files in {folder}"
            return Picker(title, choices, lambda i: open_file(files[i]), at=at)

        workspace.ask_when_ready("Listing files", "folders", lambda: files_in(folder), offer)


def _rows_with(sheet: Sheet, pattern: re.Pattern[str]) -> list[int]:
    texts = (cell.text for cell in sheet.cells) if sheet.cells else sheet.lines
    return [row for row, text in enumerate(texts) if pattern.search(text)]
