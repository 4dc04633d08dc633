"""Scheduling one file's verifier. Its thread mostly waits for the compiler's own process."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable

from ldsx import Document, Finding, LdsxError
from ldsx.base.cancel import Cancelled, CancelToken
from ldsx.session import LiveVerifier
from ldsx_lsp.settings import EditorSettings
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

_Found = list[Finding] | None


class Verification:
    """It asks one thing at a time, so that a file needs only one compiler."""

    def __init__(self, settings: EditorSettings) -> None:
        self.settings = settings
        self._verifier: LiveVerifier | None = None
        self._missing = ""
        self._job = CancelToken()
        self._running: asyncio.Future[_Found] | None = None
        self._began = 0.0
        try:
            self._verifier = LiveVerifier(settings.opt)
        except LdsxError as error:
            self._missing = str(error)

    async def findings(
        self, snapshot: Snapshot, edited: bool, showing: list[int]
    ) -> AsyncGenerator[tuple[list[Finding], bool]]:
        """What it has found, and whether that is all. `showing` has the last findings' lines."""
        document, verifier = snapshot.document, self._verifier
        known, broken = list[Finding](), bool(document.syntax_errors)
        if not verifier:
            yield [_not_verified(snapshot, self._missing)], True
            return
        typed, function, size = verifier.edited(document) if edited else (range(0), range(0), 0)
        if size > _LONG_FUNCTION:
            own = None if broken else await self._run(snapshot, verifier.verify_ops)
            mended = own is not None and all(line in typed for line in showing)
            if has_news := bool((known := own or []) or broken or mended):
                yield known, False
            await asyncio.sleep(_FUNCTION_PAUSE if has_news or not showing else 0)
        elif size and len(document.text) > _LONG_FILE and all(n in function for n in showing):
            if (own := await self._run(snapshot, verifier.verify_function)) is not None:
                yield (known := own), False
                await asyncio.sleep(_FILE_PAUSE)
        whole = asyncio.ensure_future(self._run(snapshot, verifier.verify))
        try:
            patience = _WAIT_WITH_ERRORS if known or broken else _WAIT_WITHOUT
            if not (await asyncio.wait([whole], timeout=patience))[0]:
                yield known, False
            found = await whole
        finally:
            whole.cancel()
        yield found or [], True

    async def _run(
        self, snapshot: Snapshot, work: Callable[[Document, CancelToken], _Found]
    ) -> _Found:
        loop = asyncio.get_running_loop()
        if self._running and not self._running.done():
            patience = max(0, self._began + _PATIENCE_SECONDS - loop.time())
            if not (await asyncio.wait([self._running], timeout=patience))[0]:
                self._job.cancel()
                await asyncio.wait([self._running])
        job = self._job = CancelToken()
        timeout = self.settings.worker_timeout + _SECONDS_PER_MEGABYTE * len(snapshot.text) / 1e6

        def guarded() -> _Found:
            try:
                return work(snapshot.document, job)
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
