import re

from tests.support import EXAMPLES
from tests.tui.support import CASES, opened


def lit(user):
    return [int(row[1:3]) for row in user.code.split("\n") if "┃" in row]


async def test_an_op_lights_its_bytes_and_a_buffer_lights_its_ops():
    async with opened("two.mlir") as user:
        await user.go_to("%v = memref.load")
        assert "line 19 reads 256 B of 0..8,072" in user.pane  # 64 lanes; the last is at [63, 1]
        await user.press("v")
        assert lit(user) == [16, 19]
        await user.click("%flag  ")
        assert lit(user) == [13, 20] and "%flag 8,192..8,195" in user.pane
        await user.press("]", "]")
        assert user.workspace.code.line == 13 and lit(user) == [13, 20]


async def test_a_view_lights_only_the_ops_on_its_bytes():
    async with opened("stages.mlir", (160, 70)) as user:
        await user.go_to("%sums = memref.view")
        assert lit(user) == [31, 33]


async def test_the_map_zooms_to_single_bytes_and_pans():
    async with opened("two.mlir") as user:
        await user.go_to("%seen = memref.load")
        await user.type("+" * 6)
        assert "▏8,192" in user.pane and "▏8,193" in user.pane and "%flag · 3 B" in user.pane
        await user.type("<" * 8)
        assert "%flag · 3 B" not in user.pane
        await user.press("0")
        assert "▏0 " in user.pane and "zoomed" not in user.pane


async def test_the_banks_show_a_conflict_beside_its_fix_by_wave_and_iteration():
    async with opened("two.mlir") as user:
        await user.press("b")
        assert "%tile[%t, %column]" in user.cursor
        verdicts = user.pane.split("\n")[2]
        assert verdicts.index("32-way conflict") < 80 < verdicts.index("no conflict")
        await user.press(">")
        assert "execution 2 of 2 (iteration 1)" in user.pane
        await user.go_to("%theirs = ")
        await user.press("v", "v")
        assert "wave 2 of 0-3" in user.pane and "no conflict" in user.pane


async def test_the_timeline_draws_a_witness_and_what_is_in_flight():
    async with opened("stages.mlir") as user:
        await user.press("}", "t")
        assert "barrier on line 23, iteration 0" in user.pane
        assert re.search(r"╱.?(in flight|~ %stages\[0\])", user.pane)
        assert "thread 0 (w0) and thread 255 (w3)" in user.pane
        assert [row.split()[0] for row in user.pane.split("\n") if "✖" in row] == ["w0", "w3", "✖"]
        await user.type(">" * 40)
        assert "18/18" in user.pane  # two barriers in each of 8 trips, and one after them


async def test_what_if_changes_the_map_the_findings_and_the_isa():
    async with opened(CASES / "faults" / "two_tables.mlir") as user:
        assert "8,192 B over the limit" in user.pane and "✖ 1" in user.rows[0]
        await user.type("wgfx9\n")
        assert "unknown chip 'gfx9'" in user.screen
        await user.type("50\n")
        assert "73,728 of 163,840 B" in user.pane and "✖" not in user.rows[0]
        await user.press("N")
        assert "gfx950" in user.workspace.code.listing.lines[0]
        await user.press("w", "down", "down", "down")
        await user.type("1024\n")
        assert "ISA" in user.title and "41,984 of 163,840 B" in user.pane
        assert "what if" in user.rows[0] and "✖ 1" in user.rows[0]


async def test_edited_passes_follow_the_chip_too():
    async with opened(EXAMPLES / "transpose.mlir") as user:
        await user.type("x\n")
        await user.type("wgfx1100\n")
        await user.press("N")
        assert "own passes" in user.rows[0] and "gfx1100" in user.workspace.code.listing.lines[0]


async def test_a_smaller_block_removes_a_race_between_waves():
    async with opened("two.mlir", kernel="mirror") as user:
        assert "✖ race" in user.code
        await user.press("w", "down")
        await user.type("64\n")
        assert "64 threads" in user.rows[0] and "race" not in user.code
