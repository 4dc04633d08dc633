"""Triton's passes by the names that `triton-opt` gives them, which its wheel does not ship.

libtriton has one function for each pass. Each is called with marked arguments on a pass manager
that never runs, whose printed pipeline then shows the pass's name and each argument's option.
"""

from __future__ import annotations

import difflib
import re
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_PLAIN = {"str": "gfx942", "int": 1, "bool": False}
_OTHER = {"str": "gfx950", "int": 2, "bool": True}


class Call(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]

    def manager(self, context: Any) -> Any:
        from triton._C.libtriton import ir

        manager = ir.pass_manager(context)
        self.function(manager, *self.arguments)
        return manager


def pipeline_of(manager: Any) -> str:
    """As in `cse` or `tt.func(name{option=1})`."""
    text = " ".join(manager.get_pipeline_str().split())
    return re.sub(r"^(?:any|builtin\.module)\((.*)\)$", r"\1", text).replace("{ ", "{")


def _parts(pipeline: str) -> tuple[str, dict[str, str]]:
    found = re.search(r"([\w-]+)(?:\{(.*)\})?\)*$", pipeline)
    return (found[1], dict(re.findall(r"([\w-]+)=(\S*)", found[2] or ""))) if found else ("", {})


class _Pass(NamedTuple):
    function: Any
    kinds: list[str]
    options: list[str | None]
    """The option that each argument sets."""
    fixed: dict[str, str]


class Catalog:
    def __init__(self, context: Any) -> None:
        from triton._C.libtriton import amd, passes

        self._context = context
        self._passes: dict[str, _Pass] = {}
        for function in (*_functions(passes), *_functions(amd.passes)):
            signature = re.search(r"pass_manager(.*?)\)", (function.__doc__ or "").strip())
            kinds = re.findall(r": (?:typing\.Supports)?(\w+)", signature[1]) if signature else []
            kinds = [kind.lower() for kind in kinds]
            if signature and _PLAIN.keys() >= set(kinds):
                self._probe(function, kinds)

    @property
    def names(self) -> list[str]:
        return sorted(self._passes)

    def _probe(self, function: Any, kinds: list[str]) -> None:
        def printed(arguments: list[Any]) -> tuple[str, dict[str, str]]:
            return _parts(pipeline_of(Call(function, tuple(arguments)).manager(self._context)))

        plain = [_PLAIN[kind] for kind in kinds]
        name, fixed = printed(plain)
        options = []
        for at, kind in enumerate(kinds):
            changed = printed([*plain[:at], _OTHER[kind], *plain[at + 1 :]])[1]
            options.append(next((key for key in changed if changed[key] != fixed.get(key)), None))
        self._passes.setdefault(name, _Pass(function, kinds, options, fixed))

    def calls(self, pipeline: list[str], arch: str) -> list[Call]:
        return [self._call(*_parts(each), arch) for each in pipeline]

    def _call(self, name: str, given: dict[str, str], arch: str) -> Call:
        if name not in self._passes:
            near = ", ".join(difflib.get_close_matches(name, self._passes, 3, 0))
            raise ValueError(f"Triton's Python package has no pass '{name}'; the nearest: {near}")
        function, kinds, options, fixed = self._passes[name]
        # Releases call the chip `arch`, `arch-generation-name` or `gfx-arch`.
        chip = next((each for each in options if "arch" in (each or "")), None)
        given = {chip if chip and "arch" in key else key: value for key, value in given.items()}
        for key, wanted in given.items():
            if key not in options and fixed.get(key, "").lower() != wanted.lower():
                settable = ", ".join(filter(None, options)) or "none"
                raise ValueError(f"{name}: '{key}' cannot be set; its options here are {settable}")
        arguments: list[Any] = []
        for kind, option in zip(kinds, options, strict=True):
            value = given.get(option or "")
            if kind == "str":
                arguments.append(value or arch)
            elif kind == "bool":
                default = "ftz" in (option or "")
                arguments.append(default if value is None else value.lower() in ("", "1", "true"))
            elif value is None and option not in _DEFAULTS:
                raise ValueError(f"{name} needs its option '{option}'")
            else:
                arguments.append(_DEFAULTS[option] if value is None else int(value))
        return Call(function, tuple(arguments))


_DEFAULTS: dict[str | None, int] = {
    "matrix-instruction-size": 0, "kPack": 1, "num-stages": 2, "num_stages": 2, "num-ctas": 1,
    "num-warps": 4, "threads-per-warp": 32,
}  # fmt: skip


def _functions(module: Any) -> Iterator[Any]:
    for name, member in vars(module).items():
        if isinstance(member, types.ModuleType):
            yield from _functions(member)
        elif name.startswith(("add_", "lower_", "insert_")):
            yield member
