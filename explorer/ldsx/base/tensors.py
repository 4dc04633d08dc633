"""The tensors that a producer packs into one dynamic array, whose lowered code names none."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest

from ldsx.base.origins import Origin
from ldsx.base.records import record

OriginKey = tuple[tuple[str, int, int], ...]


@record()
class Tensor:
    """One `ttg.local_alloc`, or the scratch of an op such as `ttg.convert_layout`."""

    name: str
    """Its value in the TritonGPU IR, without the `%`."""
    label: str
    """Its name in the user's source."""
    offset: int | None
    """In the dynamic array; None where no Triton could say."""
    size: int | None
    shape: tuple[int, ...]
    element: str
    layout: str | None
    """In short, as in `swizzled 8,2,8`. Scratch has none."""
    stages: int
    """The length of a leading dimension that is only indexed, or else 1."""
    stage_bytes: int | None
    """From one stage to the next."""
    scratch: str | None
    """The op that needs it, if the program does not allocate it itself."""
    live: tuple[int, int]
    """The first and last line of the TritonGPU IR over which no other tensor has its bytes."""
    during: str
    """The same in the user's terms, as in `lines 20-36`."""
    line: int
    """In the TritonGPU IR."""
    origin: Origin | None
    users: tuple[Origin, ...]
    """Where the ops that access it come from, in order, as the lowered code will say it."""

    def __hash__(self) -> int:
        return hash((self.name, self.offset, self.size))  # tensors key hot caches


def key_of(origin: Origin | None) -> OriginKey:
    """What an op and the code lowered from it agree on: debug info spells paths its own way."""
    frames = (origin, *origin.callers) if origin else ()
    return tuple((each.file.rpartition("/")[2], each.line, each.column) for each in frames)


def live_together(tensors: Iterable[Tensor]) -> list[tuple[tuple[int, int], list[Tensor]]]:
    """Each largest set of tensors that are live at once, in order, with the lines that it spans."""
    waiting = sorted(tensors, key=lambda each: each.live)
    phases, live = [], list[Tensor]()
    for tensor, following in zip_longest(waiting, waiting[1:]):
        live = [*(each for each in live if each.live[1] >= tensor.live[0]), tensor]
        end = min(each.live[1] for each in live)
        if following is None or following.live[0] > end:
            phases.append(((tensor.live[0], end), live))
    return phases
