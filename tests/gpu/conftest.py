import functools
import shlex

import pytest

from ldsx.gpu import find_device
from tests.gpu import standin
from tests.support import BIN


@pytest.fixture(scope="session")
def hip_library(tmp_path_factory):
    return functools.cache(functools.partial(standin.hip_library, tmp_path_factory.mktemp("hip")))


@pytest.fixture(scope="session")
def real_hip(tmp_path_factory):
    """Gives the `via` that runs under a real HIP runtime, with a stand-in kernel driver."""
    folder = tmp_path_factory.mktemp("kfd")
    driver = functools.cache(functools.partial(standin.kernel_driver, folder))

    def via(version, chip="gfx942"):
        variables = driver(chip) | {
            "LDSX_HIP_LIBRARY": standin.real_runtime(version) / "lib/libamdhip64.so.6",
            "LDSX_CUDA_LIBRARY": folder / "absent.so",
            "PATH": f"{BIN}:/usr/bin:/bin",
        }
        return shlex.join(["env", *(f"{name}={value}" for name, value in variables.items())])

    return via


@pytest.fixture
def no_gpu(monkeypatch, tmp_path):
    """No driver loads, whatever this machine has."""
    for setting in ("LDSX_HIP_LIBRARY", "LDSX_CUDA_LIBRARY"):
        monkeypatch.setenv(setting, str(tmp_path / "absent.so"))


@pytest.fixture
def use_standin(no_gpu, hip_library, monkeypatch):
    """Attaches a stand-in gfx942, and gives a function that swaps it for another chip."""

    def attach(chip):
        monkeypatch.setenv("LDSX_HIP_LIBRARY", str(hip_library(chip)))

    attach("gfx942")
    return attach


@pytest.fixture
def device_log(monkeypatch, tmp_path):
    """Gives a function that reads what a stand-in was told to do."""
    path = tmp_path / "device.log"
    path.touch()
    monkeypatch.setenv("LDSX_STANDIN_LOG", str(path))
    return lambda: path.read_text().splitlines()


@pytest.fixture
def hardware(request):
    """The attached GPU. With --hardware, its absence is a failure."""
    if not request.config.getoption("--hardware"):
        pytest.skip("needs a GPU: pass --hardware")
    return find_device()


@pytest.fixture(params=["stand-in", "hardware"])
def gpu(request):
    """Runs a test on both. Gives a function with which it asks for one of some chips."""
    if request.param == "stand-in":
        attach = request.getfixturevalue("use_standin")
        return lambda *chips: attach(chips[0])
    device = request.getfixturevalue("hardware")
    return lambda *chips: device.chip in chips or pytest.skip(f"not for {device.chip}")
