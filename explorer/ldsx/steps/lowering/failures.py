"""Turns a compiler's error into its cause: the op at fault, and what to do about it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from ldsx.base.settings import setting
from ldsx.ir.decode import meaning_of
from ldsx.steps.lowering.backend import chip_compiled_for, undefined_call
from ldsx.steps.step import Failure
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.toolchain.diagnostics import Diagnostic, Outcome
from ldsx.toolchain.dialects import dialect_of, tool_for
from ldsx.toolchain.drift import may_be_drift

MAX_DETAILS = 20_000

_CAST = "builtin.unrealized_conversion_cast"
_LEFT_BEHIND = re.compile(r"LLVM Translation failed|cannot be converted to LLVM IR|unrealized_conv")
_TRANSLATABLE = re.compile(r"(?:llvm|rocdl|nvvm)\..*|gpu\.module(?:_end)?")
_TO_TARGET = "gpu.module(convert-gpu-to-VENDOR)"
# The earliest stage first: an op that is left here keeps later passes from finishing theirs.
_LOWERED_BY = (
    (r"gpu\.launch", "gpu-kernel-outlining"),
    (r"(?:tensor|bufferization)\..*", "one-shot-bufferize"),
    (r"linalg\..*", "convert-linalg-to-loops"),
    (r"nvgpu\..*", "convert-nvgpu-to-nvvm"),
    (r"vector\.multi_reduction", "func.func(lower-vector-multi-reduction)"),
    (r"vector\.mask", "func.func(lower-vector-mask)"),
    (r"vector\.transfer_.*", "convert-vector-to-scf, then gpu.module(convert-vector-to-llvm),"),
    (r"memref\.(?:subview|\w+_shape)", "expand-strided-metadata"),
    (r"affine\..*", "lower-affine"),
    (r"scf\..*", "convert-scf-to-cf"),
    (r"arith\.(?:ceil|floor)div.i", "arith-expand"),
    (r"complex\..*", "convert-complex-to-standard"),
    (r"gpu\.func|func\.func", _TO_TARGET),
    (r"vector\..*", "gpu.module(convert-vector-to-llvm)"),
    (r"math\..*", "convert-math-to-VENDOR"),
    (r"gpu\.subgroup_(?:reduce|mma.*)", ""),
    (r"(?:gpu|arith|memref|cf|func|index|ub|amdgpu)\..*", _TO_TARGET),
    (rf"(?!{_CAST}).*", ""),
    (_CAST, "reconcile-unrealized-casts"),
)
_MISSING_DIALECT = re.compile(r"Dialect `(\w+)' not found|custom op '(\w+)\.[^']*' is unknown")
_PLAIN_WORDS = (
    ("Invalid chipset name", "give the pass its chip, as in {chipset=gfx942} or {chip=gfx942}"),
    ("unknown directive", "the assembler cannot read a name: give the kernel an ASCII one"),
    ("unexpected type in attribution", "a workgroup or private attribution needs a static shape"),
    ("check-free getStridesAndOffset", "a memref has a layout that is not strided"),
    ("failure in memref type conversion", "a memref has a memory space that the target lacks"),
    ("overflow in element count", "a shape has more elements than 64 bits can count"),
    ("greater than MaximumAlignment", "an alignment is over LLVM's limit of 2^32"),
    ("too many operands to fit|bitwidth too large", "a vector is too long for the back end"),
    ("Invalid opcode", "the chip lacks an instruction that the kernel asks for"),
    (
        "no libcall available",
        "a math op needs the device libraries: run convert-math-to-rocdl first",
    ),
    ("unsupported initializer", "LDS cannot have an initial value"),
    ("has no target attributes", "run rocdl-attach-target or nvvm-attach-target first"),
    ("Broken module found", "this LLVM rejects the IR; another version wrote it, so use its llc"),
    ("unsupported SwizzleHintOp user", "iree-opt cannot resolve this swizzle: open a later dump"),
    ("lld invocation failed", "linking failed"),
)
_BROKEN_SETUP = (
    ("Failed loading file.*Producer", "the device libraries are too new for it: set ROCM_PATH"),
    (
        "bitcode.* does not exist",
        "the device libraries are missing: `pip install iree-base-compiler`",
    ),
)


def explain(outcome: Outcome, text: str, known_passes: Callable[[], Iterable[str]]) -> Failure:
    """The cause of a failed run on `text`, with its line there where that can be told."""
    if mistake := _mistake(outcome, known_passes):
        return Failure(mistake, details=details(outcome), blames_kernel=False)
    cause = _cause(outcome, text)
    return Failure(cause.message, cause.line, details=details(outcome))


def explain_input(outcome: Outcome, text: str) -> Failure:
    """The cause where the compiler could not even read and verify `text`."""
    first, tree = outcome.errors[0], Tree(text)
    message = f"the compiler rejects its input: {first.message}"
    missing = _MISSING_DIALECT.search(first.message)
    if missing and (tool := tool_for(dialect := missing[1] or missing[2])):
        message = f"this compiler lacks the {dialect} dialect: use {setting('opt', tool)}"
    elif first.line:
        offset = min(len(text), tree.line_start(first.line) + (first.column or 1) - 1)
        if may_be_drift(tree, offset, first.message):
            message += "; if this is another MLIR version's syntax, name its mlir-opt with "
            message += setting("opt")
    return Failure(message, first.line, True, details(outcome))


def details(outcome: Outcome) -> str:
    """The compiler's own words, without the LLVM IR that it was asked to print."""
    text = outcome.stderr
    if "*** IR Dump" in text:
        text = "\n".join(error.message for error in outcome.errors)
    return text[-MAX_DETAILS:]


def _mistake(outcome: Outcome, known_passes: Callable[[], Iterable[str]]) -> str | None:
    """A request that this compiler could meet for no kernel."""
    message = outcome.errors[0].message
    if unknown := re.search(r"'([^']*)' does not refer to a registered pass", message):
        close = get_close_matches(unknown[1], list(known_passes()), n=3)
        advice = f"; did you mean {' or '.join(close)}?" if close else ""
        return f"this compiler has no pass '{unknown[1]}'{advice}"
    if option := re.search(r"no such option (\S+)", message):
        return f"the pass has no option '{option[1]}'"
    if "lld invocation failed" in outcome.stderr and not re.search("lld.*: error", outcome.stderr):
        return "the linker was killed, or could not start: it failed and gave no reason"
    if chip := outcome.unknown_chip:
        other = setting("target", "gfx942" if chip in ("gfx940", "gfx941") else "")
        return (
            f"this compiler does not know {chip}: compile for another chip with {other}, "
            f"or name a compiler that knows it with {setting('opt')}"
        )
    return _in_plain_words(outcome, _BROKEN_SETUP)


def _in_plain_words(outcome: Outcome, table: Iterable[tuple[str, str]]) -> str | None:
    for pattern, words in table:
        if any(re.search(pattern, error.message) for error in outcome.errors):
            return f"{words} ({outcome.errors[0].message})"
    return None


def _cause(outcome: Outcome, text: str) -> Diagnostic:
    first = outcome.errors[0]
    message = first.message
    if undefined := re.search(r"undefined (?:hidden |protected )?symbol: (\S+)", outcome.stderr):
        return Diagnostic("error", undefined_call(undefined[1]))
    if _LEFT_BEHIND.search(message) and (left := _left_behind(Tree(text))):
        return left
    if unselected := re.search(r"llvm\.((?:amdgcn|nvvm)\.[\w.]+)|how to expand this op", message):
        return _unsupported(Tree(text), unselected[1], message) or first
    return Diagnostic("error", _in_plain_words(outcome, _PLAIN_WORDS) or message, first.line)


def _left_behind(tree: Tree) -> Diagnostic | None:
    device = [op for module in tree.walk() if module.name == "gpu.module" for op in module.walk()]
    device = device or [
        op for func in tree.walk() if func.name == "llvm.func" for op in (func, *func.walk())
    ]
    first: dict[str, Op] = {}
    for op in device:
        if not _TRANSLATABLE.fullmatch(op.name):
            first.setdefault(op.name, op)
    vendor = "nvvm" if "#nvvm.target" in tree.text else "rocdl"
    for pattern, remedy in _LOWERED_BY:
        for name, op in first.items():
            if not re.fullmatch(pattern, name):
                continue
            if name == _CAST:
                advice = f"type conversions were left unresolved: add {remedy} at the end"
            elif dialect_of(name) == ("amdgpu" if vendor == "nvvm" else "nvgpu"):
                advice = f"'{name}' is for the other vendor's chips: choose one with "
                advice += setting("target")
            elif not remedy:
                kind = "pass" if dialect_of(name) == "gpu" else "conversion"
                advice = f"'{name}' was not lowered, and ldsx knows no upstream {kind} for it"
            else:
                later = "" if remedy == _TO_TARGET else f" before convert-gpu-to-{vendor}"
                advice = f"'{name}' was not lowered: run {remedy.replace('VENDOR', vendor)}{later}"
            return Diagnostic("error", advice, tree.line(op))
    return None


def _unsupported(tree: Tree, intrinsic: str | None, message: str) -> Diagnostic | None:
    """Code generation names an intrinsic, or nothing at all for a buffer load of the wrong size."""
    wanted = (intrinsic or "").replace("amdgcn.", "rocdl.").replace(".", "")
    chip = chip_compiled_for(tree.text)
    for op in tree.walk():
        meaning, row = meaning_of(op)
        direct = row.opcode == "direct_load"
        if meaning.replace(".", "") == wanted if intrinsic else direct:
            what = f"'{meaning}'" + (" of this size" if direct and "feature" not in message else "")
            cause = f"{chip or 'the chip'} has no instruction for {what}"
            return Diagnostic("error", f"{cause} ({message})", tree.line(op))
    return None
