"""Tracing one workgroup of a kernel."""

from __future__ import annotations

import zlib

import numpy as np

from ldsx.base.cancel import CancelToken
from ldsx.ir.instr import BasicBlock, Instr
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout
from ldsx.syntax.types import CONSTANT, Pointer, Scalar, Struct, Type
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Trace
from ldsx.trace.implied_waits import with_implied_waits
from ldsx.trace.machine import ACCESS_WORK, CappedError, Machine, Observer
from ldsx.trace.scenario import Scenario
from ldsx.trace.semantics import ids, memrefs
from ldsx.trace.slicing import Slice
from ldsx.trace.tensors import frame
from ldsx.trace.values import ZERO, Aggregate, Real, Remote, Unknown, Value

WORK_CAP = 400_000
"""The ops that one kernel may execute, beyond a few passes over its own text."""


def trace_kernel(
    kernel: Kernel,
    scenario: Scenario,
    token: CancelToken,
    layout: Layout,
    part: Slice,
    observer: Observer | None = None,
    cap: int = WORK_CAP,
) -> Trace:
    """Run a part of the kernel. The ops that it watches are shown to the `observer`."""
    machine = Machine(kernel, scenario, token, layout, part)
    machine.observer, trace = observer, machine.trace
    machine.cap = cap + 4 * ACCESS_WORK * len(machine.slice.instrs)
    try:
        with np.errstate(all="ignore"):
            bind_arguments(machine, kernel)
            run_region(machine, kernel.body.root.regions[0])
    except (CappedError, RecursionError):
        trace.capped = True
    if trace.steering or trace.capped:  # other values may reach what these did not
        skipped = machine.slice.may_access - machine.prepared
        for instr in sorted(skipped, key=lambda each: kernel.tree.offset(each.op)):
            trace.sites[instr] = instr.row.kind or "load"
    machine.halt()
    arguments = (kernel.host or kernel.body).root.arguments()
    idle = {each.name[1:] for each in arguments if each not in machine.slice.needed}
    trace.is_one_of_many |= any(each.name not in idle for each in trace.samples)
    if not kernel.is_machine_code:
        trace.events = list(with_implied_waits(trace.events, kernel))
    frame(trace, kernel)
    return trace


def bind_arguments(machine: Machine, kernel: Kernel) -> None:
    function = kernel.host or kernel.body
    declared = {each.name: each.type for each in function.signature.parameters}
    for variable in function.root.arguments():
        if variable.name in declared:
            machine.env[variable] = _argument(machine, variable.name[1:], declared[variable.name])
    if kernel.host:
        _run_host(machine, kernel.host.root, kernel.body.root)
        ids.bind_launch_ids(machine, kernel.body.root)
    memrefs.bind_attributions(machine, kernel.body)


def _argument(machine: Machine, name: str, type: Type) -> Value:
    if isinstance(type, Scalar) and type.is_integer and type.bits <= 64:
        return machine.sample(name, bits=type.bits)
    if isinstance(type, Scalar) and not type.is_integer:
        return Real(np.float64(zlib.crc32(name.encode())) + 0.5, stands_in=True)
    if isinstance(type, Struct):
        fields = (
            (n, each) for n, each in enumerate(type.fields) if isinstance(each, Scalar | Pointer)
        )
        return Aggregate({(n,): _argument(machine, f"{name}.{n}", each) for n, each in fields})
    if isinstance(type, Pointer):
        return Remote(ZERO, name if type.space == CONSTANT else None)  # where clang passes structs
    return Unknown(f"the argument %{name}")


def _run_host(machine: Machine, scope: Instr, launch: Instr) -> None:
    """Compute the host's values that a `gpu.launch` body can see."""
    around: Instr | None = launch
    while around and around.parent is not scope:
        around = around.parent
    for block in (block for region in scope.regions for block in region):
        is_last = around in block.instrs
        before = block.instrs[: block.instrs.index(around)] if around and is_last else block.instrs
        harmless = [each for each in before if each.row.effect in ("pure", "inert")]
        machine.run_block(BasicBlock((), harmless))
        if around and is_last:
            if around.row.opcode == "loop":
                for index in around.arguments()[:1]:
                    machine.env[index] = machine.sample(index.name[1:], 0)
            if around is not launch:
                _run_host(machine, around, launch)
            return
