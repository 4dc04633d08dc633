"""Map, check, lower and time the LDS use of GPU kernels. docs/python.md is the guide."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.options import Options

if TYPE_CHECKING:
    from ldsx.base.edits import Fix
    from ldsx.base.findings import Finding, Report
    from ldsx.base.plain import to_plain
    from ldsx.document import Document
    from ldsx.fixes.recheck import fix_all
    from ldsx.gpu import RunSettings, run_kernel
    from ldsx.kernels.kernel import Kernel
    from ldsx.maps import KernelMap
    from ldsx.session.checking import verify_and_check
    from ldsx.steps.lowering.lowering import Lowering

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
    "Finding": "base.findings",
    "Fix": "base.edits",
    "Kernel": "kernels.kernel",
    "KernelMap": "maps",
    "Lowering": "steps.lowering.lowering",
    "Report": "base.findings",
    "RunSettings": "gpu",
    "fix_all": "fixes.recheck",
    "run_kernel": "gpu",
    "to_plain": "base.plain",
    "verify_and_check": "session.checking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ldsx' has no attribute '{name}'")
    return getattr(import_module(f"ldsx.{_HOMES[name]}"), name)
