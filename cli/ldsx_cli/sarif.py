"""A report as SARIF 2.1.0."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ldsx.base.findings import CODES, Finding, Report
from ldsx.base.plain import to_plain


def to_sarif(report: Report, failures: list[str]) -> dict[str, Any]:
    rules = [
        {"id": code, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for code, (level, text) in CODES.items()
    ]
    notifications = [{"level": "error", "message": _message(each)} for each in failures]
    run = {
        "tool": {"driver": {"name": "ldsx", "version": version("ldsx"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": not failures, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, report.findings)),
        "properties": {"coverage": to_plain(report.coverage), "assumptions": report.assumptions},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` in a message as a link."""
    return {"text": text.replace("](", "] (")}


def _location(file: str, line: int, column: int, end_column: int | None = None) -> dict[str, Any]:
    path = Path(file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    region = {"startLine": line, "startColumn": column} | (
        {"endColumn": end_column} if end_column else {}
    )
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _result(finding: Finding) -> dict[str, Any]:
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": finding.severity,
        "message": _message(finding.message),
        "locations": [_location(finding.file, finding.line, finding.column, finding.end_column)],
        "relatedLocations": [
            {"id": index, "message": _message(each.message)}
            | _location(finding.file, each.line, each.column)
            for index, each in enumerate(finding.related)
        ],
    }
