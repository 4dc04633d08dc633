"""NumPy, imported on first use: lowering and compiling read ops, but need no arrays."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        value = self.__dict__[name] = getattr(import_module("numpy"), name)
        return value


if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Lanes = NDArray[np.int64]
else:
    np, Lanes = _Deferred(), Any

__all__ = ["Lanes", "np"]
