"""Which HIP library is used, on a machine that has several."""

import shutil
import subprocess
from pathlib import Path

import pytest

from ldsx.gpu import NoGpuError, find_device
from ldsx.gpu.runner.hip import ROOT_SETTINGS
from tests.gpu.support import kernel_file, run

NEWER_THAN_ANY = (90, 0)  # so that this machine's own ROCm loses


@pytest.fixture
def install(hip_library, monkeypatch, tmp_path):
    """Gives a function that puts a library in `torch`, under `rocm`, or in `loader`."""
    for setting in ("LDSX_HIP_LIBRARY", *ROOT_SETTINGS):
        monkeypatch.delenv(setting, raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "loader"))
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit('imported')")

    def put(folder, version=NEWER_THAN_ANY, devices=1):
        path = tmp_path / folder / "libamdhip64.so.7"
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(hip_library("gfx942", version, devices), path)

    return put


@pytest.mark.parametrize("folder", ["rocm/lib", "rocm/core/lib", "rocm/core-9.1/lib", "loader"])
def test_an_old_wheel_hides_no_newer_runtime(install, folder):
    install("torch/lib", (5, 7))
    newer = install(folder)
    assert find_device(["hip"]).library == str(newer)


def test_a_run_uses_it_too(install):
    install("rocm/lib", (5, 7))
    newer = install("torch/lib")
    assert run(kernel_file("tanh_of")).device.library == str(newer)


@pytest.mark.parametrize("flaw", ["no device", "not a library", "crashes"])
def test_a_library_of_no_use_is_passed_over(install, flaw):
    useless = install("torch/lib", (91, 0), devices=0)
    if flaw == "not a library":
        useless.write_text("a pointer to a large file")
    elif flaw == "crashes":
        source = "__attribute__((constructor)) void start(void) { __builtin_exit(1); }"
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", useless]
        subprocess.run(command, input=source, text=True, check=True)
    usable = install("rocm/lib")
    assert find_device(["hip"]).library == str(usable)


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine's own GPU would be found")
def test_with_no_device_a_library_that_loads_is_named(install):
    install("torch/lib").write_text("damaged")
    loads = install("rocm/lib", (91, 0), devices=0)
    with pytest.raises(NoGpuError, match="finds no device") as caught:
        find_device(["hip"])
    assert caught.value.library == str(loads)


def test_the_setting_outranks_the_search(install, monkeypatch):
    """And a runtime from before the events' flag still times."""
    install("rocm/lib")
    older = install("elsewhere", (5, 7))
    monkeypatch.setenv("LDSX_HIP_LIBRARY", str(older))
    result = run(kernel_file("tanh_of"))
    assert (result.device.version, result.timing.runs) == ("5.7", 1)
