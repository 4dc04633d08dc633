import itertools
import shlex
import stat

from textual import _time

from tests.support import ldsx, llvm_tool
from tests.tui.support import CASES, NARROW, opened


async def test_the_cursor_stays_on_its_op_down_to_the_isa_and_back():
    async with opened("two.mlir") as user:
        await user.go_to("%v = memref.load")
        assert "ds_read_b32" in user.text_of(user.workspace.chrome.status)
        seen = []
        while "ISA" not in user.title:
            await user.press("n")
            seen.append(user.cursor)
        assert all("load" in row for row in seen[:-1]), seen
        assert "llvm.load" in "".join(seen)
        assert "ds_read_b32" in seen[-1]
        assert "confirmed" in user.pane and f"line {user.workspace.code.line} reads" in user.pane
        await user.press("n")
        assert "last step" in user.rows[-1]
        await user.type("p" * len(seen))
        assert "source" in user.title and "%v = memref.load" in user.cursor


async def test_unchanged_passes_are_folded_until_asked_for():
    async with opened("two.mlir", pipeline="lower-affine,lower-affine,convert-scf-to-cf") as user:
        assert "1 unchanged" in user.screen
        await user.press("n", "n")
        assert "convert-scf-to-cf" in user.title
        await user.press("u", "p")
        assert "step 2 of 3" in user.title and "changed nothing" in user.title
        assert "1 unchanged" not in user.screen


async def test_diff_side_by_side_and_a_pinned_step():
    async with opened("two.mlir", pipeline="lower-affine,convert-scf-to-cf") as user:
        await user.press("n", "d", "]")
        assert "-" in user.cursor and "affine.apply" in user.cursor
        await user.press("s")
        assert any("affine.apply" in row and "arith.addi" in row for row in user.code.split("\n"))
        await user.press("n")
        assert "affine.apply" not in user.code
        await user.press("P", "a", "N", "]")
        assert "beside 0 source" in user.title and "affine.apply" in user.code


async def test_the_isa_sits_beside_the_source_line_that_it_came_from():
    async with opened("two.mlir") as user:
        await user.go_to("%seen = memref.load")
        await user.press("N", "s")
        assert "%seen = memref.load" in user.cursor and "ds_read_" in user.cursor


async def test_run_until_a_breakpoint():
    async with opened("two.mlir", NARROW) as user:
        await user.type("cappears:llvm.load\n")
        assert "convert-gpu-to-rocdl" in user.title and "llvm.load" in user.cursor
        assert "llvm.load appears" in user.rows[-1]
        await user.press("P")
        await user.type("cvanish\nscf.for\n")
        assert "convert-scf-to-cf" in user.title
        await user.type("cnonsense\n")
        assert "cannot stop at 'nonsense'" in user.screen


async def test_passes_are_added_with_completion_moved_and_removed():
    async with opened("two.mlir", pipeline="lower-affine,convert-scf-to-cf") as user:
        await user.press("x")
        await user.type("acanonicali")
        await user.press("tab")
        await user.type("{top-down=false}\nKjd\n")
        assert user.workspace.navigator.steps.names == (
            "source",
            "canonicalize",
            "convert-scf-to-cf",
        )
        await user.press("n", "i")
        assert "canonicalize{top-down=false}" in user.pane
        await user.type("xr")
        assert user.workspace.navigator.steps.names[-1] == "ISA"


async def test_a_pass_that_does_not_exist_is_a_failed_step():
    async with opened("two.mlir", pipeline="cse,no-such-pass") as user:
        await user.press("N")
        assert "no-such-pass" in user.screen and "✖" in user.screen
        await user.type("xr")
        await user.press("N")
        assert "ISA" in user.title


async def test_a_compiler_crash_is_a_message_in_a_pane():
    async with opened(CASES / "hostile" / "bad_constraint.mlir") as user:
        await user.press("N")
        assert "✖ failed" in user.title
        assert "the compiler aborted: number of input constraints" in user.pane
        await user.press("P")
        assert "source" in user.title and "predicted" in user.pane


async def test_keys_work_while_a_pass_hangs_and_escape_stops_it(tmp_path):
    opt = tmp_path / "slow-opt"
    opt.write_text(
        f'#!/bin/sh\ncase "$*" in *cse*) exec sleep 100;; esac\nexec {llvm_tool("mlir-opt")} "$@"\n'
    )
    opt.chmod(opt.stat().st_mode | stat.S_IXUSR)
    async with opened("two.mlir", opt=str(opt), pipeline="lower-affine") as user:
        user.workspace.navigator.change(pipeline="cse")
        user.send("n", "j", "j")
        await user.until(lambda: "working" in user.title and "%c0 = " in user.cursor)
        await user.press("escape")
        assert "source" in user.title and "working" not in user.title


async def test_the_copied_command_prints_the_step_in_view():
    async with opened("two.mlir", pipeline="lower-affine,convert-scf-to-cf") as user:
        await user.type("@mirror\n")
        await user.press("u", "N", "y")
        done = ldsx(*shlex.split(user.app.clipboard)[1:])
        assert done.stdout.splitlines() == list(user.workspace.code.listing.lines)
        await user.press("Y")
        assert "--pass-pipeline" in user.app.clipboard
        await user.press("C")
        assert user.app.clipboard == done.stdout


async def test_the_steps_are_made_ahead_however_late_the_app_gets_its_turn(monkeypatch):
    clock, delays = _time.get_time, itertools.count(step=0.002)
    monkeypatch.setattr(_time, "get_time", lambda: clock() + next(delays))
    async with opened("two.mlir", pipeline="cse,canonicalize") as user:
        assert sorted(user.workspace.navigator.summaries) == [0, 1, 2]
