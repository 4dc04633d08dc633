"""Which release of LLVM made a file, and so will compile it."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.syntax.aliases import Aliases

_COMPILER = re.compile(r"(?:clang|flang(?:-new)?|LLVM) version (\d{1,3})\.")
_OPENCL_VERSION = "!{i32 2, i32 0}"
_BY_CLANG = re.compile(r'"amdgpu_printf_kind"|^!\{!"none"|DICompileUnit\(.*clang version')


class Release(NamedTuple):
    number: int | None
    """None where the file names none."""


def llvm_release(aliases: Aliases) -> Release:
    """By `llvm.ident`, or the producer of the debug information.

    AMD's device libraries bring the name of the clang that built them, even into Triton's IR. So
    where they are linked in, it counts only beside a sign that clang made the kernels too.
    """
    nodes = [each for name, each in aliases.values.items() if name.startswith("!")]
    if _OPENCL_VERSION in nodes and not any(map(_BY_CLANG.search, nodes)):
        return Release(None)
    named = (_COMPILER.search(each) for each in nodes if " version " in each)
    return Release(next((int(found[1]) for found in named if found), None))
