"""Results as JSON-ready data, and as text that is safe to show."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import fields, is_dataclass
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def to_plain(value: Any) -> Any:
    """Dataclasses become dicts and tuples become lists, at any depth."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    return {key: to_plain(item) for key, item in value.items()}


def printable(text: str) -> str:
    """Users' text, with each control character but tab and newline shown as a harmless mark."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def naming_character(message: str, character: str) -> str:
    """An error at a character that is invisible, or may look like ASCII, says which it is."""
    if character.isascii() and (character.isprintable() or character in "\t\r\n"):
        return message
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
    return f"{message} ({name})"
