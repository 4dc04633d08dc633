"""One kernel's layout and trace, with what follows from them. Results outlive edits elsewhere."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar
from weakref import ref

from ldsx.base.cancel import give_way, token_in_force
from ldsx.base.options import Options
from ldsx.ir.instr import Instr
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout, lay_out, with_dynamic
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access, NamedView, Opaque, Sample, Trace
from ldsx.trace.machine import Observer
from ldsx.trace.ordering import Ordering, order
from ldsx.trace.run import trace_kernel
from ldsx.trace.sampling import best_trace
from ldsx.trace.scenario import Data, Scenario
from ldsx.trace.sites import Site, accesses_by_op, summarize
from ldsx.trace.slicing import Slice, slice_of

T = TypeVar("T")

_MOST_SLICES = 4


class _Results(dict[str, Any]):
    """Unlike a plain dict, it can be referred to weakly."""


class _RecentTraces:
    """Traces are large and quick to redo, so the whole process keeps only the latest few."""

    _MOST, _MOST_OPS = 8, 50_000

    def __init__(self) -> None:
        self._owners: deque[tuple[ref[dict[str, Any]], int]] = deque()
        """Weakly, or each would keep its whole file alive."""
        self._lock = Lock()

    def admit(self, results: dict[str, Any], ops: int) -> None:
        with self._lock:
            owners = self._owners
            while len(owners) >= self._MOST or (
                owners and ops + sum(size for _, size in owners) > self._MOST_OPS
            ):
                oldest = owners.popleft()[0]() or {}
                oldest.pop("run", None)
                oldest.pop("slices", None)
            owners.append((ref(results), ops))


_recent = _RecentTraces()


class Analysis:
    """Everything is computed on first use, under the cancel token that is then in force."""

    def __init__(
        self,
        kernel: Kernel,
        shared: bool = True,
        layout: Layout | None = None,
        counts_cycles: bool = True,
    ) -> None:
        """`shared` results are kept on the kernel's body. `layout` replaces the predicted one."""
        self.kernel, self._counts_cycles = kernel, counts_cycles
        self._declared = layout or lay_out(kernel)
        self._results: dict[str, Any] = _Results()
        if shared and counts_cycles:
            body, key = kernel.body, self._inputs()
            if body.analysed is None or body.analysed[0] != key:
                body.analysed = key, _Results()
            self._results = body.analysed[1]

    @cached_property
    def layout(self) -> Layout:
        """Machine code need not declare its dynamic LDS, which then shows only in a run."""
        layout = self._declared
        if not self.kernel.is_machine_code or layout.uses_dynamic or layout.unknown:
            return layout
        touched = {buffer.kind for site in self.sites.values() for buffer in site.buffers if buffer}
        is_used = "dynamic" in touched or (self.sites and not layout.static_bytes)
        return with_dynamic(layout) if is_used else layout

    def under(self, options: Options, data: Data | None = None) -> Analysis:
        """The same kernel in another scenario: on another chip, or with another block or values."""
        other = Analysis(self.kernel.with_options(options), shared=False)
        other.scenario = replace(other.scenario, data=data or self.scenario.data)
        other._results["slices"] = self._slices
        return other

    def with_loads_on_demand(self, ops: set[Op]) -> Analysis | None:
        """Without the reads whose data is dropped. None if these ops have none of them."""
        if self.scenario.loads_on_demand or not ops:
            return None
        if ops.isdisjoint(each.op for each in self.kernel.with_data.demands):
            return None
        other = Analysis(self.kernel.with_data, shared=False, layout=self._declared)
        other.scenario = replace(self.scenario, loads_on_demand=True)
        return other

    def of_path(self, trace: Trace, ordering: Ordering) -> Analysis:
        """The same kernel, with a path of a proof as its run."""
        other, run = Analysis(self.kernel, shared=False, layout=self.layout), _Run(trace)
        other._results["run"], run.ordering = run, ordering
        return other

    @property
    def leniencies(self) -> set[Op]:
        """The ops that a rule let pass for what this one run showed. A proof must look again."""
        return self.remember("leniencies", set[Op])

    def _inputs(self) -> tuple[object, ...]:
        """All that results depend on. It must not hold the kernel, which holds a whole text."""
        kernel = self.kernel
        return (
            *(kernel.callees, kernel.host, kernel.launches, kernel.options, kernel.buffers),
            *(kernel.attributes, kernel.target, self._declared, kernel.tables),
        )

    def remember(self, name: str, compute: Callable[[], T]) -> T:
        """A result that later snapshots reuse while this kernel's inputs are unchanged."""
        result: T | None = self._results.get(name)
        if result is None:
            give_way()
            result = self._results[name] = compute()
        return result

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario.of(self.kernel)

    @property
    def _run(self) -> _Run:
        return self.remember("run", self._start_run)

    def _start_run(self) -> _Run:
        _recent.admit(self._results, len(self.kernel.body.ops))
        part = self._slice(self.kernel)
        return _Run(best_trace(self.kernel, self.scenario, token_in_force(), self._declared, part))

    @property
    def _slices(self) -> dict[object, Slice]:
        """No value goes into one, so the runs with other values share them."""
        return self.remember("slices", dict[object, Slice])

    def _slice(self, kernel: Kernel, watched: frozenset[Instr] = frozenset()) -> Slice:
        slices, on_demand = self._slices, self.scenario.loads_on_demand
        if (found := slices.get(key := (kernel.body, watched, on_demand))) is None:
            if len(slices) >= _MOST_SLICES:
                slices.clear()
            found = slices[key] = slice_of(kernel, watched, on_demand=on_demand)
        return found

    @property
    def trace(self) -> Trace:
        return self._run.trace

    @property
    def accesses(self) -> dict[Op, list[Access]]:
        """Each LDS op's executions, in order."""
        return self._run.accesses

    @property
    def ordering(self) -> Ordering:
        run = self._run
        if run.ordering is None:
            run.ordering = order(run.trace, self.kernel.target, self.kernel.threads)
        return run.ordering

    def retrace(
        self,
        watched: frozenset[Instr] = frozenset(),
        samples: dict[str, int] | None = None,
        observer: Observer | None = None,
    ) -> Trace:
        """The same run, computing the `watched` ops' values too, or with other samples."""
        used = {sample.name: sample.value for sample in self.samples} | (samples or {})
        scenario, token = self.scenario.sampling(used), token_in_force()
        kernel = self.kernel.with_data if watched else self.kernel
        twins = frozenset(filter(None, map(kernel.body.twin_of, watched)))
        if len(twins) < len(watched):
            kernel, twins = self.kernel, watched
        return trace_kernel(
            kernel, scenario, token, self.layout, self._slice(kernel, twins), observer
        )

    @property
    def sites(self) -> dict[Op, Site]:
        given = self._declared.offsets, self.kernel.target, self._counts_cycles
        return self.remember("sites", lambda: summarize(self.trace, *given))

    @property
    def views(self) -> list[NamedView]:
        return self.remember("views", lambda: list(self.trace.views.values()))

    @property
    def samples(self) -> list[Sample]:
        return self.remember("samples", lambda: self.trace.samples)

    @property
    def capped(self) -> bool:
        return self.remember("capped", lambda: self.trace.capped)

    @property
    def opaque(self) -> list[Opaque]:
        """One event for each op that ldsx does not know and that may touch or order LDS."""

        def collect() -> list[Opaque]:
            worst: dict[Op, Opaque] = {}
            for event in (each for each in self.trace.events if isinstance(each, Opaque)):
                known = worst.setdefault(event.op, event)
                if event.writes:
                    buffers = event.buffers | known.buffers if known.writes else event.buffers
                    worst[event.op] = replace(event, buffers=buffers)
            return list(worst.values())

        return self.remember("opaque", collect)

    @property
    def total_bytes(self) -> int | None:
        """Static and dynamic together; None where either is unknown. It needs no trace."""
        layout, dynamic = self.layout, self.kernel.dynamic_bytes
        if layout.static_bytes is None or (dynamic is None and layout.uses_dynamic):
            return None
        return layout.static_bytes + (dynamic or 0)

    def base_of(self, buffer: Buffer | None) -> int | None:
        """A buffer's address; None where it has none, as for an argument."""
        return 0 if buffer is None else self.layout.offsets.get(buffer)


class _Run:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.accesses = accesses_by_op(trace)
        self.ordering: Ordering | None = None
