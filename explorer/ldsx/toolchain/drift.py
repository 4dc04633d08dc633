"""Whether another release of MLIR might accept what one compiler rejects."""

from __future__ import annotations

import re

from ldsx.ir.decoders.mlir import without_names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.toolchain.dialects import CORE, UPSTREAM, VENDOR, dialect_of
from ldsx.toolchain.traced_text import without_locations

_UNTRACKED = UPSTREAM - CORE - VENDOR
"""Nothing here lists how these changed, so no complaint about one of their ops proves anything."""
# Vendors' dialects change in every release, so a parse error in one of their ops proves nothing.
# But every release that has one of these spells it alike.
_SETTLED = re.compile(
    r"amdgpu\.(?:gather_to_lds (?!async)|(?:lds_barrier|memory_counter_wait|transpose_load) )"
    r"|rocdl\.(?:s\.)?barrier "
)
# These ops' rules for types and shapes change too, as chips are added.
_UNSETTLED_RULES = re.compile(
    r"nvvm\.|amdgpu\.(?:sparse_|make_\w*dma|tensor_|scaled_wmma|scaled_ext_packed)"
)
# Attributes that gain and lose fields in most releases.
_UNSETTLED_ATTRIBUTE = re.compile(
    r"#(?:llvm\.(?:di_|loop_|tbaa|memory_effects|mlir\.module_flag)|dlti\.|spirv\.|sparse_tensor\.)"
)
_RESHAPED = re.compile(
    r"vector\.(?:extractelement|insertelement|reshape|matrix_multiply|flat_transpose|warp_execute\w+)"
    r"|memref\.(?:tensor_store|alloc_heap)|bufferization\.to_memref|gpu\.(?:create_stream|module_end)"
    r"|linalg\.(?:elemwise_\w+|\w*matmul_(?:transpose_[ab]|unsigned)|init_tensor)|tensor\.(?:un)?pack"
    r"|llvm\.(?:metadata|alias_scope\w*|access_group|tbaa\w+|intr\.[\w.]+)|scf\.(?:foreach_thread.*|reduce)"
    r"|llvm\.(?:call_intrinsic|mlir\.global_[cd]tors)"
)
# Each is a spelling that some release accepts and the embedded one does not.
_OTHER_SPELLING = re.compile(
    r"ptr<[a-z!]|\bvec<|\b(?:max|min)f\b(?! %, % :)|_reduce(?:_op)? (?:max|min)\b"
    r"|operand_segment_sizes|result_segment_sizes|#gpu\.dim<|#gpu\.\w+<(?:xor|up|down|idx)>"
    r"|\s<[a-z_]\w* = [^{]*>\s*:|\b(?:memref|tensor)\.expand_shape\b(?!.*output_shape)"
    r'|\bgpu\.printf "[^"]*" %|\bbufferization\.to_tensor\b(?!.* to )'
    r"|\baffine\.delinearize_index\b.*: index\s*$"
    r"|\bvector\.extract_strided_slice\b(?!.*\{)|\bvector\.insert_strided_slice\b(?!.*\{)"
    r"|!llvm\.(?:token|x86_mmx)\b|weights(?:\(| = )dense<|(?:tbaa|access_groups|_scopes) = \[@"
    r"|nvvm\.(?:max|req)ntid = \[|vector<[^>]*\[\d+x",
    re.DOTALL,
)
_NEWLY_WRONG = re.compile(
    r"unknown (?:attribute|type) `\w+` in dialect `(?:amdgpu|rocdl|nvvm|llvm)`"
    r"|global memref must have global address space|attribute 'range' failed"
    r"|terminate with 'scf.reduce'|memref has lower rank than|assume_alignment' op requires one"
    r"|'llvm.return' op has 1 operands, but enclosing function .* returns 0|but got 'i0'"
    r"|'vector.extract' op inferred type\(s\) '\w+' .* 'vector<1x\w+>'|must be non-0-ranked"
    r"|'vector.contract' op expected 3 operands, but found 5"
    r"|offset: \d+>>' or a rank-reduced version. \(mismatch of result layout\).*offset: \?"
    r"|arity of mapper|pure tensor or buffer semantics|expected fill value type|not on uint"
)
# No version accepts these.
_ALWAYS_WRONG = re.compile(
    r"use of undeclared SSA value|expects different type than prior uses|redefinition of"
    r"|does not dominate|reference to an undefined block|undefined symbol alias"
    r"|unexpected character|block with no terminator|gpu.container_module|Dialect `' not found"
)


def is_always_wrong(message: str) -> bool:
    return bool(_ALWAYS_WRONG.search(message))


def may_be_drift(tree: Tree, offset: int, message: str) -> bool:
    """Whether another version of MLIR might accept what a compiler rejected at an offset."""
    suspects, message = tree.ops_at(offset)[-1:], without_names(message)
    # A parser that wants more or less than an op holds stumbles only at what follows it.
    before = tree.text[max(0, offset - 500) : offset]
    if "expected" in message and not before.rpartition("\n")[2].strip():
        suspects += tree.ops_at(max(0, offset - len(before) + len(before.rstrip()) - 1))[-1:]
    untracked = any(dialect_of(op.name) in _UNTRACKED for op in suspects)
    if (blamed := re.match(r"custom op '([\w.]+)'", message)) and not untracked:
        suspects = [op for op in suspects if op.name == blamed[1]]
    if is_always_wrong(message):  # but some ops imply their operands' types
        implied = untracked or any(_is_unstable(op, message) for op in suspects)
        return implied and "prior uses" in message
    if untracked or _NEWLY_WRONG.search(message):
        return True
    chunk = tree.chunk_at(offset)
    line = tree.line_text(tree.position(offset)[0]).partition("//")[0]
    texts = [line, *(f"{o.name} {o.body}" for o in suspects)]
    for alias in chunk.definitions if not suspects else ():
        if 0 <= offset - tree.offset(alias.span) < alias.span.end - alias.span.start:
            texts.append(alias.value)
    spelled = [
        chunk.aliases.expand(without_names(without_locations(text)))[:5000] for text in texts
    ]
    if any(_OTHER_SPELLING.search(text) for text in spelled):
        return True
    about_attribute = not message.startswith("'") or "attribute" in message
    if about_attribute and any(_UNSETTLED_ATTRIBUTE.search(text) for text in spelled):
        return True
    return any(_drifts(op, message) for op in suspects)


def _is_unstable(op: Op, message: str) -> bool:
    settled = _SETTLED.match(f"{op.name} {op.body.lstrip()}") and "is unknown" not in message
    return dialect_of(op.name) in VENDOR and (op.generic or not settled)


def _drifts(op: Op, message: str) -> bool:
    from_parser = not message.startswith("'")
    if not from_parser and _UNSETTLED_RULES.match(op.name):
        return True
    if _is_unstable(op, message) or _RESHAPED.fullmatch(op.name):
        return op.generic or from_parser
    # The generic form spells out attributes and operand groups, which no release keeps stable.
    return op.generic and bool(re.search(r"attribute|propert|operand count|operands, but", message))
