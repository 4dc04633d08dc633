"""The compilers that ldsx can drive: the embedded one, or any program like mlir-opt."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import shlex
import shutil
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.toolchain.diagnostics import Outcome, judge
from ldsx.toolchain.pipeline import Pass, pipeline_text
from ldsx.toolchain.workers import Exit, Pool, run_program

DEADLINE_SECONDS = 15.0
SECONDS_PER_MEGABYTE = 30.0
MAX_REMEMBERED_CRASHES = 64
_ONLY_READING = 1 / 3
_PRINTING_EVERY_PASS = 8

LlvmDumps = Literal["none", "layout", "input", "passes"]
FIRST_CODEGEN_PASS = "pre-isel-intrinsic-lowering"
LLVM_DUMPS: dict[LlvmDumps, tuple[str, ...]] = {
    "none": (),
    # The whole module around LDS layout (AMD), or at the start of code generation (NVIDIA).
    "layout": (
        "print-before=amdgpu-lower-module-lds",
        "print-after=amdgpu-lower-module-lds",
        "print-before=generic-to-nvvm",
    ),
    "input": (f"print-before={FIRST_CODEGEN_PASS}",),
    "passes": (f"print-before={FIRST_CODEGEN_PASS}", "print-after-all"),
}
"""LLVM's options for each choice of what it writes to stderr."""
_LOG_PASSES = ["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope"]
_PASS = re.compile(r"^( +)--([\w.-]+) +- +(.*)$", re.MULTILINE)

Form = Literal["none", "plain", "located", "generic"]
"""How to print the result. `located` and `generic` carry each op's place in the input."""


@record()
class CompileRequest:
    text: str | bytes
    pipeline: str = ""
    """With no pipeline, the text is only parsed and verified."""
    form: Form = "located"
    dumps: LlvmDumps = "none"
    unregistered: bool = True
    """Accept generic ops of unknown dialects."""
    verify: bool = True
    """Verify the result. If not, it may be printed in generic form."""
    logs_passes: bool = False
    """Write the whole module to stderr after each pass. The embedded compiler cannot."""


class Toolchain(ABC):
    """Thread-safe. Get one from `find_toolchain`."""

    program: str
    """The program to put in an equivalent command line."""
    is_embedded = False

    def __init__(self) -> None:
        self._crashes: dict[int, Outcome] = {}

    @property
    @abstractmethod
    def name(self) -> str:
        """The compiler and its version, for people."""

    def run(self, request: CompileRequest, token: CancelToken | None = None) -> Outcome:
        """Never raises for bad text; a text that crashed the compiler is not tried again.

        Raises CompilerLost if the compiler is killed from outside, or cannot be loaded.
        """
        if known := self._crashes.get(hash(request)):
            return known
        text = request.text
        payload = _encoded(text) if isinstance(text, str) else text
        share = _ONLY_READING if request.form == "none" else share_for(request.dumps)
        deadline = deadline_for(
            len(payload), _PRINTING_EVERY_PASS if request.logs_passes else share
        )
        start = time.perf_counter()
        done = self._run(request, payload, deadline, token or CancelToken())
        outcome = judge(done, deadline, time.perf_counter() - start)
        if outcome.crashed:
            if len(self._crashes) >= MAX_REMEMBERED_CRASHES:
                self._crashes.clear()
            self._crashes[hash(request)] = outcome
        return outcome

    @functools.cached_property
    def passes(self) -> dict[str, str]:
        """Each pass's name and summary."""
        listing = _PASS.findall(self._pass_listing().partition("Passes:")[2])
        depth = listing[0][0] if listing else ""
        return {name: summary.strip() for indent, name, summary in listing if indent == depth}

    def command(self, file: str, passes: Iterable[Pass]) -> str:
        """A shell command that runs these passes on a file."""
        return shlex.join([self.program, file, f"--pass-pipeline={pipeline_text(passes)}"])

    def warm(self, dumps: LlvmDumps = "none") -> None:  # noqa: B027 - optional
        """Start loading the compiler, without waiting for it."""

    @abstractmethod
    def expand(self, pipeline: str, token: CancelToken) -> str | None:
        """The pipeline with each registered pipeline replaced by its passes."""

    @abstractmethod
    def _run(
        self, request: CompileRequest, payload: bytes, deadline: float, token: CancelToken
    ) -> Exit: ...

    @abstractmethod
    def _pass_listing(self) -> str: ...


def _encoded(text: str) -> bytes:
    """Encoding a huge text at once holds the GIL, and joining bytes does not."""
    size = 1 << 18
    parts = (text[at : at + size] for at in range(0, len(text), size))
    return b"".join([part.encode(errors="replace") for part in parts])


class Embedded(Toolchain):
    """flydsl's build of upstream MLIR, in workers."""

    program = "mlir-opt"
    is_embedded = True

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        command = [*python_command("ldsx.toolchain.embedded_main", site=False), str(folder)]
        self._pools = {dumps: Pool([*command, *options]) for dumps, options in LLVM_DUMPS.items()}

    @functools.cached_property
    def name(self) -> str:
        library = next(self._folder.glob("_mlir/_mlir_libs/libFlyPythonCAPI.so.*"), None)
        return f"embedded MLIR {library.name.partition('.so.')[2] if library else ''} (flydsl)"

    def warm(self, dumps: LlvmDumps = "none") -> None:
        self._pools[dumps].warm()

    def expand(self, pipeline: str, token: CancelToken) -> str | None:
        done = self._pools["none"].ask({"do": "expand", "pipeline": pipeline}, b"", 10, token)
        return None if done.status else done.output.decode()

    def _run(
        self, request: CompileRequest, payload: bytes, deadline: float, token: CancelToken
    ) -> Exit:
        header = {
            "do": "run",
            "pipeline": request.pipeline,
            "form": request.form,
            "unregistered": request.unregistered,
            "verify": request.verify,
        }
        return self._pools[request.dumps].ask(header, payload, deadline, token)

    def _pass_listing(self) -> str:
        # LLVM buffers its stdout until exit, so this takes a process of its own.
        command = python_command("ldsx.toolchain.embedded_main", "list_passes", site=False)
        return run_program([*command, str(self._folder)], b"", 10, CancelToken()).output.decode()


class External(Toolchain):
    """A program with mlir-opt's command line, run once per request."""

    def __init__(self, program: str) -> None:
        super().__init__()
        self.program = program

    @functools.cached_property
    def name(self) -> str:
        return program_name(self.program)

    def expand(self, pipeline: str, token: CancelToken) -> str | None:
        done = self._ask(f"--pass-pipeline={pipeline}", "--dump-pass-pipeline", token=token)
        start = done.stderr.find("builtin.module(")
        return None if start < 0 else done.stderr[start : done.stderr.rindex(")") + 1]

    def _run(
        self, request: CompileRequest, payload: bytes, deadline: float, token: CancelToken
    ) -> Exit:
        command = [self.program, "--mlir-disable-threading", "--mlir-print-op-on-diagnostic=false"]
        command += [f"--pass-pipeline={request.pipeline}"] if request.pipeline else []
        command += ["--allow-unregistered-dialect"] if request.unregistered else []
        command += [] if request.verify else ["--verify-each=false"]
        command += ["--mlir-print-debuginfo"] if request.form in ("located", "generic") else []
        command += ["--mlir-print-op-generic"] if request.form == "generic" else []
        command += _LOG_PASSES if request.logs_passes else []
        command += [f"--{option}" for option in LLVM_DUMPS[request.dumps]]
        if isinstance(request.text, str):  # some builds act on a test's `expected-error` comments
            payload = payload.replace(b"// expected-", b"// expected_")
        return run_program(command, payload, deadline, token)

    def _pass_listing(self) -> str:
        return self._ask("--help").output.decode(errors="replace")

    def _ask(self, *flags: str, token: CancelToken | None = None) -> Exit:
        return run_program([self.program, *flags], b"", DEADLINE_SECONDS, token or CancelToken())


def program_name(program: str) -> str:
    """One of LLVM's programs, and its version, for people."""
    said = run_program([program, "--version"], b"", DEADLINE_SECONDS, CancelToken()).output
    version = re.search(r"LLVM version (\S+)", said.decode(errors="replace"))
    return Path(program).name + (f" (LLVM {version[1]})" if version else "")


def find_toolchain(opt: str | None = None) -> Toolchain:
    """The program that `opt` or LDSX_OPT names, else the embedded compiler.

    Toolchains are shared, so their workers stay warm. Raises LdsxError if there is none.
    """
    opt = named_program(opt)
    if not opt:
        if embedded := embedded_toolchain():
            return embedded
        raise LdsxError(
            "lowering needs an MLIR compiler, and the embedded one (flydsl, Linux x86-64 only) is "
            "not installed: install mlir-opt (`brew install llvm`, `apt install mlir-22-tools` or "
            f"`conda install -c conda-forge mlir`) and name it with {setting('opt')} or LDSX_OPT"
        )
    # The iree-opt that pip puts on PATH is a slow Python wrapper around the same program.
    beside = Path(sys.executable).with_name("iree-opt")
    if opt in ("iree-opt", str(beside)) and shutil.which(opt) in (None, str(beside)):
        return iree_toolchain() or _external(opt)
    if not shutil.which(opt):
        raise LdsxError(f"cannot find the program '{opt}' that {setting('opt')} or LDSX_OPT names")
    return _external(opt)


def warm_up(opt: str | None, compiles: bool) -> None:
    """Start loading the embedded compiler, if it will be used, while the file is being read."""
    if not named_program(opt) and (embedded := embedded_toolchain()):
        embedded.warm()
        if compiles:
            embedded.warm("layout")


def named_program(opt: str | None) -> str | None:
    return opt or os.environ.get("LDSX_OPT") or None


@functools.cache
def embedded_toolchain() -> Embedded | None:
    folder = package_folder("flydsl")
    return Embedded(folder) if folder else None


def iree_toolchain() -> External | None:
    """The iree-opt that comes with the linker."""
    folder = iree_folder()
    return _external(str(folder / "iree-opt")) if folder else None


def iree_folder() -> Path | None:
    return package_folder("iree", "compiler/_mlir_libs")


def package_folder(package: str, inside: str = "") -> Path | None:
    """Where an installed package is, without importing it."""
    spec = importlib.util.find_spec(package)
    folders = (Path(root, inside) for root in (spec and spec.submodule_search_locations) or ())
    return next((folder for folder in folders if folder.is_dir()), None)


def python_command(module: str, function: str = "main", *, site: bool = True) -> list[str]:
    """Runs one of our modules in a child Python, which imports nothing from the current folder."""
    root = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.append({root!r}); from {module} import {function}; {function}()"
    return [sys.executable, *(["-P"] if site else ["-I", "-S"]), "-c", start]


_external = functools.cache(External)


def share_for(dumps: LlvmDumps) -> float:
    """How many times the usual deadline a compile gets."""
    return _PRINTING_EVERY_PASS if dumps == "passes" else 1


def deadline_for(size: int, share: float = 1) -> float:
    """The seconds that one run on so many bytes may take. LDSX_COMPILE_TIMEOUT overrides it."""
    given = os.environ.get("LDSX_COMPILE_TIMEOUT", "")
    if not given:
        return round(share * (DEADLINE_SECONDS + SECONDS_PER_MEGABYTE * size / 1e6))
    if not (re.fullmatch(r"\d{1,6}(?:\.\d+)?", given) and float(given)):
        raise LdsxError(f"LDSX_COMPILE_TIMEOUT is '{given}', not a positive number of seconds")
    return float(given)
