"""Spares the reader the functions of a large file that cannot matter to one kernel."""

from __future__ import annotations

import re

from ldsx.toolchain.symbols import symbols_used
from ldsx.toolchain.traced_text import printed_functions

_SMALL = 200_000
_MARKERS = ("ldsx:", "// ---", "//---")
"""Of settings, and of a new part of the file."""
_LAUNCHED = re.compile(r"gpu\.launch_func[^@\n]*@[\w$.-]+::@[\w$.-]+")


def skim(text: str, kernel: str | None) -> str:
    """The text with unrelated functions blanked. Every line keeps its number.

    Only a function that is plainly laid out, and that names nothing but the kernels it launches,
    is blanked: any other might move the kernel's buffers.
    """
    name = kernel and kernel.removeprefix("@")
    if not name or len(text) < _SMALL:
        return text
    launches = re.compile(rf"@{re.escape(name)}(?![\w$.-])")
    spans: list[tuple[int, int, str]] = []
    functions = list(printed_functions(text))
    for function in functions:
        start, end = function.start + function.indent, function.end
        body = text[start:end].replace(function.symbol, "", 1)
        is_whole = body.count("{") == body.count("}") > 0 and body.rstrip().endswith("}")
        names_others = launches.search(body) or "@" in _LAUNCHED.sub("", body)
        is_marked = any(marker in body for marker in _MARKERS)
        if is_whole and function.symbol and not (names_others or is_marked):
            spans.append((start, end, function.symbol[1:].strip('"')))
    if not any(function.symbol[1:] == name for function in functions):
        return text
    bounds = [0, *(at for start, end, _ in spans for at in (start, end)), len(text)]
    named = symbols_used("".join(text[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True)))
    runs: list[list[int]] = []
    for start, end, symbol in spans:
        if symbol == name or symbol in named:
            continue
        if runs and text[runs[-1][1] : start].isspace():
            runs[-1][1] = end
        else:
            runs.append([start, end])
    parts, at = [], 0
    for start, end in runs:  # a declaration, so that the cut removes its blank lines with it
        parts += [
            text[at:start],
            "func.func private @skimmed(",
            "\n" * text.count("\n", start, end),
            ")",
        ]
        at = end
    return "".join([*parts, text[at:]])
