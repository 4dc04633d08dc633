"""Suggested layouts and waits, judged by compiling the source that has them."""

import re
import shutil

from tests.triton.support import faults, places


def test_the_layouts_suggested_for_a_gemm_leave_no_conflict(desk):
    desk.capture("gemm.py", "raw")
    before = (desk.folder / "gemm.py").read_bytes()
    assert ("gemm.py", desk.line("gemm.py", "a = cp.load")) in places(
        desk.check("gemm.py"), "bank-conflict"
    )
    done = desk.ldsx("check", "gemm.py", "--fix")
    said = re.findall(
        r"SwizzledSharedLayout\((\d+), (\d+), (\d+), (\[., .\])\) for (\w+)",
        done.stdout + done.stderr,
    )
    assert {each[3:] for each in said} == {("[1, 0]", "a_tiles"), ("[0, 1]", "b_tiles")}
    assert (desk.folder / "gemm.py").read_bytes() == before  # the layouts are arguments there
    [swizzle] = {",".join(each[:3]) for each in said}
    [entry] = desk.capture("gemm.py", swizzle)
    assert not faults(desk.check(entry))


def test_what_stands_plainly_in_the_source_is_edited_and_all_else_is_kept(desk):
    path, names = desk.folder / "tiles.py", ("turn", "ring", "hasty")
    path.write_bytes(before := "\ufeff# é\r\n".encode() + path.read_bytes().replace(b"\n", b"\r\n"))
    desk.capture("tiles.py", *names)
    assert len(faults(desk.check("tiles.py"))) >= 3
    desk.ldsx("check", "tiles.py", "--fix")
    old, new = (data.splitlines(keepends=True) for data in (before, path.read_bytes()))
    changed = [line.decode().strip() for line in new if line not in old]
    assert (
        len(new) == len(old) + 1
        and new[0] == old[0]
        and len({line[-2:] == b"\r\n" for line in new}) == 1
    )
    assert [line.split(" = ")[0] for line in changed] == ["tile", "cp.wait_group(1)"]
    desk.capture("tiles.py", *names)
    assert not faults(desk.check("tiles.py"))


def test_one_of_two_tensors_with_one_layout_is_retyped_in_the_ir(tiles, tmp_path):
    desk, entries = tiles
    paths = [
        shutil.copy(entries[name] / f"{name}.ttgir", tmp_path) for name in ("turn", "ring", "hasty")
    ]
    desk.ldsx("check", *paths, "--fix")
    assert not faults(desk.json("check", *paths))
    layouts = {each["label"]: each["layout"] for each in desk.maps(paths[0])[0]["views"]}
    assert layouts["kept"] == "swizzled 1,1,1" != layouts["tile"]


def test_a_cache_is_never_edited(tiles):
    desk, entries = tiles
    files = {
        path: path.read_bytes() for path in (*entries["turn"].iterdir(), desk.folder / "tiles.py")
    }
    for path in (entries["turn"], entries["turn"] / "turn.ttgir"):
        done = desk.ldsx("check", path, "--fix")
        assert "for tile" in done.stdout + done.stderr
    assert files == {path: path.read_bytes() for path in files}
