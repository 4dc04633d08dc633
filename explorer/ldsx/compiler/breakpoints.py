"""Conditions that stop a row of steps, and the LDS changes that each step made."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial

from ldsx.compiler.names import source_buffers
from ldsx.compiler.steps import Step, Steps, findings_in, has_known_chip
from ldsx.document import Document
from ldsx.errors import LdsxError
from ldsx.findings import CODES
from ldsx.lds.layout import lay_out

CONDITIONS = {
    "lds": "the size of the kernel's LDS changes",
    "align": "a buffer's alignment changes",
    "dynamic": "the dynamic LDS size of a launch changes",
    "finding": "an error or a warning appears; `finding:CODE` waits for that code",
    "appears:OP": "an op or instruction appears; `*` matches any text",
    "vanishes:OP": "the last such op goes",
    "invalid": "the IR stops verifying, or a pass fails",
}
_OTHER_NAMES = {"lds-size": "lds", "size": "lds", "alignment": "align", "launch": "dynamic"}


@dataclass(frozen=True, slots=True)
class Hit:
    step: Step
    reason: str
    line: int | None = None
    """In the step's text."""


Test = Callable[[Step, Document], Hit | None]


def first_hit(steps: Steps, condition: str, start: int) -> Hit | None:
    """A failed step stops any condition, since nothing comes after it."""
    test = parse_condition(condition)
    for index in range(start + 1, len(steps)):
        step = steps.step(index)
        if step.error and (step.kind != "dump" or test is _never):
            return Hit(step, step.error.message, step.error.line)
        if step.changed and (before := steps.before(index)) and (hit := test(step, before)):
            return hit
    return None


def parse_condition(condition: str) -> Test:
    """Raises LdsxError, with the choices, for one that is not in CONDITIONS."""
    name, argument, *_ = (*re.split(r"[:= ]", condition.strip(), maxsplit=1), "")
    match _OTHER_NAMES.get(name, name), argument.strip():
        case "lds", "":
            return _size
        case "align", "":
            return _alignment
        case "dynamic", "":
            return _launch_size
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


def lds_changes(step: Step) -> list[str]:
    """What a step did to LDS sizes, alignments and launches, in words."""
    before = step.steps.before(step.index) if step.changed else None
    hits = (test(step, before) for test in (_size, _alignment, _launch_size) if before)
    return [hit.reason for hit in hits if hit]


def _never(step: Step, before: Document) -> Hit | None:
    return None


def _sizes(document: Document) -> list[int | None]:
    """Triton's LDS is all dynamic, but its compiler decides the size, so that counts too."""
    kernels = filter(has_known_chip, document.kernels)
    sizes = ((lay_out(kernel).static_bytes, kernel.triton_bytes or 0) for kernel in kernels)
    return [None if static is None else static + triton for static, triton in sizes]


def _size(step: Step, before: Document) -> Hit | None:
    if step.kind in ("llvm", "isa"):
        earlier = (step.steps.step(at) for at in range(step.index - 1, -1, -1))
        old, new = [next((s.static_bytes for s in earlier if s.kernel), None)], [step.static_bytes]
        if None in new:
            return None
    elif step.document and step.kernel:
        old, new = _sizes(before), _sizes(step.document)
    else:
        return None
    old_sizes, new_sizes = (sorted(filter(None, sizes)) for sizes in (old, new))
    if old_sizes == new_sizes:
        return None
    line = step.kernel.tree.line(step.kernel.op) if step.kernel and step.document else None
    return Hit(step, f"LDS goes from {_bytes(old)} to {_bytes(new)}", line)


def _bytes(sizes: list[int | None]) -> str:
    return ", ".join("unknown" if size is None else f"{size:,} B" for size in sizes) or "none"


def _alignment(step: Step, before: Document) -> Hit | None:
    if not (step.kernel and step.document):
        return None
    if step.kind == "dump":
        new = {b.label: b for b in step.kernel.buffers}
        old = {b.label: b for k in before.kernels if k.name == step.kernel.name for b in k.buffers}
    else:
        new = {source.label: b for b, source in source_buffers(step).items()}
        previous = step.steps.step(step.index - 1)
        old = {source.label: b for b, source in source_buffers(previous).items()}
    for label, buffer in new.items():
        if label in old and buffer.kind != "private" and old[label].align != buffer.align:
            reason = f"the alignment of {label} goes from {old[label].align} to {buffer.align}"
            return Hit(step, reason, step.document.tree.line(buffer.place))
    return None


def _launch_size(step: Step, before: Document) -> Hit | None:
    if step.document is None:
        return None
    old, new = (
        sorted(
            (launch for k in each.kernels for launch in k.launches),
            key=lambda e: each.tree.offset(e.op),
        )
        for each in (before, step.document)
    )
    if len(old) != len(new):  # inlined, unrolled or lowered away: compare the sizes in use
        sizes = {launch.dynamic_bytes for launch in new}
        old = [launch for launch in old if launch.dynamic_bytes not in sizes]
    for was, now in zip(old, new, strict=False):
        if was.dynamic_bytes != now.dynamic_bytes and now.dynamic_bytes is not None:
            verb = "changes" if now.dynamic_bytes else "drops"
            change = f"from {_bytes([was.dynamic_bytes])} to {_bytes([now.dynamic_bytes])}"
            reason = f"it {verb} a launch's dynamic LDS size, {change}"
            return Hit(step, reason, step.document.tree.line(now.op))
    return None


def _finding(code: str, step: Step, before: Document) -> Hit | None:
    wanted = [f for f in step.findings if (f.code == code if code else f.severity != "note")]
    # Lowering multiplies ops, and so a fault's findings: only a new code is news.
    known = {finding.code for finding in findings_in(before)} if wanted else set()
    new = next((finding for finding in wanted if finding.code not in known), None)
    return Hit(step, f"{new.code} appears: {new.message}", new.line) if new else None


def _presence(pattern: str, change: str, step: Step, before: Document) -> Hit | None:
    def matching(counts: Counter[str]) -> list[str]:
        return [name for name in counts if fnmatchcase(name, pattern)]

    old, new = matching(step.steps.counts_before(step.index)), matching(step.op_counts)
    if change == "vanishes":
        return Hit(step, f"the last {old[0]} goes") if old and not new else None
    if old or not new:
        return None
    lines = enumerate(step.text.split("\n"), 1)
    return Hit(step, f"{new[0]} appears", next((n for n, text in lines if new[0] in text), None))
