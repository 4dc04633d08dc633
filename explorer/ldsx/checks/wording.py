"""The phrases that findings share, and the putting together of a whole message."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldsx.base.options import Options
from ldsx.checks.problems import Problem
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer

VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "transfer": "fetches"}


class Thread(NamedTuple):
    number: int
    wave_size: int

    @property
    def wave(self) -> int:
        return self.number // self.wave_size

    def __str__(self) -> str:
        return f"thread {self.number} (wave {self.wave})"


class Threads(NamedTuple):
    first: int
    last: int
    number: int

    @classmethod
    def of(cls, threads: Lanes) -> Threads:
        return cls(int(threads[0]), int(threads[-1]), len(np.unique(threads)))

    def __str__(self) -> str:
        first, last, number = self
        if number == 1:
            return f"thread {first}"
        if number == last - first + 1:
            return f"threads {first} {'and' if number == 2 else 'to'} {last}"
        return f"{number} threads between {first} and {last}"

    def doing(self, kind: Kind) -> str:
        plural = "fetch" if kind == "transfer" else VERBS[kind][:-1]
        return f"{self} {VERBS[kind] if self.number == 1 else plural}"


def buffer_phrase(buffer: Buffer | None) -> str:
    return "LDS" if not buffer else "dynamic LDS" if buffer.kind == "dynamic" else buffer.label


def bytes_phrase(start: int, end: int, buffer: Buffer | None) -> str:
    span = f"byte {start}" if end == start + 1 else f"bytes {start} to {end - 1}"
    return f"{span} of {buffer_phrase(buffer)}"


def iteration_phrase(iteration: Sequence[int]) -> str:
    return f" in iteration {'.'.join(map(str, iteration))}" if iteration else ""


def block_phrase(block: Sequence[int]) -> str:
    return "x".join(map(str, block))


def message_of(problem: Problem, alike: int = 0) -> str:
    """`alike` counts the other ops that it stands for."""
    message = problem.fact.words()
    if problem.values:
        message += f" (with {', '.join(f'%{each.name} = {each.value}' for each in problem.values)})"
    if problem.data:
        message += ", for some data"
    if problem.avoided_by:
        assumed, other = map(_choice, problem.avoided_by)
        article = "the block of " * bool(problem.avoided_by[0].block)
        message += f"; {article}{assumed} is assumed, and {other} avoids this"
    return message + f"; {alike} more {'op is' if alike == 1 else 'ops are'} like it" * bool(alike)


def _choice(options: Options) -> str:
    return options.target or block_phrase(options.block or ())
