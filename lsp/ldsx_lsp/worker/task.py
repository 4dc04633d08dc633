"""What a job is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx_lsp.snapshot import Json, Snapshot, Source

if TYPE_CHECKING:
    from ldsx.kernels.kernel import Kernel


@dataclass(slots=True)
class Task:
    number: int
    name: str
    params: Json
    given: Source | None
    snapshots: dict[str, Snapshot]
    """The worker's latest of each document."""
    report: Callable[[Json], None]
    job: CancelToken = field(default_factory=CancelToken)
    on_cancel: Callable[[], None] = lambda: None
    cancelled: bool = False

    @property
    def source(self) -> Source:
        assert self.given
        return self.given

    @property
    def snapshot(self) -> Snapshot:
        known = self.snapshots.get(self.source.uri)
        if known is None or known.source != self.source:
            known = self.snapshots[self.source.uri] = Snapshot(self.source, known)
        return known

    @property
    def offset(self) -> int:
        position = self.params.get("position")
        return self.snapshot.offset(position) if position else 0

    def chosen_kernel(self) -> Kernel | None:
        from ldsx.assist.summary import nearest_kernel

        return nearest_kernel(self.snapshot.document, self.offset, self.params.get("kernel"))

    def kernel(self) -> Kernel:
        """Raises, with the cause, if the document has none."""
        if self.snapshot.refusal:
            raise LdsxError(self.snapshot.refusal)
        return self.chosen_kernel() or self.snapshot.document.kernel()

    def progress(self, message: str, done: int, total: int) -> None:
        self.report({"message": message, "percentage": min(100, 100 * done // max(total, 1))})

    def cancel(self) -> None:
        self.cancelled = True
        self.job.cancel()
        self.on_cancel()
