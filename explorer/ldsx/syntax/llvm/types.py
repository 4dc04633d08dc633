"""LLVM IR's types and names, respelled as the LLVM dialect's."""

from __future__ import annotations

import re
from functools import lru_cache

from ldsx.syntax import brackets
from ldsx.syntax.brackets import STRING

NAME = rf"(?:[\w$.-]+|{STRING})"

_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "fp128": "f128"}
_START = re.compile(
    rf"\s*(?:([\[<{{])|%({NAME})|(i\d+|{'|'.join(_FLOATS)}|ptr|void|label|metadata|token)\b)"
)
_SUFFIX = re.compile(r"\s*(?:addrspace\((\d+)\)\s*\*?|\*)")
_COUNTED = re.compile(r"\s*(\d+)\s+x\s(.*)", re.DOTALL)
_MAX_DEPTH = 64


def identifier(name: str) -> str:
    """A name in the characters that MLIR allows."""
    if name.isalnum():
        return name
    return re.sub(r"[^\w$.-]", lambda odd: f"${ord(odd[0]):x}", name.strip('"'))


@lru_cache(maxsize=4096)
def take_type(text: str, depth: int = 0) -> tuple[str, str]:
    """The type that a text starts with, and the rest. Raises ValueError where there is none."""
    start = _START.match(text)
    if not start or depth > _MAX_DEPTH:
        raise ValueError("expected a type")
    end = start.end()
    if start[1]:
        end = brackets.group_end(text, start.start(1))
        type = _aggregate(text[start.start(1) : end], depth + 1)
    elif start[2]:
        type = f"!t.{identifier(start[2])}"
    else:
        type = "!llvm.ptr" if start[3] == "ptr" else _FLOATS.get(start[3], start[3])
    while suffix := _SUFFIX.match(text, end):
        type, end = f"!llvm.ptr<{suffix[1] or 0}>", suffix.end()
    return type, text[end:].strip()


def _aggregate(text: str, depth: int) -> str:
    if text.lstrip("<").startswith("{"):
        packed = text[0] == "<"
        fields = brackets.split(text[2:-2] if packed else text[1:-1])
        types = ", ".join(take_type(field, depth)[0] for field in fields)
        return f"!llvm.struct<{'packed ' * packed}({types})>"
    counted = _COUNTED.match(text[1:-1])
    if not counted:
        raise ValueError("expected 'N x type'")
    kind = "vector" if text[0] == "<" else "!llvm.array"
    return f"{kind}<{counted[1]} x {take_type(counted[2], depth)[0]}>"
