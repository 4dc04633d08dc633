"""Old ROCm's `__syncthreads` calls the device library for its fences, and that may be missing."""

from __future__ import annotations

import re

_CALL = re.compile(
    r"(?:tail )?call void @__atomic_work_item_fence"
    r"\([^,]*, i32 (?:noundef )?([2-5]), i32 (?:noundef )?([0-4])\)(?: #\d+)?"
)
# By clang's numbers.
_ORDERINGS = {"2": "acquire", "3": "release", "4": "acq_rel", "5": "seq_cst"}
_SCOPES = {"0": "singlethread", "1": "workgroup", "2": "agent", "3": "", "4": "wavefront"}


def with_fences(ir: str) -> str:
    """Each such call becomes the fence that linking would have made of it."""
    return _CALL.sub(
        lambda call: f'fence syncscope("{_SCOPES[call[2]]}") {_ORDERINGS[call[1]]}', ir
    )
