"""Conditions that stop a row of steps, and the LDS changes that each step made."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial

from ldsx.base.errors import LdsxError
from ldsx.base.findings import CODES
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import lay_out
from ldsx.kernels.modules import Module
from ldsx.steps.logs.texts import lacks_context
from ldsx.steps.source_names import source_buffers
from ldsx.steps.step import Step, StepRow, findings_in, has_known_chip

CONDITIONS = {
    "lds": "the size of the kernel's LDS changes",
    "align": "a buffer's alignment changes",
    "dynamic": "the dynamic LDS size of a launch changes",
    "finding": "an error or a warning appears; `finding:CODE` waits for that code",
    "appears:OP": "an op or instruction appears; `*` matches any text",
    "vanishes:OP": "the last such op goes",
    "invalid": "the IR stops verifying, or a pass fails",
}
_MOST_NAMED = 3
_OTHER_NAMES = {"lds-size": "lds", "size": "lds", "alignment": "align", "launch": "dynamic"}


@dataclass(frozen=True, slots=True)
class Hit:
    step: Step
    reason: str
    line: int | None = None
    """In the step's text."""


Test = Callable[[Step, Document], Hit | None]


def first_hit(steps: StepRow, condition: str, start: int) -> Hit | None:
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


def _size(step: Step, before: Document) -> Hit | None:
    changes: list[tuple[Kernel, int | None, int | None]] = []
    if step.from_backend:
        earlier = (step.steps.step(at) for at in range(step.index - 1, -1, -1))
        last = next((each for each in earlier if each.kernel), None)
        if last and last.kernel and step.static_bytes is not None:
            changes = [(last.kernel, last.static_bytes, step.static_bytes)]
    else:
        changes = [(new, _lds_of(old), _lds_of(new)) for old, new in _kernel_pairs(step, before)]
    changes = [(kernel, old, new) for kernel, old, new in changes if (old or 0) != (new or 0)]
    if not changes:
        return None
    said = [f"from {_bytes(old)} to {_bytes(new)} in @{k.name}" for k, old, new in changes]
    more = f", and changes in {len(said) - _MOST_NAMED:,} more" * (len(said) > _MOST_NAMED)
    kernel = step.kernel if step.from_backend else changes[0][0]
    line = kernel.tree.line(kernel.op) if kernel and step.document else None
    return Hit(step, f"LDS goes {', '.join(said[:_MOST_NAMED])}{more}", line)


def _lds_of(kernel: Kernel) -> int | None:
    """Triton's LDS is all dynamic, but its compiler decides the size, so that counts too."""
    static = lay_out(kernel).static_bytes
    return None if static is None else static + (kernel.triton_bytes or 0)


def _kernel_pairs(step: Step, before: Document) -> list[tuple[Kernel, Kernel]]:
    """Each kernel before and after a step, matched by name. One that comes or goes is left out."""
    if step.document is None:
        return []
    old, new = _by_name(before), _by_name(step.document)
    old, new = _functions_as(new, before, old) | old, _functions_as(old, step.document, new) | new
    pairs = [(old[key], new[key]) for key in new if key in old]
    if step.kind == "dump":
        pairs = [
            (was, now)
            for was, now in pairs
            if step.steps.follows(step, now) and not lacks_context(was)
        ]
    elif (was := step.steps.step(step.index - 1).kernel) and (now := step.kernel):
        pairs = [
            (was, now),
            *(pair for pair in pairs if pair[1].op is not now.op and pair[0].op is not was.op),
        ]
    return [pair for pair in pairs if all(map(has_known_chip, pair))]


def _by_name(document: Document) -> dict[tuple[str, int], Kernel]:
    """By name and turn. Outlining names each launch's kernel after the function around it."""
    kernels: dict[tuple[str, int], Kernel] = {}
    turns: Counter[str] = Counter()
    for kernel in document.kernels:
        name = f"{kernel.host.symbol}_kernel" if kernel.host else kernel.name
        kernels[name, turns[name]] = kernel
        turns[name] += 1
    return kernels


def _functions_as(
    kernels: dict[tuple[str, int], Kernel], document: Document, own: Container[tuple[str, int]]
) -> dict[tuple[str, int], Kernel]:
    """An unmarked function counts as a kernel only while it has LDS and nothing calls it."""
    tree = document.tree
    missing = {key: kernel for key, kernel in kernels.items() if key not in own and not key[1]}
    tops = (Module(None, None, chunk) for chunk in tree.chunks if missing)
    return {
        key: replace(kernel, body=body, module=module, launches=(), tree=tree, host=None)
        for top in tops
        for module in top.walk()
        for body in module.functions
        if (kernel := missing.get(key := (body.symbol or "", 0)))
    }


def _bytes(size: int | None) -> str:
    return "unknown" if size is None else f"{size:,} B"


def _alignment(step: Step, before: Document) -> Hit | None:
    if not (step.kernel and step.document):
        return None
    if step.kind == "dump":
        was = [old for old, now in _kernel_pairs(step, before) if now.op is step.kernel.op]
        new = {b.label: b for b in step.kernel.buffers}
        old = {b.label: b for kernel in was for b in kernel.buffers}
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
            change = f"from {_bytes(was.dynamic_bytes)} to {_bytes(now.dynamic_bytes)}"
            reason = f"it {verb} a launch's dynamic LDS size, {change}"
            return Hit(step, reason, step.document.tree.line(now.op))
    return None


def _finding(code: str, step: Step, before: Document) -> Hit | None:
    wanted = [f for f in step.findings if (f.code == code if code else f.severity != "note")]
    # Lowering multiplies ops, and so a fault's findings: only a new code is news.
    known = {finding.code for finding in findings_in(before)} if wanted else set()
    new = next((finding for finding in wanted if finding.code not in known), None)
    if new and step.kind == "dump" and any(map(lacks_context, before.kernels)):
        return None  # it may have been there all along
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
