"""A small client that can time any MLIR language server over stdio."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]
FULL_SYNC = 1


class ServerError(Exception):
    """The server exited, timed out or gave an empty answer."""


def resident_mebibytes(pid: int) -> float:
    """Of a process and its descendants; 0 where there is no /proc."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0.0
    own = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return own + sum(resident_mebibytes(int(child)) for child in children.split())


class Client:
    """One server process with one document. Only threads touch the pipes, so no call can hang."""

    def __init__(self, command: Sequence[str], path: Path, timeout: float = 300) -> None:
        self.timeout, self.peak_rss, self.version, self.full_sync = timeout, 0.0, 0, False
        self.uri = path.resolve().as_uri()
        self.lines = path.read_text(encoding="utf-8").split("\n")
        self.ids = itertools.count(1)
        self.inbox: queue.Queue[Json | None] = queue.Queue()
        self.outbox: queue.Queue[bytes] = queue.Queue()
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=null, start_new_session=True
        )
        for job in (self._read, self._write, self._watch):
            threading.Thread(target=job, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        length = 0
        with contextlib.suppress(ValueError):
            for header in self.process.stdout:
                if header.lower().startswith(b"content-length:"):
                    length = int(header.partition(b":")[2])
                elif not header.strip():
                    self.inbox.put(json.loads(self.process.stdout.read(length)))
        self.inbox.put(None)

    def _write(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            while body := self.outbox.get():
                self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
                self.process.stdin.flush()

    def _watch(self) -> None:
        while self.process.poll() is None:
            self.peak_rss = max(self.peak_rss, resident_mebibytes(self.process.pid))
            time.sleep(0.05)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.peak_rss = max(self.peak_rss, resident_mebibytes(self.process.pid))
        self.outbox.put(b"")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def send(self, **message: Any) -> None:
        self.outbox.put(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def wait(self, wanted: Callable[[Json], bool]) -> Json:
        deadline = time.monotonic() + self.timeout
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                message = self.inbox.get(timeout=left)
                if message is None:
                    raise ServerError("the server exited or broke the protocol")
                if "method" in message and "id" in message:
                    items = (message.get("params") or {}).get("items")
                    self.send(id=message["id"], result=items and [None] * len(items))
                elif wanted(message):
                    return message
        raise ServerError(f"no answer in {self.timeout:g} s")

    def request(self, method: str, params: Json) -> Any:
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        return self.wait(lambda message: message.get("id") == number).get("result")

    def initialize(self) -> None:
        document = {
            "publishDiagnostics": {"versionSupport": True},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        }
        params: Json = {"processId": os.getpid(), "rootUri": None}
        params["initializationOptions"] = {"clientCommands": True}  # for `ldsx/found`
        reply = self.request("initialize", {**params, "capabilities": {"textDocument": document}})
        if not reply:
            raise ServerError("empty answer")
        sync = reply["capabilities"].get("textDocumentSync")
        self.full_sync = (sync.get("change") if isinstance(sync, dict) else sync) == FULL_SYNC
        self.send(method="initialized", params={})

    def open(self) -> None:
        document = {"uri": self.uri, "languageId": "mlir", "version": self.version}
        document["text"] = "\n".join(self.lines)
        self.send(method="textDocument/didOpen", params={"textDocument": document})

    def replace(self, line: int, text: str) -> None:
        end = {"line": line, "character": len(self.lines[line])}
        change = {"range": {"start": {"line": line, "character": 0}, "end": end}, "text": text}
        self.lines[line : line + 1] = text.split("\n")
        self.version += 1
        if self.full_sync:
            change = {"text": "\n".join(self.lines)}
        document = {"uri": self.uri, "version": self.version}
        params = {"textDocument": document, "contentChanges": [change]}
        self.send(method="textDocument/didChange", params=params)

    def diagnostics(self, wanted: Callable[[set[int]], bool]) -> None:
        """Wait until `wanted` accepts the lines that have errors in the current version."""

        def matches(message: Json) -> bool:
            if message.get("method") != "textDocument/publishDiagnostics":
                return False
            params = message["params"]
            errors = [d for d in params["diagnostics"] if d.get("severity", 1) == 1]
            current = params["uri"] == self.uri and params.get("version") in (None, self.version)
            return current and wanted({d["range"]["start"]["line"] for d in errors})

        self.wait(matches)

    def analysed(self) -> None:
        """Wait until ldsx has finished every check of the current version."""
        self.reached("ldsx/analysed")

    def reached(self, stage: str) -> None:
        done = {"uri": self.uri, "version": self.version}
        self.wait(lambda m: m.get("method") == stage and m["params"] == done)

    def query(self, name: str, line: int, character: int) -> Any:
        params: Json = {"textDocument": {"uri": self.uri}}
        if name != "documentSymbol":
            params["position"] = {"line": line, "character": character}
        if name == "references":
            params["context"] = {"includeDeclaration": True}
        result = self.request(f"textDocument/{name}", params)
        if isinstance(result, dict):
            return result.get("items", result.get("contents", result))
        return result
