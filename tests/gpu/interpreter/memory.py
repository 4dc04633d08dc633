"""`ds_*`, `global_*`, `scratch_*` and `buffer_*` instructions. Each reads its operands at once."""

import re

import numpy as np

from .arithmetic import look_up
from .wave import LANES, Fault, LdsAccess, Unsupported

WIDTHS = {
    "byte": 1,
    "ubyte": 1,
    "sbyte": 1,
    "short": 2,
    "ushort": 2,
    "sshort": 2,
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
}


def lds_bytes(wave, kind, lanes, addresses, size):
    """Check and trace an access, and give the index of each byte: a row for each lane."""
    group = wave.group
    addresses = addresses.astype("q") % 2**32
    if (beyond := addresses + size > len(group.lds)).any():
        lane, address = lanes[beyond][0], addresses[beyond][0]
        raise Fault(f"lane {lane} touches bytes {address}..{address + size} of {len(group.lds)}")
    if group.trace is not None:
        group.trace += (
            LdsAccess(group.id, wave.index, wave.barriers, wave.pc, kind, lane, address, size)
            for lane, address in zip(lanes.tolist(), addresses.tolist(), strict=True)
        )
    return addresses[:, None] + np.arange(size)


def execute_ds(wave, name, operands, modifiers):
    lanes, lds = wave.active_lanes(), wave.group.lds
    if name == "bpermute_b32":
        source = (wave.get(operands[1], "u") + int(modifiers.get("offset", 0))) // 4 % 64
        data = np.zeros((64, 4), "u1")
        data[lanes] = wave.get_bytes(operands[2], lanes)
        wave.in_flight.issue("lds", None, wave.filler(operands[0], lanes, data[source[lanes]]))
        return
    found = re.fullmatch(
        r"(read|write|add)(2|2st64)?_[bu](8|16|32|64|96|128)(?:(_d16_hi)|_tr_b(8|16))?", name
    )
    if not found or (found[4] and found[1] != "write") or (found[1] == "add" and found[3] != "32"):
        raise Unsupported
    kind, pair, size = found[1], found[2], int(found[3]) // 8
    if pair:
        step = size * (64 if pair == "2st64" else 1)
        offsets = [int(modifiers.get(f"offset{k}", 0)) * step for k in (0, 1)]
    else:
        offsets = [int(modifiers.get("offset", 0))]
    bases = wave.get(operands[1 if kind == "read" else 0], "u")[lanes]
    where = np.hstack([lds_bytes(wave, kind, lanes, bases + offset, size) for offset in offsets])
    if kind == "read":
        data = np.empty(where.shape, "u1")

        def read():
            data[:] = transposed(lds[where], int(found[5]) // 8) if found[5] else lds[where]

        wave.in_flight.issue("lds", read, wave.filler(operands[0], lanes, data))
        return
    first = 2 if found[4] else 0
    data = np.hstack([wave.get_bytes(text, lanes)[:, first:][:, :size] for text in operands[1:]])
    if kind == "add":
        words, addends = lds[: len(lds) // 4 * 4].view("u4"), data.view("u4")[:, 0]
        wave.in_flight.issue("lds", lambda: np.add.at(words, where[:, 0] // 4, addends))
    else:
        wave.in_flight.issue("lds", lambda: lds.put(where, data))


def transposed(data, element):
    """Each 16 lanes read a matrix of 16 columns, row by row, and each lane gets a column."""
    if len(data) != 64:
        raise Unsupported
    return data.reshape(4, -1, 16, element).transpose(0, 2, 1, 3).reshape(64, -1)


def execute_global(wave, name, operands, modifiers):
    if name.startswith("load_lds_"):
        data, (address, base) = None, operands
    elif name.startswith("load_"):
        data, address, base = operands
    elif name.startswith("store_") or name == "atomic_add":
        address, data, base = operands[-3:]
    else:
        raise Unsupported
    if base == "off":
        addresses = wave.get(address, "U")
    else:
        addresses = wave.get(base, "U") + wave.get(address, "u")
    offset = int(modifiers.get("offset", 0))
    if name == "atomic_add":
        add_atomically(wave, operands[:-3], data, addresses.astype("q") + offset)
    else:
        transfer(wave, name, data, addresses, offset)


def add_atomically(wave, results, data, addresses):
    lanes = wave.active_lanes()
    before = np.empty((len(lanes), 4), "u1")
    for row, (lane, addend) in enumerate(zip(lanes, wave.get(data, "u")[lanes], strict=True)):
        word = wave.group.memory(int(addresses[lane]), 4)
        before[row] = word
        word.view("u4")[:] += np.uint32(addend)
    wave.in_flight.issue(
        "memory", None, wave.filler(results[0], lanes, before) if results else None
    )


def execute_scratch(wave, name, operands, modifiers):
    """Each lane has bytes of its own."""
    loads, lanes = name.startswith("load_"), wave.active_lanes()
    data, vector, scalar = operands if loads else (operands[1], operands[0], operands[2])
    start = sum((wave.get(text, "u") for text in (vector, scalar) if text != "off"), LANES * 0)
    size = look_up(WIDTHS, name.split("_")[-1])
    where = start[lanes].astype("q")[:, None] + int(modifiers.get("offset", 0)) + np.arange(size)
    if (where >= wave.scratch.shape[1]).any():
        raise Fault("the address is beyond the lane's scratch")
    if loads:
        value = wave.scratch[lanes[:, None], where]
        wave.in_flight.issue("memory", None, wave.filler(data, lanes, value))
    else:
        wave.scratch[lanes[:, None], where] = wave.get_bytes(data, lanes)[:, :size]
        wave.in_flight.issue("memory")


def execute_buffer(wave, name, operands, modifiers):
    if name in ("inv", "wbl2", "invl2", "wbinvl1_vol"):  # there are no caches
        wave.in_flight.issue("memory")
        return
    if not name.startswith(("load_", "store_")):
        raise Unsupported
    address, resource, scalar_offset = operands[-3:]
    low, high, records, _ = wave.rows(resource)[:, 0].tolist()
    if high >> 16:  # strided or swizzled
        raise Unsupported
    base = (low | high << 32) + wave.scalar(scalar_offset)
    addresses = base + (wave.get(address, "u") if "offen" in modifiers else LANES * 0)
    data = None if "lds" in modifiers else operands[0]
    transfer(wave, name, data, addresses, int(modifiers.get("offset", 0)), base + records)


def transfer(wave, name, data, addresses, offset, end=None):
    """`data` is a register, or None for a load to LDS. A buffer reads as zeros from `end` on."""
    size, lanes = look_up(WIDTHS, name.split("_")[-1]), wave.active_lanes()
    where = addresses[lanes].astype("q")[:, None] + offset + np.arange(size)
    unit = min(size, 4)
    inside = where - np.arange(size) % unit + unit <= (2**63 - 1 if end is None else end)
    if name.startswith("store_"):
        wave.group.write(where[inside], wave.get_bytes(data, lanes)[:, :size][inside])
        wave.in_flight.issue("memory")
        return
    value = np.zeros((len(lanes), max(size, 4)), "u1")
    value[:, :size][inside] = wave.group.read(where[inside])
    if name.endswith(("_sbyte", "_sshort")):
        value[value[:, size - 1] >= 0x80, size:] = 0xFF
    if data:
        wave.in_flight.issue("memory", None, wave.filler(data, lanes, value))
    else:
        slots = wave.scalar("m0") + offset + lanes * (4 if size <= 4 else 16)
        destination = lds_bytes(wave, "transfer", lanes, slots, value.shape[1])
        wave.in_flight.issue("memory", lambda: wave.group.lds.put(destination, value))
