"""Fixing one finding at a time, as an editor does."""

from __future__ import annotations

from ldsx.base.edits import Fix, Remedies, unified_diff
from ldsx.base.findings import Finding
from ldsx.fixes.files import remedies_in, save_fixed, stale_checks
from ldsx.session.inputs import Input
from ldsx.session.session import Session


class Fixing:
    def __init__(self, session: Session) -> None:
        self._session, self._document, self._path = session, session.document, session.input.path

    def remedies(self, finding: Finding) -> Remedies:
        """Where the file may not be edited, as in a compiler's cache, a fix is only described."""
        return remedies_in(self._path, self._document, finding)

    def diff(self, fix: Fix) -> str:
        return unified_diff(self._session.name, self._document.text, fix.edits)

    def caveat(self, fix: Fix) -> str | None:
        """What else the user must know before applying it."""
        return stale_checks(self._document, fix.edits)

    def apply(self, fix: Fix) -> Input:
        """Write the file, if there is one and the result verifies, and return the new input."""
        document = self._document
        text = fix.apply(document.text)
        self._session.require_as_valid(document.edited(text))
        if self._path is None:
            return Input(self._session.name, document.as_saved(text))
        save_fixed(self._path, document, text)
        return Input.read(self._path)
