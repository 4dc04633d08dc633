"""pygls, passing plain JSON.

Building and taking apart lsprotocol's classes would cost more than most answers do, and workers
would have to import them.
"""

from __future__ import annotations

import asyncio
import json
import os
import stat
import sys
import uuid
from dataclasses import dataclass
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdinAsyncReader
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
)

REQUEST_FAILED = types.LSPErrorCodes.RequestFailed.value

_STAND_IN = uuid.uuid4().hex
_BUFFER_BYTES = 1 << 24
_LEFT_TO_PYGLS = (types.INITIALIZE, types.SHUTDOWN, types.EXIT, types.CANCEL_REQUEST)


@dataclass(frozen=True, slots=True)
class Encoded:
    """An array of JSON texts. Encoding thousands of diagnostics anew would slow every edit."""

    items: list[str]


class _InTurn(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        await asyncio.sleep(
            0
        )  # a request's handler takes its snapshot before the next edit is read
        return await super().readexactly(n)


async def stdin_reader() -> asyncio.StreamReader | StdinAsyncReader:
    """pygls's own reader passes through a thread three times for each message."""
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if sys.platform == "win32" or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return StdinAsyncReader(sys.stdin.buffer)
    reader = _InTurn(limit=_BUFFER_BYTES)
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    return reader


class PlainProtocol(LanguageServerProtocol):
    def _register_builtin_features(self) -> None:
        # pygls would keep its own copy of each text, and split it at characters that end no line.
        for handler in (self.lsp_initialize, self.lsp_shutdown, self.lsp_exit):
            self.fm.add_builtin_feature(handler.method_name, handler)  # type: ignore[union-attr]

    def handle_message(self, message: Any) -> None:
        """Keeps LSP's order: only `initialize` comes first, and only `exit` after `shutdown`."""
        method, is_initialized = getattr(message, "method", None), self._workspace is not None
        refusal = None
        if method in (None, types.EXIT):
            pass
        elif self._shutdown:
            refusal = types.ErrorCodes.InvalidRequest, "the server has been shut down"
        elif method == types.INITIALIZE and is_initialized:
            refusal = types.ErrorCodes.InvalidRequest, "the server is initialized already"
        elif method != types.INITIALIZE and not is_initialized:
            refusal = types.ErrorCodes.ServerNotInitialized, "send `initialize` first"
        if not refusal:
            super().handle_message(message)
        elif hasattr(message, "id"):
            self._refuse(message.id, *refusal)

    def _refuse(self, id: int | str, code: types.ErrorCodes, why: str) -> None:
        self._send_response(id, error=types.ResponseError(code.value, why))

    def get_message_type(self, method: str) -> type[Any] | None:
        return super().get_message_type(method) if method in _LEFT_TO_PYGLS else None

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" not in data:
            return data
        version, method = data["jsonrpc"], data.get("method")
        if method in _LEFT_TO_PYGLS or "error" in data:
            try:
                return super().structure_message(data)
            except JsonRpcException:
                if method and "id" in data:  # pygls would leave the client waiting
                    why = f"the parameters of {method} are not valid"
                    self._refuse(data["id"], types.ErrorCodes.InvalidParams, why)
                raise
        if method is None:
            return JsonRPCResponseMessage(data["id"], version, data.get("result"))
        if "id" in data:
            return JsonRPCRequestMessage(data["id"], method, version, data.get("params") or {})
        return JsonRPCNotification(method, version, data.get("params") or {})

    def _send_data(self, data: Any) -> None:
        arrays: list[Encoded] = []

        def plain(value: Any) -> Any:
            if isinstance(value, Encoded):
                arrays.append(value)
                return _STAND_IN
            return self._serialize_message(value)

        body = json.dumps(data, default=plain)
        for each in arrays:
            body = body.replace(f'"{_STAND_IN}"', f"[{','.join(each.items)}]", 1)
        assert self.writer
        self.writer.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

    def _serialize_message(self, data: Any) -> dict[str, Any]:
        if isinstance(data, JsonRPCResponseMessage):
            return {"jsonrpc": data.jsonrpc, "id": data.id, "result": data.result}
        if isinstance(data, JsonRPCNotification | JsonRPCRequestMessage):
            fields = ("jsonrpc", "id", "method", "params")
            return {key: value for key in fields if (value := getattr(data, key, None)) is not None}
        return super()._serialize_message(data)
