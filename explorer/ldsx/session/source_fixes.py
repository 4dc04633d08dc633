"""Fixing a file that a producer compiles, in that file's own language."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ldsx.base.edits import Advice, Edit, Fix, Remedies, Shifts, apply_edits, chained
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.document import BOM
from ldsx.fixes.files import patch_for, save_text, why_generated
from ldsx.session.inputs import Input
from ldsx.session.session import Session

_MOST_ROUNDS = 24
_CAPTURE_AGAIN = "the findings below are of the old text: compile or capture it again"


@dataclass(frozen=True, slots=True)
class SourceText:
    """What edits count their offsets in."""

    input: Input

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def text(self) -> str:
        return self.input.text.removeprefix(BOM)

    def as_saved(self, text: str) -> str:
        return BOM * self.input.text.startswith(BOM) + text


def source_remedies(session: Session, finding: Finding) -> Remedies:
    """Each fix is only described if the file may not be edited."""
    assert session.production
    found, path = session.production.remedies(finding), session.input.path
    if found.fixes and path and (reason := why_generated(path, session.input.text)):
        return Remedies((), (*(Advice(fix.title, reason) for fix in found.fixes), *found.advice))
    return found


class SourceFixes:
    """Every fix of a file, worked out. Nothing is written before `save`."""

    def __init__(self, session: Session) -> None:
        self._original, self._fixed, self._source = session, session, SourceText(session.input)
        self.titles: list[str] = []
        self.notes: list[str] = []
        self._edits: list[Edit] = []
        kind = session.input.kind
        # Only running a Python file compiles it again, so its fixes are all found in one round.
        self._recompiles = bool(kind and (kind.runs_compiler or not kind.is_source))
        for _ in range(_MOST_ROUNDS):
            if not self._round() or not self._recompiles:
                return
        self.notes.append("there is more to fix than one run attempts: fix the result again")

    @property
    def text(self) -> str:
        return apply_edits(self._source.text, self._edits)

    def patch(self, path: str) -> tuple[str, bool]:
        return patch_for(path, self._source, self._edits) if self._edits else ("", False)

    def save(self) -> Session:
        """The session to report on."""
        if self._edits:
            if not (path := self._original.input.path):
                raise LdsxError(f"cannot write {self._source.name}: it is not a file")
            save_text(path, self._source, self.text)
            self.notes += [_CAPTURE_AGAIN] * (not self._recompiles)
        return self._fixed

    def _round(self) -> bool:
        """One fix may remove other findings, or take the room that another's needs."""
        session, chosen, advice = self._fixed, list[Fix](), dict[str, None]()
        findings = session.check(among_many=True).findings
        for finding in sorted(findings, key=lambda each: not each.is_fault):
            found = source_remedies(session, finding)
            if found.fixes and not any(_overlap(found.fixes[0], each) for each in chosen):
                chosen.append(found.fixes[0])
                if self._recompiles:
                    break
            advice |= dict.fromkeys(map(str, found.advice[:1] * (not found.fixes)))
        text = SourceText(session.input).text
        self.titles += (self._on_old_lines(each.title, text) for each in chosen)
        self.notes = [self._on_old_lines(each, text) for each in advice]
        edits = [edit for each in chosen for edit in each.edits]
        self._edits = chained(self._edits, text, edits)
        if chosen and self._recompiles:
            fixed = Input(session.name, apply_edits(text, edits), session.input.path)
            self._fixed = Session(fixed, session.settings)
        return bool(chosen)

    def _on_old_lines(self, words: str, text: str) -> str:
        starts, shifts = [0, *(e.end() for e in re.finditer("\n", text))], Shifts(self._edits)

        def old(line: re.Match[str]) -> str:
            start = shifts.back(starts[min(int(line[1]), len(starts)) - 1])
            return f"line {self._source.text.count(chr(10), 0, start) + 1}"

        return re.sub(r"\bline (\d+)", old, words) if self._edits else words


def _overlap(one: Fix, other: Fix) -> bool:
    return any(a.start <= b.end and b.start <= a.end for a in one.edits for b in other.edits)
