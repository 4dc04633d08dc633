"""`dynamic-size-missing` and `dynamic-size-too-small`: each launch against what is touched."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ldsx.base.findings import Witness
from ldsx.base.options import Options
from ldsx.checks import wording
from ldsx.checks.other_runs import passed_values
from ldsx.checks.problems import Place, Problem
from ldsx.kernels.configuration import as_block
from ldsx.kernels.launches import Launch
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access


@dataclass(frozen=True, slots=True)
class Need:
    size: int = 0
    """The dynamic bytes that the kernel surely touches."""
    op: Op | None = None
    """The access that reaches furthest; with no sure size, any access of dynamic LDS."""
    witness: Witness | None = None
    exact: bool = True
    """No other access can reach further."""


def dynamic_need(analysis: Analysis) -> Need:
    return analysis.remember("dynamic need", lambda: _measure(analysis))


def _measure(analysis: Analysis) -> Need:
    furthest: tuple[int, Access | None] = 0, None
    user, exact = None, not any(each.writes for each in analysis.opaque)
    for op, site in analysis.sites.items():
        if not any(buffer and buffer.kind == "dynamic" for buffer in site.buffers):
            exact &= site.executions > 0 and None not in site.buffers
            continue
        user, exact = user or op, exact and not site.undecided
        for access in analysis.accesses[op][: 1 if site.open_ended else None]:
            footprint = access.footprint
            if not (footprint and access.buffer and access.buffer.kind == "dynamic"):
                continue
            # Bytes past a view are out of bounds, which a larger launch would not put right.
            end = min(footprint.end, access.window.end) if access.window else footprint.end
            if not access.proves_address:
                exact &= end <= furthest[0] or not access.control.doubt
            elif end > furthest[0]:
                furthest = end, access
    for opaque in analysis.opaque:
        if any(buffer and buffer.kind == "dynamic" for buffer in opaque.buffers):
            user = user or opaque.op
    size, last = furthest
    if not (last and (footprint := last.footprint)):
        return Need(0, user, None, exact and not user)
    thread = footprint.threads[footprint.offsets.argmax()]
    witness = wording.witness(
        analysis, last, [thread], footprint.end - footprint.width, footprint.end
    )
    return Need(size, last.op, witness, exact)


def check_dynamic_size(analysis: Analysis) -> Iterator[Problem]:
    kernel = analysis.kernel
    if not analysis.layout.uses_dynamic:
        return
    if kernel.options.dynamic is not None:
        yield from _compare(analysis, kernel.op, kernel.options.dynamic, "the dynamic option")
    elif kernel.triton_bytes is not None:
        yield from _compare(
            analysis, kernel.module.op or kernel.op, kernel.triton_bytes, "ttg.shared"
        )
    elif not kernel.launches:
        yield from _unknown_size(analysis, kernel.op, "the file has no launch")
    else:
        for launch in kernel.launches:
            own = _as_launched(analysis, launch)
            if launch.dynamic_bytes is None:
                yield from _unknown_size(
                    own, launch.op, "this launch computes its size at run time"
                )
            else:
                yield from _compare(own, launch.op, launch.dynamic_bytes, "the launch")


def _as_launched(analysis: Analysis, launch: Launch) -> Analysis:
    """The kernel with this launch's own block and constant arguments."""
    kernel, values = analysis.kernel, passed_values(analysis, launch)
    block = None if kernel.options.block or kernel.stated_block else as_block(launch.block or ())
    if block in (None, kernel.block) and not values:
        return analysis
    return Analysis(kernel.with_options(Options(block=block, values=values)), shared=False)


def _unknown_size(analysis: Analysis, place: Place, cause: str) -> Iterator[Problem]:
    need = dynamic_need(analysis)
    if need.size:
        amount = f"{need.size} bytes" if need.exact else f"at least {need.size} bytes"
        message = f"the kernel needs {amount} of dynamic LDS, but {cause}; check one with --dynamic"
        yield Problem("not-analysed", place, message)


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
    if need.witness:
        thread = wording.thread_phrase(analysis, need.witness.threads[0])
        use = f"the kernel touches {need.size} bytes of it"
        note = f"{thread} reaches dynamic byte {need.size - 1} here"
    else:
        use, note = "the kernel uses it", "dynamic LDS is used here"
    code = "dynamic-size-too-small" if given > 0 else "dynamic-size-missing"
    message = f"{giver} gives {f'{given} bytes of' if given > 0 else 'no'} dynamic LDS, but {use}"
    yield Problem(
        code, place, message, ((need.op, note),), witness=need.witness, amount=enough or None
    )
