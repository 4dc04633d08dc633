"""Inserting a barrier. It changes no result if all threads come to it, and as often."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ldsx.base.edits import Advice
from ldsx.checks.problems import Place, Problem
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.editing import insert_before, is_llvm_dialect
from ldsx.fixes.safety.uniformity import Uniformity
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, Barrier
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op

_FENCE = 'fence syncscope("workgroup") {}'
_EARLIER_PLACES = 4


def instr_at(case: Case, place: Place | None) -> Instr | None:
    return case.kernel.instr_of(place) if isinstance(place, Op) else None


def add_barrier(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    if not (later := instr_at(case, problem.place)):
        return
    earlier = instr_at(case, problem.related[0][0] if problem.related else None)
    for place in chain(places_before(later), _earlier_places(case.kernel, later)):
        yield inserting(case, [place], [], with_barrier=True)
        if top := earlier and _next_trip(case, earlier, place):
            yield inserting(case, [top, place], [], with_barrier=True)


def inserting(
    case: Case, places: list[Instr], wait: list[str], with_barrier: bool = False
) -> Candidate | Advice:
    """Puts a wait, a barrier or both before each of some ops."""
    kernel, editor = case.kernel, case.editor
    barriers = ["a barrier" if len(places) == 1 else "barriers"] * with_barrier
    what = " and ".join([*(f"'{line}'" for line in wait), *barriers])
    where = " and ".join(str(editor.line(place.op)) for place in places)
    title = f"Insert {what} before line{'s' * (len(places) > 1)} {where}"
    edits, doubt = [], None
    for place in places:
        doubt = doubt or (_divergence(case, place) if with_barrier else None)
        if with_barrier and (obstacle := _schedule(case, place)):
            return Advice(title, doubt or obstacle)
        lines = wait + _barrier(kernel, place.op) * with_barrier
        edits += [insert_before(kernel.tree, place.op, lines), *editor.declaring(lines)]
    return Candidate(title, tuple(dict.fromkeys(edits)), doubt=doubt)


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


def places_before(instr: Instr) -> list[Instr]:
    """The op and the ops around it in its function, outermost first: the least often run."""
    places = list[Instr]()
    while (parent := instr.parent) and instr.row.opcode != "launch":
        if parent.row.opcode != "masked":  # whose region holds one op
            places.append(instr)
        instr = parent
    return places[::-1]


def _earlier_places(kernel: Kernel, instr: Instr) -> Iterator[Instr]:
    """For an op that only some threads may run: the branches before it, or its function's calls."""
    body = kernel.body_with(instr.op)
    if body is kernel.body:
        branches = [each for each in body.instrs[: body.instrs.index(instr)] if each.successors]
        yield from branches[: -_EARLIER_PLACES - 1 : -1]
    else:
        calls = [each for each in kernel.body.having("call") if each.symbol == body.symbol]
        for call in calls[:_EARLIER_PLACES]:
            yield from places_before(call)


def _next_trip(case: Case, earlier: Instr, place: Instr) -> Instr | None:
    """Where a second barrier keeps the earlier access apart from the last trip's later one."""
    if case.kernel.body_with(earlier.op) is not case.kernel.body_with(place.op):
        return None
    structure = case.structure_around(place)
    if not (loops := structure.loops_around(place) & structure.loops_around(earlier)):
        return None
    top = next((e for e in places_before(earlier) if loops <= structure.loops_around(e)), None)
    return None if top is place else top


def barrier_obstacle(case: Case, place: Instr) -> str | None:
    return _divergence(case, place) or _schedule(case, place)


def _divergence(case: Case, place: Instr) -> str | None:
    line = case.editor.line
    if not (divider := case.uniformity.divider(place)):
        return None
    if not divider.parent:
        return f"ldsx cannot show that all threads call the function on line {line(divider.op)}"
    return (
        f"for some inputs only some threads may get past line {line(divider.op)} to that "
        "place, and a barrier needs them all: move the accesses out of it, or make it uniform"
    )


def _schedule(case: Case, place: Instr) -> str | None:
    """Why one more barrier may change what the others do."""
    line, offset = case.editor.line, case.kernel.tree.offset
    barriers = case.remember(_hardware_barriers, lambda: _hardware_barriers(case.kernel))
    if staggered := staggered_barrier(case):
        return (
            f"only some waves may take the barrier on line {line(staggered.op)}, "
            "and one more would change which barriers meet"
        )
    halves = [(instr.op, each) for instr, each in barriers if each.signals != each.waits]
    before = sum(offset(op) < offset(place.op) for op, _ in halves)
    opened = [op for op, each in halves[:before][-1:] if each.signals]
    if split := opened + [op for op, each in halves[before:][:1] if each.waits]:
        return f"it may fall between the halves of the split barrier on line {line(split[0])}"
    return None


def _hardware_barriers(kernel: Kernel) -> list[tuple[Instr, Barrier]]:
    """Those that only count arrivals, so that waves may meet at different ones; in text order."""
    found = []
    for body in kernel.bodies:
        for instr in (*body.having("barrier"), *body.having("assembly")):
            payload = instr.decoded.payload
            for step in payload.steps if isinstance(payload, Assembly) else [payload]:
                if isinstance(step, Barrier) and not step.convergent:
                    found += [(instr, step)] * (step.signals or step.waits)
    return sorted(found, key=lambda each: kernel.tree.offset(each[0].op))


def staggered_barrier(case: Case) -> Instr | None:
    """A barrier under a condition on the thread's id, as in a ping-pong schedule."""

    def find() -> Instr | None:
        by_id = Uniformity(case.kernel, case.structure_of, case.ranges, suspicious=False)
        dividers = ((each, by_id.divider(each)) for each, _ in _hardware_barriers(case.kernel))
        return next((each for each, divider in dividers if divider and divider.parent), None)

    return case.remember(staggered_barrier, find)
