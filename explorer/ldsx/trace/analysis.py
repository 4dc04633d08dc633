"""One kernel's layout and trace, with what follows from them. Results outlive edits elsewhere."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout, lay_out
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access, NamedView, Opaque, Sample, Trace
from ldsx.trace.machine import Observer
from ldsx.trace.ordering import Ordering, order
from ldsx.trace.run import trace_kernel
from ldsx.trace.sampling import best_trace
from ldsx.trace.sites import Site, accesses_by_op, summarize

T = TypeVar("T")

_KEPT_TRACES, _KEPT_OPS = 8, 50_000
_with_traces: deque[tuple[dict[str, Any], int]] = deque()
_eviction = Lock()


class Analysis:
    """Everything is computed on first use."""

    def __init__(self, kernel: Kernel, shared: bool = True) -> None:
        self.kernel = kernel
        self._results: dict[str, Any] = {}
        if shared and (memo := kernel.op.memo) is not None:
            key = self._inputs()
            if Analysis not in memo or memo[Analysis][0] != key:
                memo[Analysis] = key, {}
            self._results = memo[Analysis][1]

    def _inputs(self) -> tuple[object, ...]:
        """All that results depend on. It must not hold the kernel, which holds a whole text."""
        kernel = self.kernel
        return (
            *(kernel.callees, kernel.host, kernel.launches, kernel.options, kernel.buffers),
            *(kernel.attributes, kernel.target, self.layout),
        )

    def remember(self, name: str, compute: Callable[[], T]) -> T:
        """A result that later snapshots reuse while this kernel's inputs are unchanged."""
        result: T | None = self._results.get(name)
        if result is None:
            result = self._results[name] = compute()
        return result

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.kernel)

    @property
    def _run(self) -> _Run:
        return self.remember("run", self._start_run)

    def _start_run(self) -> _Run:
        # Traces are large and quick to redo, so only the latest few are kept.
        with _eviction:
            size = len(self.kernel.body.ops)
            while len(_with_traces) >= _KEPT_TRACES or (
                _with_traces and size + sum(ops for _, ops in _with_traces) > _KEPT_OPS
            ):
                _with_traces.popleft()[0].pop("run", None)
            _with_traces.append((self._results, size))
        return _Run(best_trace(self.kernel, self.layout))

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
        watched: frozenset[Op] = frozenset(),
        samples: dict[str, int] | None = None,
        observer: Observer | None = None,
    ) -> Trace:
        """The same run, computing the `watched` ops' values too, or with other samples."""
        used = {sample.name: sample.value for sample in self.samples} | (samples or {})
        return trace_kernel(self.kernel, self.layout, watched, used, observer=observer)

    @property
    def sites(self) -> dict[Op, Site]:
        offsets, target = self.layout.offsets, self.kernel.target
        return self.remember("sites", lambda: summarize(self.trace, offsets, target))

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
            return list({e.op: e for e in self.trace.events if isinstance(e, Opaque)}.values())

        return self.remember("opaque", collect)

    def base_of(self, buffer: Buffer | None) -> int | None:
        """A buffer's address; None where it has none, as for an argument."""
        return 0 if buffer is None else self.layout.offsets.get(buffer)


class _Run:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.accesses = accesses_by_op(trace)
        self.ordering: Ordering | None = None
