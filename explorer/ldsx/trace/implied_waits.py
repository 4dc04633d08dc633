"""The waits that LLVM will insert, added to a trace of IR: the replay knows only hardware.

The rules are those of LLVM's `SIMemoryLegalizer` and `SIInsertWaitcnts`. LLVM does not look inside
inline assembly, and drops a wait of its own when it knows of nothing to wait for.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Fence, MemoryAccess
from ldsx.trace.events import Access, Barrier, Boundary, Event, Fenced, GlobalAccess, Wait
from ldsx.trace.ordering import may_alias
from ldsx.trace.waiting.aliasing import Aliasing

if TYPE_CHECKING:
    from ldsx.kernels.kernel import Kernel
    from ldsx.trace.waiting.first_uses import Unused
    from ldsx.trace.waiting.global_traffic import Region

FENCES_COMPLETE_DIRECT_LOADS = 22
"""The first release of LLVM in which a release fence on LDS waits for them."""


def with_implied_waits(events: Iterable[Event], kernel: Kernel) -> list[Event]:
    compiler, compiled = ImpliedWaits(kernel.target, kernel), list[Event]()
    for event in events:
        compiler.feed(event, compiled)
    return compiled


class ImpliedWaits:
    def __init__(self, target: Target, kernel: Kernel | None) -> None:
        self.target = target
        self._aliasing = Aliasing(kernel)
        self._is_amd = target.is_amd
        self._tracked: dict[Hashable, Access] = {}
        """The direct loads that LLVM guards LDS accesses against. Loads return in order, so of like
        ones the latest will do."""
        self._knows_of_loads = self._knows_of_lds = False
        self._last_known: Access | None = None
        self._has_hidden = False
        """Inline assembly has accessed LDS since the last access that LLVM knows of."""
        self._hidden_load: Access | None = None
        """A direct load of inline assembly, if LLVM knows of no later access of global memory."""
        self._reads: list[Access] = []
        """Since the last barrier."""
        self._unused: list[Unused] = []
        """Older reads, whose values were not yet needed at the last barrier."""
        self._stores: list[Access] = []
        """Plain ones, since the last op that LLVM moves no access across."""
        self._waited_for_stores = 0
        self._region: Region | None = None
        self._region_has_lds = False
        self._has_direct_loads = False
        self._loads: dict[Instr, GlobalAccess] = {}
        self._unused_loads: list[Unused] = []
        """As `_reads` and `_unused`, for the global loads that follow a direct one."""

    def state(self) -> Hashable:
        """All of the past that can change what is added in future. No count in it keeps growing."""

        def latest(accesses: Iterable[Access]) -> tuple[Hashable, ...]:
            keys = [(each.instr, each.footprint) for each in accesses]
            return tuple(dict.fromkeys(reversed(keys)))

        waited = self._waited_for_stores
        return (
            *(latest(self._tracked.values()), self._knows_of_loads, self._knows_of_lds),
            *(latest(self._reads), latest(self._stores[:waited]), latest(self._stores[waited:])),
            tuple(dict.fromkeys(each.likeness for each in self._unused)),
            *(self._region and self._region.state(), self._region_has_lds, self._has_direct_loads),
            *(self._has_hidden, latest(filter(None, [self._last_known])), self._aliasing.state()),
            latest(filter(None, [self._hidden_load])),
            *(tuple(self._loads), tuple(each.place for each in self._unused_loads)),
        )

    def feed(self, event: Event, out: list[Event]) -> None:
        """Append what an event comes to."""
        if isinstance(event, Access):
            if self._is_amd and event.instr.row.opcode != "assembly":
                self._access(event, out)
            elif self._is_amd:
                self._pin_accesses()
                self._has_direct_loads |= event.kind == "transfer"
                self._has_hidden |= not event.transfer
                if event.transfer and event.transfer.engine == "memory":
                    self._hidden_load = event
        elif isinstance(event, Fenced):
            if self._is_amd:
                self._fence(event, out)
            return
        elif isinstance(event, Boundary):
            self._end_region()
            return
        elif isinstance(event, Barrier) and self._is_amd:
            event = self._barrier(event, out)
        elif isinstance(event, Wait) and self._is_amd:
            self._wait(event)
        elif isinstance(event, GlobalAccess) and event.instr.row.opcode != "assembly":
            self._knows_of_loads, self._hidden_load = True, None
            event = self._scheduled().compiled(event)
            if self._has_direct_loads and event.instructions and not event.stores:
                self._loads.pop(event.instr, None)
                self._loads[event.instr] = event
        out.append(event)

    def _scheduled(self) -> Region:
        if self._region is None:
            from ldsx.trace.waiting.global_traffic import Region

            self._region = Region()
        return self._region

    def _pin_accesses(self) -> None:
        self._end_region()
        self._stores, self._waited_for_stores = [], 0

    def _end_region(self) -> None:
        self._region, self._region_has_lds = None, False

    def _access(self, access: Access, out: list[Event]) -> None:
        if transfer := access.transfer:
            if transfer.engine == "memory":
                self._knows_of_loads = self._has_direct_loads = True
                self._hidden_load = None
                self._scheduled().add_direct_load()
            if not transfer.asynchronous:
                threads = None if access.active is None else access.active.tobytes()
                self._tracked.pop(key := (access.instr, access.buffer, threads), None)
                self._tracked[key] = access
                self._aliasing.add_load(access)
            return
        if access.kind == "transfer":
            return
        if access.fed_by:  # data is waited for before it is stored
            out.append(Wait(access.instr, access.active, after=access.fed_by))
        if self._tracked:
            self._guard(access, out)
        access.may_merge = self._region_has_lds
        self._last_known, self._has_hidden = access, False
        self._knows_of_lds = self._region_has_lds = True
        if access.kind != "store":
            self._reads.append(access)
        if access.kind != "load":
            self._stores.append(access)

    def _guard(self, access: Access, out: list[Event]) -> None:
        """LLVM may wait for a wave's own loads into a buffer before touching it."""
        near = (each for each in self._tracked.values() if may_alias(each, access))
        answers = {each: self._aliasing.waits(each, access) for each in near}
        sure = tuple(each for each, waits in answers.items() if waits)
        likely = tuple(each for each, waits in answers.items() if waits is None)
        if sure or likely:
            wait = Wait(access.instr, access.active, after=sure, likely_after=likely)
            wait.for_next_access = True
            out.append(wait)
        if sure and access.active is None:
            self._tracked = {k: e for k, e in self._tracked.items() if e not in sure}

    def _wait(self, wait: Wait) -> None:
        if wait.instr.row.opcode == "assembly":
            self._pin_accesses()
            return
        self._end_region()
        if wait.lds is not None:
            self._waited_for_stores = len(self._stores)
        if wait.lds == 0 and wait.active is None:
            self._knows_of_lds, self._reads, self._unused = False, [], []

    def _drain(self, at: Fenced | Barrier, lds: bool, memory: bool, direct: bool) -> Wait:
        loads = tuple(self._tracked.values()) if direct or memory else ()
        waits_for_lds = lds and self._knows_of_lds
        wait = Wait(
            at.instr, at.active, 0 if memory and self._knows_of_loads else None, after=loads
        )
        if wait.memory is not None and self._hidden_load:  # it may have waited for its own already
            wait.memory, wait.likely_after = None, (self._hidden_load,)
        if waits_for_lds and self._has_hidden and self._last_known:
            wait.after += (self._last_known,)  # LLVM may have waited for that one already
        elif waits_for_lds:
            wait.lds = 0
        if at.active is None:
            self._knows_of_loads &= not memory
            if loads:
                self._tracked = {}
            if lds:
                self._knows_of_lds, self._reads, self._unused = False, [], []
        return wait

    def _fence(self, event: Fenced, out: list[Event]) -> None:
        self._pin_accesses()
        fence = event.fence
        if fence.scope not in ("workgroup", "device"):
            return
        covers_lds = fence.spaces is None or "local" in fence.spaces
        is_recent = (event.llvm or FENCES_COMPLETE_DIRECT_LOADS) >= FENCES_COMPLETE_DIRECT_LOADS
        releases = covers_lds and fence.ordering != "acquire" and fence.scope == "workgroup"
        releases &= bool(self._tracked)
        # LDS serves all waves in one order, so by itself it needs no wait.
        lds = covers_lds and not fence.one_space
        memory = waits_for_memory(fence, self.target)
        wait = self._drain(event, lds, memory, releases and is_recent)
        wait.fence = event if releases and not memory else None
        if wait.fence or wait.after or wait.likely_after or {wait.lds, wait.memory} != {None}:
            out.append(wait)

    def _barrier(self, barrier: Barrier, out: list[Event]) -> Barrier:
        is_inline = barrier.instr.row.opcode == "assembly"
        stores = () if is_inline else self._stores[: self._waited_for_stores]
        self._pin_accesses()
        if not barrier.signals:
            return barrier
        if self.target.barrier_waits and not is_inline:
            out.append(self._drain(barrier, True, True, True))
        if self._reads or self._unused or self._loads or self._unused_loads:
            out += self._waits_for_values(barrier)
        movable = tuple(filter(_is_plain, stores))
        return replace(barrier, movable=movable) if movable else barrier

    def _waits_for_values(self, barrier: Barrier) -> Iterator[Wait]:
        """Those that LLVM has put before the uses of loaded values, by the time of a barrier."""
        from ldsx.trace.waiting.first_uses import needed_by

        read, self._unused = needed_by(barrier.instr, self._unused, self._reads)
        if isinstance(read, Access):
            yield Wait(barrier.instr, None, after=(read,))
        # The replay knows a global load only by its latest execution.
        older = [each for each in self._unused_loads if each.read.instr not in self._loads]
        load, self._unused_loads = needed_by(barrier.instr, older, [*self._loads.values()])
        likely = tuple(each.read.instr for each in self._unused_loads if each.place.computed)
        if load or likely:
            after = (load.instr,) if load else ()
            yield Wait(barrier.instr, None, after=after, likely_after=likely)
        self._reads, self._loads = [], {}


def waits_for_memory(fence: Fence, target: Target) -> bool:
    """A workgroup's waves share one cache, but on the two CUs of a WGP they do not."""
    covers_memory = fence.spaces is None or "global" in fence.spaces
    return covers_memory and (fence.scope == "device" or target.unit == "WGP")


def _is_plain(store: Access) -> bool:
    how = store.instr.payload_if(MemoryAccess)
    return store.kind == "store" and not (how and (how.volatile or how.atomic))
