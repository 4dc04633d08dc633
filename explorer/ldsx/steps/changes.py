"""What a step did to LDS: to its sizes, alignments, launches, barriers and instructions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Hashable
from dataclasses import dataclass, replace

from ldsx.base.plurals import count
from ldsx.document import Document
from ldsx.ir.payloads import Assembly, Barrier
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import lay_out
from ldsx.kernels.modules import Module
from ldsx.steps.llvm_lines import machine_instructions
from ldsx.steps.logs.texts import lacks_context
from ldsx.steps.source_names import source_buffers
from ldsx.steps.step import Step, has_known_chip

_MOST_NAMED = 3
# Opcodes of machine IR, and mnemonics.
_BARRIER = re.compile(
    r"s_barrier(?:_wait)?$|barrier_cta_(?:sync|red)|int_barrier0|bar(?:rier)?\.(?:cta\.)?(?:sync|red)",
    re.IGNORECASE,
)
_WAIT = re.compile(r"S_WAIT(?:CNT(?!_DEPCTR)|_(?:LOAD|STORE|DS|KM|ASYNC|TENSOR))")
LDS_OPCODE = re.compile(r"DS_|.*_LDS(?:_|$)")


@dataclass(frozen=True, slots=True)
class Hit:
    step: Step
    reason: str
    line: int | None = None
    """In the step's text."""


def lds_changes(step: Step) -> list[str]:
    """What a step did to LDS sizes, alignments, launches, barriers and waits, in words."""
    tests = size_change, alignment_change, launch_change, barrier_change, wait_change, merge
    hits = (test(step) for test in tests if step.changed and not step.error)
    return [hit.reason for hit in hits if hit]


def touches_lds(step: Step) -> bool:
    """It changes a buffer, an access to one, or what orders them. So do the row's two ends."""
    if not step.index or step.error or step.kind == "isa" or lds_changes(step):
        return True
    if not step.changed:
        return False
    if step.language == "mir":
        given = step.steps.given_text(step.index)
        return _machine_order(given) != _machine_order(step.text)
    if step.document is None:  # some blocks, of which only the text is known
        lines = step.steps.diff(step.index).lines
        return any(line.kind != " " and "addrspace(3)" in line.text for line in lines)
    before, after = step.steps.before(step.index), step.document
    if any(map(lacks_context, after.kernels)):
        return True
    old, new = (
        [use for k in each.kernels if step.steps.follows(step, k) and (use := _lds_use(each, k))]
        if each
        else []
        for each in (before, after)
    )
    return old != new


def _machine_order(text: str) -> list[str]:
    opcodes = (opcode for _, opcode in machine_instructions(text))
    return [op for op in opcodes if LDS_OPCODE.match(op) or _BARRIER.match(op) or _WAIT.match(op)]


def _lds_use(document: Document, kernel: Kernel) -> Hashable:
    """All that a kernel does with LDS, without its names and lines. None if that is nothing."""
    buffers = [b for b in kernel.buffers if b.kind != "private"]
    if not (has_known_chip(kernel) and (buffers or barriers_in(kernel))):
        return None
    lines = {a.line: a for a in document.map(kernel).accesses}
    steps: list[tuple[object, ...]] = []
    for instr in (each for body in kernel.bodies for each in body.instrs):
        if instr.row.opcode in ("barrier", "fence", "wait"):
            steps.append((instr.name,))
        elif instr.row.opcode != "constant" and (a := lines.pop(kernel.tree.line(instr.op), None)):
            steps.append((instr.name, a.kind, a.bytes_per_lane, a.ways, a.start, a.end))
    return tuple(sorted((b.kind, b.size or 0, b.align, b.op.name) for b in buffers)), tuple(steps)


def barriers_in(kernel: Kernel) -> int:
    """As written, not as run. The two halves of a split barrier are one."""
    found: list[object] = []
    for body in kernel.bodies:
        found += [each.payload_if(Barrier) or Barrier() for each in body.having("barrier")]
        blocks = (each.payload_if(Assembly) for each in body.having("assembly"))
        found += [step for block in blocks if block for step in block.steps]
    return sum(isinstance(each, Barrier) and each.waits for each in found)


def _tally(counts: Counter[str], opcodes: re.Pattern[str]) -> int:
    return sum(n for opcode, n in counts.items() if opcodes.match(opcode))


def barrier_change(step: Step) -> Hit | None:
    steps, before = step.steps, step.steps.before(step.index)
    counts: list[tuple[str, int, int]] = []
    if step.language not in ("mir", "isa"):
        pairs = kernel_pairs(step)
        counts = [(f" in @{new.name}", barriers_in(old), barriers_in(new)) for old, new in pairs]
    elif before is None:
        old = _tally(steps.counts_before(step.index), _BARRIER)
        counts = [("", old, _tally(step.op_counts, _BARRIER))]
    elif not (step.kind == "isa" and steps.llvm_range) and "INLINEASM" not in step.op_counts:
        for kernel in (each for each in before.kernels[:1] if not each.callees):
            counts = [("", barriers_in(kernel), _tally(step.op_counts, _BARRIER))]
    said = [f"from {old:,} to {new:,}{where}" for where, old, new in counts if old != new]
    return Hit(step, f"barriers go {_listed(said)}") if said else None


def wait_change(step: Step) -> Hit | None:
    """In machine IR, where LLVM decides them."""
    if step.language != "mir" or step.steps.before(step.index):
        return None
    added = _tally(step.op_counts, _WAIT) - _tally(step.steps.counts_before(step.index), _WAIT)
    verb = "adds" if added > 0 else "removes"
    return Hit(step, f"it {verb} {count(abs(added), 'wait')}") if added else None


def merge(step: Step) -> Hit | None:
    if step.language != "mir" or step.steps.before(step.index):
        return None
    words = merge_in_words(step.steps.counts_before(step.index), step.op_counts)
    return Hit(step, words) if words else None


def merge_in_words(old: Counter[str], new: Counter[str]) -> str | None:
    """How some machine instructions on LDS became others."""
    gone, made = (
        ", ".join(f"{n:,} {op}" for op, n in counts.items() if LDS_OPCODE.match(op))
        for counts in (old - new, new - old)
    )
    if gone and made:
        return f"it turns {gone} into {made}"
    return f"it removes {gone}" if gone else f"it adds {made}" if made else None


def _listed(said: list[str]) -> str:
    more = f", and changes in {len(said) - _MOST_NAMED:,} more" * (len(said) > _MOST_NAMED)
    return ", ".join(said[:_MOST_NAMED]) + more


def size_change(step: Step) -> Hit | None:
    changes: list[tuple[Kernel, int | None, int | None]] = []
    if step.from_backend:
        earlier = (step.steps.step(at) for at in range(step.index - 1, -1, -1))
        last = next((each for each in earlier if each.kernel), None)
        if last and last.kernel and step.static_bytes is not None:
            changes = [(last.kernel, last.static_bytes, step.static_bytes)]
    else:
        changes = [(new, _lds_of(old), _lds_of(new)) for old, new in kernel_pairs(step)]
    changes = [(kernel, old, new) for kernel, old, new in changes if (old or 0) != (new or 0)]
    if not changes:
        return None
    said = [f"from {_bytes(old)} to {_bytes(new)} in @{k.name}" for k, old, new in changes]
    kernel = None if step.language == "isa" else step.kernel if step.from_backend else changes[0][0]
    line = kernel.tree.line(kernel.op) if kernel else None
    return Hit(step, f"LDS goes {_listed(said)}", line)


def _lds_of(kernel: Kernel) -> int | None:
    """Triton's LDS is all dynamic, but its compiler decides the size, so that counts too."""
    static = lay_out(kernel).static_bytes
    return None if static is None else static + (kernel.triton_bytes or 0)


def kernel_pairs(step: Step) -> list[tuple[Kernel, Kernel]]:
    """Each kernel before and after a step, matched by name. One that comes or goes is left out."""
    if not (step.document and (before := step.steps.before(step.index))):
        return []
    old, new = _by_name(before), _by_name(step.document)
    old, new = _functions_as(new, before, old) | old, _functions_as(old, step.document, new) | new
    pairs = [(old[key], new[key]) for key in new if key in old]
    if step.is_dump:
        pairs = [
            (was, now)
            for was, now in pairs
            if step.steps.follows(step, now) and not lacks_context(was)
        ]
    elif (was := step.steps.step(step.steps.previous(step.index)).kernel) and (now := step.kernel):
        pairs = [
            (was, now),
            *(pair for pair in pairs if pair[1].op is not now.op and pair[0].op is not was.op),
        ]
    return [pair for pair in pairs if all(map(has_known_chip, pair))]


def _by_name(document: Document) -> dict[tuple[str, int], Kernel]:
    """By name and turn. Outlining names each launch's kernel after the function around it."""
    kernels: dict[tuple[str, int], Kernel] = {}
    turns: Counter[str] = Counter()
    for kernel in document.kernels:
        name = f"{kernel.host.symbol}_kernel" if kernel.host else kernel.name
        kernels[name, turns[name]] = kernel
        turns[name] += 1
    return kernels


def _functions_as(
    kernels: dict[tuple[str, int], Kernel], document: Document, own: Container[tuple[str, int]]
) -> dict[tuple[str, int], Kernel]:
    """An unmarked function counts as a kernel only while it has LDS and nothing calls it."""
    tree = document.tree
    missing = {key: kernel for key, kernel in kernels.items() if key not in own and not key[1]}
    tops = (Module(None, None, chunk) for chunk in tree.chunks if missing)
    return {
        key: replace(kernel, body=body, module=module, launches=(), tree=tree, host=None)
        for top in tops
        for module in top.walk()
        for body in module.functions
        if (kernel := missing.get(key := (body.symbol or "", 0)))
    }


def _bytes(size: int | None) -> str:
    return "unknown" if size is None else f"{size:,} B"


def alignment_change(step: Step) -> Hit | None:
    if step.language == "isa" or not (step.kernel and step.document):
        return None
    if step.is_dump:
        was = [old for old, now in kernel_pairs(step) if now.op is step.kernel.op]
        new = {b.label: b for b in step.kernel.buffers}
        old = {b.label: b for kernel in was for b in kernel.buffers}
    else:
        new = {source.label: b for b, source in source_buffers(step).items()}
        previous = step.steps.step(step.steps.previous(step.index))
        old = {source.label: b for b, source in source_buffers(previous).items()}
    for label, buffer in new.items():
        if label in old and buffer.kind != "private" and old[label].align != buffer.align:
            reason = f"the alignment of {label} goes from {old[label].align} to {buffer.align}"
            return Hit(step, reason, step.document.tree.line(buffer.place))
    return None


def launch_change(step: Step) -> Hit | None:
    if step.language == "isa" or not (step.document and (before := step.steps.before(step.index))):
        return None
    old, new = (
        sorted(
            (launch for k in each.kernels for launch in k.launches),
            key=lambda e: each.tree.offset(e.op),
        )
        for each in (before, step.document)
    )
    if len(old) != len(new):  # inlined, unrolled or lowered away: compare the sizes in use
        sizes = {launch.dynamic_bytes for launch in new}
        old = [launch for launch in old if launch.dynamic_bytes not in sizes]
    for was, now in zip(old, new, strict=False):
        if was.dynamic_bytes != now.dynamic_bytes and now.dynamic_bytes is not None:
            verb = "changes" if now.dynamic_bytes else "drops"
            change = f"from {_bytes(was.dynamic_bytes)} to {_bytes(now.dynamic_bytes)}"
            reason = f"it {verb} a launch's dynamic LDS size, {change}"
            return Hit(step, reason, step.document.tree.line(now.op))
    return None
