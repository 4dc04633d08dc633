"""Nothing that matters is lost at 80 columns, and no hint misleads."""

import shutil

from tests.support import ROOT
from tests.tui.support import NARROW, opened

TRANSPOSE = ROOT / "examples" / "transpose.mlir"


async def test_the_header_keeps_the_count_of_findings():
    async with opened(TRANSPOSE, NARROW, pipeline="cse") as user:
        await user.type("wgfx950\n")
        assert "what if · own passes · gfx950" in user.rows[0] and "▲ 1" in user.rows[0]


async def test_a_dialog_shows_all_its_keys(tmp_path):
    file = shutil.copyfile(TRANSPOSE, tmp_path / f"{'long_' * 12}name.mlir")
    async with opened(file, NARROW) as user:
        await user.press("}", "f", "tab")
        (edge,) = [row for row in user.rows if "╰" in row]
        assert "enter write" in edge and "tab next" in edge and "esc close" in edge


async def test_a_row_that_is_cut_ends_in_an_ellipsis():
    async with opened("two.mlir", NARROW) as user:
        await user.press("c")
        assert "… │" in next(row for row in user.rows if "an error or a warning" in row)
        await user.press("escape", "!")
        assert "…" in [row for row in user.pane.split("\n") if "bank-conflict" in row][-1]


async def test_each_arrow_press_shows_another_chip():
    async with opened(TRANSPOSE, NARROW) as user:
        await user.press("w", "right")
        assert "gfx942" not in next(row for row in user.rows if "▶chip" in row)
        await user.press("enter", "w", "left")
        assert "gfx942" in next(row for row in user.rows if "▶chip" in row)


async def test_the_last_dump_of_a_log_promises_no_next(tmp_path):
    log = tmp_path / "passes.log"
    log.write_text("// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n\n" * 2)
    async with opened(log, NARROW) as user:
        assert "c, then lds" in user.pane
        await user.press("N")
        assert "It is the last" in user.pane and "c, then lds" not in user.pane
