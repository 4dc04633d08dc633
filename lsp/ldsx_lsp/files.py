"""A file that the editor has open."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pygls.exceptions import JsonRpcContentModified

from ldsx import LdsxError
from ldsx_lsp.connection import Connection
from ldsx_lsp.diagnostics import Diagnostics
from ldsx_lsp.snapshot import Json, Snapshot, Source
from ldsx_lsp.worker.messages import Explained

T = TypeVar("T")

_WATCH_SECONDS = 2


class OpenFile:
    def __init__(self, connection: Connection, source: Source, version: int) -> None:
        self.uri, self.version = source.uri, version
        self.is_step = source.is_step
        self.snapshot = Snapshot(source)
        self.timings: dict[int, str] = {}
        """What each kernel's last run measured, by its line."""
        self.hover: tuple[object, asyncio.Task[Explained]] | None = None
        """The latest hover's analysis, which goes on if the hover could not wait for it."""
        self._outdated: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.diagnostics = Diagnostics(connection, self.snapshot, version)
        self._connection = connection
        self._watching = (
            asyncio.create_task(self._watch_builds()) if self.snapshot.is_source else None
        )

    def edit(self, changes: list[Json], version: int) -> None:
        previous = self.snapshot
        self.snapshot, self.version = previous.changed(changes), version
        self._outdate()
        self.timings = {}
        self.diagnostics.restart(self.snapshot, version, previous)

    def reconfigure(self, source: Source) -> None:
        self._renew(options=source.options, compiler=source.compiler)

    def save(self) -> None:
        """A source is compiled again even if it is the same, since its headers may not be."""
        if self.snapshot.is_source:
            self._renew(saved=self.snapshot.text, builds=self.snapshot.source.builds + 1)
            self._connection.refresh_results()

    def _renew(self, **changes: Any) -> None:
        self.snapshot = Snapshot(replace(self.snapshot.source, **changes), self.snapshot)
        self._outdate()
        self.check_again()

    async def _watch_builds(self) -> None:
        """Running a script fills Triton's cache, and leaves its text as it is."""
        known = None
        while True:
            if not self.snapshot.is_foreign:
                with suppress(LdsxError):
                    stamp = [await self._connection.analyst.call("stamp", self.snapshot.source, {})]
                    if known and stamp != known:
                        self._renew(builds=self.snapshot.source.builds + 1)
                        self._connection.refresh_results()
                    known = stamp
            await asyncio.sleep(_WATCH_SECONDS)

    def lacks_value(self, name: str) -> bool:
        """Only its builds know the names in what a producer reads, and those are a worker's."""
        session = self.snapshot.named.session
        return (
            name not in self.snapshot.text if session.input.kind else name in session.unknown_pins
        )

    def check_again(self) -> None:
        self.diagnostics.restart(self.snapshot, self.version, None)

    def close(self) -> None:
        self._outdate()
        if self._watching:
            self._watching.cancel()
        self.diagnostics.close()

    def _outdate(self) -> None:
        if self.hover:
            self.hover[1].cancel()
        self.hover = None
        self._outdated.set_result(None)
        self._outdated = self._outdated.get_loop().create_future()

    async def while_current(self, work: Awaitable[T]) -> T:
        """Give the work up if the text or the settings change first."""
        task, outdated = asyncio.ensure_future(work), self._outdated
        try:
            await asyncio.wait([task, outdated], return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
        if outdated.done():
            raise JsonRpcContentModified
        return task.result()
