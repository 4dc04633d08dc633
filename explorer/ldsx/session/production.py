"""An input that a producer turns into builds: their documents, and their results placed in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from ldsx.base.cores import on_all_cores
from ldsx.base.edits import Advice, Remedies
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Finding, Report, combine
from ldsx.base.progress import counted
from ldsx.base.renaming import values_named
from ldsx.document import BOM, Document, no_such_kernel, require_known_pins
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build, Request
from ldsx.producers.placing import Placer, place_of
from ldsx.session.checking import check_each, check_machine_code
from ldsx.session.inputs import Input
from ldsx.session.quotes import Quotes
from ldsx.session.settings import Settings

if TYPE_CHECKING:
    from ldsx.steps.model import Steps

_NOTHING = Report((), Coverage())
_ONLY_IN_IR = "ldsx found this in the compiler's output, and not where to write it in the source"


class Production:
    def __init__(
        self, input: Input, builds: Sequence[Build], settings: Settings, own: Document | None
    ) -> None:
        """`own` is the input's text as it stands, which lends its work to a build of that text."""
        self.name, self.builds = input.name, builds
        self.text = input.text.removeprefix(BOM)
        self._input, self._options, self._own = input, settings.options, own
        self._settings = settings
        self._documents: dict[Build, Document] = {}
        self._placers: dict[Document, Placer] = {}
        self._reports: dict[tuple[Build, str | None, int | None], Report] = {}
        """Fixing checks before it searches, and the report that follows is of the same builds."""

    @classmethod
    def of(cls, input: Input, settings: Settings, own: Document | None) -> Production:
        assert input.kind
        text = _with_line_feeds(input.text.removeprefix(BOM))
        request = Request(input.name, text, input.path, settings.options, *settings.compiler)
        return cls(input, input.kind.produce(request), settings, own)

    def document(self, build: Build) -> Document:
        if build not in self._documents:
            document = self._documents[build] = build.document(self._options, self._own)
            document.check_further = partial(check_machine_code, build, self._settings)
            self._placers[document] = Placer(build, document)
        return self._documents[build]

    def build_of(self, document: Document) -> Build:
        return next(build for build, each in self._documents.items() if each is document)

    def holding(self, kernel: Kernel) -> Document | None:
        return next((each for each in self._placers if each.tree is kernel.tree), None)

    def placer(self, document: Document) -> Placer | None:
        return self._placers.get(document)

    @property
    def unknown_pins(self) -> list[str]:
        """The pinned values that no build has."""
        unknown = values_named(self._options)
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
        for document in counted(map(self.document, self.builds), len(self.builds), "compiles read"):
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
        if not among_many:
            require_known_pins(self.name, self.unknown_pins)
        is_alone = len(self.builds) == 1

        def check(build: Build) -> Report:
            if (key := (build, wanted, max_lds)) not in self._reports:
                self._reports[key] = check_anew(build)
            return self._reports[key]

        def check_anew(build: Build) -> Report:
            document = self.document(build)
            kernels = document.named(wanted)
            checks = list(check_each(document, kernels, max_lds, forking and is_alone))
            self._placers[document].remember(kernels, checks)
            judged = document.judge().report(checks) if kernels or not wanted else _NOTHING
            report = self._placers[document].report(judged) if judged != _NOTHING else judged
            if forking and not is_alone:  # a library has hundreds
                del self._documents[build], self._placers[document]
            missed = tuple(each for each in build.unchecked if wanted in (None, each.name))
            return replace(report, kernels=report.kernels + missed)

        import_module("ldsx.checks.report")  # once, and not in each forked process
        spread = on_all_cores(check, self.builds) if forking else map(check, self.builds)
        reports = list(counted(spread, len(self.builds), "compiles checked"))
        if not any(each.kernels or each.findings for each in reports) and not among_many:
            list(self.selected(wanted, among_many=False))  # raises, with the cause
        findings = for_all_builds(reports)
        return combine([Report(findings, Coverage()), *(replace(r, findings=()) for r in reports)])

    @cached_property
    def is_own_text(self) -> bool:
        """What is analysed is the very text that the user named."""
        is_text = len(self.builds) == 1 and not self._input.is_source
        return is_text and self.builds[0].text.removeprefix(BOM) == self.text

    def remedies(self, finding: Finding) -> Remedies:
        """For one of `check`'s findings. Edits are of the text that the user named."""
        if found := self._unplaced(finding):
            placer, own = found
            if said := placer.build.remedies(placer.document, own):
                return said
            in_ir = placer.document.remedies(own)
            if self.is_own_text:
                return in_ir
            advice = (*(Advice(fix.title, _ONLY_IN_IR) for fix in in_ir.fixes), *in_ir.advice)
            return Remedies((), tuple(Advice(*map(placer.words, astuple(e))) for e in advice))
        return Remedies()

    def own_remedies(self, finding: Finding) -> Remedies | None:
        """The producer's, without those for IR."""
        placer, own = self._unplaced(finding) or (None, None)
        return placer.build.remedies(placer.document, own) if placer and own else None

    def _unplaced(self, finding: Finding) -> tuple[Placer, Finding] | None:
        """In the build that the finding is worst in."""
        placers = (self._placers[self.document(build)] for build in self.builds)
        found = [(placer, own) for placer in placers if (own := placer.unplaced(finding))]
        return max(found, key=lambda each: each[1].lost_cycles or 0, default=None)

    def steps(self, settings: Settings) -> Steps | None:
        """The producer's own, for the chosen kernel."""
        build = self.builds[0]
        if len(self.builds) > 1:
            build = self.build_of(self.chosen(*settings.kernel_key)[0])
        return build.steps(settings.kernel, settings.pipeline, settings.options)

    def quote(self, report: Report, quotes: Quotes) -> None:
        """The input's own text comes first, since an editor may not have saved it."""
        own = _with_line_feeds(self.text).split("\n") if report.findings else []

        def line_of(file: str, line: int) -> str | None:
            if file != self.name:
                return quotes.read(file, line)
            return own[line - 1].rstrip("\r") if line <= len(own) else None

        # A build says for itself if it is stale, and then it gives no origins.
        quotes.add(report, line_of)


def for_all_builds(reports: Sequence[Report]) -> tuple[Finding, ...]:
    """What several configs have at one place is one finding: that of the config it is worst in."""
    configs = Counter((k.file, k.name, k.line) for each in reports for k in each.kernels)
    found: dict[object, dict[int, list[Finding]]] = {}
    for number, report in enumerate(reports):
        for each in report.findings:
            found.setdefault((each.file, *place_of(each)), {}).setdefault(number, []).append(each)
    shown: list[Finding] = []
    for by_build in found.values():
        number, worst = max(by_build.items(), key=lambda each: _gravity(each[1][0]))
        kernel = next((k for k in reports[number].kernels if k.name == worst[0].kernel), None)
        total = configs[kernel.file, kernel.name, kernel.line] if kernel else 1
        is_general = len(by_build) >= total and all(each == worst for each in by_build.values())
        which = f"in {len(by_build)} of {total} configs, such as" if len(by_build) > 1 else "in"
        said = f" ({which} {kernel.title})" if kernel and kernel.title and not is_general else ""
        shown += (replace(each, message=each.message + said) for each in worst)
    return tuple(shown)


def _with_line_feeds(text: str) -> str:
    """A compiler ends a line at a lone carriage return too. Offsets stay as they are."""
    return text if "\n" in text else text.replace("\r", "\n")


def _gravity(finding: Finding) -> tuple[bool, int]:
    return finding.severity == "error", finding.lost_cycles or 0
