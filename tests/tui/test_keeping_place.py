"""The cursor keeps its op, and what is out of date says so."""

import asyncio
import shlex
import shutil

import pytest

from ldsx.session.bookmarks import moved_line
from tests.support import ROOT, ldsx
from tests.tui.support import NARROW, copy_of, opened


@pytest.fixture
def file(tmp_path):
    return shutil.copyfile(ROOT / "examples" / "transpose.mlir", tmp_path / "t.mlir")


async def save(user, file, text):
    file.write_text(text)
    await user.until(lambda: user.workspace.navigator.opened.source.text == text)
    await user.settle()


async def test_mending_a_bad_save_returns_to_the_step_and_op_unless_the_user_moved(file):
    good = file.read_text()
    typo = good.replace("gpu.barrier", "gpu.barrie")
    async with opened(file) as user:
        await user.press("}", "N")
        for saves in ([typo], [good[:300], "// new\n" + typo]):
            for text in saves:
                await save(user, file, text)
                assert "ISA" not in user.title
            await save(user, file, "\n\n" + good)
            assert "ISA" in user.title and "ds_read2_b32" in user.cursor
        await save(user, file, typo)
        await user.press("k", "j")
        await save(user, file, good)
        assert "step 1 " in user.title and "gpu.barrier" in user.cursor


async def test_a_kernel_that_one_save_loses_is_found_again(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    good = file.read_text()
    async with opened(file) as user:
        await user.go_to("arith.subi")
        await save(user, file, good[: good.index("gpu.func @mirror")] + "}\n")
        assert "@columns" in user.rows[0]
        await save(user, file, good)
        assert "@mirror" in user.rows[0] and "arith.subi" in user.cursor


async def test_a_kernel_picked_at_a_failed_step_stays_picked(tmp_path):
    file = copy_of("two.mlir", tmp_path)
    async with opened(file, pipeline="no-such-pass") as user:
        await user.press("N")
        await user.type("@mirror\n")
        await save(user, file, "\n" + file.read_text())
        assert user.workspace.navigator.opened.kernel.name == "mirror"


async def test_the_op_outlasts_a_breakpoint_and_edits_of_the_passes(file):
    async with opened(file) as user:
        await user.type("cappears:ds_read*\n")
        await user.press("P", "x")
        await user.type("acse\n\n")
        await user.press("N")
        assert "ds_read2_b32" in user.cursor
        await user.press("x")
        await user.type("KKano-such-pass\n\n")
        assert "ISA" not in user.title
        await user.type("xr")
        assert "ISA" in user.title and "ds_read2_b32" in user.cursor


async def test_a_fix_leaves_the_cursor_on_its_op(file):
    async with opened(file) as user:
        await user.press("}", "f", "tab", "enter")
        assert "xori" in file.read_text()
        assert "memref.load %tile" in user.cursor


def test_a_line_is_followed_though_it_was_both_edited_and_moved():
    old = ["scf.for {", "%v = memref.load %tile[%x, %y]", "}"]
    new = ["%c = constant", "scf.for {", "%z = xori %x, %y", "%v = memref.load %tile[%x, %z]", "}"]
    assert moved_line(old, new, 2) == 4


@pytest.mark.parametrize("state", ["empty", "gone"])
async def test_a_lost_file_is_reported_but_not_in_the_middle_of_a_save(file, state):
    good = file.read_text()
    lose = file.unlink if state == "gone" else lambda: file.write_text("")
    async with opened(file, NARROW) as user:
        lose()
        await asyncio.sleep(0.5)
        assert state not in user.screen
        await user.until(lambda: f"t.mlir is {state}" in user.screen)
        await user.press("j")
        assert f"file {state}" in user.title and "gpu.func" in user.code
        file.write_text(good)
        await user.until(lambda: "Reloaded" in user.screen and state not in user.screen)


async def test_a_run_says_when_it_is_out_of_date(file):
    async with opened(file) as user:
        await user.press("r", "enter")
        assert "Nothing was timed" in user.pane and "out of date" not in user.pane
        await user.type("wgfx950\n")
        await user.press("R")
        assert "out of date: the chip has changed" in user.pane
        await user.press("r", "enter")
        assert "gfx950" in user.pane and "out of date" not in user.pane
        await save(user, file, "\n" + file.read_text())
        assert "out of date: the file has changed" in user.pane


async def test_a_copied_command_says_how_to_get_the_file_that_it_reads(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    async with opened(file) as user:
        await user.press("N", "Y")
        said, _ = user.workspace.message
        (needed,) = (word for word in shlex.split(user.app.clipboard) if word.endswith(".mlir"))
        assert f"It reads {needed}" in user.screen
        ldsx(*shlex.split(said.partition("writes: ldsx ")[2]), cwd=file.parent)
        assert (file.parent / needed).exists()
