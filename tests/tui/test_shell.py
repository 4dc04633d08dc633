"""Keys, the mouse, themes and the layout."""

import os
import random

import pytest

from ldsx_tui.keys import ACTIONS
from tests.support import ROOT, outside
from tests.tui.support import NARROW, WIDE, copy_of, opened

SNAPSHOTS = ROOT / "tests" / "tui" / "snapshots"
SCREENS = {
    "map": ("stages.mlir", "]"),
    "timeline": ("stages.mlir", "}t"),
    "findings": ("stages.mlir", "!"),
    "diff": ("stages.mlir", "]nnd"),
    "isa": ("stages.mlir", "}Ns"),
    "banks": ("two.mlir", "bz"),
    "fix": ("two.mlir", "bf"),
    "what_if": ("two.mlir", "w"),
    "run": ("two.mlir", "r"),
    "help": ("two.mlir", "?"),
}


@pytest.mark.parametrize("name", SCREENS)
async def test_snapshot(name):
    """LDSX_UPDATE_SNAPSHOTS=1 rewrites them. Read the difference before committing it."""
    file, keys = SCREENS[name]
    async with opened(file, NARROW) as user:
        await user.press(*keys)
        narrow = user.screen
        await user.pilot.resize_terminal(*WIDE)
        await user.settle()
        screens = f"{narrow}\n\n{user.screen}\n"
    snapshot = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("LDSX_UPDATE_SNAPSHOTS"):
        snapshot.write_text(screens)
    assert screens == snapshot.read_text()


def test_no_key_has_two_meanings_and_the_manual_lists_them_all():
    keys = [key for action in ACTIONS for key in action.keys.split()]
    assert len(keys) == len(set(keys))
    manual = (ROOT / "docs" / "terminal.md").read_text().lower()
    assert [action.key for action in ACTIONS if f"`{action.key.lower()}`" not in manual] == []


async def test_the_footer_the_help_and_the_palette_name_the_keys():
    async with opened("two.mlir", NARROW) as user:
        assert user.rows[-1].startswith(" n/p step") and user.rows[-1].endswith("? help  q quit")
        await user.pilot.press("question_mark")
        read = user.screen
        for _ in range(3):
            await user.press("pagedown")
            read += user.screen
        assert [action.title for action in ACTIONS if action.title not in read] == []
        await user.press("escape", "ctrl+p")
        await user.type("last isa\n")
        assert "ISA" in user.title
        await user.pilot.press("q")
        assert user.app.return_code == 0


async def test_the_mouse_reaches_passes_kernels_tabs_lines_and_definitions():
    async with opened("two.mlir") as user:
        await user.click("%scale : f32", times=2)
        assert "arith.uitofp" in user.cursor
        await user.click("Timeline")
        assert "barrier on line 18" in user.pane
        await user.click("barrier on line 18")
        assert "gpu.barrier" in user.cursor
        await user.click("convert-gpu-to-rocdl")
        assert "convert-gpu-to-rocdl" in user.title and "barrier" in user.cursor
        await user.click("@mirror")
        assert "@mirror" in user.rows[0]
        await user.click("help")
        assert "Next step" in user.screen


def backgrounds(user):
    styles = (segment.style for strip in user.strips for segment in strip)
    return [style.bgcolor.get_truecolor() for style in styles if style and style.bgcolor]


async def test_the_theme_reaches_every_pane():
    async with opened("two.mlir", theme="light") as user:
        assert min(map(sum, backgrounds(user))) > 450
        await user.press("T")
        assert max(map(sum, backgrounds(user))) < 300


async def test_with_no_color_nothing_is_coloured_and_nothing_is_lost(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened("stages.mlir") as user:
        await user.press("}")
        styles = [segment.style for strip in user.strips for segment in strip if segment.style]
        assert all(c is None or c.is_default for s in styles for c in (s.color, s.bgcolor))
        assert "24✖" in user.cursor and "░ dynamic" in user.pane
        assert any(style.reverse for style in styles)


async def test_any_burst_of_keys_at_any_size_leaves_the_app_working(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = [action.key for action in ACTIONS if action.key not in "qer"]
    keys += ["down", "up", "right", "pagedown", "end", "escape", "escape", "enter"] * 2
    rng = random.Random(7)
    async with opened(copy_of("two.mlir", tmp_path)) as user:
        for _ in range(20):
            burst = rng.choices(keys, k=12)
            user.send(*burst)
            await user.pilot.resize_terminal(rng.randint(20, 170), rng.randint(6, 50))
            await user.settle()
            assert "internal error" not in f"{user.workspace.message}{user.pane}", burst
        await user.pilot.resize_terminal(*WIDE)
        await user.press("escape", "escape", "escape", "P")
        assert "source" in user.title


@pytest.mark.parametrize(
    "file", outside("real/*gluon*") + outside("real/mliropt*.log"), ids=lambda p: p.name
)
async def test_real_dumps_show_every_pane(file):
    async with opened(file, NARROW) as user:
        for key in "]bt!iNsm":
            await user.press(key)
            assert user.pane.strip() and "internal error" not in user.screen
