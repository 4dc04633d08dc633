"""A row of the op table: all that there is to say about one op, in any syntax."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from ldsx.base.records import record
from ldsx.ir.form import Form
from ldsx.ir.payloads import Kind

Opcode = Literal[
    "constant", "undefined", "integer", "float", "compare", "compare_float", "convert", "bitcast",
    "select", "identity", "formulas", "overflowing", "opaque_value",
    "query", "launch_constant", "launch_data", "count_lanes", "ballot", "shuffle",
    "broadcast", "assemble", "scatter_elements", "rearrange", "extract", "insert", "shuffle_vector",
    "reduce", "mask", "insert_field", "extract_field",
    "allocate", "address_of", "offset", "pointer_to_integer", "integer_to_pointer",
    "mask_pointer", "byte_view", "reinterpret", "subview", "expand", "collapse", "transpose",
    "swizzle", "assume_alignment", "dimension", "metadata", "aligned_pointer", "half_lowered",
    "fortran_component", "fortran_declare", "fortran_designate", "fortran_shape", "fortran_element",
    "access", "buffer_access", "copy", "structured", "direct_load", "barrier", "fence", "wait",
    "mark", "schedule", "assembly", "engine", "unread", "unset", "machine_pointer", "issue",
    "lds_limit",
    "if", "switch", "scope", "masked", "loop", "while", "parallel", "branch", "exit",
    "call", "launch", "assume", "nothing", "unknown",
]  # fmt: skip
"""Which transfer function runs an op."""

Effect = Literal[
    "pure", "alias", "inert", "allocates", "memory", "orders", "control",
    "unknown", "may_synchronise", "may_reach_lds",
]  # fmt: skip
"""What an op does besides giving results.

`alias` is pure, and its results point into the same memory as its operands. `inert` takes a pointer
and leaves the memory alone. An `unknown` op may do anything to the memory that it is given;
the last two may also synchronise waves, or reach LDS with no pointer to it.
"""

Taint = Literal[
    "flows", "elementwise", "carried", "bits", "scaled", "reduced", "wave", "workgroup", "lanes",
    "matrix", "contracted", "dropped",
]  # fmt: skip
"""How unwritten data in an operand reaches the results. `checks/taint` has a rule for each.

`flows` is for an op of which nothing more exact is known; `carried` for one whose transfer function
moves values whole.
"""


@record(eq=False)
class Row:
    names: str
    """Op names, apart by blanks. One that has a backslash is a regular expression."""
    opcode: Opcode
    decode: Callable[[Form], object] | None = None
    effect: Effect = "pure"
    taint: Taint = "flows"
    flags: str | None = ""
    """The keywords and attributes that `decode` accounts for; None where none can matter."""
    kind: Kind | None = None
    pointer: int = 0
    """For an access, the position of its pointer."""
    stored: int | None = None
    """For an access that writes, the position of its value, if an operand has it; -1 is last."""
    swapped: bool = False
    """Generic syntax and LLVM IR have the first two operands the other way round."""
    needs: str | None = None
    """The feature that a chip must have."""
    stage: str | None = None
    """It shows a stage too early to have its LDS placed; this says what to open instead."""
