"""Tracing one workgroup of a kernel."""

from __future__ import annotations

import zlib

import numpy as np

from ldsx.ir import flows
from ldsx.ir.memory_ops import is_direct_load
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout
from ldsx.kernels.usage import is_pure
from ldsx.syntax.ops import Block, Op
from ldsx.syntax.types import Pointer, Scalar, Struct
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Trace
from ldsx.trace.machine import ACCESS_WORK, CappedError, Machine, Observer
from ldsx.trace.meanings import ids, memrefs
from ldsx.trace.slicing import Interest, slice_of
from ldsx.trace.values import ZERO, Aggregate, Int, Remote, Unknown, Value

_KERNEL_ARGUMENTS = 4
"""The address space in which clang passes structs."""

WORK_CAP = 400_000
"""The ops that one kernel may execute, beyond a few passes over its own text."""


def trace_kernel(
    kernel: Kernel,
    layout: Layout,
    watched: frozenset[Op] = frozenset(),
    samples: dict[str, int] | None = None,
    cap: int = WORK_CAP,
    observer: Observer | None = None,
) -> Trace:
    """Run the kernel. `watched` ops have their data computed; `samples` replaces stand-ins."""
    bodies = kernel.bodies
    transfers = any(is_direct_load(meaning) for body in bodies for meaning in body.meanings)
    machine = Machine(kernel, layout, Interest(transfers, watched), samples or {})
    machine.observer = observer
    for body in bodies:
        part = slice_of(body, kernel.module, machine.interest, body is kernel.body)
        machine.kept |= part.ops
        machine.trace.sites |= part.sites
    machine.cap = cap + 4 * ACCESS_WORK * len(machine.kept)
    try:
        with np.errstate(all="ignore"):
            _bind_arguments(machine, kernel)
            run_region(machine, kernel.op.regions[0])
    except (CappedError, RecursionError):
        machine.trace.capped = True
    machine.halt()
    return machine.trace


def _bind_arguments(machine: Machine, kernel: Kernel) -> None:
    for parameter in (kernel.host or kernel.body).signature.parameters:
        machine.env[parameter.name] = _argument(machine, parameter.name, parameter.type)
    if kernel.host:
        _run_host(machine, kernel.host.op, kernel.op)
        ids.bind_launch_ids(machine, kernel.op)
    memrefs.bind_attributions(machine, kernel.body)


def _argument(machine: Machine, name: str, spelling: str) -> Value:
    type = machine.aliases.type(spelling)
    if isinstance(type, Scalar) and type.is_integer and type.bits <= 64:
        return machine.sample(name[1:], bits=type.bits)
    if isinstance(type, Scalar) and not type.is_integer:
        return Int(zlib.crc32(name.encode()))  # floats are only compared, and all threads agree
    if isinstance(type, Struct):
        fields = ((n, each) for n, each in enumerate(type.fields) if isinstance(each, Scalar))
        whole = ((n, each.bits) for n, each in fields if each.is_integer and each.bits <= 64)
        return Aggregate({(n,): machine.sample(f"{name[1:]}.{n}", bits=bits) for n, bits in whole})
    if isinstance(type, Pointer):
        return Remote(ZERO, name[1:] if type.space == _KERNEL_ARGUMENTS else None)
    return Unknown(f"the argument {name}")


def _run_host(machine: Machine, scope: Op, launch: Op) -> None:
    """Compute the host's values that a `gpu.launch` body can see."""
    for block in (block for region in scope.regions for block in region):
        around = next((op for op in block.ops if op is launch or launch in op.walk()), None)
        before = block.ops[: block.ops.index(around)] if around else block.ops
        pure = [op for op in before if is_pure(op.name) or op.name == "memref.dim"]
        machine.kept.update(pure)
        machine.run_block(Block(None, (), pure))
        if around and around is not launch:
            if around.name in flows.COUNTED_LOOPS:
                machine.bind(around.arguments()[:1], [machine.sample(around.arguments()[0][1:], 0)])
            _run_host(machine, around, launch)
        if around:
            return
