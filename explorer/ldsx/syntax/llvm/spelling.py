"""LLVM reads many spellings of one thing; these functions give the one that it prints."""

from __future__ import annotations

import re

from ldsx.syntax.brackets import STRING

_BLANKED = rf"{STRING}|(;.*|/\*(?s:.*?)(?:\*/|\Z)|\t)"
_PLAIN = r"[A-Za-z$._-][\w$.-]*+"
_UNTIDY = (
    rf'(?a)%"(?P<name>{_PLAIN})"|^"(?P<label>{_PLAIN})":|{STRING}|[%@!][\w$.-]++'
    r"|(?<![\w$.-])(?P<hex>[us]0x[\da-fA-F]{1,256})(?![\w$.:-])|(?P<gap>\s++)"
)
_LOOSE = rf"{STRING}|(?:(?<=addrspace)|(?<=syncscope)) (?=\()|(?<=\() | (?=\))"
# Each begins with a literal, so that searching a tidy text costs next to nothing.
_SIGNS = (
    r"addrspace(?!\(\d+\)|cast)",
    r'syncscope(?!\("[^"]*"\))',
    r"align\s\s",
    r"0x(?<=[us]0x)",
    rf'%"{_PLAIN}"',
    rf'"{_PLAIN}":',
)


def blanked(text: str) -> str:
    """With spaces for comments and tabs, so that all else keeps its line and column."""
    return re.sub(_BLANKED, lambda m: re.sub(".", " ", m[0]) if m[1] else m[0], text)


def has_block_comment(text: str) -> bool:
    return "/*" in text and any(m[0].startswith("/*") for m in re.finditer(_BLANKED, text))


def is_untidy(text: str) -> bool:
    return any(re.search(sign, text) for sign in _SIGNS)


def tidied(text: str) -> str:
    """One statement with single spaces, decimal integers and no needless quotes."""
    text = re.sub(_UNTIDY, _respelled, text)
    return re.sub(_LOOSE, lambda found: found[0].strip(), text)


def _respelled(found: re.Match[str]) -> str:
    if digits := found["hex"]:
        value = int(digits[3:], 16)
        # LLVM takes the highest bit that is set for the sign.
        return str(value - (1 << value.bit_length()) if value and digits[0] == "s" else value)
    if found["name"] or found["label"]:
        return found[0].replace('"', "")
    return " " if found["gap"] else found[0]
