"""What `Document.open` gives for an input that a producer builds, such as a HIP source."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.findings import Coverage, Finding, Report, combine
from ldsx.base.options import Options
from ldsx.document import BOM, Document
from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap
from ldsx.session.production import Production
from ldsx.session.session import Session
from ldsx.session.settings import Settings

if TYPE_CHECKING:
    from ldsx.base.edits import Remedies
    from ldsx.checks.wait_counts import CounterWait
    from ldsx.trace.analysis import Analysis


def open_document(path: str | Path, options: Options | None) -> Document:
    return _document_of(Session.open(path, Settings(options or Options())))


def _document_of(session: Session) -> Document:
    production = session.production
    return BuiltDocument(session, production) if production else session.document


class BuiltDocument(Document):
    """Its text is what the user named, and so are the lines of its maps, findings and edits.

    Its kernels are those of all its builds, each with the tree of its own.
    """

    def __init__(self, session: Session, production: Production) -> None:
        self._session, self._production = session, production
        self.has_bom, self.text = session.input.text.startswith(BOM), production.text
        self.name, self.options = session.name, session.settings.options
        self.tree = production.document(production.builds[0]).tree

    @cached_property
    def _holders(self) -> dict[Kernel, Document]:
        selected = self._production.selected(None, among_many=True)
        return {kernel: document for document, kernels in selected for kernel in kernels}

    @cached_property
    def kernels(self) -> list[Kernel]:
        return list(self._holders)

    def holding(self, kernel: Kernel | str | None) -> Document:
        op = self.kernel(kernel).op
        return next(document for each, document in self._holders.items() if each.op is op)

    def edited(self, text: str) -> Document:
        edited = replace(self._session.input, text=self.as_saved(text))
        return _document_of(Session(edited, self._session.settings))

    def with_options(self, options: Options) -> Document:
        return _document_of(self._session.changed(options=options))

    def select(self, name: str | None = None) -> list[Kernel]:
        return [kernel for _, own in self._production.selected(name, False) for kernel in own]

    def analysis(self, kernel: Kernel | str | None = None) -> Analysis:
        return self.holding(kernel).analysis(self.kernel(kernel))

    def map(self, kernel: Kernel | str | None = None) -> KernelMap:
        document = self.holding(kernel)
        placer, lds = self._production.placer(document), document.map(self.kernel(kernel))
        return placer.map(lds) if placer else lds

    def check(
        self, kernels: Iterable[Kernel] | str | None = None, max_lds: int | None = None
    ) -> Report:
        if kernels is None or isinstance(kernels, str):
            return self._production.check(kernels, max_lds, among_many=False, forking=False)
        pairs = ((self.holding(kernel), kernel) for kernel in kernels)
        reports = [self._session.placed(own, own.check([k], max_lds)) for own, k in pairs]
        return combine([Report((), Coverage()), *reports])

    def waits(self, kernel: Kernel | str | None = None) -> list[CounterWait]:
        return self._session.waits(self.holding(kernel), self.kernel(kernel))

    def remedies(self, finding: Finding) -> Remedies:
        return self._production.remedies(finding)

    def fixed(self, kernel: str | None) -> tuple[Document, list[str]]:
        """`fix_all`, in memory."""
        from ldsx.session.source_fixes import SourceFixes

        plan = SourceFixes(self._session.changed(kernel=kernel))
        return (self.edited(plan.text) if plan.titles else self), plan.titles


def fix_all(document: Document, kernel_name: str | None = None) -> tuple[Document, list[str]]:
    """The document with every fix applied, and each fix's title."""
    from ldsx.fixes import search

    if isinstance(document, BuiltDocument):
        return document.fixed(kernel_name)
    return search.fix_all(document, kernel_name)
