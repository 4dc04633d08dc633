"""The last stage: from the LLVM dialect, or LLVM IR, to assembly and a code object."""

from __future__ import annotations

import json
import re
import shlex
import tempfile
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.records import record
from ldsx.kernels.kernel import Kernel
from ldsx.steps.lowering.object_version import ObjectVersion
from ldsx.syntax.escapes import escape, unescape
from ldsx.toolchain.compilers import CompileRequest, LlvmDumps, Toolchain
from ldsx.toolchain.diagnostics import Diagnostic, Outcome
from ldsx.toolchain.linker import NO_LIBDEVICE, toolkit_folder
from ldsx.toolchain.llvm_text import with_own_lines
from ldsx.toolchain.pipeline import Pass, pipeline_text
from ldsx.toolchain.traced_text import without_locations

BINARY_PASS = "gpu-module-to-binary"

_OBJECT = re.compile(r'#gpu\.object<.*?[ =] ?"((?:[^"\\]++|\\.)*+)">(?=, #gpu\.object|\])')
_PTX_EXTERN = re.compile(rb"\.extern \.func +(?:\([^)]*\) )?(?!vprintf|malloc|free|__assert)(\w+)")
_CHIP = re.compile(r'(?:\b(?:chip|arch) = "|\.amdgcn_target "\S*?-(?=gfx)|\.target )([\w-]+)')
_FUNCTION_TARGET = re.compile(r'"target-(?:cpu|features)"="[^"]*"')
_DUMP_HEADER = re.compile(r"^;? ?\*\*\* IR Dump (Before|After) .*\n", re.MULTILINE)
_AFTER_DUMP = re.compile(
    r"^(?:(?:error|warning): [^ ;]|LLVM ERROR|loc\(|<stdin>:|PLEASE|python|\S+: /)", re.M
)


@record()
class Assembled:
    outcome: Outcome
    isa: str = ""
    llvm_ir: str = ""
    """Optimised, as code generation receives it. It outlives a failure there."""
    laid_out: str = ""
    """The same, just after LDS has been placed. AMD only."""


class Backend(ABC):
    @property
    def name(self) -> str | None:
        """The program and its version, if it is not the toolchain's own."""
        return None

    @abstractmethod
    def assemble(
        self, text: str, token: CancelToken, *, lines: bool = False, dumps: LlvmDumps = "layout"
    ) -> Assembled:
        """With `lines`, the results carry debug info that points into `text`."""

    @abstractmethod
    def link(self, text: str, token: CancelToken) -> tuple[Outcome, bytes]:
        """A loadable object: an ELF for AMD, and PTX for NVIDIA."""

    @abstractmethod
    def command(self, file: str, text: str) -> str:
        """A command that gives the assembly of `file`, which holds `text`."""


class MlirBackend(Backend):
    """gpu-module-to-binary."""

    def __init__(
        self,
        toolchain: Toolchain,
        symbol: str | None,
        version: ObjectVersion,
        written: Pass | None = None,
    ) -> None:
        self._toolchain = toolchain
        self._version = version
        self._symbol = symbol
        self._written = written or Pass(BINARY_PASS)

    def assemble(
        self, text: str, token: CancelToken, *, lines: bool = False, dumps: LlvmDumps = "layout"
    ) -> Assembled:
        passes = [Pass("ensure-debug-info-scope-on-llvm-func")] * lines + [self._pass("isa")]
        outcome = self._toolchain.run(
            CompileRequest(self._prepared(text), pipeline_text(passes), "plain", dumps), token
        )
        outcome, isa = self._object(outcome)
        return Assembled(outcome, isa.decode(errors="replace"), *llvm_dumps(outcome, self._symbol))

    def link(self, text: str, token: CancelToken) -> tuple[Outcome, bytes]:
        is_ptx = "#nvvm.target" in text
        passes = pipeline_text([self._pass("isa" if is_ptx else "bin")])
        outcome, data = self._object(
            self._toolchain.run(CompileRequest(self._prepared(text), passes, "plain"), token)
        )
        if is_ptx and (missing := _PTX_EXTERN.search(data)):
            cause = Diagnostic("error", undefined_call(missing[1].decode()))
            return replace(outcome, errors=(cause,)), b""
        return outcome, data

    def command(self, file: str, text: str) -> str:
        script = self._version.sed_script(text)
        command = self._toolchain.command("-" if script else file, [self._pass("isa")])
        return f"{shlex.join(['sed', script, file])} | {command}" if script else command

    def _prepared(self, text: str) -> str:
        return self._version.set_in_mlir(without_locations(text))

    def _pass(self, format: str) -> Pass:
        settings = self._written.settings | {"format": format}
        return with_toolkit(self._written.with_settings(settings), self._toolchain)

    def _object(self, outcome: Outcome) -> tuple[Outcome, bytes]:
        if outcome.errors:
            return outcome, b""
        objects = [unescape(found) for found in _OBJECT.findall(outcome.output)]
        if not objects:
            missing = Diagnostic("error", "there is no gpu.module to compile")
            return replace(outcome, errors=(missing,)), b""
        symbol = unescape(self._symbol or "")
        return outcome, next((each for each in objects if symbol in each), objects[0])


class LlvmIrBackend(Backend):
    """MLIR has no entry for LLVM IR, but links any that a target names into an empty module."""

    def __init__(
        self, toolchain: Toolchain, kernel: Kernel, target: Pass, version: ObjectVersion
    ) -> None:
        self._linker = MlirBackend(toolchain, kernel.name, version)
        self._version = version
        self._symbol = kernel.name
        self._buffers = [buffer.name for buffer in kernel.buffers if buffer.kind == "static"]
        self._target = target

    def assemble(
        self, text: str, token: CancelToken, *, lines: bool = False, dumps: LlvmDumps = "layout"
    ) -> Assembled:
        with tempfile.TemporaryDirectory() as folder:
            stub = self._stub(with_own_lines(text) if lines else text, Path(folder))
            return self._linker.assemble(stub, token, dumps=dumps)

    def link(self, text: str, token: CancelToken) -> tuple[Outcome, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            stub = self._stub(text, Path(folder))
            return self._linker.link(stub, token)

    def command(self, file: str, text: str) -> str:
        chip = self._target.settings["chip"]
        triple = "amdgcn-amd-amdhsa" if chip.startswith("gfx") else "nvptx64-nvidia-cuda"
        flags = f"-mtriple={triple} -mcpu={chip}"
        version = f" -amdhsa-code-object-version={self._version.abi(chip)[0]}" * ("gfx" in chip)
        return f"opt -O2 {flags} {shlex.quote(file)} | llc {flags}{version}"

    def _stub(self, text: str, folder: Path) -> str:
        file = folder / "kernel.ll"
        # Linking takes only what llvm.used lists, and hides the rest. Listing the buffers keeps
        # the optimiser, which cannot be skipped, from dropping what llc would keep.
        used = [f'ptr @"{self._symbol}"']
        used += [f'ptr addrspacecast (ptr addrspace(3) @"{name}" to ptr)' for name in self._buffers]
        listed = f'[{len(used)} x ptr] [{", ".join(used)}], section "llvm.metadata"'
        text = re.sub(r"^@llvm\.used = .*", "", text, flags=re.MULTILINE)
        settings = self._target.settings
        text = retargeted(text, settings["chip"])
        text = self._version.set_in_flags(text, settings["chip"])
        file.write_text(f"{text}\n@llvm.used = appending global {listed}\n", encoding="utf-8")
        fields = [
            f"{key} = {json.dumps(settings[key])}"
            for key in ("chip", "features")
            if key in settings
        ]
        if settings.get("wave64") == "false":
            fields.append("flags = {no_wave64}")
        fields.append(f"link = [{json.dumps(str(file), ensure_ascii=False)}]")
        dialect = self._target.name.partition("-")[0]
        return f"gpu.module @kernels [#{dialect}.target<{', '.join(fields)}>] {{}}"


def chip_compiled_for(text: str) -> str | None:
    """The chip that a listing names, or the target in a back end's input as it was printed."""
    return found[1] if (found := _CHIP.search(text)) else None


def retargeted(llvm_ir: str, chip: str) -> str:
    """A function's own chip would outrank the one that the compiler is told."""
    stated = set(re.findall(r'"target-cpu"="([^":]*)', llvm_ir))
    return _FUNCTION_TARGET.sub('"ldsx-retargeted"', llvm_ir) if stated - {chip} else llvm_ir


def undefined_call(name: str) -> str:
    advice = f"; {NO_LIBDEVICE}" * name.startswith("__nv_")
    return f"the kernel calls {name}, which nothing defines, so it cannot be loaded{advice}"


def with_toolkit(binary: Pass, toolchain: Toolchain) -> Pass:
    """Point gpu-module-to-binary at our linker and libraries, unless it names its own."""
    if binary.name != BINARY_PASS:
        return binary
    folder = toolkit_folder(toolchain.is_embedded)  # this also mends it, if the pass has it already
    if binary.settings.get("toolkit", "").strip("\"'"):
        return binary
    return binary.with_settings(binary.settings | {"toolkit": f'"{folder}"'})


def llvm_dumps(outcome: Outcome, symbol: str | None) -> tuple[str, str]:
    """The dumps before and after LDS layout, of the module that defines `symbol`."""
    _, *parts = _DUMP_HEADER.split(outcome.stderr)
    found = {"Before": "", "After": ""}
    defines = re.compile(rf'^define .*@"?{re.escape(escape(symbol or ""))}', re.MULTILINE)
    for when, dump in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
        if defines.search(dump) or not found[when]:
            found[when] = _AFTER_DUMP.split(dump, maxsplit=1)[0].strip() + "\n"
    return found["Before"], found["After"]
