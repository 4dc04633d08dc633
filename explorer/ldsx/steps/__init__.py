"""A row of steps: diffs, breakpoints and which line became which."""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.steps.breakpoints import CONDITIONS, Hit, lds_changes, parse_condition
    from ldsx.steps.diff import Diff
    from ldsx.steps.lowering.lowering import Isa
    from ldsx.steps.lowering.resources import Resources
    from ldsx.steps.model import Step, Steps, Trail
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "breakpoints": "CONDITIONS Hit lds_changes parse_condition",
            "diff": "Diff",
            "lowering.lowering": "Isa",
            "lowering.resources": "Resources",
            "model": "Step Steps Trail",
        },
    )

__all__ = [
    "CONDITIONS",
    "Diff",
    "Hit",
    "Isa",
    "Resources",
    "Step",
    "Steps",
    "Trail",
    "lds_changes",
    "parse_condition",
]
