"""Putting the user's names for arguments and kernels in a report, in place of a compiler's."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from ldsx.base.assumptions import names_in, parse_assumption, renamed
from ldsx.base.findings import Finding, Report
from ldsx.base.options import Options
from ldsx.base.settings import setting

_SYMBOL = re.compile(r"[%@][\w$.-]*\w")


class Renaming:
    def __init__(self, values: Mapping[str, str], kernels: Mapping[str, str] | None = None) -> None:
        """Both are by the compiler's names, with no `%` or `@`."""
        self._values = values
        self._symbols = {f"%{old}": new for old, new in values.items()}
        self._symbols |= {f"@{old}": new for old, new in (kernels or {}).items() if old != new}

    def words(self, text: str) -> str:
        for old, new in self._values.items() if "=" in text else ():
            text = text.replace(setting("value", f"{old}=N"), setting("value", f"{new}=N"))
        return _SYMBOL.sub(lambda found: self._symbols.get(found[0], found[0]), text)

    def report(self, report: Report) -> Report:
        if not self._symbols:
            return report
        report = reworded(report, self.words)
        kernels = (
            replace(each, requires=tuple(renamed(text, self._values) for text in each.requires))
            for each in report.kernels
        )
        findings = tuple(map(self.with_values, report.findings))
        return replace(report, findings=findings, kernels=tuple(kernels))

    def with_values(self, finding: Finding) -> Finding:
        if not (witness := finding.witness) or not witness.values:
            return finding
        values = {self._values.get(name, name): value for name, value in witness.values.items()}
        return replace(finding, witness=replace(witness, values=values))


def with_names(options: Options, names: Mapping[str, str]) -> Options:
    """The same pins and assumptions, about values that have other names."""
    values = tuple((names.get(name, name), value) for name, value in options.values)
    return replace(options, values=values, assume=tuple(renamed(e, names) for e in options.assume))


def values_named(options: Options) -> list[str]:
    """Those that it pins, or assumes something of."""
    conditions = (each for text in options.assume for each in parse_assumption(text))
    assumed = (name for condition in conditions for name in names_in(condition))
    return list(dict.fromkeys([*(name for name, _ in options.values), *assumed]))


def reworded(report: Report, words: Callable[[str], str]) -> Report:
    """With each of its sentences passed through `words`."""

    def each_of(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(words, texts)))

    findings = (
        replace(
            finding,
            message=words(finding.message),
            related=tuple(replace(each, message=words(each.message)) for each in finding.related),
        )
        for finding in report.findings
    )
    kernels = (
        replace(kernel, requires=each_of(kernel.requires), reasons=each_of(kernel.reasons))
        for kernel in report.kernels
    )
    return Report(tuple(findings), report.coverage, each_of(report.assumptions), tuple(kernels))
