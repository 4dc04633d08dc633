import re

import pytest

from ldsx import Document
from ldsx.draw.banks import bank_use, draw_banks
from ldsx.draw.text import to_text
from ldsx.draw.timeline import draw_timeline
from ldsx.maps import map_kernel
from tests.support import ROOT

CASES = ROOT / "tests" / "cases"
LOAD_LINE = 9


def strided(stride, words, chip="gfx942"):
    """One wave, whose lane i reads `words` words at byte i * stride."""
    text = f"""#lds = #gpu.address_space<workgroup>
gpu.module @m [#rocdl.target<chip = "{chip}">] {{
  memref.global @s : memref<16384xi32, #lds> = uninitialized {{alignment = 16}}
  gpu.func @k(%out: memref<4xi32>) kernel attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
    %s = memref.get_global @s : memref<16384xi32, #lds>
    %t = gpu.thread_id x
    %stride = arith.constant {stride // 4} : index
    %at = arith.muli %t, %stride : index
    %v = vector.load %s[%at] : memref<16384xi32, #lds>, vector<{words}xi32>
    vector.store %v, %out[%t] : memref<4xi32>, vector<{words}xi32>
    gpu.return
  }}
}}"""
    return bank_use(Document(text).analysis(), LOAD_LINE)


def cycle_rows(picture):
    return [row for row in picture.rows if any(run.tip.startswith("lane ") for run in row)]


# Conflict cycles on an MI300X, from AMD's kernel optimisation guide (nod-ai/amd-shark-ai).
@pytest.mark.parametrize(
    ("words", "stride", "conflicts"),
    [
        (1, 4, 0),
        (1, 8, 2),
        (1, 32, 14),
        (1, 128, 62),
        (2, 8, 0),
        (2, 32, 12),
        (4, 16, 0),
        (4, 64, 24),
    ],
)
def test_a_row_is_drawn_for_each_cycle_that_hardware_takes(words, stride, conflicts):
    use = strided(stride, words)
    picture = draw_banks(use, 160, depth=64)
    assert len(cycle_rows(picture)) - len(use.phases) == conflicts == use.cycles - use.ideal_cycles
    lanes = [int(run.label) for row in cycle_rows(picture) for run in row if run.label]
    assert sorted(lanes) == list(range(64))
    assert ("no conflict" in to_text(picture)) == (not conflicts)


def test_lanes_on_one_word_share_a_cycle():
    (first, second) = cycle_rows(draw_banks(strided(0, 1)))
    assert [run.label for run in (*first, *second) if run.label] == ["0+", "32+"]


@pytest.mark.parametrize("width", [40, 78, 120])
@pytest.mark.parametrize(("words", "chip"), [(1, "gfx942"), (1, "gfx950"), (4, "gfx950")])
def test_every_lane_keeps_its_number_at_any_width(width, words, chip):
    picture = draw_banks(strided(4 * words, words, chip), width)
    assert sorted(int(run.label) for row in picture.rows for run in row if run.label) == list(
        range(64)
    )
    assert max(map(len, to_text(picture).split("\n"))) <= width


def test_an_unverified_table_says_so():
    assert "gfx942 phase table: measured" in to_text(draw_banks(strided(4, 1)))
    assert "gfx90a phase table: unverified" in to_text(draw_banks(strided(4, 1, "gfx90a")))


def test_a_line_with_no_picture_gives_the_reason():
    analysis = Document.open(CASES / "faults" / "mirror.mlir").analysis()
    assert to_text(draw_banks(bank_use(analysis, 1))) == "Line 1 has no LDS access."


def timeline(name, **keywords):
    document = Document.open(CASES / "faults" / name)
    finding = next(iter(document.check().errors), None)
    return draw_timeline(document.analysis(), document.map(), 90, finding=finding, **keywords)


def doings(picture):
    """For each wave's row: what it does in each quarter of the bytes."""
    found = []
    for row in picture.rows:
        if row and re.fullmatch(r" *w\d ", row[0].text):
            cells = [
                run.tip.partition(": ")[2].partition(",")[0] for run in row[1:] for _ in run.text
            ]
            found.append([cells[10 + 20 * quarter] for quarter in range(4)])
    return found


def test_a_barrier_parts_each_wave_s_writes_from_its_mirrored_reads():
    writes = [["write" * (quarter == wave) for quarter in range(4)] for wave in range(4)]
    reads = [["read" * (quarter == 3 - wave) for quarter in range(4)] for wave in range(4)]
    assert doings(timeline("mirror.ok.mlir")) == writes + reads


def test_a_load_is_in_flight_past_a_barrier_only_if_nothing_waits_for_it():
    assert doings(timeline("fetch.mlir"))[4] == ["in flight", "", "", "read"]
    assert doings(timeline("fetch.ok.mlir"))[4] == ["", "", "", "read"]


def test_a_buffer_too_large_for_any_array_is_said_to_be():
    analysis = Document.open(CASES / "hostile" / "dim_overflow.mlir").analysis()
    assert "too large" in to_text(draw_timeline(analysis, map_kernel(analysis)))


def test_a_race_is_marked_in_both_waves_at_its_bytes():
    rows = to_text(timeline("mirror.mlir")).split("\n")
    assert [(row.split()[0], row.index("✖")) for row in rows if re.match(r" *w\d.*✖", row)] == [
        ("w0", 89),
        ("w3", 89),
    ]
    assert any("bytes 1,020..1,024: thread 0 (w0) and thread 255 (w3)" in row for row in rows)


@pytest.mark.parametrize(
    "file", sorted((CASES / "faults").glob("*.mlir")), ids=lambda path: path.name
)
def test_every_finding_and_access_can_be_drawn(file):
    document = Document.open(file)
    analysis = document.analysis()
    pictures = [
        draw_timeline(analysis, document.map(analysis.kernel), 78, finding=each)
        for each in (None, *document.check().findings)
    ]
    pictures += [draw_banks(bank_use(analysis, each.line), 78) for each in document.map().accesses]
    assert all(0 < max(map(len, to_text(picture).split("\n"))) <= 78 for picture in pictures)
