"""Gives a step's buffers and arguments the names that they have in the source."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice

from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.maps import KernelMap, MappedBuffer
from ldsx.steps.step import Step, has_known_chip
from ldsx.syntax.escapes import escape
from ldsx.syntax.ops import Op

_ATTRIBUTION = re.compile(r"__wg_.*(_\d+)")


def source_buffers(step: Step) -> dict[Buffer, Buffer]:
    """For each buffer of the step's kernel, the one of step 0's that it came from."""
    steps = step.steps
    kernel, source = step.kernel, steps.step(0).kernel
    if not (kernel and source):
        return {}
    if step.kind in ("llvm", "llvm-pass"):
        earlier = map(steps.step, range(min([step.index, *steps.llvm_range[:1]]) - 1, -1, -1))
        last = next(each for each in earlier if each.kernel)
        by_name = {buffer.name: old for buffer, old in source_buffers(last).items()}
        return {buffer: by_name[buffer.name] for buffer in kernel.buffers if buffer.name in by_name}
    found = {}
    for buffer in kernel.buffers:
        alike = [old for old in source.buffers if old.kind == buffer.kind]
        same = [old for old in alike if not old.value and escape(old.name) == escape(buffer.name)]
        if not same and not buffer.op.regions and len(alike) > 1:
            takers = (each.op for each in kernel.body.addressed.get(buffer.name, ()))
            places = [kernel.tree.line(op) for op in (buffer.op, *islice(takers, 1))]
            lines = {line for place in places for line in steps.follow(step.index, place, 0)}
            same = [
                old for old in alike if not old.op.regions and source.tree.line(old.op) in lines
            ]
        if not same and (numbered := _ATTRIBUTION.fullmatch(buffer.symbol)):
            own = (old for old in alike if old.value or _ATTRIBUTION.fullmatch(old.symbol))
            same = [old for old in own if old.symbol.endswith(numbered[1])]
        elif (not same and len(alike) == 1) or buffer.kind == "dynamic":
            same = same or alike
        if same:
            found[buffer] = same[0]
    return found


def with_source_names(kernel_map: KernelMap, step: Step) -> KernelMap:
    sources = {buffer.name: old for buffer, old in source_buffers(step).items()}

    def name(current: str) -> str:
        return sources[current].name if current in sources else current

    def renamed(buffers: tuple[MappedBuffer, ...]) -> tuple[MappedBuffer, ...]:
        return tuple(
            replace(b, name=name(b.name), label=sources[b.name].label) if b.name in sources else b
            for b in buffers
        )

    dynamic = kernel_map.dynamic
    return replace(
        kernel_map,
        buffers=renamed(kernel_map.buffers),
        private=renamed(kernel_map.private),
        arguments=renamed(kernel_map.arguments),
        dynamic=dynamic and replace(dynamic, names=tuple(map(name, dynamic.names))),
        views=tuple(replace(view, buffer=name(view.buffer)) for view in kernel_map.views),
        accesses=tuple(
            replace(a, buffers=tuple(map(name, a.buffers))) for a in kernel_map.accesses
        ),
    )


def findings_in_source_names(step: Step, document: Document) -> tuple[Finding, ...]:
    """A step's findings, with the followed kernel's buffers under their source names."""
    from ldsx.checks.report import check_kernel

    checks = []
    for kernel in (
        k for k in document.kernels if has_known_chip(k) and step.steps.follows(step, k)
    ):
        check = document.check_alone(kernel, every_value=False)
        if check.findings and check.verdict.checked and step.kernel and kernel.op is step.kernel.op:
            labels = {buffer: old.label for buffer, old in source_buffers(step).items()}
            reworded = check_kernel(document.analysis(kernel), labels=labels)
            check = replace(check, findings=reworded.findings)
        checks.append(check)
    return document.judge().report(checks).findings


def outlined_parameters(step: Step, source: Kernel) -> tuple[Parameter, ...]:
    """The parameters of a `gpu.launch` that `step` outlined, named after the values passed."""
    kernel, cut = step.kernel, step.steps.step(0).kernel
    assert kernel and cut and source.host
    tree, launch = kernel.tree, kernel.launches[0].op
    around = tree.ops_at(tree.offset(launch))
    host = next(op for op in around if op.is_function)
    names = dict(zip(host.arguments(), source.host.op.arguments(), strict=False))
    passed = [variable.name for variable in kernel.launches[0].passed]
    for op in host.walk():
        if tree.offset(op) >= tree.offset(launch) or set(passed).isdisjoint(_defined_by(op)):
            continue
        lines = step.steps.follow(step.index, tree.line(op), 0)
        for old in cut.tree.walk():
            if old.name == op.name and cut.tree.line(old) in lines:
                names.update(zip(_defined_by(op), _defined_by(old), strict=False))
    return tuple(
        replace(parameter, name=names.get(value, value)[1:])
        for parameter, value in zip(kernel.parameters, passed, strict=True)
    )


def _defined_by(op: Op) -> tuple[str, ...]:
    return (*op.results, *op.arguments())
