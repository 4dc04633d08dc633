"""How a message names a setting. Each front end has its own way to set one, and says so here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

Setting = Literal[
    "target", "block", "grid", "dynamic", "value", "kernel", "max_lds",
    "opt", "pipeline", "force", "timeout", "via", "python", "fill", "against_kernel",
    "save_step", "json", "cc", "cc_flags", "llc", "llvm", "isa",
]  # fmt: skip
Speller = Callable[[Setting, str], str]
"""A setting and a value, which may be empty, to a noun phrase such as `--block 64`."""

_FLAGS = {"value": "set", "save_step": "out", "fill": "arg"}
_IN_OPTIONS = ("target", "block", "grid", "dynamic", "value")
_IN_RUN_SETTINGS = ("force", "timeout", "via", "python", "fill")


def on_command_line(setting: Setting, value: str) -> str:
    if setting == "cc_flags":
        return f"-- {value}"
    return f"--{_FLAGS.get(setting, setting).replace('_', '-')} {value}".rstrip()


def in_python(setting: Setting, value: str) -> str:
    """An expression or a keyword argument. A placeholder in capitals becomes a variable."""
    if special := {"save_step": "Step.text", "json": "to_plain(...)"}.get(setting):
        return special
    if setting in ("cc", "cc_flags"):
        return f"LDSX_{setting.upper()}={value!r}"
    keyword = {"value": "values", "fill": "fills", "against_kernel": "against"}.get(
        setting, setting
    )
    given = f"{keyword}={_python_value(setting, value)}"
    if setting in _IN_OPTIONS:
        return f"Options({given})"
    return f"RunSettings({given})" if setting in _IN_RUN_SETTINGS else given


def _python_value(setting: Setting, value: str) -> str:
    def number(text: str) -> str:
        return text if text.removeprefix("-").isdecimal() or text.isidentifier() else "..."

    name, _, rest = value.partition("=")
    if setting in ("force", "llvm", "isa"):
        return "True"
    if not value or setting == "against_kernel":
        return "..."
    if setting == "value":
        return f"(({name.removeprefix('%')!r}, {number(rest)}),)"
    if setting == "fill":
        return repr({name: rest})
    if setting in ("block", "grid"):
        return f"({', '.join([*map(number, value.split(',')), '1', '1'][:3])})"
    return number(value) if setting in ("dynamic", "max_lds", "timeout") else repr(value)


_speller: Speller = in_python


def spell_settings_with(speller: Speller) -> Speller:
    """A process has one front end, which calls this as it starts. Returns the way it replaces."""
    global _speller
    previous, _speller = _speller, speller
    return previous


def setting(name: Setting, value: object = "") -> str:
    """What the user would use to set this. Call it when the words are made, not before."""
    return _speller(name, str(value))


ASSUMED = " (assumed)"
"""Follows a chip or a block that neither the file nor a setting gave."""
