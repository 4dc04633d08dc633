"""The phrases that findings share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ldsx.base.findings import Witness
from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Control

VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "transfer": "fetches"}


def threads_phrase(threads: Lanes) -> str:
    """Such as `threads 224 to 255`."""
    first, last = int(threads[0]), int(threads[-1])
    if first == last:
        return f"thread {first}"
    if len(np.unique(threads)) == last - first + 1:
        return f"threads {first} {'and' if last == first + 1 else 'to'} {last}"
    return f"{len(np.unique(threads))} threads between {first} and {last}"


def verb(access: Access, threads: Lanes) -> str:
    singular = VERBS[access.kind]
    plural = "fetch" if access.kind == "transfer" else singular[:-1]
    return singular if threads[0] == threads[-1] else plural


def thread_phrase(analysis: Analysis, thread: int) -> str:
    return f"thread {thread} (wave {thread // analysis.kernel.target.wave})"


def buffer_phrase(buffer: Buffer | None) -> str:
    return "LDS" if not buffer else "dynamic LDS" if buffer.kind == "dynamic" else buffer.label


def bytes_phrase(start: int, end: int, buffer: Buffer | None) -> str:
    span = f"byte {start}" if end == start + 1 else f"bytes {start} to {end - 1}"
    return f"{span} of {buffer_phrase(buffer)}"


def iteration_phrase(iteration: Sequence[int]) -> str:
    return f" in iteration {'.'.join(map(str, iteration))}" if iteration else ""


def samples_phrase(analysis: Analysis, *controls: Control) -> str:
    """Names the samples that steered the run to this point."""
    bits = 0
    for control in controls:
        bits |= control.steered
    values = [f"%{sample.name} = {sample.value}" for sample in analysis.trace.samples_in(bits)]
    return f" (with {', '.join(values)})" if values else ""


def witness(
    analysis: Analysis,
    access: Access,
    threads: Sequence[int],
    start: int,
    end: int,
    interval: int | None = None,
) -> Witness:
    """`start` and `end` count from the access's buffer."""
    base, wave = analysis.base_of(access.buffer), analysis.kernel.target.wave
    return Witness(
        tuple(map(int, threads)),
        tuple(int(thread) // wave for thread in threads),
        start + (base or 0),
        end + (base or 0),
        access.buffer.name if access.buffer and base is None else None,
        access.iteration,
        interval,
    )


def with_values(message: str, values: Iterable[tuple[str, int]]) -> str:
    """Add pinned values to the samples that a message names."""
    named = ", ".join(f"%{name} = {value}" for name, value in values)
    before, found, after = message.partition(" (with %")
    return f"{before} (with {named}, %{after}" if found else f"{message} (with {named})"
