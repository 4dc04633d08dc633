"""LLVM IR's types."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from ldsx.syntax import brackets
from ldsx.syntax.brackets import STRING
from ldsx.syntax.types import Array, Opaque, Pointer, Scalar, Struct, Type, Vector

NAME = rf"(?:[\w$.-]++|{STRING})"

_FLOATS = {
    "half": Scalar("f16", 16),
    "bfloat": Scalar("bf16", 16),
    "float": Scalar("f32", 32),
    "double": Scalar("f64", 64),
    "fp128": Scalar("f128", 128),
}
WORD = rf"(?:i\d+|{'|'.join(_FLOATS)}|ptr|void|label|metadata|token|x86_\w+|ppc_fp128)(?![\w$.])"
"""A type that is one word."""
_START = re.compile(rf"\s*+(?:([\[<{{]|target\()|%{NAME}|{WORD})")
_SUFFIX = re.compile(r"\s*+(?:addrspace\((\d{1,9})\)(?:\s*\*)?|\*)")
_POINTER = re.compile(r"(?:addrspace\((\d{1,9})\)\s*\*?|\*)$")
_COUNTED = re.compile(r"\s*(\d{1,30})\s+x\s(.*)", re.DOTALL)
_MAX_DEPTH = 64


@lru_cache(maxsize=4096)
def take_type(text: str) -> tuple[str, str]:
    """The type that a text starts with, and the rest. Raises ValueError where there is none."""
    start = _START.match(text)
    if not start:
        raise ValueError("expected a type")
    end = brackets.group_end(text, start.end() - 1) if start[1] else start.end()
    while suffix := _SUFFIX.match(text, end):
        end = suffix.end()
    return text[:end].strip(), text[end:].strip()


class Types:
    """Reads types, given the text of each named one."""

    def __init__(self, named: Mapping[str, str]) -> None:
        self._named = named
        self._known: dict[str, Type] = {}

    def read(self, text: str, depth: int = 0) -> Type:
        if (found := self._known.get(text)) is None:
            self._known[text] = Opaque(text)  # ends a cycle
            found = self._known[text] = self._read(text, depth + 1)
        return found

    def _read(self, text: str, depth: int) -> Type:
        if depth > _MAX_DEPTH:
            return Opaque(text)
        if text == "ptr" or (pointer := _POINTER.search(text)):
            return Pointer(0 if text == "ptr" or not pointer else int(pointer[1] or 0))
        if re.fullmatch(r"i[1-9]\d{0,6}", text):
            return Scalar(text, int(text[1:]))
        if text in self._named:
            return self.read(self._named[text], depth)
        if text.startswith(("{", "<{")):
            packed = text[0] == "<"
            fields = brackets.split(text[2:-2] if packed else text[1:-1])
            return Struct(tuple(self.read(field, depth) for field in fields), packed)
        if text.startswith(("[", "<")) and (counted := _COUNTED.match(text[1:-1])):
            count, element = int(counted[1]), self.read(counted[2].strip(), depth)
            return Array(count, element) if text[0] == "[" else Vector((count,), element)
        return _FLOATS.get(text) or Opaque(text)
