"""A pass log as steps. It needs no compiler."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding, Related
from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap, MappedBuffer
from ldsx.steps.diff import differ
from ldsx.steps.line_matching import guess_origins
from ldsx.steps.llvm_lines import count_instructions, is_machine_ir
from ldsx.steps.logs.history import Entry, History
from ldsx.steps.logs.kernels import require_kernel
from ldsx.steps.logs.llvm_history import LlvmHistory
from ldsx.steps.logs.texts import (
    Excerpt,
    joined,
    lacks_context,
    other_side,
    surroundings,
    unseen,
    whole,
    with_chip,
)
from ldsx.steps.model import Failure, Line, Step, Steps
from ldsx.steps.step import StepLanguage, findings_in
from ldsx.syntax.mlir.printed import count_ops
from ldsx.syntax.passlog import LineNumbers, errors_after, plain_log, read_dumps
from ldsx.toolchain.traced_text import Origins

_MOST_NAMED = 3
_UNPRINTED: dict[tuple[str, ...], str] = {
    ("codegenprepare", "amdgpu-lower-buffer-fat-pointers"): "load-store-vectorizer"
}
"""A pass that runs between two others, and that LLVM 24 leaves out of its log."""
_count_printed = lru_cache(maxsize=8)(count_ops)

Placed = TypeVar("Placed", Finding, Related, MappedBuffer)


class PassLog(Steps):
    """One step for each dump, in the log's order. A failed pass does not end the row.

    A step shows the op that its pass ran on. One side of the pass is a dump, and the other is
    gathered from whichever dumps hold that op: earlier ones, or in a log that prints only before
    passes, later ones.
    """

    toolchain_name = "pass log"

    def __init__(
        self,
        text: str,
        name: str = "<log>",
        options: Options | None = None,
        kernel: str | None = None,
    ) -> None:
        self._log = plain_log(text, name)
        self._lines = LineNumbers(self._log)
        self._options = options or Options()
        self._kernel_name = kernel and kernel.removeprefix("@")
        self._dumps = dumps = read_dumps(self._log)
        if not dumps:
            raise LdsxError(f"{name}: no `IR Dump` headers here")
        self._past, self._future = History(self._log, dumps), History(self._log, dumps[::-1])
        self._llvm = LlvmHistory(self._log, dumps)
        self._guesses = lru_cache(maxsize=4)(self._guess_origins)
        self._printed_after = {d.pass_name for d in dumps if not (d.before or d.failed)}
        self._read = lru_cache(maxsize=4)(self._read_text)
        self._given = lru_cache(maxsize=4)(self._find_given)
        self._excerpts = cache(self._find_excerpts)
        self._holders = cache(self._find_holders)
        self._numbers = lru_cache(maxsize=16)(self._number_lines)
        self._latest: Document | None = None
        super().__init__(name, (self._maker(index)[0] for index in range(len(dumps))))
        if self._kernel_name:
            require_kernel(self._log, name, self._options, self._kernel_name)

    def file_lines(self, index: int, line: int) -> list[int]:
        return self._log_lines(self._excerpts(index))[line - 1 : line]

    def locate(self, file_line: int) -> Line | None:
        return self._places({file_line}, len(self)).get(file_line)

    def before(self, index: int) -> Document | None:
        text = self._given(self.step(index).index)
        return None if text is None else self._in_context(index, text)

    def counts_before(self, index: int) -> Counter[str]:
        count = count_instructions if self._dumps[index].is_llvm_ir else _count_printed
        return count(self._baseline(self.step(index)) or "")

    def lines_before(self, index: int, line: int) -> list[int]:
        return list(self._guesses(index).get(line, ()))

    def language_of(self, index: int) -> StepLanguage:
        scope = self._dumps[index].llvm_scope
        return "mir" if scope == "machine" else "llvm" if scope else "mlir"

    def symbol_of(self, index: int) -> str | None:
        """The function or other named op that a step's dump shows."""
        return self._dumps[index].symbol[1:].strip('"') or None

    def follows(self, step: Step, kernel: Kernel) -> bool:
        """A kernel of the step's document is wanted, is in its text, and is all in the log."""
        return (
            self._kernel_name in (None, kernel.name, kernel.host and kernel.host.symbol)
            and kernel.tree.offset(kernel.op) < len(step.text)
            and not (self._dumps[step.index].cut_off or lacks_context(kernel))
        )

    def op_counts_of(self, step: Step) -> Counter[str]:
        return _count_printed(step.text)

    def _looks_ahead(self, index: int) -> bool:
        """The step's pass has a dump before it, and none after."""
        earlier = self._dumps[index - 1]
        both = (
            index > 0
            and earlier.before
            and self._dumps[index].before
            and not self._dumps[index].is_llvm_ir
        )
        return both and earlier.pass_name not in self._printed_after

    def _maker(self, index: int) -> tuple[str, str]:
        """The pass that made a step's text, and its options."""
        dump = self._dumps[index - self._looks_ahead(index)]
        if dump.is_llvm_ir and dump.before:  # a function pass goes through one function at a time
            earlier = (self._dumps[at] for at in range(index - 1, -1, -1))
            alike = (d for d in earlier if d.symbol in ("", dump.symbol) or not dump.symbol)
            last = next(alike, None)
            if last and last.before and last.pass_name not in self._printed_after:
                return last.pass_name, ""
        if not dump.before or self._looks_ahead(index):
            return dump.pass_name, dump.options
        return f"before {dump.pass_name}" if index else "source", ""

    def _entry(self, index: int) -> tuple[History, Entry | None]:
        """The step's own dump, in the history that has the other side of its pass."""
        if self._dumps[index].cut_off or self._dumps[index].is_llvm_ir:
            return self._past, None
        if self._looks_ahead(index):
            return self._future, self._future.entry(len(self) - index)
        return self._past, self._past.entry(index)

    def _find_excerpts(self, index: int) -> list[Excerpt]:
        """Where in the log a step's text is."""
        if self._looks_ahead(index) and (entry := self._entry(index)[1]):
            return other_side(entry, is_past=False) or [whole(self._log, entry.printed.dump)]
        return [whole(self._log, self._dumps[index])]

    def _given_excerpts(self, index: int) -> list[Excerpt]:
        if self._dumps[index].is_llvm_ir and not self._dumps[index].cut_off:
            return self._llvm.given(index)
        if (entry := self._entry(index)[1]) is None:
            return self._excerpts(index)
        if self._looks_ahead(index):
            return [whole(self._log, entry.printed.dump)]
        return other_side(entry, is_past=True)

    def _find_given(self, index: int) -> str | None:
        excerpts = self._given_excerpts(index)
        return joined(self._log, excerpts) if excerpts else None

    def _make(self, index: int, token: CancelToken) -> Step:
        dump, entry = self._dumps[index], self._entry(index)[1]
        name, options = self._maker(index)
        own = entry.printed.dump if entry else dump
        scope = f" on {own.root} {own.symbol}".rstrip() if own.root not in ("", "module") else ""
        scope = f" on {own.symbol}" if own.is_llvm_ir and own.symbol else scope
        detail = (f"{name}{{{options}}}" if options else name) + scope
        step = Step(self, index, name, "dump", joined(self._log, self._excerpts(index)), detail)
        step.language = self.language_of(index)
        given = self._given(index)
        step.changed = bool(index) and (given is None or differ(given, step.text))
        step.notes = tuple(self._gaps(index, entry, step.text))
        if dump.failed:
            said = errors_after(self._log, self._dumps[index - 1]) if index else []
            step.error = Failure(
                said[0] if said else "the log says that this pass failed", None, True
            )
        elif not (index + 1 < len(self) and self._dumps[index + 1].failed):
            step.notes += tuple(
                f"the log goes on: error: {e}" for e in errors_after(self._log, dump)
            )
        return step

    def _gaps(self, index: int, entry: Entry | None, text: str) -> Iterator[str]:
        """What the log does not say about a step."""
        is_past = not self._looks_ahead(index)
        if self._dumps[index].cut_off:
            yield "this dump is cut off, so what the pass changed is not known"
        elif entry is None:
            if passes := self._llvm.folded_in(index):
                yield f"with the changes of {', '.join(passes)}, which printed only some blocks"
            pair = tuple(each.pass_name for each in self._dumps[max(0, index - 1) : index + 1])
            if (silent := _UNPRINTED.get(pair)) and differ(self._given(index) or "", text):
                yield f"with the changes of {silent}, for which this LLVM prints no dump"
        elif missing := unseen(entry, is_past=is_past):
            names = ", ".join(missing[:_MOST_NAMED]) + ", …" * (len(missing) > _MOST_NAMED)
            side = "before" if is_past else "after"
            yield f"not compared, as the log has no text of them {side} this pass: {names}"
        elif not (is_past or entry.earlier or entry.parts or entry.strays):
            yield "the log does not show what this pass made: this is what it was given"

    def _baseline(self, step: Step) -> str | None:
        return self._given(step.index)

    @cached_property
    def _first_lines(self) -> list[int]:
        return [self._lines.at(dump.start) for dump in self._dumps]

    def _dump_at(self, offset: int) -> int:
        return bisect_right(self._dumps, offset, key=lambda dump: dump.start) - 1

    def _log_lines(self, excerpts: list[Excerpt]) -> list[int]:
        """The log's number for each line."""
        spans = (map(self._lines.at, (each.start, each.end)) for each in excerpts)
        return [line for span in spans for line in range(*span)]

    def _origins(self, step: Step) -> Mapping[int, Origins]:
        lines = self._log_lines(self._given_excerpts(step.index))
        places = self._places(set(lines), step.index)
        origins: dict[int, dict[int, tuple[int, ...]]] = defaultdict(dict)
        for line, olds in self._guesses(step.index).items():
            found = sorted(places[n] for old in olds if (n := lines[old - 1]) in places)
            for at, group in groupby(found, itemgetter(0)):
                origins[at][line] = tuple(old for _, old in group)
        return origins

    def _guess_origins(self, index: int) -> Origins:
        return guess_origins(self._given(index) or "", self.step(index).text)

    def _places(self, wanted: set[int], stop: int) -> dict[int, Line]:
        """For lines of the log, the latest step before `stop` that shows each."""
        holders = {bisect_right(self._first_lines, line) - 1 for line in wanted}
        places: dict[int, Line] = {}
        for index in range(min(stop - 1, max(holders, default=-1) + 1), -1, -1):
            if len(places) == len(wanted):
                break
            if not holders.isdisjoint(self._holders(index)):
                numbers = self._numbers(index)
                found = (line for line in wanted if line in numbers and line not in places)
                places |= {line: (index, numbers[line]) for line in found}
        return places

    def _find_holders(self, index: int) -> set[int]:
        """The dumps that a step's text comes from."""
        return {self._dump_at(each.start) for each in self._excerpts(index)}

    def _number_lines(self, index: int) -> dict[int, int]:
        """From the log's lines to the step's."""
        return {line: n for n, line in enumerate(self._log_lines(self._excerpts(index)), 1)}

    def document_of(self, step: Step) -> Document | None:
        return self._in_context(step.index, step.text)

    def _in_context(self, index: int, text: str) -> Document | None:
        """A function dumped alone is followed by the globals and callees that it names."""
        scope = self._dumps[index].llvm_scope
        if scope == "blocks" or is_machine_ir(text):
            return None
        if scope and not text.startswith("; ModuleID"):
            return self._read(self._llvm.in_context(index, text), self._options)
        history, entry = self._entry(index)
        if entry and entry.printed.dump.before and entry.printed.slot.owner is None:
            history = self._future
            entry = history.entry(len(self) - 1 - self._dump_at(entry.printed.start))
        if entry is None:
            return self._read(text, self._options)
        context = joined(self._log, surroundings(history, entry, text))
        return self._read(text + context, with_chip(self._options, entry))

    def _read_text(self, text: str, options: Options) -> Document:
        self._latest = Document(text, self.file, options, self._latest)
        return self._latest

    def kernel_of(self, step: Step) -> Kernel | None:
        kernels = step.document.kernels if step.document else []
        followed = (each for each in kernels if self.follows(step, each))
        return max(followed, key=lambda each: bool(each.buffers), default=None)

    def findings_of(self, step: Step) -> tuple[Finding, ...]:
        if not step.document or self._dumps[step.index].cut_off:
            return ()
        kernels = (each for each in step.document.kernels if self.follows(step, each))
        found = findings_in(step.document, kernels)
        return tuple(
            replace(_in_text(step, each), related=tuple(_in_text(step, r) for r in each.related))
            for each in found
        )

    def map_of(self, step: Step) -> KernelMap | None:
        lds = super().map_of(step)
        return lds and replace(lds, buffers=tuple(_in_text(step, each) for each in lds.buffers))


def _in_text(step: Step, item: Placed) -> Placed:
    """Move what lies in a global or callee from another dump to the line that names that."""
    assert step.document
    tree = step.document.tree
    if (offset := tree.line_start(item.line)) < len(step.text):
        return item
    names = (f"@{op.symbol}" for op in tree.ops_at(offset)[:1])
    named = re.search(rf"{re.escape(next(names, '@'))}(?![\w$.-])", step.text)
    line, column = tree.position(named.start() if named else 0)
    if isinstance(item, MappedBuffer):
        return replace(item, line=line)
    if isinstance(item, Finding):
        return replace(item, line=line, column=column, end_column=None)
    return replace(item, line=line, column=column)
