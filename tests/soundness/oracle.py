"""Judges one launch of a random kernel by running its machine code. It uses nothing of ldsx's."""

import struct
from typing import NamedTuple
from unittest import mock

import numpy as np

from tests.gpu import interpreter
from tests.gpu.interpreter import dispatch, memory
from tests.soundness.random_kernels import DATA, THREADS

_MOST_STEPS = 2500
_SIZES = (0, 1, 2, 3, 4, 5, 7, 63, 64, 65, 127, 128, 129, 255, 256, 257, 301, 384, -1)


class Launch(NamedTuple):
    n: int
    m: int
    flag: int
    groups: int
    data: np.ndarray

    @classmethod
    def random(cls, rng):
        """Data is often small, so that loaded flags agree and loaded indices meet."""
        n, m = rng.choice(_SIZES), rng.choice(_SIZES[:7] + _SIZES[-1:])
        data = rng.integers(0, rng.choice((2, 4, 128, 1 << 31)), DATA, "i4")
        return cls(int(n), int(m), int(rng.integers(3)), int(rng.integers(1, 4)), data)

    def __repr__(self):
        return f"n={self.n}, m={self.m}, flag={self.flag}, {self.groups} workgroups"


class TooLong(Exception):
    """The launch makes more trips than a test has time for."""


def fault_in(loaded, launch):
    """The first fault that shows, by its finding's code; None if none does."""
    late, backwards, early = (interpreter.SCHEDULES[n] for n in (0, 1, 3))
    try:
        first = _Run(loaded, launch, late, 0xFF)
        if first.has_race():
            return "race"
        for schedule in (backwards, early):
            if not np.array_equal(first.results, _Run(loaded, launch, schedule, 0xFF).results):
                return "missing-wait"
        if not np.array_equal(first.results, _Run(loaded, launch, late, 0x24).results):
            return "uninitialized-read"
        if any(len({*counts} - {0}) > 1 for counts in first.barriers):
            return "divergent-barrier"
    except interpreter.Fault as fault:
        if "hangs" in str(fault):
            raise TooLong from None
        assert "touches bytes" in str(fault), fault
        return "out-of-bounds"
    return None


class _Run:
    def __init__(self, loaded, launch, schedule, unwritten):
        """LDS starts full of the byte `unwritten`."""
        self.trace, self.written = [], {}
        self.contested, self.lanes_race = set(), False
        """Lanes of one store wrote different values to these words; and one was then read."""
        out = np.zeros((launch.groups, THREADS, 2), "u4")
        arrays = out, launch.data
        values = [struct.pack("<q", each.ctypes.data) for each in arrays]
        values += [struct.pack("<i", each) for each in launch[:3]]
        allocations = [(each.ctypes.data, each.nbytes) for each in arrays]
        start = dispatch.start_wave

        def start_wave(group, *rest):
            group.lds[:] = unwritten
            return start(group, *rest)

        with (
            mock.patch.dict(dispatch.UNITS, ds=self._execute),
            mock.patch.object(dispatch, "start_wave", start_wave),
        ):
            interpreter.launch(
                *(loaded, "k", (launch.groups, 1, 1), (THREADS, 1, 1), 0, values, allocations),
                *(self.trace, schedule, _MOST_STEPS),
            )
        self.results = out[..., 0]
        self.barriers = out[..., 1].tolist()
        """One more than each thread passed; 0 for a thread that returned early."""

    def _execute(self, wave, name, operands, modifiers):
        """Also notes the word that each lane writes, by its place in the trace."""
        first = len(self.trace)
        memory.execute_ds(wave, name, operands, modifiers)
        if name.startswith("write"):
            words = [wave.get_bytes(text, wave.active_lanes()).view("u4") for text in operands[1:]]
            self.written.update(enumerate((row for each in words for row in each.tolist()), first))
            values = {}
            for place, access in enumerate(self.trace[first:], first):
                values.setdefault(access.address, set()).add(self.written[place][0])
            group = wave.group.id
            self.contested -= {(group, address) for address in values}
            self.contested |= {
                (group, address) for address, each in values.items() if len(each) > 1
            }
        elif name.startswith("read"):
            read = {(each.workgroup, each.address) for each in self.trace[first:]}
            self.lanes_race |= not read.isdisjoint(self.contested)

    def has_race(self):
        """Two waves use a word between the same barriers, and the order matters."""
        uses = {}
        for place, access in enumerate(self.trace):
            for n, address in enumerate(range(access.address, access.address + access.size, 4)):
                value = self.written[place][n] if access.kind == "write" else None
                key = access.workgroup, access.barriers, address
                uses.setdefault(key, set()).add((access.wave, access.kind, value))
        return self.lanes_race or any(map(_conflict, uses.values()))


def _conflict(uses):
    if len(uses) == 1:
        return False
    stored = {value for _, kind, value in uses if kind == "write"}
    writers = {wave for wave, kind, _ in uses if kind == "write"}
    for wave, kind, value in uses:
        for other, other_kind, other_value in uses:
            if wave != other and kind != "read" and (kind, value) != (other_kind, other_value):
                # A wave may read back the one value that it and the others store.
                is_own = len(stored) == 1 and other in writers
                if not ((kind, other_kind) == ("write", "read") and is_own):
                    return True
    return False
