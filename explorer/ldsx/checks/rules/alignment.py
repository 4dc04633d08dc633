"""`misaligned`: an address that breaks the alignment that its op promises."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks import wording
from ldsx.checks.problems import Problem
from ldsx.ir.memory_ops import meaning_of
from ldsx.syntax.types import MemRef, Pointer, alignment_of
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import service_of
from ldsx.trace.events import Access
from ldsx.trace.sites import Site


def check_alignment(analysis: Analysis) -> Iterator[Problem]:
    yield from _false_assumptions(analysis)
    base_reported = False
    for op, site in analysis.sites.items():
        stated = op.integer("alignment")
        promise = stated or _implied(analysis, site)
        if not 1 < promise <= 1 << 32:
            continue
        for access in analysis.accesses[op]:
            base, buffer = analysis.base_of(access.buffer), access.buffer
            # A promise covers a vector's start, and an argument's address is unknown.
            if access.part or (buffer and buffer.kind == "argument"):
                continue
            footprint = access.footprint if access.proves_address else None
            inside = footprint.address_bits % promise if footprint else 0
            if buffer and buffer.kind == "dynamic" and base and base % promise and not inside:
                if not (stated and footprint):
                    if not base_reported:
                        yield _unaligned_base(access, base, promise)
                    base_reported = True
                    break
            if footprint and (inside or (base or 0) % promise):
                if problem := _broken(analysis, access, base or 0, promise, bool(stated)):
                    yield problem
                    break


def _false_assumptions(analysis: Analysis) -> Iterator[Problem]:
    for op, promises in analysis.trace.promises.items():
        for promise in sorted(promises, key=lambda each: each.offset):
            base, alignment = analysis.base_of(promise.buffer), promise.alignment
            if base is not None and (start := base + promise.offset) % alignment:
                message = f"this promises {alignment}-byte alignment, but it starts at byte {start}"
                yield Problem("misaligned", op, message, buffer=promise.buffer, amount=alignment)
                break


def _implied(analysis: Analysis, site: Site) -> int:
    """The alignment that LLVM assumes where an op states none."""
    op, meaning = site.op, meaning_of(site.op)
    if site.kind == "transfer":
        return 1
    if site.kind == "atomic" or service_of(op, site.kind).transposing:
        return site.width if site.width in (2, 4, 8, 16) else 1
    types = analysis.kernel.body.aliases.types(op)
    if meaning in ("llvm.load", "llvm.store") and types:
        moved = types[-1 if site.kind == "load" else 0]
        return alignment_of(moved.pointee or moved if isinstance(moved, Pointer) else moved)
    return next((alignment_of(type) for type in types if isinstance(type, MemRef)), 1)


def _unaligned_base(access: Access, base: int, promise: int) -> Problem:
    assert access.buffer
    message = (
        f"dynamic LDS starts at byte {base}, right after the static buffers, so its "
        f"{promise}-byte accesses are not aligned"
    )
    related = ((access.op, f"this access assumes {promise}-byte alignment"),)
    return Problem(
        "misaligned", access.buffer.place, message, related, "warning", None, access.buffer, promise
    )


def _broken(
    analysis: Analysis, access: Access, base: int, promise: int, stated: bool
) -> Problem | None:
    footprint = access.footprint
    assert footprint
    wrong = (footprint.offsets + base) % promise != 0
    if not wrong.any():
        return None
    threads, offset = footprint.threads[wrong], int(footprint.offsets[wrong][0])
    message = (
        f"this {'promises' if stated else 'assumes'} {promise}-byte alignment, but "
        f"{wording.threads_phrase(threads)} {'breaks' if len(threads) == 1 else 'break'} it"
        f"{wording.iteration_phrase(access.iteration)}: thread {threads[0]} starts at byte "
        f"{base + offset}, which is {(base + offset) % promise} past a multiple of {promise}"
    )
    witness = wording.witness(analysis, access, threads[:1], offset, offset + footprint.width)
    return Problem(
        "misaligned", access.op, message, (), None, witness, access.buffer, promise, access.buffer
    )
