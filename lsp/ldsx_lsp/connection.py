"""What every part of the server shares: the client, its settings, and the workers."""

from __future__ import annotations

from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from ldsx.assist import plain_text
from ldsx_lsp.settings import EditorSettings
from ldsx_lsp.snapshot import Json
from ldsx_lsp.wire import PlainProtocol
from ldsx_lsp.workers import Worker

ERROR, WARNING, INFO = 1, 2, 3


class Connection(LanguageServer):
    def __init__(self, version: str) -> None:
        super().__init__("ldsx", version, protocol_cls=PlainProtocol)
        self.settings = EditorSettings()
        self.analyst, self.stepper, self.runner = (
            Worker(purpose, lambda: self.settings.worker_timeout)
            for purpose in ("analysis", "stepping", "running")
        )
        self.pulls_diagnostics = self.can_refresh_diagnostics = False
        self.misspelt_pins: list[str] = []
        """The values that the settings pin and no open file has."""

    def can(self, path: str) -> bool:
        return bool(self._capability(path))

    def markup(self, markdown: str, formats: str) -> Json:
        """As Markdown, unless the client's capability `formats` puts plain text first."""
        listed = self._capability(formats)
        if listed and listed[0] != types.MarkupKind.Markdown:
            return {"kind": "plaintext", "value": plain_text(markdown)}
        return {"kind": "markdown", "value": markdown}

    def _capability(self, path: str) -> Any:
        found: Any = self.client_capabilities
        for key in path.split("."):
            found = getattr(found, key, None)
        return found

    def notify(self, method: str, params: Json) -> None:
        self.protocol.notify(method, params)

    def request(self, method: str, params: Json | None = None) -> None:
        """Send a request whose answer does not matter."""
        self.protocol.send_request(method, params)

    def show(self, level: int, message: str) -> None:
        self.notify("window/showMessage", {"type": level, "message": message})

    def refresh(self, feature: str) -> None:
        if self.can(f"workspace.{feature}.refresh_support"):
            first, _, second = feature.partition("_")
            self.request(f"workspace/{first}{second.title()}/refresh")

    def refresh_results(self) -> None:
        """They have changed though no text has."""
        for feature in ("inlay_hint", "code_lens"):
            self.refresh(feature)
        if self.can_refresh_diagnostics:
            self.request("workspace/diagnostic/refresh")
