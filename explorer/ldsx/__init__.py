"""Map, check, lower and time the LDS use of GPU kernels. docs/python.md is the guide."""

from typing import TYPE_CHECKING

from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.exports import lazy_exports
from ldsx.base.options import Options

if TYPE_CHECKING:
    from ldsx.base.edits import Advice, Edit, Fix, Remedies
    from ldsx.base.findings import Finding, KernelVerdict, Report
    from ldsx.base.origins import Origin
    from ldsx.base.plain import to_plain
    from ldsx.document import Document
    from ldsx.gpu import RunSettings, run_kernel
    from ldsx.kernels.kernel import Kernel
    from ldsx.maps import KernelMap
    from ldsx.session.checking import verify_and_check
    from ldsx.session.comparing import compare
    from ldsx.session.comparison import Comparison
    from ldsx.session.documents import fix_all
    from ldsx.session.settings import Settings
    from ldsx.steps.blame import blame
    from ldsx.steps.lowering.llvm_steps import LlvmSteps
    from ldsx.steps.lowering.lowering import Lowering
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "base.edits": "Advice Edit Fix Remedies",
            "base.findings": "Finding KernelVerdict Report",
            "base.origins": "Origin",
            "base.plain": "to_plain",
            "document": "Document",
            "session.documents": "fix_all",
            "gpu": "RunSettings run_kernel",
            "kernels.kernel": "Kernel",
            "maps": "KernelMap",
            "session.checking": "verify_and_check",
            "session.comparing": "compare",
            "session.comparison": "Comparison",
            "session.settings": "Settings",
            "steps.blame": "blame",
            "steps.lowering.llvm_steps": "LlvmSteps",
            "steps.lowering.lowering": "Lowering",
        },
    )

__all__ = [
    "Advice",
    "Comparison",
    "Document",
    "Edit",
    "Finding",
    "Fix",
    "Kernel",
    "KernelMap",
    "KernelVerdict",
    "LdsxError",
    "LlvmSteps",
    "Lowering",
    "Options",
    "Origin",
    "RejectedError",
    "Remedies",
    "Report",
    "RunSettings",
    "Settings",
    "blame",
    "compare",
    "fix_all",
    "run_kernel",
    "to_plain",
    "verify_and_check",
]
