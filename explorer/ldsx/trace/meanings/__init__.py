"""What each op means. Importing this package fills the registry."""

from ldsx.trace.meanings import (
    accesses,
    affine,
    arithmetic,
    control,
    copies,
    fortran,
    ids,
    loops,
    memrefs,
    pointers,
    synchronization,
    transfers,
    vectors,
)

__all__ = [
    "accesses",
    "affine",
    "arithmetic",
    "control",
    "copies",
    "fortran",
    "ids",
    "loops",
    "memrefs",
    "pointers",
    "synchronization",
    "transfers",
    "vectors",
]
