"""Trying a proved kernel without each of its barriers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ldsx.base.edits import Edit, apply_edits
from ldsx.base.findings import Report
from ldsx.checks.grouping import findings_of
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.proofs import Proof
from ldsx.fixes.barriers import staggered_barrier
from ldsx.fixes.candidates import Case
from ldsx.fixes.editing import Editor
from ldsx.fixes.redundant.global_uses import GlobalUses
from ldsx.fixes.redundant.neighbours import Neighbours
from ldsx.fixes.safety.structure import Structure
from ldsx.fixes.search import Fixable
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Barrier
from ldsx.kernels.kernel import Kernel
from ldsx.prove import prove
from ldsx.syntax.ops import Op

MOST_TRIED = 64
"""Each costs a proof."""


class Redundant(Fact):
    code = "redundant-barrier"
    apart: tuple[tuple[str, ...], ...]
    """The pairs of arguments whose accesses it would order, if they overlapped."""

    def words(self) -> str:
        overlaps = " or ".join(f"{a} overlaps {b}" for a, b in self.apart)
        proviso = overlaps and f" unless {overlaps}"
        return f"the kernel is proved without this barrier, which orders no global access{proviso}"


def with_redundant_barriers(document: Fixable, kernel: Kernel, report: Report) -> Report:
    """A kernel's report, with a note for each. All of them can go at once."""
    if report.kernels[0].verdict != "proved":
        return report
    analysis = document.analysis(kernel)
    problems = analysis.remember("redundant barriers", lambda: list(_search(document, kernel)))
    return replace(report, findings=(*report.findings, *findings_of(analysis, problems)))


def _search(document: Fixable, kernel: Kernel) -> Iterator[Problem]:
    analysis, index = document.analysis(kernel), document.kernels.index(kernel)
    case = Case(analysis, Editor(document.tree), cache(Structure), None)
    barriers = [each for each in kernel.body.having("barrier") if _is_whole(kernel, each)]
    required = _requirements(prove(analysis))
    if not barriers or staggered_barrier(case):
        return
    neighbours, uses = Neighbours(kernel), GlobalUses(case)
    strengths = {each.op: _strength(each, neighbours) for each in barriers}
    gone: list[Op] = []
    for group in _by_source(barriers)[:MOST_TRIED]:
        apart: set[frozenset[str]] = set()
        # Those that are gone are asked again, since this one may have been why they could go.
        for op in (without := [*gone, *group]):
            ends = {e for e, each in strengths.items() if each == strengths[op]}.difference(without)
            pairs = uses.kept_apart(neighbours.before(op, ends), neighbours.after(op, ends))
            if pairs is None:
                break
            apart |= pairs if op in group else set()
        else:
            edited = document.edited(apply_edits(document.text, _deleting(kernel, without)))
            after = edited.analysis(edited.kernels[index])
            proof = not after.kernel.is_broken and prove(after, wants_witnesses=False)
            if proof and proof.holds and _requirements(proof) <= required:
                gone = without
                yield Problem(Redundant(tuple(sorted(tuple(sorted(e)) for e in apart))), group[0])


def _requirements(proof: Proof) -> set[str | None]:
    return {each.fact.requirement() for each in proof.requirements}


def _is_whole(kernel: Kernel, instr: Instr) -> bool:
    """It is the whole workgroup's, does nothing else, and serves no other kernel."""
    barrier, (start, end) = instr.payload_if(Barrier), kernel.tree.extent(kernel.op)
    is_plain = barrier and barrier.signals and barrier.waits and barrier.id == -1
    return bool(is_plain and not instr.results and start <= kernel.tree.offset(instr.op) < end)


def _strength(barrier: Instr, neighbours: Neighbours) -> object:
    """One barrier stands in for another only if it has the same fence, within or before it."""
    return barrier.payload(Barrier), {
        e.name for e in neighbours.just_before(barrier.op) if "fence" in e.name
    }


def _by_source(barriers: Sequence[Instr]) -> list[list[Op]]:
    """The copies that a compiler has made of one barrier can only go together. The last is first,
    so that of two in a row it is the second that is called redundant."""
    groups: dict[object, list[Op]] = {}
    for barrier in barriers:
        origin = barrier.origin and barrier.origin.in_users_code()
        place = (origin.file, origin.line, origin.column) if origin else barrier
        groups.setdefault(place, []).append(barrier.op)
    return list(groups.values())[::-1]


def _deleting(kernel: Kernel, ops: Sequence[Op]) -> list[Edit]:
    return [Edit(*kernel.tree.extent(op), "") for op in ops]
