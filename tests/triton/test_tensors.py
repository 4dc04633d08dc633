"""The map of a Triton kernel, against what Triton logs and leaves in its cache."""

import json
import re
import shutil
from itertools import combinations

import pytest

from tests.triton.support import Desk, faults, places


@pytest.fixture(scope="module", params=["with_triton", "with_older_triton"])
def flash(request, tmp_path_factory):
    """A desk, and the lines of Triton's own dump that place something."""
    desk = Desk(tmp_path_factory.mktemp("flash"), request.getfixturevalue(request.param))
    log = desk.run("flash.py", "gfx950_32_32_1_2", MLIR_ENABLE_DUMP=1)
    placed = next(dump for dump in log.split("IR Dump") if "ttg.shared =" in dump)
    return desk, [line for line in placed.splitlines() if "allocation.offset" in line]


def offsets_in(lines):
    return [int(re.search(r"allocation\.offset = (\d+)", line)[1]) for line in lines]


def test_tensors_lie_where_triton_put_them(flash):
    desk, placed = flash
    [lds] = desk.maps("flash.py")
    views = lds["views"]
    assert [each["offset"] for each in views] == offsets_in(placed)
    assert [bool(each["scratch"]) for each in views] == [
        "local_alloc" not in line for line in placed
    ]
    assert {"q", "k", "v"} <= {each["label"] for each in views}
    assert {each["line"] for each in views if each["label"] == "k"} == {
        desk.line("flash.py", "k = tl.load")
    }
    said = json.loads(next(desk.cache.glob("*/flash.json")).read_text())
    assert (
        max(each["offset"] + each["bytes"] for each in views)
        == said["shared"]
        == lds["total_bytes"]
    )
    assert all(
        each["views"] and each["origin"]["file"].endswith("flash.py")
        for each in lds["accesses"]
        if each["decided"]
    )
    sharing = [
        (a, b)
        for a, b in combinations(views, 2)
        if a["offset"] < b["offset"] + b["bytes"] and b["offset"] < a["offset"] + a["bytes"]
    ]
    assert sharing and all(a["live"][1] < b["live"][0] for a, b in sharing)


def test_with_no_triton_the_accesses_place_them(flash, without_triton):
    desk, placed = flash
    [lds] = desk.maps("flash.py", python=without_triton)
    declared = [each["offset"] for each in lds["views"] if not each["scratch"]]
    truth = offsets_in(line for line in placed if "local_alloc" in line)
    assert declared[0] is not None
    assert all(offset in (None, right) for offset, right in zip(declared, truth, strict=True))
    assert (
        "No module named 'triton'" in desk.ldsx("check", "flash.py", python=without_triton).stdout
    )


def test_registers_are_tritons_own_and_limit_the_occupancy(flash):
    desk, _ = flash
    isa = next(desk.cache.glob("*/flash.amdgcn")).read_text()
    [lds] = desk.maps("flash.py")
    assert lds["registers"] == int(re.search(r"\.vgpr_count:\s*(\d+)", isa)[1])
    assert lds["occupancy"]["waves_per_simd"] <= int(re.search(r"; Occupancy: (\d+)", isa)[1])


def test_less_lds_is_not_advised_where_registers_are_the_limit(desk):
    [entry] = desk.capture("gemm.py", "8,2,8")
    assert "; Occupancy: 1\n" in (entry / "gemm.amdgcn").read_text()
    [lds] = desk.maps(entry)
    assert lds["occupancy"] == {"workgroups_per_cu": 1, "waves_per_simd": 1, "bytes_to_next": None}
    a_tiles = lds["views"][0]
    assert (a_tiles["label"], a_tiles["shape"], a_tiles["layout"]) == (
        "a_tiles",
        [2, 256, 64],
        "swizzled 8,2,8",
    )
    assert (a_tiles["stages"], a_tiles["stage_bytes"]) == (2, 256 * 64 * 2)


@pytest.mark.parametrize("has_triton", [True, False])
def test_an_overrun_into_the_next_tensor_is_out_of_bounds(tiles, without_triton, has_triton):
    desk, _ = tiles
    report = desk.check("tiles.py", kernel="overrun", python=None if has_triton else without_triton)
    assert places(report, "out-of-bounds") == [
        ("tiles.py", desk.line("tiles.py", "pair.index(k).store"))
    ]
    [error] = [each for each in report["findings"] if each["severity"] == "error"]
    assert "bytes 2048 to 3071 of pair" in error["message"]


@pytest.mark.parametrize("has_triton", [True, False])
def test_an_overflow_lists_what_is_live(tiles, without_triton, has_triton, tmp_path):
    desk, entries = tiles
    shutil.copy(entries["turn"] / "turn.ttgir", tmp_path)
    report = desk.check(
        tmp_path / "turn.ttgir",
        max_lds=20000,
        python=None if has_triton else without_triton,
    )
    [overflow] = [each["message"] for each in report["findings"] if each["code"] == "lds-overflow"]
    assert "32768" in overflow and re.search(
        r"tile \(64×64 f32, 16384 bytes\) and kept .* live together", overflow
    )


def test_the_published_table_of_paddings(desk):
    entries = desk.capture("padding_table.py")
    reads = desk.line("padding_table.py", "tile.load")
    maps = desk.maps("padding_table.py")
    ways = [max(each["ways"] for each in lds["accesses"] if each["line"] == reads) for lds in maps]
    assert len(entries) == 7 and ways[:5] + ways[6:] == [2, 2, 2, 4, 8, 1]
    assert places(desk.check(entries[5]), "misaligned")
    assert not faults(desk.check(entries[6]))
