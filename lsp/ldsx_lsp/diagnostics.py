"""One file's diagnostics: the verifier's quick ones, and the LDS checks' slower ones."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, NamedTuple

from ldsx import Finding, KernelVerdict, LdsxError
from ldsx.base.errors import PlacedError
from ldsx.base.verdicts import Judge, KernelCheck, Position
from ldsx_lsp.connection import Connection
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.workers import WorkerLostError

if TYPE_CHECKING:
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
    """One kernel's diagnostics, and the findings that they were made from."""

    check: KernelCheck
    findings: tuple[Finding, ...] = ()
    diagnostics: tuple[Json, ...] = ()


class Diagnostics:
    def __init__(self, server: Connection, snapshot: Snapshot, version: int) -> None:
        self._server, self._uri = server, snapshot.source.uri
        self._verification: Verification | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._quick: list[Json] | None = None
        self._groups: dict[Position, Group] = {}
        """Of the kernels that have findings, by where each starts."""
        self._shown: tuple[list[Json], int] | None = None
        """The quick diagnostics last sent, and how many LDS ones went with them."""
        self._sent: list[Json] | None = None
        """What the client has for this version."""
        self._verified = self._analysed = False
        self._news = asyncio.Event()
        self.owes_lenses = False
        """The client has lenses that lack their verdicts."""
        self.restart(snapshot, version, None)

    def restart(self, snapshot: Snapshot, version: int, previous: Snapshot | None) -> None:
        """`previous` is the snapshot before an edit."""
        self._stop()
        self._snapshot, self._version = snapshot, version
        self._groups = _unaffected(self._groups, previous, snapshot) if previous else {}
        self._checks: dict[Position, KernelCheck] = {}
        self._judge: Judge | None = None
        self._failure: list[Json] = []
        self.verified: list[Finding] = []
        """What the verifier has found so far."""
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
        self._failure = []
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

    async def wait(self, seconds: float, *, for_checks: bool = True) -> bool:
        """Whether the verifier, and the checks too, have finished within this time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._verified and (self._analysed or not for_checks)):
                    self._news.clear()
                    await self._news.wait()
                return True
        return False

    def verdict_at(self, position: Position) -> KernelVerdict | None:
        """Of the kernel that starts there, once it has been both verified and checked."""
        check = self._checks.get(position)
        judge = self._judge if self._verified else None
        return judge.kernel_report(check).kernels[0] if check and judge else None

    async def _verify(self, snapshot: Snapshot, edited: bool) -> None:
        await asyncio.sleep(_QUERY_SECONDS)
        settings, found = self._server.settings, list[Finding]()
        by_compiler = snapshot.source.is_step or snapshot.session.is_log
        if settings.general_features and not by_compiler:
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

    def _set_quick(self, snapshot: Snapshot, verified: list[Finding]) -> None:
        self.verified, self._judge = verified, snapshot.session.judge(verified)
        found = self._judge.findings
        if not self._server.settings.general_features:
            own = {snapshot.tree.position(at) for at, _ in snapshot.document.comment_errors}
            found = tuple(each for each in found if (each.line, each.column) in own)
        found = (*self._refusals(snapshot), *found[:_MOST_ERRORS])
        self._quick = list(map(snapshot.diagnostic, found))
        self._groups = {at: self._judged(group) for at, group in self._groups.items()}
        would_blink = self._shown and self._shown[1] > len(self._lds())
        self._update(
            0 if self._analysed or self._errors_changed() or not would_blink else _GRACE_SECONDS
        )

    def _refusals(self, snapshot: Snapshot) -> Iterator[Finding]:
        """What would make `ldsx check` refuse the whole file."""
        if error := snapshot.refusal:
            line, why = (
                (error.line, error.cause) if isinstance(error, PlacedError) else (1, str(error))
            )
            yield Finding("syntax", "error", None, "", line, 1, why)
        elif not snapshot.source.is_step:
            for name in self._server.misspelt_pins:
                message = f"the setting ldsx.values pins %{name}, which no open file has"
                yield Finding("syntax", "error", None, "", 1, 1, message)

    def _judged(self, group: Group) -> Group:
        """Until this version has a judge, a group that was carried over stays as it was."""
        found = self._judge.kernel_report(group.check).findings if self._judge else group.findings
        if found == group.findings:
            return group
        return Group(group.check, found, tuple(map(self._snapshot.diagnostic, found)))

    def _errors_changed(self) -> bool:
        def gist(diagnostics: list[Json]) -> list[tuple[int, str]]:
            return [(each["range"]["start"]["line"], each["message"]) for each in diagnostics]

        return gist(self._quick or []) != gist(self._shown[0] if self._shown else [])

    async def _analyse(self, snapshot: Snapshot, edited: bool) -> None:
        await asyncio.sleep(_TYPING_SECONDS * edited)
        focus = snapshot.tree.position(snapshot.tree.change.start)[0] if edited else 1
        params, retries = {"focus": focus, "done": 0}, 1
        while True:
            try:
                checks, total = await self._server.analyst.call("check", snapshot.source, params)
            except LdsxError as error:
                if isinstance(error, WorkerLostError) and retries:
                    retries -= 1
                    continue
                note = Finding("not-analysed", "warning", None, "", 1, 1, f"not analysed: {error}")
                self._failure = [snapshot.diagnostic(note)]
                break
            for check in checks:
                self._checks[check.position] = check
                self._groups.pop(check.position, None)
                if check.findings:
                    self._groups[check.position] = self._judged(Group(check))
            params["done"] += len(checks)
            if params["done"] >= total:
                break
            self._update(_GRACE_SECONDS if params["done"] == len(checks) else _PROGRESS_SECONDS)
        self._groups = {at: group for at, group in self._groups.items() if at in self._checks}
        self._analysed = True
        self._update(0)
        self._announce_if_done()

    def _announce_if_done(self) -> None:
        if self._verified and self._analysed:
            self._server.notify("ldsx/analysed", {"uri": self._uri, "version": self._version})
            if self.owes_lenses:
                self.owes_lenses = False
                self._server.refresh("code_lens")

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
            params = {"uri": self._uri, "version": self._version}
            self._server.notify(
                "textDocument/publishDiagnostics", {**params, "diagnostics": self._take()}
            )
        elif self._sent is not None and self._server.can_refresh_diagnostics:
            self._sent = None
            self._server.request("workspace/diagnostic/refresh")

    def _lds(self) -> list[Json]:
        groups = (self._groups[position] for position in sorted(self._groups))
        return self._failure + [each for group in groups for each in group.diagnostics]

    def _take(self) -> list[Json]:
        quick, lds = self._quick or [], self._lds()
        self._shown, self._sent = (quick, len(lds)), quick + lds
        return self._sent


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        logging.error("diagnostics failed", exc_info=error)


def _unaffected(
    groups: dict[Position, Group], old: Snapshot, new: Snapshot
) -> dict[Position, Group]:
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
    for group in sorted(groups.values(), key=lambda each: abs(each.check.position[0] - first)):
        check = group.check  # through a global, any function can move its buffers
        spans = [(a[0], b[0]) for a, b in check.own + check.hosts if not check.uses_globals]
        if spans and all(high < first or (keeps_lines and low > lasts[0]) for low, high in spans):
            if (room := room - len(group.diagnostics)) < 0:
                break
            kept[check.position] = group
    return kept
