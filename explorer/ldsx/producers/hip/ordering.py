"""Ordering two accesses in the source: a tighter count in a wait, or one more barrier."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from ldsx.base.edits import Advice, Edit, Fix, Remedies, Shifts
from ldsx.base.findings import Finding
from ldsx.fixes.barriers import barrier_obstacle
from ldsx.fixes.candidates import Case
from ldsx.fixes.editing import Editor
from ldsx.fixes.safety.structure import Structure
from ldsx.ir.rows import Opcode
from ldsx.producers.hip.text import CppText
from ldsx.producers.hip.trials import Subject, Version
from ldsx.trace.events import Access

_MOST_COMPILED = 12
ORDERING = ("race", "missing-wait", "unfenced-barrier")
_COUNT = re.compile(r"(?i)(?:\w*(?:wait|cnt)[\w.]*)\s*[(<\s]\s*([1-9]\d?)\b(?=\s*[)>;\"\\])")
_BARE = re.compile(r"__builtin_amdgcn_s_barrier\s*\(\s*\)")
_FENCED = (
    '__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), '
    '__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")'
)


class _Candidate(NamedTuple):
    title: str
    edit: Edit
    adds_barrier: bool = False


def order(subject: Subject) -> Remedies:
    """The first edit after which the finding is gone, and nothing else is worse."""
    refused: Advice | None = None
    proposed = chain(_tighter_waits(subject), _fenced_barriers(subject), _new_barriers(subject))
    for title, edit, adds_barrier in islice(dict.fromkeys(proposed), _MOST_COMPILED):
        after = subject.tried(title, [edit])
        if isinstance(after, str) or _remains(subject, after, edit):
            continue
        if obstacle := adds_barrier and _obstacle(after, edit):
            refused = refused or Advice(title, obstacle)
            continue
        return Remedies((Fix(title, (edit,)),))
    return Remedies((), (refused,) if refused else ())


def _places(version: Version, finding: Finding) -> list[list[int]]:
    """The offsets of the finding's op and of each related one, innermost call first."""
    kernel, tree = version.document.kernel(finding.kernel), version.document.tree
    spots = (finding.line, finding.column), *((e.line, e.column) for e in finding.related)
    ops = (tree.ops_at(tree.line_start(line) + column - 1)[-1] for line, column in spots)
    return [version.offsets(kernel, op) for op in ops]


def _remains(subject: Subject, after: Version, edit: Edit) -> bool:
    """Between the same two lines, under any of the names that a lack of order has."""

    def lines(version: Version, finding: Finding, shifts: Shifts) -> list[int]:
        pair = (each[-1] for each in _places(version, finding)[:2] if each)
        return [after.build.cpp.line(shifts.forward(each)) for each in pair]

    wanted = lines(subject.now, subject.finding, Shifts([edit]))
    found = after.report(subject.analysis.kernel.name).findings
    return any(lines(after, each, Shifts([])) == wanted for each in found if each.code in ORDERING)


def _calls(subject: Subject, *opcodes: Opcode) -> list[int]:
    """Where the ops of these kinds stand, at every depth of inlining; the finding's own first."""
    kernel, now = subject.analysis.kernel, subject.now
    instrs = (each for body in kernel.bodies for code in opcodes for each in body.having(code))
    offsets = dict.fromkeys(at for each in instrs for at in now.offsets(kernel, each.op))
    named = {at for each in _places(now, subject.finding) for at in each}
    return sorted(offsets, key=lambda at: at not in named)


def _tighter_waits(subject: Subject) -> Iterator[_Candidate]:
    """A smaller count waits for more, so it changes no result. The loosest is tried first."""
    cpp = subject.now.build.cpp
    for at in _calls(subject, "wait", "assembly") if subject.finding.code != "race" else ():
        end = cpp.code.find(";", at) + 1
        for found in _COUNT.finditer(cpp.text, at, max(end, at)):
            if "s_waitcnt(" in found[0].replace(" ", ""):  # the builtin packs all its counts
                continue
            old = int(found[1])
            for new in dict.fromkeys((old - 1, max(0, old - 2), old // 2, 0)):
                spelt = cpp.text[found.start() : found.start(1)] + str(new)
                closer = {"(": ")", "<": ">"}.get(spelt.rstrip("0123456789 ")[-1], "")
                title = f"Write {spelt}{closer} on line {cpp.line(found.start())}"
                yield _Candidate(title, Edit(*found.span(1), str(new)))


def _fenced_barriers(subject: Subject) -> Iterator[_Candidate]:
    cpp = subject.now.build.cpp
    for at in _calls(subject, "barrier") if subject.finding.code != "race" else ():
        if bare := _BARE.match(cpp.code, at):
            call = _barrier_call(subject)
            title = f"Replace the bare barrier on line {cpp.line(at)} with {_shown(call)}"
            yield _Candidate(title, Edit(*bare.span(), f"({call})" if call == _FENCED else call))


def _new_barriers(subject: Subject) -> Iterator[_Candidate]:
    """Before each statement around the later access, outermost first: the least often run."""
    cpp, call = subject.now.build.cpp, _barrier_call(subject)
    for at in reversed(_places(subject.now, subject.finding)[0]):
        for own in cpp.statements_around(at):
            for start in (_start_of_stores(subject, own), own):
                title = f"Insert {_shown(call)} before line {cpp.line(start)}"
                yield _Candidate(title, _before(cpp, start, f"{call};"), adds_barrier=True)


def _start_of_stores(subject: Subject, start: int) -> int:
    """Of the run of statements that only fill LDS and end with this one: no barrier splits them."""
    now, analysis = subject.now, subject.analysis
    kinds = {each.op: each.kind for each in analysis.trace.events if isinstance(each, Access)}
    if kinds.get(subject.op_at(subject.finding.line, subject.finding.column)) == "load":
        return start
    places: list[tuple[int, str]] = [
        (at, kind) for op, kind in kinds.items() for at in now.offsets(analysis.kernel, op)
    ]
    places += [(at, "barrier") for at in _calls(subject, "barrier")]

    def fills(first: int, end: int) -> bool:
        return {kind for at, kind in places if first <= at < end} in ({"store"}, {"transfer"})

    while (before := now.build.cpp.statement_before(start)) is not None and fills(before, start):
        start = before
    return start


def _barrier_call(subject: Subject) -> str:
    """The usual call, if the source has it; a source with no headers may not."""
    build = subject.now.build
    if build.file.lower().endswith(".cl"):
        return "barrier(CLK_LOCAL_MEM_FENCE)"
    is_known = "__syncthreads" in build.cpp.code or "hip_runtime" in build.cpp.text
    if is_known or not subject.analysis.kernel.target.is_amd or "/hip/" in build.text:
        return "__syncthreads()"
    return _FENCED


def _shown(call: str) -> str:
    return "a fenced barrier" if call == _FENCED else call


def _before(cpp: CppText, start: int, statement: str) -> Edit:
    """On a line of its own where the statement has one, and above any pragma that it has."""
    line = cpp.line(start)
    indent = cpp.text[cpp.line_start(line) : start]
    if indent.strip():
        return Edit(start, start, f"{statement} ")
    while line > 1 and re.match(r"\s*#\s*pragma\b", cpp.code[cpp.line_start(line - 1) : start]):
        if not cpp.code[cpp.line_start(line - 1) : cpp.line_start(line)].strip():
            break
        line -= 1
    ending = "\r\n" if "\r\n" in cpp.text else "\n"
    return Edit(cpp.line_start(line), cpp.line_start(line), f"{indent}{statement}{ending}")


def _obstacle(after: Version, edit: Edit) -> str | None:
    """Why the new barrier may not be reached by all threads alike, in any kernel that has it."""
    added, own_line = (
        range(edit.start, edit.start + len(edit.text)),
        after.build.cpp.line(edit.start),
    )

    def line(offset: int) -> int:
        """In the source as it was."""
        origin = after.document.origin_at(after.document.tree.position(offset)[0])
        frame = after.build.frame_in_source(origin)
        number = frame.line if frame else own_line
        return number - edit.text.count("\n") * (number > own_line)

    is_there = False
    for analysis in after.analyses():
        kernel = analysis.kernel
        case = Case(analysis, Editor(after.document.tree, line), cache(Structure), None)
        for instr in (each for body in kernel.bodies for each in body.instrs):
            is_barrier = instr.row.opcode in ("barrier", "call")
            if is_barrier and any(at in added for at in after.offsets(kernel, instr.op)):
                is_there = True
                if found := barrier_obstacle(case, instr):
                    return found
    return None if is_there else "ldsx cannot find the new barrier in the compiled kernel"
