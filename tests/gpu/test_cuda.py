"""The CUDA path, as far as it goes with no GPU: ptxas takes the PTX, and the launch is checked."""

import json
import re
import shutil
import struct
import subprocess

import pytest

from ldsx.base.errors import LdsxError
from ldsx.gpu import compile_kernel
from ldsx.gpu.runner.cuda import ptx_runs_on
from tests.gpu import standin
from tests.gpu.support import PADDED, PLAIN, kernel_file, run, version

pytestmark = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs CUDA's ptxas")


@pytest.fixture(scope="session")
def cuda_library(tmp_path_factory):
    return standin.cuda_library(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(autouse=True)
def only_cuda(no_gpu, cuda_library, monkeypatch):
    monkeypatch.setenv("LDSX_CUDA_LIBRARY", str(cuda_library))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def first_launch(device_log):
    return json.loads(device_log()[0].removeprefix("launch "))


def test_a_portable_kernel_goes_to_the_gpu_that_is_there(device_log):
    fills = {"in": "iota:64x96", "out": "7:96x64"}
    result = run(PLAIN, {"grid": (3, 2, 1)}, against=PADDED, fills=fills)
    source, target = (struct.pack("<2f", *first).hex() for first in ((0, 1), (7, 7)))
    descriptors = [source, source, 0, 64, 96, 96, 1, target, target, 0, 96, 64, 64, 1]
    assert first_launch(device_log) == [[3, 2, 1], [32, 16, 1], 0, descriptors]
    assert (result.device.chip, result.facts.target) == ("sm_90", "sm_90")
    assert result.facts.vector_registers > 0
    assert result.against.timing.runs == 1


def test_more_than_48_kib_is_asked_for_first(device_log):
    run(kernel_file("static_and_dynamic"), {"target": "sm_80", "dynamic": 100_000})
    assert first_launch(device_log)[2] == 100_000


@pytest.mark.parametrize(
    "source", [PADDED, *map(kernel_file, ["matmul", "tanh_of", "workgroup_alloc"])]
)
def test_static_bytes_equal_those_of_ptxas(tmp_path, source):
    ptx, facts = compile_kernel(*version(source, target="sm_90"))
    (tmp_path / "k.ptx").write_bytes(ptx)
    command = ["ptxas", "-v", "-arch=sm_90", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin"]
    remarks = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert facts.static_bytes == sum(map(int, re.findall(r"(\d+) bytes smem", remarks)))


def test_amd_kernels_are_not_sent_to_it():
    assert "no HIP library" in run(kernel_file("buffer_load")).cause


def test_no_device(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert re.match("no NVIDIA GPU.*CUDA_ERROR_NO_DEVICE", run(PLAIN, {"target": "sm_90"}).cause)


def test_versions_for_two_vendors_are_refused():
    with pytest.raises(LdsxError, match="wrong chip"):
        run(PLAIN, against=kernel_file("buffer_load"))


@pytest.mark.parametrize(
    ("chip", "device", "runs"),
    [
        ("sm_80", "sm_120", True),
        ("sm_90", "sm_89", False),
        ("sm_90a", "sm_90", True),
        ("sm_90a", "sm_100", False),
        ("sm_100f", "sm_103", True),
        ("sm_100f", "sm_120", False),
    ],
)
def test_ptx_runs_on_later_chips(chip, device, runs):
    assert ptx_runs_on(chip, device) == runs
