"""The Python half of kfd.c: executes the packets that the real runtime puts in a queue.

The user's kernels go to the interpreter, with the grid, the LDS size and the argument segment that
the runtime gave them. The runtime's own copies and fills are done directly.
"""

import ctypes
import functools
import mmap
import resource
import struct
import sys

from . import device

KERNEL_DISPATCH = 2
# hsa_kernel_dispatch_packet_t: header, workgroup, grid in threads, LDS, kernel, arguments.
PACKET = struct.Struct("<H2x3H2x3I4xIQQ")
FENCE_SCOPES = ("none", "agent", "system")

allocations = {}
images = []
kernels = {}


def allocated(address, size):
    allocations[address] = size


def reading(image, size):
    images.append(ctypes.string_at(image, size))


def found(descriptor, name, length):
    """The runtime asks for a kernel's address just after it has read its code object."""
    kernels[descriptor] = images[-1], ctypes.string_at(name, length).decode().removesuffix(".kd")


def execute(packet):
    """True if the kernel faulted."""
    header, *sizes, lds, descriptor, kernarg = PACKET.unpack(ctypes.string_at(packet, PACKET.size))
    block, threads = sizes[:3], sizes[3:]
    if header & 0xFF != KERNEL_DISPATCH:
        device.log(f"barrier {FENCE_SCOPES[header >> 9 & 3]} {FENCE_SCOPES[header >> 11 & 3]}")
        return False
    image, name = kernels.get(descriptor, (None, None))
    words = (ctypes.c_uint64 * 10).from_address(kernarg)
    if name is None:
        blit_of_rocr(words, threads[0])
    elif name.startswith("__amd_rocclr_"):
        blit_of_hip(name, words, has_offsets=len(load(image).explicit_sizes(name)) > 7)
    else:
        grid = [total // size for total, size in zip(threads, block, strict=True)]
        device.log(f"launch {name} grid={grid} block={block} lds={lds}")
        return not interpret(image, name, grid, block, lds, kernarg)
    return False


def interpret(image, name, grid, block, lds_bytes, kernarg):
    from tests.gpu import interpreter

    try:
        interpreter.run_dispatch(
            load(image), name, grid, block, lds_bytes, kernarg, list(allocations.items())
        )
    except interpreter.Fault as fault:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        print(f"Memory access fault: {fault}", file=sys.stderr)
        return False
    return True


@functools.cache
def load(image):
    from tests.gpu import interpreter

    return interpreter.LoadedObject(image)


def blit_of_rocr(words, threads):
    """ROCr's kernels have no names. Only a fill has its thread count in its fourth word."""
    if words[3] >> 32 == threads:
        fill(words[0], words[2], struct.pack("<I", words[3] & 0xFFFFFFFF))
    else:
        source, to = words[:2]
        end = words[4] if (source ^ to) & 3 else words[8]  # a misaligned copy has fewer phases
        ctypes.memmove(to, source, end - source)


def blit_of_hip(name, words, has_offsets):
    """HIP 6.1 passes offsets, and a pointer for each element size, of which one is set."""
    if name == "__amd_rocclr_copyBuffer":
        source_offset, offset, size = words[2:5] if has_offsets else (0, 0, words[2])
        ctypes.memmove(words[1] + offset, words[0] + source_offset, size)
    elif name == "__amd_rocclr_fillBufferAligned":
        if has_offsets:
            element, base = next((1 << k, at) for k, at in enumerate(words[:5]) if at)
            start, pattern, count, end = base + element * words[7], words[5], words[6], words[8]
        else:
            start, pattern, count, end = words[:4]
            element = count >> 32
        device.log("flush")
        fill(start, end, ctypes.string_at(pattern, (count & 0xFFFFFFFF) * element))
    else:
        raise NotImplementedError(name)


def fill(start, end, pattern):
    size = end - start
    if any(pattern) or start % mmap.PAGESIZE or size % mmap.PAGESIZE:
        ctypes.memmove(start, pattern * (size // len(pattern)), size)
    else:  # dropping the pages is far quicker than writing them
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
