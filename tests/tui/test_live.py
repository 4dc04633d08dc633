import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from ldsx import Document
from ldsx_tui.controls.editor import editor_command
from tests.gpu import standin
from tests.tui.support import NARROW, copy_of, opened


async def test_saving_reloads_and_keeps_the_kernel_the_step_and_the_op(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    async with opened(file) as user:
        await user.go_to("arith.subi")
        await user.type("cappears:llvm.sub\n")
        draft = tmp_path / "draft"
        draft.write_text(
            "// new\n" * 7 + file.read_text().replace("256xf32, #lds", "300xf32, #lds")
        )
        draft.replace(file)
        await user.until(lambda: "1,200 B" in user.pane)
        assert "@mirror" in user.rows[0] and "convert-gpu-to-rocdl" in user.title
        assert "llvm.sub" in user.cursor
        await user.press("P")
        assert user.workspace.code.line == 32 + 7


async def test_an_unreadable_save_keeps_the_last_text(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    async with opened(file) as user:
        file.write_bytes(b"\xff\xff")
        await user.until(lambda: "Not reloaded" in user.screen)
        assert "gpu.func @columns" in user.cursor


async def test_a_fix_is_previewed_and_only_then_written(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    before = file.read_text()
    async with opened(file, NARROW, kernel="mirror") as user:
        await user.press("f")
        assert "+    gpu.barrier" in user.screen
        await user.press("escape")
        assert file.read_text() == before
        await user.type("f\n")
        assert "Fix" in user.screen and file.read_text() == before
        await user.press("enter")
        assert "✖" not in user.rows[0]
    assert not Document.open(file).check().errors
    assert file.read_text().count("gpu.barrier") == before.count("gpu.barrier") + 1


async def test_a_fix_never_overwrites_a_file_that_changed_meanwhile(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    async with opened(file, kernel="mirror") as user:
        await user.press("f")
        file.write_text(theirs := file.read_text() + "// a later save\n")
        await user.until(lambda: user.workspace.navigator.source.text == theirs)
        await user.press("enter")
        assert "has changed since" in user.screen
    assert file.read_text() == theirs


async def test_the_map_is_exported_but_never_over_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened("two.mlir") as user:
        await user.press("E", "enter")
        drawn = (tmp_path / "columns.map.svg").read_text()
        assert "%tile · 8,192 B" in "".join(ET.fromstring(drawn).itertext())
        await user.press("E", "enter")
        assert "exists" in user.screen
        await user.press("escape", "b", "E", "enter")
    assert (tmp_path / "columns.map.svg").read_text() == drawn
    assert "32-way conflict" in (tmp_path / "columns.banks.svg").read_text()


@pytest.mark.parametrize(
    ("editor", "expected"),
    [
        ("nvim -u NONE", ["nvim", "-u", "NONE", "+7", "/-a b;.mlir"]),
        ("code --wait", ["code", "--wait", "--goto", "/-a b;.mlir:7"]),
    ],
)
def test_each_editor_is_told_the_line_in_its_own_way(editor, expected):
    assert editor_command(editor, Path("/-a b;.mlir"), 7) == expected


async def test_with_no_gpu_a_run_says_so_and_shows_the_compile_facts():
    async with opened("two.mlir", NARROW) as user:
        await user.press("r")
        assert "%out" in user.screen
        await user.press("enter", "z")
        assert "Nothing was timed" in user.pane and "registers" in user.pane
        assert "µs" not in user.pane


async def test_runs_are_timed_and_compared_with_earlier_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("LDSX_HIP_LIBRARY", str(standin.hip_library(tmp_path)))
    async with opened("two.mlir") as user:
        await user.press("r")
        await user.type("zeros")
        await user.press(*["down"] * 5)
        await user.type("lots\n")
        assert "not a number of launches" in user.screen
        await user.press("ctrl+u")
        await user.type("12\n")
        assert "of 12 launches" in user.pane and "zeros: written, 1 to 1" in user.pane
        await user.press("r", "enter")
        latest, earlier = user.pane.split("\n")[:2]
        assert latest.startswith(" run 2") and "µs" in latest and "%out=zeros" in latest
        assert earlier.startswith(" run 1") and "95%" in user.pane
