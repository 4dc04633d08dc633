"""`not-analysed` for all that was not followed, and the assumptions that a report rests on."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.options import Dim3
from ldsx.base.settings import setting
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.wording import block_phrase, buffer_phrase
from ldsx.ir.dialects import CALLS
from ldsx.ir.payloads import Assembly, Kind
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Barrier, Sample
from ldsx.trace.ordering import may_alias
from ldsx.trace.run import WORK_CAP
from ldsx.trace.sites import Gap
from ldsx.trace.values import Unknown


class Unfollowed(Fact):
    code, is_gap = "not-analysed", True


class NoLayout(Unfollowed):
    cause: str

    def words(self) -> str:
        return self.cause


class Capped(Unfollowed):
    def words(self) -> str:
        return (
            f"the run stopped at ldsx's cap of {WORK_CAP:,} ops, so only the iterations before "
            "that are checked"
        )


class Undecided(Unfollowed):
    kind: Kind
    gap: Gap

    def words(self) -> str:
        return f"this {self.kind} is not checked: {self.gap.words()}"


class DeadCode(Undecided):
    """No value could make it run, so nothing is missed."""

    is_gap = False


class OpaqueOp(Unfollowed):
    name: str
    callee: str | None
    buffers: frozenset[Buffer | None]
    writes: bool
    why: Unknown | None

    def words(self) -> str:
        what = f"@{self.callee}" if self.callee else f"'{self.name}'"
        what = "this indirect call" if self.name in CALLS and not self.callee else what
        names = " and ".join(sorted(set(map(buffer_phrase, self.buffers))))
        effect = f"written or synchronised {names}" if self.writes else "synchronised the waves"
        cause = (
            f"cannot follow {what}, given {self.why.reason}"
            if self.why
            else f"does not know what {what} does"
        )
        return f"ldsx {cause}, so takes it that it may have {effect}"


class UnreadFlags(Unfollowed):
    name: str
    flags: tuple[str, ...]

    def words(self) -> str:
        listed = " and ".join(f"'{flag}'" for flag in self.flags)
        return f"ldsx does not know what {listed} on '{self.name}' changes, and checks it without"


class UnsureBarrier(Unfollowed):
    condition: Unknown

    def words(self) -> str:
        return f"ldsx takes it that this barrier runs, which depends on {self.condition.reason}"


def check_coverage(analysis: Analysis) -> Iterator[Problem]:
    kernel = analysis.kernel
    if cause := analysis.layout.unknown or kernel.abstract:
        yield Problem(NoLayout(cause), kernel.op)
        if not analysis.sites:
            return
    has_lds = bool(analysis.sites or analysis.layout.offsets or analysis.layout.uses_dynamic)
    if analysis.capped and (has_lds or analysis.ordering.barriers):
        yield Problem(Capped(), kernel.op)
    for op, site in analysis.sites.items():
        if gap := site.gap:
            is_dead = gap == Gap("unreached") and not (kernel.block_assumed or analysis.opaque)
            yield Problem((DeadCode if is_dead else Undecided)(site.kind, gap), op, likeness=gap)
    for each in analysis.opaque:
        instr = each.instr
        assembly = instr.payload_if(Assembly)
        if has_lds or instr.row.effect == "may_reach_lds" or (assembly and assembly.reaches_lds):
            callee = instr.name.partition("library.")[2] or instr.symbol
            fact = OpaqueOp(instr.name, callee, each.buffers, each.writes, each.why)
            yield Problem(fact, each.op, likeness=(instr.name, instr.symbol))
    for instr, flags in analysis.trace.unread.items() if has_lds else ():
        yield Problem(UnreadFlags(instr.name, flags), instr.op, likeness=flags)
    yield from _unsure_barriers(analysis)


def _unsure_barriers(analysis: Analysis) -> Iterator[Problem]:
    """A barrier that may be skipped, and is the only one between accesses that surely happen."""
    if not any(barrier.control.doubt for _, barrier in analysis.ordering.barriers):
        return
    found: dict[object, Problem] = {}
    before, since, unsure = list[Access](), list[Access](), None
    for event in analysis.trace.events:
        if isinstance(event, Barrier) and event.control.doubt:
            before, since, unsure = before + since, [], event
        elif isinstance(event, Barrier):
            before, since, unsure = [], [], None
        elif isinstance(event, Access) and not event.control.doubt:
            since.append(event)
            if unsure and unsure.control.doubt and unsure.op not in found:
                rivals = (each for each in before if may_alias(each, event))
                if any(each.kind != "load" or event.kind != "load" for each in rivals):
                    fact = UnsureBarrier(unsure.control.doubt)
                    found[unsure.op] = Problem(fact, unsure.op, likeness=UnsureBarrier)
    yield from found.values()


class Assumption(Fact):
    is_of_one_run = False
    """A proof does without it."""


class AssumedTarget(Assumption):
    chip: str

    def words(self) -> str:
        return f"the target is {self.chip} where a kernel names none ({setting('target')})"


class AssumedBlock(Assumption):
    block: Dim3

    def words(self) -> str:
        block = block_phrase(self.block)
        return f"the block is {block} where a kernel gives none ({setting('block')})"


class AssumedPath(Assumption):
    is_of_one_run = True
    kernel: str
    samples: list[Sample]

    def words(self) -> str:
        values = ", ".join(f"%{sample.name} = {sample.value}" for sample in self.samples)
        return f"@{self.kernel} takes the path that it takes with {values} ({setting('value')})"


class AssumedBarriers(Assumption):
    is_of_one_run = True
    kernel: str

    def words(self) -> str:
        return f"@{self.kernel}: all threads take each barrier whose condition is unknown"


class AssumedRelease(Assumption):
    def words(self) -> str:
        return "LLVM is 22 or later, whose fences wait for direct loads, where a file names none"


class AssumedValues(Assumption):
    kernel: str
    conditions: tuple[str, ...]

    def words(self) -> str:
        return f"@{self.kernel} is checked only where {' and '.join(self.conditions)}"


def assumptions(analysis: Analysis) -> list[Assumption]:
    kernel, found = analysis.kernel, list[Assumption]()
    if kernel.options.assume and analysis.sites:
        found.append(AssumedValues(kernel.name, kernel.options.assume))
    if kernel.target_assumed:
        found.append(AssumedTarget(kernel.target.name))
    if kernel.block_assumed and analysis.sites:
        found.append(AssumedBlock(kernel.block))
    steering = analysis.trace.steering if analysis.sites else 0
    for flight in analysis.ordering.flights if analysis.samples else ():
        steering |= flight.access.steered
    if samples := analysis.trace.samples_in(steering):
        found.append(AssumedPath(kernel.name, samples))
    if any(barrier.control.doubt for _, barrier in analysis.ordering.barriers):
        found.append(AssumedBarriers(kernel.name))
    if analysis.ordering.assumes_release:
        found.append(AssumedRelease())
    return found
