"""The Python half of cuda.c. ptxas judges each module, and a launch is logged, not run."""

import ctypes
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass

from . import device

INVALID_PTX = 218


@dataclass
class Function:
    parameter_sizes: list
    registers: int
    dynamic_limit: int = 48 * 1024


def load(answer, image):
    ptx = ctypes.string_at(image).decode()
    command = ["ptxas", "-v", "-arch=sm_90", "--input-as-string", ptx, "-o", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return INVALID_PTX
    return device.give_handle(answer, (ptx, done.stderr))


def find(answer, module, name):
    ptx, remarks = device.handles[module]
    entry = re.search(rf"\.entry {ctypes.string_at(name).decode()}\((.*?)\)", ptx, re.S)
    if not entry:
        return device.NOT_FOUND
    sizes = [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", entry[1])]
    used = int(re.search(r"Used (\d+) registers", remarks)[1])
    return device.give_handle(answer, Function(sizes, used))


def registers(answer, function):
    ctypes.c_int.from_address(answer).value = device.handles[function].registers


def allow_dynamic(function, size):
    device.handles[function].dynamic_limit = size


def launch(function, grid, block, dynamic, parameters):
    """Logs each argument as a number, or as the first bytes of the device memory it points to."""
    if dynamic > device.handles[function].dynamic_limit:
        return device.INVALID_VALUE
    values = device.arguments(parameters, device.handles[function].parameter_sizes)
    numbers = [int.from_bytes(value, "little") for value in values]
    shown = [device.blocks[n][:8].hex() if n in device.blocks else n for n in numbers]
    return device.log(f"launch {json.dumps([grid, block, dynamic, shown])}")
