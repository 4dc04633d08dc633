"""IREE's kernels, which only IREE's own tools can read and finish."""

from __future__ import annotations

import re
import shlex
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ldsx.compiler.backend import Assembled, Backend, llvm_dumps
from ldsx.compiler.cut import ancestors
from ldsx.compiler.diagnostics import Diagnostic, Outcome, judge
from ldsx.compiler.listing import Edit
from ldsx.compiler.pipeline import Pass
from ldsx.compiler.repairs import MARK_KERNEL, SET_BLOCK_SIZE, Repair, enclosed, unwrapped
from ldsx.compiler.toolchain import LLVM_DUMP_OPTIONS, deadline_for
from ldsx.compiler.worker import Job, run_program
from ldsx.errors import LdsxError
from ldsx.lds.kernels import Kernel
from ldsx.syntax import brackets

_VARIANT = ("hal.executable", "hal.executable.variant")
_MODULE = (*_VARIANT, "builtin.module")
_FUNCTION = (*_MODULE, "func.func")
_TILED = (
    Pass("iree-codegen-reconcile-translation-info", anchors=_MODULE),
    Pass("iree-codegen-convert-hal-descriptor-type-to-gpu-address-space", anchors=_MODULE),
    *(
        Pass(name, anchors=_FUNCTION)
        for name in (
            "iree-codegen-remove-index-hints",
            "iree-codegen-memrefcopy-to-linalg",
            "convert-linalg-to-loops",
            "iree-llvmgpu-vector-lowering",
            "iree-codegen-flatten-swizzle-hint-allocs",
            "iree-codegen-reinsert-swizzle-hints",
            "iree-codegen-fold-memref-alias-ops",
            "iree-codegen-resolve-swizzle-hints",
            "iree-codegen-expand-gpu-ops",
            "canonicalize",
        )
    ),
)
_TO_LLVM = (
    *(
        Pass(name, anchors=_FUNCTION)
        for name in (
            "iree-codegen-fold-memref-alias-ops",
            "expand-strided-metadata",
            "iree-codegen-expand-strided-metadata",
            "iree-affine-expand-index-ops",
            "iree-lower-affine",
            "convert-scf-to-cf",
        )
    ),
    Pass("iree-convert-to-rocdl", anchors=_MODULE),
)


def iree_actions(kernel: Kernel) -> list[Pass | Repair]:
    """IREE's own passes from the kernel's level to the LLVM dialect."""
    if not kernel.target.is_amd:
        raise LdsxError("ldsx lowers IREE's kernels for AMD chips only")
    actions: list[Pass | Repair] = []
    if not any(module.op and module.op.name in _VARIANT for module in ancestors(kernel.module)):
        actions.append(WRAP_IN_EXECUTABLE)
    elif kernel.stated_chip != kernel.target.name:
        raise LdsxError(
            f"IREE generated this executable for {kernel.stated_chip}: "
            f"compile it again with --iree-rocm-target={kernel.target.name}"
        )
    if kernel.op.name != "llvm.func":
        actions += [*(_TILED if "translation_info" in kernel.op.body else ()), *_TO_LLVM]
        actions.append(MARK_KERNEL)
    if kernel.op.name != "llvm.func" or kernel.block != kernel.stated_block:
        actions.append(SET_BLOCK_SIZE)
    return actions


def _wrap(kernel: Kernel) -> Iterator[Edit]:
    target = kernel.target
    x, y, z = kernel.block
    bindings = [op for op in kernel.body.ops if op.name.startswith("hal.interface.")]
    layouts = filter(None, (brackets.group_after(op.body, "layout") for op in bindings))
    generic = filter(None, (op.attribute("layout") for op in bindings))
    layout = next(layouts, None) or next(generic, "<bindings = []>")
    layout = re.sub("^<", "#hal.pipeline.layout<", kernel.body.aliases.expand(layout))
    # The passes that remain read only the chip and wave size; the other fields are required.
    opening = f"""hal.executable public @executable {{
hal.executable.variant public @variant target(<"rocm", "rocm-hsaco-fb", {{abi = "hip", \
iree_codegen.target_info = #iree_gpu.target<arch = "{target.name}", features = "", wgp = <\
compute = fp32, storage = b32, subgroup = shuffle|arithmetic, \
subgroup_size_choices = [{target.wave}], max_workgroup_sizes = [1024, 1024, 1024], \
max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = {target.limit}, \
max_workgroup_counts = [2147483647, 2147483647, 2147483647]>>}}>) {{
hal.executable.export public @"{kernel.name}" ordinal(0) \
layout({layout}) \
<workgroup_size = [{x} : index, {y} : index, {z} : index], subgroup_size = {target.wave}>
builtin.module {{"""
    for module in ancestors(kernel.module):
        yield from unwrapped(kernel, module.op) if module.op else ()
    yield from enclosed(kernel, opening, "}\n}\n}")


WRAP_IN_EXECUTABLE = Repair(
    "ldsx-wrap-in-executable", "Puts the function where IREE's passes expect it", _wrap, False
)


class IreeBackend(Backend):
    """iree-compile, from `executable-targets` on."""

    def __init__(self, program: Path, symbol: str) -> None:
        self._program = program
        self._symbol = symbol

    def assemble(self, text: str, job: Job, *, lines: bool = False) -> Assembled:
        flags = [f"--{option}" for option in LLVM_DUMP_OPTIONS[:2]]
        outcome, isa = self._compile(
            text, [*flags, *["--iree-rocm-emit-debug-info"] * lines], ".rocmasm", job
        )
        return Assembled(outcome, isa.decode(errors="replace"), *llvm_dumps(outcome, self._symbol))

    def link(self, text: str, job: Job) -> tuple[Outcome, bytes]:
        return self._compile(text, [], ".hsaco", job)

    def command(self, file: str) -> str | None:
        return shlex.join(self._command(file, Path()))

    def _command(self, file: str, folder: Path) -> list[str]:
        return [
            *(str(self._program), file, "--compile-from=executable-targets", "--compile-to=hal"),
            f"--iree-hal-dump-executable-intermediates-to={folder}",
            f"--iree-hal-dump-executable-binaries-to={folder}",
            *("-o", str(folder / "module.mlir")),
        ]

    def _compile(self, text: str, flags: list[str], suffix: str, job: Job) -> tuple[Outcome, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            command = [*self._command("-", Path(folder)), "--mlir-disable-threading", *flags]
            deadline, start = deadline_for(len(text)), time.perf_counter()
            # With its host code cut away, a private executable would be removed as unused.
            public = text.replace("hal.executable private ", "hal.executable public  ")
            done = run_program(command, public.encode(), deadline, job)
            made = b"".join(
                file.read_bytes() for file in sorted(Path(folder).glob(f"*{suffix}"))[:1]
            )
        outcome = judge(done, deadline, time.perf_counter() - start)
        if not (made or outcome.errors):
            outcome = replace(outcome, errors=(Diagnostic("error", "iree-compile made no code"),))
        return outcome, made
