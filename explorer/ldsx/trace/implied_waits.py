"""The waits that LLVM will insert, added to a trace of IR: the replay knows only hardware."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.hardware.targets import Target
from ldsx.ir.payloads import Fence, Scopes
from ldsx.trace.events import Access, Barrier, Event, Fenced, Wait
from ldsx.trace.ordering import may_alias


def with_implied_waits(events: list[Event], target: Target) -> Iterator[Event]:
    # The direct loads that LLVM tracks. Loads return in order, so of like ones the latest will do.
    tracked: dict[object, Access] = {}
    for event in events:
        loads: tuple[Access, ...] = ()
        if isinstance(event, Access) and event.kind == "transfer":
            if not (event.transfer and event.transfer.asynchronous):
                threads = None if event.active is None else event.active.tobytes()
                tracked[event.instr, event.buffer, threads] = event
        elif isinstance(event, Access):
            if event.fed_by:  # data is waited for before it is stored
                yield Wait(event.instr, event.active, after=event.fed_by)
            if tracked and (
                loads := tuple(each for each in tracked.values() if _meets(each, event))
            ):
                yield Wait(event.instr, event.active, after=loads, for_next_access=True)
        elif isinstance(event, Fenced):
            if _waits_for_lds(event.fence):
                loads = tuple(tracked.values()) if event.fence.ordering != "acquire" else ()
                # LDS serves all waves in one order, so by itself it needs no wait.
                stores = None if event.fence.one_space else 0
                yield Wait(event.instr, event.active, lds=stores, after=loads)
        elif isinstance(event, Barrier) and event.signals and target.barrier_waits:
            loads = tuple(tracked.values())
            yield Wait(event.instr, event.active, 0 if target.is_amd else None, 0, after=loads)
        if loads and isinstance(event, Access | Fenced | Barrier) and event.active is None:
            tracked = {key: load for key, load in tracked.items() if load not in loads}
        if not isinstance(event, Fenced):
            yield event


def _waits_for_lds(fence: Fence) -> bool:
    covers_lds = fence.spaces is None or "local" in fence.spaces
    return covers_lds and fence.scope in ("workgroup", "device")


def _meets(load: Access, access: Access) -> bool:
    """LLVM waits for a wave's own loads into a buffer before touching it, unless told not to."""
    return may_alias(load, access) and not _declared_apart(load.scopes, access.scopes)


def _declared_apart(load: Scopes, access: Scopes) -> bool:
    """An access that excludes any scope is compared only with the loads that have one."""
    excluded = bool(access.excluded) and load.own <= access.excluded
    return excluded or (bool(access.own) and access.own <= load.excluded)
