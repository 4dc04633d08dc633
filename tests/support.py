"""Paths and commands that tests share."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent


def outside(pattern):
    """Cases kept outside the project. Parametrizing on none of them skips the test."""
    return sorted((SHARED / "cases").glob(pattern))


def case(name):
    path = SHARED / "cases" / name
    if not path.exists():
        pytest.skip(f"the outside case {name} is absent")
    return path


def llvm_tool(name):
    """A program of Debian's LLVM 22."""
    found = shutil.which(f"{name}-22") or shutil.which(name, path="/usr/lib/llvm-22/bin")
    if not found:
        pytest.skip(f"{name} 22 is not installed")
    return found


def ldsx(*arguments, **keywords):
    """Run the installed command."""
    command = [BIN / "ldsx", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **keywords)


def ldsx_json(*arguments, **keywords):
    done = ldsx(*arguments, "--json", **keywords)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)
