"""What a bundle asks for and what a run answers. Both travel as JSON."""

from __future__ import annotations

import re
from typing import Literal, TypedDict

FORMAT = 1
MANIFEST = "manifest.json"
EVENT_PREFIX = "ldsx-event "
"""Marks the runner's lines among those of a login banner or a kernel's printf."""

Failure = Literal["absent", "refused", "rejected", "hung"]
"""There is no GPU to use; the job cannot be done; the device said no; it says nothing."""
Agreement = Literal["equal", "rounding", "different", "inconclusive"]
"""Of two versions' outputs. It is inconclusive where neither changed an element to a number."""


def output_name(buffer: str) -> str:
    """A file name for a buffer, whatever its name holds."""
    return re.sub(r"[^\w.$-]", "_", buffer) + ".npy"


class RunnerError(Exception):
    def __init__(self, kind: Failure, message: str, library: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.library = library
        """The driver that loaded but has no device."""


class BufferSpec(TypedDict):
    name: str
    element: str
    shape: list[int]
    strides: list[int]
    """In elements, as is the offset."""
    offset: int
    fill: Literal["zeros", "iota", "random", "value", "file"]
    source: str
    """The number for `value`; the bundle's member for `file`."""


class Program(TypedDict):
    label: str
    symbol: str
    code: str
    """The bundle's member that holds the code object."""
    grid: list[int]
    block: list[int]
    static_bytes: int
    dynamic_bytes: int
    arguments: list[int | str]
    """One per kernel argument: a buffer's index for its address, or bytes in hexadecimal."""


class _LaterKeys(TypedDict, total=False):
    """A job of format 1 need not have these."""

    load_only: bool
    """Only see whether the driver accepts the programs."""
    runs_on: list[str]
    """The chips that a generic target stands for."""


class Job(_LaterKeys):
    """With no programs, a job only asks which device is there."""

    format: int
    drivers: list[str]
    """The first of these that finds a device is used."""
    chip: str
    programs: list[Program]
    buffers: list[BufferSpec]
    seed: int
    cache: str
    runs: int | None
    timeout: float


class DeviceReport(TypedDict):
    driver: str
    library: str
    version: str | None
    name: str
    chip: str
    lds_limit: int | None


class BufferReport(TypedDict):
    """A buffer after the first program's first launch."""

    name: str
    written: bool
    minimum: float | None
    maximum: float | None
    not_finite: int


class DifferenceReport(TypedDict):
    """How the second program left a buffer, against the first."""

    name: str
    elements: int
    computed: int
    """The elements that either program changed, but for those that are NaN in both."""
    unequal: int
    beyond_rounding: int
    unchanged: list[int]
    """For each program, the unequal elements in which it left the fill."""
    largest: float | None
    first: list[int]


class JobReport(TypedDict):
    buffers: list[BufferReport]
    differences: list[DifferenceReport]
    samples_us: list[list[float]]
    """One list per program. Samples with the same index were taken next to each other."""
    registers: list[int | None]
    """Per program, where only the driver knows."""
