"""A struct's padding, which nothing writes and which correct kernels copy along with its fields."""

from __future__ import annotations

import numpy as np

from ldsx.checks.taint.marks import marks_of
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.syntax.types import Struct, Type, innermost_element, size_of
from ldsx.trace.events import Access
from ldsx.trace.semantics.layouts import leaves
from ldsx.trace.values import PERHAPS, Mask, Tainted, Value, Vec, at_most


class Padding:
    def __init__(self) -> None:
        self._reads: set[int] = set()
        """The numbers of the reads whose unwritten bits may be padding."""
        self.is_guessed = False
        """Bits were taken for padding where no declared type says that they are."""

    def read(self, access: Access, bits: Lanes, readers: Lanes, is_copied: bool) -> Lanes:
        """The marks that a read gives, by bit and thread. Copying padding is no use of it."""
        if _may_have_padding(access):
            partly = ~bits.all(0)
            if is_copied and _is_regular(bits[:, readers]):
                self.is_guessed |= bool(bits[in_fields(access, len(bits))][:, partly].any())
                bits[:, partly] = 0
            self._reads.update((np.unique(bits[:, partly]) % PERHAPS).tolist())
        return bits

    def leaving(self, value: Value) -> Lanes | None:
        """A value's marks, less sure where only bits that may be padding are tainted."""
        marks = marks_of(value)
        if marks is None or not self._reads:
            return marks
        elements = value.elements if isinstance(value, Vec) else (value,)
        wholly = [
            each.marks.all(0) if isinstance(each, Tainted) else np.zeros(len(marks), bool)
            for each in elements
        ]
        doubtful = np.isin(marks % PERHAPS, list(self._reads)) & ~np.all(wholly, 0)
        return np.where(doubtful, at_most(marks, PERHAPS), marks)


def in_fields(access: Access, count: int) -> Mask:
    """Which of the bits that an access reads are not known to be padding."""
    return fields_of(_declared_element(access), count)


def fields_of(type: Type | None, count: int) -> Mask:
    if not isinstance(type, Struct) or size_of(type) != count // 8:
        return np.ones(count, bool)
    inside = np.zeros(count, bool)
    for _, start, leaf in leaves(type):
        inside[8 * start : 8 * (start + (size_of(leaf) or count))] = True
    return inside


def is_only_stored(load: Instr) -> bool:
    return all(user.row.kind == "store" for result in load.results for user in result.users)


def _declared_element(access: Access) -> Type | None:
    buffer = access.buffer
    return innermost_element(buffer.type) if buffer and buffer.kind != "dynamic" else None


def _may_have_padding(access: Access) -> bool:
    """Raw bytes may hold structs."""
    type = _declared_element(access)
    return type is None or isinstance(type, Struct) or size_of(type) == 1


def _is_regular(bits: Lanes) -> bool:
    """Padding is in the same place for every thread; an unwritten tail is not."""
    return bool(((bits != 0) == (bits[:, :1] != 0)).all())
