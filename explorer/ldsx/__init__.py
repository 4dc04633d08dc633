"""Map, check, lower and time the LDS use of GPU kernels. docs/python.md is the guide."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ldsx.errors import LdsxError, RejectedError
from ldsx.options import Options

if TYPE_CHECKING:
    from ldsx.document import Document
    from ldsx.findings import Finding, Report
    from ldsx.maps import KernelMap
    from ldsx.plain import to_plain

__all__ = [
    "Document",
    "Finding",
    "KernelMap",
    "LdsxError",
    "Options",
    "RejectedError",
    "Report",
    "to_plain",
]

# Imported on first use, so that workers and `--help` do not pay for NumPy.
_HOMES = {
    "Document": "document",
    "Finding": "findings",
    "KernelMap": "maps",
    "Report": "findings",
    "to_plain": "plain",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ldsx' has no attribute '{name}'")
    return getattr(import_module(f"ldsx.{_HOMES[name]}"), name)
