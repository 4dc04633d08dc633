"""Map, check, lower and time the LDS use of GPU kernels. docs/python.md is the guide."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ldsx.errors import LdsxError, RejectedError
from ldsx.options import Options

if TYPE_CHECKING:
    from ldsx.compiler.lowering import Lowering
    from ldsx.document import Document
    from ldsx.edits import Fix
    from ldsx.findings import Finding, Report
    from ldsx.fixes.recheck import fix_all
    from ldsx.full_check import verify_and_check
    from ldsx.gpu import RunSettings, run_kernel
    from ldsx.lds.kernels import Kernel
    from ldsx.maps import KernelMap
    from ldsx.plain import to_plain

__all__ = [
    "Document",
    "Finding",
    "Fix",
    "Kernel",
    "KernelMap",
    "LdsxError",
    "Lowering",
    "Options",
    "RejectedError",
    "Report",
    "RunSettings",
    "fix_all",
    "run_kernel",
    "to_plain",
    "verify_and_check",
]

# Imported on first use, so that workers and `--help` do not pay for NumPy.
_HOMES = {
    "Document": "document",
    "Finding": "findings",
    "Fix": "edits",
    "Kernel": "lds.kernels",
    "KernelMap": "maps",
    "Lowering": "compiler.lowering",
    "Report": "findings",
    "RunSettings": "gpu",
    "fix_all": "fixes.recheck",
    "run_kernel": "gpu",
    "to_plain": "plain",
    "verify_and_check": "full_check",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ldsx' has no attribute '{name}'")
    return getattr(import_module(f"ldsx.{_HOMES[name]}"), name)
