"""What the server and a worker send each other."""

from __future__ import annotations

import pickle
import struct
from typing import Any, Literal, NamedTuple

from ldsx_lsp.snapshot import Json, Source

Position = tuple[int, int]
"""The line and column at which a kernel starts."""

HEADER = struct.Struct("<Q")
KEPT_SESSIONS = 8


class Call(NamedTuple):
    number: int
    job: str
    params: Json
    source: Source | None
    """Its text is only what is new."""
    replaced: tuple[int, int]
    """The part of the worker's copy that the new text replaces."""


class Cancel(NamedTuple):
    number: int


class Forget(NamedTuple):
    uri: str


class Reply(NamedTuple):
    """Every call gets one `result` or `failure`, even if it is cancelled."""

    kind: Literal["result", "failure", "progress", "alive"]
    number: int
    value: Any = None


class Explained(NamedTuple):
    """What analysing adds to a hover."""

    paragraphs: list[str]
    leads: bool = False
    """It goes before what the text alone says."""
    has_buffer: bool = False


class CheckedKernel(NamedTuple):
    """As plain as can be: the server reads one for each kernel after each edit."""

    position: Position
    rests_on: list[tuple[int, int]] | None
    """The lines of the functions that its findings depend on; None for any."""
    diagnostics: list[str]
    """Each as JSON."""
    verdict: Json
    """The fields `verdict`, `requires` and `reasons` of a status."""
    said: str
    """The verdict as its lens gives it."""


def framed(message: Call | Cancel | Forget | Reply) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(data)) + data
