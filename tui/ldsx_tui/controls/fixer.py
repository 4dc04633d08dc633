"""Previewing a fix, and applying it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ldsx import Advice, Fix
from ldsx.draw.picture import Ink, Row, words, wrapped
from ldsx.session import Input, Session
from ldsx_tui.controls.checker import Checker
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.dialogs.reader import Reader
from ldsx_tui.model.lines import Lines
from ldsx_tui.shell import Shell

if TYPE_CHECKING:
    from ldsx.session import Fixing

_DIFF_INKS: dict[str, Ink] = {"+": "good", "-": "error", "@": "blue"}


class _Offer(NamedTuple):
    fix: Fix
    diff: list[str]
    caveat: str | None
    advice: tuple[Advice, ...]


class Fixer:
    def __init__(self, shell: Shell, navigator: Navigator, checker: Checker) -> None:
        self._shell, self._navigator, self._checker = shell, navigator, checker

    def fix(self) -> None:
        """Preview the fixes for the finding at the cursor, or for the kernel's first."""
        shell = self._shell
        page, checker = self._navigator.page, self._checker
        document = page.opened.document if page and not page.step else None
        if not (page and document):
            shell.say("Fixes change the source: P goes there, unless this is a log.", "warning")
            return
        source, findings = page.opened.source, checker.at_cursor() or checker.own()
        if not findings:
            shell.say("This kernel has no finding to fix.")
            return

        def work() -> list[_Offer] | list[Advice]:
            fixing, advice = _fixing(page.opened.session), list[Advice]()
            for found in map(fixing.remedies, findings):
                if found.fixes:
                    return [
                        _Offer(f, Lines(fixing.diff(f))[2:], fixing.caveat(f), found.advice)
                        for f in found.fixes
                    ]
                advice += found.advice
            return advice

        def preview(made: list[_Offer] | list[Advice]) -> Reader | str:
            if advice := [each for each in made if isinstance(each, Advice)]:
                return Reader("What to write", [partial(_described, advice)])
            if not (found := [each for each in made if isinstance(each, _Offer)]):
                return f"ldsx has no fix that it can vouch for: {findings[0].code}."
            verb = f"write {source.path.name}" if source.path else "apply to the text in memory"
            pages = [partial(_preview, each) for each in found]
            return Reader(
                "Fix", pages, lambda i: self._apply(page.opened.session, found[i].fix), verb
            )

        # An early Enter must not apply what the user has not seen.
        shell.ask_when_ready("Trying fixes", "fixes", work, preview, type_ahead=False)

    def _apply(self, session: Session, fix: Fix) -> None:
        shell, source = self._shell, session.input

        def done(fixed: Input) -> None:
            navigator, page = self._navigator, self._navigator.page
            if navigator.source.name == fixed.name:
                in_view = page and not page.step and page.opened.source is source
                line = _line_after(fix, source, shell.code.line) if in_view else None
                navigator.replace_text(fixed, line)
            shell.say(f"Fixed{'' if fixed.path else ', in memory only'}: {fix.title}", "good")

        shell.say("Applying the fix…")
        shell.background.start("verifier", "fix", lambda: _fixing(session).apply(fix), done)


def _fixing(session: Session) -> Fixing:
    from ldsx.session import Fixing  # with the checks, which the first paint need not wait for

    return Fixing(session)


def _line_after(fix: Fix, source: Input, line: int) -> int | None:
    """Where a line's first word is once the fix is applied; None if the fix replaces it."""
    text = source.text.removeprefix("\ufeff")
    before = re.match(rf"(?:[^\r\n]*+(?:\r\n?+|\n)){{{line - 1}}}+[ \t]*+", text)
    if not before or any(edit.start <= before.end() < edit.end for edit in fix.edits):
        return None
    return fix.apply(text).count("\n", 0, fix.moved(before.end())) + 1


def _preview(offer: _Offer, width: int) -> list[Row]:
    """Long lines wrap, so that nothing is written unseen."""
    rows = [
        *wrapped(offer.fix.title, width),
        *wrapped(offer.caveat or "", width, "warning", "▲ "),
        (),
    ]
    for line in offer.diff:
        ink = _DIFF_INKS.get(line[:1], "muted")
        rows.append((words(line[:width], ink),))
        if ink != "muted":
            rest = range(width, len(line), width - 4)
            rows += ((words(f"{line[0]} ↪ {line[at : at + width - 4]}", ink),) for at in rest)
    return [*rows, (), *_described(offer.advice[:1], width)] if offer.advice else rows


def _described(advice: Sequence[Advice], width: int) -> list[Row]:
    rows: list[Row] = []
    for each in dict.fromkeys(advice):
        why = wrapped(f"Not applied: {each.reason}", width, "muted", "  ")
        rows += ((), *wrapped(each.title, width), *why)
    return rows[1:]
