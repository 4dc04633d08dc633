"""Each kernel of a pass log in its last dump, for what looks at kernels and not at steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.document import Document, no_such_kernel
from ldsx.kernels.kernel import Kernel
from ldsx.steps.logs.history import Entry, History, Print
from ldsx.steps.logs.texts import lacks_context, surroundings, whole, with_chip
from ldsx.syntax.passlog import read_dumps, with_plain_lines


def last_dumps(
    text: str, name: str, options: Options | None = None, kernel: str | None = None
) -> list[tuple[Document, list[Kernel]]]:
    """Documents whose line numbers are the log's, each with the kernels that it is the last of.

    Raises, with the cause, if there are none.
    """
    found: list[tuple[Document, list[Kernel]]] = []
    names: list[str] = []
    for document, kernels in each_last_dump(with_plain_lines(text), name, options or Options()):
        whole_ones = [each for each in kernels if not lacks_context(each)]
        wanted = [each for each in document.named(kernel) if each in whole_ones]
        found += [(document, wanted)] if wanted else []
        names += [each.name for each in kernels]
    if found:
        return found[::-1]
    if kernel and names and kernel.removeprefix("@") not in names:
        raise no_such_kernel(name, kernel, names)
    cause = "the globals and callees of its kernels" if names else "a kernel"
    raise LdsxError(f"{name}: no whole dump in this log holds {cause}")


def each_last_dump(
    log: str, name: str, options: Options
) -> Iterator[tuple[Document, list[Kernel]]]:
    """From the log's end. Only a dump that is some function's last is read."""
    dumps = read_dumps(log)
    history, future = History(log, dumps), History(log, dumps[::-1])
    functions: set[str] = set()
    taken: set[str] = set()
    for time in reversed(range(len(dumps))):
        if (entry := history.entry(time)) is None:
            continue
        inside = [op for op in (entry.printed, *entry.printed.walk()) if _is_code(op)]
        last = [op for op in inside if op.symbol not in functions or _is_current(op)]
        if not last:
            continue
        # What surrounds a dump made before a pass is in the dumps that follow it.
        ahead = future.entry(len(dumps) - 1 - time) if dumps[time].before else None
        document = _in_place(log, name, options, *((future, ahead) if ahead else (history, entry)))
        kernels, lacking = [], set()
        for op, each in _holders(last, document.kernels):
            if lacks_context(each):
                lacking.add(op.symbol)
            elif not _is_current(op) and (each.name in taken or (taken and not each.buffers)):
                continue
            kernels.append(each)
        functions.update({op.symbol for op in last} - lacking)
        taken.update(each.name for each in kernels if not lacks_context(each))
        if kernels:
            yield document, kernels


def _is_code(op: Print) -> bool:
    return op.op.endswith("func") or op.op == "LLVM IR"


def _is_current(op: Print) -> bool:
    return op.slot.prints[-1] is op and op.slot.is_live


def _holders(ops: list[Print], kernels: list[Kernel]) -> Iterator[tuple[Print, Kernel]]:
    """The kernels that lie in these ops, which are in the log's order."""
    lines = [each.tree.line(each.op) for each in kernels]
    line, at = 1, 0
    for op in ops:
        first = line + op.log.count("\n", at, op.start)
        line, at = first + op.log.count("\n", op.start, op.end), op.end
        for kernel in kernels[bisect_left(lines, first) : bisect_left(lines, line)]:
            yield op, kernel


def _in_place(log: str, name: str, options: Options, history: History, entry: Entry) -> Document:
    """The log, blank but for one dump and what that names."""
    dump = entry.printed.dump
    parts, at = ["; ModuleID" * dump.is_llvm_ir], 0  # LLVM IR is told by its first lines
    for each in sorted([whole(log, dump), *surroundings(history, entry, entry.printed.text)]):
        parts += ["\n" * log.count("\n", at, each.start), log[each.start : each.end]]
        at = each.end
    return Document("".join(parts), name, with_chip(options, entry))
