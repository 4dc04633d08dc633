"""Drives a real ldsx-lsp over stdio with pytest-lsp's client, whose types check every answer."""

import asyncio
import contextlib
import itertools
import os
import re
from pathlib import Path

import pytest_lsp
from lsprotocol import converters, types
from pygls.protocol import JsonRPCRequestMessage, JsonRPCResponseMessage

from tests.support import BIN, EXAMPLES, ROOT

FAULTS = ROOT / "tests/cases/faults"
CONVERTER = converters.get_converter()
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
MARKDOWN = {"documentationFormat": ["markdown"]}
CAPABILITIES = {
    "textDocument": {
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "completion": {"completionItem": MARKDOWN},
        "rename": {"prepareSupport": True},
    },
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
}
_numbers = itertools.count()


def example(name):
    return (EXAMPLES / name).read_text()


def descendants(pid):
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                for child in map(int, (task / "children").read_text().split()):
                    yield child
                    yield from descendants(child)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


class Editor:
    def __init__(self):
        self.client = client = pytest_lsp.make_test_lsp_client()
        self.published, self.analysed, self.progress = [], set(), []
        del client.protocol.fm.features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS]
        del client.protocol.fm.features[types.PROGRESS]
        for method, keep in {
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda p: self.published.append(CONVERTER.unstructure(p)),
            types.PROGRESS: lambda p: self.progress.append((p.token, p.value)),
            "ldsx/analysed": lambda p: self.analysed.add((p.uri, p.version)),
        }.items():  # fmt: skip
            client.feature(method)(keep)
        plain = client.protocol._converter
        for kind in (JsonRPCRequestMessage, JsonRPCResponseMessage):
            plain.register_structure_hook(kind, lambda data, kind: kind(**data))

    @property
    def pid(self):
        return self.client._server.pid

    def workers(self, word):
        """The server's own descendants whose command holds a word."""
        found = []
        for pid in descendants(self.pid):
            with contextlib.suppress(OSError):
                found += [pid] * (word in Path(f"/proc/{pid}/cmdline").read_text())
        return found

    async def ask(self, method, **params):
        if kinds := types.METHOD_TO_TYPES.get(method):
            typed = CONVERTER.structure(params, kinds[2])
            answer = self.client.protocol.send_request_async(method, typed)
        else:
            answer = self.client.protocol.send_request_async(method, params)
        return CONVERTER.unstructure(await asyncio.wait_for(answer, 90))

    def tell(self, method, **params):
        kinds = types.METHOD_TO_TYPES[method]
        self.client.protocol.notify(method, CONVERTER.structure(params, kinds[2]))

    def configure(self, **settings):
        self.analysed.clear()
        self.tell(types.WORKSPACE_DID_CHANGE_CONFIGURATION, settings={"ldsx": settings})

    def open(self, text, uri=None):
        return Buffer(self, uri or f"untitled:{next(_numbers)}.mlir", text)


@contextlib.asynccontextmanager
async def started(settings=None, capabilities=None, environment=None, folder=None):
    editor = Editor()
    await editor.client.start_io(
        str(BIN / "ldsx-lsp"), env=os.environ | (environment or {}), cwd=folder
    )
    given = {"capabilities": CAPABILITIES | (capabilities or {}), "initializationOptions": settings}
    answer = await editor.client.initialize_session(
        CONVERTER.structure(given, types.InitializeParams)
    )
    editor.capabilities = CONVERTER.unstructure(answer.capabilities)
    try:
        yield editor
    finally:
        if editor.client._server.returncode is None:
            await editor.client.shutdown_session()
        await editor.client.stop()


class Buffer:
    """The editor's own copy of a text. A place is given as some text, with `|` at the cursor."""

    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.text, self.version = editor, uri, text, 1
        self.codec, self.unit = CODECS[editor.capabilities["positionEncoding"]]
        item = {"uri": uri, "languageId": "mlir", "version": 1, "text": text}
        editor.tell(types.TEXT_DOCUMENT_DID_OPEN, textDocument=item)

    def close(self):
        self.editor.tell(types.TEXT_DOCUMENT_DID_CLOSE, textDocument={"uri": self.uri})

    def position(self, place):
        if isinstance(place, str):
            place = self.text.index(place.replace("|", "")) + max(0, place.find("|"))
        *lines, last = re.split(r"\r\n|\r|\n", self.text[:place])
        return {"line": len(lines), "character": len(last.encode(self.codec)) // self.unit}

    def line(self, place):
        return self.position(place)["line"]

    def offset(self, position):
        starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", self.text))]
        start = starts[position["line"]]
        before = self.text[start:].encode(self.codec)[: position["character"] * self.unit]
        return start + len(before.decode(self.codec))

    def under(self, range):
        return self.text[self.offset(range["start"]) : self.offset(range["end"])]

    @property
    def whole(self):
        return {"start": self.position(0), "end": self.position(len(self.text))}

    def splice(self, *splices):
        """Each is (start, end, text), in the text as the one before leaves it."""
        changes = []
        for start, end, text in splices:
            range = {"start": self.position(start), "end": self.position(end)}
            changes.append({"range": range, "text": text})
            self.text = self.text[:start] + text + self.text[end:]
        self.version += 1
        self.editor.tell(
            types.TEXT_DOCUMENT_DID_CHANGE,
            textDocument={"uri": self.uri, "version": self.version},
            contentChanges=changes,
        )

    def replace(self, old, new):
        start = self.text.index(old)
        self.splice((start, start + len(old), new))

    def apply(self, workspace_edit):
        edits = [
            (self.offset(each["range"]["start"]), self.offset(each["range"]["end"]), each["newText"])
            for each in workspace_edit["changes"][self.uri]
        ]  # fmt: skip
        self.splice(*sorted(edits, reverse=True))

    async def ask(self, method, place=None, **params):
        if place is not None:
            params["position"] = self.position(place)
        method = method if method.startswith("ldsx/") else f"textDocument/{method}"
        return await self.editor.ask(method, textDocument={"uri": self.uri}, **params)

    async def hover(self, place):
        found = await self.ask("hover", place)
        return found["contents"]["value"] if found else None

    async def fixes(self, diagnostic):
        context = {"diagnostics": [diagnostic], "only": ["quickfix"]}
        return await self.ask("codeAction", range=diagnostic["range"], context=context)

    @property
    def published(self):
        """Every list of diagnostics sent for the current version."""
        return [
            each["diagnostics"]
            for each in self.editor.published
            if (each["uri"], each.get("version")) == (self.uri, self.version)
        ]

    async def diagnostics(self):
        await until(lambda: (self.uri, self.version) in self.editor.analysed)
        return self.published[-1]

    async def errors(self):
        found = await self.diagnostics()
        return [(d["code"], d["range"]["start"]["line"]) for d in found if d["severity"] == 1]
