"""What there is to say of two accesses that nothing orders."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ldsx.checks.problems import Fact, Note
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.checks.stored_data import Agreement
from ldsx.checks.wording import VERBS, Thread, bytes_phrase, iteration_phrase
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.values import Unknown

_NOUNS = {"load": "read", "store": "write", "atomic": "update", "transfer": "direct load"}


class Use(NamedTuple):
    """What one thread of a collision does."""

    op: Op
    thread: Thread
    kind: Kind
    iteration: tuple[int, ...]


class Pair(Fact):
    earlier: Use
    later: Use
    start: int
    end: int
    buffer: Buffer | None

    def _later(self) -> str:
        _, thread, kind, iteration = self.later
        span = bytes_phrase(self.start, self.end, self.buffer)
        return f"{thread} {VERBS[kind]} {span}{iteration_phrase(iteration)}"


class Race(Pair):
    code = "race"
    agreement: Agreement
    """Of two writes' values."""

    @property
    def is_between_writes(self) -> bool:
        return "load" not in (self.earlier.kind, self.later.kind)

    def words(self) -> str:
        _, other, kind, iteration = self.earlier
        data = "from another source" if kind == "transfer" else "with another value"
        endings = {"different": data, "by data": "with data from another address"}
        ending = endings.get(self.agreement, "with no barrier between them")
        return (
            f"{self._later()}, which {other} {VERBS[kind]}{iteration_phrase(iteration)}, {ending}"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, f"the {_NOUNS[self.earlier.kind]} by {self.earlier.thread}"


class SameStore(Pair):
    code, is_gap = "not-analysed", True

    def words(self) -> str:
        return (
            f"{self._later()}, and so does {self.earlier.thread}; that is a race only if their "
            "values differ, which ldsx cannot tell"
        )


class LooseWait(NamedTuple):
    op: Op
    spelled: str
    """As the chip's assembly has it, such as `vmcnt(1)`."""


class MissingWait(Pair):
    code = "missing-wait"
    barrier: Op | None
    done: Op | None
    loose: LooseWait | None
    is_hoped: bool
    """The wait is enough if the compiler leaves the ordinary global accesses as they are."""
    old_fence: tuple[Op, int] | None
    """A fence that would wait for it, but for the release of LLVM that made the file."""
    by_aliasing: bool
    """LLVM adds a wait before an access to the buffer, unless it takes the two to lie apart."""

    def words(self) -> str:
        wave, is_load = self.earlier.thread.wave, self.earlier.kind == "transfer"
        is_own = wave == self.later.thread.wave
        who = "its own wave" if is_own else f"wave {wave}"
        said = (
            f"{self._later()}, which {who} may still be {'fetching' if is_load else 'copying out'}"
        )
        if self.by_aliasing:
            return (
                f"{said}: it is waited for only if LLVM sees that the two may overlap, so write "
                "the wait out"
            )
        if self.is_hoped:
            wait = f"'{self.loose.spelled}'" if self.loose else "the wait for a later load"
            return (
                f"{said}: {wait} is enough only if LLVM does not move or merge the ordinary global "
                "accesses after the load, so count only direct loads"
            )
        remedy = (
            " before the barrier"
            if self.barrier
            else ", and then both pass a barrier" * (not is_own)
        )
        return f"{said}: it must wait for the {self._copy}{remedy}"

    @property
    def _copy(self) -> str:
        return "load" if self.earlier.kind == "transfer" else "copy"

    def notes(self) -> Iterable[Note]:
        load, wave, copy = self.earlier, self.earlier.thread.wave, self._copy
        yield load.op, f"wave {wave} starts the {copy} here{iteration_phrase(load.iteration)}"
        if self.loose:
            verb = "may leave" if self.is_hoped else "leaves"
            yield self.loose.op, f"'{self.loose.spelled}' {verb} it in flight"
        if self.old_fence:
            fence, release = self.old_fence
            yield (
                fence,
                f"LLVM {release} made this file, and a fence waits for direct loads from 22",
            )
        if self.barrier:
            yield self.barrier, f"wave {wave} passes this barrier with the {copy} in flight"
        if self.done:
            yield self.done, "it is only sure to be done here"


class UnheardCopy(Pair):
    code = "missing-wait"

    def words(self) -> str:
        return (
            f"{self._later()}, which a copy may still be writing: nothing makes wave "
            f"{self.later.thread.wave} wait for the phase in which that copy signals its barrier"
        )

    def notes(self) -> Iterable[Note]:
        copy = self.earlier
        yield (
            copy.op,
            f"wave {copy.thread.wave} starts the copy here{iteration_phrase(copy.iteration)}",
        )


class UnfinishedStore(Pair):
    code = "missing-wait"

    def words(self) -> str:
        span = bytes_phrase(self.start, self.end, self.buffer)
        moved = f"{span} out of LDS" if self.later.kind == "load" else f"into {span}"
        return (
            f"wave {self.later.thread.wave} copies {moved}"
            f"{iteration_phrase(self.later.iteration)}, and may overtake its own store to them: it "
            "must wait for the store first"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, "the store that may not be done"


class Unfenced(Pair):
    code = "unfenced-barrier"
    chip: str
    is_movable: bool
    """The store is waited for, but LLVM may move it."""
    is_hidden: bool
    """It is inline assembly, which LLVM's own waits do not cover."""

    @property
    def _what(self) -> str:
        return "read" if self.earlier.kind == "load" else "store"

    def words(self) -> str:
        cause = f"this bare barrier does not wait for LDS {self._what}s on {self.chip}"
        if self.is_movable:
            cause = "a wait and a bare barrier are no fence, so LLVM may move LDS stores past them"
        elif self.is_hidden:
            cause = (
                f"LLVM adds no wait before this barrier for an LDS {self._what} in inline assembly"
            )
        return (
            f"{cause}, yet after it {self._later()}, which {self.earlier.thread} "
            f"{VERBS[self.earlier.kind]} before it"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, f"the {self._what} that may not be done"
        yield self.later.op, f"the {_NOUNS[self.later.kind]} that relies on it"


class Doubted(Unfollowed):
    hazard: Fact
    doubt: Unknown

    def words(self) -> str:
        return f"unless {self.doubt.reason} rules it out, {self.hazard.words()}"

    def notes(self) -> Iterable[Note]:
        return self.hazard.notes()


class SearchStopped(Unfollowed):
    findings: int

    def words(self) -> str:
        return f"the search for races stopped here, after {self.findings} findings"
