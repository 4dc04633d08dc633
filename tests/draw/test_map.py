import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ldsx import Document, LdsxError, Options
from ldsx.draw.lds_map import Focus, draw_map
from ldsx.draw.scale import Scale, zoomed
from ldsx.draw.text import to_text
from ldsx.draw.touched import bytes_touched
from ldsx.maps import MappedBuffer
from tests.support import EXAMPLES, ROOT, case, ldsx, outside

FAULTS = ROOT / "tests" / "cases" / "faults"


def text_of(path, options=None, **keywords):
    return to_text(draw_map(Document.open(path, options).map(), **keywords))


def columns_of(picture, row):
    """Each run of a row, with its first column."""
    column = 0
    for run in picture.rows[row]:
        yield column, run
        column += cell_len(run.text)


def with_buffers(sizes):
    lds = Document.open(EXAMPLES / "transpose.mlir").map()
    offsets = [sum(sizes[:n]) for n in range(len(sizes) + 1)]
    buffers = [
        MappedBuffer(f"b{n}", offsets[n], size, 1, 1, f"%b{n}") for n, size in enumerate(sizes)
    ]
    return replace(
        lds, buffers=tuple(buffers), static_bytes=offsets[-1], total_bytes=offsets[-1], accesses=()
    )


@given(
    st.lists(st.sampled_from([1, 2, 3, 100, 4096, 60000]), min_size=1, max_size=25),
    st.integers(40, 200),
)
def test_every_buffer_is_visible_in_order_and_near_its_true_place(sizes, width):
    picture = draw_map(with_buffers(sizes), width, heading=False, table=False)
    blocks = [(column, run) for column, run in columns_of(picture, 1) if run.buffer]
    assert [run.buffer for _, run in blocks] == [f"b{n}" for n in range(len(sizes))]
    start = blocks[0][0]
    assert sum(len(run.text) for _, run in blocks) == width - start
    for n, (column, _) in enumerate(blocks):
        assert abs(column - start - sum(sizes[:n]) / sum(sizes) * (width - start)) <= len(sizes)


def test_more_buffers_than_columns_still_fit_and_are_all_in_the_table():
    drawn = to_text(draw_map(with_buffers([4] * 300), 60))
    assert max(map(len, drawn.split("\n"))) <= 60
    assert len(re.findall(r"%b\d+ ", drawn)) == 300


@given(
    st.integers(0, 1000),
    st.integers(1, 70000),
    st.integers(30, 150),
    st.lists(st.integers(0, 70000)),
)
def test_a_scale_never_runs_backwards(start, size, columns, edges):
    scale = Scale((start, start + size), columns, edges)
    at = [scale.column(byte) for byte in range(start, start + size, size // 50 + 1)]
    assert at[0] == 0 and all(a <= b for a, b in pairwise([*at, scale.column(start + size)]))
    assert scale.cells(start + size - 1, start + size).stop == columns


def test_zooming_stays_inside_and_ends_at_single_bytes():
    window = whole = (0, 65536)
    for _ in range(10):
        window = zoomed(window, whole, 1 / 4, 65535)
    assert window == (65528, 65536)
    assert zoomed(window, whole, 1 << 20) == whole


def test_offsets_padding_and_private_buffers():
    # LLVM: %values (800 B, align 256) at 0; %flags (130 B) at 800; %weights (align 64) at 960.
    rows = [row.split() for row in text_of(EXAMPLES / "aligned_buffers.mlir").split("\n")]
    table = {row[1]: row[2:4] for row in rows if len(row) > 3 and row[0][0] in "█╱"}
    assert table == {
        "%values": ["0", "800"],
        "%flags": ["800", "130"],
        "padding": ["930", "30"],
        "%weights": ["960", "520"],
    }
    assert any(row[:1] == ["%scratch"] and row[-2:] == ["not", "LDS"] for row in rows)


def test_what_is_assumed_says_so():
    assert "gfx942 (assumed) · 32×" in text_of(EXAMPLES / "transpose.mlir")
    assert "(assumed)" not in text_of(EXAMPLES / "transpose.mlir", Options(target="gfx950"))


def test_overflow_is_drawn_under_the_bytes_past_the_limit():
    lds = Document.open(FAULTS / "two_tables.mlir").map()
    drawn = to_text(draw_map(lds, 100, heading=False, table=False)).split("\n")
    assert drawn[2].endswith(
        "✖ 8,192 B over the limit " + "╱" * 10
    )  # 8,192 of 73,728 B in 90 columns


def test_bytes_past_the_launch_size_are_drawn_as_not_allocated():
    assert "not allocated · 1,536 B" in text_of(FAULTS / "rotate.mlir")


def test_each_wave_lands_on_its_own_quarter():
    picture = draw_map(Document.open(FAULTS / "fetch.mlir").map(), 90, heading=False, table=False)
    waves = [
        (column, run.label, len(run.text)) for column, run in columns_of(picture, 2) if run.label
    ]
    assert waves == [(10 + 20 * wave, f"w{wave}", 20) for wave in range(4)]


def test_a_line_highlights_exactly_the_bytes_that_it_touches():
    document = Document.open(ROOT / "tests" / "tui" / "kernels" / "two.mlir")
    ranges = bytes_touched(document.analysis(), 16)
    assert ranges == tuple((128 * row, 128 * row + 8) for row in range(64))
    drawn = to_text(
        draw_map(document.map(), 74, Focus((0, 256), line=16, ranges=ranges), heading=False)
    )
    assert drawn.split("\n")[2].rstrip()[10:44] == "━━" + " " * 30 + "━━"


def test_an_unknown_base_gives_relative_ranges():
    assert "+128..+384 from dstLds" in text_of(case("seeds/load_lds.mlir"))


def test_abstract_lds_is_never_zero_bytes():
    as_it_stands = Document(case("real/triton_matmul_async_gfx950.ttgir").read_text())
    drawn = to_text(draw_map(as_it_stands.map()))
    assert "size unknown" in drawn and "not placed" in drawn and not re.search(r"\b0 (of|B)", drawn)


@pytest.mark.parametrize("width", [60, 100])
def test_no_map_is_wider_than_asked(width):
    files = [
        *EXAMPLES.glob("*.mlir"),
        *EXAMPLES.glob("*.ll"),
        *FAULTS.glob("*.mlir"),
        *outside("real/*.mlir"),
        *outside("seeds/*.mlir"),
    ]
    for file in files:
        try:
            document = Document.open(file)
            maps = [document.map(kernel) for kernel in document.select()]
        except LdsxError:
            continue
        for lds in maps:
            focus = Focus(line=lds.accesses[0].line if lds.accesses else None)
            assert max(map(cell_len, to_text(draw_map(lds, width, focus)).split("\n"))) <= width, (
                file
            )


def test_the_command_prints_text_and_writes_svg(tmp_path):
    done = ldsx("map", EXAMPLES / "dynamic_views.mlir", "--svg", tmp_path / "map.svg")
    assert (
        "3,072 of 65,536 B" in done.stdout
        and "└ %right" in done.stdout
        and "\x1b" not in done.stdout
    )
    assert (tmp_path / "map.svg").read_text() == ldsx(
        "map", EXAMPLES / "dynamic_views.mlir", "--svg", "-"
    ).stdout


def test_the_command_never_writes_over_its_input(tmp_path):
    file = tmp_path / "k.mlir"
    file.write_text(text := (EXAMPLES / "transpose.mlir").read_text())
    assert ldsx("map", file, "--svg", file).returncode == 2
    assert file.read_text() == text
