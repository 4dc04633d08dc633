"""Highlighting tokens for one line of MLIR or LLVM IR. No line depends on another."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, cast

from ldsx.syntax.brackets import STRING

TokenKind = Literal[
    "comment", "string", "number", "value", "block", "symbol",
    "attribute", "type", "op", "key", "keyword",
]  # fmt: skip
"""`key` is a dictionary's key; `attribute` is `#name`; `type` includes `!name`."""

MAX_COLUMNS = 10_000
"""The rest of a longer line, such as a large constant, has no tokens."""


class Token(NamedTuple):
    """Columns count characters from 0, and the end is exclusive."""

    start: int
    end: int
    kind: TokenKind


def _grammar(*rules: tuple[TokenKind | None, str]) -> re.Pattern[str]:
    """The first rule that matches wins. A rule of no kind skips its text."""
    groups = (f"(?P<{kind or ''}_{n}>{pattern})" for n, (kind, pattern) in enumerate(rules))
    return re.compile("|".join(groups))


_NAME = r"[\w$.-]++"
_WORD_END = r"(?![\w$.])"
_UNCLOSED_STRING = r'".*'
_NUMBER = r"-?(?:0x[0-9a-fA-F]++|\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?)"
_SCALAR = r"(?:[su]?i\d++|b?f16|t?f32|f64|f80|f128|f[468]E\d\w++|index|none)"

_MLIR = _grammar(
    ("comment", r"//.*"),
    ("op", r'"[\w$-]++\.[\w$.-]++"(?=\s*\()'),
    ("key", rf"{STRING}(?=\s*=)"),
    ("string", rf"{STRING}|{_UNCLOSED_STRING}"),
    ("value", rf"%{_NAME}(?:#\d++)?"),
    ("block", rf"\^{_NAME}"),
    ("symbol", rf"@(?:{_NAME}|{STRING})"),
    ("attribute", rf"#{_NAME}"),
    ("type", rf"!{_NAME}|(?:memref|tensor|vector|complex|tuple)(?=<)|{_SCALAR}{_WORD_END}"),
    ("number", r"(?<=[<\[])(?:[\d?*]++x)++|(?<=\]x)(?:[\d?]++x)++"),  # a shape, as in 4x?xf32
    ("number", rf"{_NUMBER}|(?:true|false){_WORD_END}"),
    (None, r"(?<=\])x(?=\w)"),
    ("key", r"[A-Za-z_][\w$.]*+(?=\s*=(?!=)\s*[^\s%(])"),
    ("key", r"(?:(?<=\{)|(?<=, ))[A-Za-z_][\w$]*+\.[\w$.]++(?=[,}])"),
    ("op", rf"[A-Za-z_][\w$]*+\.[\w$.]++|(?:return|module|call|call_indirect){_WORD_END}"),
    ("keyword", r"[A-Za-z_][\w$]*+"),
)

_LLVM_IR = _grammar(
    ("comment", r";.*"),
    ("block", rf"^(?:{_NAME}|{STRING})(?=:)|(?<=label )%(?:{_NAME}|{STRING})"),
    ("key", rf"{STRING}(?==)|[A-Za-z_]\w*+(?=: )"),
    ("string", rf"c?{STRING}|{_UNCLOSED_STRING}"),
    ("value", rf"%(?:{_NAME}|{STRING})"),
    ("symbol", rf"[@$](?:{_NAME}|{STRING})"),
    ("attribute", rf"[#!]{_NAME}"),
    ("type", rf"(?:i\d++|ptr|void|half|b?float|double|fp128|label|metadata|token){_WORD_END}"),
    ("number", rf"(?:0x[HRKLM]|f0x)[0-9a-fA-F]++|{_NUMBER}"),
    ("number", rf"(?:true|false|null|undef|poison|zeroinitializer){_WORD_END}"),
    ("keyword", r"[A-Za-z_][\w$.]*+"),
)
_LLVM_OPCODE = re.compile(
    rf"(?:[ \t]*+%(?:{_NAME}|{STRING}) = |[ \t]++)(?:(?:must|no)?tail )?(?=[a-z])"
    r"|(?=define |declare )"
)


def line_tokens(line: str, llvm_ir: bool = False) -> list[Token]:
    """The tokens in order. Punctuation and blanks have none."""
    opcode = _LLVM_OPCODE.match(line) if llvm_ir else None
    tokens = []
    for found in (_LLVM_IR if llvm_ir else _MLIR).finditer(line, 0, MAX_COLUMNS):
        kind = (found.lastgroup or "").partition("_")[0]
        if kind == "keyword" and opcode and found.start() == opcode.end():
            kind = "op"
        if kind:
            tokens.append(Token(*found.span(), cast(TokenKind, kind)))
    return tokens
