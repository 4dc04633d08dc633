"""Preconditions to offer: a verdict's requirements, and what would rule a warning out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.assist.placed import PlacedKernel
from ldsx.base.edits import Edit
from ldsx.base.findings import Finding
from ldsx.base.options import Options

_LINE = re.compile(r"([ \t]*)[^\r\n]*(\r\n?|\n|)")
_MOST_NAMES = 2


def precondition(text: str, start: int, requirement: str, comment: str) -> Edit:
    """Writes a verdict's requirement above the kernel whose line starts at an offset."""
    line = _LINE.match(text, start)
    assert line
    size = re.fullmatch(r"dynamic LDS >= (\d+)", requirement)
    said = f"dynamic={size[1]}" if size else f"assume {requirement}"
    return Edit(start, start, f"{line[1]}{comment} ldsx: {said}{line[2] or chr(10)}")


def ruling_out(placed: PlacedKernel, finding: Finding) -> str | None:
    """A condition on the witness's arguments under which the kernel has no such finding.

    Each is tried by checking the kernel again, so this takes a few proofs.
    """
    values = finding.witness.values if finding.witness and finding.severity == "warning" else None
    for name, value in list((values or {}).items())[:_MOST_NAMES]:
        for condition in _conditions(value, placed.kernel.threads):
            options = Options(assume=(f"%{placed.name_in_text(name)} {condition}",))
            again = placed.document.check_alone(placed.kernel.with_options(options))
            is_gone = all(each.code != finding.code for each in again.findings)
            if is_gone and again.verdict.verdict != "incomplete":
                return f"{'%' * name[0].isdigit()}{name} {condition}"
    return None


def _conditions(value: int, threads: int) -> Iterator[str]:
    """Those that leave the most values come first."""
    yield f"!= {value}"
    yield f"> {value}"
    yield from (f"% {step} == 0" for step in dict.fromkeys((2, threads)) if value % step)
    if value > 1:
        yield f"< {value}"
