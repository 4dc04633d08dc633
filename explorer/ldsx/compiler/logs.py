"""A pass log as steps. It needs no compiler."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice

from ldsx.compiler.diff import differ
from ldsx.compiler.guessing import guess_origins
from ldsx.compiler.steps import Failure, Line, Step, Steps
from ldsx.compiler.worker import Job
from ldsx.document import Document
from ldsx.errors import LdsxError
from ldsx.lds.kernels import Kernel
from ldsx.options import Options
from ldsx.syntax.passlog import Dump, errors_after, read_dumps
from ldsx.syntax.statements import DEFAULT_DIALECT

_ALIAS_DEFINITION = re.compile(r"^[#!](?!loc\d* )\w.*\n", re.MULTILINE)
_SYMBOL = r'(?: \w+)* (@[\w$.-]+|@"[^"\n]*")'
_HEAD = re.compile(rf"( *)(?:builtin\.)?([\w.]+)(?:{_SYMBOL})?")
_MEMBER = re.compile(rf"\n  ([\w.]+){_SYMBOL}")
_MODULE = re.compile(r" *(?:builtin\.)?module\b")
_TOP_MODULE = re.compile(r'^"?(?:builtin\.)?module\b', re.MULTILINE)
_PRINTED_OP = re.compile(r'\n *+(?:%[^=\n]*+= )?"?(?!case |default\b)([a-z_][\w.]*+)(?!:)')
_MOST_LOOKED_BACK = 2000
_MOST_MARKS = 4


@dataclass(frozen=True, slots=True)
class _Mark:
    op: str
    symbol: str
    is_member: bool
    """The op wanted is the module around this one."""


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """Whole lines of one dump."""

    step: int
    first_line: int
    text: str


class PassLog(Steps):
    """One step for each dump, in the log's order. A failed pass does not end the row.

    A nested pass dumps only its own function, so a step is compared with the latest earlier text
    of the same op, gathered from whichever dumps hold it.
    """

    toolchain_name = "pass log"

    def __init__(
        self,
        text: str,
        name: str = "<log>",
        options: Options | None = None,
        kernel: str | None = None,
    ) -> None:
        self._log = text
        self._options = options
        self._kernel_name = kernel and kernel.removeprefix("@")
        self._dumps = read_dumps(text)
        if not self._dumps:
            raise LdsxError(f"{name}: no `IR Dump` headers here")
        self._read = lru_cache(maxsize=4)(self._read_text)
        self._excerpts = cache(self._find_excerpts)
        self._marks = cache(self._find_marks)
        self._text = cache(self._cut)
        self._latest: Document | None = None
        super().__init__(name, (self._maker(index)[0] for index in range(len(self._dumps))))

    def file_lines(self, index: int, line: int) -> list[int]:
        return [self._log.count("\n", 0, self._dumps[index].start) + line]

    def locate(self, file_line: int) -> Line | None:
        line, offset = 1, 0
        for index, dump in enumerate(self._dumps):
            line, offset = line + self._log.count("\n", offset, dump.start), dump.start
            if 0 <= file_line - line < self._log.count("\n", dump.start, dump.end):
                return index, file_line - line + 1
        return None

    def before(self, index: int) -> Document | None:
        text = self._baseline(self.step(index))
        return None if text is None else self._read(text)

    def counts_before(self, index: int) -> Counter[str]:
        return _count_printed(self._baseline(self.step(index)) or "")

    def _count(self, step: Step) -> Counter[str]:
        return super()._count(step) if step.language == "llvm" else _count_printed(step.text)

    def _maker(self, index: int) -> tuple[str, str]:
        """The pass that made a dump's text, and its options."""
        dump = self._dumps[index]
        if not dump.before:
            return dump.pass_name, dump.options
        if not index:
            return "source", ""
        earlier = self._dumps[index - 1]
        return (
            (earlier.pass_name, earlier.options)
            if earlier.before
            else (f"before {dump.pass_name}", "")
        )

    def _cut(self, index: int) -> str:
        dump = self._dumps[index]
        text = self._log[dump.start : dump.end]
        return (text.replace("\r\n", "\n") if "\r" in text else text).rstrip() + "\n"

    def _make(self, index: int, job: Job) -> Step:
        dump = self._dumps[index]
        name, options = self._maker(index)
        scope = f" on {dump.root} {dump.symbol}".rstrip() if dump.root not in ("", "module") else ""
        detail = (f"{name}{{{options}}}" if options else name) + scope
        step = Step(self, index, name, "dump", self._text(index), detail)
        step.language = "llvm" if dump.is_llvm_ir else "mlir"
        baseline = self._baseline(step)
        step.changed = bool(index) and (baseline is None or differ(baseline, step.text))
        if dump.failed:
            said = errors_after(self._log, self._dumps[index - 1]) if index else []
            step.error = Failure(
                said[0] if said else "the log says that this pass failed", None, True
            )
        elif not (index + 1 < len(self) and self._dumps[index + 1].failed):
            step.notes = tuple(
                f"the log goes on: error: {e}" for e in errors_after(self._log, dump)
            )
        return step

    def _baseline(self, step: Step) -> str | None:
        excerpts = self._excerpts(step.index)
        return "".join(excerpt.text for excerpt in excerpts) if excerpts else None

    def _find_excerpts(self, index: int) -> list[_Excerpt]:
        dump, marks = self._dumps[index], self._marks(index)
        earlier = range(index - 1, max(-1, index - 1 - _MOST_LOOKED_BACK), -1)
        at, excerpts = next(((i, e) for i in earlier if (e := self._holding(i, marks))), (-1, []))
        if not excerpts:  # a module whose members were all replaced, or LLVM IR
            at = next((i for i in earlier if _same_op(self._dumps[i], dump)), -1)
            excerpts = [_Excerpt(at, 1, self._text(at))] if at >= 0 else []
        newest = {self._marks(i)[:1]: i for i in range(at + 1, index)} if excerpts else {}
        for later in sorted(newest.values()):
            excerpts = self._spliced(excerpts, later)
        return excerpts

    def _find_marks(self, index: int) -> tuple[_Mark, ...]:
        """How to find a dump's op in another. A module with no name is known by its members."""
        dump = self._dumps[index]
        if dump.root != "module" or dump.symbol:
            return (_Mark(dump.root, dump.symbol, False),) if dump.root else ()
        members = islice(_MEMBER.finditer(self._log, dump.start, dump.end), _MOST_MARKS)
        return tuple(_Mark(member[1], member[2], True) for member in members)

    def _holding(self, at: int, marks: tuple[_Mark, ...]) -> list[_Excerpt]:
        """The text that dump `at` has for the op with these marks, after its aliases."""
        start, end = self._dumps[at].start, self._dumps[at].end
        if all(self._log.find(mark.symbol or mark.op, start, end) < 0 for mark in marks):
            return []
        text = self._text(at)
        if (span := _span_of(marks, text)) is None:
            return []
        if text[span[0]] != " ":
            return [_Excerpt(at, 1, text)]
        spans = [*(found.span() for found in _ALIAS_DEFINITION.finditer(text, 0, span[0])), span]
        return [_Excerpt(at, text.count("\n", 0, low) + 1, text[low:high]) for low, high in spans]

    def _spliced(self, excerpts: list[_Excerpt], later: int) -> list[_Excerpt]:
        marks = self._marks(later)
        for position, old in enumerate(excerpts):
            if span := _span_of(marks, old.text):
                start, end = span
                head = _Excerpt(old.step, old.first_line, old.text[:start])
                tail_line = old.first_line + old.text.count("\n", 0, end)
                tail = _Excerpt(old.step, tail_line, old.text[end:])
                new = _Excerpt(later, 1, self._text(later))
                return [*excerpts[:position], head, new, tail, *excerpts[position + 1 :]]
        return excerpts

    def _origins(self, step: Step) -> Mapping[int, tuple[Line, ...]]:
        excerpts = self._excerpts(step.index)
        places = [(e.step, e.first_line + n) for e in excerpts for n in range(e.text.count("\n"))]
        guessed = guess_origins("".join(excerpt.text for excerpt in excerpts), step.text)
        return {line: tuple(places[old - 1] for old in olds) for line, olds in guessed.items()}

    def _document(self, step: Step) -> Document:
        return self._read(step.text)

    def _read_text(self, text: str) -> Document:
        self._latest = Document(text, self.file, self._options, self._latest)
        return self._latest

    def _kernel(self, step: Step) -> Kernel | None:
        kernels = step.document.kernels if step.document else []
        kernels = [each for each in kernels if self._kernel_name in (None, each.name)]
        return max(kernels, key=lambda each: bool(each.buffers), default=None)


@lru_cache(maxsize=8)
def _count_printed(text: str) -> Counter[str]:
    """A compiler prints one op to a line, so a log can be listed without being read."""
    counts = Counter(_PRINTED_OP.findall("\n" + text))
    for short in counts.keys() & DEFAULT_DIALECT.keys():
        counts[DEFAULT_DIALECT[short]] += counts.pop(short)
    return counts - Counter(["builtin.module"] if _TOP_MODULE.search(text) else [])


def _same_op(one: Dump, other: Dump) -> bool:
    return (one.root, one.symbol, one.is_llvm_ir) == (other.root, other.symbol, other.is_llvm_ir)


def _span_of(marks: tuple[_Mark, ...], text: str) -> tuple[int, int] | None:
    """The lines of an op within a print, found by their indentation."""
    for mark in marks:
        if (head := _head_of(mark, text)) is None:
            continue
        start, indent = head
        if mark.is_member:
            indent -= 2
            openings = re.finditer(rf"^ {{{max(indent, 0)}}}\S.*", text[:start], re.MULTILINE)
            around = deque(openings, maxlen=1)
            if indent < 0 or not around or not _MODULE.match(around[0][0]):
                continue
            start = around[0].start()
        line_end = text.index("\n", start)
        if text[line_end - 1] != "{":
            return start, line_end + 1
        end = re.compile(rf"\n {{{indent}}}\}}(?!.*\{{\n).*\n").search(text, line_end)
        return start, end.end() if end else len(text)
    return None


def _head_of(mark: _Mark, text: str) -> tuple[int, int] | None:
    """The offset and indentation of the line that starts the op."""
    at = text.find(mark.symbol or mark.op)
    while at >= 0:
        start, end = text.rfind("\n", 0, at) + 1, text.index("\n", at)
        head = _HEAD.match(text, start, end)
        if head and (head[2], head[3] or "") == (mark.op, mark.symbol):
            return start, len(head[1])
        at = text.find(mark.symbol or mark.op, end)
    return None
