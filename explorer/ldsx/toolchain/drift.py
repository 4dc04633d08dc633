"""Syntax that changed between MLIR versions: respelt for the embedded compiler, or recognised."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from ldsx.kernels.constants import with_constants
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import VALUE, Op, values_in
from ldsx.syntax.tree import Tree
from ldsx.toolchain.traced_text import Edit

Constants = dict[str, int]
Rule = Callable[[Op, str, Constants], str]
"""Gives new text for one stretch of an op's own text."""

_CACHE_POLICY = r"rocdl\.raw\.ptr\.buffer\.(?:load|store|atomic)[\w.]*"
_MFMA = r"rocdl\.mfma\.(?!scale).*"
_THREE_VALUES = rf"{VALUE}\s*,\s*{VALUE}\s*,\s*{VALUE}"


def _replace(pattern: str, new: str) -> Rule:
    return lambda op, text, constants: re.sub(pattern, new, text, count=1)


def _literal_policy(op: Op, text: str, constants: Constants) -> str:
    """The last operand was a value until MLIR 22."""
    if op.generic:
        found = re.search(rf"\s*,\s*({VALUE})\)\s*(<\{{)?(.*), i32\)", text, re.DOTALL)
        if not found or op.attribute("aux") is not None or found[1] not in constants:
            return text
        properties = f"<{{aux = {constants[found[1]]} : i32" + (", " if found[2] else "}> ")
        return f"{text[: found.start()]}) {properties}{found[3]}){text[found.end() :]}"
    found = re.search(rf",\s*({VALUE})(?=\s*(?:[:{{]|loc\(|$))", text)
    if not found or found[1] not in constants:
        return text
    return text[: found.start(1)] + str(constants[found[1]]) + text[found.end(1) :]


def _literal_mfma_controls(op: Op, text: str, constants: Constants) -> str:
    found = re.search(
        rf"({_THREE_VALUES})\s*,\s*({_THREE_VALUES})(.*), i32, i32, i32\)", text, re.S
    )
    if not found or not all(name in constants for name in values_in(found[2])):
        return text
    cbsz, abid, blgp = (constants[name] for name in values_in(found[2]))
    if blgp:
        return text
    if op.generic:
        blend = "#rocdl<mfma_perm_b none>"
        rest = f") <{{abid = {abid} : i32, blgp = {blend}, cbsz = {cbsz} : i32}}>{found[3][1:]}"
    else:
        rest = f", {cbsz}, {abid}, none{found[3]}"
    return f"{text[: found.end(1)]}{rest}){text[found.end() :]}"


def _launch_segments(op: Op, text: str, constants: Constants) -> str:
    pattern = r"(operandSegmentSizes = array<i32: \d+(?:, \d+){10})>"
    return re.sub(pattern, r"\1, 0>", text)


def _kernel_property(op: Op, text: str, constants: Constants) -> str:
    return re.sub(r"(?<=[{ ])gpu\.kernel(?=[,}])", "kernel", text) if op.generic else text


def _source_of_extract(op: Op, text: str, constants: Constants) -> str:
    """Until MLIR 17 only the source type was written."""
    found = re.search(r"\[([^\]]*)\]\s*:\s*(vector<((?:\d+x)+)(\w+)>)\s*(?:$|loc\()", text)
    if op.generic or not found:
        return text
    shape = found[3].split("x")[found[1].count(",") + bool(found[1].strip()) : -1]
    result = f"vector<{'x'.join([*shape, found[4]])}>" if shape else found[4]
    return f"{text[: found.start(2)]}{result} from {text[found.start(2) :]}"


def _splat(op: Op, text: str, constants: Constants) -> str:
    text = text.replace("vector.splat", "vector.broadcast")
    return text if op.generic else re.sub(r":\s*(vector<[^>]*x(\w+)>)", r": \2 to \1", text)


_RULES: list[tuple[re.Pattern[str], Rule]] = [
    (re.compile(names), rule)
    for names, rule in (
        (_CACHE_POLICY, _literal_policy),
        (_MFMA, _literal_mfma_controls),
        (r"rocdl\.sched\.barrier", _replace(r"(?<=barrier )0\b", "none")),
        (r"rocdl\.work(?:item|group)\.id\..", _replace(r"\{range = array<i32:[^>]*>\}", "")),
        (r"amdgpu\.mfma", _replace(r"#amdgpu<mfma_perm_b", "#rocdl<mfma_perm_b")),
        (r"gpu\.launch", _launch_segments),
        (r"gpu\.func", _kernel_property),
        (r"gpu\.module_end", _replace(r"(?s).*", "")),
        (r"vector\.extract", _source_of_extract),
        (r"vector\.splat", _splat),
        (r"arith\.(?:max|min)f", _replace(r"arith\.(max|min)f", r"arith.\1imumf")),
        (r"llvm\.mlir\.null", _replace(r"llvm\.mlir\.null", "llvm.mlir.zero")),
    )
]

# These dialects change in every release, so a parse error in one of their ops proves nothing.
_UNSTABLE_DIALECTS = ("rocdl.", "amdgpu.", "nvvm.", "nvgpu.", "xegpu.", "spirv.", "transform.")
# But every release that has one of these spells it alike.
_SETTLED = re.compile(
    r"amdgpu\.(?:gather_to_lds (?!async)|(?:lds_barrier|memory_counter_wait|transpose_load) )"
    r"|rocdl\.(?:s\.)?barrier "
)
_RESHAPED = re.compile(
    r"vector\.(?:extractelement|insertelement|reshape|matrix_multiply|flat_transpose|warp_execute\w+)"
    r"|memref\.(?:tensor_store|alloc_heap)|bufferization\.to_memref|gpu\.(?:create_stream|module_end)"
    r"|linalg\.(?:elemwise_\w+|\w*matmul_(?:transpose_[ab]|unsigned)|init_tensor)|tensor\.(?:un)?pack"
    r"|llvm\.(?:metadata|alias_scope\w*|access_group|tbaa\w+|intr\.[\w.]+)|scf\.(?:foreach_thread.*|reduce)"
)
# Each is a spelling that some release accepts and the embedded one does not.
_OTHER_SPELLING = re.compile(
    r"ptr<[a-z!]|\bvec<|\b(?:max|min)f\b(?! %\w+, %\w+ :)|_reduce(?:_op)? (?:max|min)\b"
    r"|operand_segment_sizes|result_segment_sizes|#gpu\.dim<|#gpu\.\w+<(?:xor|up|down|idx)>"
    r"|\s<[a-z_]\w* = [^{]*>\s*:|\b(?:memref|tensor)\.expand_shape\b(?!.*output_shape)"
    r'|\bgpu\.printf "[^"]*" %|\bbufferization\.to_tensor\b(?!.* to )'
    r"|\baffine\.delinearize_index\b.*: index\s*$"
    r"|\bvector\.extract_strided_slice\b(?!.*\{)|\bvector\.insert_strided_slice\b(?!.*\{)",
    re.DOTALL,
)
_NEWLY_WRONG = re.compile(
    r"unknown (?:attribute|type) `\w+` in dialect `(?:amdgpu|rocdl|nvvm|llvm)`"
    r"|global memref must have global address space|attribute 'range' failed"
    r"|terminate with 'scf.reduce'|memref has lower rank than|assume_alignment' op requires one"
)
# No version accepts these.
_ALWAYS_WRONG = re.compile(
    r"use of undeclared SSA value|expects different type than prior uses|redefinition of"
    r"|does not dominate|reference to an undefined block|undefined symbol alias"
    r"|unexpected character|block with no terminator|gpu.container_module|Dialect `' not found"
)


def respellings(tree: Tree, ops: Iterable[Op], aliases: Aliases) -> Iterator[Edit]:
    """Edits that give `ops` the embedded compiler's spelling. Every line keeps its number."""
    listed = list(ops)
    rules = {
        name: rule
        for name in {op.name for op in listed}
        for pattern, rule in _RULES
        if pattern.fullmatch(name)
    }
    folds = {_literal_policy, _literal_mfma_controls}.intersection(rules.values())
    sites = with_constants(listed, aliases) if folds else ((op, {}) for op in listed)
    for op, constants in sites:
        if op.name in rules:
            for start, old in [
                (tree.offset(op), op.text),
                *((tree.offset(t), t.text) for t in op.tails),
            ]:
                if (new := rules[op.name](op, old, constants)) != old:
                    new += "\n" * (old.count("\n") - new.count("\n"))
                    yield Edit(start, start + len(old), new)


def is_always_wrong(message: str) -> bool:
    return bool(_ALWAYS_WRONG.search(message))


def may_be_drift(tree: Tree, offset: int, message: str) -> bool:
    """Whether another version of MLIR might accept what a compiler rejected at an offset."""
    suspects = tree.ops_at(offset)[-1:]
    # A parser that wants more or less than an op holds stumbles only at what follows it.
    before = tree.text[max(0, offset - 500) : offset]
    if "expected" in message and not before.rpartition("\n")[2].strip():
        suspects += tree.ops_at(max(0, offset - len(before) + len(before.rstrip()) - 1))[-1:]
    if blamed := re.match(r"custom op '([\w.]+)'", message):
        suspects = [op for op in suspects if op.name == blamed[1]]
    if is_always_wrong(message):  # but some ops imply their operands' types
        implied = any(_is_unstable(op, message) for op in suspects)
        return implied and "prior uses" in message
    texts = [tree.line_text(tree.position(offset)[0]), *(f"{o.name} {o.body}" for o in suspects)]
    expand = tree.chunk_at(offset).aliases.expand
    if _NEWLY_WRONG.search(message) or any(_OTHER_SPELLING.search(expand(t)[:5000]) for t in texts):
        return True
    return any(_drifts(op, message) for op in suspects)


def _is_unstable(op: Op, message: str) -> bool:
    settled = _SETTLED.match(f"{op.name} {op.body.lstrip()}") and "is unknown" not in message
    return op.name.startswith(_UNSTABLE_DIALECTS) and (op.generic or not settled)


def _drifts(op: Op, message: str) -> bool:
    from_parser = not message.startswith("'")
    if _is_unstable(op, message) or _RESHAPED.fullmatch(op.name):
        return op.generic or from_parser
    # The generic form spells out attributes and operand groups, which no release keeps stable.
    return op.generic and bool(re.search(r"attribute|propert|operand count|operands, but", message))
