"""The builds of an input, on the lines of its text as an editor now has it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from weakref import WeakKeyDictionary

from ldsx.assist.placed import PlacedKernel
from ldsx.base.findings import Finding, KernelVerdict, Report
from ldsx.base.verdicts import Judge
from ldsx.producers.builds import Build, Spot
from ldsx.producers.placing import Placer
from ldsx.session.bookmarks import lines_of
from ldsx.session.production import Production, for_all_builds
from ldsx.session.session import Session
from ldsx.session.survey import Survey

EDITED = "the source has been edited since it was compiled"
_WORST_FIRST = ("faulty", "incomplete", "tested", "proved")
_JUDGED = Judge((), {}, {}, ())
_surveys: WeakKeyDictionary[Production, Survey] = WeakKeyDictionary()
"""They outlast an edit, and a change of kernel."""


class _Edits(Build):
    """Carries places from the text that was compiled to the one that is being typed in."""

    stale = EDITED

    def __init__(self, file: str, old: str, new: str) -> None:
        super().__init__(file, "")
        matcher = SequenceMatcher(None, lines_of(old), lines_of(new))
        self._nearest: dict[int, int] = {}
        self.kept: set[int] = set()
        self.unedited: set[int] = set()
        """The lines that both texts have, as the old and as the new one numbers them."""
        for change, first, stop, to, end in matcher.get_opcodes():
            for line in range(first, stop):
                self._nearest[line + 1] = max(1, min(to + line - first + 1, end))
            if change == "equal":
                self.kept.update(range(first + 1, stop + 1))
                self.unedited.update(range(to + 1, end + 1))

    def locate(self, spot: Spot) -> Spot:
        return spot._replace(line=self._nearest.get(spot.line, 1))


class Overview:
    """For a session that has builds. One kernel of a source may have many: its configs."""

    def __init__(self, session: Session, text: str | None = None) -> None:
        """`text` is the editor's, if it is no longer the session's. It may compile, and raises."""
        self.session, production = session, session.production
        assert production
        self.is_edited = text not in (None, session.input.text)
        self._edits = (
            _Edits(session.name, session.input.text, text or "") if self.is_edited else None
        )
        self.kernels: list[PlacedKernel] = []
        selected = list(production.selected(None, among_many=True))
        if production not in _surveys:
            _surveys[production] = Survey(selected, in_dumps=True)
        self.survey = _surveys[production]
        for document, kernels in selected:
            placers = [each for each in (production.placer(document),) if each]
            placers += [Placer(self._edits, document)] if self._edits else []
            build = production.build_of(document)
            self.kernels += (PlacedKernel(document, each, placers, build) for each in kernels)

    @cached_property
    def groups(self) -> list[list[PlacedKernel]]:
        """The configs of each kernel, in the order of the text."""
        found: dict[int, list[PlacedKernel]] = {}
        for each in self.kernels:
            found.setdefault(each.line, []).append(each)
        return [found[line] for line in sorted(found)]

    @cached_property
    def unchecked(self) -> list[KernelVerdict]:
        """The kernels that no build can show, each with the reason."""
        found = [each for build in self.session.builds for each in build.unchecked]
        edits = self._edits
        return (
            [replace(k, line=edits.locate(Spot(k.line, 1)).line) for k in found] if edits else found
        )

    def why_stale(self, placed: PlacedKernel) -> str | None:
        return EDITED if self._edits else placed.build.stale if placed.build else None

    def is_unedited(self, line: int) -> bool:
        """Whether a line of the editor's text is one that was compiled."""
        return not self._edits or line in self._edits.unedited

    def group_at(self, line: int, name: str | None = None) -> list[PlacedKernel]:
        """The kernel that has an access on a line, else the one above it, else the first."""
        groups = [g for g in self.groups if any(k.name == name for k in g)] or self.groups
        above = [group for group in groups if group[0].line <= line][-1:]
        is_inside = any(line in each.accesses or line == each.line for g in above for each in g[:1])
        calling = (g for g in groups if not is_inside and line in g[0].accesses)
        return next(calling, (above or groups or [[]])[0])

    def worst(self, group: Sequence[PlacedKernel]) -> PlacedKernel:
        """The config that most needs a look, among those checked so far."""

        def rank(placed: PlacedKernel) -> tuple[int, int]:
            report = self.report(placed)
            grave = sum(each.severity != "note" for each in report.findings)
            return _WORST_FIRST.index(report.kernels[0].verdict), -grave

        checked = [each for each in group if self.survey.has_checked(each.kernel)]
        return min(checked, key=rank) if checked and group[1:] else group[0]

    def report(self, placed: PlacedKernel) -> Report:
        """Its findings and verdict. None is shown on a line that has been edited."""
        own, *later = placed.placers
        report = own.report(_JUDGED.kernel_report(self.survey.check(placed.kernel)))
        if not self._edits:
            return report
        kept = tuple(each for each in report.findings if each.line in self._edits.kept)
        report = later[0].report(replace(report, findings=kept))
        marked = (replace(f, message=f"{f.message} (before your edits)") for f in report.findings)
        return replace(report, findings=tuple(marked))

    def findings(self, group: Sequence[PlacedKernel]) -> tuple[Finding, ...]:
        """What several configs have at one place is one finding."""
        return for_all_builds(list(map(self.report, group)))

    def tally(self, group: Sequence[PlacedKernel]) -> dict[str, int]:
        """How many configs have each verdict, the worst first."""
        counts = Counter[str](self.report(each).kernels[0].verdict for each in group)
        return {verdict: counts[verdict] for verdict in _WORST_FIRST if counts[verdict]}
