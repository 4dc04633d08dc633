"""Sources, machine code and LLVM's passes in the app."""

import subprocess
from pathlib import Path

import pytest

from ldsx.session import listing_of
from tests.lsp.sources import copied, run_script
from tests.support import BIN, EXAMPLES, llvm_tool
from tests.tui.support import opened

pytestmark = pytest.mark.asyncio

TRANSPOSE = EXAMPLES / "transpose.mlir"


def source_pane(user):
    return user.text_of(user.workspace.origins.pane)


def marked(text):
    return next(row for row in text.split("\n") if "▶" in row)


async def test_hip_opens_on_its_finding_and_its_source_follows_the_isa(tmp_path):
    llvm_tool("clang")
    async with opened(copied("tile.hip", tmp_path)) as user:
        assert "out[t] = tile[t][3]" in user.cursor and "32-way" in user.cursor
        assert "tile · 8,192 B" in user.pane
        await user.press("N")
        assert "ds_read" in user.cursor and "tile[t][3]" in marked(source_pane(user))
        for _ in range(6):
            if "out[i * 64 + t]" not in marked(source_pane(user)):
                await user.press("K")
        assert "ds_write" in user.cursor
        await user.press("S")
        assert not user.workspace.origins.pane.display
        await user.press("P", "}", "f", "enter")
        assert "tile[64][32]" not in (tmp_path / "tile.hip").read_text()
        assert "32-way" not in user.code


async def test_ir_shows_the_source_that_it_names_and_e_opens_that(tmp_path, monkeypatch):
    (tmp_path / "k.py").write_text("\n".join(f"line_{n} = {n}" for n in range(1, 30)))
    text = TRANSPOSE.read_text().split("\n")
    at = next(n for n, line in enumerate(text) if "memref.load %tile" in line)
    text[at] += ' loc("k.py":17:3)'
    (file := tmp_path / "k.mlir").write_text("\n".join(text))
    async with opened(file, (100, 30)) as user:
        edited = []
        monkeypatch.setattr(
            user.workspace.editor, "_run_editor", lambda *place: edited.append(place)
        )
        await user.go_to("memref.load %tile")
        assert "line_17" in marked(source_pane(user))
        await user.press("e", "ctrl+e", "g")
        assert edited == [(tmp_path / "k.py", 17), (file, at + 1)]
        await user.click("line_17")
        assert "memref.load %tile" in user.cursor


async def test_a_script_opens_on_its_faulty_config(tmp_path, monkeypatch, with_triton):
    run_script(with_triton, file := copied("stage.py", tmp_path), tmp_path / "cache")
    monkeypatch.setenv("LDSX_PYTHON", str(with_triton))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    async with opened(file) as user:
        assert "=2048" in user.rows[0] and "faulty" in user.rows[0]
        assert "gl.store(" in user.cursor and "missing-wait" in user.code
        await user.press("N")
        assert "ds_read" in user.cursor and "gl.store(" in marked(source_pane(user))
    listed = listing_of(tmp_path / "cache")
    assert [name for name, _ in listed.values()] == ["stage"] * 2 and all(map(Path.is_dir, listed))


async def test_a_code_object_shows_its_listing(tmp_path):
    llvm_tool("llvm-objdump")
    subprocess.run([BIN / "ldsx", "compile", TRANSPOSE, "-o", tmp_path / "k.hsaco"], check=True)
    async with opened(tmp_path / "k.hsaco") as user:
        await user.press("]")
        assert "ds_write" in user.cursor and "4,096 of 65,536 B" in user.pane
        await user.press("e")
        assert "not a file that can be edited" in user.rows[-1]


async def test_llvm_s_passes_unfold_and_the_lds_view_skips_the_rest():
    async with opened(TRANSPOSE) as user:
        await user.go_to("memref.load %tile")
        await user.press("N")
        await user.click("LLVM's passes")
        assert "ISA" in user.title and "ds_read" in user.cursor
        await user.press("F")
        seen = []
        for _ in range(3):
            await user.press("p")
            seen.append(user.title.split()[0])
        assert "si-insert-waitcnts" in seen and "DS_READ" in user.cursor
        assert "early-cse" not in user.screen
        await user.press("B")
        assert "amdgpu-lower-module-lds" in user.text_of(user.workspace.overlay)
        await user.press("escape", "U")
        assert "▸ LLVM's passes" in user.screen


async def test_a_log_opens_on_its_first_finding(tmp_path):
    quiet = "// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n\n"
    last = f"// -----// IR Dump After Inliner (inline) //----- //\n{TRANSPOSE.read_text()}\n"
    (log := tmp_path / "passes.log").write_text(quiet + last)
    async with opened(log) as user:
        assert "inline" in user.title and "memref.load %tile" in user.cursor


async def test_a_comparison_has_rows_for_another_file_and_for_a_what_if():
    async with opened(TRANSPOSE) as user:
        await user.type("wgfx950\n")
        await user.press("M")
        assert "as it stands" in user.pane and "what if" in user.pane
        await user.type("Otranspose_padded\n")
        sizes = [row for row in user.pane.split("\n") if "4,096" in row or "4,224" in row]
        assert ["padded" in row for row in sizes] == [False, True]


async def test_the_isa_step_has_findings_of_its_own_among_the_source_s_buffers():
    async with opened(TRANSPOSE) as user:
        await user.press("N", "}")
        assert "ds_read" in user.cursor and "bank-conflict" in user.code
        assert "%tile" in user.pane and "confirmed" in user.pane
