"""An input that a producer turns into builds: their documents, and their results placed in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Report, combine
from ldsx.base.options import Options
from ldsx.document import BOM, Document, no_such_kernel, require_known_pins
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build, Request
from ldsx.producers.placing import Placer
from ldsx.session.checking import check_each
from ldsx.session.inputs import Input
from ldsx.session.quotes import Quotes
from ldsx.session.settings import Settings

if TYPE_CHECKING:
    from ldsx.steps.model import Steps


class Production:
    def __init__(
        self, input: Input, builds: Sequence[Build], options: Options, own: Document | None = None
    ) -> None:
        """`own` is the input's text as it stands, which lends its work to a build of that text."""
        self.name, self.builds = input.name, builds
        self._input, self._options, self._own = input, options, own
        self._documents: dict[Build, Document] = {}
        self._placers: dict[Document, Placer] = {}

    @classmethod
    def of(cls, input: Input, settings: Settings, own: Document | None) -> Production:
        assert input.kind
        request = Request(input.name, input.text, input.path, settings.options, *settings.compiler)
        return cls(input, input.kind.produce(request), settings.options, own)

    def document(self, build: Build) -> Document:
        if build not in self._documents:
            document = self._documents[build] = build.document(self._options, self._own)
            self._placers[document] = Placer(build, document)
        return self._documents[build]

    def build_of(self, document: Document) -> Build:
        return next(build for build, each in self._documents.items() if each is document)

    def placer(self, document: Document) -> Placer | None:
        return self._placers.get(document)

    @property
    def unknown_pins(self) -> list[str]:
        """The pinned values that no build has."""
        unknown = [name for name, _ in self._options.values]
        for build in self.builds if unknown else ():
            lacking = self.document(build).unknown_pins
            lacking = [build.names.get(name, name) for name in lacking]
            unknown = [name for name in unknown if name in lacking]
        return unknown

    def selected(
        self, wanted: str | None, among_many: bool
    ) -> Iterator[tuple[Document, list[Kernel]]]:
        """Each build that has a kernel of this name, or any. Raises, with the cause, for none."""
        if not among_many:
            require_known_pins(self.name, self.unknown_pins)
        found = False
        for document in map(self.document, self.builds):
            if kernels := document.named(wanted):
                found = True
                yield document, kernels
        if not found and not among_many:
            names = [each.name for document in self._placers for each in document.kernels]
            if wanted and names:
                raise no_such_kernel(self.name, wanted, names)
            for kernel in (each for build in self.builds for each in build.unchecked):
                raise LdsxError(f"{self.name}: @{kernel.name} is not read: {kernel.reasons[0]}")
            for document in self._placers:
                if document.syntax_errors:
                    document.select()  # raises, with the cause
            raise LdsxError(f"{self.name}: no kernel was compiled from it")

    def chosen(self, wanted: str | None, occurrence: int) -> tuple[Document, Kernel]:
        """The one kernel to step through or run. Namesakes are counted across the builds."""
        passed = []
        for document, kernels in self.selected(wanted, among_many=False):
            passed += [(document, each) for each in kernels]
            if len(passed) > occurrence:
                break
        return passed[min(occurrence, len(passed) - 1)]

    def check(
        self, wanted: str | None, max_lds: int | None, among_many: bool, forking: bool
    ) -> Report:
        """The compiler that made a text has verified it."""
        missed = [k for build in self.builds for k in build.unchecked if wanted in (None, k.name)]
        reports = [Report((), Coverage(), (), tuple(missed))]
        checks = {
            document: list(check_each(document, kernels, max_lds, forking))
            for document, kernels in self.selected(wanted, among_many or bool(missed))
        }
        for document, placer in self._placers.items():
            if document in checks or not wanted:
                reports.append(placer.report(document.judge().report(checks.get(document, ()))))
        return combine(reports)

    def steps(self, settings: Settings) -> Steps | None:
        """The producer's own, for the chosen kernel."""
        build = self.builds[0]
        if len(self.builds) > 1:
            build = self.build_of(self.chosen(*settings.kernel_key)[0])
        return build.steps(settings.kernel, settings.pipeline, settings.options)

    def quote(self, report: Report, quotes: Quotes) -> None:
        """The input's own text comes first, since an editor may not have saved it."""
        own = self._input.text.removeprefix(BOM).split("\n") if report.findings else []

        def line_of(file: str, line: int) -> str | None:
            if file != self.name:
                return quotes.read(file, line)
            return own[line - 1].rstrip("\r") if line <= len(own) else None

        # A build says for itself if it is stale, and then it gives no origins.
        quotes.add(report, line_of)
