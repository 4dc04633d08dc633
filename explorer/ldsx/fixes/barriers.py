"""Inserting a barrier. It changes no result if all threads come to it, and as often."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from ldsx.base.edits import Advice
from ldsx.checks.problems import Problem
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.editing import insert_before, is_llvm_dialect
from ldsx.fixes.safety import formulas
from ldsx.fixes.safety.uniformity import Uniformity
from ldsx.ir import flows
from ldsx.ir.memory_ops import meaning_of
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op

_FENCE = 'fence syncscope("workgroup") {}'
_EARLIER_PLACES = 4
_HARDWARE_BARRIER = re.compile(r"(?:rocdl\.(?:s\.)?|amdgpu\.lds_)barrier.*")


def add_barrier(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    if not isinstance(later := problem.place, Op):
        return
    earlier = problem.related[0][0] if problem.related else None
    for place in chain(places_before(case.kernel, later), _earlier_places(case.kernel, later)):
        places = [place]
        if isinstance(earlier, Op) and (top := _unseen_trip(case, earlier, later, place)):
            places.insert(0, top)
        yield inserting(case, places, [], with_barrier=True)


def inserting(
    case: Case, places: list[Op], wait: list[str], with_barrier: bool = False
) -> Candidate | Advice:
    """Puts a wait, a barrier or both before each of some ops."""
    kernel, editor = case.kernel, case.editor
    barriers = ["a barrier" if len(places) == 1 else "barriers"] * with_barrier
    what = " and ".join([*(f"'{line}'" for line in wait), *barriers])
    where = " and ".join(str(editor.line(place)) for place in places)
    title = f"Insert {what} before line{'s' * (len(places) > 1)} {where}"
    edits = []
    for place in places:
        if with_barrier and (obstacle := _obstacle(case, place)):
            return Advice(title, obstacle)
        lines = wait + _barrier(kernel, place) * with_barrier
        edits += [insert_before(kernel.tree, place, lines), *editor.declaring(lines)]
    return Candidate(title, tuple(dict.fromkeys(edits)))


def _barrier(kernel: Kernel, op: Op) -> list[str]:
    """A full barrier, at the level of the op that it will precede."""
    if kernel.tree.language == "llvm":
        if not kernel.target.is_amd:
            return ["call void @llvm.nvvm.barrier0()"]
        bare = "call void @llvm.amdgcn.s.barrier()"
        return [_FENCE.format("release"), bare, _FENCE.format("acquire")]
    used = [name for name in ("nvvm.barrier0", "amdgpu.lds_barrier") if name in kernel.body.names]
    if used or not is_llvm_dialect(kernel, op):
        return [*used, "gpu.barrier"][:1]
    return ["rocdl.barrier" if kernel.target.is_amd else "nvvm.barrier"]


def places_before(kernel: Kernel, op: Op) -> list[Op]:
    """The op and the ops around it in its function, outermost first: the least often run."""
    path = kernel.tree.ops_at(kernel.tree.offset(op))
    bodies = [i for i, each in enumerate(path) if each.is_function or each.name == "gpu.launch"]
    places = path[bodies[-1] + 1 :] if bodies else path
    masked = next((at for at, each in enumerate(places) if each.name == "vector.mask"), len(places))
    return places[: masked + 1]  # its region holds one op


def _earlier_places(kernel: Kernel, op: Op) -> Iterator[Op]:
    """For an op that only some threads may run: the branches before it, or its function's calls."""
    body = kernel.body_with(op)
    if body is kernel.body and op in body.op_set:
        branches = [each for each in body.ops[: body.ops.index(op)] if each.name in flows.BRANCHES]
        yield from branches[: -_EARLIER_PLACES - 1 : -1]
    elif body is not kernel.body:
        calls = [each for each in formulas.calls_in(kernel.body) if each.symbol == body.symbol]
        for call in calls[:_EARLIER_PLACES]:
            yield from places_before(kernel, call)


def _unseen_trip(case: Case, earlier: Op, later: Op, place: Op) -> Op | None:
    """Where a second barrier must go, if both accesses are in a loop that the run took only once.

    On a second trip the earlier access would race with the first trip's later one.
    """
    kernel = case.kernel
    if earlier is later or kernel.body_with(earlier) is not kernel.body_with(place):
        return None
    runs = [{each.iteration for each in case.analysis.accesses[op]} for op in (earlier, later)]
    definitions = case.definitions_around(place)
    loops = definitions.loops_around(place) & definitions.loops_around(earlier)
    if not loops or any(len({trips[: len(loops)] for trips in each}) > 1 for each in runs):
        return None
    inside = (op for op in places_before(kernel, earlier) if loops <= definitions.loops_around(op))
    top = next(inside, None)
    return None if top is place else top


def _obstacle(case: Case, place: Op) -> str | None:
    line = case.editor.line
    if divider := case.uniformity.divider(place):
        if divider.is_function:
            return f"ldsx cannot show that all threads call the function on line {line(divider)}"
        return (
            f"for some inputs only some threads may get past line {line(divider)} to that place, "
            "and a barrier needs them all: move the accesses out of it, or make it uniform"
        )
    barriers = case.remember(_hardware_barriers, lambda: _hardware_barriers(case))
    if staggered := case.remember(_staggered, lambda: _staggered(case, barriers)):
        return (
            f"only some waves may take the barrier on line {line(staggered)}, "
            "and one more would change which barriers meet"
        )
    tree = case.kernel.tree
    halves = [op for op in barriers if re.search("signal|wait", meaning_of(op))]
    before = [op for op in halves if tree.offset(op) < tree.offset(place)]
    after = halves[len(before) :]
    opened = [op for op in before[-1:] if "signal" in meaning_of(op)]
    if split := opened + [op for op in after[:1] if "wait" in meaning_of(op)]:
        return f"it may fall between the halves of the split barrier on line {line(split[0])}"
    return None


def _hardware_barriers(case: Case) -> list[Op]:
    """Those that only count arrivals, so that waves may meet at different ones."""
    found = {each.op for _, each in case.analysis.ordering.barriers if not each.convergent}
    for body in case.kernel.bodies:
        if any(map(_HARDWARE_BARRIER.fullmatch, body.meanings)):
            found.update(op for op in body.ops if _HARDWARE_BARRIER.fullmatch(meaning_of(op)))
    return sorted(found, key=case.kernel.tree.offset)


def _staggered(case: Case, barriers: list[Op]) -> Op | None:
    """A barrier under a condition on the thread's id, as in a ping-pong schedule."""
    by_id = Uniformity(case.kernel, case.definitions_around, case.ranges, suspicious=False)
    dividers = ((op, by_id.divider(op)) for op in barriers)
    return next((op for op, divider in dividers if divider and not divider.is_function), None)
