"""Logs of `--mlir-print-ir-after-all` and its kin, and of LLVM's `-print-after-all`."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

from ldsx.base.records import record
from ldsx.syntax.mlir.printed import PrintedOp, symbol_of
from ldsx.syntax.ops import SYMBOL
from ldsx.syntax.pasted import require_clean

_MARK, _DASHES = "IR Dump ", "// -----// "
_HEADER = re.compile(
    r"[ \t]*(?:// -----// |(?://|;|#)? ?\*\*\* )IR Dump "
    r"(Before|After|At(?= Start)) (.*?)[ \t]*(?://----- //|\*\*\*)"
)
_MAX_HEADER = 1 << 14
# `CSE (cse)` until MLIR 22, then `CSEPass: cse{options}`.
_PASS = re.compile(r"(?:: |\()([a-z][\w.<>-]*)(?:\{(.*)\})?(?:\)| |$)")
_SCOPE = re.compile(r" \('[\w.]+' operation.*")
_ROOT = re.compile(r'^(?:%[^=\n]*= )?"?(module\b|[a-z_]\w*\.[\w.]+)(?![\w.]*[:/]).*', re.MULTILINE)
_ROOT_END = re.compile(r"(\n\}(?!.*\{\r?$).*\n?)(?:\r?\n|[#!]\w.*\n?)*", re.MULTILINE)
_LLVM_FUNCTION = re.compile(rf"(?:; Function.*\n)*+define [^@\n]*+({SYMBOL})")
_MACHINE_FUNCTION = re.compile(r"# Machine code for function (.*?):(?: |$)", re.MULTILINE)
_LLVM_BLOCKS = re.compile(r'; (?:Preheader|Loop):|  \S|(?:[\w$.-]+|"[^"]*"):(?: +;|\n)')
# `Early CSE (early-cse)` from the old pass manager, and `EarlyCSEPass on f` from the new one.
_LLVM_PASS = re.compile(
    r"(?P<new>\w+)(?:<.*>)? on (?:.* in function (?P<function>.*))?|.*\((?P<old>[\w-]+)\)$"
)
_LLVM_LINE = re.compile(r"[!@%$}]|  \S|attributes #|declare |target |source_filename|; ModuleID")
_NOT_PRINTED = ("omitted because no change", "filtered out", "(invalidated)")
_BLOCK = 1 << 14
_ERROR = re.compile(r"^\S*(?:: |^)(?:error|LLVM ERROR): (.*)", re.MULTILINE)

LlvmScope = Literal["", "module", "function", "blocks", "machine"]
"""What a dump of LLVM's holds. Loop and region passes print only some blocks."""


@record()
class Dump:
    """One print of the IR. It holds offsets, so that opening a log copies nothing."""

    pass_name: str
    options: str
    before: bool
    """It shows the IR before its pass ran."""
    failed: bool
    llvm_scope: LlvmScope
    """Empty for MLIR."""
    start: int
    end: int
    """Past its IR, leaving out any messages that follow."""
    next_start: int
    root: str
    """The op printed, such as `func.func`; empty if there is none."""
    symbol: str
    """Its name, with the `@`, if it has one."""
    root_start: int
    root_end: int
    """Its lines, without the aliases around them."""
    cut_off: bool

    @property
    def is_llvm_ir(self) -> bool:
        return bool(self.llvm_scope)

    @property
    def printed(self) -> PrintedOp:
        name = "LLVM IR" if self.is_llvm_ir else self.root
        return PrintedOp(self.root_start, self.root_end, 0, name, self.symbol)


class LineNumbers:
    """Of a text too long to count through for each question."""

    def __init__(self, text: str) -> None:
        self._text = text

    def at(self, offset: int) -> int:
        block = offset // _BLOCK
        return self._firsts[block] + self._text.count("\n", block * _BLOCK, offset)

    @cached_property
    def _firsts(self) -> list[int]:
        starts = range(0, len(self._text), _BLOCK)
        return list(accumulate((self._text.count("\n", s, s + _BLOCK) for s in starts), initial=1))


def is_pass_log(text: str) -> bool:
    """A single dump is just IR with a comment on top."""
    return len(_headers(text, limit=2)) == 2


def plain_log(text: str, name: str) -> str:
    """Every line ends in a bare newline, and keeps its number. Raises if they have a prefix."""
    if "\x1b" in text or "# Machine code for" not in text:  # whose slot numbers look like one
        require_clean(text, name)
    if "\r" in text:  # beside newlines, a lone one is a progress bar's, and ends no line
        text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    return text if text.endswith("\n") else text + "\n"


def read_dumps(text: str) -> list[Dump]:
    headers = _headers(text)
    bounds = pairwise([*(header.start() for header in headers), len(text)])
    dumps: list[Dump] = []
    for header, (_, stop) in zip(headers, bounds, strict=False):
        if "***" not in header[0] or "//" in header[0]:
            dumps.append(_dump(text, header, stop))
        elif dump := _llvm_dump(text, header, stop):
            if dump.llvm_scope == "blocks" and not dump.symbol and dumps:
                dump = replace(dump, symbol=dumps[-1].symbol)
            dumps.append(dump)
    return dumps


def errors_after(text: str, dump: Dump) -> list[str]:
    """The compiler's errors between this dump and the next."""
    return [message.strip() for message in _ERROR.findall(text[dump.end : dump.next_start])]


def _headers(text: str, limit: int | None = None) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    at = text.find(_MARK)
    while at >= 0 and len(found) != limit:
        if text.endswith(_DASHES, 0, at) and not _is_quoted(text, at - len(_DASHES)):
            start = at - len(_DASHES)
        else:
            start = text.rfind("\n", max(0, at - 80), at) + 1
            start += text.startswith("\ufeff", start)
        header = _HEADER.match(text, start, start + _MAX_HEADER)
        if header and header.end() > at:  # not one that ends earlier on the same line
            found.append(header)
            at = header.end() - 1
        at = text.find(_MARK, at + 1)
    return found


def _is_quoted(text: str, at: int) -> bool:
    """As in a test's `// CHECK:`. What else precedes a header is a progress bar's open line."""
    return bool(
        re.search(r'//|"', text[max(0, at - 80) : at].rpartition("\n")[2].rpartition("\r")[2])
    )


def _dump(text: str, header: re.Match[str], stop: int) -> Dump:
    title = _SCOPE.sub("", header[2])
    named = _PASS.search(title)
    start = text.find("\n", header.end(), stop) + 1 or stop
    root = _ROOT.search(text, start, stop)
    end = root_end = stop
    cut_off = not root and stop == len(text)
    if root:
        if not root[0].rstrip().endswith("{"):
            end = root_end = min(root.end() + 1, stop)
            cut_off = end == len(text)  # a compiler ends each dump with a blank line
        elif closing := _ROOT_END.search(text, root.end(), stop):
            end, root_end = closing.end(), closing.end(1)
        else:
            cut_off = True
    symbol = symbol_of(text, root.start(), root.end(), root_end) if root else ""
    return Dump(
        pass_name=named[1] if named else title.replace(" Failed", ""),
        options=" ".join(((named and named[2]) or "").split()),
        before=header[1] == "Before",
        failed=" Failed" in title,
        llvm_scope="",
        start=start,
        end=end,
        next_start=stop,
        root=root[1].removeprefix("builtin.") if root else "",
        symbol=symbol,
        root_start=root.start() if root else start,
        root_end=root_end,
        cut_off=cut_off,
    )


def _llvm_dump(text: str, header: re.Match[str], stop: int) -> Dump | None:
    """None for a title with no IR under it."""
    start = header.end() + text.startswith(":", header.end())
    while start < stop and text[start] in "\r\n":
        start += 1
    named = _LLVM_PASS.match(header[2])
    scope: LlvmScope
    symbol, closing = "", None
    if header[2].endswith(_NOT_PRINTED):
        return None
    if text.startswith("; ModuleID", start):
        scope = "module"
    elif function := _LLVM_FUNCTION.match(text, start, stop):
        scope, symbol, closing = "function", function[1], text.rfind("\n}\n", start, stop)
    elif function := _MACHINE_FUNCTION.match(text, start, stop):
        scope, symbol = "machine", _symbol(function[1])
        closing = text.find("\n# End machine code", start, stop)
    elif _LLVM_BLOCKS.match(text, start, stop):
        scope, symbol = "blocks", _symbol(named["function"]) if named and named["function"] else ""
    else:
        return None
    cut_off = closing == -1 or (
        text.rfind("\ndefine ", start - 1, stop) > text.rfind("\n}", start, stop)
    )
    end = stop if cut_off else text.find("\n", closing + 1) + 1 if closing else stop
    while not (cut_off or closing):  # messages may follow
        line = max(start, text.rfind("\n", start, end - 1) + 1)
        if line == start or _LLVM_LINE.match(text, line):
            break
        end = line
    return Dump(
        pass_name=(named["old"] or named["new"]) if named else header[2],
        options="",
        before=header[1] != "After",
        failed=False,
        llvm_scope=scope,
        start=start,
        end=end,
        next_start=stop,
        root="",
        symbol=symbol,
        root_start=start,
        root_end=end,
        cut_off=cut_off,
    )


def _symbol(name: str) -> str:
    return f"@{name}" if re.fullmatch(r"[\w$.-]+", name) else f'@"{name}"'
