"""Bundles and `--via`. The far side is always a local command."""

import io
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ldsx.base.errors import LdsxError, RejectedError
from ldsx.gpu import RunSettings, make_bundle, run_kernel
from ldsx.gpu.bundle import write_bundle
from tests.gpu.support import buffers_after, kernel_file, run, saved, version
from tests.support import BIN

TANH = kernel_file("tanh_of")
# Runs a bundle where ldsx cannot be imported.
WITHOUT_LDSX = (
    "import runpy, sys; sys.modules['ldsx'] = None; del sys.argv[0]; "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.fixture(autouse=True)
def python3_has_numpy(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


def bundle_file(folder, settings=None, against=None, **options):
    path = folder / "kernel.pyz"
    settings = settings or RunSettings(runs=5)
    path.write_bytes(make_bundle(*version(TANH, **options), settings, against=against)[0])
    return path


def run_bundle(path, *arguments):
    command = [sys.executable, "-c", WITHOUT_LDSX, path, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=path.parent, timeout=120)


def fake_ssh(folder, before=""):
    """Like ssh, it prints a banner, joins its arguments and gives them to a shell."""
    script = folder / "fake ssh"
    script.write_text(f'#!/bin/sh\necho Welcome; shift; {before}\nsh -c "$*"\n')
    script.chmod(0o755)
    return f"'{script}' host"


def test_a_bundle_runs_without_ldsx(gpu, request, tmp_path):
    on_hardware = "hardware" in request.node.callspec.id
    chip = request.getfixturevalue("hardware").chip if on_hardware else "gfx942"
    data = np.linspace(-3, 3, 128)
    np.save(tmp_path / "data.npy", data)
    settings = RunSettings({"in": str(tmp_path / "data.npy")}, runs=6)
    path = bundle_file(tmp_path, settings, version(TANH), target=chip)
    (tmp_path / "data.npy").unlink()
    done = run_bundle(path, "--json", "--save", "results")
    answer = json.loads(done.stdout)
    assert (answer["kernel"], answer["timing"]["runs"]) == ("tanh_of", 6)
    assert answer["against"]["speedup"]["ratio"] > 0
    np.testing.assert_allclose(saved(tmp_path / "results")["out"], np.tanh(data), atol=1e-6)


def test_a_bundle_is_reproducible_plain_data_with_a_version(use_standin, tmp_path):
    path = bundle_file(tmp_path)
    assert path.read_bytes() == make_bundle(*version(TANH), RunSettings(runs=5))[0]
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert {Path(name).suffix for name in members} == {".py", ".json", ".hsaco"}
    assert b"".join(members.values()).count(b"import pickle") == 0
    manifest = json.loads(members["manifest.json"])
    assert manifest["format"] == 1
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (
            members | {"manifest.json": json.dumps(manifest | {"format": 2})}
        ).items():
            archive.writestr(name, content)
    done = run_bundle(path)
    assert (done.returncode, done.stderr) == (2, "error: the bundle has format 2, not 1\n")


@pytest.mark.parametrize("runner", ["its own", "today's"])
def test_a_bundle_of_the_first_release_still_runs(use_standin, tmp_path, runner):
    """ldsx 0.1 made it of tanh_of.mlir against itself, with 128 values from -3 to 3 as `in`."""
    data = (Path(__file__).parent / "bundles/format_1.pyz").read_bytes()
    if runner == "today's":
        with zipfile.ZipFile(io.BytesIO(data)) as old:
            kept = {name: old.read(name) for name in old.namelist() if not name.endswith(".py")}
        data = write_bundle(json.loads(kept.pop("manifest.json")), kept)
    (tmp_path / "old.pyz").write_bytes(data)
    done = run_bundle(tmp_path / "old.pyz", "--save", "results")
    assert (done.returncode, "outputs are equal" in done.stdout) == (0, True)
    expected = np.tanh(np.linspace(-3, 3, 128))
    np.testing.assert_allclose(saved(tmp_path / "results")["out"], expected, atol=1e-6)


def test_a_bundle_says_when_nothing_was_compared(use_standin, tmp_path):
    idle = version(TANH.read_text().replace("memref.store", "// memref.store"))
    path = tmp_path / "idle.pyz"
    path.write_bytes(make_bundle(*idle, RunSettings(runs=1), against=idle)[0])
    assert "outputs were not compared" in run_bundle(path).stdout


def test_a_bundle_saves_over_no_other_file(use_standin, device_log, tmp_path):
    path = bundle_file(tmp_path)
    (tmp_path / "out.npy").write_text("notes")
    for folder, cause in ((".", "is not a NumPy array"), ("out.npy", "is not a folder")):
        done = run_bundle(path, "--save", folder)
        assert (done.returncode, cause in done.stderr) == (2, True)
    assert ((tmp_path / "out.npy").read_text(), device_log()) == ("notes", [])
    assert not (tmp_path / "in.npy").exists()


def test_a_bundle_refuses_the_wrong_chip(use_standin, tmp_path):
    done = run_bundle(bundle_file(tmp_path, target="gfx1100"))
    assert done.returncode == 2
    assert "wrong chip: the code is for gfx1100" in done.stderr


@pytest.mark.parametrize("via", ["env", "sh -c", "fake ssh"])
def test_round_trip(use_standin, tmp_path, via):
    via = fake_ssh(tmp_path) if via == "fake ssh" else via
    buffers = buffers_after(TANH, tmp_path, via=via)
    np.testing.assert_allclose(buffers["out"], np.tanh(buffers["in"]), atol=1e-6)


def test_the_far_side_chooses_the_chip_and_a_named_one_saves_a_trip(no_gpu, hip_library, tmp_path):
    trips = tmp_path / "trips"
    via = fake_ssh(tmp_path, f"echo >> {trips}; export LDSX_HIP_LIBRARY={hip_library('gfx950')}")
    assert run(TANH, via=via).device.chip == "gfx950"
    assert len(trips.read_text()) == 2
    assert run(TANH, {"target": "gfx950"}, via=via).timing
    assert len(trips.read_text()) == 3


def test_nothing_is_imported_from_the_current_folder(use_standin, tmp_path, monkeypatch):
    for module in ("base64", "json", "numpy", "ldsx_runner"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(tmp_path)
    assert run(TANH).timing


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"via": "ldsx-no-such-program"}, "cannot run ldsx-no-such-program"),
        ({"via": "sh -c 'echo denied >&2; exit 255'"}, r"status 255, and ran nothing \(denied\)"),
        ({"via": "true"}, "standard input"),
        ({"via": "env", "python": "ldsx-no-such-python"}, "status 127"),
        ({"via": "env 'open"}, "not a command line"),
        ({"via": "sh -c '\"$0\" -S'"}, "has no NumPy"),
    ],
)
def test_a_far_side_that_fails(use_standin, settings, message):
    with pytest.raises(LdsxError, match=message) as caught:
        run(TANH, **settings)
    assert caught.value.exit_status == 2


def test_a_runner_that_aborts(use_standin, tmp_path, monkeypatch):
    """As ROCm's runtime does on a memory fault."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, resource, sys\n"
        "def abort(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'numpy.random':\n"
        "        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "        print('Memory access fault', file=sys.stderr)\n"
        "        os.abort()\n"
        "sys.addaudithook(abort)\n"
    )
    with pytest.raises(RejectedError, match=r"killed by signal 6 .*Memory access fault"):
        run(TANH, via=f"env PYTHONPATH={tmp_path}")


def test_a_far_runner_ends_when_ldsx_stops_listening(use_standin, tmp_path):
    class Stop(Exception):
        pass

    def stop_at_launch(progress):
        if progress.stage.startswith("launching"):
            raise Stop

    # The outer shell takes the signal, as ssh would; only the closed pipe reaches the runner.
    via = f"sh -c '(\"$0\"; touch {tmp_path}/ended); true'"
    settings = RunSettings({"flag": "zeros:1xi32"}, via=via, timeout=30)
    with pytest.raises(Stop):
        run_kernel(
            *version(kernel_file("spin"), target="gfx942"), settings, on_progress=stop_at_launch
        )
    deadline = time.monotonic() + 20
    while not (tmp_path / "ended").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
