"""pygls, passing plain JSON.

Building and taking apart lsprotocol's classes would cost more than most answers do, and workers
would have to import them.
"""

from __future__ import annotations

from typing import Any

from lsprotocol import types
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
)

_LEFT_TO_PYGLS = (types.INITIALIZE, types.SHUTDOWN, types.EXIT, types.CANCEL_REQUEST)


class PlainProtocol(LanguageServerProtocol):
    def _register_builtin_features(self) -> None:
        # pygls would keep its own copy of each text, and split it at characters that end no line.
        for handler in (self.lsp_initialize, self.lsp_shutdown, self.lsp_exit):
            self.fm.add_builtin_feature(handler.method_name, handler)  # type: ignore[union-attr]

    def get_message_type(self, method: str) -> type[Any] | None:
        return super().get_message_type(method) if method in _LEFT_TO_PYGLS else None

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" not in data:
            return data
        version, method = data["jsonrpc"], data.get("method")
        if method in _LEFT_TO_PYGLS or "error" in data:
            return super().structure_message(data)
        if method is None:
            return JsonRPCResponseMessage(data["id"], version, data.get("result"))
        if "id" in data:
            return JsonRPCRequestMessage(data["id"], method, version, data.get("params") or {})
        return JsonRPCNotification(method, version, data.get("params") or {})

    def _serialize_message(self, data: Any) -> dict[str, Any]:
        if isinstance(data, JsonRPCResponseMessage):
            return {"jsonrpc": data.jsonrpc, "id": data.id, "result": data.result}
        if isinstance(data, JsonRPCNotification | JsonRPCRequestMessage):
            fields = ("jsonrpc", "id", "method", "params")
            return {key: value for key in fields if (value := getattr(data, key, None)) is not None}
        return super()._serialize_message(data)
