"""Giving a launch the dynamic size that its kernel needs, if that is one size for every input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ldsx.base.edits import Advice, Edit
from ldsx.base.settings import setting
from ldsx.checks.problems import Problem
from ldsx.fixes import editing
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.safety.premises import exhaustive_runs
from ldsx.fixes.safety.ranges import Ranges
from ldsx.fixes.safety.views import dynamic_end, extent_of, sizes_of, views_over
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.launches import Launch
from ldsx.syntax.ops import VALUE, Op

_USE = rf"{VALUE}(?:#\d+)?"
_THREADS = r"threads\s*(?:\([^)]*\))?\s*in\s*\([^)]*\)(?:\s*:\s*(?:i32|i64|index))?()"


def resize_launch(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    kernel, place = case.kernel, problem.place
    if not isinstance(place, Op):
        return
    launch = next((each for each in kernel.launches if each.op is place), None)
    launched = replace(kernel, launches=(launch,)) if launch else kernel
    passed = zip(kernel.body.root.arguments(), launch.arguments if launch else (), strict=False)
    arguments = {each: number for each, number in passed if number is not None}
    ranges = Ranges(launched, case.structure_of(kernel.body), arguments)
    touched = _touched(launched)
    if not (size := touched or dynamic_end(launched, ranges)):
        yield _described(case, ranges)
        return
    title = f"Give the kernel {size} bytes of dynamic LDS" + ", the most that it may reach" * (
        not touched
    )
    if kernel.options.dynamic is not None:
        why = {
            "option": f"the size comes from {setting('dynamic')} or a comment, not a launch",
            "launch": "it is the third size in the launch's <<<grid, block, bytes>>>",
        }
        source = kernel.options.dynamic_source
        yield Advice(title, why.get(source, f"the size is the producer's {source}"))
        return
    if launch:
        edits = _in_place(case, launch, size) or _with_new_constant(case, launch, size)
    else:
        edits = [editing.replace_in(kernel.tree, place, r'\.shared"?\s*=\s*(\d+)', str(size))]
    if size <= ((launch.dynamic_bytes if launch else kernel.triton_bytes) or 0):
        yield Advice(title, "it already has that many, and needs more only with the values pinned")
    elif all(edits):
        yield Candidate(title, tuple(filter(None, edits)))


def _touched(kernel: Kernel) -> int:
    """The dynamic bytes that any run touches; 0 if one might go further than those tried."""
    most = 0
    for run in exhaustive_runs(kernel):
        for access in (each for own in run.accesses.values() for each in own):
            if not (footprint := access.footprint):
                continue
            if access.buffer is None:
                return 0
            if access.buffer.kind == "dynamic":
                most = max(most, footprint.end)
    return most


def _described(case: Case, ranges: Ranges) -> Advice:
    kernel = case.kernel
    for view in views_over(kernel, None) or ():
        if not extent_of(view, ranges) and (factors := sizes_of(view)):
            start = ranges.interval(view.operands[1], view).only
            offset = f"{view.operands[1] if start is None else start} + " * (start != 0)
            return Advice(
                f"Give the kernel at least {offset}{' * '.join(map(str, factors))} bytes of "
                f"dynamic LDS, for {view.results[0]}",
                "that is no constant, so the host must compute it",
            )
    return Advice(
        "Give the kernel as many bytes of dynamic LDS as it touches",
        f"ldsx cannot show that one size is enough for every input{case.block_hint}",
    )


def _in_place(case: Case, launch: Launch, size: int) -> list[Edit | None]:
    """Change a constant that only this launch uses, unless its name spells its value."""
    value = launch.dynamic
    if not value or len(value.users) != 1 or str(launch.dynamic_bytes) in value.name:
        return []
    if not value.definer or value.definer.row.opcode != "constant" or value.definer.op.generic:
        return []
    op = value.definer.op
    return [editing.replace_in(case.kernel.tree, op, r"constant[\s(]+(\w+)", str(size))]


def _with_new_constant(case: Case, launch: Launch, size: int) -> list[Edit | None]:
    kernel, tree, op = case.kernel, case.kernel.tree, launch.op
    name = case.editor.fresh_name(case.editor.function_around(op), "lds_bytes")
    constant = editing.integer_constant(size, "i32", editing.is_llvm_dialect(kernel, op))
    edits: list[Edit | None] = [editing.insert_before(tree, op, [f"{name} = {constant}"])]
    if op.generic or op.name == "cuf.kernel_launch":
        opening = r'"\s*\(' if op.generic else "<<<"
        sizes = rf"{opening}(?:\s*{_USE}\s*,){{5}}\s*{_USE}"
        if launch.dynamic_value:
            old = editing.whole_name(launch.dynamic_value)
            return [*edits, editing.replace_in(tree, op, rf"{sizes}[^)>]*?,\s*({old})", name)]
        edits.append(editing.replace_in(tree, op, f"{sizes}()", f", {name}"))
        return edits + (_generic_segment(kernel, op) if op.generic else [])
    if launch.dynamic_value:
        return [
            *edits,
            editing.replace_in(tree, op, rf"dynamic_shared_memory_size\s+({_USE})", name),
        ]
    return [*edits, editing.replace_in(tree, op, _THREADS, f" dynamic_shared_memory_size {name}")]


def _generic_segment(kernel: Kernel, op: Op) -> list[Edit | None]:
    """Count the new operand and give its type, where no token or cluster precedes it."""
    segment = r"operandSegmentSizes = array<i32: 0(?:, 1){6}(?:, 0){3}, (0)"
    signature = op.tails[-1] if op.tails else op
    return [
        editing.replace_in(kernel.tree, op, segment, "1"),
        editing.replace_in(kernel.tree, signature, r": \((?:\w+, ){5}\w+()", ", i32"),
    ]
