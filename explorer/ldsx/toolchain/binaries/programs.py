"""Finding and running LLVM's programs. No wheel that ldsx installs has them."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ldsx.base.cancel import token_in_force
from ldsx.base.errors import LdsxError
from ldsx.toolchain.workers import Exit, run_program

_VERSIONS = range(30, 13, -1)


def llvm_programs(name: str) -> list[str]:
    """Each copy: ROCm's, then `PATH`'s, newest first. One may not know a chip, so try each."""
    roots = [os.environ.get(each) for each in ("ROCM_PATH", "ROCM_ROOT", "ROCM_HOME")]
    folders = [
        f"{root}/{bin}"
        for root in filter(None, (*roots, "/opt/rocm"))
        for bin in ("llvm/bin", "lib/llvm/bin")
    ]
    # A relative entry would let the folder that is being checked supply the program.
    path = os.pathsep.join(each for each in os.get_exec_path() if Path(each).is_absolute())
    found = [shutil.which(name, path=each) for each in folders]
    on_path = (
        shutil.which(each, path=path) for each in (name, *(f"{name}-{v}" for v in _VERSIONS))
    )
    newest_first = sorted((each for each in on_path if each), key=_version, reverse=True)
    found += newest_first
    return list({Path(each).resolve(): each for each in found if each}.values())


def _version(program: str) -> int:
    """A distribution's plain name may link to an old release. One with no number comes first."""
    stated = re.search(r"(?:llvm|clang|-\w+)-(\d\d)(?:/|$)", str(Path(program).resolve()))
    return int(stated[1]) if stated else _VERSIONS[0] + 1


def not_installed(name: str) -> str:
    return f"{name} was not found in ROCm (ROCM_PATH) or on PATH; install ROCm or LLVM"


def run_tool(command: Sequence[str], stdin: bytes, deadline: float) -> Exit:
    """Raises if it does not end in time. Other failures are the caller's to explain."""
    done = run_program(command, stdin, deadline, token_in_force())
    if done.timed_out:
        raise LdsxError(
            f"{Path(command[0]).name} did not end in {deadline:g} s (LDSX_COMPILE_TIMEOUT)"
        )
    return done


def complaint(done: Exit) -> str:
    """The first error that a program printed, without its prefix."""
    found = re.search(r"(?i)error: (?:'?(?:<stdin>|-)'?: )?(.*)", done.stderr)
    lines = done.stderr.strip().splitlines()
    return found[1] if found else lines[0] if lines else f"it ended with status {done.status}"
