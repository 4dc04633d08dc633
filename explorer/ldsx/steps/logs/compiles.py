"""Where one compile ends and the next begins, in a log of several such as an autotuner writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ldsx.syntax.mlir.printed import PrintedOp, functions_in
from ldsx.syntax.passlog import Dump

_OPENING = 8
"""How many dumps tell a pipeline's start."""
_VARIED = 4
"""Fewer passes than this may be a loop within one pipeline."""
_CLEAN_UPS = ("cse", "canonicalize", "sccp", "symbol-dce", "loop-invariant-code-motion")
_ADD_NO_BARRIER = (*_CLEAN_UPS, "convert-scf-to-cf", "lower-affine")
_STRUCTURED = ("scf.", "affine.for", "affine.if")
_BRANCHES = ("cf.br", "cf.cond_br")
_BARRIERS = ("gpu.barrier", "amdgpu.lds_barrier")


class _Stage(NamedTuple):
    """How far a dump's functions of one name have been lowered."""

    dump: Dump
    copies: int
    is_low: bool = False
    """All are in the LLVM dialect."""
    is_high: bool = False
    """None is."""
    is_flat: bool = False
    """Their control flow is all branches."""
    is_structured: bool = False
    """It is all loops and conditionals."""
    barriers: int = 0


def compiles_in(log: str, dumps: Sequence[Dump]) -> Iterator[Sequence[Dump]]:
    """No log marks this, and a doubt is settled so that more is checked."""
    for start, end in pairwise([0, *_restarts(log, dumps), len(dumps)]):
        yield from _rounds(log, dumps[start:end])


def _restarts(log: str, dumps: Sequence[Dump]) -> Iterator[int]:
    """Where a function goes back in a way that no pass explains, or the first passes come again."""
    keys = [_key(dump) for dump in dumps]
    stages = [_stages(log, dump) for dump in dumps]
    namesakes = {name for found in stages for name, stage in found.items() if stage.copies > 1}
    # A log of nothing but clean-ups leaves out the passes between them.
    shows_all = any(dump.pass_name not in _CLEAN_UPS for dump in dumps)
    start, has_module, known = 0, False, dict[str, _Stage]()
    lowered: set[str] = set()
    for index, (dump, found) in enumerate(zip(dumps, stages, strict=True)):
        opening = keys[start : start + _OPENING]
        is_rerun = (
            has_module
            and index >= start + _OPENING
            and keys[index : index + _OPENING] == opening
            and len({key[0] for key in opening}) >= _VARIED
            and _last_texts(log, [dump]) != _last_texts(log, [dumps[index - 1]])
        )
        seen = {n: s for n, s in found.items() if dump.root == "module" or n not in namesakes}
        went_back = not dump.cut_off and any(
            _went_back(known[name], new, shows_all) for name, new in seen.items() if name in known
        )
        if is_rerun or went_back or any(s.is_high and n in lowered for n, s in found.items()):
            yield index
            start, has_module, lowered, known = index, False, set(), {}
        known |= seen
        for name in found.keys() - seen.keys():  # one of the namesakes changed, but which?
            known.pop(name, None)
        if dump.root == "module" or dump.llvm_scope == "module":
            has_module = True
            # A kernel's namesake may be lowered later than it.
            lowered |= {name for name, stage in found.items() if stage.is_low}


def _went_back(old: _Stage, new: _Stage, shows_all: bool) -> bool:
    between = (old.dump if old.dump.before else new.dump).pass_name
    if old.is_flat and new.is_structured:
        return "cf-to-scf" not in between
    return shows_all and between in _ADD_NO_BARRIER and new.barriers > old.barriers


def _stages(log: str, dump: Dump) -> dict[str, _Stage]:
    by_name: dict[str, list[PrintedOp]] = {}
    for each in functions_in(log, dump.printed):
        by_name.setdefault(each.symbol, []).append(each)
    return {name: _stage(log, dump, copies) for name, copies in by_name.items()}


def _stage(log: str, dump: Dump, copies: list[PrintedOp]) -> _Stage:
    def has(words: tuple[str, ...]) -> bool:
        return any(log.find(word, op.start, op.end) >= 0 for op in copies for word in words)

    low = sum(op.name == "llvm.func" for op in copies)
    if low == len(copies):
        return _Stage(dump, len(copies), is_low=True)
    has_regions, has_branches = has(_STRUCTURED), has(_BRANCHES)
    return _Stage(
        dump,
        len(copies),
        is_high=not low,
        is_flat=has_branches and not has_regions,
        is_structured=has_regions and not has_branches,
        barriers=sum(log.count(word, op.start, op.end) for op in copies for word in _BARRIERS),
    )


def _rounds(log: str, dumps: Sequence[Dump]) -> Iterator[Sequence[Dump]]:
    """One short pipeline over and over. A round that changes nothing is no compile."""
    keys = [_key(dump) for dump in dumps]
    period = _period(keys)
    if not 0 < period <= len(keys) // 2 or _is_lowered_between(log, dumps[period - 1], dumps[-1]):
        yield dumps  # the second case is one pass that a lowering runs at several stages
        return
    start = 0
    for end in range(period, len(dumps), period):
        old, new = (_last_texts(log, dumps[at : at + period]) for at in (end - period, end))
        # The last round may be cut short, and is then compared with as much of the one before.
        so_far = dumps[end - period : min(end, len(dumps) - period)]
        if new not in (old, _last_texts(log, so_far)):
            yield dumps[start:end]
            start = end
    yield dumps[start:]


def _key(dump: Dump) -> tuple[str, bool, str, str]:
    return dump.pass_name, dump.before, dump.root, dump.symbol


def _period(keys: Sequence[object]) -> int:
    """The shortest shift that maps them onto themselves, by Knuth, Morris and Pratt's table."""
    borders = [-1]
    for key in keys:
        length = borders[-1]
        while length >= 0 and keys[length] != key:
            length = borders[length]
        borders.append(length + 1)
    return len(keys) - max(0, borders[-1])


def _is_lowered_between(log: str, first: Dump, last: Dump) -> bool:
    before, after = _stages(log, first), _stages(log, last)
    return any(after[name].is_low and not before[name].is_low for name in before.keys() & after)


def _last_texts(log: str, dumps: Sequence[Dump]) -> dict[tuple[str, str], str]:
    last = {(dump.root, dump.symbol): dump for dump in dumps}
    return {key: log[dump.start : dump.end].rstrip() for key, dump in last.items()}
