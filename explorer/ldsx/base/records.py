"""Dataclasses that are quick to define, to make and to send to another process.

`dataclass` compiles up to six methods for each class at import, which took a quarter of a cold
command. A record's are compiled when they are first called, and most never are. It has no
keyword-only fields, and none with `init=False`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(*, eq: bool = True, frozen: bool | None = None) -> Callable[[type[T]], type[T]]:
    """With `eq=False`, instances are compared by identity.

    Only mypy keeps them read-only, since a guard at run time makes them slow to build. The public
    API's are truly `frozen`, and those with `frozen=False` may be changed.
    """

    def define(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would work out a signature
        wanted = ["__init__", "__repr__", *["__eq__", "__hash__"] * eq]
        lacking = [name for name in wanted if not vars(cls).get(name)]
        cls = dataclass(cls, slots=True, init=False, eq=False, repr=False)
        for name in lacking + ["__reduce__"] * bool(frozen):
            setattr(cls, name, _Deferred(cls, name, bool(frozen)))
        if frozen:
            cls.__setattr__ = cls.__delattr__ = _refuse
        elif eq and frozen is False:
            cls.__hash__ = None
        return cls

    return define


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change field {name!r}")


def _tuple(listed: Iterable[Field[Any]], of: str = "self") -> str:
    return f"({''.join(f'{of}.{each.name}, ' for each in listed)})"


class _Deferred:
    """Stands for a method until it is asked for."""

    def __init__(self, owner: type, name: str, frozen: bool) -> None:
        self._owner, self._name, self._frozen = owner, name, frozen

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        scope: dict[str, Any] = {}
        is_init = self._name == "__init__"
        exec(self._init_source(scope) if is_init else self._source(), scope)
        setattr(self._owner, self._name, scope[self._name])
        return scope[self._name].__get__(instance, owner)

    def _init_source(self, scope: dict[str, Any]) -> str:
        parameters, body = [], ["pass"]
        for each in fields(self._owner):
            name = value = each.name
            is_required = each.default is each.default_factory is MISSING
            parameters.append(name if is_required else f"{name}=_default_{name}")
            scope[f"_default_{name}"], scope[f"_make_{name}"] = each.default, each.default_factory
            if each.default_factory is not MISSING:
                value = f"_make_{name}() if {name} is _default_{name} else {name}"
            scope[f"_set_{name}"] = getattr(self._owner, name).__set__
            body.append(f"_set_{name}(self, {value})" if self._frozen else f"self.{name} = {value}")
        body += ["self.__post_init__()"] * hasattr(self._owner, "__post_init__")
        return f"def __init__(self, {', '.join(parameters)}): {'; '.join(body)}"

    def _source(self) -> str:
        every = fields(self._owner)
        compared = [each for each in every if each.compare]
        shown = ", ".join(f"{each.name}={{self.{each.name}!r}}" for each in every if each.repr)
        results = {
            "__eq__": f"{_tuple(compared)} == {_tuple(compared, 'other')} "
            "if other.__class__ is self.__class__ else NotImplemented",
            "__hash__": f"hash({_tuple(each for each in compared if each.hash is not False)})",
            "__repr__": f"f'{{type(self).__qualname__}}({shown})'",
            "__reduce__": f"type(self), {_tuple(every)}",
        }
        parameters = "self, other" if self._name == "__eq__" else "self"
        return f"def {self._name}({parameters}): return {results[self._name]}"
