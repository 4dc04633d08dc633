"""IREE's kernels, which only IREE's own tools can read and finish."""

from __future__ import annotations

import re
import shlex
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.edits import Edit
from ldsx.base.errors import LdsxError
from ldsx.kernels.kernel import Kernel
from ldsx.steps.lowering.backend import Assembled, Backend, llvm_dumps
from ldsx.steps.lowering.repairs import (
    MARK_KERNEL,
    SET_BLOCK_SIZE,
    Repair,
    enclosed,
    returns_values,
    unwrapped,
)
from ldsx.syntax import brackets
from ldsx.syntax.tree import Tree
from ldsx.toolchain.compilers import LLVM_DUMPS, LlvmDumps, deadline_for, share_for
from ldsx.toolchain.cut import ancestors, ops_around
from ldsx.toolchain.diagnostics import Diagnostic, Outcome, judge
from ldsx.toolchain.pipeline import Pass, parse_pipeline
from ldsx.toolchain.traced_text import edited, without_locations
from ldsx.toolchain.workers import run_program

_VARIANT = ("hal.executable", "hal.executable.variant")
_MODULE = (*_VARIANT, "builtin.module")
_FUNCTION = (*_MODULE, "func.func")
# IREE's own order, without the passes that only tidy up.
_FROM_TILES = """
    iree-codegen-remove-index-hints /iree-codegen-reconcile-translation-info
    /iree-codegen-resolve-workgroup-count-hints
    /iree-codegen-convert-hal-descriptor-type-to-gpu-address-space
    iree-linalg-ext-to-loops iree-codegen-memrefcopy-to-linalg convert-linalg-to-loops canonicalize
    iree-codegen-pad-dynamic-alloc iree-codegen-hoist-statically-bound-allocations
    iree-codegen-expand-gpu-ops gpu-eliminate-barriers iree-llvmgpu-vector-lowering
    iree-llvmgpu-vector-flattening iree-llvmgpu-legalize-nd-vectors
    iree-llvmgpu-vector-multi-reduction-lowering canonicalize cse
    iree-codegen-reinsert-swizzle-hints iree-codegen-fold-memref-alias-ops
    iree-codegen-propagate-constant-offsets cse iree-codegen-resolve-swizzle-hints canonicalize cse
    iree-codegen-expand-strided-metadata iree-affine-expand-index-ops iree-lower-affine cse
    iree-llvmgpu-1d-vector-canonicalizations
"""
_FROM_MEMREFS = """
    iree-codegen-math-transform convert-scf-to-cf canonicalize cse
    iree-codegen-hoist-statically-bound-allocations iree-codegen-fold-memref-alias-ops
    iree-codegen-expand-strided-metadata{allow-subview-expansion=true}
    iree-amdgpu-emulate-narrow-type iree-affine-expand-index-ops iree-lower-affine
    iree-convert-unsupported-float-arith iree-llvmgpu-group-global-loads
    /iree-util-drop-compiler-hints{keep-assume-int=true} /iree-convert-to-rocdl
"""
_STILL_TILED = re.compile(r"iree_codegen\.|vector\.transfer_|linalg\.|scf\.forall")


def _passes(words: str) -> Iterator[Pass]:
    """A leading `/` marks a pass that runs on the module, not on the function."""
    for word in words.split():
        anchors = _MODULE if word[0] == "/" else _FUNCTION
        yield replace(parse_pipeline(word.lstrip("/"))[0], anchors=anchors)


def iree_actions(kernel: Kernel) -> list[Pass | Repair]:
    """IREE's own passes from the kernel's level to the LLVM dialect."""
    if not kernel.target.is_amd:
        raise LdsxError("ldsx lowers IREE's kernels for AMD chips only")
    lowered = kernel.op.name == "llvm.func"
    if not lowered and (kernel.parameters or returns_values(kernel)):
        raise LdsxError(
            f"IREE lowers only dispatch functions, and @{kernel.name} has arguments or results: "
            "open a dump from after iree-hal-materialize-interfaces"
        )
    actions: list[Pass | Repair] = []
    in_variant = any(name in _VARIANT for name in ops_around(kernel))
    if in_variant and kernel.stated_chip not in (None, kernel.target.name):
        raise LdsxError(
            f"IREE generated this executable for {kernel.stated_chip}: "
            f"compile it again with --iree-rocm-target={kernel.target.name}"
        )
    if not (in_variant and kernel.stated_chip):
        actions.append(WRAP_IN_EXECUTABLE)
    if not lowered:
        tiled = any(map(_STILL_TILED.match, kernel.body.names))
        tiled = tiled or bool(kernel.op.attribute("translation_info"))
        actions += [*_passes(_FROM_TILES if tiled else ""), *_passes(_FROM_MEMREFS), MARK_KERNEL]
    if not lowered or kernel.block != kernel.stated_block:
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
        exports = (op for op in module.ops if op.name.endswith(".export"))
        yield from (Edit(*kernel.tree.extent(op)) for op in exports)
    yield from enclosed(kernel, opening, "}\n}\n}")


WRAP_IN_EXECUTABLE = Repair(
    "ldsx-wrap-in-executable", "Puts the function where IREE's passes expect it", _wrap, False
)


def _with_debug_scopes(text: str) -> str:
    """What ensure-debug-info-scope-on-llvm-func does, which IREE's build leaves out."""
    tree, file = Tree(text), '#llvm.di_file<"-" in "">'
    unit = (
        f"#llvm.di_compile_unit<id = distinct[9000]<>, sourceLanguage = DW_LANG_C, file = {file}, "
        "isOptimized = true, emissionKind = LineTablesOnly>"
    )
    edits = []
    for number, op in enumerate(op for op in tree.walk() if op.name == "llvm.func" and op.regions):
        scope = (
            f"#llvm.di_subprogram<id = distinct[{9001 + number}]<>, compileUnit = {unit}, "
            f'name = "f", file = {file}, subprogramFlags = Definition, '
            "type = #llvm.di_subroutine_type<callingConvention = DW_CC_normal>>"
        )
        end = tree.extent(op)[1]
        edits.append(Edit(end, end, f' loc(fused<{scope}>["<stdin>":{tree.line(op)}:1])'))
    return edited(text, edits).text


class IreeBackend(Backend):
    """iree-compile, from `executable-targets` on."""

    def __init__(self, program: Path, symbol: str) -> None:
        self._program = program
        self._symbol = symbol

    def assemble(
        self, text: str, token: CancelToken, *, lines: bool = False, dumps: LlvmDumps = "layout"
    ) -> Assembled:
        flags = [f"--{option}" for option in LLVM_DUMPS[dumps]]
        flags += ["--iree-rocm-emit-debug-info"] * lines
        text = without_locations(text)
        text = _with_debug_scopes(text) if lines else text
        outcome, isa = self._compile(text, flags, ".rocmasm", token, share_for(dumps))
        return Assembled(outcome, isa.decode(errors="replace"), *llvm_dumps(outcome, self._symbol))

    def link(self, text: str, token: CancelToken) -> tuple[Outcome, bytes]:
        return self._compile(text, [], ".hsaco", token)

    def command(self, file: str, text: str) -> str:
        return shlex.join(self._command(file, Path()))

    def _command(self, file: str, folder: Path) -> list[str]:
        return [
            *(str(self._program), file, "--compile-from=executable-targets", "--compile-to=hal"),
            f"--iree-hal-dump-executable-intermediates-to={folder}",
            f"--iree-hal-dump-executable-binaries-to={folder}",
            *("-o", str(folder / "module.mlir")),
        ]

    def _compile(
        self, text: str, flags: list[str], suffix: str, token: CancelToken, share: float = 1
    ) -> tuple[Outcome, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            command = [*self._command("-", Path(folder)), "--mlir-disable-threading", *flags]
            deadline, start = deadline_for(len(text), share), time.perf_counter()
            # With its host code cut away, a private executable would be removed as unused.
            public = text.replace("hal.executable private ", "hal.executable public  ")
            done = run_program(command, public.encode(), deadline, token)
            made = b"".join(
                file.read_bytes() for file in sorted(Path(folder).glob(f"*{suffix}"))[:1]
            )
        outcome = judge(done, deadline, time.perf_counter() - start)
        if not (made or outcome.errors):
            outcome = replace(outcome, errors=(Diagnostic("error", "iree-compile made no code"),))
        return outcome, made
