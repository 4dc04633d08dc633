"""The first step at which two lowerings, or two logs, stop giving the same IR."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx.base.cancel import token_in_force
from ldsx.steps.changes import lds_changes
from ldsx.steps.diff import Diff, compare, differ
from ldsx.steps.machine_lines import instructions
from ldsx.steps.model import Step, Steps
from ldsx.steps.new_findings import new_findings


@dataclass(frozen=True, slots=True)
class Divergence:
    """Each pair has the first row's, then the second's. A row that has ended gives None."""

    index: int
    """In the second row; in the first, where that has a pass which the second lacks."""
    passes: tuple[str | None, str | None]
    indices: tuple[int | None, int | None]
    effects: tuple[tuple[str, ...], tuple[str, ...]]
    """What each step does to LDS, and the findings that it brings in."""
    diff: Diff
    """From the first row's text to the second's."""


def first_divergence(first: Steps, second: Steps) -> Divergence | None:
    """A pass that only one of them has is no difference, unless it changes something."""
    at = [0, 0]
    while at[0] < len(first) or at[1] < len(second):
        token_in_force().check()
        one, other = _step(first, at[0]), _step(second, at[1])
        if one and other and _agree(one, other):
            if one.error and not one.is_dump:
                return None
            at = [at[0] + 1, at[1] + 1]
        elif skip := _idle_run(first, at[0], other):
            at[0] += skip
        elif skip := _idle_run(second, at[1], one):
            at[1] += skip
        else:
            return _divergence(one, other)
    return None


def _step(steps: Steps, index: int) -> Step | None:
    return steps.step(index) if index < len(steps) else None


def _text(step: Step) -> str:
    """A source is as its author wrote it, and so is what a repair makes of it."""
    return step.steps.as_printed(step) if step.index and not step.error else step.text


def _agree(one: Step, other: Step) -> bool:
    if bool(one.error) != bool(other.error):
        return False
    if one.language == "isa":
        return _code(one) == _code(other)
    return one.text == other.text or not differ(_text(one), _text(other))


def _code(step: Step) -> list[str]:
    return [text for _, _, text in instructions(step.text)]


def _idle_run(steps: Steps, index: int, rival: Step | None) -> int:
    """How many steps that change nothing stand before the rival's twin, or before the end."""
    for end in range(index, len(steps)):
        step = steps.step(end)
        if rival and end > index and _agree(step, rival):
            return end - index
        if step.changed or step.error or not end:
            return 0
    return 0 if rival else len(steps) - index


def _divergence(one: Step | None, other: Step | None) -> Divergence:
    while not (one and other) and (only := one or other) and not (only.changed or only.error):
        following = only.steps.step(only.index + 1)
        one, other = (following, None) if one else (None, following)
    own = other if other and (other.changed or not (one and one.changed)) else one
    assert own
    texts = [_text(each) if each else own.steps.given_text(own.index) for each in (one, other)]
    for extra, rest in ((other, one), (one, other)) if one and other else ():
        assert extra and rest
        if _comes_later(rest, extra) and not _comes_later(extra, rest) and extra.changed:
            own, given = extra, extra.steps.given_text(extra.index)
            texts = [given, extra.text] if extra is other else [extra.text, given]
    return Divergence(
        own.index,
        (one.name if one else None, other.name if other else None),
        (one.index if one else None, other.index if other else None),
        (_effects(one), _effects(other)),
        compare(*texts),
    )


def _comes_later(step: Step, rival: Step) -> bool:
    """Its pass is still to come in the rival's row, so the rival is one that this row lacks."""
    return step.name != rival.name and step.name in rival.steps.names[rival.index + 1 :]


def _effects(step: Step | None) -> tuple[str, ...]:
    if step is None:
        return ()
    if step.error:
        return (f"it fails: {step.error.message}",)
    found = (each.words for each in new_findings(step) if each.finding.severity != "note")
    return (*lds_changes(step), *found)
