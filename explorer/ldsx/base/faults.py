"""What becomes of a bug in ldsx itself while it reads or runs one op."""

from __future__ import annotations

import os

SLIPS: tuple[type[Exception], ...] = (
    ()
    if os.environ.get("LDSX_RAISE")
    else (TypeError, ValueError, LookupError, ArithmeticError, AssertionError, StopIteration)
)
"""Caught around one op, which then counts as not followed. The tests set LDSX_RAISE to see them."""
