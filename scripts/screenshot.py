"""Makes the pictures in docs/images from the real app: `python scripts/screenshot.py [NAME...]`.

It needs a Triton that ldsx finds.
"""

from __future__ import annotations

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.pilot import Pilot

from ldsx.draw.palette import DARK
from ldsx.session import Input
from ldsx_tui.app import LdsxApp

ROOT = Path(__file__).parent.parent
SHOTS = {
    "tui": ("examples/pipeline.mlir", (136, 42), ["}"]),
    "banks": ("examples/transpose.mlir", (160, 44), ["b"]),
    "gemm": ("examples/gemm.py", (136, 42), ["m"]),
    "source": ("examples/gemm.py", (136, 42), ["N", "}"]),
}
"""For each picture: a file, the terminal's size, and the keys to press."""

_CELL, _ROW, _MARGIN = 8.4, 18, 10
_FONT = "'DejaVu Sans Mono',Menlo,Consolas,monospace"
# Drawn as rectangles (left, top, width and height, in cells), so that no font leaves gaps in them.
_SHAPES = {
    "─": (0, 0.47, 1, 0.06),
    "━": (0, 0.42, 1, 0.16),
    "│": (0.44, 0, 0.12, 1),
    "┃": (0.35, 0, 0.3, 1),
    "▏": (0, 0, 0.15, 1),
    "▕": (0.85, 0, 0.15, 1),
    **{block: (0, 1 - eighths / 8, 1, eighths / 8) for eighths, block in enumerate("▁▂▃▄▅▆▇█", 1)},
}
_PIECE = re.compile(r"[!-~]+(?: [!-~]+)*|([─━])\1*|\S")


def _colours(style: Style) -> tuple[str, str | None]:
    ink, paper = (
        None if each is None or each.is_default else each.get_truecolor().hex
        for each in (style.color, style.bgcolor)
    )
    ink = ink or DARK.inks["text"]
    return (paper or DARK.paper or "", ink) if style.reverse else (ink, paper)


def _rect(x: float, y: float, width: float, height: float, fill: str) -> str:
    place = f'x="{x * _CELL:.1f}" y="{y * _ROW:.1f}"'
    return f'<rect {place} width="{width * _CELL:.1f}" height="{height * _ROW:.1f}" fill="{fill}"/>'


def svg_of(lines: Sequence[Iterable[Segment]], columns: int) -> str:
    """Textual's own export fetches a font from the web, which a README may not do."""
    papers, marks = [], []
    for row, line in enumerate(lines):
        column = 0
        for text, style, _ in Segment.simplify(line):
            style = style or Style()
            ink, paper = _colours(style)
            if paper and paper != DARK.paper:
                papers.append(_rect(column, row, cell_len(text), 1, paper))
            more = ' font-weight="bold"' * bool(style.bold) + ' opacity=".6"' * bool(style.dim)
            more += ' text-decoration="underline"' * bool(style.underline)
            for piece in _PIECE.finditer(text):
                x, size = column + cell_len(text[: piece.start()]), cell_len(piece[0])
                if shape := _SHAPES.get(piece[0][0]):
                    marks.append(
                        _rect(x + shape[0], row + shape[1], shape[2] * size, shape[3], ink)
                    )
                else:
                    fit = f' textLength="{size * _CELL:.1f}"' * (size > 1)
                    place = f'x="{x * _CELL:.1f}" y="{row * _ROW + 14}"{fit}'
                    marks.append(f'<text {place} fill="{ink}"{more}>{escape(piece[0])}</text>')
            column += cell_len(text)
    width, height = round(columns * _CELL) + 2 * _MARGIN, len(lines) * _ROW + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="{_FONT}" font-size="13.95">'
        f'<rect width="{width}" height="{height}" rx="8" fill="{DARK.paper}"/>'
        f'<g transform="translate({_MARGIN} {_MARGIN})">'
        f'<g shape-rendering="crispEdges">{"".join(papers)}</g>{"".join(marks)}</g></svg>\n'
    )


async def settle(pilot: Pilot[object], app: LdsxApp) -> None:
    for _ in range(2):  # a result may change the layout, which asks for a new picture
        await pilot.pause()
        while not app.workspace.settled:
            await asyncio.sleep(0.005)
    await pilot.pause()


async def shoot(file: str, size: tuple[int, int], keys: list[str]) -> str:
    app = LdsxApp(Input.read(file), theme="dark")
    async with app.run_test(size=size) as pilot:
        for key in keys:
            await settle(pilot, app)
            await pilot.press(key)
        await settle(pilot, app)
        return svg_of(app.screen._compositor.render_strips(), size[0])


def main() -> None:
    os.chdir(ROOT)
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        ldsx = Path(sys.executable).with_name("ldsx")
        subprocess.run([ldsx, "capture", SHOTS["gemm"][0], "--target", "gfx950"], check=True)
        for name in sys.argv[1:] or SHOTS:
            picture = asyncio.run(shoot(*SHOTS[name]))
            Path(f"docs/images/{name}.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
