"""`dynamic-size-missing` and `dynamic-size-too-small`: each launch against what is touched."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.base.findings import Witness
from ldsx.base.options import Options
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.checks.other_runs import passed_values
from ldsx.checks.problems import Fact, Note, Place, Problem
from ldsx.checks.reach import sure_accesses
from ldsx.checks.witnesses import witness
from ldsx.checks.wording import (
    Thread,
)
from ldsx.kernels.configuration import as_block
from ldsx.kernels.launches import Launch
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access


@record()
class Need:
    size: int = 0
    """The dynamic bytes that the kernel surely touches."""
    op: Op | None = None
    """The access that reaches furthest; with no sure size, any access of dynamic LDS."""
    witness: Witness | None = None
    exact: bool = True
    """No other access can reach further."""


class TooLittle(Fact):
    code = "dynamic-size-too-small"
    giver: str
    """As `Options.dynamic_source`."""
    given: int
    need: Need
    wave: int

    def words(self) -> str:
        giver = {"option": setting("dynamic"), "launch": "the launch"}.get(self.giver, self.giver)
        amount = f"{self.given} bytes of" if self.given > 0 else "no"
        use = f"touches {self.need.size} bytes of it" if self.need.witness else "uses it"
        return f"{giver} gives {amount} dynamic LDS, but the kernel {use}"

    def notes(self) -> Iterable[Note]:
        need = self.need
        assert need.op
        if need.witness:
            thread = Thread(need.witness.threads[0], self.wave)
            yield need.op, f"{thread} reaches dynamic byte {need.size - 1} here"
        else:
            yield need.op, "dynamic LDS is used here"


class NoneGiven(TooLittle):
    code = "dynamic-size-missing"


class SizeUnknown(Fact):
    code = "not-analysed"
    need: Need
    is_launched: bool

    def words(self) -> str:
        amount = f"{'' if self.need.exact else 'at least '}{self.need.size} bytes"
        cause = (
            "this launch computes its size at run time"
            if self.is_launched
            else "the file has no launch"
        )
        advice = f"check one with {setting('dynamic')}"
        return f"the kernel needs {amount} of dynamic LDS, but {cause}; {advice}"

    def requirement(self) -> str:
        return f"dynamic LDS >= {self.need.size}"


def dynamic_need(analysis: Analysis) -> Need:
    return analysis.remember("dynamic need", lambda: _measure(analysis))


def _measure(analysis: Analysis) -> Need:
    furthest: tuple[int, Access | None] = 0, None
    user, exact = None, not any(each.writes for each in analysis.opaque)
    for op, site in analysis.sites.items():
        if not any(buffer and buffer.kind == "dynamic" for buffer in site.buffers):
            exact &= site.executions > 0 and None not in site.buffers
            continue
        user, exact = user or op, exact and not site.gap
        sure = set(sure_accesses(analysis, op))
        for access in analysis.accesses[op]:
            footprint = access.footprint
            if not (footprint and access.buffer and access.buffer.kind == "dynamic"):
                continue
            # Bytes past a view are out of bounds, which a larger launch would not put right.
            end = min(footprint.end, access.window.end) if access.window else footprint.end
            if access not in sure:
                is_guessed = access.proves_address or access.control.doubt
                exact &= end <= furthest[0] or not is_guessed
            elif end > furthest[0]:
                furthest = end, access
    for opaque in analysis.opaque:
        if any(buffer and buffer.kind == "dynamic" for buffer in opaque.buffers):
            user = user or opaque.op
    size, last = furthest
    if not (last and (footprint := last.footprint)):
        return Need(0, user, None, exact and not user)
    thread = footprint.threads[footprint.offsets.argmax()]
    instance = witness(analysis, last, [thread], footprint.end - footprint.width, footprint.end)
    return Need(size, last.op, instance, exact)


def check_dynamic_size(analysis: Analysis) -> Iterator[Problem]:
    kernel = analysis.kernel
    if not analysis.layout.uses_dynamic:
        return
    if (given := kernel.options.dynamic) is not None:
        giver = kernel.options.dynamic_source
        # A launch in host code has no place in this text, so the access that overruns stands in.
        overrun = dynamic_need(analysis).op if giver == "launch" else None
        yield from _compare(analysis, overrun or kernel.op, given, giver)
    elif kernel.triton_bytes is not None:
        place = kernel.module.op or kernel.op
        yield from _compare(analysis, place, kernel.triton_bytes, "ttg.shared")
    elif not kernel.launches:
        yield from _unknown_size(analysis, kernel.op, is_launched=False)
    else:
        for launch in kernel.launches:
            own = _as_launched(analysis, launch)
            if launch.dynamic_bytes is None:
                yield from _unknown_size(own, launch.op, is_launched=True)
            else:
                yield from _compare(own, launch.op, launch.dynamic_bytes, "launch")


def _as_launched(analysis: Analysis, launch: Launch) -> Analysis:
    """The kernel with this launch's own block and constant arguments."""
    kernel, values = analysis.kernel, passed_values(analysis, launch)
    block = None if kernel.options.block or kernel.stated_block else as_block(launch.block or ())
    if block in (None, kernel.block) and not values:
        return analysis
    return analysis.under(Options(block=block, values=values))


def _unknown_size(analysis: Analysis, place: Place, is_launched: bool) -> Iterator[Problem]:
    if (need := dynamic_need(analysis)).size:
        yield Problem(SizeUnknown(need, is_launched), place)


def _compare(analysis: Analysis, place: Place, given: int, giver: str) -> Iterator[Problem]:
    need = dynamic_need(analysis)
    if need.op is None or (given >= need.size and given > 0):
        return
    ends = (
        v.offset + v.size
        for v in analysis.views
        if v.buffer.kind == "dynamic" and v.offset is not None and v.size
    )
    enough = max([need.size, *ends]) if not need.exact or not need.size else need.size
    fact = (TooLittle if given > 0 else NoneGiven)(giver, given, need, analysis.kernel.target.wave)
    yield Problem(fact, place, witness=need.witness, amount=enough or None)
