import subprocess

from hypothesis import given
from hypothesis import strategies as st

from ldsx.session import Input
from ldsx.session.bookmarks import moved_line
from tests.support import llvm_tool
from tests.tui.support import KERNELS, NARROW, copy_of, opened


async def test_a_file_opens_on_its_first_kernel_with_its_passes_and_map():
    async with opened("two.mlir") as user:
        assert "two.mlir › @columns" in user.rows[0]
        assert "gpu.func @columns" in user.cursor
        assert "convert-gpu-to-rocdl" in user.screen
        assert "%tile · 8,192 B" in user.pane
        assert "affine_map<(d0)[s0] -> (d0 + s0)>" in user.code


async def test_the_kernel_picker_is_fuzzy_and_the_cursor_picks_kernels_too():
    async with opened("two.mlir", NARROW) as user:
        await user.type("@mrr\n")
        assert "gpu.func @mirror" in user.cursor
        assert "%row · 1,024 B" in user.pane
        await user.type(":12\n")
        assert "@columns" in user.rows[0]
        assert "%tile" in user.pane


async def test_a_search_that_stays_on_a_line_shows_its_access():
    async with opened("two.mlir") as user:
        await user.type("/%seen")
        await user.type(" = \n")
        assert "line 20 reads" in user.pane


async def test_search_wraps_and_escape_goes_back():
    async with opened("two.mlir") as user:
        await user.type("/THREAD_ID")
        assert "No match" in user.rows[-1]
        await user.press("ctrl+u")
        await user.type("thread_id\n")
        seen = [user.workspace.code.line]
        for key in "..,":
            await user.press(key)
            seen.append(user.workspace.code.line)
        assert seen == [11, 29, 11, 29]
        await user.type("/uitofp")
        assert "arith.uitofp" in user.cursor
        await user.press("escape")
        assert user.workspace.code.line == 29


async def test_definition_and_back():
    async with opened("two.mlir") as user:
        await user.go_to("affine.apply")
        await user.press("enter")
        assert "#shift = affine_map" in user.cursor
        await user.press("backspace", "right", "right", "enter")
        assert "%c0 = arith.constant" in user.cursor
        await user.press("backspace")
        assert "affine.apply" in user.cursor


async def test_findings_are_in_the_gutter_under_their_line_and_in_a_list():
    async with opened("two.mlir") as user:
        await user.press("!")
        assert user.pane.split()[:4] == ["▶✖", "33", "race", "@mirror"]
        await user.press("enter")
        assert "33✖" in user.cursor
        assert "✖ race: " in user.code
        await user.press("{")
        assert "▲" in user.cursor and "%tile" in user.cursor


async def test_the_verifier_and_the_reader_both_report(tmp_path):
    text = (KERNELS / "two.mlir").read_text()
    file = tmp_path / "wrong.mlir"
    file.write_text(
        text.replace("%v, %scale : f32", "%v, %seen : f32").replace("%row[%t]", "%row[%t")
    )
    async with opened(file) as user:
        await user.press("!")
        assert "invalid-ir" in user.pane and "syntax" in user.pane


async def test_a_folder_lists_its_dumps_in_numeric_order(tmp_path):
    for name, source in (("10-late", "stages"), ("2-early", "two")):
        (tmp_path / f"{name}.mlir").write_text((KERNELS / f"{source}.mlir").read_text())
    async with opened(Input.files_in(tmp_path)[0], folder=tmp_path) as user:
        assert user.screen.rindex("2-early.mlir") < user.screen.rindex("10-late.mlir")
        await user.type("late\n")
        assert "10-late.mlir › @pipeline" in user.rows[0]
        assert "gpu.func @pipeline" in user.cursor


async def test_a_pass_log_steps_through_its_dumps(tmp_path):
    passes = ["--canonicalize", "--cse", "--lower-affine", "--convert-scf-to-cf"]
    command = [llvm_tool("mlir-opt"), copy_of("two.mlir", tmp_path), *passes]
    log = tmp_path / "passes.log"
    log.write_text(
        subprocess.run(
            [*command, "--mlir-print-ir-after-all"], capture_output=True, text=True
        ).stderr
    )
    async with opened(log) as user:
        await user.go_to("arith.uitofp")
        await user.press("n", "d")
        assert "convert-scf-to-cf" in user.title
        assert "arith.uitofp" in user.cursor
        assert any("+" in row and "cf.cond_br" in row for row in user.code.split("\n"))
        assert "8,192 B" in user.pane
        await user.press("x")
        assert "already run" in user.rows[-1]


async def test_markup_and_escapes_in_names_stay_text(tmp_path):
    name = "[bold]x[/] [@click=app.quit]\x1bc\x07世"
    file = tmp_path / "[red]a\x1b[2J.mlir"
    file.write_text((KERNELS / "two.mlir").read_text().replace("@columns", f'@"{name}"'))
    shown = "[bold]x[/] [@click=app.quit]\ufffdc\ufffd世"
    async with opened(file) as user:
        assert shown in user.rows[0] and shown in user.cursor
        for keys in ("@", "o", "i", "y", "!", "E", "rR"):
            await user.type(keys)
            assert "\x1b" not in user.screen and "\x07" not in user.screen
            await user.press("escape")
        assert "[red]a\ufffd[2J.mlir" in user.rows[0]
        assert {strip.cell_length for strip in user.strips} == {160}


async def test_crlf_tabs_and_a_byte_order_mark_change_nothing(tmp_path):
    file = tmp_path / "two.mlir"
    text = (KERNELS / "two.mlir").read_text().replace("    ", "\t").replace("\n", "\r\n")
    file.write_bytes(b"\xef\xbb\xbf" + text.rstrip().encode())
    screens = []
    for each in ("two.mlir", file):
        async with opened(each) as user:
            await user.go_to("arith.mulf")
            await user.press("right", "enter")
            screens.append(user.screen)
    assert screens[0] == screens[1]


async def test_text_with_no_kernel_says_so_and_every_key_is_harmless(tmp_path):
    file = tmp_path / "host.mlir"
    file.write_text("func.func @f() {\n  return\n}\n")
    async with opened(file, NARROW) as user:
        assert "no kernel here" in " ".join(user.pane.split())
        for key in "nNpPdsaubt!imv+-<>]}fwrxcEyY@":
            await user.press(key, "escape")
            assert "internal error" not in user.screen, key


@given(st.integers(1, 30), st.data())
def test_a_line_keeps_its_place_through_edits_around_it(count, data):
    old = [f"line {n}" for n in range(count)]
    line = data.draw(st.integers(1, count))
    new = []
    for number, text in enumerate(old, 1):
        new += ["inserted"] * data.draw(st.integers(0, 2))
        new += [text] * (number == line or data.draw(st.booleans()))
    assert new[moved_line(old, new, line) - 1] == old[line - 1]
