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
ENDLESS = ROOT / "tests/cases/hostile/unroll_1e9.mlir"


def ask_endless(editor, name):
    params = {"textDocument": {"uri": ENDLESS.as_uri()}, "all": True, "workDoneToken": name}
    params["pipeline"] = "func.func(affine-loop-unroll{unroll-factor=-1})"
    return asyncio.ensure_future(
        editor.client.protocol.send_request_async("ldsx/steps", params, name)
    )


async def busy_compiler(editor):
    (stepper,) = await until(lambda: editor.workers("stepping"))
    before = {pid: ticks(pid) for pid in descendants(stepper)}
    busy = await until(
        lambda: [p for p in descendants(stepper) if ticks(p) > before.get(p, 15) + 25]
    )
    return busy[0]


def ticks(pid):
    with open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
        return int(stat.read().rpartition(") ")[2].split()[11])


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
            buffer.splice(
                (0, len(buffer.text), RACE.replace("gpu.thread_id", f"gpu.block_id // {op}\n"))
            )
            await asyncio.sleep(0.05)
            buffer.replace(f"gpu.block_id // {op}\n", op)
            assert ("invalid-ir", buffer.line(op)) in await buffer.errors()
            assert not is_running(workers[0])


async def test_steps_go_on_in_a_new_worker(editor):
    session = (await editor.open(example("transpose.mlir")).ask("ldsx/steps"))["session"]
    (worker,) = editor.workers("stepping")
    os.kill(worker, signal.SIGKILL)
    await until(lambda: worker not in descendants(editor.pid))
    assert (await editor.ask("ldsx/step", session=session, index=2))["ready"]


@pytest.mark.parametrize("by_progress", [False, True])
async def test_cancelling_kills_the_compiler_behind_a_request(editor, by_progress):
    asked = ask_endless(editor, name := f"slow {by_progress}")
    compiler = await busy_compiler(editor)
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
        await editor.open(RACE).diagnostics()
        asked = ask_endless(editor, "slow")
        await busy_compiler(editor)
        asked.cancel()  # only here: the server is not told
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
