"""What the server says of kernels that it could not follow, and of files that it may not edit."""

import pytest

from tests.kernels import kernel
from tests.lsp.editor import example, started, until
from tests.support import llvm_tool

pytestmark = pytest.mark.asyncio(loop_scope="session")

EXCHANGE = "memref.store %v, %s[%t] : !s\ngpu.barrier\n%w = memref.load %s[%c0] : !s\nmemref.store %w, %out[%t] : !global"
RIGHT = kernel(EXCHANGE, arguments="%n2: index")
UNSIZED = """@d = external addrspace(3) global [0 x float], align 4
define amdgpu_kernel void @k(float %v) {
  store float %v, ptr addrspace(3) @d, align 4
  ret void
}
"""


async def test_the_status_and_the_map_have_the_verdict(editor):
    buffer = editor.open(RIGHT)
    for old, new, verdict, codes in [
        ("", "", "proved", []),
        ("gpu.barrier", "gpu.barier", "faulty", ["invalid-ir"]),
        ("gpu.barier", "gpu.barier // ldsx: ignore", "incomplete", []),
        ("gpu.barier // ldsx: ignore", "", "faulty", ["race"]),
    ]:
        buffer.replace(old, new)
        await buffer.diagnostics()
        status, drawn = await buffer.ask("ldsx/status"), await buffer.ask("ldsx/map")
        assert status["verdict"] == verdict and drawn["status"] == status
        assert bool(status["reasons"]) == ("barier" in new)
        assert [each["code"] for each in drawn["findings"]] == codes


async def test_a_race_that_a_rejected_op_caused_gets_no_fix(editor):
    buffer = editor.open(RIGHT.replace("gpu.barrier", "gpu.barier"))
    await buffer.diagnostics()
    assert await buffer.ask("codeAction", range=buffer.whole, context={"diagnostics": []}) == []


async def test_a_rejection_that_comes_after_the_checks_still_counts(tmp_path):
    """The verifier is made to wait until the checks have shown their race."""
    gate, opt = tmp_path / "gate", tmp_path / "opt"
    opt.write_text(f'#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.05; done\nexec {llvm_tool("mlir-opt")} "$@"\n')  # fmt: skip
    opt.chmod(0o755)
    broken = "func.func @f() {\n  %x = (\n}\n"  # whose error is published without waiting
    async with started({"opt": str(opt)}) as editor:
        buffer = editor.open(RIGHT.replace("gpu.barrier", "gpu.barier") + broken)
        await until(lambda: any(d["code"] == "race" for sent in buffer.published for d in sent))
        assert (await buffer.ask("ldsx/status"))["verdict"] is None
        gate.touch()
        assert {code for code, _ in await buffer.errors()} == {"invalid-ir", "syntax"}


@pytest.mark.parametrize(
    "text",
    [
        '---\nname: k\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n',
        "".join(f"2026-01-02T10:00:00.0000000Z {line}\n" for line in RIGHT.splitlines()),
    ],
    ids=["machine IR", "timestamps"],
)  # fmt: skip
async def test_what_is_not_read_is_an_error_and_has_no_total(editor, text):
    buffer = editor.open(text)
    assert await buffer.errors() == [("syntax", 0)]
    assert await buffer.ask("ldsx/status") is None and await buffer.ask("codeLens") == []


async def test_a_message_names_the_comment_in_the_files_own_language(editor):
    drawn = await editor.open(UNSIZED).ask("ldsx/map", format="text", width=200)
    assert "`; ldsx: dynamic=BYTES`" in drawn["pictures"]["map"]


async def test_a_pinned_value_is_an_error_while_no_open_file_has_it():
    async with started({"values": {"n": 4}}) as editor:
        buffer = editor.open(RIGHT)
        (error,) = await buffer.diagnostics()
        assert error["severity"] == 1 and "%n," in error["message"]
        other = editor.open(RIGHT.replace("%n2", "%n"))
        assert await other.diagnostics() == []
        await until(lambda: buffer.published[-1] == [])


async def test_a_fix_in_a_compilers_cache_is_only_described(tmp_path):
    path = tmp_path / ".triton/cache/0A/k.mlir"
    able = {"textDocument": {"codeAction": {"disabledSupport": True}}}
    async with started(capabilities=able) as editor:
        for uri, is_editable in ((path.as_uri(), False), ((tmp_path / "k.mlir").as_uri(), True)):
            buffer = editor.open(example("transpose.mlir"), uri)
            (conflict,) = await buffer.diagnostics()
            actions = await buffer.fixes(conflict)
            assert {"edit" in each for each in actions} == {is_editable}
            assert is_editable or "cache" in actions[0]["disabled"]["reason"]


TWO_BUFFERS = kernel(
    f"{EXCHANGE}\n%u = memref.get_global @g : !s\nmemref.store %v, %u[%t] : !s\n"
    "%x = memref.load %u[%t] : !s\nmemref.store %x, %out[%t] : !global",
    around='memref.global "private" @g : memref<256xf32, #lds>',
)


@pytest.mark.parametrize(
    ("old", "new"),
    [("@g : memref<256", "@g : memref<<256"), ('"private" @g', '"private @g'), ("%u = memref.get_global @g", "%u = memref.get_global (@g")],
)  # fmt: skip
async def test_there_is_no_total_while_a_syntax_error_may_hide_a_buffer(editor, old, new):
    buffer = editor.open(TWO_BUFFERS)
    assert (await buffer.ask("ldsx/status"))["totalBytes"] == 2048
    buffer.replace(old, new)
    assert await buffer.errors()
    status, drawn = await buffer.ask("ldsx/status"), await buffer.ask("ldsx/map", format="text")
    title = (await buffer.ask("codeLens"))[0]["command"]["title"]
    assert (
        status["totalBytes"] is None
        and status["unknown"]
        and status["verdict"] not in ("proved", "tested")
    )
    assert all(
        "size unknown" in said for said in (title, status["label"], drawn["pictures"]["map"])
    )


async def test_a_stage_with_no_buffers_yet_has_no_total_and_no_tick(editor):
    buffer = editor.open(
        'module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942"} {\n'
        "  tt.func public @k(%x: tensor<64xf32>) {\n"
        "    %s = ttg.local_alloc %x : (tensor<64xf32>) -> !ttg.memdesc<64xf32, #shared, #smem>\n"
        "    tt.return\n  }\n}\n"
    )
    await buffer.diagnostics()
    status = await buffer.ask("ldsx/status")
    assert (status["totalBytes"], status["verdict"]) == (None, "incomplete")
    lens = (await buffer.ask("codeLens"))[0]["command"]
    assert lens["title"].startswith("LDS size unknown") and lens["title"].endswith("incomplete")
    assert status["unknown"] in status["reasons"]
