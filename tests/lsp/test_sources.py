"""HIP, Python and assembly in the server."""

import pytest

from tests.lsp.editor import started, until
from tests.lsp.sources import copied, run_script
from tests.support import llvm_tool

pytestmark = pytest.mark.asyncio(loop_scope="session")

READ = "out[t] = t|ile[t][3]"
ASSEMBLY = """\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
; ldsx: block=64 dynamic=16384
k:
\tv_lshlrev_b32_e32 v1, 7, v0
\tds_write_b32 v1, v0
\tds_read_b32 v2, v1
\tds_read_b32 v3, v1
\ts_waitcnt lgkmcnt(1)
\tv_add_u32_e32 v2, v2, v3
\ts_endpgm
"""


def opened(editor, file):
    return editor.open(file.read_text(), file.as_uri())


async def found(buffer):
    return [
        (d["code"], d["range"]["start"]["line"])
        for d in await buffer.diagnostics()
        if d["severity"] < 3
    ]


async def titles(buffer):
    return [each["command"]["title"] for each in await buffer.ask("codeLens")]


def save(buffer, file):
    file.write_text(buffer.text)
    buffer.editor.analysed.clear()
    buffer.editor.tell("textDocument/didSave", textDocument={"uri": buffer.uri})


async def test_hip_is_answered_on_its_own_lines_and_compiled_again_on_save(editor, tmp_path):
    llvm_tool("clang")
    buffer = opened(editor, file := copied("tile.hip", tmp_path))
    assert await found(buffer) == [("bank-conflict", buffer.line(READ))]
    hover = await buffer.hover(READ)
    assert "**LDS buffer** `tile`" in hover and "32-way conflict" in hover
    assert await buffer.hover("int |t =") is None
    assert (await titles(buffer))[0].startswith("LDS 8,192 / 65,536 B")
    drawn = await buffer.ask("ldsx/map", READ, format="text")
    assert drawn["line"] == buffer.line(READ) + 1
    assert f"load on line {drawn['line']}" in drawn["pictures"]["banks"]

    buffer.splice((0, 0, "\n\n"))
    assert await found(buffer) == [("bank-conflict", buffer.line(READ))]
    assert "out of date" in (await titles(buffer))[0]
    buffer.replace("tile[t][3]", "tile[t][4]")
    assert (await found(buffer), await buffer.hover("tile[|t][4]")) == ([], None)
    save(buffer, file)
    (conflict,) = [each for each in await buffer.diagnostics() if each["severity"] < 3]
    buffer.apply((await buffer.fixes(conflict))[0]["edit"])
    save(buffer, file)
    assert (await found(buffer), "tile[64][32]" in buffer.text) == ([], False)
    assert "out of date" not in (await titles(buffer))[0]

    buffer.replace("int t =", "int t = nothing +")
    save(buffer, file)
    (note,) = await buffer.diagnostics()
    assert (note["range"]["start"]["line"], "nothing" in note["message"]) == (
        buffer.line("int t ="),
        True,
    )


async def test_a_byte_order_mark_and_crlf_change_no_fix(editor, tmp_path):
    llvm_tool("clang")
    file, fixed = copied("tile.hip", tmp_path), []
    for text in (plain := file.read_text(), "\ufeff" + plain.replace("\n", "\r\n")):
        file.write_bytes(text.encode())
        editor.analysed.clear()
        buffer = editor.open(text, file.as_uri())
        (conflict,) = [each for each in await buffer.diagnostics() if each["severity"] < 3]
        buffer.apply((await buffer.fixes(conflict))[0]["edit"])
        fixed.append(buffer.text.removeprefix("\ufeff").replace("\r", ""))
        buffer.close()
    assert fixed[0] == fixed[1] != plain


async def test_an_untrusted_workspace_compiles_nothing(tmp_path):
    (program := tmp_path / "cc").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    async with started({"trusted": False}, environment={"LDSX_CC": str(program)}) as editor:
        buffer = opened(editor, copied("tile.hip", tmp_path))
        assert await found(buffer) == []
        assert "not trusted" in (await titles(buffer))[0]
        with pytest.raises(Exception, match="not trusted"):
            await buffer.ask("ldsx/steps")
    assert not (tmp_path / "ran").exists()


async def test_python_shows_its_configs_once_it_has_been_run(tmp_path, with_triton):
    file, cache = copied("stage.py", tmp_path), tmp_path / "cache"
    async with started(
        environment={"TRITON_CACHE_DIR": str(cache), "LDSX_PYTHON": str(with_triton)}
    ) as editor:
        buffer = opened(editor, file)
        assert await found(buffer) == []
        assert (await titles(buffer))[0].startswith("LDS not checked")
        assert not cache.exists()
        run_script(with_triton, file, cache)
        await until(lambda: len(editor.analysed) and "missing-wait" in str(buffer.published[-1]))
        (error,) = [each for each in buffer.published[-1] if each["severity"] == 1]
        assert error["range"]["start"]["line"] == buffer.line("gl.store(")
        assert "=2048)" in error["message"]
        assert "4,096 to 8,192 B · 2 configs" in (await titles(buffer))[0]
        status = await buffer.ask("ldsx/status", "gl.store(")
        (other,) = set(status["configs"]) - {status["config"]}
        assert (await buffer.ask("ldsx/map", "gl.store(", config=other))["map"][
            "total_bytes"
        ] == 4096
        assert "**LDS tensor** `tile`" in await buffer.hover("ti|le = ")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.py", "import os\n"), ("a.cpp", "int main() {}\n"), ("a.s", "\tmovq %rax, %rbx\n\tret\n")],
)
async def test_a_file_with_no_kernel_gets_nothing(editor, tmp_path, name, text):
    buffer = editor.open(text, (tmp_path / name).as_uri())
    assert (await buffer.diagnostics(), await buffer.ask("codeLens")) == ([], [])
    assert (await buffer.hover(2), await buffer.ask("completion", 2)) == (None, None)


async def test_assembly_has_findings_hovers_and_a_map(editor):
    buffer = editor.open(ASSEMBLY, "untitled:k.s")
    assert ("missing-wait", buffer.line("v_add_u32")) in await buffer.errors()
    assert "32-way conflict" in await buffer.hover("ds_read_b32 v|2")
    assert "`lgkmcnt(1)`" in await buffer.hover("s_wait|cnt")
    assert [each["end"] for each in (await buffer.ask("ldsx/map"))["map"]["accesses"]] == [
        63 * 128 + 4
    ] * 3
    assert len(await titles(buffer)) == 2
    (error,) = [each for each in await buffer.diagnostics() if each["severity"] == 1]
    buffer.apply((await buffer.fixes(error))[0]["edit"])
    assert (await buffer.errors(), "lgkmcnt(0)" in buffer.text) == ([], True)
