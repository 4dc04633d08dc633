"""A file that the editor has open."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any, TypeVar

from pygls.exceptions import JsonRpcContentModified

from ldsx_lsp.connection import Connection
from ldsx_lsp.diagnostics import Diagnostics
from ldsx_lsp.snapshot import Json, Snapshot, Source

T = TypeVar("T")


class OpenFile:
    def __init__(self, connection: Connection, source: Source, version: int) -> None:
        self.uri, self.version = source.uri, version
        self.is_step = source.is_step
        self.snapshot = Snapshot(source)
        self.timings: dict[int, str] = {}
        """What each kernel's last run measured, by its line."""
        self.hover: tuple[object, asyncio.Task[tuple[list[str], bool]]] | None = None
        """The latest hover's analysis, which goes on if the hover could not wait for it."""
        self._outdated: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.diagnostics = Diagnostics(connection, self.snapshot, version)

    def edit(self, changes: list[Json], version: int) -> None:
        previous = self.snapshot
        self.snapshot, self.version = previous.changed(changes), version
        self._outdate()
        self.timings = {}
        self.diagnostics.restart(self.snapshot, version, previous)

    def reconfigure(self, source: Source) -> None:
        self.snapshot = Snapshot(replace(source, text=self.snapshot.text), self.snapshot)
        self._outdate()
        self.check_again()

    def check_again(self) -> None:
        self.diagnostics.restart(self.snapshot, self.version, None)

    def close(self) -> None:
        self._outdate()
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
