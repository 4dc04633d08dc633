"""The op table. To teach ldsx an op, add its row to the module for its dialect."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache

from ldsx.ir.dialects import (
    amd,
    arithmetic,
    control,
    gpu,
    libraries,
    linalg,
    memory,
    memrefs,
    nvidia,
    producers,
    vectors,
)
from ldsx.ir.dialects.control import CALLS
from ldsx.ir.rows import Row

__all__ = ["CALLS", "ROWS", "library_row", "row_of_call", "row_of_op"]

_MODULES = (
    *(arithmetic, vectors, memrefs, memory, linalg, control),
    *(gpu, amd, nvidia, producers, libraries),
)
ROWS = tuple(row for module in _MODULES for row in module.ROWS)

# For an op with no row, its name is all that there is to go by.
_UNKNOWN = (
    Row(r".*[._]lds\b.*", "unknown", None, "may_reach_lds", flags=None),
    Row(r".*(?:barrier|wait|syncthreads).*", "unknown", None, "may_synchronise", flags=None),
    Row(r"\w+\.alloca?", "allocate", memrefs.allocation, "allocates", flags=None),
    Row(r".*(?:return|yield|terminator)", "exit", effect="control", flags=None),
    Row(r".*", "unknown", None, "unknown", flags=None),
)
_OVERLOAD = re.compile(r"(?:\.(?:p\d+\w*|v\d+\w+|[if]\d+|bf16))+$")
_RESERVED = re.compile(r"__(?:ockl|ocml|nv|nvvm|amd)_|_Z\d+atom(?:ic)?_")

_by_name: dict[str, Row] = {}
_by_dialect: dict[str, list[tuple[str, Row]]] = defaultdict(list)
for _row in ROWS:
    for _name in _row.names.split():
        if "\\" in _name:
            _by_dialect[_name.partition("\\")[0]].append((_name, _row))
        else:
            assert _name not in _by_name, _name
            _by_name[_name] = _row


def _listed(name: str) -> Row | None:
    """A row that names the op beats a pattern, and of patterns the first wins."""
    patterns = _by_dialect.get(name.partition(".")[0], ())
    return _by_name.get(name) or next((r for p, r in patterns if re.fullmatch(p, name)), None)


@lru_cache(maxsize=4096)
def row_of_op(name: str) -> Row:
    return _listed(name) or next(
        row for row in _UNKNOWN if re.fullmatch(row.names, name, re.DOTALL)
    )


@lru_cache(maxsize=4096)
def row_of_call(op: str, callee: str | None) -> tuple[str, Row]:
    """An intrinsic is read as MLIR's op for it, and a device library's function as its own row."""
    if callee and callee.startswith("llvm."):
        family, _, rest = (name := _OVERLOAD.sub("", callee[5:])).partition(".")
        name = {"amdgcn": f"rocdl.{rest}", "nvvm": name}.get(family, f"llvm.intr.{name}")
        return name, row_of_op(name)
    known = library_row(callee) if callee and _RESERVED.match(callee) else None
    return known if known and known[1] not in libraries.UNLESS_DEFINED else (op, row_of_op(op))


@lru_cache(maxsize=4096)
def library_row(callee: str) -> tuple[str, Row] | None:
    """What a library function does. One with an OpenCL name is that only if nothing defines it."""
    row = _listed(name := f"library.{callee}")
    return (name, row) if row else None
