"""Read-only dataclasses that are quick to define, to make and to send to another process.

`dataclass(frozen=True)` compiles six methods for each class, which took a quarter of a cold
command, and makes each instance three times as slow to build. Here mypy keeps them read-only.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(*, eq: bool = True, frozen: bool = False) -> Callable[[type[T]], type[T]]:
    """With `eq=False`, instances are compared by identity. The public API's are truly `frozen`."""

    def define(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would work out a signature
        wanted = {"__repr__", "__eq__", "__hash__"} if eq else {"__repr__"}
        lacking = wanted - {name for name, value in vars(cls).items() if value}
        cls = dataclass(cls, slots=True, eq=False, repr=False, frozen=frozen)
        for name in lacking:
            setattr(cls, name, _compiled_when_called(cls, name, frozen))
        if frozen:  # which pickle would restore one field at a time
            values = attrgetter("__class__", *(each.name for each in fields(cls)))
            cls.__reduce__ = lambda self: ((found := values(self))[0], found[1:])
        return cls

    return define


def _compiled_when_called(cls: type, name: str, frozen: bool) -> Callable[..., Any]:
    def method(*arguments: object) -> Any:
        shows = name == "__repr__"
        write = dataclass(
            init=False, repr=shows, eq=not shows, unsafe_hash=not shows, frozen=frozen
        )
        compiled = getattr(write(type(cls.__name__, (cls,), {"__doc__": name})), name)
        setattr(cls, name, compiled)
        return compiled(*arguments)

    return method
