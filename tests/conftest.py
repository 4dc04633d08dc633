import os

from hypothesis import settings

# A bug in ldsx must fail a test, not pass for an op that was not followed or for a refusal.
os.environ["LDSX_RAISE"] = os.environ["LDSX_TRACEBACK"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--hardware", action="store_true", help="also run the GPU tests on the attached GPU"
    )
