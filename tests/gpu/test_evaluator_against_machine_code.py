"""The lane evaluator's addresses, against those that the compiled code really uses."""

import struct

import numpy as np
import pytest

from ldsx.gpu import compile_kernel
from ldsx.trace.events import Access, Barrier
from tests.gpu import interpreter
from tests.gpu.random_kernels import RandomKernel
from tests.gpu.support import kernel_file, version
from tests.support import llvm_tool

SEEDS = range(30)
KINDS = {"read": "load", "write": "store", "transfer": "transfer"}


def evaluated(document, kernel):
    """Each (barriers passed, kind, thread, byte) that ldsx predicts."""
    analysis = document.analysis(kernel)
    touched, barriers = set(), 0
    for event in analysis.trace.events:
        barriers += isinstance(event, Barrier)
        if isinstance(event, Access) and (footprint := event.footprint):
            addresses = analysis.base_of(footprint.buffer) + footprint.offsets
            touched |= {
                (barriers, event.kind, thread, byte)
                for thread, start in zip(
                    footprint.threads.tolist(), addresses.tolist(), strict=True
                )
                for byte in range(start, start + footprint.width)
            }
    return touched


def executed(document, kernel, scalars):
    """The same from the machine code, for a kernel of static memrefs and then `scalars`."""
    llvm_tool("llvm-objdump")
    values, arrays = [], []
    for parameter in kernel.parameters[: len(kernel.parameters) - len(scalars)]:
        arrays.append(array := np.zeros(parameter.type.shape, "u4"))
        strides = (stride // 4 for stride in array.strides)
        descriptor = (array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides)
        values += [struct.pack("<q", field) for field in descriptor]
    loaded, trace = interpreter.LoadedObject(compile_kernel(document, kernel)[0]), []
    interpreter.launch(
        *(loaded, kernel.name, (1, 1, 1), kernel.block, kernel.dynamic_bytes),
        *([*values, *scalars], [(array.ctypes.data, array.nbytes) for array in arrays], trace),
    )
    return {
        (access.barriers, KINDS[access.kind], 64 * access.wave + access.lane, byte)
        for access in trace
        for byte in range(access.address, access.address + access.size)
    }


def assert_same(predicted, real):
    assert real
    assert (sorted(predicted - real)[:4], sorted(real - predicted)[:4]) == ([], [])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels(seed):
    made = RandomKernel(seed)
    both = version(made.text, dynamic=made.dynamic_bytes, values=(("n", made.n),))
    assert_same(evaluated(*both), executed(*both, [struct.pack("<i", made.n)]))


@pytest.mark.parametrize("name", ["static_and_dynamic", "buffer_load", "wide_load", "matmul"])
def test_direct_loads_and_tiles(name):
    both = version(kernel_file(name))
    assert_same(evaluated(*both), executed(*both, []))
