"""`ds_*`, `global_*` and `buffer_*` instructions."""

import re

from .arithmetic import look_up
from .wave import LANES, Fault, LdsAccess, Unsupported

WIDTHS = {
    "byte": 1,
    "ubyte": 1,
    "short": 2,
    "ushort": 2,
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
}


def touch_lds(wave, kind, lane, address, size):
    """Check and trace one lane's access, and give its slice of LDS."""
    group = wave.group
    if address + size > len(group.lds):
        raise Fault(f"lane {lane} touches bytes {address}..{address + size} of {len(group.lds)}")
    if group.trace is not None:
        group.trace.append(
            LdsAccess(group.id, wave.index, wave.barriers, wave.pc, kind, lane, address, size)
        )
    return slice(address, address + size)


def execute_ds(wave, name, operands, modifiers):
    found = re.fullmatch(r"(read|write)(2|2st64)?_[bu](8|16|32|64|96|128)", name)
    if not found:
        raise Unsupported
    kind, pair, size = found[1], found[2], int(found[3]) // 8
    if pair:
        step = size * (64 if pair == "2st64" else 1)
        offsets = [int(modifiers.get(f"offset{k}", 0)) * step for k in (0, 1)]
    else:
        offsets = [int(modifiers.get("offset", 0))]
    bases = wave.get(operands[1 if kind == "read" else 0], "u").tolist()
    for lane in wave.active_lanes():
        for k, offset in enumerate(offsets):
            where = touch_lds(wave, kind, lane, (bases[lane] + offset) % 2**32, size)
            if kind == "read":
                wave.put_bytes(operands[0], lane, bytes(wave.group.lds[where]), k * size // 4)
            else:
                wave.group.lds[where] = wave.get_bytes(operands[1 + k], lane)[:size]


def execute_global(wave, name, operands, modifiers):
    if name.startswith("load_lds_"):
        data, (address, base) = None, operands
    elif name.startswith("load_"):
        data, address, base = operands
    elif name.startswith("store_"):
        address, data, base = operands
    else:
        raise Unsupported
    if base == "off":
        addresses = wave.get(address, "U")
    else:
        addresses = wave.get(base, "U") + wave.get(address, "u")
    transfer(wave, name, data, addresses, int(modifiers.get("offset", 0)))


def execute_buffer(wave, name, operands, modifiers):
    if name in ("inv", "wbl2"):  # there are no caches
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
    size, owed = look_up(WIDTHS, name.split("_")[-1]), []
    unit = min(size, 4)
    for lane in wave.active_lanes():
        address = int(addresses[lane]) + offset
        inside = size if end is None else max(0, min(size, end - address)) // unit * unit
        if name.startswith("store_"):
            wave.group.write(address, wave.get_bytes(data, lane)[:inside])
            continue
        value = wave.group.read(address, inside).ljust(max(size, 4), b"\0")
        if data:
            wave.put_bytes(data, lane, value)
        else:
            destination = wave.scalar("m0") + offset + lane * (4 if size <= 4 else 16)
            owed.append((touch_lds(wave, "transfer", lane, destination, len(value)), value))
    wave.in_flight.append(owed)
