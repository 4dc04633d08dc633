"""Spares the reader the functions of a large file that cannot matter to one kernel."""

from __future__ import annotations

import re

from ldsx.toolchain.printed_functions import printed_functions
from ldsx.toolchain.references import symbols_in

_SMALL = 200_000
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
        body, end = text[function.after_symbol : function.end], function.end
        is_whole = body.count("{") == body.count("}")
        is_plain = (
            "ldsx:" not in body and "// -----" not in body and text.startswith(("\n", "\r"), end)
        )
        if (
            is_whole
            and is_plain
            and not launches.search(body)
            and "@" not in _LAUNCHED.sub("", body)
        ):
            spans.append((function.start, end, function.symbol))
    if not any(function.symbol == name for function in functions):
        return text
    bounds = [0, *(at for start, end, _ in spans for at in (start, end)), len(text)]
    named = symbols_in("".join(text[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True)))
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
