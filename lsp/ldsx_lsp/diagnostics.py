"""One file's diagnostics: the verifier's quick ones, and the LDS checks' slower ones."""

from __future__ import annotations

import asyncio
import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from ldsx import Finding, LdsxError
from ldsx.base.errors import PlacedError
from ldsx.session import NOTES, QUICK, THOROUGH
from ldsx_lsp.connection import Connection
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.wire import Encoded
from ldsx_lsp.worker.messages import CheckedKernel, Position
from ldsx_lsp.workers import WorkerLostError

if TYPE_CHECKING:
    from ldsx_lsp.verifying import Verification

_QUERY_SECONDS = 0.0005
"""A completion or hover that comes with an edit goes first."""
_TYPING_SECONDS, _COMPILING_SECONDS = 0.01, 0.3
_PROVING_SECONDS, _NOTES_SECONDS = 0.1, 0.5
"""How long typing must pause before those stages start."""
_GRACE_SECONDS = 0.4
"""How long an update may wait for the LDS checks, so that their findings do not blink."""
_PROGRESS_SECONDS = 2.0
_PULL_SECONDS = 2.0
_MOST_CARRIED = 64
_MOST_ERRORS = 500
_REACHES_FAR = re.compile(r"@|ldsx:|RUN:|// ---")


class Diagnostics:
    def __init__(self, server: Connection, snapshot: Snapshot, version: int) -> None:
        self._server, self._uri = server, snapshot.source.uri
        self._verification: Verification | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._quick: list[Json] | None = None
        self._groups: dict[Position, CheckedKernel] = {}
        """Of the kernels that have findings, by where each starts."""
        self._shown: tuple[list[Json], int] | None = None
        """The quick diagnostics last sent, and how many LDS ones went with them."""
        self._sent: tuple[list[Json], list[str]] | None = None
        """What the client has for this version."""
        self._verified = self._analysed = self._had_later_findings = False
        self._news = asyncio.Event()
        self.owes_lenses = False
        """The client has lenses that lack their verdicts."""
        self.restart(snapshot, version, None)

    def restart(self, snapshot: Snapshot, version: int, previous: Snapshot | None) -> None:
        """`previous` is the snapshot before an edit."""
        self._stop()
        self._version = version
        self._groups = _unaffected(self._groups, previous, snapshot) if previous else {}
        self._checked: dict[Position, CheckedKernel] = {}
        self.rejections: tuple[Finding, ...] = ()
        """The verifier's errors so far."""
        self._judged_with: dict[Position, tuple[Finding, ...]] = {}
        """What those were when each kernel was checked, in the order of checking."""
        self._final: set[Position] = set()
        """The kernels whose verdicts will not change."""
        self._first: list[str] | None = None
        """The findings of the quick stage, once it is over."""
        self._failure: list[str] = []
        self._quick, self._sent, self._verified, self._analysed = None, None, False, False
        self._is_done = False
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
        self._failure, self._is_done = [], True
        self._news.set()

    def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def pull(self) -> Encoded:
        """A client that can be told to ask again gets errors early; any other waits for all."""
        loop, can_refresh = asyncio.get_running_loop(), self._server.can_refresh_diagnostics
        deadline = loop.time() + _PULL_SECONDS
        while not self._is_done:
            late = loop.time() >= deadline
            has_first = self._first is not None and not self._timer
            if (
                can_refresh
                and self._quick is not None
                and (late or has_first or self._errors_changed())
            ):
                break
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), None if late else deadline - loop.time())
        return self._take()

    async def wait(self, seconds: float | None, *, for_checks: bool = True) -> bool:
        """Whether the verifier, and the checks too, have finished within this time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._is_done if for_checks else self._verified):
                    self._news.clear()
                    await self._news.wait()
                return True
        return False

    def is_final(self, position: Position) -> bool:
        return position in self._final

    def checked_at(self, position: Position) -> CheckedKernel | None:
        """The kernel that starts there, once the verifier's findings have had their say."""
        is_final = self._verified and self._judged_with.get(position) == self.rejections
        return self._checked[position] if is_final else None

    async def _verify(self, snapshot: Snapshot, edited: bool) -> None:
        await asyncio.sleep(_QUERY_SECONDS)
        settings, found = self._server.settings, list[Finding]()
        by_compiler = snapshot.source.is_step or snapshot.session.is_log
        is_ir = not (
            snapshot.is_source or snapshot.is_foreign or snapshot.tree.language == "amdgcn"
        )
        if settings.general_features and is_ir and not by_compiler:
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

    def _set_quick(self, snapshot: Snapshot, verified: list[Finding]) -> None:
        self.rejections = tuple(each for each in verified if each.severity == "error")
        if snapshot.session.input.kind:  # its own producer reads it, whatever ours lacks
            verified = [each for each in verified if each.code != "not-verified"]
        found = () if snapshot.is_foreign else snapshot.session.judge(verified).findings
        if not self._server.settings.general_features:
            own = {snapshot.tree.position(at) for at, _ in snapshot.document.comment_errors}
            found = tuple(each for each in found if (each.line, each.column) in own)
        found = (*self._refusals(snapshot), *found[:_MOST_ERRORS])
        self._quick = list(map(snapshot.diagnostic, found))
        would_blink = self._shown and self._shown[1] > len(self._lds())
        self._update(
            0 if self._analysed or self._errors_changed() or not would_blink else _GRACE_SECONDS
        )

    def _refusals(self, snapshot: Snapshot) -> Iterator[Finding]:
        """What would make `ldsx check` refuse the whole file."""
        if snapshot.source.is_step or snapshot.is_foreign:
            return
        if error := snapshot.refusal:
            line, why = (
                (error.line, error.cause) if isinstance(error, PlacedError) else (1, str(error))
            )
            yield Finding("syntax", "error", None, "", line, 1, why)
        else:
            for name in self._server.misspelt_pins:
                message = f"the setting ldsx.values pins %{name}, which no open file has"
                yield Finding("syntax", "error", None, "", 1, 1, message)

    def _errors_changed(self) -> bool:
        def gist(diagnostics: list[Json]) -> list[tuple[int, str]]:
            return [(each["range"]["start"]["line"], each["message"]) for each in diagnostics]

        return gist(self._quick or []) != gist(self._shown[0] if self._shown else [])

    async def _analyse(self, snapshot: Snapshot, edited: bool) -> None:
        is_compiled = snapshot.session.input.kind is not None
        await asyncio.sleep((_COMPILING_SECONDS if is_compiled else _TYPING_SECONDS) * edited)
        await self._find_first(snapshot, edited)
        self._announce("ldsx/found" if self._server.settings.client_commands else None)
        await asyncio.sleep(_PROVING_SECONDS * edited)
        await self._check_kernels(snapshot, edited, THOROUGH)
        self._update(0)
        self._is_done = True
        self._announce("ldsx/analysed")
        if any(each.verdict["verdict"] == "proved" for each in self._checked.values()):
            await asyncio.sleep(_NOTES_SECONDS)
            known = self._lds()
            await self._check_kernels(snapshot, edited, NOTES)
            self._update(0)
            if self._lds() != known and self._server.settings.client_commands:
                self._announce("ldsx/found")

    async def _find_first(self, snapshot: Snapshot, edited: bool) -> None:
        """It does not wait for the verifier, so a late rejection has it check the first again."""
        stale = sys.maxsize
        while stale and not self._failure:
            self._analysed = False
            await self._check_kernels(snapshot, edited, QUICK, stale)
            self._analysed = True
            # What only other values show is about to be found again, unless the edit has mended it.
            self._update(_GRACE_SECONDS if edited and self._had_later_findings else 0)
            await self.wait(None, for_checks=False)
            judged = enumerate(self._judged_with.values(), 1)
            stale = max((count for count, was in judged if was != self.rejections), default=0)
        self._first = self._lds()

    def _announce(self, method: str | None) -> None:
        self._news.set()
        if method:
            self._server.notify(method, {"uri": self._uri, "version": self._version})
        if self.owes_lenses:
            self.owes_lenses = False
            self._server.refresh("code_lens")

    async def _check_kernels(
        self, snapshot: Snapshot, edited: bool, stage: int, most: int = sys.maxsize
    ) -> None:
        focus = snapshot.tree.position(snapshot.tree.change.start)[0] if edited else 1
        asked = {"focus": focus, "stage": stage, "lane": stage != QUICK and "proofs"}
        done, retries = 0, 1
        while not (self._failure or snapshot.is_foreign):
            params = asked | {"done": done, "verified": (rejections := self.rejections)}
            try:
                checked, total = await self._server.analyst.call("check", snapshot.source, params)
            except LdsxError as error:
                if isinstance(error, WorkerLostError) and retries:
                    retries -= 1
                    continue
                note = Finding("not-analysed", "warning", None, "", 1, 1, f"not analysed: {error}")
                self._failure = [snapshot.encoded(note)]
                break
            for each in checked:
                self._checked[each.position], self._judged_with[each.position] = each, rejections
                if each.diagnostics or each.position in self._groups:
                    self._groups[each.position] = each
                if stage != QUICK:
                    self._final.add(each.position)
            done += len(checked)
            if done >= min(total, most):
                break
            self._update(_GRACE_SECONDS if done == len(checked) else _PROGRESS_SECONDS)
        self._groups = {at: each for at, each in self._checked.items() if each.diagnostics}
        if stage != QUICK:
            self._had_later_findings = self._lds() != self._first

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
        self._news.set()
        if self._quick is None or (self._quick, self._lds()) == self._sent:
            return
        if not self._server.pulls_diagnostics:
            params = {"uri": self._uri, "version": self._version}
            self._server.notify(
                "textDocument/publishDiagnostics", {**params, "diagnostics": self._take()}
            )
        elif self._sent is not None and self._server.can_refresh_diagnostics:
            self._sent = None
            self._server.request("workspace/diagnostic/refresh")

    def _lds(self) -> list[str]:
        groups = filter(self._stands, (self._groups[position] for position in sorted(self._groups)))
        return self._failure + [each for group in groups for each in group.diagnostics]

    def _stands(self, group: CheckedKernel) -> bool:
        """The verifier has rejected nothing in it since it was checked."""
        if self._judged_with.get(group.position, self.rejections) == self.rejections:
            return True
        spans, lines = group.rests_on or [(0, sys.maxsize)], [e.line for e in self.rejections]
        return not any(low <= line <= high for low, high in spans for line in lines)

    def _take(self) -> Encoded:
        quick, lds = self._quick or [], self._lds()
        self._shown, self._sent = (quick, len(lds)), (quick, lds)
        return Encoded([*map(json.dumps, quick), *lds])


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        logging.error("diagnostics failed", exc_info=error)


def _unaffected(
    groups: dict[Position, CheckedKernel], old: Snapshot, new: Snapshot
) -> dict[Position, CheckedKernel]:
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
    for group in sorted(groups.values(), key=lambda each: abs(each.position[0] - first)):
        spans = group.rests_on
        if spans and all(high < first or (keeps_lines and low > lasts[0]) for low, high in spans):
            if (room := room - len(group.diagnostics)) < 0:
                break
            kept[group.position] = group
    return kept
