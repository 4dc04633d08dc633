"""The requests that compile: steps and runs."""

from __future__ import annotations

import asyncio
import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from ldsx import LdsxError
from ldsx.session import Input
from ldsx_lsp.server import Server
from ldsx_lsp.settings import PROGRAMS
from ldsx_lsp.snapshot import STEP_SCHEME, Json, Source
from ldsx_lsp.wire import REQUEST_FAILED
from ldsx_lsp.worker.messages import KEPT_SESSIONS

_STEP_URI = re.compile(rf"{STEP_SCHEME}/+(\d+)/(before/)?(\d+)-")


class _Opened(NamedTuple):
    source: Source
    params: Json
    """All that a new worker needs to open it again."""
    settings: tuple[object, ...]
    on_disk: Input | None
    """The file, if its text was read from there and not from the editor."""
    unreached: tuple[int, object] | None = None
    """The step shown in place of one that a broken text has put out of reach, and its bookmark."""


class StepSessions:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._sessions: dict[int, _Opened] = {}

    async def steps(self, server: Server, params: Json) -> Json:
        source, on_disk = await _text_now(server, params["textDocument"]["uri"], None)
        own = {"asked_pipeline": params.get("pipeline"), "llvm": params.get("llvm") is True}
        opened = {key: params.get(key) for key in ("kernel", "position")}
        return await self._open(server, params, source, on_disk, opened | own)

    async def restart(self, server: Server, params: Json) -> Json | None:
        """New steps at the same step and op, if the text or the settings are no longer these."""
        old = self._known(params)
        source, on_disk = await _text_now(server, old.source.uri, old.on_disk)
        llvm = old.params["llvm"] if params.get("llvm") is None else params["llvm"] is True
        now = _compiled(source), server.settings.for_steps, llvm
        if now == (_compiled(old.source), old.settings, old.params["llvm"]) and not params.get(
            "force"
        ):
            if params["session"] in self._sessions:
                self._sessions[params["session"]] = old._replace(on_disk=on_disk)
            return None
        if old.unreached and old.unreached[0] == params.get("index"):
            bookmark = old.unreached[1]
        else:
            bookmark = await self.call(server, "bookmark", params | {"workDoneToken": None})
        opened = old.params | {"bookmark": bookmark, "llvm": llvm}
        return await self._open(server, params, source, on_disk, opened)

    async def _open(
        self, server: Server, params: Json, source: Source, on_disk: Input | None, opened: Json
    ) -> Json:
        settings, file = server.settings, server.files.get(source.uri)
        pipeline = (opened["asked_pipeline"] if settings.trusted else None) or settings.pipeline
        number = next(self._numbers)
        opened |= {"session": number, "uri": source.uri, "pipeline": pipeline}
        opened |= {"opt": settings.opt, "llc": settings.llc}
        head = {"session": number, "version": file.version if file else None}
        session = self._sessions[number] = _Opened(source, opened, settings.for_steps, on_disk)
        try:
            found: Json = await self.call(server, "list_steps", params | head)
        except BaseException:
            self._sessions.pop(number, None)
            raise
        if not found.pop("reached"):
            unreached = found["resumed"]["index"], opened["bookmark"]
            self._sessions[number] = session._replace(unreached=unreached)
        while len(self._sessions) > KEPT_SESSIONS:
            self._drop(server, next(iter(self._sessions)))
        return head | found

    def _known(self, params: Json) -> _Opened:
        if not (session := self._sessions.get(params["session"])):
            raise LdsxError("these steps have expired; open them again")
        return session

    def _drop(self, server: Server, number: int) -> None:
        uri = self._sessions.pop(number).source.uri
        if all(each.source.uri != uri for each in self._sessions.values()):
            server.stepper.forget(uri)
        for step in list(server.step_options):
            if step.startswith(f"{STEP_SCHEME}/{number}/") and step not in server.files:
                del server.step_options[step]

    async def call(self, server: Server, job: str, params: Json) -> Any:
        session = self._known(params)
        names_program = any(session.params[key] for key in ("opt", "llc", "pipeline"))
        if names_program and not server.settings.trusted:
            raise LdsxError("these steps name a program, and the workspace is not trusted")
        with server.progress_of(params, "Running passes") as report:
            return await server.stepper.call(job, session.source, params | session.params, report)

    async def step(self, server: Server, params: Json) -> Any:
        return await self.call(server, "step", params)

    async def follow(self, server: Server, params: Json) -> Any:
        return await self.call(server, "follow", params)

    async def blame(self, server: Server, params: Json) -> Any:
        return await self.call(server, "blame", params)

    def place_of(self, source: Source) -> Json | None:
        """The session and step that a document is, or the latest session made from its text."""
        if parts := _STEP_URI.match(source.uri):
            return None if parts[2] else {"session": int(parts[1]), "from": int(parts[3])}
        own = (n for n, each in reversed(self._sessions.items()) if each.source == source)
        return next(({"session": number, "from": None} for number in own), None)

    async def run_until(self, server: Server, params: Json) -> Any:
        return await self.call(server, "run_until", params)

    async def step_text(self, server: Server, params: Json) -> Json:
        if not (parts := _STEP_URI.match(uri := params["uri"])):
            raise LdsxError(f"{uri} is not a step")
        asked = {"session": int(parts[1]), "before": bool(parts[2]), "index": int(parts[3])}
        found = await self.call(server, "step_text", params | asked)
        if found["options"]:
            server.step_options[uri] = found["options"]
        return {"text": found["text"]}


def _compiled(source: Source) -> Source:
    return source if source.saved is None else replace(source, text=source.saved)


async def _text_now(server: Server, uri: str, known: Input | None) -> tuple[Source, Input | None]:
    """The editor's text, or else the file's, which is read again only if it has been written."""
    if file := server.files.get(uri):
        return file.snapshot.source, None
    path = to_fs_path(uri) if uri.startswith("file:") else None
    if not path or not Path(path).is_file():
        raise LdsxError(f"{Path(path).name} is gone" if path else f"{uri} is not open")
    if not (known and known.stamp == known.stamp_now()):
        known = await asyncio.to_thread(Input.read, path)
    return server.source(uri, known.text), known


async def conditions(server: Server, params: Json) -> Any:
    return await server.stepper.call("conditions", None, {})


def _with_programs(server: Server, params: Json) -> Json:
    return params | {"programs": {key: getattr(server.settings, key) for key in PROGRAMS}}


async def arguments(server: Server, params: Json) -> Any:
    source = server.file(params).snapshot.source
    return await server.runner.call("arguments", source, _with_programs(server, params))


async def run(server: Server, params: Json) -> Json:
    if not server.settings.trusted:
        raise LdsxError("ldsx runs no kernel in a workspace that is not trusted")
    file = server.file(params)
    snapshot, settings = file.snapshot, server.settings
    with server.progress_of(params, "Running the kernel") as report:
        asked = _with_programs(server, params)
        found: Json = await server.runner.call("run", snapshot.source, asked, report)
    if "refusal" in found:
        raise JsonRpcException(found["refusal"], REQUEST_FAILED, {"canForce": True})
    is_current = (file.snapshot.text, server.settings.for_runs) == (
        snapshot.text,
        settings.for_runs,
    )
    if found["result"]["timing"] and is_current:
        file.timings[found["range"]["start"]["line"]] = found["summary"]
        server.refresh("code_lens")
    return found
