"""Scheduling one file's verifier. Its thread mostly waits for the compiler's own process."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable
from functools import partial

from ldsx.compiler.spot_check import in_long_function, spot_check
from ldsx.compiler.verify import Verifier
from ldsx.compiler.worker import Cancelled, Job
from ldsx.errors import LdsxError
from ldsx.findings import Finding
from ldsx_lsp.settings import Settings
from ldsx_lsp.snapshot import Snapshot

_PAUSE_SECONDS = 0.25
"""How long typing must stop before a long function is verified whole."""
_PATIENCE_SECONDS = 0.5
"""Stopping a stale check kills a warm compiler, so a young one is left to finish."""
_WAIT_WITH_ERRORS, _WAIT_WITHOUT = 0.05, 3.0
_SECONDS_PER_MEGABYTE = 10


class _Lane:
    """A verifier that is asked one thing at a time."""

    def __init__(self, opt: str | None) -> None:
        self.verifier = Verifier(opt)
        self._job = Job()
        self._running: asyncio.Future[list[Finding] | str] | None = None
        self._began = 0.0

    async def run(
        self, work: Callable[[Job], list[Finding]], timeout: float
    ) -> list[Finding] | str:
        """The findings, or why there are none."""
        loop = asyncio.get_running_loop()
        if self._running and not self._running.done():
            patience = max(0, self._began + _PATIENCE_SECONDS - loop.time())
            if not (await asyncio.wait([self._running], timeout=patience))[0]:
                self.cancel()
                await asyncio.wait([self._running])
        job = self._job = Job()

        def guarded() -> list[Finding] | str:
            try:
                return work(job)
            except Cancelled:
                return f"the compiler did not answer within {timeout:.0f} s"
            except LdsxError as error:
                return str(error)

        self._running, self._began = loop.run_in_executor(None, guarded), loop.time()
        watchdog = loop.call_later(timeout, job.cancel)
        self._running.add_done_callback(lambda _: watchdog.cancel())
        return await asyncio.shield(self._running)

    def cancel(self) -> None:
        self._job.cancel()


class Verification:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lanes: list[_Lane] = []
        self._missing = ""
        try:
            self._lanes = [_Lane(settings.opt), _Lane(settings.opt)]
            self._lanes[0].verifier.start()
        except LdsxError as error:
            self._missing = str(error)

    async def findings(
        self, snapshot: Snapshot, showing: bool
    ) -> AsyncGenerator[tuple[list[Finding], bool]]:
        """What is known, and whether that is all. `showing`: the last version had errors."""
        document, known = snapshot.document, snapshot.document.syntax_errors
        if not self._lanes:
            yield [*known, _not_verified(snapshot, self._missing)], True
            return
        whole, spot = self._lanes
        timeout = self.settings.worker_timeout
        if snapshot.tree.change.start and in_long_function(
            snapshot.tree, snapshot.tree.change.start
        ):
            alone = partial(spot_check, document, snapshot.names, spot.verifier)
            spotted = [] if known else await spot.run(alone, timeout)
            if known := known or (spotted if isinstance(spotted, list) else []):
                yield known, False
            if known or not showing:
                await asyncio.sleep(_PAUSE_SECONDS)
        timeout += _SECONDS_PER_MEGABYTE * len(snapshot.text) / 1e6
        verdict = asyncio.ensure_future(
            whole.run(partial(whole.verifier.verify, document), timeout)
        )
        try:
            await asyncio.wait([verdict], timeout=_WAIT_WITH_ERRORS if known else _WAIT_WITHOUT)
            if not verdict.done():
                yield known, False
            found = await verdict
        finally:
            verdict.cancel()
        rest = found if isinstance(found, list) else [_not_verified(snapshot, found)]
        yield [*document.syntax_errors, *rest], True

    def close(self) -> None:
        for lane in self._lanes:
            lane.cancel()


def _not_verified(snapshot: Snapshot, why: str) -> Finding:
    return Finding("not-verified", "note", None, snapshot.source.name, 1, 1, f"not verified: {why}")
