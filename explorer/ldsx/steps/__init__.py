"""A row of steps: diffs, breakpoints and which line became which."""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.steps.blame import Blame, Cause
    from ldsx.steps.breakpoints import CONDITIONS, parse_condition
    from ldsx.steps.changes import Hit, lds_changes
    from ldsx.steps.diff import Diff
    from ldsx.steps.divergence import Divergence
    from ldsx.steps.lowering.llvm_steps import LlvmSteps
    from ldsx.steps.lowering.lowering import Isa
    from ldsx.steps.lowering.resources import Resources
    from ldsx.steps.model import Step, Steps, Trail
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "blame": "Blame Cause",
            "breakpoints": "CONDITIONS parse_condition",
            "changes": "Hit lds_changes",
            "diff": "Diff",
            "divergence": "Divergence",
            "lowering.llvm_steps": "LlvmSteps",
            "lowering.lowering": "Isa",
            "lowering.resources": "Resources",
            "model": "Step Steps Trail",
        },
    )

__all__ = [
    "CONDITIONS",
    "Blame",
    "Cause",
    "Diff",
    "Divergence",
    "Hit",
    "Isa",
    "LlvmSteps",
    "Resources",
    "Step",
    "Steps",
    "Trail",
    "lds_changes",
    "parse_condition",
]
