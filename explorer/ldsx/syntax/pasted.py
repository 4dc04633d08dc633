"""IR as it comes out of a terminal or a CI job: in colour, or with a prefix on each line."""

from __future__ import annotations

import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from ldsx.base.errors import LdsxError

DEFINITION = re.compile(r'%[\w$.:-]++ = "?[a-z]')
"""The start of an op with a result, in MLIR or LLVM IR."""

# A control sequence, a link or title, a character set, and Buildkite's timestamp.
_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++)?"
_TIME = (
    rf"(?:(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{{2}} [ \d]\d ))?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
)
# Before a definition, IR has an op's name, a label, a brace or another value.
_NOT_IR = r"(?![a-z_]\w*\.[a-z]|\w+:$|\w*\($)[^%^{=]+"
_FEWEST_SAMPLES, _MOST_SAMPLES, _STRIDE = 24, 256, 4096
_LONGEST_PREFIX = 300
_MOST_LAYERS = 4


class _Prefix(NamedTuple):
    noun: str
    pattern: str
    """Its group, if it has one, tells one writer from another."""
    is_unmistakable: bool = True
    """Otherwise valid IR may have it on a few lines."""


_PREFIXES = (
    # GitHub, with the job and step that `gh run view --log` adds; GitLab's stream; Jenkins.
    _Prefix("a timestamp", rf"(?:[^\t\n]++\t[^\t\n]++\t\ufeff?)?{_TIME}(?: \d\d[OE](?= ))?"),
    _Prefix("a timestamp", rf"\[{_TIME}\]|#\d++ \d++\.\d++"),  # the second is `docker build`
    _Prefix("a rank", r"(\[[A-Za-z_ ]*+\d++(?:,\d++)?\])(?:<std(?:out|err)>)?:?"),  # torch, MPI
    _Prefix("a rank", r"(\([\w .:=-]*pid=\d++[^()\n]*+\))"),  # Ray, vLLM
    _Prefix("a rank", r"( *+\d++):", is_unmistakable=False),  # srun, ctest; a label in LLVM IR
)


def cleaned(text: str, name: str) -> str:
    """The text without colours and known prefixes. Every line keeps its number."""
    text = _without_all([_ESCAPE], text) if "\x1b" in text else text
    for _ in range(_MOST_LAYERS):
        if not (prefix := _known_prefix(_line_starts(text))):
            break
        text = _without(prefix, text.removeprefix("\ufeff"), name)
    return text


def require_clean(text: str, name: str | None = None) -> None:
    if decoration := decoration_of(text):
        cause = f"the text has {decoration}, which must be taken away first"
        raise LdsxError(f"{name}: {cause}" if name else cause)


def decoration_of(text: str) -> str | None:
    """What `cleaned` would take away, or an unknown prefix that it would leave."""
    if "\x1b" in text and re.search(_ESCAPE, text):
        return "ANSI colour codes"
    starts = _line_starts(text)
    if known := _known_prefix(starts):
        return f"{known.noun} before its lines"
    code = [start.strip() for start in starts if not re.search("//|;", start)]
    shapes = {each: re.sub(r"\d+", "0", each) for each in code if re.fullmatch(_NOT_IR, each)}
    for shape, times in Counter(shapes[each] for each in code if each in shapes).most_common(1):
        if times > max(2, len(code) / 2):
            example = next(each for each in shapes if shapes[each] == shape)
            return f"a prefix such as '{example}' on its lines"
    return None


def _line_starts(text: str) -> list[str]:
    """What stands before the op on some lines, spread over the whole text."""
    starts, at = [], 0
    stride = min(len(text) // _FEWEST_SAMPLES, max(_STRIDE, len(text) // _MOST_SAMPLES))
    while found := DEFINITION.search(text, at):
        before = text[max(0, found.start() - _LONGEST_PREFIX) : found.start()]
        starts.append(before.rpartition("\n")[2].removeprefix("\ufeff"))
        at = text.find("\n", found.end() + stride) + 1 or len(text)
    return starts


def _known_prefix(starts: list[str]) -> _Prefix | None:
    filled = [start for start in starts if start.strip()]
    for prefix in _PREFIXES if filled else ():
        matches = sum(bool(re.match(prefix.pattern, start)) for start in filled)
        if matches > (0 if prefix.is_unmistakable else len(starts) / 2):
            return prefix
    return None


def _without(prefix: _Prefix, text: str, name: str) -> str:
    start = rf"(?m)^(?>{prefix.pattern})"
    blank = "" if re.search(rf"{start}\S", text) else " ?"  # `[default0]:` is followed by none
    writer = _only_writer(start, text, name) if re.compile(start).groups else None
    others = [rf"(?m)^(?!{re.escape(writer)})(?:{prefix.pattern})[^\r\n]*"] if writer else []
    return _without_all([*others, start + blank], text)


def _without_all(patterns: list[str], text: str) -> str:
    """In blocks of lines, and grown in place, so that a huge log needs room for only one copy."""
    result, at = "", 0
    while at < len(text):
        block = text[at : (at := text.find("\n", at + (1 << 20)) + 1 or len(text))]
        for pattern in patterns:
            block = re.sub(pattern, "", block)
        result += block
    return result


def _only_writer(start: str, text: str, name: str) -> str | None:
    """The rank that printed all the IR, if one did. Raises if several did so at once."""
    seen: set[str] = set()
    ops = re.finditer(rf"{start} *+{DEFINITION.pattern}", text)
    for writer, lines in groupby(ops, lambda op: op[1]):
        if writer in seen:
            line = text.count("\n", 0, next(lines).start()) + 1
            raise LdsxError(
                f"{name}:{line}: the lines of several ranks are mixed here; keep those of one, "
                f"as with grep -F '{writer}'"
            )
        seen.add(writer)
    return seen.pop() if len(seen) == 1 else None
