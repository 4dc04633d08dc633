"""Memory and handles for both stand-ins. Each function returns an error code, or None.

If LDSX_STANDIN_LOG names a file, it receives a line for each thing that the device is told to do.
"""

import ctypes
import mmap
import os
from pathlib import Path

INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE, WRONG_CHIP = 1, 2, 200, 209
NOT_FOUND, ILLEGAL_ADDRESS, LAUNCH_FAILURE = 500, 700, 719
CAPACITY = 1 << 30

blocks = {}
handles = [None]


def log(line):
    if path := os.environ.get("LDSX_STANDIN_LOG"):
        with Path(path).open("a") as file:
            print(line, file=file)


def word(address):
    return ctypes.c_uint64.from_address(address)


def give_handle(answer, thing):
    word(answer).value = len(handles)
    handles.append(thing)


def allocations():
    return [(address, len(block)) for address, block in blocks.items()]


def holds(address, size):
    return any(0 <= address - start <= length - size for start, length in allocations())


def arguments(parameters, sizes):
    """The bytes behind a launch's array of pointers."""
    return [ctypes.string_at(word(parameters + 8 * k).value, size) for k, size in enumerate(sizes)]


def allocate(answer, size):
    if size + sum(map(len, blocks.values())) > CAPACITY:
        return OUT_OF_MEMORY
    block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    address = word(answer).value = ctypes.addressof(ctypes.c_char.from_buffer(block))
    blocks[address] = block
    return None


def upload(address, host, size):
    return _copy(address, host, size) if holds(address, size) else INVALID_VALUE


def download(host, address, size):
    return _copy(host, address, size) if holds(address, size) else INVALID_VALUE


def zero(address, byte, size):
    """Only whole allocations, whose pages are dropped: far quicker than writing them."""
    if byte or len(blocks.get(address, b"")) != size:
        return INVALID_VALUE
    log("flush")
    return blocks[address].madvise(mmap.MADV_DONTNEED)


def _copy(to, source, size):
    ctypes.memmove(to, source, size)
