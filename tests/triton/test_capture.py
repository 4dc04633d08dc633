"""`ldsx capture`, and running what it kept."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.gpu import standin
from tests.support import ldsx
from tests.triton.support import Desk, places


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, with_torch):
    desk = Desk(tmp_path_factory.mktemp("tuned"), with_torch)
    return desk, desk.ldsx("capture", "tuned.py", "--target", "gfx942", "--json")


def test_a_script_for_a_gpu_keeps_its_launches_when_its_own_check_fails(tuned):
    desk, done = tuned
    captured = json.loads(done.stdout)
    assert done.returncode == 1
    assert captured["failure"].startswith(
        f"tuned.py:{desk.line('tuned.py', 'assert_close')}: AssertionError"
    )
    grids = {each["constants"]["T"]: each["grids"] for each in captured["kernels"]}
    assert grids == {"32": [[2, 2, 1], [4, 4, 1]], "64": [[1, 1, 1], [2, 2, 1]]}
    kernels = desk.check("tuned.py")["kernels"]
    assert [each["title"] for each in kernels] == ["T=32 num_warps=2", "T=64 num_warps=4"]
    assert all(each["verdict"] in ("tested", "proved") for each in kernels)
    # Nothing was timed, so nothing may pass for a timing.
    assert not [
        *desk.cache.glob("*/*.autotune.json"),
        *desk.folder.glob("*.csv"),
        *desk.folder.glob("*.html"),
    ]


def test_only_the_first_configs_are_compiled_if_asked(tuned, tmp_path):
    desk = Desk(tmp_path, tuned[0].python)
    kernels = desk.json("capture", "tuned.py", "--max-configs", 1)["kernels"]
    assert [each["constants"]["T"] for each in kernels] == ["32"]


def test_a_captured_launch_runs_from_tritons_own_code(tuned, tmp_path):
    desk, done = tuned
    entry = Path(json.loads(done.stdout)["kernels"][1]["entry"])
    desk.ldsx("compile", entry, "-o", tmp_path / "k.hsaco")
    assert (tmp_path / "k.hsaco").read_bytes() == (entry / "transpose.hsaco").read_bytes()
    environment = desk.environment(LDSX_HIP_LIBRARY=standin.hip_library(tmp_path, "gfx942"))
    ran = ldsx(
        "run", entry, "--runs", 1, "--arg", "scale=3", "--save", tmp_path, "--json", env=environment
    )
    assert ran.returncode == 0, ran.stderr
    source, result = (np.load(tmp_path / f"{name}.npy") for name in ("source", "result"))
    assert source.shape == (128, 128) and np.array_equal(result, 3 * source.T)
    several = desk.ldsx("run", "tuned.py")
    assert several.returncode == 2 and entry.name in several.stderr


def test_a_copy_of_a_script_gets_its_own_lines(desk):
    desk.capture("tiles.py", "hasty")
    (desk.folder / "twin.py").write_bytes((desk.folder / "tiles.py").read_bytes())
    desk.capture("twin.py", "hasty")
    assert places(desk.check("twin.py"), "missing-wait") == [
        ("twin.py", desk.line("twin.py", "early = "))
    ]


def test_flydsl(tmp_path, with_torch):
    desk = Desk(tmp_path, with_torch)
    desk.capture("rotate.py")
    [race] = [each for each in desk.check("rotate.py")["findings"] if each["code"] == "race"]
    lines = {race["line"], race["related"][0]["line"]}
    assert lines == {desk.line("rotate.py", "table[t] ="), desk.line("rotate.py", "result[t] =")}


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("import sys; print(sys.argv[1:], __name__)", "compiled no kernel"),
        ("\ndef broken(:", "s.py:2: SyntaxError"),
        ("import sys; sys.exit('no data')", "s.py: no data"),
        ("import os; os.abort()", "killed by signal 6"),
    ],
)
def test_a_script_that_compiles_nothing(tmp_path, script, said):
    (tmp_path / "s.py").write_text(script)
    done = Desk(tmp_path, sys.executable).ldsx(
        "capture", "s.py", "-n", "--target", "gfx942", "--", "--json"
    )
    assert done.returncode == 2 and said in done.stderr.splitlines()[-1]
    assert "print" not in script or done.stdout == "['-n', '--json'] __main__\n"
