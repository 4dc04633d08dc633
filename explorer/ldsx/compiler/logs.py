"""A pass log as steps. It needs no compiler."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from ldsx.compiler.diff import differ, guess_origins
from ldsx.compiler.steps import Failure, Line, Step, Steps
from ldsx.compiler.worker import Job
from ldsx.document import Document
from ldsx.errors import LdsxError
from ldsx.lds.kernels import Kernel
from ldsx.options import Options
from ldsx.syntax.passlog import Dump, errors_after, read_dumps

_ALIAS_DEFINITION = re.compile(r"^[#!](?!loc\d* )\w.*\n", re.MULTILINE)
_MOST_LOOKED_BACK = 2000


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
        self.name = name
        self._log = text
        self._options = options
        self._kernel_name = kernel and kernel.removeprefix("@")
        self._dumps = read_dumps(text)
        if not self._dumps:
            raise LdsxError(f"{name}: no `IR Dump` headers here")
        self._read = lru_cache(maxsize=4)(self._read_text)
        self._latest: Document | None = None
        super().__init__(self._maker(index)[0] for index in range(len(self._dumps)))

    def file_lines(self, index: int, line: int) -> list[int]:
        return [self._log.count("\n", 0, self._dumps[index].start) + line]

    def before(self, index: int) -> Document | None:
        text = self._baseline(self.step(index))
        return None if text is None else self._read(text)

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

    def _text(self, index: int) -> str:
        dump = self._dumps[index]
        return self._log[dump.start : dump.end].replace("\r\n", "\n").rstrip() + "\n"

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

    def _excerpts(self, index: int) -> list[_Excerpt]:
        dump = self._dumps[index]
        for at in range(index - 1, max(-1, index - 1 - _MOST_LOOKED_BACK), -1):
            if excerpts := self._holding(at, dump):
                break
        else:
            return []
        seen: set[tuple[str, str]] = set()
        for later in range(index - 1, at, -1):  # the newest text of each nested op wins
            nested = self._dumps[later]
            if (nested.root, nested.symbol) not in seen:
                seen.add((nested.root, nested.symbol))
                excerpts = self._spliced(excerpts, later)
        return excerpts

    def _holding(self, at: int, dump: Dump) -> list[_Excerpt]:
        """The text that dump `at` has for another dump's op."""
        earlier = self._dumps[at]
        if earlier.is_llvm_ir != dump.is_llvm_ir:
            return []
        if (earlier.root, earlier.symbol) == (dump.root, dump.symbol):
            return [_Excerpt(at, 1, self._text(at))]
        if not dump.symbol or self._log.find(dump.symbol, earlier.start, earlier.end) < 0:
            return []
        text = self._text(at)
        span = _span_of(dump, text)
        if span is None:
            return []
        spans = [*(found.span() for found in _ALIAS_DEFINITION.finditer(text, 0, span[0])), span]
        return [
            _Excerpt(at, text.count("\n", 0, start) + 1, text[start:end]) for start, end in spans
        ]

    def _spliced(self, excerpts: list[_Excerpt], later: int) -> list[_Excerpt]:
        for position, old in enumerate(excerpts):
            if old.step < later and (span := _span_of(self._dumps[later], old.text)):
                start, end = span
                head = _Excerpt(old.step, old.first_line, old.text[:start])
                tail = _Excerpt(
                    old.step, old.first_line + old.text.count("\n", 0, end), old.text[end:]
                )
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
        self._latest = Document(text, self.name, self._options, self._latest)
        return self._latest

    def _kernel(self, step: Step) -> Kernel | None:
        kernels = step.document.kernels if step.document else []
        kernels = [each for each in kernels if self._kernel_name in (None, each.name)]
        return max(kernels, key=lambda each: bool(each.buffers), default=None)


def _span_of(dump: Dump, text: str) -> tuple[int, int] | None:
    """The lines of a dump's op within a larger print, found by their indentation."""
    if not dump.symbol:
        return None
    root, symbol = re.escape(dump.root), re.escape(dump.symbol)
    head = re.compile(rf"( *)(?:builtin\.)?{root}\b[^@\n]*{symbol}(?![\w$.-]).*\n")
    at = text.find(dump.symbol)
    while at >= 0:
        if found := head.match(text, text.rfind("\n", 0, at) + 1):
            if not found[0].endswith("{\n"):
                return found.span()
            end = re.compile(rf"\n{found[1]}\}}(?!.*\{{$).*\n", re.MULTILINE).search(
                text, found.end() - 1
            )
            return found.start(), end.end() if end else len(text)
        at = text.find(dump.symbol, text.find("\n", at))
    return None
