"""Checking a kernel's machine code beside its IR, so that one report has the findings of both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.findings import Coverage, Finding, Report, verdict_of
from ldsx.base.origins import Origin
from ldsx.checks.grouping import source_line
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build
from ldsx.session.settings import Settings
from ldsx.session.stepping import open_lowering
from ldsx.steps.machine_findings import machine_document, machine_kernel, machine_report
from ldsx.syntax.ops import Op

_ONLY_TESTED = "its barriers have no fences, so only runs of its machine code show that they hold"


def with_machine_code(
    document: Document, kernel: Kernel, own: Report, build: Build | None, settings: Settings
) -> Report:
    """`own` is the IR's report. The code is the producer's, if it has any, or else is compiled.

    Where the user did not ask for it, what is not followed in the code leaves the IR's verdict be.
    """
    verdict = own.kernels[0]
    if kernel.is_machine_code or kernel.is_broken or not verdict.checked:
        return own
    # What LLVM may do with a bare barrier is settled, where the code that runs is at hand.
    is_final = bool(build and build.needs_machine_check(own))
    sure = tuple(f for f in own.findings if not (is_final and f.code == "unfenced-barrier"))
    try:
        made = _check(document, kernel, replace(own, findings=sure), build, settings)
    except LdsxError as error:
        is_explained = isinstance(error, RejectedError) and own.errors
        why = (f"its machine code could not be made: {error}",) * (not is_explained)
        made = Report(
            (),
            Coverage(),
            (),
            (replace(verdict, verdict="incomplete", reasons=why, checked=False),),
        )
    gaps, is_followed = made.kernels[0].gaps, made.kernels[0].checked
    news = [each for each in made.findings if settings.isa or each.severity != "note"]
    is_settled = is_followed and (verdict.gaps or not gaps) and not any(f.is_fault for f in news)
    found = {(each.code, _source_of(kernel, each)) for each in news}
    open_ = (f for f in own.findings if f in sure or (f.code, _source_of(kernel, f)) not in found)
    findings = _merged(kernel, sure if is_settled else tuple(open_), news, is_followed and not gaps)
    reasons = verdict.gaps + gaps * settings.isa
    word = verdict_of(findings, reasons, verdict.verdict == "proved")
    unasked = f"the verdict on @{kernel.name} is its IR's, as not all its machine code was followed"
    assumptions = (*own.assumptions, *[unasked] * bool(gaps and not settings.isa))
    unproved = (_ONLY_TESTED,) if verdict.verdict == "faulty" else verdict.reasons
    verdict = replace(verdict, verdict=word, reasons=reasons or unproved * (word == "tested"))
    return Report(findings, own.coverage, assumptions, (verdict,))


def _check(
    document: Document, kernel: Kernel, own: Report, build: Build | None, settings: Settings
) -> Report:
    if build and (code := build.machine_code):
        assembly = machine_document(code.text, kernel)
        compiled = machine_kernel(assembly, kernel.name) if assembly else None
        op_at = _ops_by_origin(document, kernel, assembly) if assembly else lambda _: None
        return machine_report(assembly, compiled, own, kernel, op_at)
    with open_lowering(document, kernel, settings) as lowering:
        return lowering.machine_report(own)


def _ops_by_origin(
    document: Document, kernel: Kernel, code: Document
) -> Callable[[int], Op | None]:
    """An instruction and its op have one place in the source. An LDS access is likeliest."""
    sites = document.analysis(kernel).sites
    by_place: dict[object, list[Op]] = {}
    for op in (*sites, *(op for body in kernel.bodies for op in body.ops)):
        for key in _keys(kernel.origin_of(op)):
            by_place.setdefault(key, []).append(op)

    def op_at(line: int) -> Op | None:
        ops = next(filter(None, map(by_place.get, _keys(code.origin_at(line)))), [])
        reads = any(word in code.tree.line_text(line) for word in ("ds_read", "ds_load"))
        alike = (op for op in ops if op in sites and (sites[op].kind == "load") == reads)
        return next(alike, ops[0] if ops else None)

    return op_at


def _keys(origin: Origin | None) -> list[object]:
    """Most exact first. A file goes by its last name, since assembly may give no folder."""
    frames = (origin, *origin.callers) if origin else ()
    places = tuple((e.file.rpartition("/")[2], e.line, e.column) for e in frames)
    return [places, places[0], places[0][:2]] if places else []


def _merged(
    kernel: Kernel, own: tuple[Finding, ...], made: list[Finding], is_whole: bool
) -> tuple[Finding, ...]:
    """Machine code has the true cycles, so if all of it was followed, only its conflicts stand."""
    kept = [each for each in own if each.code != "bank-conflict"]
    guessed: dict[object, list[Finding]] = {}
    for each in (each for each in own if each.code == "bank-conflict"):
        guessed.setdefault(_source_of(kernel, each), []).append(each)
    for finding in made:
        is_conflict = finding.code == "bank-conflict"
        twins = guessed.pop(_source_of(kernel, finding), []) if is_conflict else []
        kept.append(_in_place_of(twins, finding) if twins else finding)
    unmatched = () if is_whole else (each for twins in guessed.values() for each in twins)
    return tuple(dict.fromkeys([*kept, *unmatched]))


def _in_place_of(twins: list[Finding], conflict: Finding) -> Finding:
    """At the op that fixes are found for. To assembly, all static buffers are one."""
    worst = max(twins, key=lambda each: each.lost_cycles or 0)
    names = " and ".join(dict.fromkeys(each.buffer or "LDS" for each in twins))
    message = conflict.message.replace(" static LDS:", f" {names}:")
    return replace(
        worst, message=message, witness=conflict.witness, lost_cycles=conflict.lost_cycles
    )


def _source_of(kernel: Kernel, finding: Finding) -> object:
    tree = kernel.tree
    ops = tree.ops_at(tree.line_start(finding.line) + finding.column - 1)
    line = source_line(kernel, ops[-1]) if ops else None
    is_tensor = bool(kernel.options.tensors)  # assembly knows no other buffer by name
    return (line, finding.buffer if is_tensor else None) if line else finding.line
