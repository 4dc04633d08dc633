"""Read-only dataclasses that are quick to define and to make.

`dataclass(frozen=True)` compiles six methods for each class, which took a quarter of a cold
command, and makes each instance three times as slow to build. Here mypy keeps them read-only.
The public API's results stay truly frozen.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


def _repr(self: Any) -> str:
    shown = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__name__}({shown})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(*, eq: bool = True) -> Callable[[type[T]], type[T]]:
    """With `eq=False`, instances are compared by identity."""

    def define(cls: Any) -> Any:
        cls.__repr__ = cls.__dict__.get("__repr__", _repr)
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would work out a signature
        hashes = eq and "__hash__" not in cls.__dict__
        return dataclass(cls, slots=True, eq=eq, unsafe_hash=hashes, repr=False)

    return define
