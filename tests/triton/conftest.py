import subprocess
import venv

import pytest

from tests.support import ROOT
from tests.triton.support import Desk


@pytest.fixture(scope="session")
def with_older_triton():
    if not (python := ROOT / ".tools/older-triton/bin/python").exists():
        pytest.skip("an older Triton is not installed: .ci/install-tritons does that")
    return python


@pytest.fixture(scope="session")
def with_torch(with_triton):
    if subprocess.run(
        [with_triton, "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"]
    ).returncode:
        pytest.skip("torch is not installed")
    return with_triton


@pytest.fixture(scope="session")
def without_triton(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("bare"), symlinks=True)
    return folder / "bin/python"


@pytest.fixture
def desk(tmp_path, with_triton):
    return Desk(tmp_path / "my kernëls", with_triton)


@pytest.fixture(scope="session")
def tiles(tmp_path_factory, with_triton):
    """A desk on which tiles.py is compiled, and its entries by name. Tests must not change it."""
    desk, names = (
        Desk(tmp_path_factory.mktemp("tiles"), with_triton),
        ("turn", "ring", "hasty", "overrun"),
    )
    return desk, dict(zip(names, desk.capture("tiles.py", *names), strict=True))
