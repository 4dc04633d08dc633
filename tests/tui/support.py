"""Drives the app as a user would, and reads its screen."""

import asyncio
import contextlib
import shutil
import time

from textual import events

from ldsx.session import Input, Settings
from ldsx_tui.app import LdsxApp
from tests.support import ROOT

KERNELS = ROOT / "tests" / "tui" / "kernels"
CASES = ROOT / "tests" / "cases"
WIDE, NARROW = (160, 48), (80, 24)


def copy_of(name, folder):
    return shutil.copyfile(KERNELS / name, folder / name)


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.workspace = app, pilot, app.workspace

    async def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (
                f"{list(self.workspace.background._latest)}\n{self.screen}"
            )
            await asyncio.sleep(0.003)

    async def settle(self):
        for _ in range(2):  # a result may change the layout, which asks for a new picture
            await self.pilot.pause(0)
            await self.until(lambda: self.workspace.settled)
        await self.pilot.pause(0)

    def send(self, *keys):
        """All at once, as they come over a slow line."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text):
        """A newline is Enter."""
        self.send(*("enter" if each == "\n" else each for each in text))
        await self.settle()

    async def click(self, words, times=1):
        """On the lowest place where these words are."""
        y, row = [(y, row) for y, row in enumerate(self.rows) if words in row][-1]
        await self.pilot.click(offset=(row.index(words) + 1, y), times=times)
        await self.settle()

    async def go_to(self, words):
        await self.type(f"/{words}\n")
        await self.press("escape")

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def rows(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def screen(self):
        return "\n".join(self.rows)

    def text_of(self, widget):
        region = widget.region
        strips = self.strips[region.y : region.bottom]
        return "\n".join(strip.crop(region.x, region.right).text.rstrip() for strip in strips)

    @property
    def pane(self):
        return self.text_of(self.workspace.pane)

    @property
    def code(self):
        return self.text_of(self.workspace.code)

    @property
    def title(self):
        return self.text_of(self.workspace.chrome.title)

    @property
    def cursor(self):
        """The code pane's row that has the cursor."""
        (row,) = [row for row in self.code.split("\n") if "▶" in row]
        return row


@contextlib.asynccontextmanager
async def opened(file, size=WIDE, folder=None, theme=None, **settings):
    path = KERNELS / file if isinstance(file, str) else file
    app = LdsxApp(Input.read(str(path)), Settings(**settings), folder, theme)
    async with app.run_test(size=size) as pilot:
        user = User(app, pilot)
        await user.settle()
        yield user
        assert "internal error" not in user.screen
