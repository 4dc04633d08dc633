"""Fixing one finding at a time, as an editor does."""

from __future__ import annotations

from ldsx.base.edits import Fix, Remedies, unified_diff
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.fixes.files import remedies_in, save_fixed, save_text, stale_checks
from ldsx.session.inputs import Input
from ldsx.session.session import Session
from ldsx.session.source_fixes import SourceText, source_remedies


class Fixing:
    """Findings are those of `Session.check`, and edits are of the input's own text."""

    def __init__(self, session: Session) -> None:
        self._session, self._path = session, session.input.path
        is_compiled = session.production and not session.production.is_own_text
        self._text: Document | SourceText = (
            SourceText(session.input) if is_compiled else session.document
        )

    def remedies(self, finding: Finding) -> Remedies:
        """Where the file may not be edited, as in a compiler's cache, a fix is only described."""
        if isinstance(self._text, SourceText):
            return source_remedies(self._session, finding)
        own = self._session.production and self._session.production.own_remedies(finding)
        return own or remedies_in(self._path, self._text, finding)

    def diff(self, fix: Fix) -> str:
        return unified_diff(self._session.name, self._text.text, fix.edits)

    def caveat(self, fix: Fix) -> str | None:
        """What else the user must know before applying it."""
        return stale_checks(self._text, fix.edits) if isinstance(self._text, Document) else None

    def apply(self, fix: Fix) -> Input:
        """Write the file, if there is one and the result verifies, and return the new input."""
        old, text = self._text, fix.apply(self._text.text)
        if isinstance(old, Document):
            self._session.require_as_valid(old.edited(text))
        if self._path is None:
            return Input(self._session.name, old.as_saved(text))
        if isinstance(old, Document):
            save_fixed(self._path, old, text)
        else:
            save_text(self._path, old, text)
        return Input.read(self._path)
