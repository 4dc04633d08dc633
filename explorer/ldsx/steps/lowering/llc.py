"""The user's own `llc` as the back end."""

from __future__ import annotations

import re
import shlex
import shutil
import time
from dataclasses import replace
from functools import cached_property

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.settings import setting
from ldsx.hardware.targets import Target
from ldsx.steps.lowering.backend import (
    Assembled,
    Backend,
    chip_compiled_for,
    llvm_dumps,
    retargeted,
)
from ldsx.toolchain.compilers import LLVM_DUMPS, LlvmDumps, deadline_for, program_name, share_for
from ldsx.toolchain.diagnostics import Outcome, judge
from ldsx.toolchain.llvm_text import with_own_lines
from ldsx.toolchain.workers import run_program

_STDIN = re.compile(r"""^(; ModuleID = '|source_filename = ")<stdin>""", re.MULTILINE)


class LlcBackend(Backend):
    """It is given LLVM IR just as it stands. MLIR is first translated by its own back end."""

    def __init__(
        self, program: str, own: Backend, target: Target, symbol: str | None, file: str | None
    ) -> None:
        """`file` names the input, if that is LLVM IR."""
        if not shutil.which(program):
            raise LdsxError(f"cannot find the program '{program}' that {setting('llc')} names")
        self._program, self._own, self._target = program, own, target
        self._symbol, self._file = symbol, file

    @cached_property
    def name(self) -> str:
        return program_name(self._program)

    def assemble(
        self, text: str, token: CancelToken, *, lines: bool = False, dumps: LlvmDumps = "layout"
    ) -> Assembled:
        flags = [*self._flags(text), *(f"-{option}" for option in LLVM_DUMPS[dumps]), "-o", "-"]
        if self._file is None:
            translated = self._own.assemble(text, token, lines=lines, dumps="input")
            if not translated.llvm_ir:
                return translated
            given = translated.llvm_ir
        else:
            given = retargeted(with_own_lines(text) if lines else text, self._target.name)
        deadline, start = deadline_for(len(given), share_for(dumps)), time.perf_counter()
        done = run_program([self._program, *flags], given.encode(errors="replace"), deadline, token)
        if file := self._file:
            done = replace(done, stderr=_STDIN.sub(lambda found: found[1] + file, done.stderr))
        outcome = judge(done, deadline, time.perf_counter() - start)
        if self._file is None and outcome.errors and outcome.errors[0].line:
            raise LdsxError(
                f"{self.name} cannot read this compiler's LLVM IR ({outcome.errors[0].message}): "
                f"name the mlir-opt of the same release with {setting('opt')}"
            )
        isa = "" if outcome.errors else outcome.output
        return Assembled(outcome, isa, *llvm_dumps(outcome, self._symbol))

    def link(self, text: str, token: CancelToken) -> tuple[Outcome, bytes]:
        return self._own.link(text, token)

    def command(self, file: str, text: str) -> str:
        given = file if self._file else "optimised.ll"
        return shlex.join([self._program, *self._flags(text), given, "-o", "-"])

    def _flags(self, text: str) -> list[str]:
        target = self._target
        chip = (self._file is None and chip_compiled_for(text)) or target.name
        triple = "amdgcn-amd-amdhsa" if chip.startswith("gfx") else "nvptx64-nvidia-cuda"
        flags = [f"-mtriple={triple}"] * (not self._file or "target triple" not in text)
        flags += [
            f"-mcpu={chip}",
            *["-mattr=+wavefrontsize64"] * (target.wave > target.native_wave),
        ]
        return flags + [f"-mattr=+ptx{target.ptx}"] * (not target.is_amd)
