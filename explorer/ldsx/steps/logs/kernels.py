"""Each kernel of a pass log as each compile left it, for what looks at kernels and not at steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ldsx.base.errors import LdsxError
from ldsx.base.findings import KernelVerdict
from ldsx.base.options import Options
from ldsx.document import Document, no_such_kernel
from ldsx.kernels.kernel import Kernel
from ldsx.steps.logs.compiles import compiles_in
from ldsx.steps.logs.history import History
from ldsx.steps.logs.prints import Print
from ldsx.steps.logs.texts import Excerpt, lacks_context, surroundings, whole, with_chip
from ldsx.syntax.passlog import Dump, LineNumbers, plain_log, read_dumps

_DOCUMENTS_KEPT = 8
_LACKING = "the log never shows the globals or callees that it names: print whole modules"


class _Recipe(NamedTuple):
    """For a document, which is far larger."""

    excerpts: tuple[Excerpt, ...]
    options: Options


def last_dumps(
    text: str,
    name: str,
    options: Options | None = None,
    kernel: str | None = None,
    missed: list[KernelVerdict] | None = None,
) -> Iterator[tuple[Document, list[Kernel]]]:
    """Documents whose line numbers are the log's, each with the kernels that it is the last of.

    They come in the log's order, and none is kept. `missed` gains a verdict for each kernel that
    the log never shows whole. Raises, with the cause, if there are no others.
    """
    names, is_empty = list[str](), True
    for document, kernels in _Reader(text, name, options or Options()).kernels():
        names += [each.name for each in kernels]
        wanted = set(document.named(kernel)).intersection(kernels)
        complete = [each for each in kernels if each in wanted and not lacks_context(each)]
        if missed is not None:
            missed += [_missed(each) for each in wanted.difference(complete)]
        if complete:
            is_empty = False
            yield document, complete
    if is_empty:
        raise _nothing_found(name, kernel, names)


def require_kernel(text: str, name: str, options: Options, kernel: str) -> None:
    """Raises, with the choices, unless some dump has it."""
    names: list[str] = []
    for document, kernels in _Reader(text, name, options).kernels():
        if document.named(kernel):
            return
        names += [each.name for each in kernels]
    raise _nothing_found(name, kernel, names)


def _missed(kernel: Kernel) -> KernelVerdict:
    line = kernel.tree.line(kernel.op)
    return KernelVerdict(kernel.name, kernel.file, line, "incomplete", (), (_LACKING,), False)


def _nothing_found(file: str, kernel: str | None, names: list[str]) -> LdsxError:
    if kernel and names and kernel.removeprefix("@") not in names:
        return no_such_kernel(file, kernel, names)
    cause = "the globals and callees of its kernels" if names else "a kernel"
    return LdsxError(f"{file}: no whole dump in this log holds {cause}")


class _Reader:
    def __init__(self, text: str, name: str, options: Options) -> None:
        self._log, self._name, self._options = plain_log(text, name), name, options
        self._lines = LineNumbers(self._log)

    def kernels(self) -> Iterator[tuple[Document, list[Kernel]]]:
        for dumps in compiles_in(self._log, read_dumps(self._log)):
            yield from self._of_compile(dumps)

    def _of_compile(self, dumps: Sequence[Dump]) -> Iterator[tuple[Document, list[Kernel]]]:
        """From its end. Only a dump that is some function's last is read."""
        read = lru_cache(_DOCUMENTS_KEPT)(self._read)
        functions, taken = set[str](), set[str]()
        found: list[tuple[_Recipe, int, str, bool]] = []
        for last, recipe in self._last_prints(dumps, functions):
            kernels, lacking, chosen = read(recipe).kernels, set[str](), list[str]()
            for op, index in self._holders(last, kernels):
                each = kernels[index]
                if is_lacking := lacks_context(each):
                    lacking.add(op.symbol)
                elif _is_current(op) or not (each.name in taken or (taken and not each.buffers)):
                    chosen.append(each.name)
                else:
                    continue
                found.append((recipe, index, each.name, is_lacking))
            functions.update({op.symbol for op in last} - lacking)
            taken.update(chosen)
        by_recipe: dict[_Recipe, list[int]] = {}
        for recipe, index, name, is_lacking in found:
            if not (is_lacking and name in taken):
                by_recipe.setdefault(recipe, []).append(index)
                taken.add(name)
        for recipe, indices in reversed(by_recipe.items()):
            document = read(recipe)
            yield document, [document.kernels[index] for index in indices]

    def _last_prints(
        self, dumps: Sequence[Dump], done: set[str]
    ) -> Iterator[tuple[list[Print], _Recipe]]:
        """Each dump with the functions that are printed no later, or are not yet `done`."""
        log = self._log
        has_module = any(each.llvm_scope == "module" for each in dumps)  # the others lack globals
        whole_ones = ("", "module" if has_module else "function")
        dumps = [each for each in dumps if each.llvm_scope in whole_ones]
        history, future = History(log, dumps), History(log, dumps[::-1])
        for time in reversed(range(len(dumps))):
            if (entry := history.entry(time)) is None:
                continue
            inside = [op for op in (entry.printed, *entry.printed.walk()) if _is_code(op)]
            if last := [op for op in inside if op.symbol not in done or _is_current(op)]:
                # What surrounds a dump made before a pass is in the dumps that follow it.
                ahead = future.entry(len(dumps) - 1 - time) if dumps[time].before else None
                known, entry = (future, ahead) if ahead else (history, entry)
                around = surroundings(known, entry, entry.printed.text)
                excerpts = tuple(sorted([whole(log, dumps[time]), *around]))
                options = with_chip(self._options, entry)
                yield last, _Recipe(excerpts, options)

    def _holders(self, ops: list[Print], kernels: list[Kernel]) -> Iterator[tuple[Print, int]]:
        """The indices of the kernels that lie in these ops."""
        lines = [each.tree.line(each.op) for each in kernels]
        for op in ops:
            span = (bisect_left(lines, self._lines.at(offset)) for offset in (op.start, op.end))
            yield from ((op, index) for index in range(*span))

    def _read(self, recipe: _Recipe) -> Document:
        parts = [self._log[each.start : each.end] for each in recipe.excerpts]
        document = Document("".join(parts), self._name, recipe.options)
        own = accumulate((part.count("\n") for part in parts), initial=1)
        in_log = (self._lines.at(each.start) for each in recipe.excerpts)
        document.tree.renumber(list(zip(own, in_log, strict=False)))
        return document


def _is_code(op: Print) -> bool:
    return op.op.endswith("func") or op.dump.is_llvm_ir


def _is_current(op: Print) -> bool:
    return op.slot.prints[-1] is op and op.slot.is_live
