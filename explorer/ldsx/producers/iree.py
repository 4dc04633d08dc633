"""IREE's dispatches on tensors, which have no buffers until IREE has lowered them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ldsx.base.options import Options
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.producers.builds import Build, Request, Spot
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.model import Line, Steps
from ldsx.toolchain.binaries.programs import complaint, run_tool
from ldsx.toolchain.compilers import deadline_for, iree_folder
from ldsx.toolchain.traced_text import without_locations
from ldsx.toolchain.workers import Exit

_PATIENCE = 4
_IN_EXECUTABLE = (
    "builtin.module(hal.executable(hal.executable.variant("
    "iree-hal-configure-target-executable-variants{target=rocm},"
    "iree-hal-translate-target-executable-variants{target=rocm})))"
)
_ALONE = (
    "builtin.module(iree-codegen-llvmgpu-configuration-pipeline,"
    "iree-codegen-llvmgpu-rocdl-lowering-pipeline{preserve-debug-info=true})"
)
_PHASES = {"stream.executable": "stream", "flow.executable": "flow", "flow.": "dispatch-creation"}
"""The phase of iree-compile that a whole program has come through, by what it holds."""
_PART_WAY = re.compile(
    r"\bscf\.forall\b|\bvector\.transfer_|hal\.interface\.workgroup\.id|inner_tiled"
)
_NAMES_A_FILE = re.compile(r"#hal\.executable\.object<|#hal\.device\.target<\"local")
_PLACE = re.compile(r'loc\("(?:<stdin>|-)":(\d+):\d+\)\s*$')


class Lowered(Build):
    """In the LLVM dialect, with the dispatch's own lines as its locations."""

    def __init__(self, own: Document, command: list[str], text: str, chip: str | None) -> None:
        """`chip` is the one that ldsx chose, if the text names none."""
        super().__init__(own.name, text, f"{own.name} (lowered by IREE)")
        self._own, self._command = own, command
        self.options = Options(chip)
        self.target_assumed = bool(chip and not own.kernels[0].options.target)
        assumed = f"the chip is {chip} where a kernel gives none ({setting('target')})"
        defaults = "dispatches on tensors are lowered by ldsx's IREE, with its default flags"
        self.notes = (defaults, *[assumed] * self.target_assumed)

    @cached_property
    def kernel_options(self) -> Mapping[str, Options]:
        return {each.name: each.options for each in self._own.kernels}

    @cached_property
    def ignored(self) -> Mapping[int, set[str]]:
        return self._own.directives.ignored

    def locate(self, spot: Spot) -> Spot | None:
        frames = (spot.origin, *spot.origin.callers) if spot.origin else ()
        for frame in (each for each in frames if each.file in ("<stdin>", "-")):
            return Spot(frame.line, max(frame.column, 1), None, self._own.origin_at(frame.line))
        return None

    def steps(self, kernel: str | None, pipeline: str | None, options: Options) -> Steps | None:
        if pipeline is not None:
            return None
        printing = "--mlir-print-ir-after-all", "--mlir-print-ir-after-change"
        done = _run([*self._command, *printing, "--mlir-print-local-scope"], self._own)
        return _Passes(done.stderr, self.file, options.over(self.options), kernel)


class _Passes(PassLog):
    """The log is not the opened file, so lines are tied to that by their locations."""

    def file_lines(self, index: int, line: int) -> list[int]:
        rows = self.step(index).text.split("\n")[line - 1 : line]
        return [int(found[1]) for found in map(_PLACE.search, rows) if found]

    def locate(self, file_line: int) -> Line | None:
        for step in self:
            for number, row in enumerate(step.text.split("\n"), 1):
                if (found := _PLACE.search(row)) and int(found[1]) == file_line:
                    return step.index, number
        return None


class Unlowered(Build):
    def __init__(self, request: Request, why: str) -> None:
        super().__init__(request.name, request.text)
        self.reasons = (why,)


def produce(request: Request) -> list[Build]:
    own = Document(request.text, request.name, request.options)
    kernel = next((each for each in own.kernels if each.abstract), None)
    if own.syntax_errors or not kernel or _PART_WAY.search(request.text):
        return []
    if not (folder := iree_folder()):
        return [Unlowered(request, "IREE is not installed (pip install iree-base-compiler)")]
    if _NAMES_A_FILE.search(request.text):
        return [Unlowered(request, "it names object files or a CPU, so ldsx does not compile it")]
    stated = re.search(r'\barch = "(\w+)"', request.text)
    chip = stated[1] if stated else kernel.target.name
    if stated and kernel.options.target not in (None, chip):
        again = f"compile it again with --iree-rocm-target={kernel.options.target}"
        return [Unlowered(request, f"IREE generated it for {chip}: {again}")]
    if not chip.startswith("gfx") or ("#hal.executable.target<" in own.text and not stated):
        return [Unlowered(request, "ldsx lowers IREE's dispatches for AMD chips only")]
    command = _command(folder, request.text, chip, has_device="#hal.device.target<" in own.text)
    done = _run(command, own)
    if done.status:
        line = re.search(r"(?m)^(?:<stdin>|-):(\d+):\d+: error", done.stderr)
        where = f" line {line[1]}" if line else " it"
        return [Unlowered(request, f"IREE cannot lower{where}: {complaint(done)}")]
    return [Lowered(own, command, done.output.decode(errors="replace"), None if stated else chip)]


def _command(folder: Path, text: str, chip: str, has_device: bool) -> list[str]:
    opt = str(folder / "iree-opt")
    if "hal.executable.variant" in text:
        return [opt, f"--pass-pipeline={_IN_EXECUTABLE}"]
    if "hal.interface." in text:
        return [opt, f"--pass-pipeline={_ALONE}", f"--iree-gpu-test-target={chip}"]
    phase = next((phase for sign, phase in _PHASES.items() if sign in text), "input")
    device = ["--iree-hal-target-device=hip"] * (not has_device) + [f"--iree-rocm-target={chip}"]
    phases = f"--compile-from={phase}", "--compile-to=executable-targets"
    return [str(folder / "iree-compile"), "-", *phases, *device]


def _run(command: list[str], own: Document) -> Exit:
    text = without_locations(own.text).encode(errors="replace")
    flags = "--mlir-print-debuginfo", "--mlir-disable-threading", "--iree-rocm-emit-debug-info"
    return run_tool([*command, *flags], text, deadline_for(len(text), _PATIENCE))
