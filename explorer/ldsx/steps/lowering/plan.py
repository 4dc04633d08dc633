"""Chooses the toolchain, the passes and the back end from a kernel's target and ops."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.hardware.targets import Target
from ldsx.ir.decoders.mlir import without_names
from ldsx.ir.payloads import Conversion, Parallel
from ldsx.kernels.kernel import Kernel
from ldsx.steps.lowering import repairs
from ldsx.steps.lowering.backend import (
    BINARY_PASS,
    Backend,
    LlvmIrBackend,
    MlirBackend,
    with_toolkit,
)
from ldsx.steps.lowering.iree import WRAP_IN_EXECUTABLE, IreeBackend, iree_actions
from ldsx.steps.lowering.object_version import ObjectVersion
from ldsx.steps.lowering.recording import Recorded, holds_passes, recorded
from ldsx.steps.lowering.repairs import Repair
from ldsx.syntax.ops import integers_in
from ldsx.syntax.tree import Tree
from ldsx.syntax.types import Scalar, Vector
from ldsx.toolchain import dialects
from ldsx.toolchain.compilers import Toolchain, find_toolchain, iree_toolchain, named_program
from ldsx.toolchain.cut import ops_around
from ldsx.toolchain.pipeline import Pass, parse_pipeline, pipeline_text
from ldsx.toolchain.respelling import respellings

Action = Pass | Repair | Recorded

REPAIRS = repairs.REPAIRS | {WRAP_IN_EXECUTABLE.name: WRAP_IN_EXECUTABLE}

_DEVICE = ("gpu.module",)
_LOWERED = re.compile(r"(?:llvm|rocdl|nvvm)\..*")
_FLY_PASSES = (
    *("fly-rewrite-func-signature", "fly-canonicalize", "fly-rocdl-expand-ops"),
    *("fly-layout-lowering", "fly-int-swizzle-simplify", "canonicalize"),
    *("fly-convert-atom-call-to-ssa-form", "fly-promote-regmem-to-vectorssa"),
    *("convert-fly-to-rocdl", "canonicalize"),
)
_FLANG_PASSES = ("cuf-transform-device-func", "cuf-compute-shared-memory", "cuf-convert")
_VIEWS = r"memref\.(?:subview|\w+_shape|extract_strided_metadata)"
_TRANSFERS = r"vector\.transfer_.*|fly\..*"
_LOOPS = r"linalg\..*"

# In order: the ops that call for a pass (themselves, or by what they become), its vendor, the pass.
_CONVERSIONS = (
    (_LOOPS, "", "convert-linalg-to-loops"),
    (r"complex\..*", "", "convert-complex-to-standard"),
    (r"amdgpu\.raw_buffer_atomic.*", "amd", "amdgpu-emulate-atomics{chipset=CHIP}"),
    (r"8-bit float", "amd", "convert-arith-to-amdgpu{chipset=CHIP}"),
    (r"nvgpu\..*", "nvidia", "convert-nvgpu-to-nvvm"),
    (_TRANSFERS, "", "convert-vector-to-scf{full-unroll=true}"),
    (rf"{_VIEWS}|{_LOOPS}", "", "expand-strided-metadata"),
    (rf"affine\..*|{_VIEWS}|{_TRANSFERS}|{_LOOPS}", "", "lower-affine"),
    (r"arith\.(?:ceil|floor)div.i|affine\.\w*linearize_index", "", "arith-expand"),
    (rf"(?:scf|affine)\..*|{_TRANSFERS}|{_LOOPS}", "", "convert-scf-to-cf"),
    (r"(?:math|complex|fly)\..*", "amd", "convert-math-to-rocdl{chipset=CHIP}"),
    (r"(?:vector|fly)\..*", "", "gpu.module(convert-vector-to-llvm)"),
)


@record()
class Plan:
    actions: tuple[Action, ...]
    backend: Backend | None = None
    backend_input: int = 0
    """The step whose text the back end compiles."""

    @property
    def bare_pointers(self) -> bool:
        """A memref argument is one pointer, not a descriptor."""
        passes = (action for action in self.actions if isinstance(action, Pass))
        settings = (one.settings for one in passes if one.name.startswith("convert-gpu-to-"))
        return any(s.get("use-bare-ptr-memref-call-conv") in ("", "true", "1") for s in settings)

    def as_text(self) -> str:
        """A pipeline that gives these steps again."""
        named = (
            a.whole if isinstance(a, Recorded) else a
            for a in self.actions
            if not isinstance(a, Recorded) or a.is_last
        )
        words = [action.name if isinstance(action, Repair) else str(action) for action in named]
        is_implied = self.backend and self.backend_input == len(self.actions)
        if (
            is_implied
            and not isinstance(self.backend, IreeBackend)
            and (words or isinstance(self.backend, MlirBackend))
        ):
            words.append(f"{BINARY_PASS}{{format=isa}}")
        return ",".join(words)


def choose_toolchain(opt: str | None, kernel: Kernel | None) -> Toolchain:
    """The one that the user names, else IREE's for IREE's kernels, else the embedded one."""
    if not named_program(opt) and kernel and _is_iree(kernel) and (iree := iree_toolchain()):
        return iree
    return find_toolchain(opt)


def written_plan(
    passes: Sequence[Pass],
    toolchain: Toolchain,
    kernel: Kernel | None,
    text: str,
    version: ObjectVersion,
) -> Plan:
    """The user's own passes. They end in ISA if they serialise a gpu.module."""
    named = any(one.name == repairs.RESPELL.name for one in passes)
    actions = [] if named else _respelling(toolchain, kernel, text)
    for one in passes:
        if one.name in REPAIRS:
            actions.append(REPAIRS[one.name])
            continue
        expanded = one.name.endswith("-pipeline") and toolchain.expand(
            pipeline_text([one]), CancelToken()
        )
        singles = parse_pipeline(expanded) if expanded else [one]
        if any(map(holds_passes, singles)):
            actions += recorded(one, actions, text, toolchain)
        else:
            actions += [with_toolkit(single, toolchain) for single in singles]
    for index, action in enumerate(actions):
        if isinstance(action, Pass) and action.name == BINARY_PASS:
            backend = MlirBackend(toolchain, _symbol(kernel), version, action)
            return Plan(tuple(actions), backend, index)
    return Plan(tuple(actions))


def default_plan(kernel: Kernel, toolchain: Toolchain, text: str, version: ObjectVersion) -> Plan:
    """The steps for `text`, which holds the kernel.

    Raises LdsxError, saying what to do instead, where no pipeline can finish it.
    """
    target = kernel.target
    try:
        return _default_plan(kernel, target, toolchain, text, version)
    except LdsxError as error:
        raise LdsxError(f"{kernel.file}:{kernel.tree.line(kernel.op)}: {error}") from None


def _default_plan(
    kernel: Kernel, target: Target, toolchain: Toolchain, text: str, version: ObjectVersion
) -> Plan:
    if kernel.tree.language == "llvm":
        return Plan((), LlvmIrBackend(toolchain, kernel, _attach(target), version))
    bodies = kernel.bodies
    names = {name for body in bodies for name in (body.op.name, *body.names)}
    used = {dialects.dialect_of(name) for name in names}
    if used & dialects.FLANG:
        if _FLANG_PASSES[0] not in toolchain.passes:
            name = "fir-opt-22" if shutil.which("fir-opt-22") else "fir-opt"
            raise LdsxError(f"only flang's own tools read FIR: use {setting('opt', name)}")
        return Plan(tuple(map(Pass, _FLANG_PASSES)))
    if kernel.body.abstract and not used & dialects.FLYDSL:
        raise LdsxError(f"ldsx cannot lower this stage; {kernel.body.abstract}")
    if _is_iree(kernel):
        program = Path(shutil.which(toolchain.program) or "").with_name("iree-compile")
        if toolchain.is_embedded or not program.exists():
            raise LdsxError("only IREE lowers this kernel: `pip install iree-base-compiler`")
        own = iree_actions(kernel)
        return Plan(tuple(own), IreeBackend(program, kernel.name), len(own))
    _refuse_unfinished(kernel)
    casts = (each.payload_if(Conversion) for body in bodies for each in body.having("convert"))
    if not names.isdisjoint(("arith.extf", "arith.truncf")) and any(map(_has_8_bit_float, casts)):
        names.add("8-bit float")
    actions = [*_respelling(toolchain, kernel, text), *_preparation(kernel)]
    actions += map(Pass, _FLY_PASSES * bool(used & dialects.FLYDSL))
    actions += _conversions(kernel, names)
    if not toolchain.is_embedded and toolchain.passes:
        for one in actions:
            if isinstance(one, Pass) and one.name not in toolchain.passes:
                raise LdsxError(
                    f"the default pipeline needs {one.name}, which {toolchain.name} lacks: "
                    f"give its own passes with {setting('pipeline')}, or leave out {setting('opt')}"
                )
    return Plan(tuple(actions), MlirBackend(toolchain, _symbol(kernel), version), len(actions))


def _has_8_bit_float(cast: Conversion | None) -> bool:
    elements = (t.element if isinstance(t, Vector) else t for t in (cast[:2] if cast else ()))
    return any(isinstance(each, Scalar) and each.name.startswith("f8E") for each in elements)


def _is_iree(kernel: Kernel) -> bool:
    named = (dialects.dialect_of(name) for name in (*ops_around(kernel), *kernel.body.names))
    return any(map(dialects.is_iree, named))


def _symbol(kernel: Kernel | None) -> str | None:
    return (kernel.host.symbol if kernel.host else kernel.name) if kernel else None


def _respelling(toolchain: Toolchain, kernel: Kernel | None, text: str) -> list[Action]:
    if not (toolchain.is_embedded and kernel):
        return []
    tree = kernel.tree if text == kernel.tree.text else Tree(text)
    return [repairs.RESPELL] * any(respellings(tree, tree.walk(), tree.chunks[-1].aliases))


def _refuse_unfinished(kernel: Kernel) -> None:
    host = kernel.host or kernel.body
    if host.op.start == host.op.end:
        raise LdsxError("these ops are in no function: put them in a gpu.func to lower them")
    for instr in kernel.body.having("parallel"):
        # convert-scf-to-cf would have every thread run every iteration.
        if (loops := instr.payload_if(Parallel)) and loops.over != "nothing":
            raise LdsxError(
                f"the {instr.name} on line {kernel.tree.line(instr.op)} is still to be mapped to "
                f"threads: open a later stage, or give the passes with {setting('pipeline')}"
            )


def _preparation(kernel: Kernel) -> Iterable[Action]:
    """Gives a gpu.func in a gpu.module that has the one target, and the block size."""
    target, home = kernel.target, kernel.module.op
    around = ops_around(kernel)
    if around[-1:] == ["builtin.module"]:
        around.pop()
    if around != ([] if kernel.host else ["gpu.module"]):
        yield repairs.WRAP
    if kernel.host:
        yield Pass("gpu-launch-sink-index-computations")
        yield Pass("gpu-kernel-outlining")
    on_module = kernel.body.aliases.expand(home.body) if home and home.name == "gpu.module" else ""
    targets = len(re.findall(r"#\w+\.target\b", on_module))
    if targets != 1 or kernel.stated_chip != target.name:
        yield from [repairs.DROP_TARGET] * bool(targets)
        yield _attach(target)
    if not kernel.block_assumed and list(kernel.block) != _compiled_block(kernel):
        yield repairs.SET_BLOCK_SIZE
    if any(b.op.name.startswith("memref.alloc") and b.kind != "private" for b in kernel.buffers):
        yield repairs.ALLOCS_TO_GLOBALS


def _compiled_block(kernel: Kernel) -> list[int]:
    """The block that upstream's passes would compile for."""
    if kernel.host:
        return list(kernel.launches[0].block or ())
    keys = {"gpu.func": "known_block_size", "func.func": "gpu.known_block_size"}
    lowered = "rocdl.reqd_work_group_size" if kernel.target.is_amd else "nvvm.reqntid"
    return integers_in(kernel.op.attribute(keys.get(kernel.op.name, lowered)))


def _attach(target: Target) -> Pass:
    if not target.is_amd:
        return Pass("nvvm-attach-target", f"chip={target.name} features=+ptx{target.ptx}")
    wave = ""
    if target.native_wave == 32:
        wave = " wave64=false" if target.wave == 32 else " features=+wavefrontsize64"
    return Pass("rocdl-attach-target", f"chip={target.name}{wave}")


def _conversions(kernel: Kernel, names: set[str]) -> Iterable[Action]:
    target = kernel.target
    vendor = "amd" if target.is_amd else "nvidia"
    # Conversions know no generic targets. What they choose for the least member runs on all.
    chipset = target.members[0] if target.members else target.name
    for ops, needs, text in _CONVERSIONS:
        if needs in ("", vendor) and any(re.fullmatch(ops, name) for name in names):
            if text == "expand-strided-metadata" and "amdgpu.fat_raw_buffer_cast" in names:
                yield Pass("amdgpu-resolve-strided-metadata")
            yield from parse_pipeline(text.replace("CHIP", chipset))
    if not all(map(_LOWERED.fullmatch, names)):
        runtime = " runtime=HIP" * ("gpu.printf" in names)
        yield (
            Pass("convert-gpu-to-rocdl", f"chipset={chipset}{runtime}", _DEVICE)
            if target.is_amd
            else Pass("convert-gpu-to-nvvm", "", _DEVICE)
        )
        yield Pass("reconcile-unrealized-casts")
    if not target.is_amd and any(name.startswith(("nvvm.", "nvgpu.")) for name in names):
        yield Pass("convert-nvvm-to-llvm")
    if any(b.kind == "dynamic" and not b.external for b in kernel.buffers):
        yield repairs.EXTERNAL_DYNAMIC_LDS
    if _needs_mark(kernel):
        yield repairs.MARK_KERNEL


def _needs_mark(kernel: Kernel) -> bool:
    """A function that returns a value cannot be an entry point, and is compiled as it is."""
    head = without_names(kernel.op.body)
    if kernel.host or re.search(r"(?:rocdl|nvvm)\.kernel\b|_kernelcc\b", head):
        return False
    if kernel.op.name == "gpu.func" and re.search(r'(?<![\w$"])kernel\b', head):
        return False
    return not repairs.returns_values(kernel)
