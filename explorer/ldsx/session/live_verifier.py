"""MLIR's verifier for a text that is being typed in."""

from __future__ import annotations

from ldsx.base.cancel import CancelToken
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.syntax.name_lookup import names_of
from ldsx.syntax.ops import Op
from ldsx.verify.spot_check import edited_lines, spot_check
from ldsx.verify.verifier import Verifier


class LiveVerifier:
    """It answers about the last edit's ops, its function, or all. Raises if `opt` is not there."""

    def __init__(self, opt: str | None) -> None:
        # What it learns of lone ops must not push out what it knows of the file's functions.
        self._whole, self._alone = Verifier(opt), Verifier(opt)
        self._whole.start()

    def verify(self, document: Document, token: CancelToken) -> list[Finding]:
        return self._whole.verify(document, token)

    def verify_function(self, document: Document, token: CancelToken) -> list[Finding] | None:
        """None if the edited function is not verified by itself."""
        function = _edited_function(document)
        return self._whole.verify_function(document, function, token) if function else None

    def verify_ops(self, document: Document, token: CancelToken) -> list[Finding] | None:
        """None if the edited ops cannot be judged alone."""
        return spot_check(document, names_of(document.tree), self._alone, token)

    @staticmethod
    def edited(document: Document) -> tuple[range, range, int]:
        """The last edit's lines, and the lines and characters of its function, if it has one."""
        tree = document.tree
        if not (function := _edited_function(document)):
            return edited_lines(tree), range(0), 0
        (start, end), (first, last) = tree.extent(function), tree.line_span(function)
        return edited_lines(tree), range(first, last + 1), end - start


def _edited_function(document: Document) -> Op | None:
    around = document.tree.ops_at(document.tree.change.start)
    return next((op for op in around if op.is_function), None)
