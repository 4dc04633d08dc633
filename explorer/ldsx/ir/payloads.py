"""What an op says beyond its opcode and operands. Operands are known by position, never by name."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from ldsx.syntax.types import MemRef, Type

Kind = Literal["load", "store", "atomic", "transfer"]
Engine = Literal["memory", "copies", "stores", "tensors", "cp.async", "bulk", "wgmma", "events"]
"""What carries out a copy, and so what waits for it. On AMD: vmcnt or loadcnt; asynccnt, for loads
and for stores; and tensorcnt. On NVIDIA: the groups of `cp.async`, of `cp.async.bulk` and of
`wgmma`. In OpenCL: `wait_group_events`."""


class OperandAt:
    """The value of an op's own operand."""

    __slots__ = ("position",)

    def __init__(self, position: int) -> None:
        self.position = position

    def __repr__(self) -> str:
        return f"%{self.position}"


Immediate: TypeAlias = int | OperandAt
Formula: TypeAlias = "Immediate | tuple[str, Formula, Formula]"
"""Index arithmetic: a leaf, or an operator of `integers.FORMULA_OPERATORS` and its two sides."""


class Produces(NamedTuple):
    """For an op that says nothing but its result's type."""

    type: Type


class Constant(NamedTuple):
    type: Type
    elements: tuple[int | float | None, ...]
    """In memory order; a single one fills the whole type. None is undefined."""


class Arithmetic(NamedTuple):
    function: str
    """A key of `integers.FUNCTIONS` or `floats.FUNCTIONS`; for a comparison, its predicate."""
    type: Type


class Conversion(NamedTuple):
    source: Type
    result: Type
    signed: bool = True
    rounding: str = "trunc"
    """From a float to an integer, the one of `floats.FUNCTIONS` that makes it whole."""


class Formulas(NamedTuple):
    results: tuple[Formula, ...]


class Query(NamedTuple):
    """An id or a size of the launch, such as `thread_id` or `grid_dim`."""

    what: str
    axis: Immediate = 0
    bound: int | None = None
    """What the op promises that its result is below."""


class Vote(NamedTuple):
    kind: str
    """`ballot`, `any`, `all`, or `rank`, which counts the votes of the lanes below."""
    type: Type


class Shuffle(NamedTuple):
    """Lanes of a wave pass a value to each other."""

    mode: str
    value: int
    parameters: tuple[Immediate | None, ...] = ()
    reports_validity: bool = False


class MatrixProduct(NamedTuple):
    """`a * b + c`, over matrices that a wave's lanes hold between them."""

    family: Literal["mfma", "wmma"]
    rows: int
    columns: int
    factors: tuple[int, int, int]
    """The positions of a, b and c."""
    result: Type
    modifiers: tuple[Immediate | None, ...] = ()
    """Any that is not 0 moves data between lanes first."""


class Contraction(NamedTuple):
    """A product within one thread: which loop indexes each axis of each operand."""

    operands: tuple[tuple[int, ...], ...]
    shapes: tuple[tuple[int, ...], ...]
    result: tuple[int, ...]


class Rearrangement(NamedTuple):
    """Each element of a vector, by its place among the operands' elements; -1 is undefined."""

    shape: tuple[int, ...]
    places: tuple[int, ...]
    counts: tuple[int, ...]
    """How many elements each operand has."""


class Position(NamedTuple):
    """A place inside a vector or a struct, or an order of axes."""

    steps: tuple[Immediate, ...]
    type: Type | None = None


class Offset(NamedTuple):
    element: Type
    indices: tuple[Immediate, ...]


class Swizzle(NamedTuple):
    """IREE's pending permutation of a buffer's elements."""

    xor: bool
    row_width: int
    access_width: int
    row_stride: int
    per_phase: int


class Allocation(NamedTuple):
    """Its operands are the sizes that its type leaves open."""

    home: Literal["static", "dynamic", "private", "local", "elsewhere"]
    """`local` is a variable that no map shows."""
    type: Type
    alignment: int | None = None
    label: str | None = None
    swizzle: Swizzle | None = None


class Subview(NamedTuple):
    offsets: tuple[Immediate, ...]
    sizes: tuple[Immediate, ...]
    strides: tuple[Immediate, ...]
    type: Type


class Reshape(NamedTuple):
    groups: tuple[tuple[int, ...], ...]
    type: Type


class Aligned(NamedTuple):
    bytes: int


class Scopes(NamedTuple):
    """LLVM's alias scopes: those that an access is in, and those that it never meets."""

    own: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    typed: bool = False
    """It has alias information of another kind, such as `tbaa`."""


class Atomic(NamedTuple):
    operation: str | None
    """Such as `xchg` or `add`; None for a plain load or store that has an ordering."""
    ordering: str


class VectorAccess(NamedTuple):
    """How a vector's elements lie in a memref."""

    axes: tuple[int | None, ...]
    """The memref axis of each vector axis; None for a broadcast."""
    clipped: tuple[int, ...] = ()
    """The axes along which elements outside the memref are skipped."""
    strided: bool = False
    """It follows the memref's strides, where others take the innermost to be 1."""


class MemoryAccess(NamedTuple):
    """A load, a store or an atomic. Its row gives the kind, and the position of the pointer."""

    moved: Type
    width: int
    """The bytes of `moved`; 0 where they are unknown."""
    space: int | None
    """Its pointer's address space, if a type says."""
    memref: MemRef | None = None
    indices: tuple[Formula, ...] = ()
    vector: VectorAccess | None = None
    mask: int | None = None
    offsets: int | None = None
    """The operand with an index for each element, of a gather or a scatter."""
    length: int | None = None
    """The operand with the bytes to fill."""
    alignment: int | None = None
    """What the op states."""
    assumed_alignment: int = 1
    """What LLVM takes for granted where it states none."""
    atomic: Atomic | None = None
    volatile: bool = False
    transposing: bool = False
    bounded: bool = False
    """The hardware drops the lanes that fall outside a buffer resource."""
    scopes: Scopes = Scopes()
    values: range | None = None
    """What a load promises to give."""


class Copy(NamedTuple):
    source: int
    destination: int
    length: int | None = None
    """Where it is an attribute, and not the third operand."""


class Structured(NamedTuple):
    """It reads all of its first operands, and writes all of the others."""

    inputs: int
    accumulates: bool
    """It reads its outputs too, unless it has a body that ignores them."""
    copies: bool


class DirectLoad(NamedTuple):
    """A load from global memory straight into LDS."""

    destination: tuple[int, ...]
    """The positions of a pointer, or of a memref and its indices."""
    size: Immediate
    offset: Immediate
    asynchronous: bool
    """LLVM adds no wait for it, not even at a fenced barrier."""
    per_lane: bool
    """Each lane has its own destination, as on gfx1250. Otherwise a wave shares one base."""
    roles: tuple[tuple[str, str], ...]
    """Each operand or literal, as `Instr.with_names` takes it, and what it is for."""
    mask: int | None = None
    offset_bits: int | None = None
    """The width of the instruction's offset field, where it wraps."""
    scopes: Scopes = Scopes()


Scope = Literal["thread", "wave", "workgroup", "device"]


class Fence(NamedTuple):
    ordering: str
    scope: Scope
    """The widest set of threads that it orders for; `device` stands for any wider too."""
    spaces: frozenset[str] | None = None
    """`local` or `global`, where it orders only some."""
    one_space: bool = False
    """It need not order one address space against another."""


class Barrier(NamedTuple):
    fence: Fence | None = None
    """What it does before it signals."""
    signals: bool = True
    waits: bool = True
    convergent: bool = False
    """All threads must reach this very op. The hardware's own barrier only counts arrivals."""
    id: Formula | None = -1
    """-1 is the whole workgroup's; None is one whose number is unknown."""
    threads: Formula | None = None
    """How many threads one of NVIDIA's named barriers waits for; -1 is all."""
    aligned: bool = False
    """The lanes of a warp must reach this very op together."""
    number: Formula | None = 0
    """Which of NVIDIA's barriers it is, where it waits for all threads."""


class Wait(NamedTuple):
    counts: tuple[tuple[str, Formula], ...]
    """By counter, such as `load` or `ds`; `waitcnt` and `loadcnt_dscnt` pack several."""


class Assembly(NamedTuple):
    """Inline assembly, or an op of an asynchronous engine."""

    steps: tuple[object, ...]
    """Each is a `Barrier`, a `Wait`, or one of `engines/steps.py`."""
    reaches_lds: bool
    """It may also touch or order LDS in a way that the steps do not show."""
    may_access_memory: bool
    """It is more than waits, barriers, scheduling hints and vector arithmetic."""
    is_whole: bool
    """It does nothing else to the memory that its operands point to."""
    results: tuple[object, ...]
    """Formulas or addresses. Several make one struct."""
    result_type: Type | None
    kind: Kind | None
    """Of its first access of LDS."""
    uses: frozenset[int]
    """The positions of the operands that its steps and results need."""
    shares_counter: bool
    """It has a direct load that is counted with ordinary global accesses."""
    unwaited: tuple[str, int] | None = None
    """Of the oldest load into one of its results that it does not wait for: the queue, `load` or
    `lds`, and how many later instructions have joined that."""


class Edge(NamedTuple):
    passed: tuple[int, ...] = ()
    case: int | None = None


class Branch(NamedTuple):
    """One edge for each successor. A switch's default comes first."""

    edges: tuple[Edge, ...]


class Switch(NamedTuple):
    cases: tuple[tuple[int, int], ...]
    """Each value with its region."""
    default: int


class Loop(NamedTuple):
    lower: Formula
    upper: Formula
    step: Formula
    signed: bool = True
    inclusive: bool = False
    """As in Fortran, where it may also count down."""


class Parallel(NamedTuple):
    loops: tuple[Loop, ...]
    over: Literal["nothing", "threads", "workgroups", "unknown"] = "nothing"
    axes: tuple[str, ...] = ()
    """For threads, each index's axis: `x`, `y`, `z` or `linear_dim_N`."""


class LaunchOperands(NamedTuple):
    """Positions; None where the op has no such operand."""

    sizes: tuple[int | None, ...]
    """The grid, then the block."""
    dynamic: int | None
    arguments: tuple[int, ...]
    ids: tuple[Query | None, ...] = ()
    """What each of a body's first arguments is."""


class Binding(NamedTuple):
    """One of the buffers that IREE passes to a dispatch."""

    number: int | None
    type: Type
