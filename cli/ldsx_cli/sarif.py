"""A report as SARIF 2.1.0."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ldsx.base.findings import CODES, Finding, KernelVerdict, Report
from ldsx.base.origins import Origin
from ldsx.base.plain import printable


def to_sarif(report: Report, failures: list[str]) -> dict[str, Any]:
    rules = [
        {"id": code, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for code, (level, text) in CODES.items()
    ]
    notifications: list[dict[str, Any]] = [
        {"level": "error", "message": _message(each)} for each in failures
    ]
    notifications += [_incomplete(each) for each in report.kernels if each.verdict == "incomplete"]
    properties = {
        "coverage": report.coverage,
        "assumptions": report.assumptions,
        "kernels": report.kernels,
    }
    run = {
        "tool": {"driver": {"name": "ldsx", "version": version("ldsx"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": not failures, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, report.findings)),
        "properties": properties,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` in a message as a link."""
    return {"text": printable(text).replace("](", "] (")}


def _location(file: str, line: int, column: int, end_column: int | None = None) -> dict[str, Any]:
    path = Path(file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    columns = {"startColumn": column, "endColumn": end_column}
    region = {"startLine": line} | {key: value for key, value in columns.items() if value}
    place = {"artifactLocation": {"uri": uri}} | ({"region": region} if line else {})
    return {"physicalLocation": place}


def _incomplete(kernel: KernelVerdict) -> dict[str, Any]:
    return {
        "level": "warning",
        "message": _message(f"@{kernel.name} is incomplete: {'; '.join(kernel.reasons)}"),
        "locations": [_location(kernel.file, kernel.line, 0)],
    }


def _related(finding: Finding) -> Iterator[tuple[str, dict[str, Any]]]:
    """The related places, and then where in the user's source each place came from."""
    for each in finding.related:
        yield each.message, _location(each.file or finding.file, each.line, each.column)
    origins: list[tuple[str, Origin | None]] = [("this comes from here", finding.origin)]
    origins += [("called from here", at) for at in finding.origin.callers] if finding.origin else []
    origins += [(f"line {each.line} comes from here", each.origin) for each in finding.related]
    yield from ((text, _location(at.file, at.line, at.column)) for text, at in origins if at)


def _result(finding: Finding) -> dict[str, Any]:
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": finding.severity,
        "message": _message(finding.message),
        "locations": [_location(finding.file, finding.line, finding.column, finding.end_column)],
        "relatedLocations": [
            {"id": index, "message": _message(text)} | place
            for index, (text, place) in enumerate(_related(finding))
        ],
        "properties": {"kernel": finding.kernel, "origin": finding.origin},
    }
