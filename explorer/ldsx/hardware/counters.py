"""The counters of loads in flight, and where a direct load puts each lane's bytes.

Which instruction counts where, and in what order, follows LLVM's `SIInsertWaitcnts` and
`AMDGPUHWEvents`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from ldsx.hardware.targets import Target
from ldsx.ir.payloads import Engine


class Queue(NamedTuple):
    """Where an instruction waits its turn. It is complete once its counter is no more than the
    number of instructions that joined the same queue after it."""

    counter: str
    """As the chip's assembly spells it: `vmcnt`, `lgkmcnt`, `dscnt`..."""
    order: str | None
    """Names the instructions that complete in order. None for one that may overtake any other or
    be overtaken, so that only a count of 0 completes it."""


# Each kind of work: its order, then its counter on gfx9, on gfx10 and gfx11, and from gfx12 on.
_QUEUES = {
    "lds": ("lds", "lgkmcnt", "lgkmcnt", "dscnt"),
    "gds": ("gds", "lgkmcnt", "lgkmcnt", "dscnt"),
    "scalar": (None, "lgkmcnt", "lgkmcnt", "kmcnt"),
    "message": ("message", "lgkmcnt", "lgkmcnt", "kmcnt"),
    "load": ("memory", "vmcnt", "vmcnt", "loadcnt"),
    "store": ("memory", "vmcnt", "vscnt", "storecnt"),
    "sample": ("memory", "vmcnt", "vmcnt", "samplecnt"),
    "bvh": ("memory", "vmcnt", "vmcnt", "bvhcnt"),
    "async load": ("async load", "", "", "asynccnt"),
    "async store": ("async store", "", "", "asynccnt"),
    "tensor": ("tensor", "", "", "tensorcnt"),
}
_VECTOR_MEMORY = "(?:t?buffer|global|scratch|flat|image|cluster)"
# The first pattern that matches the start of a mnemonic gives its kind of work.
_WORK = (
    (r"ds_nop|ds_(?:param|direct)_load|\w+_prefetch|s_atc_probe", ""),
    (r"\w+_load_async_|ds_atomic_async_", "async load"),
    (r"\w+_store_async_", "async store"),
    (r"tensor_(?:load|store)", "tensor"),
    (r"ds_(?:gws|ordered|\w+_gs_reg)", "gds"),
    (r"ds_", "lds"),
    (r"s_(?:buffer_|scratch_)?(?:load|store|atomic)|s_dcache|s_gl1_inv", "scalar"),
    (r"s_mem(?:real)?time|s_get_barrier_state", "scalar"),
    (r"s_sendmsg", "message"),
    (r"image_(?:sample|gather|get_lod|msaa)", "sample"),
    (r"image_bvh", "bvh"),
    (rf"{_VECTOR_MEMORY}_atomic", "atomic"),
    (rf"{_VECTOR_MEMORY}_store|global_wb", "store"),
    (rf"{_VECTOR_MEMORY}_", "load"),
)


@functools.cache
def queues_of(mnemonic: str, generation: int, returns: bool = False) -> tuple[Queue, ...]:
    """The queues that an instruction joins. `returns` says that an atomic fills a register.

    A direct load to LDS is a load like any other. A flat access may reach memory or LDS, so it
    joins both queues, and before gfx10 it keeps its place in neither.
    """
    work = next((work for pattern, work in _WORK if re.match(pattern, mnemonic)), "")
    if not work:
        return ()
    if work == "atomic":
        work = "load" if returns else "store"
    is_flat = mnemonic.startswith("flat_")
    family = (generation >= 10) + (generation >= 12)
    rows = (_QUEUES[each] for each in ((work, "lds") if is_flat else (work,)))
    keeps_order = not is_flat or generation >= 10
    return tuple(
        Queue(counters[family], order if keeps_order else None)
        for order, *counters in rows
        if counters[family]
    )


def largest_count(counter: str, generation: int) -> int:
    """The most that a counter holds. A wait for this count does not wait."""
    if counter == "lgkmcnt":
        return 63 if generation >= 10 else 15
    if counter == "vmcnt" and generation < 9:
        return 15
    return {"expcnt": 7, "bvhcnt": 7, "kmcnt": 31}.get(counter, 63)


def spell_wait(counter: str, count: int) -> str:
    """The instruction that waits for this count."""
    if counter == "vscnt":
        return f"s_waitcnt_vscnt null, {count}"
    if counter in ("vmcnt", "lgkmcnt"):
        return f"s_waitcnt {counter}({count})"
    return f"s_wait_{counter} {count}"


class WaitCounts(NamedTuple):
    """None where the op does not wait on that counter."""

    memory: int | None = None
    """vmcnt, or loadcnt."""
    lds: int | None = None
    """lgkmcnt, or dscnt."""
    copies: int | None = None
    """asynccnt."""
    groups: int | None = None
    """Groups that `asyncmark` has closed."""
    tensors: int | None = None
    """tensorcnt."""


def wait_counts(given: Mapping[str, int], target: Target) -> WaitCounts:
    """From the counts of a `Wait` payload, by counter."""
    if "waitcnt" in given:
        return _unpack(given["waitcnt"], target)
    if (both := given.get("loadcnt_dscnt")) is not None:
        return WaitCounts(both >> 8 & 63, both & 63)
    if (both := given.get("storecnt_dscnt")) is not None:
        return WaitCounts(None, both & 63)
    # MLIR adds the two up wherever there is a vmcnt, though from gfx10 it counts no store.
    shared = ("load", "store") if target.generation < 12 else ("load",)
    loads = [given[key] for key in ("loadcnt", *shared) if key in given]
    lds = given.get("dscnt", given.get("ds"))
    memory, tensors = sum(loads) if loads else None, given.get("tensorcnt", given.get("tensor"))
    return WaitCounts(memory, lds, given.get("asynccnt"), given.get("asyncmark"), tensors)


def spell_count(engine: Engine, left: int | None, groups: int | None, target: Target) -> str:
    """A wait for copies, by its count or else by its groups, as people write it."""
    if engine == "wgmma":
        return f"wgmma.wait_group {groups}"
    if engine == "events":
        return "wait_group_events"
    if not target.is_amd:
        return f"cp.async{'.bulk' * (engine == 'bulk')}.wait_group {groups}"
    if left is None:
        return f"wait.asyncmark {groups}"
    usual = "loadcnt" if target.generation >= 12 else "vmcnt"
    counter = {"memory": usual, "tensors": "tensorcnt"}.get(engine, "asynccnt")
    return spell_wait(counter, left).removeprefix("s_waitcnt ")


def waits_of(instruction: str, target: Target) -> WaitCounts | None:
    """What a line of compiled assembly waits for; None if it is no such wait."""
    from ldsx.syntax.amdgcn.instructions import read_instruction

    names = {"vmcnt": "loadcnt", "lgkmcnt": "dscnt"}
    waits = read_instruction(re.split(";|//", instruction)[0].strip()).waits.items()
    counts = {names.get(name, name): n for name, n in waits if isinstance(n, int)}
    found = wait_counts(counts, target)
    return found if "waitcnt" in counts or found != WaitCounts() else None


def _unpack(bits: int, target: Target) -> WaitCounts:
    """A field of all ones does not wait."""
    if target.generation >= 11:
        memory, lds, lds_ones = bits >> 10 & 63, bits >> 4 & 63, 63
    else:
        lds_ones = 63 if target.generation == 10 else 15
        memory, lds = bits & 15 | (bits >> 14 & 3) << 4, bits >> 8 & lds_ones
    if target.generation < 9:  # vmcnt has no high bits
        memory = 63 if bits & 15 == 15 else bits & 15
    return WaitCounts(None if memory == 63 else memory, None if lds == lds_ones else lds)


def pack_waitcnt(target: Target, memory: int | None, lds: int | None) -> int:
    """The `s_waitcnt` immediate for these counts, which does not wait for exports."""
    memory = 63 if memory is None else memory
    if target.generation >= 11:
        return memory << 10 | (63 if lds is None else lds) << 4 | 7
    lds = (63 if target.generation == 10 else 15) if lds is None else lds
    return (memory >> 4 << 14) * (target.generation >= 9) | lds << 8 | 0x70 | memory & 15


def lane_slot(size: int) -> tuple[int, int]:
    """The stride between lanes of a wave-based direct load, and the bytes that each writes."""
    return (4, 4) if size < 4 else (16, 12) if size == 12 else (size, size)
