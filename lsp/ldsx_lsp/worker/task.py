"""What a job is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ldsx.base.cancel import CancelToken
from ldsx.base.settings import spell_settings_with
from ldsx.session import Session
from ldsx_lsp.settings import in_editor
from ldsx_lsp.snapshot import Json, Snapshot, Source
from ldsx_lsp.worker.collector import suit_collector_to

if TYPE_CHECKING:
    from ldsx import Kernel
    from ldsx.assist import PlacedKernel


@dataclass(slots=True, eq=False)
class Task:
    """With a `lane` among its params, it runs in that thread, and keeps no other job waiting."""

    number: int
    name: str
    params: Json
    given: Source | None
    snapshots: dict[str, Snapshot]
    """The worker's latest of each document."""
    report: Callable[[Json], None]
    token: CancelToken = field(default_factory=CancelToken)
    _snapshot: Snapshot | None = None

    @property
    def source(self) -> Source:
        assert self.given
        return self.given

    @property
    def snapshot(self) -> Snapshot:
        if not self._snapshot:
            known = self.snapshots.get(self.source.uri)
            if known is None or known.source != self.source:
                known = self.snapshots[self.source.uri] = Snapshot(self.source, known)
                suit_collector_to(known)
            spell_settings_with(partial(in_editor, comment=known.comment))
            self._snapshot = known
        return self._snapshot

    @property
    def line(self) -> int:
        return self.snapshot.tree.position(self.offset)[0]

    @property
    def offset(self) -> int:
        position = self.params.get("position")
        return self.snapshot.offset(position) if position else 0

    @property
    def lines(self) -> range:
        """Of the request's range, from 1."""
        asked = self.params["range"]
        return range(asked["start"]["line"] + 1, asked["end"]["line"] + 2)

    def chosen_kernel(self) -> Kernel | None:
        if self.snapshot.is_source:
            overview = self.snapshot.overview
            group = overview.group_at(self.line, self.params.get("kernel")) if overview else []
            return self.chosen_config(group).kernel if group else None
        return self.snapshot.session.kernel_near(self.offset, self.params.get("kernel"))

    def chosen_config(self, group: list[PlacedKernel]) -> PlacedKernel:
        """The one that the request names, or else the worst."""
        assert self.snapshot.overview
        named = (each for each in group if (each.title or each.label) == self.params.get("config"))
        return next(named, None) or self.snapshot.overview.worst(group)

    def kernel(self) -> Kernel:
        """Raises, with the cause, if the document has none."""
        session, kernel = self.readable_session(), self.chosen_kernel()
        return (session.choosing(kernel) if kernel else session).kernel()

    def readable_session(self) -> Session:
        if refusal := self.snapshot.refusal:
            raise refusal
        return self.snapshot.produced()

    def progress(self, message: str, done: int, total: int) -> None:
        self.report({"message": message, "percentage": min(100, 100 * done // max(total, 1))})
