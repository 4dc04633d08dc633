"""The custom requests of docs/protocol.md."""

import subprocess
from pathlib import Path
from urllib.parse import urlparse
from xml.etree import ElementTree

import pytest
from pygls.exceptions import JsonRpcException

from tests.gpu import standin
from tests.lsp.editor import FAULTS, example, started, until
from tests.support import EXAMPLES, ldsx_json, llvm_tool

pytestmark = pytest.mark.asyncio(loop_scope="session")

TRANSPOSE = example("transpose.mlir")


async def test_the_map_follows_the_cursor_and_agrees_with_the_command_line(editor):
    buffer = editor.open(TRANSPOSE)
    found = await buffer.ask("ldsx/map", "memref.lo|ad %tile", theme="editor")
    assert [found["map"]] == ldsx_json("map", EXAMPLES / "transpose.mlir")["kernels"]
    assert found["line"] == buffer.line("memref.load %tile") + 1
    for picture in found["pictures"].values():
        assert any("data-line" in each.attrib for each in ElementTree.fromstring(picture).iter())
    drawn = await buffer.ask("ldsx/map", "memref.st|ore %value, %tile", format="text")
    assert "no conflict" in drawn["pictures"]["banks"]


async def test_status_names_the_kernel_at_the_cursor(editor):
    buffer = editor.open(example("extern_shared.ll"))
    status = await buffer.ask("ldsx/status", "%entry = ")
    assert (status["kernel"], buffer.under(status["range"])) == ("with_table", "@with_table")
    assert (await buffer.ask("ldsx/status", kernel="spill_only"))["target"] == "gfx90a"
    with pytest.raises(JsonRpcException, match="choose from"):
        await buffer.ask("ldsx/status", kernel="absent")
    limits = {each["name"]: each["limitBytes"] for each in await editor.ask("ldsx/targets")}
    assert limits["gfx950"] == 160 * 1024


async def test_steps_from_source_to_isa(editor):
    buffer = editor.open(TRANSPOSE)
    opened = await buffer.ask("ldsx/steps", all=True, workDoneToken="steps")
    session, steps = opened["session"], opened["steps"]
    kinds = [value["kind"] for token, value in editor.progress if token == "steps"]
    assert (kinds[0], kinds[1], kinds[-1]) == ("begin", "report", "end")
    assert (steps[-1]["language"], steps[-1]["staticBytes"]) == ("isa", 32 * 32 * 4)
    assert all(step["uri"].endswith({"mlir": ".mlir", "llvm": ".ll", "isa": ".s"}[step["language"]]) for step in steps)  # fmt: skip

    hit = await editor.ask("ldsx/runUntil", session=session, condition="vanishes:scf.for")
    step = hit["step"]
    assert step["opChanges"]["scf.for"] == -2
    before, after = [(await editor.ask("ldsx/stepText", uri=step[key]))["text"] for key in ("beforeUri", "uri")]  # fmt: skip
    assert ("scf.for" in before, "scf.for" in after) == (True, False)

    line = buffer.line("memref.load %tile")
    ask = {"session": session, "from": None, "line": line}
    followed = await editor.ask("ldsx/follow", **ask, to=len(steps) - 1)
    isa = (await editor.ask("ldsx/stepText", uri=followed["uri"]))["text"].split("\n")
    (read, *_) = [n for n in followed["lines"] if "ds_read" in isa[n]]
    back = await editor.ask("ldsx/follow", **ask | {"from": len(steps) - 1, "line": read}, to=None)
    assert (back["uri"], line in back["lines"]) == (buffer.uri, True)

    llvm = steps[-2]["uri"]
    shown = editor.open((await editor.ask("ldsx/stepText", uri=llvm))["text"], llvm)
    assert (await shown.ask("ldsx/status"))["totalBytes"] == 4096
    assert "32-way" in await editor.open(after, step["uri"]).hover(after.rindex("memref.load"))


async def test_a_bad_pipeline_or_condition_says_why(editor):
    buffer = editor.open(TRANSPOSE)
    session = (await buffer.ask("ldsx/steps", pipeline="cse"))["session"]
    assert (await editor.ask("ldsx/step", session=session, index=1))["name"] == "cse"
    with pytest.raises(JsonRpcException, match="no step 99"):
        await editor.ask("ldsx/step", session=session, index=99)
    with pytest.raises(JsonRpcException, match="nonsense"):
        await editor.ask("ldsx/runUntil", session=session, condition="nonsense")
    assert "lds" in [each["condition"] for each in await editor.ask("ldsx/conditions")]


async def test_a_pass_log_opens_as_steps(editor, tmp_path):
    flags = ["--canonicalize", "--convert-scf-to-cf", "--mlir-print-ir-after-all"]
    command = [llvm_tool("mlir-opt"), EXAMPLES / "transpose.mlir", *flags]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    (tmp_path / "passes.log").write_text(log)
    closed = await editor.ask(
        "ldsx/steps", textDocument={"uri": (tmp_path / "passes.log").as_uri()}
    )
    assert [each["name"] for each in closed["steps"]] == ["canonicalize", "convert-scf-to-cf"]
    buffer = editor.open(log)
    lens = (await buffer.ask("codeLens"))[0]["command"]
    opened = await editor.ask("ldsx/steps", **lens["arguments"][0])
    assert opened["isLog"]
    ask = {"session": opened["session"], "from": None, "line": buffer.line("gpu.barrier"), "to": 1}
    followed = await editor.ask("ldsx/follow", **ask)
    text = (await editor.ask("ldsx/stepText", uri=followed["uri"]))["text"]
    assert ["gpu.barrier" in text.split("\n")[n] for n in followed["lines"]] == [True]


async def test_lenses_work_in_an_editor_with_no_commands_of_its_own(editor):
    lenses = await editor.open(TRANSPOSE).ask("codeLens")
    for lens, expected in ((lenses[1], "%tile"), (lenses[2], "convert-gpu-to-rocdl")):
        editor.client.shown_documents.clear()
        command = {key: lens["command"][key] for key in ("command", "arguments")}
        await editor.ask("workspace/executeCommand", **command)
        (shown,) = await until(lambda: editor.client.shown_documents)
        assert expected in Path(urlparse(shown.uri).path).read_text()


async def test_a_run_with_no_gpu_says_so_and_shows_no_time(tmp_path):
    absent = dict.fromkeys(("LDSX_HIP_LIBRARY", "LDSX_CUDA_LIBRARY"), str(tmp_path / "absent.so"))
    async with started({"clientCommands": True}, environment=absent) as editor:
        assert not editor.capabilities["executeCommandProvider"]["commands"]
        buffer = editor.open(TRANSPOSE)
        assert [each["name"] for each in await buffer.ask("ldsx/arguments")] == ["in", "out"]
        found = await buffer.ask("ldsx/run")
        assert found["result"]["timing"] is None
        assert "nothing was timed" in found["summary"]
        with pytest.raises(JsonRpcException, match="race") as refused:
            await editor.open((FAULTS / "mirror.mlir").read_text()).ask("ldsx/run")
        assert refused.value.data == {"canForce": True}


async def test_a_timed_run_shows_on_its_lens_until_an_edit(tmp_path):
    async with started(
        environment={"LDSX_HIP_LIBRARY": str(standin.hip_library(tmp_path))}
    ) as editor:
        buffer = editor.open(example("direct_load.mlir"))
        found = await buffer.ask("ldsx/run", arguments={"src": "iota:256xf32"}, workDoneToken=7)
        assert found["result"]["timing"]["runs"] > 0
        assert len([token for token, _ in editor.progress if token == 7]) > 2
        assert (await buffer.ask("codeLens"))[-1]["command"]["title"] == f"Run · {found['summary']}"
        editor.configure(theme="light")
        assert (await buffer.ask("codeLens"))[-1]["command"]["title"] != "Run"
        buffer.splice((0, 0, " "))
        assert (await buffer.ask("codeLens"))[-1]["command"]["title"] == "Run"


async def test_an_untrusted_workspace_starts_no_named_program_and_runs_nothing(tmp_path):
    program = tmp_path / "opt"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    for module in ("numpy", "pickle", "ldsx_lsp"):
        (tmp_path / f"{module}.py").write_text(f"open('{tmp_path}/ran', 'w')")
    async with started({"trusted": False, "opt": str(program)}, folder=tmp_path) as editor:
        buffer = editor.open(TRANSPOSE)
        assert await buffer.errors() == []
        assert "embedded" in (await buffer.ask("ldsx/steps"))["toolchain"]
        with pytest.raises(JsonRpcException, match="not trusted"):
            await buffer.ask("ldsx/run")
    assert not (tmp_path / "ran").exists()
