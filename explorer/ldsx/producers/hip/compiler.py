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
from ldsx.hardware.targets import find_target
from ldsx.producers.builds import Request
from ldsx.producers.hip.database import flags_for
from ldsx.toolchain.binaries.programs import complaint, llvm_programs, not_installed, run_tool
from ldsx.toolchain.compilers import deadline_for
from ldsx.toolchain.workers import Exit

_OWN_HEADERS = f"-isystem{Path(__file__).with_name('include')}"
_OWN_RUNTIME = "--include=hip/hip_runtime.h"
"""Clang's wrappers of the C++ library need it first."""
_PTX = "--cuda-feature=+ptx"
_FIRST_PTX = {"sm_88": 90, "sm_100": 86, "sm_103": 88, "sm_120": 87}
_USUAL_PTX = 85
"""With no CUDA to go by, clang assumes a PTX that is too old for most builtins."""
_WAVE_SIZE = "__AMDGCN_WAVEFRONT_SIZE"
_MOST_ATTEMPTS = 10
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
_NO_PASSES = "-Xclang", "-disable-llvm-passes"
_UNROLLING = "-mllvm", "-unroll-threshold=20000", "-mllvm", "-unroll-full-max-count=12"
"""A loop over a few sizes then becomes launches with constants."""
_ERROR = re.compile(r"(?m)^(.+?):(\d+):\d+: (?:fatal )?error: (.*)")
_IN_RUNTIME = re.compile(r"/hip/|/lib/clang/|/c\+\+/|'(?:hip/\w+|cuda\w*)\.h' file not found")
_UNLINKED_FENCE = re.compile(r"(?m)^declare .*@__atomic_work_item_fence")
"""In old ROCm's headers, `__syncthreads` calls this function of the device library."""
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
        return _OWN_HEADERS in self.flags

    @property
    def leaving_out(self) -> tuple[str, str]:
        """The flags for no device library, and for no runtime headers."""
        prefix = "-nocuda" if self.language == "cuda" else "-nogpu"
        return f"{prefix}lib", f"{prefix}inc"

    def adding(self, *flags: str) -> Compiler:
        return replace(self, flags=self.flags + tuple(e for e in flags if e not in self.flags))

    def with_own_headers(self) -> Compiler:
        """They come after the user's own folders, and before the system's."""
        version = _FIRST_PTX.get(self.chip.rstrip("af"), _USUAL_PTX)
        version = max(version, _FIRST_PTX["sm_103"]) if self.chip.endswith("f") else version
        ptx = [f"{_PTX}{version}"] * (self.language == "cuda")
        return self.adding(*self.leaving_out, _OWN_HEADERS, *ptx)

    def device_ir(self, text: str) -> Exit:
        if self.language == "cl":
            device = ["--target=amdgcn-amd-amdhsa", f"-mcpu={self.chip}"]
        else:
            device = ["--cuda-device-only", f"--offload-arch={self.chip}"]
            # It leaves the IR optimised. Without it, CUDA's variables get no debug info.
            device += ["--cuda-noopt-device-debug"] * (self.language == "cuda")
        return self._run(text, [*device, "-O3", *self.flags, *_FOR_LDSX])

    def host_ir(self, text: str) -> str | None:
        """Ready for `optimised`."""
        flags = ["--cuda-host-only", *self.flags, "-O2", "-fno-exceptions", *_NO_PASSES]
        flags += _FOR_LDSX[1:]
        done = self._run(text, flags)
        if done.status:
            done = self._run(text, [each for each in flags if each != "-fno-exceptions"])
        return None if done.status else done.output.decode(errors="replace")

    def optimised(self, host_ir: str) -> str:
        """So that what a launch passes is a constant wherever it can be. Empty if that fails."""
        flags = "-O2", "-fno-vectorize", "-fno-slp-vectorize", *_UNROLLING, "-w", "-S", "-emit-llvm"
        command = [self.program, *flags, "-x", "ir", "-", "-o", "-"]
        deadline = deadline_for(len(host_ir), _PATIENCE)
        done = run_tool(command, host_ir.encode(errors="replace"), deadline)
        return "" if done.status else done.output.decode(errors="replace")

    def assembly(self, ir: str) -> Exit:
        """The back end alone, so that the source is parsed only once."""
        backend = "--target=amdgcn-amd-amdhsa", f"-mcpu={self.chip.partition(':')[0]}", "-nogpulib"
        options = (pair for pair in zip(self.flags, self.flags[1:], strict=False))
        asked = [word for pair in options if pair[0] == "-mllvm" for word in pair]
        asked += [each for each in self.flags if re.fullmatch(r"-O\w?|-m(?!llvm)[\w=-]+", each)]
        as_it_is = *_NO_PASSES, "-w", "-S", "-x", "ir", "-", "-o", "-"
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
    if _DEFINES_RUNTIME.search(request.text) and not _INCLUDES_RUNTIME.search(request.text):
        compiler = compiler.with_own_headers()  # it needs none, and ROCm's are slow to read
    failures: list[tuple[Compiler, Exit]] = []
    pending, tried, made = [compiler], {compiler}, None
    while pending and len(failures) < _MOST_ATTEMPTS:
        done = (compiler := pending.pop(0)).device_ir(request.text)
        if not done.status:
            ir = done.output.decode(errors="replace")
            made = Compiled(compiler, ir, not chip, tuple(filter(None, [fault])))
            if compiler.has_own_headers or not _UNLINKED_FENCE.search(ir):
                break
            others = [compiler.with_own_headers()]
        else:
            failures.append((compiler, done))
            others = list(_next_attempts(compiler, done.stderr, request.text, chips))
        pending[:0] = (each for each in others if each not in tried)
        tried.update(others)
    if made is None:
        raise _failure(request, file, failures)
    return made


def _next_attempts(
    compiler: Compiler, errors: str, text: str, chips: list[str]
) -> Iterator[Compiler]:
    """The commands that may get past these errors, likeliest first."""
    flags, no_library, no_headers = compiler.flags, *compiler.leaving_out
    # The driver's own errors name the flag that avoids them.
    if f"'{no_headers}'" in errors or "cannot find CUDA installation" in errors:
        yield compiler.with_own_headers()
        return
    if f"'{no_library}'" in errors:
        yield compiler.adding(no_library)
        return
    later = chips[chips.index(compiler.chip) + 1 :]
    if compiler.language == "cuda" and "__builtin_amdgcn_" in errors and later:
        own = tuple(e for e in flags if e not in compiler.leaving_out and not e.startswith(_PTX))
        yield replace(compiler, language="hip", chip=later[0], flags=own).with_own_headers()
    elif "needs target feature" in errors and later and compiler.language != "cuda":
        yield replace(compiler, chip=later[0])
    if compiler.language == "cl":
        return
    if f"'{_WAVE_SIZE}" in errors:  # ROCm 6 and older use a macro that clang has dropped
        size = find_target(compiler.chip.partition(":")[0]).wave
        yield compiler.adding(f"-D{_WAVE_SIZE}={size}", f"-D{_WAVE_SIZE}__={size}")
    if re.search(r"'(?:__\w+__|(?:thread|block)Idx|blockDim|__syncthreads)'", errors):
        if not _INCLUDES_RUNTIME.search(text) and f"'{_WAVE_SIZE}" not in errors:
            header = "cuda_runtime.h" if compiler.language == "cuda" else "hip/hip_runtime.h"
            yield compiler.adding(f"--include={header}")  # as nvcc and hipRTC do
    if re.search(r"\b(?:concept|requires|consteval)\b|C\+\+20", errors):
        if not any(each.startswith(("-std=", "--std=")) for each in flags):
            yield compiler.adding("-std=c++20")
    first = _ERROR.search(errors)
    if first and compiler.has_own_headers and "/cuda_wrappers/" in first[1]:
        yield compiler.adding(_OWN_RUNTIME)
    if not first or _IN_RUNTIME.search(first[0]):
        yield compiler.with_own_headers()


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


def _failure(
    request: Request, file: Path | None, failures: list[tuple[Compiler, Exit]]
) -> LdsxError:
    """Of the attempt that came furthest. An error in a header is put on the line that led there."""
    placed = [
        (by, done.stderr, first) for by, done in failures if (first := _ERROR.search(done.stderr))
    ]
    if not placed:
        return LdsxError(f"{request.name}: clang cannot compile it: {complaint(failures[-1][1])}")
    compiler, errors, first = min(
        placed, key=lambda each: (bool(_IN_RUNTIME.search(each[2][0])), each[1].count("error:"))
    )
    own = re.escape(str(file)) if file else r"\S*/source"
    is_own = re.fullmatch(own, first[1])
    cause = first[3] if is_own else f"{first[1]}:{first[2]}: {first[3]}"
    if "file not found" in cause:
        cause += f"; give its folder with {setting('cc_flags', '-I FOLDER')}"
    elif compiler.has_own_headers and _INCLUDES_RUNTIME.search(request.text):
        lacking = re.search("undeclared|unknown type|no member", cause)
        cause += "; ldsx's own headers stood in for ROCm's, and have only the usual names" * bool(
            lacking
        )
    includes = re.findall(rf"included from {own}:(\d+)", errors[: first.start()])
    if (
        line := first[2]
        if is_own
        else next(iter(includes or re.findall(rf"{own}:(\d+)", errors)), None)
    ):
        return PlacedError(int(line), cause, request.name)
    return LdsxError(f"{request.name}: {cause}")
