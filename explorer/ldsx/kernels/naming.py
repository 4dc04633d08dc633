"""The names that a kernel and its parts have in the user's source."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ldsx.base.mangling import function_name
from ldsx.syntax.llvm.debug_names import argument_names

if TYPE_CHECKING:
    from ldsx.kernels.kernel import Kernel


def label_of(kernel: Kernel) -> str:
    """A C++ kernel's name as it was written, such as `hgemm<64, 64>`. Any other's own."""
    if not (demangled := function_name(kernel.name)):
        return kernel.name
    origin = kernel.origin_of(kernel.op) if "…" in demangled else None
    stem = demangled.partition("<")[0]
    return origin.name if origin and origin.name and origin.name.startswith(stem) else demangled


def arguments_of(kernel: Kernel) -> dict[str, str]:
    """What a producer or debug info calls the arguments that are only numbered, with no `%`."""
    if (own := kernel.options.own_launch) and own.names and kernel.op.language != "mlir":
        pairs = zip((each.name for each in kernel.parameters), own.names, strict=False)
        return {number: name for number, name in pairs if re.fullmatch(r"(?:arg)?\d+", number)}
    if kernel.op.language != "llvm":
        return {}
    numbered = [each.name for each in kernel.parameters if each.name.isdecimal()]
    named = argument_names(kernel.op, kernel.body.aliases) if numbered else {}
    return {each: named[each] for each in numbered if re.fullmatch(r"\w+", named.get(each, ""))}
