"""The transfer functions. Importing this package registers one for each opcode."""

from ldsx.trace.semantics import (
    accesses,
    arithmetic,
    assembly,
    control,
    copies,
    direct_loads,
    formulas,
    fortran,
    ids,
    lanes,
    loops,
    machine_code,
    memrefs,
    pointers,
    synchronization,
    vectors,
)

__all__ = [
    "accesses",
    "arithmetic",
    "assembly",
    "control",
    "copies",
    "direct_loads",
    "formulas",
    "fortran",
    "ids",
    "lanes",
    "loops",
    "machine_code",
    "memrefs",
    "pointers",
    "synchronization",
    "vectors",
]
