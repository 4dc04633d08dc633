import io
import xml.etree.ElementTree as ET
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from ldsx import Document
from ldsx.draw.lds_map import draw_map
from ldsx.draw.palette import DARK, LIGHT, TERMINAL
from ldsx.draw.styled import segments, to_rich
from ldsx.draw.svg import to_svg
from ldsx.draw.text import to_text
from tests.support import EXAMPLES

SVG = "{http://www.w3.org/2000/svg}"
LDS = Document.open(EXAMPLES / "pipeline.mlir").map()


def named(name):
    (buffer,) = LDS.buffers
    return replace(LDS, name=name, buffers=(replace(buffer, name=name, label=f"@{name}"),))


@given(st.text(st.sampled_from("a<>&\"'[]/\x1b\x07\n\t\x9b世é\ufffe\ud800"), max_size=60))
def test_any_name_stays_text_everywhere(name):
    picture = draw_map(named(name), 80)
    assert {each.tag for each in ET.fromstring(to_svg(picture)).iter()} <= {
        SVG + tag for tag in ("svg", "g", "rect", "path", "text", "title", "pattern")
    }
    rows = to_text(picture).split("\n")
    assert len(rows) == len(picture.rows) and max(map(cell_len, rows)) <= 80
    assert not set("\x1b\x07\x9b\ud800") & set("".join(rows))


def test_markup_is_printed_as_it_is():
    console = Console(file=io.StringIO(), width=100)
    console.print(to_rich(draw_map(named("[bold]x[/](d0)[s0]"))))
    assert "@[bold]x[/](d0)[s0] · 2,048 B" in console.file.getvalue()


@pytest.mark.parametrize("palette", [DARK, LIGHT, TERMINAL])
def test_colour_moves_nothing(palette):
    for row in draw_map(LDS).rows:
        assert [each.cell_length for each in segments(row, palette)] == [
            cell_len(run.text) for run in row
        ]


def test_svg_elements_carry_their_line_and_buffer():
    root = ET.fromstring(to_svg(draw_map(LDS)))
    lines = (EXAMPLES / "pipeline.mlir").read_text().split("\n")
    shapes = [
        g for g in root.iter(f"{SVG}g") if g.get("data-line") and g.find(f"{SVG}title") is not None
    ]
    assert {g.get("data-buffer") for g in shapes} == {"stages", "sums", None}
    for each in shapes:
        assert (each.get("data-buffer") or "gather_to_lds") in lines[int(each.get("data-line")) - 1]


def test_only_the_editor_theme_uses_variables_and_it_has_no_background():
    light, dark, editor = (to_svg(draw_map(LDS), theme) for theme in ("light", "dark", "editor"))
    assert "var(" not in light + dark and "var(--vscode-editor-foreground" in editor
    backgrounds = [ET.fromstring(each).find(f"{SVG}rect") for each in (light, dark, editor)]
    assert [None if each is None else each.get("fill") for each in backgrounds] == [
        LIGHT.paper,
        DARK.paper,
        None,
    ]


def luminance(colour):
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
        for c in (b / 255 for b in bytes.fromhex(colour[1:]))
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("palette", [DARK, LIGHT])
def test_every_ink_that_carries_words_meets_wcag_contrast(palette):
    for ink, colour in palette.inks.items():
        low, high = sorted(map(luminance, (colour, palette.paper)))
        assert ink == "faint" or (high + 0.05) / (low + 0.05) >= 4.5, ink
