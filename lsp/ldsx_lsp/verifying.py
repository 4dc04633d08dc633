"""Scheduling one file's verifier. Its thread mostly waits for the compiler's own process."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from functools import partial

from ldsx.base.cancel import Cancelled, CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.verify.spot_check import edited_lines, spot_check
from ldsx.verify.verifier import Verifier
from ldsx_lsp.settings import Settings
from ldsx_lsp.snapshot import Snapshot

_LONG_FILE, _LONG_FUNCTION = 200_000, 50_000
"""Characters. Past these, the part just edited is verified first."""
_FILE_PAUSE, _FUNCTION_PAUSE = 0.05, 0.25
"""The seconds that typing must stop before all of a long file, or function, is verified."""
_PATIENCE_SECONDS = 0.3
"""Stopping a stale check kills a warm compiler, so a young one is left to finish."""
_WAIT_WITH_ERRORS, _WAIT_WITHOUT = 0.05, 3.0
"""The seconds that what is already known waits for the verifier."""
_SECONDS_PER_MEGABYTE = 10

_Verdict = list[Finding] | None


class Verification:
    """It asks one thing at a time, so that a file needs only one compiler."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._verifiers: tuple[Verifier, Verifier] | None = None
        self._missing = ""
        self._job = CancelToken()
        self._running: asyncio.Future[_Verdict] | None = None
        self._began = 0.0
        try:
            self._verifiers = Verifier(settings.opt), Verifier(settings.opt)
            self._verifiers[0].start()
        except LdsxError as error:
            self._missing = str(error)

    async def findings(
        self, snapshot: Snapshot, edited: bool, showing: list[int]
    ) -> AsyncGenerator[tuple[list[Finding], bool]]:
        """What is known, and whether that is all. `showing` has the lines of the last findings."""
        document, tree = snapshot.document, snapshot.tree
        known = syntax = document.syntax_errors
        if not self._verifiers:
            yield [*syntax, _not_verified(snapshot, self._missing)], True
            return
        whole, alone = self._verifiers
        around = tree.ops_at(tree.change.start) if edited else ()
        if function := next((op for op in around if op.is_function), None):
            start, end = tree.extent(function)
            lines = range(tree.position(start)[0], tree.position(end)[0] + 1)
            if end - start > _LONG_FUNCTION:
                work = partial(spot_check, document, snapshot.names, alone)
                own = None if syntax else await self._run(snapshot, work)
                mended = own is not None and all(line in edited_lines(tree) for line in showing)
                if (known := syntax or own or []) or mended:
                    yield known, False
                await asyncio.sleep(_FUNCTION_PAUSE if known or mended or not showing else 0)
            elif len(tree.text) > _LONG_FILE and all(line in lines for line in showing):
                own = await self._run(snapshot, partial(whole.verify_function, document, function))
                if own is not None:
                    yield (known := syntax + own), False
                    await asyncio.sleep(_FILE_PAUSE)
        verdict = asyncio.ensure_future(self._run(snapshot, partial(whole.verify, document)))
        try:
            await asyncio.wait([verdict], timeout=_WAIT_WITH_ERRORS if known else _WAIT_WITHOUT)
            if not verdict.done():
                yield known, False
            found = await verdict
        finally:
            verdict.cancel()
        yield syntax + (found or []), True

    async def _run(self, snapshot: Snapshot, work: Callable[[CancelToken], _Verdict]) -> _Verdict:
        loop = asyncio.get_running_loop()
        if self._running and not self._running.done():
            patience = max(0, self._began + _PATIENCE_SECONDS - loop.time())
            if not (await asyncio.wait([self._running], timeout=patience))[0]:
                self._job.cancel()
                await asyncio.wait([self._running])
        job = self._job = CancelToken()
        timeout = self.settings.worker_timeout + _SECONDS_PER_MEGABYTE * len(snapshot.text) / 1e6

        def guarded() -> _Verdict:
            try:
                return work(job)
            except Cancelled:
                why = f"the compiler did not answer within {timeout:.0f} s"
            except LdsxError as error:
                why = str(error)
            except Exception as error:
                logging.exception("verifying failed")
                why = f"ldsx failed: {error!r}"
            return [_not_verified(snapshot, why)]

        self._running, self._began = loop.run_in_executor(None, guarded), loop.time()
        watchdog = loop.call_later(timeout, job.cancel)
        self._running.add_done_callback(lambda _: watchdog.cancel())
        return await asyncio.shield(self._running)

    def close(self) -> None:
        self._job.cancel()


def _not_verified(snapshot: Snapshot, why: str) -> Finding:
    return Finding("not-verified", "note", None, snapshot.source.name, 1, 1, f"not verified: {why}")
