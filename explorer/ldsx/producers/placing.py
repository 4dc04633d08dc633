"""Carrying a build's results to the file that the user named, and to their names for things."""

from __future__ import annotations

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from ldsx.base.findings import Finding, KernelVerdict, Related, Report, combine, verdict_of
from ldsx.base.origins import Origin
from ldsx.base.verdicts import is_ignored
from ldsx.document import Document
from ldsx.maps import KernelMap
from ldsx.producers.builds import Build, Spot

Part = TypeVar("Part")

_MENTION = re.compile(r"\bline (\d+)|%([\w$.-]*\w)")


class Placer:
    """Results go in with the lines of a build's text, and come out with those of its file."""

    def __init__(self, build: Build, document: Document) -> None:
        self._build, self._document = build, document
        self._unplaced: dict[Finding, Finding] = {}

    def report(self, report: Report) -> Report:
        build = self._build
        placed = [self.finding(each) for each in report.findings]
        heard = tuple(each for each in placed if not is_ignored(each, build.ignored))
        verdicts = tuple(self._verdict(each, placed, heard) for each in report.kernels)
        stale = (build.stale,) if build.stale else ()
        assumptions = (*stale, *build.notes, *map(self.words, report.assumptions))
        return combine([Report(heard, report.coverage, assumptions, verdicts)])

    def finding(self, finding: Finding) -> Finding:
        own = Spot(finding.line, finding.column, finding.end_column, finding.origin)
        spot, witness = self._locate(own), finding.witness
        if witness and witness.values:
            names = self._build.names
            witness = replace(
                witness, values={names.get(name, name): n for name, n in witness.values.items()}
            )
        placed = replace(
            finding,
            file=self._build.file,
            line=spot.line,
            column=spot.column,
            end_column=spot.end_column,
            origin=spot.origin,
            message=self.words(finding.message),
            related=tuple(dict.fromkeys(map(self._related, finding.related))),
            witness=witness,
        )
        self._unplaced.setdefault(placed, finding)
        return placed

    def unplaced(self, finding: Finding) -> Finding | None:
        """The finding in the text that one of this placer's was made from."""
        return self._unplaced.get(finding)

    def map(self, lds: KernelMap) -> KernelMap:
        return self._part(lds)

    def words(self, text: str) -> str:
        def placed(mention: re.Match[str]) -> str:
            if mention[1]:
                return f"line {self.line(int(mention[1]))}"
            return self._build.names.get(mention[2], mention[0])

        return _MENTION.sub(placed, text)

    def line(self, line: int) -> int:
        return self._locate(Spot(line, 1, None, self._document.origin_at(line))).line

    def _related(self, related: Related) -> Related:
        spot = self._locate(Spot(related.line, related.column, None, related.origin))
        message = self.words(related.message)
        return Related(spot.line, spot.column, message, self._build.file, spot.origin)

    def _verdict(
        self, verdict: KernelVerdict, placed: list[Finding], heard: tuple[Finding, ...]
    ) -> KernelVerdict:
        word, stale = verdict.verdict, self._build.stale
        reasons = [stale] if stale else []
        reasons += map(self.words, verdict.reasons)
        own = [each for each in placed if each.kernel == verdict.name and each.is_fault]
        is_silenced = bool(own) and not any(each in heard for each in own)
        if is_silenced or (stale and word != "faulty"):
            word = verdict_of((), reasons)
        return replace(
            verdict,
            file=self._build.file,
            line=self.line(verdict.line),
            verdict=word,
            requires=tuple(map(self.words, verdict.requires)),
            reasons=tuple(dict.fromkeys(reasons)),
            title=self._build.title,
        )

    def _part(self, part: Part) -> Part:
        """A map, or any of its parts: each has a `line`, an `origin` or both."""
        if isinstance(part, tuple):
            return tuple(map(self._part, part)) if part and is_dataclass(part[0]) else part  # type: ignore[return-value]
        if not is_dataclass(part) or isinstance(part, type | Origin):
            return part
        values: dict[str, Any] = {f.name: self._part(getattr(part, f.name)) for f in fields(part)}
        if isinstance(values.get("line"), int) and "origin" in values:
            spot = self._locate(Spot(values["line"], 1, None, values["origin"]))
            values |= {"line": spot.line, "origin": spot.origin}
        for key in ("reason", "note", "unknown"):
            if isinstance(values.get(key), str):
                values[key] = self.words(values[key])
        return replace(part, **values)

    def _locate(self, spot: Spot) -> Spot:
        if found := self._build.locate(spot):
            return found
        tree = self._document.tree
        kernel = self._document.kernel_at(tree.line_start(spot.line) + spot.column - 1)
        for each in [kernel] if kernel else self._document.kernels[:1]:
            own = Spot(tree.line(each.op), 1, None, each.origin_of(each.op))
            if found := self._build.locate(own):
                return found._replace(end_column=None, origin=spot.origin or found.origin)
        return Spot(1, 1, None, spot.origin)
