"""A report as SARIF 2.1.0."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ldsx import Origin
from ldsx.base.findings import CODES, Finding, KernelVerdict, Report
from ldsx.base.plain import printable

_REMEDIES = {
    "syntax": "Mend the text. Until then, races and unwritten reads near it are not checked.",
    "invalid-ir": "Mend the op as the verifier's message says.",
    "lds-overflow": "Use smaller tiles or fewer stages, or let buffers share their bytes.",
    "dynamic-size-missing": "Give the launch the number of bytes that the message names.",
    "dynamic-size-too-small": "Raise the launch's dynamic size, or keep the accesses inside it.",
    "out-of-bounds": "Guard the access, mend its index, or enlarge the buffer.",
    "race": "Put a barrier that all threads reach between the two accesses.",
    "missing-wait": "Wait for the load in the wave that issued it, and before the barrier.",
    "uninitialized-read": "Write those bytes first, or mask the lanes that read them.",
    "divergent-barrier": "Move the barrier out of the branch, or make the condition uniform.",
    "nonuniform-lds-base": "Pass the wave's first address. The hardware adds each lane's offset.",
    "illegal-transfer-size": "Use a size that the chip has, or load through registers.",
    "misaligned": "Align the buffer, or promise no more alignment than the address has.",
    "bank-conflict": "Pad the rows or swizzle the columns, so that the lanes use different banks.",
    "unfenced-barrier": "Use a barrier with workgroup fences, which completes LDS accesses first.",
    "aliased-dynamic": "Give each dynamic array its own offset in the one dynamic region.",
    "upstream-miscompile": "Write the accesses as the message says, or lower them with ldsx.",
    "unused-buffer": "Remove the buffer, or add the read that is missing.",
    "not-analysed": "Give ldsx what the message asks for. Until then, faults here may be missed.",
    "not-assembled": "Mend the line, or put the LLVM that made the file on PATH.",
    "not-verified": "Name a compiler that knows these dialects.",
    "occupancy": "Save the bytes that the message names, if more waves would help the kernel.",
    "redundant-barrier": "Remove the barrier.",
}
_MOST_LINKS = 8


def to_sarif(report: Report, failures: list[str]) -> dict[str, Any]:
    rules = list(map(_rule, CODES))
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


def _rule(code: str) -> dict[str, Any]:
    """GitHub's code scanning requires both descriptions, and the help."""
    level, meaning = CODES[code]
    full = f"{meaning}. {_REMEDIES.get(code, '')}".rstrip()
    more = "`ldsx check --diff` shows a fix where ldsx has one. docs/findings.md has the details."
    return {
        "id": code,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": full},
        "help": {"text": f"{full} {more}", "markdown": f"{full}\n\n{more}"},
        "defaultConfiguration": {"level": level},
    }


def _escaped(text: str) -> str:
    """SARIF reads `{0}` as a placeholder, and `[text](target)` as a link."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", printable(text)).replace("](", "] (")


def _message(text: str) -> dict[str, str]:
    return {"text": _escaped(text)}


def _link(text: str, number: int) -> str:
    return "[" + re.sub(r"[\\\[\]]", r"\\\g<0>", _escaped(text)) + f"]({number})"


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
        "message": _message(
            f"@{kernel.label or kernel.name} is incomplete: {'; '.join(kernel.reasons)}"
        ),
        "locations": [_location(kernel.file, kernel.line, 0)],
    }


def _related(finding: Finding) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The related places, and then where in the user's source each came from, with their names."""
    for each in finding.related:
        place = _location(each.file or finding.file, each.line, each.column)
        yield f"line {each.line}", each.message, place
    origins: list[tuple[str, Origin | None]] = [("this comes from here", finding.origin)]
    origins += [("called from here", at) for at in finding.origin.callers] if finding.origin else []
    origins += [(f"line {each.line} comes from here", each.origin) for each in finding.related]
    shown = {(each.file or finding.file, each.line) for each in finding.related}
    shown.add((finding.file, finding.line))
    for text, at in origins:
        if at and (at.file, at.line) not in shown:
            yield f"{Path(at.file).name}:{at.line}", text, _location(at.file, at.line, at.column)


def _result(finding: Finding) -> dict[str, Any]:
    """GitHub shows a related location only where the result's message links to it."""
    related = list(enumerate(_related(finding), 1))
    links = (_link(f"{name}: {text}", number) for number, (name, text, _) in related[:_MOST_LINKS])
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": finding.severity,
        "message": {"text": "\n".join([_escaped(finding.message), *links])},
        "locations": [_location(finding.file, finding.line, finding.column, finding.end_column)],
        "relatedLocations": [
            {"id": number, "message": _message(text)} | place
            for number, (_, text, place) in related
        ],
        "properties": {"kernel": finding.kernel, "origin": finding.origin},
    }
