"""Faults that only a negative or a huge argument reaches. No run is made with such a value, so
they become requirements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ldsx.prove.alarms import Alarm
from ldsx.prove.candidates import LARGEST_TRIED
from ldsx.prove.requirements import Range, Requirements, Subject, Subjects, subjects_in, within

_LOOSEST_FIRST = (None, None), (0, None), (0, 1 << 30), (0, LARGEST_TRIED)


def ranges_against(alarms: Sequence[Alarm], requirements: Requirements) -> bool:
    """Add the requirements that rule all of these out, if usual sizes do."""
    for alarm in alarms:
        question = requirements.question(alarm.conditions, alarm.path.facts)
        subjects: Subjects = {
            name: values
            for name, values in subjects_in(question).items()
            if isinstance(name, str) and not name.startswith("block_id.") and values[0].high > 1
        }
        ranges: dict[Subject, Range] = {
            name: Range(str(name), alarm.ops[0], None, 0, LARGEST_TRIED, alarm.code)
            for name in subjects
        }
        if not question.can_hold():
            continue
        if question.can_hold(*within(subjects, ranges)):
            return False
        for name in sorted(ranges, key=lambda each: not str(each).startswith("grid_dim.")):
            looser = (replace(ranges[name], low=low, high=high) for low, high in _LOOSEST_FIRST)
            ranges[name] = next(
                each
                for each in looser
                if not question.can_hold(*within(subjects, ranges | {name: each}))
            )
        if not requirements.add(subjects, ranges):
            return False
    return True
