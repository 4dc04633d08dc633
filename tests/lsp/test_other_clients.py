"""Clients that are not VS Code: no lenses, no Markdown, and messages out of order."""

import json
import subprocess
from pathlib import Path
from urllib.parse import urlparse

import pytest

from tests.lsp.editor import example, started, until
from tests.support import BIN

pytestmark = pytest.mark.asyncio(loop_scope="session")

TRANSPOSE = example("transpose.mlir")


async def test_the_lenses_are_code_actions_too(editor):
    buffer = editor.open(TRANSPOSE)
    here = dict.fromkeys(("start", "end"), buffer.position("gpu.barrier"))

    def actions(range=here, **context):
        return buffer.ask("codeAction", range=range, context={"diagnostics": [], **context})

    found = await actions()
    names = [each["command"] for each in found]
    assert names == ["ldsx.showMap", "ldsx.showSteps", "ldsx.runKernel"]
    editor.client.shown_documents.clear()
    command = {key: found[0][key] for key in ("command", "arguments")}
    await editor.ask("workspace/executeCommand", **command)
    (shown,) = await until(lambda: editor.client.shown_documents)
    assert "%tile" in Path(urlparse(shown.uri).path).read_text()
    assert await actions(only=["quickfix"]) == await actions(triggerKind=2) == []
    assert await actions(dict.fromkeys(("start", "end"), buffer.position(0))) == []


async def test_a_plain_text_client_gets_no_markdown():
    plain = {
        "hover": {"contentFormat": ["plaintext"]},
        "completion": {"completionItem": {"documentationFormat": ["plaintext"]}},
    }
    async with started({"pictures": "svg"}, {"textDocument": plain}) as editor:
        buffer = editor.open(example("pipeline.mlir"))
        await buffer.diagnostics()  # a hover does not wait long for a worker that is starting
        for place, expected in (
            ("%sta|ges:", "LDS buffer %stages: offset 0 · size 2,048 B"),
            ("amdgpu.memory_counter_w|ait", "vmcnt(2)  global loads"),
        ):
            contents = (await buffer.ask("hover", place))["contents"]
            assert (contents["kind"], expected in contents["value"]) == ("plaintext", True), (
                contents
            )
            assert not any(
                mark in contents["value"] for mark in ("**", "```", "\\", "data:", "---")
            )
        items = (await buffer.ask("completion", "gpu.b|arrier"))["items"]
        assert {each["documentation"]["kind"] for each in items if "documentation" in each} <= {
            "plaintext"
        }


def answers(*messages):
    """Sends (id, method, params) all at once; returns each id's error code or result."""
    bodies = (
        json.dumps(
            {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
        )
        for id, method, params in messages
    )
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    done = subprocess.run([BIN / "ldsx-lsp"], input=sent.encode(), capture_output=True, timeout=60)
    parts = done.stdout.split(b"Content-Length")[1:]
    got = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in parts]
    found = {each.get("id"): each["error"]["code"] if "error" in each else "ok" for each in got}
    return found, done.returncode


async def test_requests_out_of_order_get_the_errors_that_lsp_gives_them():
    item = {"uri": "untitled:a", "languageId": "mlir", "version": 1, "text": "%"}
    start = {"processId": None, "rootUri": None, "capabilities": {}}
    found, status = answers(
        (None, "textDocument/didOpen", {"textDocument": item}),
        (1, "ldsx/targets", {}),
        (2, "initialize", {"capabilities": 5, "trace": "loud"}),
        (3, "initialize", start),
        (4, "initialize", start),
        (5, "shutdown", None),
        (6, "ldsx/targets", {}),
        (None, "exit", None),
    )
    assert found == {1: -32002, 2: -32602, 3: "ok", 4: -32600, 5: "ok", 6: -32600}
    assert (status, answers((None, "exit", None))[1]) == (0, 1)
