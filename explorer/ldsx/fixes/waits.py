"""Inserting or tightening a wait. Waiting longer changes no result, on the chip that it is for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ldsx.base.edits import Advice
from ldsx.base.settings import setting
from ldsx.checks.problems import Problem
from ldsx.fixes.barriers import inserting, instr_at, places_before
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.editing import insert_before, is_llvm_dialect, replace_in
from ldsx.fixes.safety.premises import exhaustive_runs, possible_targets
from ldsx.fixes.safety.uniformity import steering
from ldsx.hardware.counters import pack_waitcnt, spell_count
from ldsx.hardware.targets import Target
from ldsx.ir import payloads
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Engine
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op, integer_in
from ldsx.trace.events import Access, GlobalAccess, Mark, Wait

_DEEPEST_PIPELINE = 4
_MOST_TRIED = 16
_COUNT = (
    r"(?:(?:load|vmcnt)\s*\(|(?:load|count|bitfield|numGroups) = "
    r"|(?:cnt|mark|[._]group)(?:\s+|\(i\d+ ))(0x\w+|\d+)"
)


def add_load_wait(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    kernel = case.kernel
    load, access = instr_at(case, problem.related[0][0]), instr_at(case, problem.place)
    if not (load and access):
        return
    program = load.payload_if(payloads.Assembly)
    if program and program.unwaited:
        title = "Wait in a statement of inline assembly that has the value as a `+v` operand"
        yield Advice(title, "LLVM may move arithmetic above a wait that is not tied to its value")
        return
    copy = next((e.transfer for e in case.analysis.accesses[load.op] if e.transfer), None)
    if copy is None:  # a store that the wave's own copy may overtake
        wait = _counter_wait(kernel, access.op, "ds")
        yield _inserting(case, access, wait) if wait else _for_which_chip("Wait for the store")
        return
    if copy.engine == "bulk" and copy.barrier is not None:
        title = "Wait on the copy's mbarrier, with the parity of its phase"
        yield Advice(title, "which phase that is depends on how the kernel counts them")
        return
    if copy.engine == "events":
        yield Advice("Call wait_group_events", "the kernel must keep the copy's event for it")
        return
    yield from _tighter_wait(case, problem.barrier or access.op, access, copy.engine)
    if copy.engine == "wgmma":
        yield Advice("Wait with wgmma.wait_group", "its results must be tied to that wait")
        return
    waits = []
    if copy.asynchronous and kernel.target.is_amd and "mark" in kernel.body.opcodes:
        # The loosest wait that is enough keeps the pipeline going.
        deepest = _DEEPEST_PIPELINE if _counts_alike(case, access) else 1
        waits += [_spelled(kernel, "wait.asyncmark", n) for n in reversed(range(deepest))]
    if not kernel.target.is_amd:
        waits.append(_all_groups(kernel, copy.engine))
    elif copy.engine != "memory":
        counter = "tensor" if copy.engine == "tensors" else "async"
        waits.append(_spelled(kernel, f"s.wait.{counter}cnt", 0))
    elif wait := _counter_wait(kernel, load.op, "load"):
        waits.append(wait)
    else:
        yield _for_which_chip("Wait for the load before the barrier")
    if (barrier := instr_at(case, problem.barrier)) and _runs_with(case, barrier, access):
        for wait in waits:
            yield _inserting(case, _with_its_fence(case, barrier), wait)
    for place in places_before(access):
        for with_barrier in (False, True):
            yield from (_inserting(case, place, wait, with_barrier) for wait in waits)


def add_store_wait(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    """A wait alone would leave LLVM free to move the accesses across the barrier."""
    barrier, access = instr_at(case, problem.place), instr_at(case, problem.related[0][0])
    if not (barrier and access):
        return
    kernel, title = case.kernel, "Wait for LDS accesses before the barrier"
    events = case.analysis.trace.events
    # A workgroup's fence misses inline assembly, and would also end every direct load's flight.
    needs_wait = access.row.opcode == "assembly" or any(
        isinstance(each, Access) and each.transfer and not each.transfer.asynchronous
        for each in events
    )
    wait = _counter_wait(kernel, barrier.op, "ds") if needs_wait else None
    if needs_wait and not wait:
        yield _for_which_chip(title)
        return
    scope = "wavefront" if wait else "workgroup"
    fence = f'{"llvm." * (kernel.tree.language == "mlir")}fence syncscope("{scope}")'
    before = [*([wait.lines[0]] if wait else []), f"{fence} release"]
    edits = [insert_before(kernel.tree, barrier.op, before), *case.editor.declaring(before)]
    if after := _after_its_wait(case, barrier):
        edits.append(insert_before(kernel.tree, after.op, [f"{fence} acquire"]))
    what = f"{wait.shown} and fences" if wait else "fences"
    yield Candidate(
        f"Put {what} around the barrier on line {case.editor.line(barrier.op)}", (*edits,)
    )


def _after_its_wait(case: Case, signal: Instr) -> Instr | None:
    """The op that follows a barrier, or its second half."""
    halves = (e for e in case.analysis.ordering.barriers if e[1].waits)
    start = next(n for n, each in case.analysis.ordering.barriers if each.op is signal.op)
    wait = next((instr_at(case, each.op) for index, each in halves if index >= start), None)
    instrs = case.structure_around(wait).block_of[wait].instrs if wait else []
    return next(iter(instrs[instrs.index(wait) + 1 :]), None) if wait else None


class _Written(NamedTuple):
    """A wait, as the file's language has it and as a title says it."""

    lines: tuple[str, ...]
    shown: str


def _as_is(*lines: str) -> _Written:
    return _Written(lines, " and ".join(f"'{line}'" for line in lines))


def _inserting(
    case: Case, place: Instr, wait: _Written, with_barrier: bool = False
) -> Candidate | Advice:
    made = inserting(case, [place], list(wait.lines), with_barrier)
    return replace(made, title=made.title.replace(_as_is(*wait.lines).shown, wait.shown))


def _all_groups(kernel: Kernel, engine: Engine) -> _Written:
    """Copies that no group holds yet are put in one first."""
    name = "cp.async.bulk" if engine == "bulk" else "cp.async"
    if kernel.tree.language == "llvm":
        call = f"call void @llvm.nvvm.{name}"
        return _as_is(f"{call}.commit.group()", f"{call}.wait.group(i32 0)")
    wait = "wait_group" if engine == "bulk" else "wait.group"
    return _as_is(f"nvvm.{name}.commit.group", f"nvvm.{name}.{wait} 0")


def _for_which_chip(title: str) -> Advice:
    return Advice(
        title, f"that is written differently for each chip; name one with {setting('target')}"
    )


def _counter_wait(kernel: Kernel, op: Op, counter: str) -> _Written | None:
    """Waits until no `load`, or no `ds` op, is in flight. None if the possible chips disagree."""
    if not (kernel.tree.language == "llvm" or is_llvm_dialect(kernel, op)):
        return _as_is(f"amdgpu.memory_counter_wait {counter}(0)")

    def on(target: Target) -> _Written:
        if target.generation >= 12:
            return _spelled(kernel, f"s.wait.{counter}cnt", 0)
        counts, name = ((0, None), "vmcnt") if counter == "load" else ((None, 0), "lgkmcnt")
        packed = _spelled(kernel, "s.waitcnt", pack_waitcnt(target, *counts))
        return _Written(packed.lines, f"{name}(0) as {packed.shown}")

    first, *others = set(map(on, possible_targets(kernel)))
    return None if others else first


def _spelled(kernel: Kernel, name: str, count: int) -> _Written:
    if kernel.tree.language == "llvm":
        type = "i32" if name == "s.waitcnt" else "i16"
        return _as_is(f"call void @llvm.amdgcn.{name}({type} {count})")
    return _as_is(f"rocdl.{name} {count}")


def _tighter_wait(case: Case, before: Op, access: Instr, engine: Engine) -> Iterator[Candidate]:
    """Lower the count of the last wait before an op, by as little as will do."""
    kernel, tree = case.kernel, case.kernel.tree
    waits = case.remember((_loose_waits, engine), lambda: _loose_waits(case, engine))
    op = max(
        (e for e in waits if tree.offset(e) < tree.offset(before)), key=tree.offset, default=None
    )
    instr = instr_at(case, op)
    if not (op and instr and (place := replace_in(tree, op, _COUNT, ""))):
        return
    if not _runs_with(case, instr, access):
        return
    old = integer_in(tree.text[place.start : place.end]) or 0
    left, is_marked = waits[op]
    most = min(left, _MOST_TRIED) if _counts_alike(case, instr) else 1
    for count in reversed(range(_reliable_count(case, op, most - 1) + 1)):
        numbers = {_with_count(instr, old, count, target) for target in possible_targets(kernel)}
        if len(numbers) == 1 and (edit := replace_in(tree, op, _COUNT, str(numbers.pop()))):
            spelled = spell_count(engine, None if is_marked else count, count, kernel.target)
            line = case.editor.line(op)
            title = f"Tighten the wait on line {line} to {spelled}, to leave {count} in flight"
            yield Candidate(title, (edit,), subject=op)


def _loose_waits(case: Case, engine: Engine) -> dict[Op, tuple[int, bool]]:
    """Each one's count, and whether it counts groups."""
    events = case.analysis.trace.events
    waits = (e for e in events if isinstance(e, Wait) and e.engine in (None, engine))
    return {e.op: (n, bool(e.groups)) for e in waits if (n := e.leaves(engine) or e.groups)}


def _with_count(instr: Instr, old: int, count: int, target: Target) -> int:
    """An immediate with a new count of loads. The other counters that it packs stay as they are."""
    wait = instr.payload_if(payloads.Wait)
    counters = dict(wait.counts) if wait else {}
    if "waitcnt" in counters:
        others = pack_waitcnt(target, 0, None)
        field = pack_waitcnt(target, None, None) ^ others
        return (old & ~field) | (pack_waitcnt(target, count, None) & field)
    return (old & 255) | (count << 8) if "loadcnt_dscnt" in counters else min(old, count)


def _reliable_count(case: Case, wait: Op, most: int) -> int:
    """The highest count, up to `most`, that leaves nothing but direct loads in flight.

    The compiler may drop, merge or move an ordinary load or store, or make it a scalar one.
    """
    direct = most
    for event in case.analysis.trace.events:
        if isinstance(event, GlobalAccess):
            direct = 0
        elif isinstance(event, Access) and event.transfer:
            direct += event.active is None and not event.transfer.per_lane
        elif isinstance(event, Wait) and event.op is wait and event.memory:
            most = min(most, direct)
    return most


def _runs_with(case: Case, instr: Instr, access: Instr) -> bool:
    """No input can skip an op and still reach the access."""
    own, shared = (case.structure_around(each).controllers(each) for each in (instr, access))
    is_in_kernel = case.kernel.body_with(instr.op) is case.kernel.body
    return all(is_in_kernel and _is_fixed(case, each) for each in own - shared)


def _has_one_run(case: Case) -> bool:
    """No argument, workgroup, block or data changes which bytes are loaded and used, or by whom."""
    runs = case.remember(exhaustive_runs, lambda: exhaustive_runs(case.kernel))
    return len(runs) == 1 and all(
        each.proves_address for each in runs[0].trace.events if isinstance(each, Access)
    )


def _counts_alike(case: Case, wait: Instr) -> bool:
    """A count above 0 that is enough in the check's run is enough in every run."""
    if not case.remember(_has_one_run, lambda: _has_one_run(case)):
        return False
    body = case.kernel.body
    structure = case.structure_of(body)

    def conditions() -> set[Instr] | None:
        counted = {
            body.instr_of(each.op)
            for each in case.analysis.trace.events
            if isinstance(each, GlobalAccess | Mark) or (isinstance(each, Access) and each.transfer)
        }
        over = {each for instr in counted if instr for each in structure.controllers(instr)}
        return (
            None if None in counted else {e for e in over - {body.root} if not _is_fixed(case, e)}
        )

    unsure = case.remember(_counts_alike, conditions)
    return unsure is not None and unsure <= structure.controllers(wait)


def _is_fixed(case: Case, instr: Instr) -> bool:
    """A branch or loop goes the same way whatever the inputs."""
    values = steering(instr)
    return values is not None and all(case.ranges.each_thread(v, instr) is not None for v in values)


def _with_its_fence(case: Case, barrier: Instr) -> Instr:
    """The release fence that opens a barrier, or else the barrier."""
    instrs = case.structure_around(barrier).block_of[barrier].instrs
    before = instrs[max(0, instrs.index(barrier) - 1)]
    return before if before.row.opcode == "fence" else barrier
