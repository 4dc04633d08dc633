import os
import re

import pytest
from hypothesis import settings

from ldsx.producers.triton.compiler import tritons
from tests.support import ROOT

# A bug in ldsx must fail a test, not pass for an op that was not followed or for a refusal.
os.environ["LDSX_RAISE"] = os.environ["LDSX_TRACEBACK"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# What even a machine with every tool may lack.
EXPECTED_SKIPS = re.compile(
    r"needs a GPU|not for (?:gfx|sm_)|outside .* absent|empty parameter set|needs CUDA's ptxas"
    r"|this machine's own GPU|MLIR 22 does not read this file"
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--all-tools"):
        if not EXPECTED_SKIPS.search(reason := report.longrepr[2]):
            report.outcome, report.longrepr = "failed", f"an unexpected skip: {reason}"
    return report


def pytest_addoption(parser):
    parser.addoption(
        "--all-tools", action="store_true", help="fail a test that skips for want of a program"
    )
    parser.addoption(
        "--hardware", action="store_true", help="also run the GPU tests on the attached GPU"
    )


@pytest.fixture(scope="session")
def with_triton():
    """A Python that has Triton, for LDSX_PYTHON."""
    if (python := ROOT / ".tools/triton/bin/python").exists():
        return python
    if not (found := next(tritons(), None)):
        pytest.skip("Triton is not installed: .ci/install-tritons does that")
    return found.python.program
