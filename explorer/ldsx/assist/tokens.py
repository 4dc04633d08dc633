"""Highlighting tokens in each language that a step or a source can have."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import cast

from ldsx.syntax.tokens import MAX_COLUMNS, Token, TokenKind, line_tokens

__all__ = ["MAX_COLUMNS", "Token", "TokenKind", "first_use", "names_in", "tokens_in"]

_ISA = re.compile(
    r"(?P<comment>;.*|//.*)"
    r'|(?P<string>"[^"]*")'
    r"|(?P<block>(?:\.L|\$L)[\w$.]+|^[\w$.]+(?=:))"
    r"|(?P<keyword>(?<!\S)\.[a-z_][\w.]*)"
    r"|(?P<op>\b(?:[sv]|ds|global|buffer|flat|scratch|tensor)_\w+|(?<=^\t)[a-z][\w.:]*)"
    r"|(?P<value>\b[vsa](?:\d+\b|\[[\d:]+\])|\b(?:vcc|exec|m0|scc)\w*|%[\w.]+)"
    r"|(?P<key>\b[a-z_]\w*(?=[:(]))"
    r"|(?P<number>-?\b(?:0x[\da-f]+|\d+(?:\.\d+)?)\b)"
)
_NUMBER = r"(?P<number>\b(?:0x[\da-fA-F]+|\d+(?:\.\d*)?(?:e-?\d+)?[fFuUlL]*)\b)"
_STRING = r"""(?P<string>"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)"""
_CALL = r"(?P<op>\b\w+(?=\())"
_PYTHON = re.compile(
    rf"(?P<comment>#.*)|{_STRING}|(?P<symbol>^\s*@[\w.]+)|(?P<keyword>\b(?:def|class|for|while|if"
    r"|elif|else|in|is|and|or|not|return|import|from|as|with|lambda|None|True|False)\b)"
    rf"|{_NUMBER}|{_CALL}|(?P<value>\w+)"
)
_CPP = re.compile(
    rf"(?P<comment>//.*|/\*.*?(?:\*/|$))|{_STRING}|(?P<symbol>^\s*#\s*\w+|\b__\w+__\b)"
    r"|(?P<keyword>\b(?:for|while|do|if|else|return|template|typename|typedef|using|struct|class"
    r"|const|constexpr|static|inline|extern|auto)\b)"
    r"|(?P<type>\b(?:void|bool|char|short|int|long|unsigned|float|double|\w+_t)\b)"
    rf"|{_NUMBER}|{_CALL}|(?P<value>\w+)"
)
_MIR = re.compile(
    r"(?P<comment>;.*|^#.*)|(?P<block>%?\bbb\.\d+[\w.]*)|(?P<value>[%$][\w.]+)|(?P<symbol>@[\w.]+)"
    r"|(?P<op>\b[A-Z][A-Z\d]+\w*)|(?P<type>(?<=:)[a-z]\w+)|(?P<number>-?\b\d+\b)"
)
_GRAMMARS = {"mir": _MIR, "isa": _ISA, "amdgcn": _ISA, "python": _PYTHON, "cpp": _CPP}
_NAMES = ("value", "symbol", "block", "attribute")


@lru_cache(maxsize=2048)
def _tokens(text: str, language: str) -> list[Token]:
    if not (grammar := _GRAMMARS.get(language)):
        return line_tokens(text, language != "mlir")
    return [Token(*each.span(), cast(TokenKind, each.lastgroup)) for each in grammar.finditer(text)]


def tokens_in(text: str, language: str) -> list[Token]:
    return _tokens(text[:MAX_COLUMNS], language)


def names_in(text: str, language: str) -> list[Token]:
    """The tokens that the cursor can rest on."""
    if language in _GRAMMARS:
        return [each for each in tokens_in(text, language) if each.kind == "block"]
    return [t for t in tokens_in(text, language) if t.kind in _NAMES or text[t.start] == "!"]


def first_use(text: str, language: str) -> int:
    """The turn of the first name that is not a result."""
    names = names_in(text, language)
    results = re.match(r"\s*(?:%[^\s=]+\s*)+=", text[:500])
    uses = (turn for turn, name in enumerate(names) if not results or name.start > results.end())
    return next(uses, 0)
