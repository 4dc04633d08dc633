"""A record behaves as the standard library's dataclass does."""

import copy
import dataclasses
import inspect
import pickle
from dataclasses import field

import pytest

from ldsx import Origin
from ldsx.base.records import record


def point(decorator):
    @decorator
    class Point:
        x: int
        y: int = 2
        tags: tuple = field(default_factory=tuple)
        extra: dict = field(default_factory=dict, hash=False)
        note: str = field(default="", compare=False, repr=False)

    return Point


def observed(kind):
    one = kind(1, note="a")
    return (
        repr(one),
        hash(one),
        (one == kind(1, 2, (), {}, "b"), one == kind(1, 3), one == (1, 2, ())),
        dataclasses.asdict(dataclasses.replace(one, y=5)),
        list(inspect.signature(kind).parameters),
        copy.deepcopy(one) == one,
    )


@pytest.mark.parametrize("frozen", [None, True])
def test_it_is_made_compared_and_shown_alike(frozen):
    assert observed(point(record(frozen=frozen))) == observed(
        point(dataclasses.dataclass(frozen=True))
    )


def test_a_public_result_cannot_be_changed_and_survives_pickling():
    origin = Origin("k.py", 3, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        origin.line = 4
    assert pickle.loads(pickle.dumps(origin)) == origin


def test_one_that_may_change_has_no_hash():
    with pytest.raises(TypeError):
        hash(point(record(frozen=False))(1))
