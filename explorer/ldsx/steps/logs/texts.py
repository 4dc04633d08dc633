"""Pieces an op's text together from the dumps of a pass log, knowing where each line came from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from ldsx.base.options import Options
from ldsx.ir.declarations import chip_in
from ldsx.kernels.kernel import Kernel
from ldsx.steps.logs.history import Entry, History
from ldsx.steps.logs.prints import Print
from ldsx.syntax.ops import SYMBOL
from ldsx.syntax.passlog import Dump
from ldsx.syntax.references import ALIAS, aliases_needed, reachable, symbols_named

_DEFINITION = re.compile(rf"^({ALIAS}) = .*\n", re.MULTILINE)
_IN_LDS = r".*(?:, 3(?: : i\d+)?>|workgroup>|ptr<3>)"
_LLVM_LDS_GLOBAL = re.compile(rf"addrspace\(3\)\*? ({SYMBOL})")
_LIBRARY = ("__ocml_", "__ockl_", "__nv_", "llvm.")


@dataclass(frozen=True, slots=True, order=True)
class Excerpt:
    """Whole lines of the log."""

    start: int
    end: int
    shift: int = 0
    """Spaces to put before each line, or to take away."""


def joined(log: str, excerpts: Iterable[Excerpt]) -> str:
    return "".join(_shifted(log[each.start : each.end], each.shift) for each in excerpts)


def whole(log: str, dump: Dump) -> Excerpt:
    end = dump.end
    while end > dump.start + 1 and log.startswith("\n\n", end - 2):
        end -= 1
    return Excerpt(dump.start, end)


def other_side(entry: Entry, *, is_past: bool) -> list[Excerpt]:
    """The entry's op as the dumps before it in the history have it; empty if they do not.

    Where they have only some members, its own text stands in for the others.
    """
    own = entry.printed
    if entry.earlier:
        return _with_aliases(entry.earlier, list(_pieces(entry.earlier, entry.time, 0, {})))
    if not (entry.parts or entry.strays):
        return []
    swaps: dict[Print, Print | None] = {**dict.fromkeys(_added(entry) * is_past), **entry.parts}
    *pieces, last = _pieces(own, entry.time, 0, swaps)
    closing = max(last.start, own.log.rfind("\n", 0, own.end - 1) + 1)
    pieces.append(replace(last, end=closing))
    for stray in entry.strays:
        pieces += _pieces(stray, entry.time, 2, {})
    return _with_aliases(own, [*pieces, replace(last, start=closing)])


def unseen(entry: Entry, *, is_past: bool) -> list[str]:
    """The members for which `other_side` has only the entry's own text."""
    if not (entry.parts or entry.strays):
        return []
    known = {*entry.parts, *_added(entry) * is_past}
    known |= {inner for each in known for inner in each.walk()}
    members = (each for each in entry.printed.walk() if each not in known and not each.members)
    return [each.symbol or each.op for each in members]


def surroundings(history: History, entry: Entry, text: str) -> list[Excerpt]:
    """The globals and functions of its module that a function's text names, and those they do."""
    own = entry.printed
    if own.is_container or not own.symbol:
        return []

    def siblings(text: str) -> Iterator[Print]:
        named = (history.sibling(entry, each) for each in symbols_named(text) if each != own.symbol)
        return (op for op in named if op and not op.is_container)

    ops = reachable(siblings(text), lambda op: siblings(op.text))
    excerpts = (_with_aliases(op, [Excerpt(op.start, op.end, -op.indent)]) for op in ops)
    return list(dict.fromkeys(chain.from_iterable(excerpts)))


def with_chip(options: Options, entry: Entry) -> Options:
    """A nested dump leaves out the ops around it, one of which may name the chip."""
    around: Print | None = entry.printed
    while around and not options.target:
        log = around.log
        head = Excerpt(around.start, log.find("\n", around.start) + 1)
        if chip := chip_in(joined(log, [*_aliases(around, [head]), head])):
            return options if around is entry.printed else replace(options, target=chip)
        around = around.slot.owner
    return options


def lacks_context(kernel: Kernel) -> bool:
    """It was dumped alone, and names an LDS global or a function that the log has not shown."""
    if kernel.tree.language == "llvm":
        text = "\n" + kernel.tree.text
        return any(f"\n{name} = " not in text for name in set(_LLVM_LDS_GLOBAL.findall(text)))
    if kernel.module.op:
        return False
    defined = {op.symbol for op in kernel.module.ops}
    bodies = kernel.bodies
    if any(s not in defined and not s.startswith(_LIBRARY) for b in bodies for s in b.called):
        return True
    missing = {symbol for body in bodies for symbol in body.addressed} - defined
    uses = (rf'[@"]{re.escape(symbol)}(?![\w$.-]){_IN_LDS}' for symbol in missing)
    return any(re.search(use, kernel.tree.text) for use in uses)


def _added(entry: Entry) -> list[Print]:
    """Members that the known parts name now and did not before, such as an outlined kernel."""
    now = {symbol for part in entry.parts for symbol in symbols_named(part.text)}
    then = (*entry.parts.values(), *entry.strays)
    new = now.difference(*(symbols_named(part.text) for part in then))
    return [each for each in entry.printed.walk() if each.symbol in new]


def _pieces(
    op: Print, time: int, indent: int, swaps: Mapping[Print, Print | None]
) -> Iterator[Excerpt]:
    at, shift = op.start, indent - op.indent
    for slot in op.members:
        first = slot.prints[0]
        member = swaps.get(first, slot.before(time))
        inner = list(_pieces(member, time, indent + 2, swaps)) if member else []
        if inner != [Excerpt(first.start, first.end, shift)]:
            yield Excerpt(at, first.start, shift)
            yield from inner
            at = first.end
    yield Excerpt(at, op.end, shift)


def _with_aliases(op: Print, pieces: list[Excerpt]) -> list[Excerpt]:
    dump = op.dump
    if op.indent:
        return [*_aliases(op, pieces), *pieces]
    head, tail = Excerpt(dump.start, op.start), Excerpt(op.end, whole(op.log, dump).end)
    return [each for each in (head, *pieces, tail) if each.start < each.end]


def _aliases(op: Print, pieces: list[Excerpt]) -> list[Excerpt]:
    """The definitions in an op's dump that these pieces need."""
    definitions = _definitions(op.log, op.dump)

    def value_of(name: str) -> str | None:
        return joined(op.log, [definitions[name]]) if name in definitions else None

    needed = aliases_needed(joined(op.log, pieces), value_of) if definitions else ()
    return sorted(definitions[name] for name in needed)


@lru_cache(maxsize=4)
def _definitions(log: str, dump: Dump) -> dict[str, Excerpt]:
    spans = (dump.start, dump.root_start), (dump.root_end, dump.end)
    return {m[1]: Excerpt(*m.span()) for span in spans for m in _DEFINITION.finditer(log, *span)}


def _shifted(text: str, shift: int) -> str:
    if not (shift and text):
        return text
    old, new = "\n" + " " * -shift, "\n" + " " * shift
    return ("\n" + text[:-1]).replace(old, new)[1:] + "\n"
