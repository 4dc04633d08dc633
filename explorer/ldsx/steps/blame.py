"""The passes that made, resized, synchronised and slowed one buffer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from ldsx.base.cancel import token_in_force
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.steps.buffer_trail import Sighting, buffer_trails
from ldsx.steps.changes import barrier_change, barriers_in, merge_in_words, wait_change
from ldsx.steps.llvm_lines import machine_instructions
from ldsx.steps.model import Step, Steps
from ldsx.steps.new_findings import lines_of, new_findings

Effect = Literal[
    "made", "resized", "aligned", "packed", "removed", "barriers", "waits", "instructions",
    "finding", "mended",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Cause:
    index: int
    name: str
    """The step's."""
    effect: Effect
    reason: str
    """What it did, as a phrase that follows the pass's name."""
    line: int | None = None
    """In the step's text."""


@dataclass(frozen=True, slots=True)
class Blame:
    buffer: str
    """Its label, where it was asked about."""
    causes: tuple[Cause, ...]
    """In the order of the steps."""


def blame(steps: Steps, line: int, index: int | None = None) -> list[Blame]:
    """For each buffer that a line declares, accesses or comes to access; at a barrier, for all.

    The line is one of step `index`, or else of the opened file. Raises if it has no buffer.
    """
    trails = buffer_trails(steps, *steps.place_of(index, line))
    if not trails:
        raise LdsxError(f"line {line} has no LDS buffer: give one that declares or accesses one")
    return [Blame(label, tuple(_causes(steps, trail))) for label, trail in trails]


def _causes(steps: Steps, trail: list[Sighting]) -> Iterator[Cause]:
    seen = [each for each in trail if each.buffer]
    causes = list(_first_causes(seen[0]))
    for old, new in pairwise(seen):
        token_in_force().check()
        causes += _changes(old, new)
    later = [each for each in trail if each.step.index > seen[-1].step.index]
    if gone := next((each.step for each in later if each.kernel), None):
        causes.append(_cause(gone, "removed", "removes it"))
    else:
        for old, new in pairwise(each for each in trail if each.step.language == "mir"):
            causes += _machine_changes(old, new)
    selected = next((each for each in trail if each.step.language == "mir"), None)
    if selected and (words := merge_in_words(Counter(), _opcodes(selected))):
        causes.append(_cause(selected.step, "instructions", words.replace("it adds", "selects")))
    yield from sorted(causes, key=lambda cause: cause.index)


def _cause(step: Step, effect: Effect, reason: str, line: int | None = None) -> Cause:
    return Cause(step.index, step.name, effect, reason.removeprefix("it "), line)


def _size(seen: Sighting) -> str:
    return "an unknown size" if seen.size is None else f"{seen.size:,} B"


def _first_causes(first: Sighting) -> Iterator[Cause]:
    step = first.step
    is_given = not step.index or (step.is_dump and not step.steps.given_text(step.index))
    verb = "has" if is_given else "makes"
    yield _cause(step, "made", f"{verb} it, with {_size(first)}", first.declared)
    for finding in _first_of_each(_findings(first)):
        said = f"{finding.code} {'is there already' if is_given else 'appears'}: {finding.message}"
        yield _cause(step, "finding", said, finding.line)


def _first_of_each(findings: Iterable[Finding]) -> Iterable[Finding]:
    firsts: dict[str, Finding] = {}
    for finding in findings:
        firsts.setdefault(finding.code, finding)
    return firsts.values()


def _findings(seen: Sighting) -> list[Finding]:
    """The step's errors and warnings that are about the buffer."""
    heard = (each for each in seen.step.findings if each.severity != "note")
    return [each for each in heard if seen.is_named_at(lines_of(each), each.column)]


def _changes(old: Sighting, new: Sighting) -> Iterator[Cause]:
    step = new.step
    assert old.buffer and new.buffer
    if new.is_packed and not old.is_packed and step.kind != "isa":
        at = "" if new.start is None else f", its first access at byte {new.start:,}"
        yield _cause(step, "packed", f"places it in {new.buffer.label}{at}", new.declared)
    elif not new.is_packed and step.kind != "isa":
        if old.size != new.size:
            yield _cause(
                step, "resized", f"resizes it from {_size(old)} to {_size(new)}", new.declared
            )
        if old.buffer.align != new.buffer.align:
            said = f"changes its alignment from {old.buffer.align} to {new.buffer.align}"
            yield _cause(step, "aligned", said, new.declared)
    if barrier_change(step) and old.kernel and new.kernel:
        whose, was, now = "its", old.barriers, new.barriers
        if was is None or now is None:
            whose, was, now = "the kernel's", barriers_in(old.kernel), barriers_in(new.kernel)
        if was != now:
            verb = "adds to" if now > was else "cuts"
            yield _cause(step, "barriers", f"{verb} {whose} barriers, from {was:,} to {now:,}")
    own = _findings(new)
    news = {each.finding: each.words for each in new_findings(step) if each.finding in own}
    for finding in _first_of_each(news):
        yield _cause(step, "finding", news[finding], finding.line)
    if new.is_decided and old.is_decided and 1 < new.ways < old.ways:
        yield _cause(step, "mended", f"eases its worst conflict from {old.ways} to {new.ways} ways")
    if new.is_decided:
        for code in sorted({each.code for each in _findings(old)} - {each.code for each in own}):
            yield _cause(step, "mended", f"{code} goes")


def _machine_changes(old: Sighting, new: Sighting) -> Iterator[Cause]:
    if words := merge_in_words(_opcodes(old), _opcodes(new)):
        yield _cause(new.step, "instructions", words)
    if hit := barrier_change(new.step):
        yield _cause(new.step, "barriers", hit.reason)
    if hit := wait_change(new.step):
        yield _cause(new.step, "waits", f"{hit.reason} in the kernel")


def _opcodes(seen: Sighting) -> Counter[str]:
    return Counter(op for line, op in machine_instructions(seen.step.text) if line in seen.lines)
