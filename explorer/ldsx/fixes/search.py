"""Choosing the fixes for one finding, or for a whole text.

Reading an edited text costs its whole length, so all kernels try their candidates in one copy.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Generic, Protocol, Self, TypeVar

from ldsx.base.edits import Advice, Edit, Fix, Remedies, Shifts, apply_edits, chained
from ldsx.base.findings import Finding, Report
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.checks.problems import Problem
from ldsx.fixes import recheck
from ldsx.fixes.alignment import realign
from ldsx.fixes.assembly import fix_assembly
from ldsx.fixes.barriers import add_barrier
from ldsx.fixes.candidates import Candidate, Case, Proposer
from ldsx.fixes.conflicts import spread_banks
from ldsx.fixes.editing import Editor
from ldsx.fixes.launch_size import resize_launch
from ldsx.fixes.safety.structure import Structure
from ldsx.fixes.waits import add_load_wait, add_store_wait
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.locations import origin_of
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.trace.analysis import Analysis

PROPOSERS: dict[str, Proposer] = {
    "race": add_barrier,
    "missing-wait": add_load_wait,
    "unfenced-barrier": add_store_wait,
    "dynamic-size-missing": resize_launch,
    "dynamic-size-too-small": resize_launch,
    "misaligned": realign,
    "bank-conflict": spread_banks,
}
_MOST_ROUNDS = 12
_MOST_TRIALS = 64
"""For one kernel in one round. With `_MOST_ROUNDS`, it keeps the time linear in the text."""
_FEW = 4
"""So many faults of a kind are fixed one by one, as one fix may remove the others."""


class Fixable(Protocol):
    """What fixing needs of a `Document`, which is a layer above."""

    @property
    def text(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def tree(self) -> Tree: ...
    @property
    def kernels(self) -> list[Kernel]: ...
    def named(self, name: str | None) -> list[Kernel]: ...
    def analysis(self, kernel: Kernel) -> Analysis: ...
    def check(self, kernels: Iterable[Kernel]) -> Report: ...
    def edited(self, text: str) -> Self: ...
    def as_saved(self, text: str) -> str: ...


Text = TypeVar("Text", bound=Fixable)


@record()
class Remark:
    """A fix, made or only described."""

    kernel: str
    words: str
    origin: Origin | None

    def __str__(self) -> str:
        return f"@{self.kernel}: {self.words}"


@dataclass(slots=True)
class FixedText(Generic[Text]):
    """Its edits, and the lines that its remarks name, are of the text before any fix."""

    document: Text
    edits: list[Edit] = field(default_factory=list)
    made: list[Remark] = field(default_factory=list)
    described: list[Remark] = field(default_factory=list)
    unfinished: bool = False
    """There may be more to fix than one call attempts."""


@record()
class _Trial:
    """A kernel in an edited text; None if it can no longer be found there."""

    after: Analysis | None
    shifts: Shifts


class _Attempt:
    """One finding, and the candidate that it has come to."""

    def __init__(self, case: Case, problem: Problem) -> None:
        self._kernel, self.problem = case.kernel, problem
        is_assembly = case.kernel.op.language == "amdgcn"
        proposer = fix_assembly if is_assembly else PROPOSERS[problem.code]
        self._proposals = _sure_first(proposer(case, problem))
        self.candidate: Candidate | None = None
        self.title = ""
        self._unsafe: Advice | None = None
        self._failed: Advice | None = None

    def advance(self, reason: str | None = None) -> Candidate | None:
        """Go to the next candidate. `reason` is why the present one will not do."""
        if reason and self.candidate:
            self._failed = self._failed or Advice(self.candidate.title, reason)
        self.candidate = None
        for proposal in self._proposals:
            if isinstance(proposal, Candidate):
                self.candidate = proposal
                break
            self._unsafe = self._unsafe or proposal
        return self.candidate

    @property
    def advice(self) -> Advice | None:
        return self._unsafe or self._failed

    def remark(self, words: object) -> Remark:
        kernel, place = self._kernel, self.problem.place
        origin = origin_of(place, kernel.body.aliases) if isinstance(place, Op) else None
        return Remark(kernel.name, str(words), origin)


def _sure_first(proposals: Iterable[Candidate | Advice]) -> Iterator[Candidate | Advice]:
    """Those that need a proof come last. Their doubt is the advice, if none is proved."""
    doubted = []
    for each in proposals:
        if isinstance(each, Candidate) and each.doubt:
            doubted.append(each)
            yield Advice(each.title, each.doubt)
        else:
            yield each
    yield from doubted


_STILL_THERE = "the finding would remain"


def _judge(case: Case, attempts: Sequence[_Attempt], trial: _Trial) -> str | list[_Attempt]:
    """The harm that their candidates do together, or else the attempts that failed."""
    before, after = case.analysis, trial.after
    candidates = [each.candidate for each in attempts if each.candidate]
    if after is None:
        return "the edited text could not be read"
    if harm := recheck.harm(before, after, candidates):
        return harm
    for attempt, candidate in zip(attempts, candidates, strict=True):
        attempt.title = recheck.title_of(candidate, before, after)
    left = recheck.remaining([each.problem for each in attempts], before, after, trial.shifts)
    return [each for each in attempts if each.problem in left]


def _problems(analysis: Analysis) -> dict[tuple[str, int, int], Problem]:
    tree, problems = analysis.kernel.tree, recheck.for_every_value(analysis)
    fixable = [each for each in reversed(problems) if each.code in PROPOSERS]
    # Lanes of one store race with no other op, and nothing can be put between them.
    fixable = [each for each in fixable if each.code != "race" or each.related]
    return {(each.code, *tree.position(tree.offset(each.place))): each for each in fixable}


def _trial(document: Fixable, edited: Fixable, index: int, shifts: Shifts) -> _Trial:
    found = len(edited.kernels) == len(document.kernels)
    return _Trial(edited.analysis(edited.kernels[index]) if found else None, shifts)


def remedies(document: Fixable, finding: Finding) -> Remedies:
    """The first fix that passes; for a conflict, the best padding and the best swizzle."""
    for index, kernel in enumerate(document.kernels if finding.code in PROPOSERS else ()):
        if kernel.name == finding.kernel and not kernel.is_broken:
            analysis = document.analysis(kernel)
            if problem := _problems(analysis).get((finding.code, finding.line, finding.column)):
                case = Case(analysis, Editor(document.tree), cache(Structure), None)
                return _remedies(document, index, case, _Attempt(case, problem))
    return Remedies()


def _remedies(document: Fixable, index: int, case: Case, attempt: _Attempt) -> Remedies:
    fixes: dict[str, Fix] = {}
    reason = None
    while "" not in fixes and (candidate := attempt.advance(reason)):
        if candidate.kind not in fixes:
            edited = document.edited(apply_edits(document.text, candidate.edits))
            trial = _trial(document, edited, index, Shifts(candidate.edits))
            if not (failed := _judge(case, [attempt], trial)):
                fixes[candidate.kind] = Fix(attempt.title, candidate.edits)
            reason = failed if isinstance(failed, str) else _STILL_THERE if failed else None
    advice = None if fixes else attempt.advice
    return Remedies(tuple(fixes.values()), (advice,) if advice else ())


class _Search:
    """One kernel's round: its first finding that can be fixed, or many alike."""

    def __init__(self, case: Case, findings: Iterable[Finding]) -> None:
        self._case = case
        self._by_code: dict[str, list[Problem]] = {}
        problems = _problems(case.analysis)
        for finding in sorted(findings, key=lambda each: each.code == "bank-conflict"):
            if problem := problems.get((finding.code, finding.line, finding.column)):
                self._by_code.setdefault(problem.code, []).append(problem)
        self.chosen: list[_Attempt] = []
        """Those on trial, and at the end those that passed."""
        self.described: list[Remark] = []
        self._steps = self._run()
        self.is_done = next(self._steps, True) is not None

    def hear(self, trial: _Trial) -> None:
        try:
            self._steps.send(trial)
        except StopIteration:
            self.is_done = True

    def _run(self) -> Generator[None, _Trial]:
        for code, alike in self._by_code.items():
            if len(alike) > (1 if code == "bank-conflict" else _FEW):
                yield from self._try([_Attempt(self._case, each) for each in alike])
                if self.chosen:
                    return
            for each in alike:
                yield from self._try([attempt := _Attempt(self._case, each)])
                if self.chosen:
                    return
                if attempt.advice:
                    self.described.append(attempt.remark(attempt.advice))
            if code == "race" and 1 < len(alike) <= _FEW:  # a proof may need them all
                yield from self._try([_Attempt(self._case, each) for each in alike])
                if self.chosen:
                    return

    def _try(self, attempts: list[_Attempt]) -> Generator[None, _Trial]:
        self.chosen = _compatible(attempts)
        while self.chosen:
            failed = _judge(self._case, self.chosen, (yield))
            if isinstance(failed, str):
                if len(self.chosen) > 1:  # nothing tells whose fault it is
                    self.chosen = []
                    return
                self.chosen[0].advance(failed)
            elif not failed:
                return
            else:
                for attempt in failed:
                    attempt.advance(_STILL_THERE)
            self.chosen = _compatible([each for each in self.chosen if each.candidate])


def _compatible(attempts: Iterable[_Attempt]) -> list[_Attempt]:
    """One for each subject, and one that moves buffers, so that each title states its own cost."""
    chosen, taken = [], set[object]()
    for attempt in attempts:
        if candidate := attempt.candidate or attempt.advance():
            claims = {each for each in (candidate.subject, candidate.room) if each}
            if taken.isdisjoint(claims):
                chosen.append(attempt)
                taken |= claims
    return chosen


def _edits_of(searches: dict[int, _Search], postponed: set[int]) -> list[Edit]:
    """A kernel whose fix rewrites text that another's does too is put off to the next round."""
    edits: dict[Edit, None] = {}
    rewritten: dict[int, Edit] = {}
    for index, search in list(searches.items()):
        own = [edit for each in search.chosen if each.candidate for edit in each.candidate.edits]
        rewrites = [edit for edit in own if edit.end > edit.start]
        if any(rewritten.get(edit.start, edit) != edit for edit in rewrites):
            postponed.add(index)
            del searches[index]
        else:
            rewritten.update((edit.start, edit) for edit in rewrites)
            edits.update(dict.fromkeys(own))
    return list(edits)


def _searches(
    original: Fixable, outcome: FixedText[Text], indices: Iterable[int], max_lds: int | None
) -> Iterator[tuple[int, _Search]]:
    document, shifts = outcome.document, Shifts(outcome.edits)
    editor = Editor(document.tree, lambda at: original.tree.position(shifts.back(at))[0])
    structures = cache(Structure)
    for index in indices:
        kernel = document.kernels[index]
        findings = [each for each in document.check([kernel]).findings if each.kernel]
        if any(each.code in PROPOSERS for each in findings):
            case = Case(document.analysis(kernel), editor, structures, max_lds)
            yield index, _Search(case, findings)


def fix_kernels(
    original: Text, kernel_name: str | None = None, max_lds: int | None = None
) -> FixedText[Text]:
    """Apply fixes until none is left, errors first, and describe those that cannot be made."""
    outcome, wanted = FixedText(original), set(original.named(kernel_name))
    active = {index for index, kernel in enumerate(original.kernels) if kernel in wanted}
    made: dict[int, list[Remark]] = {index: [] for index in sorted(active)}
    described: dict[int, list[Remark]] = {}
    for _ in range(_MOST_ROUNDS):
        document = trial = outcome.document
        searches = dict(_searches(original, outcome, sorted(active), max_lds))
        active, edits = set(), list[Edit]()
        for count in range(_MOST_TRIALS + 1):
            for search in searches.values() if count == _MOST_TRIALS else ():
                if not search.is_done:
                    search.chosen, search.is_done, outcome.unfinished = [], True, True
            tried, edits = edits, _edits_of(searches, active)
            if edits != tried:
                trial = trial.edited(apply_edits(document.text, edits)) if edits else document
            waiting = [(index, each) for index, each in searches.items() if not each.is_done]
            if not waiting:
                break
            shifts = Shifts(edits)
            for index, search in waiting:
                search.hear(_trial(document, trial, index, shifts))
        for index, search in searches.items():
            distinct = {each.candidate and each.candidate.edits: each for each in search.chosen}
            made[index] += (each.remark(each.title) for each in distinct.values())
            described[index] = [] if search.chosen else search.described
            active |= {index} if search.chosen else set()
        outcome.document, outcome.edits = trial, chained(outcome.edits, document.text, edits)
        if not active:
            break
    outcome.unfinished |= bool(active)
    outcome.made = [each for remarks in made.values() for each in remarks]
    outcome.described = [e for index in sorted(described) for e in _distinct(described[index])]
    return outcome


def _distinct(remarks: list[Remark]) -> Iterable[Remark]:
    return {each.words: each for each in remarks}.values()


def fix_all(document: Text, kernel_name: str | None = None) -> tuple[Text, list[str]]:
    """The document with every fix applied, and each fix's title."""
    outcome = fix_kernels(document, kernel_name)
    return outcome.document, list(map(str, outcome.made))
