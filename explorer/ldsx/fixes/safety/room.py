"""What must still hold once a fix has moved or grown a kernel's buffers."""

from __future__ import annotations

from functools import cached_property
from itertools import chain

from ldsx.base.settings import setting
from ldsx.checks.report import problems_of
from ldsx.fixes.safety.intervals import lowest_bit
from ldsx.fixes.safety.premises import possible_targets
from ldsx.fixes.safety.structure import as_known
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.usage import is_used_as_lds
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access

_WIDEST_INSTRUCTION = 16


def promise_of(instr: Instr | None) -> int | None:
    """The alignment that an access states."""
    access = instr.payload_if(MemoryAccess) if instr else None
    return access.alignment if access else None


def _may_find_lds(kernel: Kernel, instr: Instr) -> bool:
    """An op may reach LDS by a bare address, with no pointer to a buffer."""
    match instr.row.opcode:
        case "assembly":
            assembly = instr.payload_if(Assembly)
            return not assembly or assembly.may_access_memory
        case "call":
            callee = kernel.module.by_symbol.get(instr.symbol or "")
            return callee not in kernel.bodies and as_known(instr) is instr
        case "structured":
            return True
        case "integer_to_pointer":
            return any(map(is_used_as_lds, instr.results))
    return instr.row.opcode == "unknown" and instr.row.effect not in ("pure", "alias", "inert")


class Room:
    """Every launch that fitted still fits, and every access is as aligned as it needs to be."""

    def __init__(self, analysis: Analysis, dynamic_bytes: int | None, budget: int | None) -> None:
        """`dynamic_bytes` is the most that a launch may give; `budget` is the user's own limit."""
        self._before, self._dynamic_bytes, self._budget = analysis, dynamic_bytes, budget
        self._needs: dict[Buffer | None, int] = {}
        for op, site in analysis.sites.items():
            width = min(lowest_bit(site.width or 0), _WIDEST_INSTRUCTION)
            for buffer in site.buffers or [None]:
                self._need(buffer, max(promise_of(analysis.kernel.instr_of(op)) or 1, width))
        for promise in (each for some in analysis.trace.promises.values() for each in some):
            self._need(promise.buffer, promise.alignment)

    def _need(self, buffer: Buffer | None, alignment: int) -> None:
        self._needs[buffer] = max(alignment, self._needs.get(buffer, 1))

    def obstacle(self) -> str | None:
        """Why no buffer of this kernel may move."""
        before = self._before
        if before.layout.static_bytes is None:
            return before.layout.unknown
        if any(problem.code == "out-of-bounds" for problem in problems_of(before)):
            return "an access is out of bounds, and would then land on other data"
        if any(None in site.ranges for site in before.sites.values()):
            return "an access has a fixed address, and would then land on other data"
        return self._unseen_access

    @cached_property
    def _unseen_access(self) -> str | None:
        """It asks the text as well as the run, which may have skipped a branch."""
        before, kernel = self._before, self._before.kernel
        suspects = chain(
            (e for body in kernel.bodies for e in body.instrs if _may_find_lds(kernel, e)),
            (each.instr for each in before.opaque if each.writes and None in each.buffers),
            (e.instr for e in before.trace.events if isinstance(e, Access) and not e.buffer),
        )
        if instr := next(suspects, None):
            return (
                f"ldsx cannot tell which LDS bytes '{instr.symbol or instr.name}' may reach, "
                "and it would find them moved"
            )
        return None

    def harm(self, after: Analysis) -> str | None:
        old, new = self._before.layout, after.layout
        buffers = self._before.kernel.buffers, after.kernel.buffers
        if (
            old.static_bytes is None
            or new.static_bytes is None
            or len(buffers[0]) != len(buffers[1])
        ):
            return "ldsx cannot lay out the result"
        for was, now in zip(*buffers, strict=True):
            need = max(self._needs.get(was, 1), self._needs.get(None, 1))
            had, has = (lowest_bit(at) for at in (old.offsets.get(was, 0), new.offsets.get(now, 0)))
            if has < min(had, need):
                return f"{was.label} would move to byte {new.offsets[now]}, which is less aligned"
        return self._overflow(old.static_bytes, new.static_bytes)

    def _overflow(self, old: int, new: int) -> str | None:
        if new <= old:
            return None
        if (dynamic := self._dynamic_bytes) is None:
            return (
                "the dynamic size is not known, so more static bytes may not fit; "
                f"state it with {setting('dynamic')}"
            )
        limits = [(self._budget, dynamic, f"that {setting('max_lds')} allows")]
        for target in possible_targets(self._before.kernel):
            limits.append((target.limit, dynamic, f"that {target.name} has"))
            limits.append((target.static_limit, 0, f"static bytes that {target.name} allows"))
        for limit, extra, whose in limits:
            if limit is not None and old + extra <= limit < new + extra:
                return f"{new + extra} bytes would be over the {limit} {whose}"
        return None
