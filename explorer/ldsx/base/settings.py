"""How a message names a setting. Each front end has its own way to set one, and says so here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

Setting = Literal[
    "target", "block", "grid", "dynamic", "value", "kernel", "max_lds",
    "opt", "pipeline", "force", "timeout", "via", "save_step", "json",
]  # fmt: skip
Speller = Callable[[Setting, str], str]
"""A setting and a value, which may be empty, to a noun phrase such as `--block 64`."""


def in_python(setting: Setting, value: str) -> str:
    if setting == "value":
        name, _, number = value.partition("=")
        return f'Options(values=(("{name}", {number}),))' if value else "Options.values"
    if setting in ("target", "block", "grid", "dynamic"):
        return f"Options.{setting}" + f" = {value}" * bool(value)
    if setting in ("force", "timeout", "via"):
        return f"RunSettings.{setting}"
    others = {"save_step": "Step.text", "json": "to_plain()"}
    return others.get(setting) or f"{setting}={value}"


def on_command_line(setting: Setting, value: str) -> str:
    flag = {"value": "set", "max_lds": "max-lds", "save_step": "out"}.get(setting, setting)
    return f"--{flag} {value}".rstrip()


_speller: Speller = in_python


def spell_settings_with(speller: Speller) -> None:
    """A process has one front end, which calls this as it starts."""
    global _speller
    _speller = speller


def setting(name: Setting, value: object = "") -> str:
    """What the user would use to set this. Call it when the words are made, not before."""
    return _speller(name, str(value))
