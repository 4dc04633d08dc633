"""The names that C++ users wrote, from the symbols that the Itanium ABI makes of them."""

from __future__ import annotations

import re

_LENGTH = re.compile(r"L?([1-9]\d{0,3})")
_LITERAL = re.compile(r"L([a-z])(n?)(\d{1,20})E")
_LOCAL = re.compile(r"E(\d{1,3})(?=[A-Za-z_])")
_TYPES = {
    "b": "bool", "c": "char", "a": "signed char", "h": "unsigned char", "s": "short",
    "t": "unsigned short", "i": "int", "j": "unsigned", "l": "long", "m": "unsigned long",
    "x": "long long", "y": "unsigned long long", "f": "float", "d": "double", "v": "void",
    "Dh": "half", "DF16_": "_Float16", "DF16b": "__bf16",
}  # fmt: skip
_TYPE = re.compile("|".join(sorted(_TYPES, key=len, reverse=True)))


def function_name(symbol: str) -> str | None:
    """As in `hgemm<64, 64>`, with no namespace. Arguments that are not simple become `…`."""
    if not symbol.startswith("_Z"):
        return None
    is_nested = symbol[2:3] == "N"
    name, at = None, 2 + is_nested
    while part := _identifier(symbol, at):
        name, at = part
        if not is_nested:
            break
    return name and name + (_template_arguments(symbol, at + 1) if symbol[at:][:1] == "I" else "")


def variable_name(symbol: str) -> str | None:
    """Of a function's static variable, such as a `__shared__` array, or of a namespace's."""
    if not symbol.startswith("_ZZ"):
        return function_name(symbol)
    for length in _LOCAL.finditer(symbol):
        end = length.end() + int(length[1])
        if end <= len(symbol) and re.fullmatch(r"(?:_\d|__\d+_)?(?:\.\w+)*", symbol[end:]):
            return symbol[length.end() : end]
    return None


def answers_to(symbol: str, wanted: str) -> bool:
    """Whether a user may mean this symbol by a name, with or without its template's arguments."""
    wanted = wanted.removeprefix("@")
    if symbol == wanted or not (name := function_name(symbol)):
        return symbol == wanted
    plain = wanted.replace(" ", "")
    return plain in (name.replace(" ", ""), name.partition("<")[0]) or (
        "<" not in plain and plain.rpartition("::")[2] == name.partition("<")[0]
    )


def _identifier(symbol: str, at: int) -> tuple[str, int] | None:
    length = _LENGTH.match(symbol, at)
    if not length or (end := length.end() + int(length[1])) > len(symbol):
        return None
    return symbol[length.end() : end], end


def _template_arguments(symbol: str, at: int) -> str:
    found = []
    while symbol[at : at + 1] != "E":
        if literal := _LITERAL.match(symbol, at):
            kind, sign, digits = literal.groups()
            found.append(str(digits != "0").lower() if kind == "b" else "-" * len(sign) + digits)
            at = literal.end()
        elif builtin := _TYPE.match(symbol, at):
            found.append(_TYPES[builtin[0]])
            at = builtin.end()
        elif (named := _identifier(symbol, at)) and symbol[at] != "L":
            found.append(named[0])
            at = named[1]
        else:
            found.append("…")
            break
    return f"<{', '.join(found)}>"
