"""Highlighting tokens in each language that a step can have."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import cast

from ldsx.syntax.tokens import MAX_COLUMNS, Token, TokenKind, line_tokens

_ISA = re.compile(
    r"(?P<comment>;.*|//.*)"
    r'|(?P<string>"[^"]*")'
    r"|(?P<block>(?:\.L|\$L)[\w$.]+|^[\w$.]+(?=:))"
    r"|(?P<keyword>(?<!\S)\.[a-z_][\w.]*)"
    r"|(?P<op>(?<=^\t)[a-z][\w.:]*|(?<=^ {4})[a-z][\w.:]*)"
    r"|(?P<value>\b[vsa](?:\d+\b|\[[\d:]+\])|\b(?:vcc|exec|m0|scc)\w*|%[\w.]+)"
    r"|(?P<key>\b[a-z_]\w*(?=[:(]))"
    r"|(?P<number>-?\b(?:0x[\da-f]+|\d+(?:\.\d+)?)\b)"
)
_NAMES = ("value", "symbol", "block", "attribute")


@lru_cache(maxsize=2048)
def _tokens(text: str, language: str) -> list[Token]:
    if language != "isa":
        return line_tokens(text, language == "llvm")
    return [Token(*each.span(), cast(TokenKind, each.lastgroup)) for each in _ISA.finditer(text)]


def tokens_in(text: str, language: str) -> list[Token]:
    return _tokens(text[:MAX_COLUMNS], language)


def names_in(text: str, language: str) -> list[Token]:
    """The tokens that the cursor can rest on."""
    kinds = ("block",) if language == "isa" else _NAMES
    return [t for t in tokens_in(text, language) if t.kind in kinds or text[t.start] == "!"]


def first_use(text: str, language: str) -> int:
    """The turn of the first name that is not a result."""
    names = names_in(text, language)
    results = re.match(r"\s*(?:%[^\s=]+\s*)+=", text[:500])
    uses = (turn for turn, name in enumerate(names) if not results or name.start > results.end())
    return next(uses, 0)
