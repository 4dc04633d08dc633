"""Edits of TritonGPU IR: another layout for a tensor, and other waits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from ldsx.base.edits import Edit
from ldsx.ir.instr import Instr
from ldsx.ir.triton_gpu import Allocation, TritonModule
from ldsx.ir.triton_layouts import MemDesc, SharedLayout, memdescs_in
from ldsx.syntax.ops import Op

Relayout = Callable[[MemDesc], SharedLayout | None]


def with_layout(
    module: TritonModule, allocations: Sequence[Allocation], relayout: Relayout
) -> list[Edit] | None:
    """Retypes every view of these tensors. None if some view's type cannot be told or changed."""
    text, changes = module.tree.text, dict[tuple[int, int], str]()
    for offset, type in _types_of(module, allocations):
        if type is None or (layout := relayout(type)) is None:
            return None
        start, end = type.layout_span
        changes[offset + start, offset + end] = layout.text
    edits = []
    for spelled in dict.fromkeys(text[start:end] for start, end in changes):
        own = {span: new for span, new in changes.items() if text[span[0] : span[1]] == spelled}
        edits += _in_alias(module, spelled, own) or [Edit(*span, new) for span, new in own.items()]
    return edits


def _in_alias(module: TritonModule, alias: str, uses: dict[tuple[int, int], str]) -> list[Edit]:
    """One edit of the alias itself, if these are all its uses and they change alike."""
    text, chunk, value = module.tree.text, module.chunk, module.chunk.aliases.values.get(alias)
    if value is None or len(set(uses.values())) > 1:
        return []
    mentions = re.compile(rf"//.*|({re.escape(alias)})(?![\w$.])(\s*=\s*)?")
    found = [each for each in mentions.finditer(text, chunk.start, chunk.end) if each[1]]
    others = [each for each in found if each.span(1) not in uses]
    if len(others) != 1 or not text.startswith(value, at := others[0].end()):
        return []
    return [Edit(at, at + len(value), next(iter(uses.values())))]


def _types_of(
    module: TritonModule, allocations: Sequence[Allocation]
) -> Iterator[tuple[int, MemDesc | None]]:
    """Each mention of their types, with the offset of the text that its span counts from."""
    tree = module.tree
    own = {value for each in allocations for value in each.aliases}
    every = {value for each in module.allocations for value in each.aliases}
    instrs = {instr for value in own for instr in (value.definer, *value.users) if instr}
    for instr in instrs:
        start = tree.offset(instr.op)
        types = list(memdescs_in(instr.op.text, module.chunk.aliases))
        if own.issuperset(each for each in (*instr.operands, *instr.results) if each in every):
            yield from ((start, each) for each in types)
        elif len(listed := [each for each in _typed_values(instr) if each in every]) == len(types):
            yield from ((start, t) for value, t in zip(listed, types, strict=True) if value in own)
        else:
            yield start, None


def _typed_values(instr: Instr) -> Sequence[object]:
    """The values whose types an op spells, in that order."""
    spells_results = instr.name in ("scf.for", "scf.if")
    return instr.results if spells_results else (*instr.operands, *instr.results)


def with_groups(module: TritonModule, wait: Op, groups: int) -> Edit:
    """A `ttg.async_wait` that leaves so many groups in flight."""
    count = re.search(r"\bnum\s*=\s*(\d+)", wait.text)
    assert count
    start = module.tree.offset(wait)
    return Edit(start + count.start(1), start + count.end(1), str(groups))


def with_wait_before(module: TritonModule, op: Op, groups: int) -> Edit:
    """On a line of its own, where the op stood."""
    tree = module.tree
    start = tree.offset(op)
    before = tree.text[tree.line_start(tree.line(op)) : start]
    line_end = "\r\n" if "\r\n" in tree.text else "\n"
    wait = f"ttg.async_wait {{num = {groups} : i32}}"
    return Edit(start, start, wait + line_end + re.sub(r"\S", " ", before))
