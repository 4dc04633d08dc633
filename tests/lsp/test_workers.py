"""Workers that die, hang or are cancelled. Every process touched here is the test's own server's."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.editor import FAULTS, descendants, example, is_running, started, until
from tests.support import BIN, ROOT

pytestmark = [
    pytest.mark.asyncio(loop_scope="session"),
    pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc"),
]

RACE = (FAULTS / "mirror.mlir").read_text()
# It keeps the embedded compiler's parser busy for many seconds.
ENDLESS = f"func.func @f() {{\n  %a = arith.constant {'9' * 40_000} : i64\n  return\n}}\n"


def is_busy(pid):
    with open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
        return int(stat.read().rpartition(") ")[2].split()[11]) > 60


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
async def test_losing_the_analysis_worker_costs_one_answer(blow):
    async with started({"workerTimeout": 1.5}) as editor:
        buffer = editor.open(RACE)
        expected = await buffer.errors()
        (worker,) = editor.workers("analysis")
        os.kill(worker, signal.SIGSTOP)
        asked = asyncio.ensure_future(buffer.ask("ldsx/status"))
        assert await buffer.ask("documentSymbol")
        buffer_of_errors = editor.open("func.func @f() {\n  return %x : f32\n}")
        assert await until(lambda: buffer_of_errors.published)  # the quick answer does not wait
        if is_running(worker):
            os.kill(worker, blow)
        with pytest.raises(JsonRpcException, match="worker"):
            await asked
        await until(lambda: not is_running(worker))
        assert await buffer.ask("ldsx/status")
        buffer.splice((len(RACE), len(RACE), " "))
        assert await buffer.errors() == expected


async def test_a_compiler_that_dies_or_hangs_costs_one_answer():
    async with started() as editor:
        buffer = editor.open(RACE)
        await buffer.diagnostics()
        for blow, op in ((signal.SIGKILL, "gpu.thread_idx"), (signal.SIGSTOP, "gpu.thread_ids")):
            for worker in (workers := editor.workers("embedded_main")):
                os.kill(worker, blow)
            buffer.splice((0, len(buffer.text), RACE.replace("gpu.thread_id", "gpu.block_id")))
            await asyncio.sleep(0.05)
            buffer.replace("gpu.block_id", op)
            assert ("invalid-ir", buffer.line(op)) in await buffer.errors()
            assert not is_running(workers[0])


async def test_steps_go_on_in_a_new_worker(editor):
    session = (await editor.open(example("transpose.mlir")).ask("ldsx/steps"))["session"]
    (worker,) = editor.workers("stepping")
    os.kill(worker, signal.SIGKILL)
    await until(lambda: worker not in descendants(editor.pid))
    assert (await editor.ask("ldsx/step", session=session, index=2))["ready"]


@pytest.mark.parametrize("by_progress", [False, True])
async def test_cancelling_kills_the_compiler_behind_a_request(editor, tmp_path, by_progress):
    (tmp_path / "k.mlir").write_text(ENDLESS)
    params = {
        "textDocument": {"uri": (tmp_path / "k.mlir").as_uri()},
        "pipeline": "cse",
        "all": True,
    }
    name = f"slow {by_progress}"
    asked = editor.client.protocol.send_request_async(
        "ldsx/steps", params | {"workDoneToken": name}, name
    )
    (stepper,) = await until(lambda: editor.workers("stepping"))
    (compiler,) = await until(lambda: list(filter(is_busy, descendants(stepper))))
    if by_progress:
        editor.tell("window/workDoneProgress/cancel", token=name)
    else:
        editor.tell("$/cancelRequest", id=name)
    with pytest.raises(JsonRpcException) as stopped:
        await asked
    assert stopped.value.code == -32800
    await until(lambda: not is_running(compiler), 5)
    assert await editor.ask("ldsx/conditions")


@pytest.mark.parametrize("ending", ["shutdown", "end of input", signal.SIGTERM, signal.SIGKILL])
async def test_no_worker_outlives_the_server(ending):
    async with started() as editor:
        buffer = editor.open(RACE)
        await buffer.ask("ldsx/steps", all=True)
        editor.open(ENDLESS)
        await until(lambda: any(map(is_busy, editor.workers("embedded_main"))))
        workers, server = list(descendants(editor.pid)), editor.client._server
        assert len(workers) >= 4
        if ending == "shutdown":
            await editor.client.shutdown_session()
        elif ending == "end of input":
            server.stdin.close()
        else:
            server.send_signal(ending)
        await until(lambda: not is_running(server.pid), 5)
        await until(lambda: not any(map(is_running, workers)), 5)
        assert (await server.wait() == 0) == (ending == "shutdown")


async def test_version():
    done = subprocess.run(
        [BIN / "ldsx-lsp", "--version"], capture_output=True, text=True, check=True
    )
    name, version = done.stdout.split()
    assert name == "ldsx-lsp"
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text()
