"""The lenses' commands, for editors that have no panel of their own to show the answers in."""

from __future__ import annotations

import tempfile
from functools import cached_property
from pathlib import Path

from ldsx import LdsxError
from ldsx_lsp import compiling, lds_features
from ldsx_lsp.connection import INFO, WARNING
from ldsx_lsp.lds_features import RUN_KERNEL, SHOW_MAP, SHOW_STEPS
from ldsx_lsp.server import Server
from ldsx_lsp.snapshot import Json

COMMANDS = (SHOW_MAP, SHOW_STEPS, RUN_KERNEL)


class Commands:
    def __init__(self, steps: compiling.StepSessions) -> None:
        self._sessions = steps

    @cached_property
    def _root(self) -> tempfile.TemporaryDirectory[str]:
        """It is removed when the server exits."""
        return tempfile.TemporaryDirectory(prefix="ldsx-")

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root.name))

    async def execute(self, server: Server, params: Json) -> None:
        command, given = params["command"], params.get("arguments") or [None]
        if command not in COMMANDS or not isinstance(given[0], dict):
            raise LdsxError(f"the commands are {', '.join(COMMANDS)}; each takes a kernel's place")
        token = params.get("workDoneToken") or await server.new_token()
        asked = given[0] | {"workDoneToken": token}
        if command == RUN_KERNEL:
            found = await compiling.run(server, asked)
            server.show(WARNING if found["cause"] else INFO, found["summary"])
        elif command == SHOW_STEPS:
            opened = await self._sessions.steps(server, given[0])
            asked |= {"session": opened["session"], "folder": str(self._new_folder())}
            _open(server, Path(await self._sessions.call(server, "save_steps", asked)))
        elif drawn := await lds_features.lds_map(server, asked | {"format": "text"}):
            path = self._new_folder() / "lds-map.txt"
            pictures = filter(None, drawn["pictures"].values())
            path.write_text("\n\n".join(pictures) + "\n", encoding="utf-8")  # in a new, own folder
            _open(server, path)
        else:
            raise LdsxError("this file has no kernel")


def _open(server: Server, path: Path) -> None:
    if server.can("window.show_document.support"):
        server.request("window/showDocument", {"uri": path.as_uri(), "takeFocus": True})
    else:
        server.show(INFO, f"ldsx wrote {path}")
