"""From problems to findings. An unrolled kernel repeats one cause hundreds of times."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ldsx.base.cancel import give_way
from ldsx.base.findings import CODES, LIKEWISE, Finding, Related, Witness
from ldsx.base.origins import Origin
from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.conflicts import Conflict, conflicts_in_words
from ldsx.checks.wording import buffer_phrase, message_of
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree
from ldsx.trace.analysis import Analysis
from ldsx.trace.tensors import tensors_of
from ldsx.trace.values import Window

_MOST_ALIKE = 4
_MOST_RELATED = 20

SourceLine = tuple[str, int]


def findings_of(analysis: Analysis, problems: Iterable[Problem]) -> tuple[Finding, ...]:
    """One for each source line and buffer. With no source, one for many ops that are alike."""
    kernel = analysis.kernel
    by_line: dict[object, list[Problem]] = {}
    unplaced = []
    for problem in problems:
        give_way()
        is_alike_note = problem.code == "not-analysed" and problem.likeness is not None
        if is_alike_note or not (line := _line_of(kernel, problem)):
            unplaced.append(problem)
            continue
        other = next((source_line(kernel, place) for place, _ in problem.related), None)
        tensor = _tensor_of(analysis, problem)
        room = tensor.name if tensor else problem.buffer
        kind = type(problem.fact) if room else problem.fact.words()
        key = problem.code, problem.severity, line, room, other, kind
        by_line.setdefault(problem if _may_be_silenced(kernel, problem) else key, []).append(
            problem
        )
    groups = (*by_line.values(), *_alike(kernel, unplaced, _MOST_ALIKE))
    return tuple(_finding(analysis, group) for group in groups)


def reasons_of(kernel: Kernel, problems: Iterable[Problem]) -> tuple[str, ...]:
    """What was not followed."""
    groups = _alike(kernel, (each for each in problems if each.fact.is_gap), most_apart=1)
    return tuple(dict.fromkeys(_reason(kernel, *group) for group in groups))


def source_line(kernel: Kernel, place: Place) -> SourceLine | None:
    """A helper in another file serves many lines of the kernel's, so there it is the call's."""
    if not (origin := origin_of(kernel, place)):
        return None
    frames = origin, *origin.callers
    frame = next(each for each in frames if each.file == frames[-1].file)
    return frame.file, frame.line


def _line_of(kernel: Kernel, problem: Problem) -> SourceLine | None:
    """A compiler drops the places of accesses that it makes or merges. They are the kernel's."""
    own = source_line(kernel, problem.place)
    return own or (source_line(kernel, kernel.op) if problem.code == "bank-conflict" else None)


def origin_of(kernel: Kernel, place: Place) -> Origin | None:
    origin = kernel.origin_of(place)
    return origin and origin.in_users_code()


def _may_be_silenced(kernel: Kernel, problem: Problem) -> bool:
    if not (ignored := kernel.comments.ignored):
        return False
    places = problem.place, *(place for place, _ in problem.related[:1])
    return any(kernel.tree.line(place) in ignored for place in places)


def _alike(kernel: Kernel, problems: Iterable[Problem], most_apart: int) -> Iterator[list[Problem]]:
    groups: dict[object, list[Problem]] = {}
    for problem in problems:
        is_apart = problem.likeness is None or _may_be_silenced(kernel, problem)
        key = problem if is_apart else (problem.code, problem.severity, problem.likeness)
        groups.setdefault(key, []).append(problem)
    for group in groups.values():
        yield from [group] if len(group) > most_apart else ([each] for each in group)


def _tensor_of(analysis: Analysis, problem: Problem) -> Window | None:
    """Triton's tensors share one buffer, and it is they that the user knows."""
    if not (analysis.kernel.options.tensors and isinstance(problem.place, Op)):
        return None
    tensors = tensors_of(analysis.accesses.get(problem.place, []))
    if len(tensors) > 1 and problem.witness and problem.buffer:
        at = problem.witness.start - (analysis.base_of(problem.buffer) or 0)
        tensors = [each for each in tensors if each.start <= at < each.end]
    return next(iter(tensors), None)


def _reason(kernel: Kernel, problem: Problem, *alike: Problem) -> str:
    place = f"line {kernel.tree.line(problem.place)}: " * (problem.place is not kernel.op)
    return place + message_of(problem, len(alike))


def _finding(analysis: Analysis, group: list[Problem]) -> Finding:
    give_way()
    kernel = analysis.kernel
    conflicts = [each.fact for each in group if isinstance(each.fact, Conflict)]
    has_source = bool(_line_of(kernel, group[0]))
    if conflicts and has_source:
        group = sorted(group, key=lambda each: -getattr(each.fact, "lost", 0))
    problem, *alike = group
    if (tensor := _tensor_of(analysis, problem)) and problem.buffer:
        problem = replace(problem, fact=problem.fact.within(tensor))
    if conflicts and has_source:
        room = tensor.name if tensor else buffer_phrase(conflicts[0].buffer)
        message = conflicts_in_words(conflicts, room)
    else:
        message = message_of(problem, len(alike))
    others = {_line_of(kernel, each) or each.place: each.place for each in alike}
    others.pop(_line_of(kernel, problem) or problem.place, None)
    likewise = [(place, LIKEWISE) for place in others.values()][:_MOST_RELATED]
    related = tuple(
        Related(*_position(kernel.tree, place)[:2], note, kernel.file, origin_of(kernel, place))
        for place, note in (*problem.related, *likewise)
    )
    line, column, end = _position(kernel.tree, problem.place)
    return Finding(
        problem.code,
        problem.severity or CODES[problem.code][0],
        kernel.name,
        kernel.file,
        line,
        column,
        message,
        related,
        end,
        _witness(problem),
        origin_of(kernel, problem.place),
        tensor.name if tensor else problem.buffer.label if problem.buffer else None,
        sum(each.lost for each in conflicts) if conflicts else None,
    )


def _witness(problem: Problem) -> Witness | None:
    if not problem.values:
        return problem.witness
    values = {each.name: each.value for each in problem.values}
    return replace(problem.witness or Witness(), values=values)


def _position(tree: Tree, place: Place) -> tuple[int, int, int]:
    """The line, and the columns of the part of it that the place covers."""
    line, column = tree.position(tree.offset(place))
    text = place.piece.text[place.start : place.end].partition("\n")[0].rstrip()
    return line, column, column + len(text)
