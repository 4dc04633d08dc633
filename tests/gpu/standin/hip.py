"""The Python half of hip.c. Each function returns a hipError_t, or None."""

import ctypes
import math
import struct
import sys

from tests.gpu import interpreter

from . import device

faults = []


def synchronize():
    return device.ILLEGAL_ADDRESS if faults else None


def load(answer, image, chip):
    if ctypes.string_at(image, 4) != b"\x7fELF":
        return device.INVALID_IMAGE
    # As in HIP, the size of the image comes from its section table, which is last.
    table, entry_size, entries = struct.unpack_from("<40xQ10xHH", ctypes.string_at(image, 64))
    try:
        loaded = interpreter.LoadedObject(ctypes.string_at(image, table + entry_size * entries))
    except ValueError:
        return device.INVALID_IMAGE
    fits = loaded.chip == chip or chip in interpreter.CHIPS_OF.get(loaded.chip, ())
    return device.give_handle(answer, loaded) if fits else device.WRONG_CHIP


def find(answer, module, name):
    loaded, name = device.handles[module], ctypes.string_at(name).decode()
    return (
        device.give_handle(answer, (loaded, name)) if name in loaded.kernels else device.NOT_FOUND
    )


def launch(function, grid, block, dynamic, parameters, lds_limit):
    loaded, name = device.handles[function]
    kernel = loaded.kernels[name]
    if 0 in grid + block or math.prod(block) > 1024 or dynamic > lds_limit:
        return device.INVALID_VALUE
    if math.prod(block) > kernel[".max_flat_workgroup_size"]:
        return device.LAUNCH_FAILURE
    device.log(f"launch {function}")
    values = device.arguments(parameters, loaded.explicit_sizes(name))
    try:
        if dynamic + kernel[".group_segment_fixed_size"] > lds_limit:  # HIP's call accepts this
            raise interpreter.Fault("static + dynamic LDS is over the device's limit")
        interpreter.launch(loaded, name, grid, block, dynamic, values, device.allocations())
    except interpreter.Fault as fault:  # launches are asynchronous, so the next wait reports it
        print(fault, file=sys.stderr)
        faults.append(fault)
    return None
