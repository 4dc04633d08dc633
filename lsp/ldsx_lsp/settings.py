"""The user's settings, checked, and how messages name them. docs/protocol.md lists them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ldsx import LdsxError
from ldsx.base.options import Options, parse_block, parse_grid, parse_value
from ldsx.base.settings import Setting
from ldsx.hardware.targets import find_target

PROGRAMS = ("pipeline", "opt", "via", "python")
"""The settings that can name a program, which an untrusted workspace may not."""


@dataclass(frozen=True, slots=True)
class EditorSettings:
    options: Options = field(default_factory=Options)
    pipeline: str | None = None
    opt: str | None = None
    via: str | None = None
    python: str | None = None
    llc: str | None = None
    cc: str | None = None
    cc_flags: tuple[str, ...] = ()
    general_features: bool = True
    inlay_hints: bool = True
    code_lens: bool = True
    pictures: str = "text"
    theme: str = "dark"
    trusted: bool = True
    client_commands: bool = False
    worker_timeout: float = 20

    @property
    def for_runs(self) -> tuple[object, ...]:
        """All that a measured time rests on."""
        return self.options, *(getattr(self, key) for key in PROGRAMS)

    @property
    def for_steps(self) -> tuple[object, ...]:
        return self.options, self.pipeline, self.opt, self.llc, self.compiler

    @property
    def compiler(self) -> tuple[str | None, tuple[str, ...]] | None:
        """For HIP. A workspace that is not trusted has none, since its headers steer it."""
        return (self.cc, self.cc_flags) if self.trusted else None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise LdsxError("it must be a string")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise LdsxError("it must be a list of strings")
    return tuple(map(_text, value))


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise LdsxError("it must be true or false")
    return value


def _one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if value not in choices:
            raise LdsxError(f"it must be {' or '.join(choices)}")
        return str(value)

    return read


def _sizes(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _bytes(value: Any) -> int:
    if not str(value).isdecimal():
        raise LdsxError("it must be a number of bytes")
    return int(value)


def _seconds(value: Any) -> float:
    if not isinstance(value, int | float) or not value >= 1:
        raise LdsxError("it must be at least 1 second")
    return value


def _values(value: Any) -> tuple[tuple[str, int], ...]:
    if not isinstance(value, dict):
        raise LdsxError('it must be an object, such as {"k": 512}')
    return tuple(parse_value(f"{name}={number}") for name, number in value.items())


_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "target": lambda value: find_target(_text(value)).name,
    "block": lambda value: parse_block(_sizes(value)),
    "grid": lambda value: parse_grid(_sizes(value)),
    "dynamic": _bytes,
    "values": _values,
}
_OTHERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **{key: (key, _text) for key in PROGRAMS},
    **{key: (key, _text) for key in ("llc", "cc")},
    "ccFlags": ("cc_flags", _texts),
    "generalFeatures": ("general_features", _flag),
    "inlayHints": ("inlay_hints", _flag),
    "codeLens": ("code_lens", _flag),
    "pictures": ("pictures", _one_of("text", "svg")),
    "theme": ("theme", _one_of("dark", "light")),
    "trusted": ("trusted", lambda value: value is True),  # a garbled value grants nothing
    "clientCommands": ("client_commands", _flag),
    "workerTimeout": ("worker_timeout", _seconds),
}


def read_settings(given: Mapping[str, Any]) -> tuple[EditorSettings, list[str]]:
    """The settings, and a complaint for each value that was left out."""
    options: dict[str, Any] = {}
    others: dict[str, Any] = {}
    complaints = []
    for key, value in given.items():
        if value is None or value == "":
            continue
        try:
            if key in _OPTIONS:
                options[key] = _OPTIONS[key](value)
            elif key in _OTHERS:
                name, read = _OTHERS[key]
                others[name] = read(value)
        except LdsxError as error:
            complaints.append(f"ldsx ignores the setting '{key}': {error}")
    settings = EditorSettings(Options(**options), **others)
    if not settings.trusted:
        unset: dict[str, Any] = dict.fromkeys((*PROGRAMS, "llc", "cc"))
        settings = replace(settings, **unset)
    return settings, complaints


_PLACEHOLDERS = {"target": "CHIP", "block": "X,Y,Z", "grid": "X,Y,Z", "dynamic": "BYTES"}
_ACTIONS = {
    "kernel": "the cursor or a lens",
    "against_kernel": "`ldsx run`",
    "max_lds": "`ldsx check`",
    "timeout": "`ldsx run`, which takes a timeout",
    "force": "Run Anyway",
    "save_step": "Step through passes",
    "json": "`ldsx map`'s JSON",
}


def in_editor(setting: Setting, value: str, comment: str = "//") -> str:
    """A comment where one can say it, since that stays with the file; else the setting's name."""
    if setting == "value":
        return f"`{comment} ldsx: %{value.removeprefix('%') or 'NAME=VALUE'}`"
    if setting in _PLACEHOLDERS:
        return f"`{comment} ldsx: {setting}={value or _PLACEHOLDERS[setting]}`"
    if setting == "fill":
        return f"the argument {value}" if value else "the run's arguments"
    return _ACTIONS.get(setting) or f"the setting ldsx.{setting}" + f" = {value}" * bool(value)
