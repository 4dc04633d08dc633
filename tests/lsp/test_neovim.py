import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lsp.editor import FAULTS
from tests.support import BIN, ROOT


def test_the_documented_set_up_works_in_real_neovim(tmp_path):
    nvim = os.environ.get("LDSX_NVIM") or shutil.which("nvim")
    if not nvim:
        pytest.skip("Neovim is not on PATH, and LDSX_NVIM does not name it")
    set_up = re.search(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)[1]
    (tmp_path / "test.lua").write_text(set_up + Path(__file__).with_name("neovim.lua").read_text())
    wide = "%wide = arith.constant 1 : index\n"
    wide += (
        '%second = arith.constant {n = "é😋"} 2 : index %both = arith.addi %second, %wide : index\n'
    )
    text = (FAULTS / "mirror.mlir").read_text()
    first = re.search(r"(?m)^\s*%\w+ = ", text).start()
    (tmp_path / "k.mlir").write_text(text[:first] + wide + text[first:])
    environment = {"HOME": str(tmp_path), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    command = [nvim, "--clean", "--headless", "-l", "test.lua", "k.mlir"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=180
    )
    assert (done.returncode, done.stdout) == (0, "done"), done.stderr
