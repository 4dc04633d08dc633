"""Rewrites older releases' syntax as the embedded compiler spells it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from ldsx.base.edits import Edit
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr
from ldsx.kernels.bodies import body_of
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import VALUE, Op, values_in
from ldsx.syntax.tree import Tree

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
    return text if op.generic else re.sub(r":\s*(vector<(?:[^>]*x)?(\w+)>)", r": \2 to \1", text)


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


def respellings(tree: Tree, ops: Iterable[Op], aliases: Aliases) -> Iterator[Edit]:
    """Edits that give `ops` the embedded compiler's spelling. Every line keeps its number."""
    listed = list(ops)
    rules = {
        name: rule
        for name in {op.name for op in listed}
        for pattern, rule in _RULES
        if pattern.fullmatch(name)
    }
    folding = {name for name in rules if rules[name] in (_literal_policy, _literal_mfma_controls)}
    functions = (op for op in listed if folding and op.is_function and op.regions)
    constants_at = {
        instr.op: {v.name: n for v in instr.operands if (n := constant_of(v)) is not None}
        for function in functions
        for instr in _inside(body_of(function, aliases).root)
        if instr.op.name in folding
    }
    for op in listed:
        if op.name in rules:
            constants = constants_at.get(op, {})
            for start, old in [
                (tree.offset(op), op.text),
                *((tree.offset(t), t.text) for t in op.tails),
            ]:
                if (new := rules[op.name](op, old, constants)) != old:
                    new += "\n" * (old.count("\n") - new.count("\n"))
                    yield Edit(start, start + len(old), new)


def _inside(root: Instr) -> Iterator[Instr]:
    for instr in root.nested():
        yield instr
        yield from _inside(instr) if instr.row.opcode == "launch" else ()
