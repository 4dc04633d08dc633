"""One file's diagnostics: the verifier's quick ones, and the LDS checks' slower ones."""

from __future__ import annotations

import asyncio
import logging
import re
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.base.verdicts import Judge
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.workers import WorkerLostError

if TYPE_CHECKING:
    from ldsx_lsp.files import OpenFile
    from ldsx_lsp.server import Server
    from ldsx_lsp.verifying import Verification

_QUERY_SECONDS = 0.0005
"""A completion or hover that comes with an edit goes first."""
_TYPING_SECONDS = 0.03
_GRACE_SECONDS = 0.4
"""How long an update may wait for the LDS checks, so that their findings do not blink."""
_PROGRESS_SECONDS = 2.0
_PULL_SECONDS = 2.0
_MOST_CARRIED = 64
_MOST_ERRORS = 500
_REACHES_FAR = re.compile(r"@|ldsx:|RUN:|// ---")


class Group(NamedTuple):
    """One kernel's diagnostics."""

    line: int
    rests_on: list[tuple[int, int]] | None
    """The lines of the functions that they depend on; None for any."""
    diagnostics: list[Json]


class Diagnostics:
    def __init__(self, server: Server, file: OpenFile) -> None:
        self._server, self._file = server, file
        self._verification: Verification | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._quick: list[Json] | None = None
        self._groups: dict[int, Group] = {}
        self._shown: tuple[list[Json], int] | None = None
        """The quick diagnostics last sent, and how many LDS ones went with them."""
        self._sent: list[Json] | None = None
        """What the client has for this version."""
        self._verified = self._analysed = False
        self._news = asyncio.Event()

    def restart(self, previous: Snapshot | None) -> None:
        """Check the file's current snapshot. `previous` is the one before an edit."""
        self._stop()
        snapshot = self._file.snapshot
        self._groups = _unaffected(self._groups, previous, snapshot) if previous else {}
        self._quick, self._sent, self._verified, self._analysed = None, None, False, False
        edited = previous is not None
        jobs = self._verify(snapshot, edited), self._analyse(snapshot, edited)
        self._tasks = [asyncio.create_task(job) for job in jobs]
        for task in self._tasks:
            task.add_done_callback(_log_failure)

    def close(self) -> None:
        self._stop()
        if self._verification:
            self._verification.close()
        self._quick, self._groups, self._verified, self._analysed = [], {}, True, True
        self._news.set()

    def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def pull(self) -> list[Json]:
        """A client that can be told to ask again gets errors early; any other waits for all."""
        loop, can_refresh = asyncio.get_running_loop(), self._server.can_refresh_diagnostics
        deadline = loop.time() + _PULL_SECONDS
        while not (self._verified and self._analysed):
            late = loop.time() >= deadline
            if can_refresh and self._quick is not None and (late or self._errors_changed()):
                break
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), None if late else deadline - loop.time())
        return self._take()

    async def _verify(self, snapshot: Snapshot, edited: bool) -> None:
        await asyncio.sleep(_QUERY_SECONDS)
        settings = self._server.settings
        if snapshot.refusal:
            place = re.match(r"line (\d+): ", snapshot.refusal)
            line, why = (
                int(place[1]) if place else 1,
                snapshot.refusal[place.end() if place else 0 :],
            )
            found = [Finding("syntax", "error", None, "", line, 1, why)]
        elif not settings.general_features:
            own = {snapshot.tree.position(at) for at, _ in snapshot.document.directives.errors}
            found = [f for f in snapshot.document.syntax_errors if (f.line, f.column) in own]
        elif self._file.is_step or snapshot.tree.language == "llvm":
            found = snapshot.document.syntax_errors
        else:
            from ldsx_lsp.verifying import Verification

            if self._verification is None or self._verification.settings != settings:
                if self._verification:
                    self._verification.close()
                self._verification = Verification(settings)
            shown = self._shown[0] if self._shown else []
            showing = [each["range"]["start"]["line"] + 1 for each in shown]
            async with aclosing(self._verification.findings(snapshot, edited, showing)) as stages:
                async for found, is_final in stages:
                    if not is_final:
                        self._set_quick(snapshot, found)
        self._verified = True
        self._set_quick(snapshot, found)
        self._announce_if_done()

    def _set_quick(self, snapshot: Snapshot, found: list[Finding]) -> None:
        kept = Judge(found, {}, snapshot.document.directives.ignored, ()).findings
        self._quick = list(map(snapshot.diagnostic, kept[:_MOST_ERRORS]))
        would_blink = self._shown and self._shown[1] > len(self._lds())
        self._update(
            0 if self._analysed or self._errors_changed() or not would_blink else _GRACE_SECONDS
        )

    def _errors_changed(self) -> bool:
        def gist(diagnostics: list[Json]) -> list[tuple[int, str]]:
            return [(each["range"]["start"]["line"], each["message"]) for each in diagnostics]

        return gist(self._quick or []) != gist(self._shown[0] if self._shown else [])

    async def _analyse(self, snapshot: Snapshot, edited: bool) -> None:
        await asyncio.sleep(_TYPING_SECONDS * edited)
        params = {"focus": snapshot.tree.change.start if edited else 0, "done": 0}
        fresh: dict[int, Group] = {}
        retries = 1
        while True:
            try:
                answer = await self._server.analyst.call("check", snapshot.source, params)
            except LdsxError as error:
                if isinstance(error, WorkerLostError) and retries:
                    retries -= 1
                    continue
                note = Finding("not-analysed", "warning", None, "", 1, 1, f"not analysed: {error}")
                fresh[0] = Group(0, None, [snapshot.diagnostic(note)])
                break
            for line, rests_on, diagnostics in answer["groups"]:
                if diagnostics:
                    earlier = fresh[line].diagnostics if line in fresh else []
                    fresh[line] = self._groups[line] = Group(line, rests_on, earlier + diagnostics)
            params["done"] += len(answer["groups"])
            if params["done"] >= answer["total"]:
                break
            self._update(
                _GRACE_SECONDS if params["done"] == len(answer["groups"]) else _PROGRESS_SECONDS
            )
        self._groups, self._analysed = fresh, True
        self._update(0)
        self._announce_if_done()

    def _announce_if_done(self) -> None:
        if self._verified and self._analysed:
            params = {"uri": self._file.uri, "version": self._file.version}
            self._server.notify("ldsx/analysed", params)

    def _update(self, within: float) -> None:
        self._news.set()
        if not within:
            self._send()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(within, self._send)

    def _send(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._quick is None or self._quick + self._lds() == self._sent:
            return
        if not self._server.pulls_diagnostics:
            params = {"uri": self._file.uri, "version": self._file.version}
            self._server.notify(
                "textDocument/publishDiagnostics", {**params, "diagnostics": self._take()}
            )
        elif self._sent is not None and self._server.can_refresh_diagnostics:
            self._sent = None
            self._server.request("workspace/diagnostic/refresh")

    def _lds(self) -> list[Json]:
        return [each for line in sorted(self._groups) for each in self._groups[line].diagnostics]

    def _take(self) -> list[Json]:
        quick, lds = self._quick or [], self._lds()
        self._shown, self._sent = (quick, len(lds)), quick + lds
        return self._sent


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        logging.error("diagnostics failed", exc_info=error)


def _unaffected(groups: dict[int, Group], old: Snapshot, new: Snapshot) -> dict[int, Group]:
    """The groups near an edit that it can neither change nor move, so that they need not blink."""
    if not groups or new.generation != old.generation + 1:
        return {}
    start, old_end, new_end = new.tree.change
    around = [op for op in new.tree.ops_at(start) if op.is_function]
    if not around or start < new.tree.offset(around[0]) + around[0].end - around[0].start:
        return {}
    first = new.tree.position(start)[0]
    lasts = old.tree.position(old_end)[0], new.tree.position(new_end)[0]
    for side, last in zip((old, new), lasts, strict=True):
        lines = side.text[side.tree.line_start(first) : side.tree.line_start(last + 1)]
        if _REACHES_FAR.search(lines) or lines.count("{") != lines.count("}"):
            return {}
    kept, room, keeps_lines = {}, _MOST_CARRIED, lasts[0] == lasts[1]
    for group in sorted(groups.values(), key=lambda each: abs(each.line - first)):
        spans = group.rests_on
        if spans and all(high < first or (keeps_lines and low > lasts[0]) for low, high in spans):
            if (room := room - len(group.diagnostics)) < 0:
                break
            kept[group.line] = group
    return kept
