"""`ldsx compile`, `run` and `doctor`, as typed."""

import ctypes.util
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ldsx.gpu import compile_kernel
from ldsx.hardware.targets import TARGETS
from tests.gpu import standin
from tests.gpu.support import ONE_TILE, PADDED, PLAIN, kernel_file, saved, version
from tests.support import SHARED, ldsx, ldsx_json, llvm_tool

TANH = kernel_file("tanh_of")


def readobj(path, *flags):
    return subprocess.check_output([llvm_tool("llvm-readobj"), *flags, path], text=True)


@pytest.mark.parametrize("chip", [name for name in TARGETS if name.startswith("gfx")])
def test_every_amd_target_links_with_the_device_library(tmp_path, chip):
    code, facts = compile_kernel(*version(TANH, target=chip))
    (tmp_path / "k.hsaco").write_bytes(code)
    described = readobj(tmp_path / "k.hsaco", "--file-header", "--notes", "--dyn-symbols")
    assert "SharedObject" in described
    assert f"EF_AMDGPU_MACH_AMDGCN_{chip.upper()}" in described
    assert described.count("Section: Undefined") == 1  # the null symbol
    assert f".vgpr_count:     {facts.vector_registers}\n" in described


def test_compile_takes_only_the_selected_kernel(tmp_path):
    source, output = tmp_path / "two.mlir", tmp_path / "k.hsaco"
    broken = "gpu.module @m {\n gpu.func @other() kernel {\n nonsense.op\n gpu.return\n }"
    source.write_text(TANH.read_text().replace("gpu.module @m {", broken))
    done = ldsx("compile", source, "-o", output)
    assert (done.returncode, output.exists()) == (2, False)
    assert "choose with --kernel: other, tanh_of" in done.stderr
    assert ldsx_json("compile", source, "-o", output, "--kernel", "tanh_of")["kernel"] == "tanh_of"
    assert re.findall(r"\.symbol: +(\S+)", readobj(output, "--notes")) == ["tanh_of.kd"]


def test_compile_does_not_overwrite_its_input(tmp_path):
    source = tmp_path / "k.mlir"
    source.write_text(TANH.read_text())
    assert ldsx("compile", source, "-o", source).returncode == 2
    assert source.read_text() == TANH.read_text()


def test_run_against(gpu, tmp_path):
    answer = ldsx_json("run", PLAIN, "--against", PADDED, *ONE_TILE, "--runs=2", "--save", tmp_path)
    assert answer["kernel"] == "transpose"
    assert answer["timing"].keys() >= {"median_us", "min_us", "p20_us", "p80_us", "runs"}
    assert answer["against"]["outputs_equal"] is True
    buffers = saved(tmp_path)
    np.testing.assert_array_equal(buffers["out"], buffers["in"].T)


def test_names_stay_text(use_standin, tmp_path):
    source = tmp_path / "[red]\x1b[2J é.mlir"
    source.write_bytes(b"\xef\xbb\xbf" + TANH.read_bytes().replace(b"\n", b"\r\n"))
    done = ldsx("run", source.name, "--runs=1", cwd=tmp_path)
    assert done.returncode == 0
    assert "[red]\N{REPLACEMENT CHARACTER}[2J é.mlir" in done.stdout


def test_run_on_a_library_with_only_the_basic_calls(tmp_path, monkeypatch):
    folder = SHARED / "prototypes/run"
    if not folder.is_dir():
        pytest.skip("the outside stand-in is absent")
    library = tmp_path / "libamdhip64.so"
    flags = ["-shared", "-fPIC", '-DARCH="gfx942"', *standin.hip_flags()]
    subprocess.run(["gcc", *flags, folder / "fakehip.c", "-o", library], check=True)
    monkeypatch.setenv("LDSX_HIP_LIBRARY", str(library))
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    assert ldsx_json("run", TANH, "--save", tmp_path)["timing"]["runs"] >= 5
    buffers = saved(tmp_path)
    np.testing.assert_allclose(buffers["out"], np.tanh(buffers["in"]), atol=1e-6)


def test_no_library(no_gpu):
    done = ldsx("run", PLAIN)
    assert done.returncode == 2
    assert "4,096 of 65,536 B" in done.stdout
    assert "nothing was timed: no HIP library: LDSX_HIP_LIBRARY" in done.stderr


@pytest.mark.skipif(
    Path("/dev/kfd").exists() or not ctypes.util.find_library("amdhip64"),
    reason="needs the real HIP library and no AMD GPU",
)
def test_the_real_library_has_no_device(no_gpu, monkeypatch):
    monkeypatch.delenv("LDSX_HIP_LIBRARY")
    answer = ldsx_json("run", PLAIN)
    assert (answer["device"], answer["timing"]) == (None, None)
    assert re.match("no AMD GPU: .*hipErrorNoDevice", answer["cause"])
    found = {part["name"]: part["found"] for part in ldsx_json("doctor")["parts"]}
    assert (found["HIP driver"], found["AMD GPU"]) == (True, False)


def test_a_faulty_kernel_exits_with_1(use_standin):
    text = kernel_file("static_and_dynamic").read_text().replace("gpu.barrier", "")
    done = ldsx("run", "-", input=text)
    assert done.returncode == 1
    assert re.fullmatch(r"ldsx: <stdin>:\d+: race: .*--force.*\n", done.stderr)


def test_doctor(use_standin):
    report = ldsx("doctor").stdout
    for line in ("✔ compiler", "✔ linker", "✔ device libraries", "✔ AMD GPU", "run: ready"):
        assert line in report
    assert "✖ CUDA driver" in report
    answer = ldsx_json("doctor", "--opt", "ldsx-no-such-opt")
    assert (answer["can_compile"], answer["can_run"]) == (False, False)
