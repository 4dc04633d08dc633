"""The server: starting and stopping, changes of settings, and the open files."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter, run_async
from pygls.uris import to_fs_path

from ldsx import LdsxError
from ldsx.assist import is_source_name
from ldsx.base.options import Options
from ldsx.toolchain.compilers import find_toolchain
from ldsx_lsp.connection import ERROR, WARNING, Connection
from ldsx_lsp.files import OpenFile
from ldsx_lsp.settings import read_settings
from ldsx_lsp.snapshot import Json, Source
from ldsx_lsp.wire import stdin_reader
from ldsx_lsp.workers import OnProgress


class Server(Connection):
    def __init__(self, version: str) -> None:
        super().__init__(version)
        self.files: dict[str, OpenFile] = {}
        self.step_options: dict[str, Options] = {}
        """What each step's text has lost of its kernel's chip and launch."""
        self.slow_queries = ThreadPoolExecutor(2)
        """Apart from the loop's own pool, so that the verifier never queues behind them."""
        self._initial: Json = {}
        self._complaints: list[str] = []
        self._in_progress: dict[int | str, asyncio.Task[Any]] = {}

    def serve(self) -> int:
        """Answer on stdio until the client leaves, and return the exit status."""
        with contextlib.suppress(BrokenPipeError, KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(self._serve())
        return 0 if self.protocol._shutdown else 1

    async def _serve(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        self.protocol.fm.add_builtin_feature(types.EXIT, lambda _: task.cancel())
        self.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
        if sys.platform != "win32":
            loop.add_signal_handler(signal.SIGTERM, task.cancel)
        reader = await stdin_reader()
        try:
            await run_async(
                threading.Event(), reader, self.protocol, None, self.report_server_error
            )
        finally:
            self.close_files()
            await asyncio.gather(self.analyst.stop(), self.stepper.stop(), self.runner.stop())

    def close_files(self) -> None:
        while self.files:
            self.files.popitem()[1].close()

    def report_server_error(self, error: Exception, source: object) -> None:
        if not isinstance(error, JsonRpcException):  # `routes` has logged those that matter
            logging.error("a message was dropped", exc_info=error)

    def file(self, params: Json) -> OpenFile:
        uri = params["textDocument"]["uri"]
        if uri not in self.files:
            raise LdsxError(f"{uri} is not open")
        return self.files[uri]

    def source(self, uri: str, text: str) -> Source:
        options = self.step_options.get(uri, self.settings.options)
        name = to_fs_path(uri) if uri.startswith("file:") else None
        encoding = self.workspace.position_encoding or types.PositionEncodingKind.Utf16
        source = Source(uri, name or uri, text, options, types.PositionEncodingKind(encoding).value)
        saved = text if is_source_name(source.name) else None
        return replace(source, saved=saved, compiler=self.settings.compiler)

    async def new_token(self) -> str | None:
        """For progress that the client did not ask for."""
        if not self.can("window.work_done_progress"):
            return None
        token = str(uuid.uuid4())
        try:
            await self.protocol.send_request_async(
                "window/workDoneProgress/create", {"token": token}
            )
        except JsonRpcException:
            return None
        return token

    @contextlib.contextmanager
    def progress_of(self, params: Json, title: str) -> Iterator[OnProgress | None]:
        """Report on the request's `workDoneToken`, if it has one."""
        token, task = params.get("workDoneToken"), asyncio.current_task()
        if token is None or task is None:
            yield None
            return

        def send(kind: str, value: Json) -> None:
            self.notify("$/progress", {"token": token, "value": {"kind": kind, **value}})

        self._in_progress[token] = task
        send("begin", {"title": title, "cancellable": True, "percentage": 0})
        try:
            yield lambda value: send("report", value)
        finally:
            self._in_progress.pop(token, None)
            send("end", {})

    def cancel_progress(self, params: Json) -> None:
        if task := self._in_progress.get(params["token"]):
            task.cancel()

    def begin(self, params: types.InitializeParams) -> None:
        given = params.initialization_options
        given = given.get("ldsx", given) if isinstance(given, dict) else None
        self._initial = given if isinstance(given, dict) else {}
        self.settings, _ = read_settings(self._initial)
        self.pulls_diagnostics = self.can("text_document.diagnostic")
        self.can_refresh_diagnostics = self.can("workspace.diagnostics.refresh_support")

    async def ready(self, params: Json) -> None:
        self._configure({})
        if self.settings.general_features:
            with contextlib.suppress(LdsxError):  # a file's diagnostics will say why
                find_toolchain(self.settings.opt).warm()
        await self.analyst.start()

    async def change_settings(self, params: Json) -> None:
        given = params.get("settings")
        section = given.get("ldsx") if isinstance(given, dict) else None
        if section is None and self.can("workspace.configuration"):
            asked = {"items": [{"section": "ldsx"}]}
            section = (await self.protocol.send_request_async("workspace/configuration", asked))[0]
        section = given if section is None else section
        if isinstance(section, dict):
            self._configure(section)

    def _configure(self, given: Json) -> None:
        fixed = {"clientCommands": self._initial.get("clientCommands")}
        settings, complaints = read_settings(self._initial | given | fixed)
        for complaint in complaints:
            if complaint not in self._complaints:
                self.show(WARNING, complaint)
        self._complaints = complaints
        if settings == self.settings:
            return
        same_runs, self.settings = settings.for_runs == self.settings.for_runs, settings
        for uri, file in self.files.items():
            file.reconfigure(self.source(uri, ""))
            file.timings = file.timings if same_runs else {}
        self._look_for_pins()
        self.refresh("semantic_tokens")
        self.refresh_results()

    def did_open(self, params: Json) -> None:
        item = params["textDocument"]
        self.did_close(params)
        with self._giving_up_on(params):
            source = self.source(item["uri"], item["text"])
            self.files[item["uri"]] = OpenFile(self, source, item["version"])
        self._look_for_pins()

    def did_change(self, params: Json) -> None:
        if file := self.files.get(params["textDocument"]["uri"]):
            with self._giving_up_on(params):
                file.edit(params["contentChanges"], params["textDocument"]["version"])
            self._look_for_pins()

    def did_save(self, params: Json) -> None:
        if file := self.files.get(params["textDocument"]["uri"]):
            file.save()

    def _look_for_pins(self) -> None:
        """The settings hold for many files, so as in a folder only one need have a pinned value."""
        misspelt = [name for name, _ in self.settings.options.values]
        files = [f for f in self.files.values() if not (f.is_step or f.snapshot.is_foreign)]
        for file in files if misspelt else ():
            misspelt = [name for name in misspelt if file.lacks_value(name)]
        if misspelt != self.misspelt_pins:
            self.misspelt_pins = misspelt
            for file in files:
                file.check_again()

    @contextlib.contextmanager
    def _giving_up_on(self, params: Json) -> Iterator[None]:
        """A text that was not taken in is dropped, or later edits would land on an old one."""
        try:
            yield
        except Exception as error:
            self.did_close(params)
            self.show(ERROR, f"ldsx ignores this file until it is opened again: {error}")
            raise

    def did_close(self, params: Json) -> None:
        if not (file := self.files.pop(params["textDocument"]["uri"], None)):
            return
        file.close()
        self._look_for_pins()
        for worker in (self.analyst, self.stepper, self.runner):
            worker.forget(file.uri)
        if not self.pulls_diagnostics:
            self.notify("textDocument/publishDiagnostics", {"uri": file.uri, "diagnostics": []})
