"""`out-of-bounds`: an access that leaves its buffer, its view, or a dimension of its memref."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks import wording
from ldsx.checks.problems import Place, Problem
from ldsx.maps import total_bytes
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.sites import Site, accesses_by_op

_UNBOUNDED = 1 << 62
_MOST_SEARCHES = 3


def check_bounds(analysis: Analysis) -> Iterator[Problem]:
    total, searches = total_bytes(analysis), 0
    for op, site in analysis.sites.items():
        accesses = analysis.accesses[op]
        outside = [access for access in accesses if _is_outside(access, total)]
        if not outside:
            continue
        # In a loop that runs up to a sample, only the first trip is sure to happen.
        sure = (
            a for a in outside if a.proves_address and (not site.open_ended or a is accesses[0])
        )
        if proof := next(sure, None):
            yield _error(analysis, proof, total)
        else:
            searches += 1
            yield _condition(analysis, site, outside[0], total, searches <= _MOST_SEARCHES)


def _limits(access: Access, total: int | None) -> tuple[int, int, bool]:
    """The bytes that an access may touch, and whether its view is what bounds it."""
    buffer, window = access.buffer, access.window
    if buffer is None:
        low, high = 0, _UNBOUNDED if total is None else total
    elif buffer.size is None and buffer.kind == "argument":
        low, high = -_UNBOUNDED, _UNBOUNDED
    else:
        low, high = 0, buffer.size or _UNBOUNDED
    if window and (window.start > low or window.end < high):
        return max(low, window.start), min(high, window.end), window.end <= high
    return low, high, False


def _is_outside(access: Access, total: int | None) -> bool:
    if not (footprint := access.footprint):
        return False
    low, high, _ = _limits(access, total)
    return footprint.start < low or footprint.end > high or access.bad_index is not None


def _error(analysis: Analysis, access: Access, total: int | None) -> Problem:
    footprint, buffer = access.footprint, access.buffer
    assert footprint
    low, high, by_view = _limits(access, total)
    when = wording.iteration_phrase(access.iteration) + wording.samples_phrase(
        analysis, access.control
    )
    wrong = footprint.offsets + footprint.width > high
    wrong = wrong if wrong.any() else footprint.offsets < low
    related: tuple[tuple[Place, str], ...] = (
        ((buffer.place, f"{buffer.label} is declared here"),) if buffer else ()
    )
    if not wrong.any():
        assert access.bad_index
        thread, axis, index, size = access.bad_index
        start = int(footprint.offsets[footprint.threads == thread][0])
        end = start + footprint.width
        message = (
            f"{wording.thread_phrase(analysis, thread)} uses index {index} in dimension {axis}"
            f"{when}, whose size is {size}"
        )
    else:
        threads, offsets = footprint.threads[wrong], footprint.offsets[wrong]
        thread, start, end = (
            int(threads[0]),
            int(offsets.min()),
            int(offsets.max()) + footprint.width,
        )
        name, origin = wording.buffer_phrase(buffer), 0
        if by_view and access.window:
            name, origin = access.window.name, access.window.start
            views = (view.op for view in analysis.views if view.op.results[0] == name)
            related = tuple((op, f"{name} is declared here") for op in views)[:1]
        extent = "which is before its start" if start < low else f"which has {high - origin} bytes"
        message = (
            f"{wording.threads_phrase(threads)} {wording.verb(access, threads)} bytes "
            f"{start - origin} to {end - origin - 1} of {name}{when}, {extent}"
        )
    witness = wording.witness(analysis, access, [thread], start, end)
    return Problem(
        "out-of-bounds", access.op, message, related, None, witness, buffer, likeness=buffer
    )


def _condition(
    analysis: Analysis, site: Site, access: Access, total: int | None, search: bool
) -> Problem:
    """A sample never proves an address wrong, so say what would keep the access inside."""
    name = access.window.name if access.window else wording.buffer_phrase(access.buffer)
    bits = access.sampled or access.steered or access.control.selected or access.control.steered
    samples = analysis.trace.samples_in(bits)
    if access.control.doubt or not samples:
        guard = access.control.doubt.reason if access.control.doubt else "a condition"
        message = f"this leaves {name} unless {guard} keeps some threads out"
    else:
        sample = max(samples, key=lambda each: each.value)
        safe = _largest_safe(analysis, site, sample.name, sample.value, total) if search else None
        if safe is None:
            message = f"this leaves {name} if %{sample.name} is {sample.value}"
        else:
            message = f"%{sample.name} must stay below {safe + 1}, or this leaves {name}"
    return Problem("not-analysed", site.op, message, likeness=message)


def _largest_safe(
    analysis: Analysis, site: Site, name: str, unsafe: int, total: int | None
) -> int | None:
    def is_safe(value: int) -> bool:
        trace = analysis.retrace(samples={name: value})
        return not any(_is_outside(each, total) for each in accesses_by_op(trace).get(site.op, ()))

    safe = next((value for value in (1, 0) if value < unsafe and is_safe(value)), None)
    if safe is None or analysis.capped:
        return None
    while unsafe - safe > 1:
        middle = (safe + unsafe) // 2
        safe, unsafe = (middle, unsafe) if is_safe(middle) else (safe, middle)
    return safe
