"""Driving clang: finding it, and flags with which it compiles a source on this machine."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ldsx.base.errors import LdsxError, PlacedError
from ldsx.base.settings import setting
from ldsx.document import BOM
from ldsx.producers.builds import Request
from ldsx.producers.hip.database import flags_for
from ldsx.toolchain.binaries.programs import complaint, llvm_programs, not_installed, run_tool
from ldsx.toolchain.compilers import deadline_for
from ldsx.toolchain.workers import Exit

_OWN_HEADERS = Path(__file__).with_name("include")
_PATIENCE = 20
"""How much longer than on IR a compiler may take: templates, not bytes, make C++ slow."""
_AMD_CHIPS = ("gfx942", "gfx950", "gfx1250", "gfx1100", "gfx1201")
_NVIDIA_CHIPS = ("sm_90",)
_ARCH = re.compile(r"(?:--offload-arch|--cuda-gpu-arch|--amdgpu-target|-mcpu)=(.*)")
_FOR_LDSX = (
    "-g",
    "-fno-discard-value-names",
    "-S",
    "-emit-llvm",
    "-fdeclspec",
    "-w",
    "-fno-color-diagnostics",
)
_ERROR = re.compile(r"(?m)^(.+?):(\d+):\d+: (?:fatal )?error: (.*)")
_INCLUDES_RUNTIME = re.compile(r'#\s*include\s*[<"](?:hip/|cuda)')
_DEFINES_RUNTIME = re.compile(r"#\s*define\s+__(?:global|shared|device)__\b")


@dataclass(frozen=True, slots=True)
class Compiler:
    """A command that is known to compile one source."""

    program: str
    file: Path | None
    language: str
    chip: str
    flags: tuple[str, ...]

    @property
    def has_own_headers(self) -> bool:
        return str(_OWN_HEADERS) in self.flags

    def device_ir(self, text: str) -> Exit:
        if self.language == "cl":
            device = ["--target=amdgcn-amd-amdhsa", f"-mcpu={self.chip}"]
        else:
            device = ["--cuda-device-only", f"--offload-arch={self.chip}"]
        return self._run(text, [*device, "-O3", *self.flags, *_FOR_LDSX])

    def host_ir(self, text: str) -> str | None:
        """Optimised, so that a launch's sizes are constants wherever they can be."""
        flags = ["--cuda-host-only", *self.flags, "-O2", "-fno-exceptions", *_FOR_LDSX[2:]]
        done = self._run(text, flags)
        if done.status:
            done = self._run(text, [each for each in flags if each != "-fno-exceptions"])
        return None if done.status else done.output.decode(errors="replace")

    def assembly(self, ir: str) -> Exit:
        """The back end alone, so that the source is parsed only once."""
        backend = "--target=amdgcn-amd-amdhsa", f"-mcpu={self.chip.partition(':')[0]}", "-nogpulib"
        options = (pair for pair in zip(self.flags, self.flags[1:], strict=False))
        asked = [word for pair in options if pair[0] == "-mllvm" for word in pair]
        asked += [each for each in self.flags if re.fullmatch(r"-O\w?|-m(?!llvm)[\w=-]+", each)]
        as_it_is = "-Xclang", "-disable-llvm-passes", "-w", "-S", "-x", "ir", "-", "-o", "-"
        command = [self.program, *backend, "-O3", *asked, *as_it_is]
        return run_tool(command, ir.encode(errors="replace"), deadline_for(len(ir), _PATIENCE))

    def _run(self, text: str, flags: Sequence[str]) -> Exit:
        with tempfile.TemporaryDirectory(prefix="ldsx-") as folder:
            copy = Path(folder, "source")
            copy.write_bytes(text.encode(errors="replace"))
            named = [str(self.file or copy)]
            if self.file and not _holds(self.file, copy.read_bytes()):
                # It keeps its name and its folder, so its includes are found as they would be.
                named += ["-Xclang", "-remap-file", "-Xclang", f"{self.file};{copy}"]
            command = [self.program, "-x", self.language, *flags, *named, "-o", "-"]
            return run_tool(command, b"", deadline_for(len(text), _PATIENCE))


@dataclass(frozen=True, slots=True)
class Compiled:
    compiler: Compiler
    ir: str
    chip_assumed: bool
    notes: tuple[str, ...]


def compile_source(request: Request, commented_chip: str | None) -> Compiled:
    """Raises with the compiler's first error, at its line."""
    file = request.path.absolute() if request.path else None
    asked = request.cc_flags or _flags_in_environment()
    named = [found[1] for each in asked if (found := _ARCH.fullmatch(each))]
    chip = request.options.target or next(iter(named), commented_chip)
    is_cuda = chip.startswith("sm_") if chip else request.name.lower().endswith((".cu", ".cuh"))
    language = "cl" if request.name.lower().endswith(".cl") else "cuda" if is_cuda else "hip"
    chips = [chip] if chip else list(_NVIDIA_CHIPS * is_cuda + _AMD_CHIPS)
    listed, fault = flags_for(file) if file else ([], None)
    given = (*listed, *(each for each in asked if not _ARCH.fullmatch(each)))
    compiler = Compiler(_program(request.cc), file, language, chips[0], given)
    failures: list[Exit] = []
    pending, tried = [compiler], {compiler}
    while pending:
        done = (compiler := pending.pop(0)).device_ir(request.text)
        if not done.status:
            ir = done.output.decode(errors="replace")
            return Compiled(compiler, ir, not chip, tuple(filter(None, [fault])))
        failures.append(done)
        for other in _remedies(compiler, done.stderr, request.text, chips):
            pending += [other] * (other not in tried)
            tried.add(other)
    raise _failure(request, file, failures)


def _remedies(compiler: Compiler, errors: str, text: str, chips: list[str]) -> Iterator[Compiler]:
    """The commands that may get past these errors."""

    def adding(*flags: str) -> Compiler:
        return replace(compiler, flags=(*compiler.flags, *flags))

    flags, is_cuda = compiler.flags, compiler.language == "cuda"
    no_library, no_headers = (f"-no{'cuda' if is_cuda else 'gpu'}{e}" for e in ("lib", "inc"))
    own_headers = no_headers, "-idirafter", str(_OWN_HEADERS)
    # The driver's own errors name the flag that avoids them.
    wanted = [each for each in (no_library, no_headers) if f"'{each}'" in errors]
    wanted += [no_library, no_headers] * ("cannot find CUDA installation" in errors)
    if wanted := [each for each in dict.fromkeys(wanted) if each not in flags]:
        lacks_headers = no_headers in wanted
        newer = ["-Xclang", "-target-feature", "-Xclang", "+ptx85"] * (is_cuda and lacks_headers)
        yield adding(*wanted, *own_headers[1:] * lacks_headers, *newer)
        return
    if "needs target feature" in errors and compiler.chip in chips[:-1]:
        if not chips[chips.index(compiler.chip) + 1].startswith("gfx") or not is_cuda:
            yield replace(compiler, chip=chips[chips.index(compiler.chip) + 1])
    if compiler.language == "cl":
        return
    if is_cuda and "__builtin_amdgcn_" in errors and len(chips) > 1:
        yield replace(compiler, language="hip", chip=_AMD_CHIPS[0])
    if re.search(r"'(?:hip/\w+|cuda\w*)\.h' file not found", errors) or (
        no_headers not in flags and (_DEFINES_RUNTIME.search(text) or "/lib/clang/" in errors)
    ):
        if not compiler.has_own_headers:
            yield adding(*own_headers)
    if re.search(r"'(?:__\w+__|(?:thread|block)Idx|blockDim|__syncthreads)'", errors):
        if "-include" not in flags and not _INCLUDES_RUNTIME.search(text):
            yield adding("-include", "hip/hip_runtime.h")  # as nvcc and hipRTC do
    if re.search(r"\b(?:concept|requires|consteval)\b|C\+\+20", errors):
        if not any(each.startswith(("-std=", "--std=")) for each in flags):
            yield adding("-std=c++20")


def _flags_in_environment() -> list[str]:
    try:
        return shlex.split(os.environ.get("LDSX_CC_FLAGS", ""))
    except ValueError as error:
        raise LdsxError(f"LDSX_CC_FLAGS cannot be read: {str(error).lower()}") from None


def _program(named: str | None) -> str:
    if named := named or os.environ.get("LDSX_CC"):
        if not shutil.which(named):
            raise LdsxError(f"cannot run the compiler '{named}': it is not a program")
        return named
    for program in llvm_programs("clang"):
        return program
    raise LdsxError(f"{not_installed('clang')}, or name a compiler with {setting('cc', 'PROGRAM')}")


def _holds(file: Path, content: bytes) -> bool:
    with suppress(OSError):
        return file.read_bytes().removeprefix(BOM.encode()) == content.removeprefix(BOM.encode())
    return False


def _failure(request: Request, file: Path | None, failures: list[Exit]) -> LdsxError:
    """Of the attempt that came furthest. An error in a header is put on the line that led there."""
    placed = [done for done in failures if _ERROR.search(done.stderr)]
    if not placed:
        return LdsxError(f"{request.name}: clang cannot compile it: {complaint(failures[-1])}")
    errors = min(reversed(placed), key=lambda done: done.stderr.count("error:")).stderr
    first = _ERROR.search(errors)
    assert first
    own = re.escape(str(file)) if file else r"\S*/source"
    cause = first[3] if re.fullmatch(own, first[1]) else f"{first[1]}:{first[2]}: {first[3]}"
    if "file not found" in cause:
        cause += f"; give its folder with {setting('cc_flags', '-I FOLDER')}"
    elif str(_OWN_HEADERS) in errors or not llvm_programs("amdclang"):
        if _INCLUDES_RUNTIME.search(request.text) and re.search("undeclared|unknown type", cause):
            cause += (
                "; with no ROCm headers here, ldsx's own stand in, and have only the usual names"
            )
    is_own = re.fullmatch(own, first[1])
    line = first[2] if is_own else (found := re.search(rf"{own}:(\d+)", errors)) and found[1]
    return (
        PlacedError(int(line), cause, request.name)
        if line
        else LdsxError(f"{request.name}: {cause}")
    )
