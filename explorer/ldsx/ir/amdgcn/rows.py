"""The rows of the ops that only the lifter makes. It gives each its payload."""

from typing import NamedTuple

from ldsx.ir.rows import Row


class Pointing(NamedTuple):
    """Makes a pointer of a number."""

    space: int
    masks: bool = False
    """Some lanes are sent far outside LDS, to turn them off."""


class Unset(NamedTuple):
    """A register that nothing has written. A proof lets it hold anything.

    A single run takes whatever the other side of a choice has, or with `is_zero` 0. Both are values
    that it can hold, and compilers leave registers unset wherever their bits do not matter.
    """

    register: int
    is_zero: bool


UNREAD_FLAG = Row("amdgcn.unread_flag", "unread", effect="unknown")
ROWS = (
    UNREAD_FLAG,
    Row("amdgcn.unread", "unread", effect="unknown"),
    Row("amdgcn.unset", "unset"),
    Row("amdgcn.argument", "unread"),
    Row("amdgcn.pointer", "machine_pointer", effect="alias", taint="elementwise"),
    Row("amdgcn.issue", "issue", effect="orders", taint="dropped"),
    Row("amdgcn.lds_limit", "lds_limit", effect="orders", taint="dropped"),
    Row("amdgcn.engine", "engine", effect="orders", taint="dropped"),
    Row("amdgcn.opaque", "opaque_value", taint="reduced"),
    Row("amdgcn.across_lanes", "opaque_value", taint="lanes"),
    Row("amdgcn.matrix", "opaque_value", taint="matrix"),
    Row("amdgcn.returned", "unknown", effect="inert"),
    Row("amdgcn.unfollowed", "unknown", effect="may_reach_lds"),
    Row("amdgcn.unread_wait", "unknown", effect="may_synchronise"),
)
