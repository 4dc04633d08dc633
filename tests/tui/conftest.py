import pytest


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    """No colour setting, editor or GPU driver of this machine reaches a test."""
    for name in ("NO_COLOR", "COLORFGBG", "LDSX_THEME", "VISUAL", "EDITOR", "LDSX_OPT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("LDSX_HIP_LIBRARY", "LDSX_CUDA_LIBRARY"):
        monkeypatch.setenv(name, str(tmp_path / "absent.so"))
