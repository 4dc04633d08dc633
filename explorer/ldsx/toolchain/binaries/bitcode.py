"""LLVM bitcode, which only LLVM can read."""

from __future__ import annotations

from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.toolchain.binaries.programs import complaint, llvm_programs, not_installed, run_tool
from ldsx.toolchain.compilers import deadline_for


def bitcode_to_text(data: bytes) -> str:
    """A newer LLVM reads an older one's, so the first program that can is as good as any."""
    commands = [[each] for each in llvm_programs("llvm-dis")]
    commands += [[each, "-S"] for each in llvm_programs("opt")]
    causes = []
    for command in commands:
        done = run_tool([*command, "-", "-o", "-"], data, deadline_for(len(data)))
        if not done.status:
            return done.output.decode(errors="replace")
        causes.append(f"{Path(command[0]).name}: {complaint(done)}")
    if not causes:
        raise LdsxError(f"it is LLVM bitcode, and {not_installed('llvm-dis')}")
    raise LdsxError(f"cannot read this LLVM bitcode: {causes[0]}")
