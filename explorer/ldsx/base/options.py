"""What the user may say about a kernel, on the command line or in a comment."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.assumptions import parse_assumption
from ldsx.base.errors import LdsxError

if TYPE_CHECKING:
    from ldsx.base.tensors import Tensor

Dim3 = tuple[int, int, int]

MAX_THREADS = 1024


class OwnLaunch(NamedTuple):
    """What a producer left for running a kernel. The checks rest on none of it."""

    names: tuple[str, ...]
    """The user's names for its first arguments."""
    code: str | None = None
    """The path of its code object."""
    chip: str | None = None
    """What that code is for."""
    grid: Dim3 | None = None
    fills: tuple[tuple[str, str], ...] = ()
    """By the user's names."""


@dataclass(frozen=True, slots=True)
class Options:
    """Each field that is set overrides what the file says."""

    target: str | None = None
    block: Dim3 | None = None
    grid: Dim3 | None = None
    dynamic: int | None = None
    values: tuple[tuple[str, int], ...] = ()
    """Pinned scalars, by name without the `%`."""
    redundant_barriers: bool = field(default=False, repr=False, kw_only=True)
    """Also look for the barriers that a proved kernel does not need, at a proof for each."""
    registers: int | None = field(default=None, repr=False)
    """The vector registers that the producer's own machine code takes, AGPRs included."""
    tensors: tuple[Tensor, ...] = field(default=(), repr=False)
    """What a producer has packed into the dynamic array."""
    dynamic_source: str = field(default="option", repr=False)
    """Who gave `dynamic`: the user, `ttg.shared`, or a `launch` in the source."""
    assume: tuple[str, ...] = field(default=(), repr=False)
    """Conditions that the arguments meet, such as `n % 256 == 0`."""
    own_launch: OwnLaunch | None = field(default=None, repr=False)
    derived: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    """Arguments that the launches compute from others, so that few of their values ever occur."""
    likely_block: Dim3 | None = field(default=None, repr=False, kw_only=True)
    """A producer's guess. It is assumed, where nothing gives a block."""

    def __post_init__(self) -> None:
        for name, size in (("block", self.block), ("grid", self.grid)):
            if size is not None and not (
                isinstance(size, tuple) and len(size) == 3 and min(size) > 0
            ):
                raise LdsxError(f"{name} is three positive numbers, as in (32, 8, 1), not {size!r}")
        if self.dynamic is not None and self.dynamic < 0:
            raise LdsxError(f"the dynamic size cannot be {self.dynamic} bytes")
        if not isinstance(self.values, tuple):
            raise LdsxError('values is a tuple of pairs, as in (("k", 512),)')
        if not isinstance(self.assume, tuple):
            raise LdsxError('assume is a tuple of conditions, as in ("k % 64 == 0",)')
        for condition in self.assume:
            parse_assumption(condition)

    def over(self, fallback: Options) -> Options:
        """These options, with gaps filled from `fallback`."""
        return Options(
            self.target or fallback.target,
            self.block or fallback.block,
            self.grid or fallback.grid,
            fallback.dynamic if self.dynamic is None else self.dynamic,
            tuple(dict(fallback.values + self.values).items()),
            self.registers or fallback.registers,
            self.tensors or fallback.tensors,
            (fallback if self.dynamic is None else self).dynamic_source,
            tuple(dict.fromkeys(fallback.assume + self.assume)),
            self.own_launch or fallback.own_launch,
            derived=self.derived or fallback.derived,
            likely_block=self.likely_block or fallback.likely_block,
            redundant_barriers=self.redundant_barriers or fallback.redundant_barriers,
        )


def parse_grid(text: str) -> Dim3:
    """Read `X`, `X,Y` or `X,Y,Z`."""
    parts = text.replace("x", ",").split(",")
    if len(parts) > 3 or not all(p.strip().isdecimal() and len(p) < 12 and int(p) for p in parts):
        raise LdsxError(f"'{text}' is not a size: give one to three positive numbers, as in 32,8")
    x, y, z = [*map(int, parts), 1, 1][:3]
    return x, y, z


def parse_block(text: str) -> Dim3:
    block = parse_grid(text)
    if math.prod(block) > MAX_THREADS:
        raise LdsxError(f"a block of {math.prod(block)} threads is over the limit of {MAX_THREADS}")
    return block


def parse_value(text: str) -> tuple[str, int]:
    """Read `NAME=INTEGER`."""
    name, _, value = text.partition("=")
    try:
        return name.removeprefix("%"), int(value, 0)
    except ValueError:
        raise LdsxError(f"'{text}' does not pin a value: write NAME=INTEGER, as in k=512") from None
