"""Inserting the barrier or the wait that is missing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.base.edits import Edit, Fix
from ldsx.checks.problems import Problem
from ldsx.fixes.editing import insert_before, is_llvm_dialect, newline_of, replace_in
from ldsx.hardware.counters import pack_waitcnt
from ldsx.ir.memory_ops import direct_load, meaning_of
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Wait

_FENCE = 'fence syncscope("workgroup") {}'
_DEEPEST_PIPELINE = 4
_MOST_TRIED = 16
_COUNT = (
    r"(?:(?:load|vmcnt)\s*\(|(?:load|count|bitfield) = |(?:cnt|mark)(?:\s+|\(i\d+ ))(0x\w+|\d+)"
)


def _intrinsic(name: str, argument: str = "") -> str:
    return f"call void @llvm.{name}({argument})"


def _barrier(kernel: Kernel, op: Op) -> list[str]:
    """A full barrier, at the level of the op that it will precede."""
    if kernel.tree.language == "llvm":
        if not kernel.target.is_amd:
            return [_intrinsic("nvvm.barrier0")]
        return [_FENCE.format("release"), _intrinsic("amdgcn.s.barrier"), _FENCE.format("acquire")]
    used = [name for name in ("nvvm.barrier0", "amdgpu.lds_barrier") if name in kernel.body.names]
    if used or not is_llvm_dialect(kernel, op):
        return [*used, "gpu.barrier"][:1]
    return ["rocdl.barrier" if kernel.target.is_amd else "nvvm.barrier"]


def _counter_wait(kernel: Kernel, op: Op, counter: str) -> str:
    """Waits until no `load`, or no `ds` op, is in flight."""
    if not (kernel.tree.language == "llvm" or is_llvm_dialect(kernel, op)):
        return f"amdgpu.memory_counter_wait {counter}(0)"
    if kernel.target.generation >= 12:
        return _wait(kernel, f"s.wait.{counter}cnt", 0)
    return _wait(
        kernel,
        "s.waitcnt",
        pack_waitcnt(kernel.target, *((0, None) if counter == "load" else (None, 0))),
    )


def _wait(kernel: Kernel, name: str, count: int) -> str:
    if kernel.tree.language == "llvm":
        return _intrinsic(f"amdgcn.{name}", f"{'i32' if name == 's.waitcnt' else 'i16'} {count}")
    return f"rocdl.{name} {count}"


def _inserting(kernel: Kernel, before: Op, lines: list[str], what: str) -> Fix:
    tree = kernel.tree
    edits = [insert_before(tree, before, lines)]
    for symbol, type in re.findall(r"call void (@[\w.]+)\((\w*)", " ".join(lines)):
        if f"declare void {symbol}(" not in tree.text:
            newline = newline_of(tree, 0)
            edits.append(
                Edit(
                    len(tree.text),
                    len(tree.text),
                    f"{newline}declare void {symbol}({type}){newline}",
                )
            )
    return Fix(f"Insert {what} before line {tree.line(before)}", tuple(edits))


def _places_before(kernel: Kernel, op: Op) -> list[Op]:
    """The op and the ops around it in its function, outermost first: the least often run."""
    path = kernel.tree.ops_at(kernel.tree.offset(op))
    bodies = [i for i, each in enumerate(path) if each.is_function or each.name == "gpu.launch"]
    return path[bodies[-1] + 1 :] if bodies else path


def add_barrier(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    kernel = analysis.kernel
    if not isinstance(problem.place, Op):
        return
    places = _places_before(kernel, problem.place)
    # In a CFG the access may sit in a block that only some threads run: try earlier branches.
    if problem.place in kernel.body.op_set:
        earlier = kernel.body.ops[: kernel.body.ops.index(problem.place)]
        places += [op for op in earlier if op.name.endswith((".br", ".cond_br"))][:-5:-1]
    for place in places:
        yield _inserting(kernel, place, _barrier(kernel, place), "a barrier")


def add_load_wait(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    kernel, (load, _) = analysis.kernel, problem.related[0]
    if not (isinstance(load, Op) and isinstance(problem.place, Op)):
        return
    yield from _tighter_wait(analysis, problem.barrier or problem.place)
    form = direct_load(load, kernel.body.aliases)
    waits = []
    if form and form.asynchronous and "rocdl.asyncmark" in kernel.body.meanings:
        # The loosest wait that is enough keeps the pipeline going.
        waits += [_wait(kernel, "wait.asyncmark", n) for n in reversed(range(_DEEPEST_PIPELINE))]
    per_lane = form and form.per_lane
    waits.append(
        _wait(kernel, "s.wait.asynccnt", 0) if per_lane else _counter_wait(kernel, load, "load")
    )
    for wait in waits if problem.barrier else ():
        assert problem.barrier
        yield _inserting(kernel, _with_its_fence(kernel, problem.barrier), [wait], f"'{wait}'")
    for place in _places_before(kernel, problem.place):
        for wait in waits:
            yield _inserting(kernel, place, [wait], f"'{wait}'")
        for wait in waits:
            yield _inserting(
                kernel, place, [wait, *_barrier(kernel, place)], f"'{wait}' and a barrier"
            )


def _tighter_wait(analysis: Analysis, before: Op) -> Iterator[Fix]:
    """Lower the count of the last wait before an op, by as little as will do."""
    kernel = analysis.kernel
    waits = {
        e.op: e
        for e in analysis.trace.events
        if isinstance(e, Wait) and (e.memory or e.copies or e.groups)
    }
    earlier = [op for op in waits if kernel.tree.offset(op) < kernel.tree.offset(before)]
    if not earlier:
        return
    counts = waits[op := max(earlier, key=kernel.tree.offset)]
    for count in reversed(
        range(min(counts.memory or counts.copies or counts.groups or 0, _MOST_TRIED))
    ):
        packed = meaning_of(op).endswith("waitcnt")
        number = pack_waitcnt(kernel.target, count, counts.lds) if packed else count
        if edit := replace_in(kernel.tree, op, _COUNT, str(number)):
            yield Fix(
                f"Tighten the wait on line {kernel.tree.line(op)} to leave {count} in flight",
                (edit,),
            )


def add_store_wait(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    if isinstance(barrier := problem.place, Op):
        wait = _counter_wait(analysis.kernel, barrier, "ds")
        yield _inserting(analysis.kernel, barrier, [wait], f"'{wait}'")


def _with_its_fence(kernel: Kernel, barrier: Op) -> Op:
    """The release fence that opens a barrier, or else the barrier."""
    ops = kernel.body.ops
    before = ops[ops.index(barrier) - 1] if barrier in kernel.body.op_set else barrier
    return before if before.name == "llvm.fence" else barrier
