"""Getting about: search, definitions, and the kernel and file pickers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from ldsx.base.plurals import count
from ldsx.draw.picture import width_of
from ldsx.session import Input, listing_of, to_browse
from ldsx_tui.controls.checker import Checker
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.jumps import Jumps
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.dialogs.form import Prompt
from ldsx_tui.dialogs.picker import Choice, Picker
from ldsx_tui.model.listings import CodeListing
from ldsx_tui.model.lookups import definition_of
from ldsx_tui.model.open_kernels import KernelEntry, entries_of
from ldsx_tui.shell import Shell
from ldsx_tui.widgets.highlighting import shown


class Browser:
    def __init__(
        self,
        shell: Shell,
        navigator: Navigator,
        jumps: Jumps,
        dock: Dock,
        checker: Checker,
        folder: Path | None,
    ) -> None:
        self._shell, self._folder = shell, folder
        self._navigator, self._jumps, self._dock, self._checker = navigator, jumps, dock, checker

    def definition(self) -> None:
        shell = self._shell
        page, line, turn = self._navigator.page, shell.code.line, shell.code.turn

        def done(found: tuple[int, int] | str) -> None:
            if isinstance(found, str):
                shell.say(found)
            elif page and shell.code.listing is page.listing:
                self._jumps.jump(*found)

        if page:
            shell.background.start("quick", "jump", lambda: definition_of(page, line, turn), done)

    def next_stop(self, direction: int) -> None:
        """The next change of a diff, else the next lit line, else the next LDS access."""
        code, page_map = self._shell.code, self._dock.page_map
        listing, lit = code.listing, self._dock.panel.lit
        if listing.cells:
            rows: Sequence[int] = listing.changes
        elif (
            listing.language in ("isa", "mir")
            and not lit
            and not (page_map and page_map.accesses and not page_map.of_source)
        ):
            uses = re.compile(r"\s+(?:ds_|.*\blds\b|.*_lds_|\S*\.shared\b)|.*\b(?:DS_|\w+_LDS)")
            rows = [row for row, text in enumerate(listing.lines) if uses.match(text)]
        else:
            rows = [listing.row_of(line) for line in lit or (page_map.accesses if page_map else ())]
        if not rows:
            self._shell.say("Nothing changed here." if listing.cells else "No LDS access here.")
            return
        here, buffer = code.row, self._dock.buffer
        code.go(min(rows, key=lambda row: (direction * (row - here) <= 0, direction * row)))
        if buffer:
            self._dock.buffer = buffer
            self._dock.redraw()

    def ask_line(self) -> None:
        def go(text: str) -> None:
            if text.strip().isdecimal():
                self._jumps.jump(int(text[:20]))
            elif text:
                self._shell.say(f"'{text}' is not a line number.", "warning")

        self._shell.ask(Prompt(":", "line number", go))

    def ask_search(self) -> None:
        code, start = self._shell.code, self._shell.code.row
        origin = self._jumps.here

        def changed(text: str) -> None:
            case = re.NOFLAG if text != text.lower() else re.IGNORECASE
            code.decorate(search=re.compile(re.escape(text), case) if text else None)
            if text:
                self._search(start - 1, 1)
            else:
                self._shell.background.forget("search")
                code.go(start)

        def accepted(text: str) -> None:
            if text:
                self._jumps.trail.append(origin)
                self._search(start - 1, 1)

        self._shell.ask(Prompt("/", "text; a capital makes case matter", accepted, changed))

    def next_match(self, direction: int) -> None:
        if self._shell.code.decor.search:
            self._search(self._shell.code.row, direction)
        else:
            self.ask_search()

    def _search(self, after: int, direction: int) -> None:
        code = self._shell.code
        listing, pattern = code.listing, code.decor.search
        assert pattern

        def done(rows: list[int]) -> None:
            if code.listing is not listing:
                return
            if not rows:
                self._shell.say("No match.", "warning")
                return
            onward = (row for row in rows[::direction] if direction * (row - after) > 0)
            if (row := next(chain(onward, rows[::direction]))) != code.row:
                code.go(row)  # a move within a line would select the buffer there
            if found := pattern.search(text := shown(listing.cell(row).text)):
                code.reveal_columns(*(width_of(text[:at]) for at in found.span()))
            where = f"{rows.index(row) + 1:,} of {count(len(rows), 'line')}"
            self._shell.say(f"{where}: . goes to the next, and , to the one before")

        self._shell.background.start("quick", "search", lambda: _rows_with(listing, pattern), done)

    def kernel_choice(self, entry: KernelEntry) -> Choice:
        marks = "".join(mark.text for mark in self._checker.marks_of(entry.kernel)[:6])
        return Choice(entry.label, f"line {entry.first} {marks}")

    def pick_kernel(self) -> None:
        navigator, page_map = self._navigator, self._dock.page_map
        opened = navigator.opened

        def offer(entries: Sequence[KernelEntry]) -> Picker | str:
            at = entries.index(opened.entry) if opened and opened.entry in entries else 0
            choices = list(map(self.kernel_choice, entries))
            picker = Picker("Kernels", choices, lambda i: navigator.choose(entries[i]), at=at)
            return picker if entries else "There is no kernel here."

        def work() -> Sequence[KernelEntry]:
            if opened and opened.document:
                return opened.entries
            return entries_of(page_map.document) if page_map and page_map.document else ()

        if opened:
            self._shell.ask_when_ready("Listing kernels", "quick", work, offer)
        else:
            self._shell.say("Still reading…")

    def pick_file(self, chosen: Callable[[Input], None] | None = None) -> None:
        """From the opened folder, or else the file's. It is opened, unless `chosen` takes it."""
        shell, path = self._shell, self._navigator.source.path
        folder = self._folder or (path.parent if path else Path())

        def open_file(file: Path) -> None:
            read = chosen or self._navigator.open
            shell.background.start("files", "open", lambda: to_browse(file), read)

        def offer(listed: dict[Path, tuple[str, str]]) -> Picker:
            files, choices = list(listed), [Choice(*each) for each in listed.values()]
            at = next((n for n, e in enumerate(files) if path and e in (path, path.parent)), 0)
            title = f"Files in {folder}"
            return Picker(title, choices, lambda i: open_file(files[i]), at=at)

        shell.ask_when_ready("Listing files", "folders", lambda: listing_of(folder), offer)


def _rows_with(listing: CodeListing, pattern: re.Pattern[str]) -> list[int]:
    texts = (cell.text for cell in listing.cells) if listing.cells else listing.lines
    return [row for row, text in enumerate(texts) if pattern.search(text)]
