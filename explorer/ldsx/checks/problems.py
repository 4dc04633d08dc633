"""What a check returns: facts, at ops and not lines, so that they outlive edits around them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from inspect import get_annotations
from typing import ClassVar, dataclass_transform

from ldsx.base.findings import CODES, Severity, Witness, is_fault
from ldsx.base.options import Options
from ldsx.base.records import record
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op, Span
from ldsx.trace.events import Sample
from ldsx.trace.values import Window

Place = Op | Span
Note = tuple[Place, str]


@dataclass_transform()
class Fact:
    """What a rule found, as data. Its words are made last, for the front end that shows them."""

    code: ClassVar[str]
    is_gap: ClassVar[bool] = False
    """Something was not followed, so the kernel is at best `incomplete`."""

    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(get_annotations(cls))

    def __init__(self, *values: object) -> None:
        # Most runs make no fact of most kinds, so none is worth compiling a dataclass for.
        vars(self).update(zip(self._fields, values, strict=True))

    def words(self) -> str:
        raise NotImplementedError

    def notes(self) -> Iterable[Note]:
        """The other places that it concerns. For a pair of accesses, the other one comes first."""
        return ()

    def requirement(self) -> str | None:
        """What the kernel's callers must keep to."""
        return None

    def within(self, tensor: Window) -> Fact:
        """The same fact, with its bytes counted from a tensor that holds them."""
        values = vars(self)
        buffer, start, end = (values.get(each) for each in ("buffer", "start", "end"))
        if not (isinstance(buffer, Buffer) and isinstance(start, int) and isinstance(end, int)):
            return self
        if not tensor.start <= start < tensor.end:
            return self
        named = replace(buffer, kind="static", shown_as=tensor.name)
        span = {"start": start - tensor.start, "end": min(end, tensor.end) - tensor.start}
        return type(self)(*(values | span | {"buffer": named}).values())

    def relabelled(self, labels: Mapping[Buffer, str]) -> Fact:
        """The same fact, calling some of its buffers by other names."""

        def renamed(value: object) -> object:
            if isinstance(value, Buffer) and value in labels:
                return replace(value, shown_as=labels[value])
            if isinstance(value, list | frozenset):
                return type(value)(map(renamed, value))
            return value.relabelled(labels) if isinstance(value, Fact) else value

        return type(self)(*map(renamed, vars(self).values()))


@record(eq=False)
class Problem:
    fact: Fact
    place: Place
    severity: Severity | None = None
    """Where it is not the code's usual one."""
    witness: Witness | None = None
    buffer: Buffer | None = None
    amount: int | None = None
    """The size or alignment that would put it right."""
    likeness: object = None
    """Many problems of one code and likeness are reported as one."""
    barrier: Op | None = None
    """The barrier that a load was in flight at."""
    values: tuple[Sample, ...] = ()
    """The values that led the run to it."""
    avoided_by: tuple[Options, Options] | None = None
    """An assumed chip or block, and another with which it does not happen."""

    data: tuple[Op, ...] = ()
    """The ops whose results led the run to it, and that no value can pin."""

    @property
    def code(self) -> str:
        return self.fact.code

    @property
    def related(self) -> tuple[Note, ...]:
        return *self.fact.notes(), *((op, "it takes particular data here") for op in self.data)

    @property
    def is_fault(self) -> bool:
        return is_fault(self.code, self.severity or CODES[self.code][0])

    @property
    def is_error(self) -> bool:
        return (self.severity or CODES[self.code][0]) == "error"
