"""Which release of LLVM made a file, and so will compile it."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.syntax.aliases import Aliases

_COMPILER = re.compile(r"(?:clang|flang(?:-new)?|LLVM) version (\d{1,3})\.")


class Release(NamedTuple):
    number: int | None
    """None where the file names none."""


def llvm_release(aliases: Aliases) -> Release:
    """By `llvm.ident`, or the producer of the debug information. The device libraries that are
    linked in bring theirs, after the file's own."""
    named = (_COMPILER.search(each) for each in aliases.values.values() if " version " in each)
    return Release(next((int(found[1]) for found in named if found), None))
