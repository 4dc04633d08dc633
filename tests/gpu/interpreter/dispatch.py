"""Starts each workgroup's waves as the hardware does, and runs them from barrier to barrier."""

import math

import numpy as np

from . import lanes, memory, scalar, vector
from .arithmetic import look_up
from .timing import SCHEDULES
from .wave import LANES, U64, Fault, Unsupported, Wave, Workgroup

UNITS = {
    "s": scalar.execute,
    "v": vector.execute,
    "ds": memory.execute_ds,
    "global": memory.execute_global,
    "scratch": memory.execute_scratch,
    "buffer": memory.execute_buffer,
}
KNOWN_MODIFIERS = {
    *("offset", "offset0", "offset1", "offen", "lds", "sc0", "sc1", "nt"),
    *("vmcnt", "lgkmcnt", "expcnt"),
    *("op_sel", "dst_sel", "dst_unused", "src0_sel", "src1_sel"),
    *("op_sel_hi", "neg_lo", "neg_hi", "bitop3", "glc", "slc"),
    *lanes.MODIFIERS,
}
CHIPS_OF = {
    "gfx90a": ("gfx90a",),
    "gfx942": ("gfx942",),
    "gfx950": ("gfx950",),
    "gfx9-4-generic": ("gfx942", "gfx950"),
}
"""The targets whose code is understood, with the chips that run it."""
# The user registers before the kernarg pointer, by their bit in the kernel's properties. They
# stay zero, so a kernel that follows the dispatch or queue pointer faults.
EARLIER_SGPRS = (4, 2, 2)


def launch(
    loaded,
    name,
    grid,
    block,
    dynamic_lds,
    values,
    allocations,
    trace=None,
    schedule=SCHEDULES[0],
    steps=math.inf,
):
    """Run a kernel of a `LoadedObject` on host memory.

    `values` holds one bytes object per explicit argument, and `allocations` the (address, size)
    pairs that it may touch. `trace`, a list, receives an `LdsAccess` per lane and access. A
    wave that runs more than `steps` instructions is taken to hang.
    """
    kernarg = np.frombuffer(loaded.kernarg(name, values, grid, block, dynamic_lds), "u1")
    allocations = [*allocations, (kernarg.ctypes.data, kernarg.size)]
    lds_bytes = loaded.descriptor(name).static_lds + dynamic_lds
    run_dispatch(
        loaded,
        name,
        grid,
        block,
        lds_bytes,
        kernarg.ctypes.data,
        allocations,
        trace,
        schedule,
        steps,
    )


def run_dispatch(
    loaded,
    name,
    grid,
    block,
    lds_bytes,
    kernarg_address,
    allocations,
    trace=None,
    schedule=SCHEDULES[0],
    steps=math.inf,
):
    """The same, from what a runtime puts in a dispatch packet."""
    descriptor = loaded.descriptor(name)
    if loaded.chip not in CHIPS_OF or (loaded.chip == "gfx90a" and descriptor.scratch):
        raise Unsupported("only gfx942, gfx950, and gfx90a with no scratch")
    for z, y, x in np.ndindex(*grid[::-1]):
        group = Workgroup((x, y, z), lds_bytes, allocations, trace, schedule)
        waves = [
            start_wave(group, index, descriptor, block, kernarg_address)
            for index in range(math.ceil(math.prod(block) / 64))
        ]
        if schedule.backwards:
            waves.reverse()
        with np.errstate(all="ignore"):
            while waves:
                waves = [wave for wave in waves if run_to_barrier(wave, loaded.code, steps)]


def start_wave(group, index, descriptor, block, kernarg_address):
    wave = Wave(group, index, descriptor.entry, descriptor.scratch)
    thread = LANES + 64 * index
    wave.put("exec", ((thread < math.prod(block)).astype(U64) << LANES).sum(keepdims=True))
    x, y, z = thread % block[0], thread // block[0] % block[1], thread // (block[0] * block[1])
    axes = 1 + (descriptor.rsrc2 >> 11 & 3)  # the kernel enables x, x and y, or all three
    wave.put("v0", (x | y << 10 | z << 20) & (1 << 10 * axes) - 1)
    at = sum(count for bit, count in enumerate(EARLIER_SGPRS) if descriptor.properties >> bit & 1)
    wave.put(f"s[{at}:{at + 1}]", np.array([kernarg_address]))
    # The workgroup ids that the kernel enables (bits 7 to 9) follow its user registers.
    ids = [id_ for bit, id_ in enumerate(group.id, 7) if descriptor.rsrc2 >> bit & 1]
    first = descriptor.rsrc2 >> 1 & 31
    wave.files["s"][first : first + len(ids), 0] = ids
    return wave


def run_to_barrier(wave, code, steps):
    """Whether the wave stopped at a barrier, rather than at its end."""
    while True:
        wave.pc = wave.next_pc
        unit, name, operands, modifiers, size = code[wave.pc]
        wave.next_pc += size
        wave.steps += 1
        if wave.steps > steps:
            raise Fault(f"wave {wave.index} hangs")
        if name == "endpgm":
            wave.in_flight.wait(vmcnt=0, lgkmcnt=0)
        if name in ("barrier", "endpgm"):
            wave.barriers += 1
            return name == "barrier"
        try:
            if modifiers.keys() - KNOWN_MODIFIERS:
                raise Unsupported
            look_up(UNITS, unit)(wave, name, operands, modifiers)
        except (Unsupported, Fault) as error:
            where = f"{wave.pc:#x}: {unit}_{name} {', '.join(operands)}"
            raise type(error)(f"{where} {error}") from None
