"""Conditions that stop a row of steps."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial

from ldsx.base.errors import LdsxError
from ldsx.base.findings import CODES
from ldsx.steps.changes import Hit, alignment_change, barrier_change, launch_change, size_change
from ldsx.steps.new_findings import new_findings
from ldsx.steps.step import Step, StepRow

CONDITIONS = {
    "lds": "the size of the kernel's LDS changes",
    "align": "a buffer's alignment changes",
    "dynamic": "the dynamic LDS size of a launch changes",
    "barriers": "the number of barriers changes",
    "finding": "an error or a warning appears; `finding:CODE` waits for that code",
    "appears:OP": "an op or instruction appears; `*` matches any text",
    "vanishes:OP": "the last such op goes",
    "invalid": "the IR stops verifying, or a pass fails",
}
_OTHER_NAMES = {
    "lds-size": "lds", "size": "lds", "alignment": "align", "launch": "dynamic",
    "barrier": "barriers",
}  # fmt: skip

Test = Callable[[Step], Hit | None]


def first_hit(steps: StepRow, condition: str, start: int) -> Hit | None:
    """A failed step stops any condition, since nothing comes after it."""
    test = parse_condition(condition)
    for index in range(start + 1, len(steps)):
        step = steps.step(index)
        if step.error and (step.kind != "dump" or test is _never):
            return Hit(step, step.error.message, step.error.line)
        is_compared = step.changed and (not step.is_dump or steps.given_text(index))
        if is_compared and (hit := test(step)):
            return hit
    return None


def parse_condition(condition: str) -> Test:
    """Raises LdsxError, with the choices, for one that is not in CONDITIONS."""
    name, argument, *_ = (*re.split(r"[:= ]", condition.strip(), maxsplit=1), "")
    match _OTHER_NAMES.get(name, name), argument.strip():
        case "lds", "":
            return size_change
        case "align", "":
            return alignment_change
        case "dynamic", "":
            return launch_change
        case "barriers", "":
            return barrier_change
        case "invalid", "":
            return _never
        case "finding", code if code in CODES or not code:
            return partial(_finding, code)
        case "finding", code:
            choices = ", ".join(get_close_matches(code, CODES) or CODES)
            raise LdsxError(f"there is no finding '{code}'; choose from {choices}")
        case ("appears" | "vanishes") as change, op if op:
            return partial(_presence, op, change)
    raise LdsxError(f"cannot stop at '{condition}'; choose from {', '.join(CONDITIONS)}")


def _never(step: Step) -> Hit | None:
    return None


def _finding(code: str, step: Step) -> Hit | None:
    for new in new_findings(step):
        if new.finding.code == code if code else new.finding.severity != "note":
            return Hit(step, new.words, new.finding.line)
    return None


def _presence(pattern: str, change: str, step: Step) -> Hit | None:
    """Machine IR spells its opcodes in capitals, so case is ignored."""

    def matching(counts: Counter[str]) -> list[str]:
        return [name for name in counts if fnmatchcase(name.lower(), pattern.lower())]

    old, new = matching(step.steps.counts_before(step.index)), matching(step.op_counts)
    if change == "vanishes":
        return Hit(step, f"the last {old[0]} goes") if old and not new else None
    if old or not new:
        return None
    lines = enumerate(step.text.split("\n"), 1)
    return Hit(step, f"{new[0]} appears", next((n for n, text in lines if new[0] in text), None))
