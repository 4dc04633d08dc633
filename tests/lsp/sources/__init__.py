"""Sources with kernels, for the tests of the server, the app and the extension."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


def copied(name, folder):
    return Path(shutil.copy(FOLDER / name, folder))


def run_with_triton(script, cache):
    """The active environment's Triton, as for ldsx itself, or else the tests' own."""
    active = os.environ.get("VIRTUAL_ENV")
    python = Path(active, "bin/python") if active else sys.executable
    environment = os.environ | {"TRITON_CACHE_DIR": str(cache)}
    done = subprocess.run([python, script], env=environment, capture_output=True, text=True)
    if "No module named 'triton'" in done.stderr:
        pytest.skip("needs Triton")
    assert done.returncode == 0, done.stderr
