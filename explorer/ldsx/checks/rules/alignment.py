"""`misaligned`: an address that breaks the alignment that its op promises."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.witnesses import witness
from ldsx.checks.wording import (
    Threads,
    iteration_phrase,
)
from ldsx.ir.payloads import Assembly, MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access

_WIDEST_INSTRUCTION = 16


class FalseAssumption(Fact):
    code = "misaligned"
    alignment: int
    start: int

    def words(self) -> str:
        return f"this promises {self.alignment}-byte alignment, but it starts at byte {self.start}"


class UnalignedBase(Fact):
    code = "misaligned"
    alignment: int
    base: int
    access: Op

    def words(self) -> str:
        return (
            f"dynamic LDS starts at byte {self.base}, right after the static buffers, so its "
            f"{self.alignment}-byte accesses are not aligned"
        )

    def notes(self) -> Iterable[Note]:
        yield self.access, f"this access assumes {self.alignment}-byte alignment"


class LooseBuffer(Fact):
    code = "misaligned"
    alignment: int
    buffer: Buffer
    other: Buffer

    def words(self) -> str:
        return (
            f"this needs {self.alignment}-byte alignment, but {self.buffer.label} is only aligned "
            f"to {self.buffer.align}, and ptxas may put it right after {self.other.label}"
        )

    def notes(self) -> Iterable[Note]:
        yield self.buffer.place, f"align {self.buffer.label} to {self.alignment} bytes here"


class BrokenPromise(Fact):
    code = "misaligned"
    alignment: int
    stated: bool
    threads: Threads
    address: int
    iteration: tuple[int, ...]

    def words(self) -> str:
        threads, alignment = self.threads, self.alignment
        return (
            f"this {'promises' if self.stated else 'assumes'} {alignment}-byte alignment, but "
            f"{threads} {'breaks' if threads.number == 1 else 'break'} it"
            f"{iteration_phrase(self.iteration)}: thread {threads.first} starts at byte "
            f"{self.address}, which is {self.address % alignment} past a multiple of {alignment}"
        )


def check_alignment(analysis: Analysis) -> Iterator[Problem]:
    yield from check_promises(analysis)
    base_reported, placed = False, set[Buffer]()
    for op, site in analysis.sites.items():
        how, accesses = site.instr.payload_if(MemoryAccess), analysis.accesses[op]
        stated, promise = how and how.alignment, 1
        for access in accesses:
            if not how or access is accesses[0]:
                width = access.footprint.width if access.footprint else 0
                promise = alignment_of(analysis, access, width)
            if how and promise < 2:
                break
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
            if buffer and buffer not in placed and (other := _shifter(analysis, buffer, promise)):
                placed.add(buffer)
                fact = LooseBuffer(promise, buffer, other)
                yield Problem(fact, op, "warning", buffer=buffer, amount=promise)


def alignment_of(analysis: Analysis, access: Access, width: int) -> int:
    """What an access of so many bytes promises or needs."""
    if how := access.instr.payload_if(MemoryAccess):
        promise = how.alignment or how.assumed_alignment
        if "global_smem" in analysis.kernel.body.addressed:
            # Triton states a whole vector's size, even where its own padding breaks that. The back
            # end splits such a vector, and no instruction needs more.
            return min(promise, _WIDEST_INSTRUCTION)
        return promise if 0 < promise <= 1 << 32 else 1
    if analysis.kernel.target.is_amd or not access.instr.payload_if(Assembly):
        return 1
    # Each PTX instruction needs its own width. A bulk copy needs 16 bytes, and a bulk store 8.
    most = _WIDEST_INSTRUCTION if access.transfer or width <= _WIDEST_INSTRUCTION else 8
    return min(width & -width, most) or 1


def _shifter(analysis: Analysis, buffer: Buffer, promise: int) -> Buffer | None:
    """A buffer that would misalign this one if ptxas, which picks the order, put it first."""
    if analysis.kernel.target.is_amd or buffer.kind != "static":
        return None
    if not buffer.declared_align or buffer.declared_align >= promise:
        return None
    others = (each for each in analysis.layout.offsets if each.kind == "static")
    ends = ((each, -(-(each.size or 0) // buffer.align) * buffer.align) for each in others)
    return next((each for each, end in ends if each is not buffer and end % promise), None)


def check_promises(analysis: Analysis) -> Iterator[Problem]:
    for op, promises in analysis.trace.promises.items():
        for promise in sorted(promises, key=lambda each: each.offset):
            base, alignment = analysis.base_of(promise.buffer), promise.alignment
            if base is not None and (start := base + promise.offset) % alignment:
                fact = FalseAssumption(alignment, start)
                yield Problem(fact, op, buffer=promise.buffer, amount=alignment)
                break


def _unaligned_base(access: Access, base: int, promise: int) -> Problem:
    assert access.buffer
    fact = UnalignedBase(promise, base, access.op)
    return Problem(fact, access.buffer.place, "warning", buffer=access.buffer, amount=promise)


def _broken(
    analysis: Analysis, access: Access, base: int, promise: int, stated: bool
) -> Problem | None:
    footprint = access.footprint
    assert footprint
    wrong = (footprint.offsets + base) % promise != 0
    if not wrong.any():
        return None
    threads, offset = footprint.threads[wrong], int(footprint.offsets[wrong][0])
    fact = BrokenPromise(promise, stated, Threads.of(threads), base + offset, access.iteration)
    instance = witness(analysis, access, threads[:1].tolist(), offset, offset + footprint.width)
    return Problem(fact, access.op, None, instance, access.buffer, promise, access.buffer)
