import pytest

from tests.support import llvm_tool


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Writes a file for clang 22, which gets ldsx's own headers whatever the machine has."""
    monkeypatch.setenv("LDSX_CC", llvm_tool("clang"))
    monkeypatch.setenv("LDSX_CC_FLAGS", f"-nogpuinc -nogpulib -nostdlibinc -I{tmp_path}/none")

    def write(text, name="k.hip"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write
