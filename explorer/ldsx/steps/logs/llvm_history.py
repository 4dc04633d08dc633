"""How the IR stood before each of LLVM's dumps, in a log of `opt` or `llc -print-after-all`.

A pass dumps only what it ran on: the module, a function, a loop's blocks, or machine IR.
"""

from __future__ import annotations

import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ldsx.steps.diff import differ
from ldsx.steps.logs.texts import Excerpt, joined, whole
from ldsx.syntax.ops import SYMBOL
from ldsx.syntax.passlog import Dump
from ldsx.syntax.references import reachable

_HEAD = re.compile(rf"^define [^@\n]*+({SYMBOL}).*\n", re.MULTILINE)
_LABEL = re.compile(r'^([\w$.-]+|"[^"]*"):.*\n', re.MULTILINE)
_BLOCK_LINES = re.compile(r"(?:[ \t]+\S.*\n)*")
_FIRST_INSTRUCTION = re.compile(r"^  \S", re.MULTILINE)
_NAME = rf'{SYMBOL}|[#!]\d+|%(?:[\w$.-]++|"[^"]*")'
_ENTITY = re.compile(
    rf"^(?:(?:attributes )?({_NAME}) = |declare [^@\n]*+({SYMBOL})|target |![a-z]).*\n",
    re.MULTILINE,
)
_NAMES = re.compile(_NAME)
_ATTACHED = re.compile(r"(?: #\d+)?(?:, ![\w.]+ !\d+)*$")
_NUMBER = re.compile(r"(?<=[#!])\d+")


class _Function(NamedTuple):
    head: Excerpt
    body: Excerpt
    """With its closing brace."""

    @property
    def excerpts(self) -> list[Excerpt]:
        return [self.head, self.body]


class LlvmHistory:
    """Indices are those of all the log's dumps, of which some may be MLIR's."""

    def __init__(self, log: str, dumps: Sequence[Dump]) -> None:
        self._log, self._dumps = log, dumps
        self._modules = [at for at, dump in enumerate(dumps) if dump.llvm_scope == "module"]
        self._given: list[list[Excerpt]] = []
        self._module: Dump | None = None
        self._functions: dict[str, _Function] = {}
        self._machine: dict[str, Excerpt] = {}
        self._blocks: dict[str, dict[str, Excerpt]] = {}
        self._partial: dict[str, list[str]] = {}
        self._folded_in: dict[int, list[str]] = {}
        self._lock = threading.Lock()
        self._entities = lru_cache(maxsize=4)(self._read_entities)

    def given(self, index: int) -> list[Excerpt]:
        """What a dump shows, as the dumps before it have it; empty if they do not."""
        with self._lock:
            for at in range(len(self._given), index + 1):
                self._given.append(self._place(at))
        return self._given[index]

    def folded_in(self, index: int) -> list[str]:
        """The loop passes whose changes show only in this dump, beside its own pass's."""
        self.given(index)
        return self._folded_in.get(index, [])

    def in_context(self, index: int, text: str) -> str:
        """Functions that were dumped alone, followed by what they name of their module.

        Attributes and metadata are numbered afresh in each dump, so a function gets its head as
        the module has it, and a line keeps its attachments only if the module has that very line.
        """
        heads = {head[1]: head[0] for head in _HEAD.finditer(text)}
        wanted = set(re.findall(SYMBOL, text))
        after = bisect_right(self._modules, index)
        # A function pass may add a global, which only the next dump of the module shows.
        around = [self._entities(at) for at in self._modules[max(0, after - 1) : after + 1]]
        around = [each for each in around if heads.keys() <= each.keys()]
        if not (around and heads):
            return text
        entities = min(around, key=lambda each: sum(
            name not in each and not name.startswith("@llvm.") for name in wanted
        ))  # fmt: skip
        known = {line for name in heads for line in entities[name].split("\n")}
        text = "\n".join(
            line if line in known else _ATTACHED.sub("", line) if line[-1:].isdigit() else line
            for line in text.split("\n")
        )
        for name, head in heads.items():
            old = entities[name].partition("\n")[0]
            text = text.replace(
                head, head[: _signature_end(head)] + old[_signature_end(old) :] + "\n"
            )

        def named_by(name: str) -> list[str]:
            if name in heads:
                return []
            found = _NAMES.findall(entities.get(name, ""))
            return [each for each in found if each[0] != "@" or name[:1] not in ("!", "")]

        needed = reachable(["", *_NAMES.findall(text)], named_by)
        return "".join([text, *(entities.get(name, "") for name in needed if name not in heads)])

    def _read_entities(self, index: int) -> dict[str, str]:
        """A module's definitions by name. The empty name has what holds for all of it."""
        dump, entities = self._dumps[index], {"": ""}
        for found in _ENTITY.finditer(self._log, dump.start, dump.end):
            name = found[1] or found[2] or ""
            entities[name] = entities.get(name, "") + found[0]
        functions = self._functions_in(dump)
        return entities | {name: joined(self._log, each.excerpts) for name, each in functions}

    def _place(self, index: int) -> list[Excerpt]:
        dump = self._dumps[index]
        if not dump.llvm_scope or dump.cut_off:
            return []
        if dump.llvm_scope == "blocks":
            return self._place_blocks(dump)
        if dump.llvm_scope == "machine":
            if self._log.find("bb.", dump.start, dump.end) < 0:  # selection has yet to fill it
                return [whole(self._log, dump)]
            earlier, function = self._machine.get(dump.symbol), self._functions.get(dump.symbol)
            self._machine[dump.symbol] = whole(self._log, dump)
            return [earlier] if earlier else function.excerpts if function else []
        functions = dict(self._functions_in(dump))
        if passes := [each for name in functions for each in self._partial.pop(name, ())]:
            self._folded_in[index] = list(dict.fromkeys(passes))
        for name in functions:
            self._blocks.pop(name, None)
        if dump.llvm_scope == "module":
            given = list(self._module_now())
            self._module, self._functions = dump, functions
            return given
        known = [self._functions[name] for name in functions if name in self._functions]
        self._functions |= functions
        for name in functions:
            self._machine.pop(name, None)
        return [excerpt for function in known for excerpt in function.excerpts]

    def _module_now(self) -> Iterator[Excerpt]:
        if self._module is None:
            yield from (each for f in self._functions.values() for each in f.excerpts)
            return
        at, log = self._module.start, self._log
        for name, old in self._functions_in(self._module):
            new = self._functions[name]
            if new != old:
                heads = {_NUMBER.sub("", joined(log, [each.head])) for each in (old, new)}
                yield Excerpt(at, old.head.start)
                yield old.head if len(heads) == 1 else new.head  # the module numbers its attributes
                yield new.body
                at = old.body.end
        yield Excerpt(at, whole(log, self._module).end)

    def _place_blocks(self, dump: Dump) -> list[Excerpt]:
        """They are not put back in their function, whose other blocks may have been renumbered."""
        function = self._functions.get(dump.symbol)
        if function is None:
            return []
        if dump.symbol not in self._blocks:
            self._blocks[dump.symbol] = dict(self._blocks_in(function.body))
        old, new = self._blocks[dump.symbol], dict(self._blocks_in(whole(self._log, dump)))
        given = [old[label] for label in new if label in old]
        old |= new
        if differ(joined(self._log, given), joined(self._log, new.values())):
            self._partial.setdefault(dump.symbol, []).append(dump.pass_name)
        return given

    def _blocks_in(self, part: Excerpt) -> Iterator[tuple[str, Excerpt]]:
        """By label. An entry block may have none."""
        labels = list(_LABEL.finditer(self._log, part.start, part.end))
        starts = [(each[1], each.start(), each.end()) for each in labels]
        entry_end = labels[0].start() if labels else part.end
        if entry := _FIRST_INSTRUCTION.search(self._log, part.start, entry_end):
            starts.insert(0, ("", entry.start(), entry.start()))
        for label, start, first in starts:
            lines = _BLOCK_LINES.match(self._log, first, part.end)
            yield label, Excerpt(start, lines.end() if lines else first)

    def _functions_in(self, dump: Dump) -> Iterator[tuple[str, _Function]]:
        log, at = self._log, dump.start
        while head := _HEAD.search(log, at, dump.end) or (
            at == dump.start and _on_title(log, dump)
        ):
            at = log.find("\n}\n", head.end() - 1, dump.end) + 3
            if at < head.end():
                return
            yield head[1], _Function(Excerpt(*head.span()), Excerpt(head.end(), at))


def _on_title(log: str, dump: Dump) -> re.Match[str] | None:
    """LLVM's call graph passes print a function on the very line of their title."""
    return re.compile(_HEAD.pattern.removeprefix("^")).match(log, dump.start, dump.end)


def _signature_end(head: str) -> int:
    """Where a function's attribute group and attachments begin."""
    found = re.search(r"\)[^()]*?(?= #\d| ![\w.]+ !\d| \{\s*$)", head)
    return found.end() if found else len(head.rstrip())
