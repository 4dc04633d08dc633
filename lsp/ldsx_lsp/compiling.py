"""The requests that compile: steps and runs."""

from __future__ import annotations

import asyncio
import itertools
import re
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


class StepSessions:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._sessions: dict[int, _Opened] = {}

    async def steps(self, server: Server, params: Json) -> Json:
        uri, settings = params["textDocument"]["uri"], server.settings
        file = server.files.get(uri)
        source = file.snapshot.source if file else await _from_disk(server, uri)
        pipeline = (params.get("pipeline") if settings.trusted else None) or settings.pipeline
        number = next(self._numbers)
        opened = {key: params.get(key) for key in ("kernel", "position")}
        opened |= {"session": number, "uri": uri, "pipeline": pipeline, "opt": settings.opt}
        head = {"session": number, "version": file.version if file else None}
        self._sessions[number] = _Opened(source, opened)
        try:
            found = await self.call(server, "list_steps", params | head)
        except BaseException:
            self._sessions.pop(number, None)
            raise
        while len(self._sessions) > KEPT_SESSIONS:
            self._drop(server, next(iter(self._sessions)))
        return head | dict(found)

    def _drop(self, server: Server, number: int) -> None:
        uri = self._sessions.pop(number).source.uri
        if all(each.source.uri != uri for each in self._sessions.values()):
            server.stepper.forget(uri)
        for step in list(server.step_options):
            if step.startswith(f"{STEP_SCHEME}/{number}/") and step not in server.files:
                del server.step_options[step]

    async def call(self, server: Server, job: str, params: Json) -> Any:
        if not (session := self._sessions.get(params["session"])):
            raise LdsxError("these steps have expired; open them again")
        if not server.settings.trusted and (session.params["opt"] or session.params["pipeline"]):
            raise LdsxError("these steps name a program, and the workspace is not trusted")
        with server.progress_of(params, "Running passes") as report:
            return await server.stepper.call(job, session.source, params | session.params, report)

    async def step(self, server: Server, params: Json) -> Any:
        return await self.call(server, "step", params)

    async def follow(self, server: Server, params: Json) -> Any:
        return await self.call(server, "follow", params)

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


async def _from_disk(server: Server, uri: str) -> Source:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    if not path or not Path(path).is_file():
        raise LdsxError(f"{uri} is not open, and is no file")
    return server.source(uri, (await asyncio.to_thread(Input.read, path)).text)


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
    snapshot = file.snapshot
    with server.progress_of(params, "Running the kernel") as report:
        asked = _with_programs(server, params)
        found: Json = await server.runner.call("run", snapshot.source, asked, report)
    if "refusal" in found:
        raise JsonRpcException(found["refusal"], REQUEST_FAILED, {"canForce": True})
    if found["result"]["timing"] and file.snapshot is snapshot:
        file.timings[found["range"]["start"]["line"]] = found["summary"]
        server.refresh("code_lens")
    return found
