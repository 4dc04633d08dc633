"""The state of a workgroup and of its waves.

Operands are read and written by kind: `u`, `i` and `f` are 32 bits wide, `U` and `I` are 64, and
`h` is a half in the low 16 bits.
"""

import ctypes
import functools
import re
from typing import NamedTuple

import numpy as np

from .timing import InFlight

U64 = np.uint64
LANES = np.arange(64, dtype=U64)
NAMED_REGISTERS = {
    "vcc": (106, 2),
    "vcc_lo": (106, 1),
    "vcc_hi": (107, 1),
    "m0": (124, 1),
    "exec": (126, 2),
    "exec_lo": (126, 1),
    "exec_hi": (127, 1),
}


class Fault(Exception):
    """The kernel did what it must not."""


class Unsupported(Exception):
    """The kernel needs something that the interpreter lacks."""


class LdsAccess(NamedTuple):
    workgroup: tuple
    wave: int
    barriers: int  # passed so far
    pc: int
    kind: str  # read, write, add or transfer
    lane: int
    address: int
    size: int


class Workgroup:
    def __init__(self, id_, lds_bytes, allocations, trace, schedule):
        self.id, self.allocations, self.trace, self.schedule = id_, allocations, trace, schedule
        self.lds = np.full(lds_bytes, 0xFF, "u1")

    def memory(self, address, size):
        """These bytes of the host, which must lie in one allocation."""
        if not any(0 <= address - start <= n - size for start, n in self.allocations):
            raise Fault(f"{size} bytes at {address:#x} are in no allocation")
        return np.frombuffer((ctypes.c_char * size).from_address(address), "u1")

    def read(self, addresses):
        data = np.empty(len(addresses), "u1")
        for chosen, memory, offsets in self._by_allocation(addresses):
            data[chosen] = memory[offsets]
        return data

    def write(self, addresses, data):
        for chosen, memory, offsets in self._by_allocation(addresses):
            memory[offsets] = data[chosen]

    def _by_allocation(self, addresses):
        left = np.ones(len(addresses), bool)
        for start, size in self.allocations:
            if (chosen := left & (addresses >= start) & (addresses < start + size)).any():
                left &= ~chosen
                yield chosen, self.memory(start, size), addresses[chosen] - start
        if left.any():
            raise Fault(f"{left.sum()} bytes at {addresses[left][0]:#x} are in no allocation")


@functools.cache
def register(text):
    """(file, first index, count), or None for a constant."""
    if text in NAMED_REGISTERS:
        return "s", *NAMED_REGISTERS[text]
    found = re.fullmatch(r"([sva])\[?(\d+)(?::(\d+)\])?", text)
    return found and (found[1], int(found[2]), int(found[3] or found[2]) - int(found[2]) + 1)


def as_kind(bits, kind):
    match kind:
        case "f":
            return bits.astype("u4").view("f")
        case "h":
            return bits.astype("u2").view("e")
        case "i":
            return bits.astype("u4").view("i4").astype("q")
        case "I":
            return bits.view("q")
    return bits


def bits_of(value, kind):
    if kind in "fh":
        value = value.astype("f").view("u4") if kind == "f" else value.astype("e").view("u2")
    return value.astype(U64)


class Wave:
    def __init__(self, group, index, entry, scratch):
        self.group, self.index = group, index
        self.pc = self.next_pc = entry
        self.scratch = np.full((64, scratch), 0xFF, "u1")
        self.scc = False
        self.barriers = self.steps = 0
        self.files = {
            "s": np.zeros((128, 1), "u4"),
            "v": np.zeros((256, 64), "u4"),
            "a": np.zeros((256, 64), "u4"),
        }
        self.in_flight = InFlight(group.schedule)

    def rows(self, text):
        file, first, count = register(text)
        return self.files[file][first : first + count]

    def get(self, text, kind):
        if kind in "fh" and text.startswith("neg("):
            return -self.get(text[4:-1], kind)
        if kind in "fh" and text[0] == "|":
            return np.abs(self.get(text[1:-1], kind))
        if kind in "fh" and text[0] == "-" and text[1] in "sv|":
            return -self.get(text[1:], kind)
        wide = kind in "UI"
        if register(text):
            rows = self.rows(text).astype(U64)
            bits = rows[0] | rows[1] << 32 if wide else rows[0]
        elif "." in text and not wide:
            number = np.array([float(text)], "e" if kind == "h" else "f")
            bits = number.view(f"u{number.itemsize}").astype(U64)
        else:
            bits = np.array([int(text, 0) % (1 << (64 if wide else 32))], U64)
        return as_kind(bits, kind)

    def put(self, text, value, kind="U"):
        bits = bits_of(value, kind)
        where = True if register(text)[0] == "s" else self.mask("exec")
        for word, row in enumerate(self.rows(text)):
            np.copyto(row, (bits >> 32 * word).astype("u4"), where=where)

    def scalar(self, text, kind="u"):
        return int(self.get(text, kind)[0])

    def mask(self, text):
        if not register(text):
            return (self.get(text, "U") >> LANES & 1).astype(bool)
        return np.unpackbits(self.rows(text).ravel().view("u1"), bitorder="little").view(bool)

    def put_mask(self, text, lanes):
        self.put(text, ((lanes & self.mask("exec")).astype(U64) << LANES).sum(keepdims=True))

    def active_lanes(self):
        return np.flatnonzero(self.mask("exec"))

    def filler(self, text, lanes, data):
        """A function that fills a register with `data`, as it is by then: bytes for each lane."""

        def fill():
            padded = np.zeros((len(data), max(4, data.shape[1])), "u1")
            padded[:, : data.shape[1]] = data
            self.rows(text)[:, lanes] = padded.view("u4").T

        return fill

    def get_bytes(self, text, lanes):
        return np.ascontiguousarray(self.rows(text)[:, lanes].T).view("u1")
