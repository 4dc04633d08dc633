"""What LLVM may make of the ordinary global accesses that share a counter with direct loads.

It deletes a load that nothing needs, makes a uniform one a scalar load, merges neighbours, and
moves a load above the direct loads of its scheduling region. A wait that counts on such an access
is only right if LLVM happens to leave it alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ldsx.ir import flows
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Arithmetic, Constant, MemoryAccess, Offset, Query, Shuffle
from ldsx.trace.events import GlobalAccess
from ldsx.trace.waiting.queues import MOST_PENDING

_WIDEST = 16
_PER_WORKGROUP = ("block_id", "block_dim", "grid_dim", "subgroup_size", "num_subgroups")


class Region:
    """The ops since the last one that LLVM's scheduler moves no access across."""

    def __init__(self) -> None:
        self._direct_loads = 0
        self._addresses: dict[Hashable, set[int]] = defaultdict(set)

    def state(self) -> Hashable:
        return self._direct_loads, frozenset((k, *sorted(v)) for k, v in self._addresses.items())

    def add_direct_load(self) -> None:
        self._direct_loads = min(self._direct_loads + 1, MOST_PENDING + 1)

    def compiled(self, access: GlobalAccess) -> GlobalAccess:
        fate = _fate(access.instr)
        if fate.is_kept:
            return access
        if fate.is_dead:
            return replace(access, instructions=0)
        # Offsets may count bytes or elements; either way, neighbours are less than this apart.
        reach = _WIDEST if fate.width < _WIDEST else 1
        others = self._addresses[fate.base]
        merges = any(fate.offset + step in others for step in range(1 - reach, reach))
        others.add(fate.offset)
        # A store keeps its place among loads that may read what it writes.
        overtakes = 0 if access.stores else self._direct_loads
        return replace(access, sure=not (merges or fate.is_scalar), overtakes=overtakes)


class _Fate(NamedTuple):
    is_kept: bool
    is_dead: bool
    is_scalar: bool
    width: int
    base: Hashable
    offset: int


@lru_cache(maxsize=1024)
def _fate(instr: Instr) -> _Fate:
    how, root = instr.payload(MemoryAccess), instr
    while root.parent:
        root = root.parent
    live, varying = _values_of(root)
    is_load = bool(instr.results) and not how.atomic
    first = instr.row.pointer if instr.row.opcode == "access" else int(not instr.results)
    parts = [_split(each) for each in instr.operands[first:]]
    return _Fate(
        how.volatile or bool(how.atomic) or instr.row.kind == "atomic",
        is_load and live.isdisjoint(instr.results),
        is_load and not how.bounded and varying.isdisjoint(instr.operands),
        how.width,
        (is_load, *(base for base, _ in parts)),
        sum(offset for _, offset in parts),
    )


def _split(variable: Variable, depth: int = 8) -> tuple[Hashable, int]:
    """A value as something that is not constant, plus a constant."""
    definer = variable.definer
    if not (definer and depth):
        return variable, 0
    payload = definer.decoded.payload
    if isinstance(payload, Constant) and isinstance(payload.elements[0], int):
        return None, payload.elements[0]
    adds = isinstance(payload, Arithmetic) and payload.function in ("add", "or")
    if adds or isinstance(payload, Offset) or definer.row.opcode in ("convert", "identity"):
        parts = [_split(each, depth - 1) for each in definer.operands]
        bases = [base for base, _ in parts if base is not None]
        steps = payload.indices if isinstance(payload, Offset) else ()
        offset = sum(n for _, n in parts) + sum(n for n in steps if isinstance(n, int))
        return (bases[0] if len(bases) == 1 else tuple(bases) or None), offset
    return variable, 0


@lru_cache(maxsize=4)
def _values_of(root: Instr) -> tuple[set[Variable], set[Variable]]:
    """A function's values that some effect needs, and those that may differ between lanes."""
    sources: dict[Variable, list[Variable]] = defaultdict(list)
    sinks: dict[Variable, list[Variable]] = defaultdict(list)
    needed, varying, todo = list[Variable](), list[Variable](), [root]
    while todo:
        instr = todo.pop()
        todo += (each for region in instr.regions for block in region for each in block.instrs)
        row = instr.row
        query = instr.payload_if(Query) if row.opcode == "query" else None
        if (query and query.what not in _PER_WORKGROUP) or row.opcode in (
            "count_lanes", "call", "assembly", "launch", "parallel",
        ):  # fmt: skip
            varying += (*instr.results, *instr.arguments())
        if instr.regions or instr.successors or (row.opcode == "exit" and instr.parent is not root):
            pairs = list(flows.flows(instr))
            needed += flows.control_operands(instr)
        else:
            pairs = [(given, made) for given in instr.operands for made in instr.results]
            is_load = row.kind == "load" or (row.opcode == "buffer_access" and instr.results)
            needed += () if row.effect in ("pure", "alias") or is_load else instr.operands
        shuffle = instr.payload_if(Shuffle) if row.opcode == "shuffle" else None
        is_uniform = row.opcode == "ballot" or (shuffle and shuffle.mode in ("first", "lane"))
        for given, made in pairs:
            sources[made].append(given)
            sinks[given] += [made] * (not is_uniform)
    return _closure(needed, sources), _closure(varying, sinks)


def _closure(todo: list[Variable], edges: dict[Variable, list[Variable]]) -> set[Variable]:
    found: set[Variable] = set()
    while todo:
        if (variable := todo.pop()) not in found:
            found.add(variable)
            todo += edges.get(variable, ())
    return found
