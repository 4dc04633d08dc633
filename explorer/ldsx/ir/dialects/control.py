"""Control flow: branches, loops and calls."""

from __future__ import annotations

import re
from itertools import accumulate, pairwise

from ldsx.ir.dialects.shared import applied_map, folded, operands, segment_sizes, written_out
from ldsx.ir.form import Form, require
from ldsx.ir.payloads import (
    Branch,
    Edge,
    Formula,
    Formulas,
    Loop,
    OperandAt,
    Parallel,
    Switch,
)
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.ops import integers_in

CALLS = frozenset(
    "func.call func.call_indirect llvm.call llvm.call_intrinsic fir.call tt.call util.call".split()
)


def _branch(form: Form) -> Branch:
    switches = form.name.endswith("switch")
    if form.generic:
        first = int(not form.name.endswith(".br"))
        counts = segment_sizes(form)[1:] or [form.operand_count - first]
        if switches:
            counts = counts[:1] + integers_in(form.attribute("case_operand_segments"))
        runs = pairwise(accumulate(counts, initial=first))
        passed = [tuple(range(start, end)) for start, end in runs]
        cases = integers_in((form.attribute("case_values") or "").partition(":")[0])
    else:
        lists = (
            form.text[m.end() : brackets.group_end(form.text, m.end() - 1)] if m[1] else ""
            for m in re.finditer(r"\^\s*(\()?", form.text)
        )
        passed = [tuple(map(int, re.findall(r"%(\d+)", each))) for each in lists]
        cases = [int(case) for case in re.findall(r"(?<![\w%])(-?\d{1,30})\s*:\s*\^", form.text)]
    require(all(0 <= n < form.operand_count for each in passed for n in each), "wrong operands")
    require(not switches or len(cases) == len(passed) - 1, "its cases do not match its blocks")
    values = [None, *cases] if switches else [None] * len(passed)
    return Branch(tuple(map(Edge, passed, values)))


def _condition(form: Form) -> Formulas:
    return Formulas(operands(form, 0, 1))


def _affine_condition(form: Form) -> Formulas:
    return Formulas((folded("and", [1, *applied_map(form, form.text, 0)[0]]),))


def _switch(form: Form) -> Switch:
    # Generic syntax puts the default region first; custom syntax, last.
    listed = form.attribute("cases") or " ".join(re.findall(r"case\s+(\S+)", form.text))
    cases = tuple((case, n + form.generic) for n, case in enumerate(integers_in(listed)))
    return Switch(cases, 0 if form.generic else len(cases))


def _for(form: Form) -> Loop:
    lower, upper, step = operands(form, 0, 3)
    signed = not form.has("unsigned", "unsignedCmp")
    return Loop(lower, upper, step, signed, inclusive=form.name == "fir.do_loop")


def _affine_for(form: Form) -> Loop:
    if form.generic:
        keys = (("lowerBoundMap", "lower_bound"), ("upperBoundMap", "upper_bound"))
        texts = [form.attribute(new) or form.attribute(old) or "" for new, old in keys]
        steps = integers_in(form.attribute("step"))
    else:
        texts = re.split(r"\sto\s|\sstep\s|\siter_args|\{", form.text.partition("=")[2])
        require(len(texts) > 2, "a bound is missing")
        steps = integers_in(texts[2]) if form.has("step") else []
    bounds, first = [], 0
    for text, operator in zip(texts, ("max", "min"), strict=False):
        if "(" in text:
            results, first = applied_map(form, text, first)
        else:
            results, first = written_out(form, text.strip()), first + ("%" in text)
        bounds.append(folded(operator, results))
    return Loop(bounds[0], bounds[1], steps[0] if steps else 1)


def _parallel_bounds(form: Form, rank: int) -> list[tuple[Formula, ...]]:
    lists: list[tuple[Formula, ...]] = []
    if form.name == "scf.parallel":
        lists += (operands(form, n * rank, rank) for n in range(3))
    elif form.generic and form.name == "scf.forall":
        for key in ("staticLowerBound", "staticUpperBound", "staticStep"):
            used = sum(isinstance(item, OperandAt) for each in lists for item in each)
            lists.append(form.indices(key, 0, used))
    elif form.generic:
        lower, first = applied_map(form, form.attribute("lowerBoundsMap"), 0)
        upper, _ = applied_map(form, form.attribute("upperBoundsMap"), first)
        lists += lower, upper, tuple(integers_in(form.attribute("steps")))
    else:
        for word, usual in (("=", "0"), ("(?:to|in)", "1"), ("step", "1")):
            lists.append(
                written_out(form, brackets.group_after(form.text, word) or ",".join(usual * rank))
            )
    require(all(len(each) == rank for each in lists), "its bounds do not match its indices")
    return lists


def _parallel(form: Form) -> Parallel:
    mapping = form.attribute("mapping") or ""
    if re.search(r"workgroup_mapping|gpu\.block<", mapping):
        return Parallel((), "workgroups")
    axes = tuple(re.findall(r"gpu\.thread<(\w+)>", mapping))
    if mapping and not axes:
        return Parallel((), "unknown")
    rank = form.argument_count - form.result_count * (form.name == "scf.forall")
    require(rank >= 0 and len(axes) in (0, rank), "its mapping does not match its indices")
    loops = tuple(map(Loop, *_parallel_bounds(form, rank)))
    return Parallel(loops, "threads" if axes else "nothing", axes)


_FOR = "to step iter_args"
_AFFINE_FOR = "min max affine_map lowerBoundMap upperBoundMap lower_bound upper_bound"
_PARALLEL = """
    to in step init reduce shared_outs mapping staticLowerBound staticUpperBound staticStep steps
    lowerBoundsMap upperBoundsMap lowerBoundsGroups upperBoundsGroups reductions
"""

ROWS = (
    Row(
        "cf.br llvm.br cf.cond_br llvm.cond_br cf.switch llvm.switch",
        "branch",
        _branch,
        "control",
        flags="case_values case_operand_segments",
    ),
    Row(
        "func.return llvm.return gpu.return gpu.terminator scf.yield affine.yield fir.result"
        " scf.condition llvm.unreachable",
        "exit",
        effect="control",
    ),
    Row("scf.if fir.if", "if", _condition, "control", flags="else"),
    Row("affine.if", "if", _affine_condition, "control", flags="else condition affine_set"),
    Row("scf.index_switch", "switch", _switch, "control", flags="case cases default"),
    Row("scf.execute_region memref.alloca_scope", "scope", effect="control", flags="no_inline"),
    Row("vector.mask", "masked", effect="control"),
    Row("scf.for", "loop", _for, "control", flags=f"{_FOR} unsigned unsignedCmp"),
    Row("fir.do_loop", "loop", _for, "control", flags=f"{_FOR} unordered finalValue attributes"),
    Row("affine.for", "loop", _affine_for, "control", flags=f"{_FOR} {_AFFINE_FOR}"),
    Row("scf.while", "while", effect="control", flags="do attributes"),
    Row(
        "scf.forall scf.parallel affine.parallel", "parallel", _parallel, "control", flags=_PARALLEL
    ),
    Row(" ".join(CALLS), "call", effect="unknown", flags=None),
)
