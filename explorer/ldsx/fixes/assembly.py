"""Fixes for assembly text. Waiting longer changes no result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ldsx.base.edits import Advice
from ldsx.checks.problems import Problem
from ldsx.checks.rules.registers import UsedEarly
from ldsx.checks.wait_counts import counter_waits
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.editing import insert_before, replace_in
from ldsx.hardware.counters import queues_of, spell_wait
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp
from ldsx.trace.registers.in_flight import counts_of, functions_of

_LONGEST_CLAUSE = 64


def fix_assembly(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    fact, op, function = problem.fact, problem.place, case.kernel.op
    if not (isinstance(op, InstructionOp) and isinstance(function, FunctionOp)):
        return
    if isinstance(fact, UsedEarly):
        if fact.loose:
            yield from _tightening(case, fact.loose, fact.use.load.queue.counter, fact.loose_count)
        yield _inserting(case, op, [spell_wait(*each) for each in fact.counts])
    elif problem.code in ("missing-wait", "unfenced-barrier"):
        before = problem.barrier if isinstance(problem.barrier, InstructionOp) else op
        yield from _waiting(case, problem.related[0][0], before)
    elif problem.code == "race":
        yield _barrier(case, function, op)


def _waiting(case: Case, pending: object, before: InstructionOp) -> Iterator[Candidate | Advice]:
    """Have an LDS access or a direct load complete by some instruction."""
    target, (ops, position) = case.kernel.target, _block_of(case, before)
    name = pending.instruction.name if isinstance(pending, InstructionOp) else ""
    for counter, _ in queues_of(name, target.generation)[-1:]:
        waits = (
            op for op in reversed(ops[:position]) if counter in counts_of(op.instruction, target)
        )
        if last := next(waits, None):
            for each in counter_waits(case.analysis, last):
                if each.counter == counter and each.loosest is not None:
                    yield from _tightening(case, last, counter, each.loosest)
        yield _inserting(case, before, [spell_wait(counter, 0)])


def _tightening(case: Case, wait: InstructionOp, counter: str, count: int) -> Iterator[Candidate]:
    old = counts_of(wait.instruction, case.kernel.target).get(counter)
    pattern = rf"(?:\b{counter}\s*\(\s*|s_wait_{counter}\s+)(0x\w+|\d+)\s*(?:\)|$)"
    edit = replace_in(case.kernel.tree, wait, pattern, str(count))
    if edit and old is not None and count < old and wait.address is None:
        title = f"Tighten the wait on line {case.editor.line(wait)} to {counter}({count})"
        yield Candidate(title, (edit,), subject=wait)


def _barrier(case: Case, function: FunctionOp, op: InstructionOp) -> Candidate | Advice:
    """The hardware's barrier only counts arrivals, so all waves must pass the same ones."""
    generation = case.kernel.target.generation
    lines = ["s_barrier_signal -1", "s_barrier_wait -1"] if generation >= 12 else ["s_barrier"]
    lines.insert(0, spell_wait(queues_of("ds_read_b32", generation)[0].counter, 0))
    places = {
        block
        for block, ops in enumerate(function.blocks)
        if any(each is op or each.instruction.name.startswith("s_barrier") for each in ops)
    }
    jumps = [(block, to) for block, edges in enumerate(function.edges) for to in edges]
    if (
        case.kernel.callees
        or any(
            to is None or a < place < to or to <= place <= a for a, to in jumps for place in places
        )
        or not places
    ):
        title = f"Add a barrier before line {case.editor.line(op)}"
        return Advice(title, "ldsx cannot show that all waves would then pass the same barriers")
    return _inserting(case, op, lines)


def _inserting(case: Case, op: InstructionOp, lines: Sequence[str]) -> Candidate | Advice:
    what = " and ".join(f"'{line}'" for line in lines)
    title = f"Add {what} before line {case.editor.line(op)}"
    if obstacle := _obstacle(case, op):
        return Advice(title, obstacle)
    return Candidate(title, (insert_before(case.kernel.tree, op, lines),))


def _obstacle(case: Case, op: InstructionOp) -> str | None:
    """Why no instruction can go before this one."""
    if op.address is not None:
        return "this is a disassembly: change the source that it was built from"
    tree, (ops, position) = case.kernel.tree, _block_of(case, op)
    if tree.text[tree.line_start(tree.position(tree.offset(op))[0]) : tree.offset(op)].strip():
        return "the instruction shares its line"
    if any(None in edges for function in functions_of(case.kernel) for edges in function.edges):
        return "it would move code that a branch reaches by its distance"
    for distance, earlier in enumerate(
        reversed(ops[max(0, position - _LONGEST_CLAUSE) : position])
    ):
        name, length = earlier.instruction.name, (*earlier.instruction.operands, 0)[0]
        if name == "s_getpc_b64" and distance < 3:
            return "it would move code whose address is being computed"
        if name == "s_clause" and (not isinstance(length, int) or distance <= length & 63):
            return "it would split an s_clause"
    return None


def _block_of(case: Case, op: InstructionOp) -> tuple[list[InstructionOp], int]:
    def places() -> dict[InstructionOp, tuple[list[InstructionOp], int]]:
        blocks = (ops for function in functions_of(case.kernel) for ops in function.blocks)
        return {each: (ops, position) for ops in blocks for position, each in enumerate(ops)}

    return case.remember(_block_of, places)[op]
