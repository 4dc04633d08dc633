"""Whether LLVM waits for a wave's own direct load before an access to the same buffer.

`SIInsertWaitcnts` makes an access with no alias information wait for every direct load. Any other
is compared only with the loads that have an alias scope, and of those with equal information only
with the first. `amdgpu-lower-module-lds` gives scopes where a kernel has several static arrays.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import DirectLoad, Scopes
from ldsx.ir.releases import llvm_release
from ldsx.trace.events import Access

if TYPE_CHECKING:
    from ldsx.kernels.kernel import Kernel

_ANY_INFORMATION_COUNTS = 22
"""Before this release, only an access with a scope of its own was compared."""
_ROCM_7 = 20
"""Up to this one, an access that matched no load waited for all. ROCm 7 has its number, but lies
between releases, so neither rule is counted on."""
_MOST_STEPS = 4
"""How far from an array's address LLVM follows a pointer, to give its users a scope."""
_OF_AN_ARRAY = frozenset(["its array"])
_OF_OTHER_ARRAYS = frozenset(["the other arrays"])


class Aliasing:
    def __init__(self, kernel: Kernel | None) -> None:
        self._kernel = kernel
        self._firsts: dict[Hashable, Access] = {}
        """The first load of each kind."""
        self._comes_first = cache(_dominates)
        self._overlaps: set[tuple[Instr, Hashable]] = set()
        self._versions: dict[Hashable, tuple[Scopes, ...]] = {}

    @cached_property
    def _release(self) -> int:
        """Newer ones wait less, so no wait is taken for granted where the file names none."""
        named = self._kernel and self._kernel.body.aliases.derived(llvm_release).number
        return named or _ANY_INFORMATION_COUNTS

    @cached_property
    def _has_several_arrays(self) -> bool:
        buffers = self._kernel.buffers if self._kernel else []
        return sum(each.kind == "static" for each in buffers) > 1

    def state(self) -> Hashable:
        return frozenset(self._firsts), frozenset(self._overlaps)

    def add_load(self, load: Access) -> None:
        self._firsts.setdefault(self._kind(load), load)

    def waits(self, load: Access, access: Access) -> bool | None:
        """None where that rests on what LLVM can work out about the two pointers."""
        answers = {
            self._waits(load, loaded, access, accessed)
            for loaded in self._as_compiled(load)
            for accessed in self._as_compiled(access)
        }
        return answers.pop() if len(answers) == 1 else None

    def _waits(self, load: Access, loaded: Scopes, access: Access, accessed: Scopes) -> bool | None:
        is_old = self._release < _ANY_INFORMATION_COUNTS
        if not any(accessed) or (is_old and self._release != _ROCM_7 and not accessed.own):
            return True
        if not loaded.own:
            return None if self._release <= _ROCM_7 and not accessed.excluded else False
        if _declared_apart(loaded, accessed):
            return False
        if loaded.typed and accessed.typed:
            return None
        return self._overlaps_first(self._kind(load), access) or None

    def _overlaps_first(self, kind: Hashable, access: Access) -> bool:
        """LLVM takes a load to write one lane's bytes, and may prove an access apart from those."""
        first = self._firsts[kind]
        if not self._comes_first(first.instr, access.instr):  # it forgets loads where paths join
            return False
        own, other = access.footprint, first.footprint
        if own and other and own.buffer is other.buffer:
            if ((own.offsets <= other.start) & (other.start < own.offsets + own.width)).any():
                self._overlaps.add((access.instr, kind))
        return (access.instr, kind) in self._overlaps

    def _kind(self, load: Access) -> Hashable:
        return self._as_compiled(load), load.buffer if self._has_several_arrays else None

    def _as_compiled(self, access: Access) -> tuple[Scopes, ...]:
        """What its information may be, once the arrays have been merged into one."""
        buffer, stated = access.buffer, access.scopes
        if not self._has_several_arrays or (buffer and buffer.kind != "static"):
            return (stated,)
        if (key := (access.instr, buffer)) not in self._versions:
            # LLVM keeps only the scopes of domains that both lists have, so two lists leave none.
            own = frozenset[str]() if stated.own else _OF_AN_ARRAY
            merged = Scopes(own, stated.excluded | _OF_OTHER_ARRAYS, stated.typed)
            self._versions[key] = (merged,) if _names_its_array(access) else (merged, stated)
        return self._versions[key]


def _names_its_array(access: Access) -> bool:
    """Its pointer comes straight from the array's address, through no choice, loop or call."""
    instr, load = access.instr, access.instr.payload_if(DirectLoad)
    pointers = instr.operands[load.destination[0] if load else instr.row.pointer :]
    for _ in range(_MOST_STEPS + 1):
        if not pointers or not access.buffer:
            break
        definer = pointers[0].definer
        if pointers[0] is access.buffer.variable:
            return True
        if not definer or definer.row.effect != "alias":
            return bool(definer and definer.row.opcode == "address_of")
        pointers = definer.operands
    return False


def _dominates(first: Instr, later: Instr) -> bool:
    """Every path to the later op passes the first. False for two functions."""
    inner: Instr | None = later
    while inner and inner.parent is not first.parent:
        inner = inner.parent
    for region in first.parent.regions if inner and first.parent else ():
        todo = [0] if region else []
        for block in (region[number] for number in todo):
            met = next((each for each in block.instrs if each in (first, inner)), None)
            if met is inner:
                return False
            onward = () if met or not block.instrs else block.instrs[-1].successors
            todo += {each for each in onward if each is not None}.difference(todo)
    return inner is not None


def _declared_apart(load: Scopes, access: Scopes) -> bool:
    return load.own <= access.excluded or (bool(access.own) and access.own <= load.excluded)
