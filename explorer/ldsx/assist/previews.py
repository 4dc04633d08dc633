"""What a fix would do, before it is applied."""

from __future__ import annotations

from functools import lru_cache

from ldsx.base.edits import Fix
from ldsx.document import Document
from ldsx.draw.banks import BankUse, bank_use
from ldsx.kernels.kernel import Kernel


def banks_after(document: Document, kernel: Kernel, fix: Fix, use: BankUse) -> BankUse | str:
    """The same access once it is fixed. A fix keeps every access, in order, but may move lines."""
    fixed = _fixed(document, fix)
    again = fixed.analysis(fixed.kernels[document.kernels.index(kernel)])
    pairs = zip(document.analysis(kernel).sites, again.sites, strict=False)
    op = next(new for old, new in pairs if document.tree.line(old) == use.line)
    return bank_use(again, fixed.tree.line(op), use.wave, use.execution)


@lru_cache(maxsize=1)
def _fixed(document: Document, fix: Fix) -> Document:
    return document.edited(fix.apply(document.text))
