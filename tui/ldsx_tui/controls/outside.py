"""What reaches outside the app: fixes, the editor, the clipboard and SVG files."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported

from ldsx.base.edits import Fix, unified_diff
from ldsx.base.errors import LdsxError, cannot_write
from ldsx.document import Document
from ldsx.draw.lds_map import Focus, draw_map
from ldsx.draw.palette import DARK
from ldsx.draw.picture import Ink, Row, words, wrapped
from ldsx.draw.svg import Theme, to_svg
from ldsx.fixes.files import save_fixed
from ldsx.session.checking import require_as_valid
from ldsx_tui.dialogs.base import Field
from ldsx_tui.dialogs.form import Form, Question
from ldsx_tui.dialogs.reader import Reader
from ldsx_tui.model.pages import file_line
from ldsx_tui.model.panels import fixes_for, make_panel
from ldsx_tui.model.sources import Lines, Source, read_source
from ldsx_tui.model.summaries import input_advice, ldsx_command

if TYPE_CHECKING:
    from ldsx_tui.workspace import Workspace

_DIFF_INKS: dict[str, Ink] = {"+": "good", "-": "error", "@": "blue"}
_SVG_WIDTH, _SVG_HEIGHT = 116, 48


class Outside:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def fix(self) -> None:
        """Preview the fixes for the finding at the cursor, or for the kernel's first."""
        workspace = self._workspace
        page, checker = workspace.navigator.page, workspace.checker
        document = page.subject.document if page and not page.step else None
        if not (page and document):
            workspace.say("Fixes change the source: P goes there, unless this is a log.", "warning")
            return
        source, findings = page.subject.source, checker.at_cursor() or checker.own
        if not findings:
            workspace.say("This kernel has no finding to fix.")
            return

        def work() -> list[tuple[Fix, list[str]]]:
            fixes = next(filter(None, (fixes_for(document, each) for each in findings)), [])
            diffs = (unified_diff("", document.text, fix.edits) for fix in fixes)
            return [(fix, Lines(diff)[2:]) for fix, diff in zip(fixes, diffs, strict=True)]

        def preview(found: list[tuple[Fix, list[str]]]) -> Reader | str:
            if not found:
                return f"ldsx has no fix that it can vouch for: {findings[0].code}."
            verb = f"write {source.path.name}" if source.path else "apply to the text in memory"
            pages = [partial(_preview, *each) for each in found]
            return Reader("Fix", pages, lambda i: self._apply(source, document, found[i][0]), verb)

        # An early Enter must not apply what the user has not seen.
        workspace.ask_when_ready("Trying fixes", "fixes", work, preview, type_ahead=False)

    def _apply(self, source: Source, document: Document, fix: Fix) -> None:
        workspace = self._workspace

        def work() -> Source:
            text = fix.apply(document.text)
            require_as_valid(document.edited(text), document, workspace.checker.verifier())
            if source.path is None:
                return Source(source.name, document.as_saved(text))
            save_fixed(source.path, document, text)
            return read_source(str(source.path))

        def done(fixed: Source) -> None:
            navigator, page = workspace.navigator, workspace.navigator.page
            if navigator.source.name == fixed.name:
                in_view = page and not page.step and page.subject.source is source
                line = _line_after(fix, document, workspace.code.line) if in_view else None
                navigator.replace_text(fixed, line)
            workspace.say(f"Fixed{'' if fixed.path else ', in memory only'}: {fix.title}", "good")

        workspace.say("Applying the fix…")
        workspace.background.start("verifier", "fix", work, done)

    def edit(self) -> None:
        workspace, navigator = self._workspace, self._workspace.navigator
        subject, place, path = navigator.subject, navigator.place, navigator.source.path
        if path is None:
            workspace.say(f"{navigator.source.name} is not a file that can be edited.", "warning")
        elif subject:
            open_at = partial(self._run_editor, path)
            workspace.background.start("lookup", "edit", lambda: file_line(subject, place), open_at)

    def _run_editor(self, path: Path, line: int) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            command, trouble = editor_command(editor, path, line), None
            with self._workspace.app.suspend():
                try:  # an exception would leave the app suspended
                    subprocess.run(command, check=False)
                except OSError as error:
                    trouble = (error.strerror or "").lower()
        except (ValueError, SuspendNotSupported) as error:
            trouble = str(error).lower()
        if trouble:
            self._workspace.say(f"Cannot run the editor '{editor}': {trouble}.", "error")
        self._workspace.watcher.look()

    def copy_command(self) -> None:
        if page := self._workspace.navigator.page:
            self._copy(ldsx_command(page.subject, page.index))

    def copy_own_command(self) -> None:
        page = self._workspace.navigator.page
        if page and page.step and (command := page.step.command):
            self._copy(command, input_advice(page.subject, command))
        else:
            self._workspace.say("No compiler command gives this step; y copies ldsx's own.")

    def _copy(self, command: str, advice: str | None = None) -> None:
        self._workspace.app.copy_to_clipboard(command)
        self._workspace.say(f"Copied. {advice}" if advice else f"Copied: {command}")

    def copy_text(self) -> None:
        lines = self._workspace.code.sheet.lines
        self._workspace.app.copy_to_clipboard("\n".join(lines) + "\n")
        self._workspace.say(f"Copied {len(lines):,} lines.")

    def export(self) -> None:
        """The banks or the timeline if one is in view, and otherwise the map."""
        workspace = self._workspace
        request = workspace.dock.request(_SVG_WIDTH, _SVG_HEIGHT)
        if not (request and (lds := request.facts.lds)):
            workspace.say("There is no map to export.", "warning")
            return
        what = request.tab if request.tab in ("banks", "timeline") else "map"
        theme: Theme = "dark" if workspace.look.palette is DARK else "light"

        def write(path: Path) -> Path:
            if what == "map":
                picture = draw_map(lds, _SVG_WIDTH, Focus(request.window, request.buffer))
            else:
                picture = make_panel(replace(request, with_fix=True)).picture
            try:
                with path.open("x", encoding="utf-8") as file:
                    file.write(to_svg(picture, theme))
            except OSError as error:
                raise cannot_write(path, error) from None
            return path

        def submit(answers: list[str]) -> None:
            path = Path(os.path.expanduser(answers[0]))  # noqa: PTH111 (pathlib's raises)
            if os.path.lexists(path):
                raise LdsxError(f"{path} exists, and is left alone: give another name")
            workspace.background.start(
                "analysis", "export", lambda: write(path), lambda _: workspace.say(f"Wrote {path}.")
            )

        name = re.sub(r"[^\w-]+", "_", lds.name)[:80]
        question = Question("file", Field(f"{name}.{what}.svg"), f"An SVG in {theme} colours.")
        workspace.ask(Form(f"Export the {what}", [question], submit, "write"))


def editor_command(editor: str, path: Path, line: int) -> list[str]:
    program, *flags = shlex.split(editor)
    file = str(path.absolute())  # so that no name passes for an option
    match Path(program).stem:
        case "code" | "code-insiders" | "codium" | "cursor":
            return [program, *flags, "--goto", f"{file}:{line}"]
        case "subl" | "zed" | "hx":
            return [program, *flags, f"{file}:{line}"]
    return [program, *flags, f"+{line}", file]


def _line_after(fix: Fix, document: Document, line: int) -> int | None:
    """Where a line's first word is once the fix is applied; None if the fix replaces it."""
    text = document.tree.line_text(line)
    offset = document.tree.line_start(line) + len(text) - len(text.lstrip())
    if any(edit.start <= offset < edit.end for edit in fix.edits):
        return None
    return fix.apply(document.text).count("\n", 0, fix.moved(offset)) + 1


def _preview(fix: Fix, diff: list[str], width: int) -> list[Row]:
    """Long lines wrap, so that nothing is written unseen."""
    rows = [*wrapped(fix.title, width, "text"), ()]
    for line in diff:
        ink = _DIFF_INKS.get(line[:1], "muted")
        rows.append((words(line[:width], ink),))
        if ink != "muted":
            rest = range(width, len(line), width - 4)
            rows += ((words(f"{line[0]} ↪ {line[at : at + width - 4]}", ink),) for at in rest)
    return rows
