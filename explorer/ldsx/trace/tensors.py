"""Which of a producer's tensors each access belongs to.

Lowered code has one array, and tensors reuse each other's bytes, so an address alone cannot tell.
An op's origin does: it is that of the TritonGPU op that it was lowered from.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial

from ldsx.base.records import record
from ldsx.base.tensors import OriginKey, Tensor, key_of
from ldsx.ir.instr import Instr
from ldsx.kernels.kernel import Kernel
from ldsx.trace.events import Access, Footprint, Trace
from ldsx.trace.values import Window


@record()
class TensorWindow(Window):
    tensor: str
    """Its `Tensor.name`, since several may have one label."""


def candidates(kernel: Kernel, instr: Instr) -> list[Tensor]:
    """An op must stay inside one of these. Empty where that is not sure."""
    own = _sure_owners(kernel.options.tensors, instr)
    return own if all(each.offset is not None and each.size for each in own) else []


def frame(trace: Trace, kernel: Kernel) -> None:
    """Give each access its tensor as its window."""
    if not (tensors := kernel.options.tensors):
        return
    accesses = [each for each in trace.events if isinstance(each, Access) and each.footprint]
    exact, near = _by_user(tensors), _by_user(tensors, 1)
    keys = {instr: key_of(instr.origin) for instr in {each.instr for each in accesses}}
    owners = {instr: exact.get(key) or near.get(key[:1], []) for instr, key in keys.items()}
    windows = {name: _window(each) for name, each in _placed(tensors, accesses).items()}
    everything = list(filter(None, windows.values()))
    known: dict[tuple[Instr, Footprint], Window | None] = {}
    for access in accesses:
        instr, footprint = access.instr, access.footprint
        assert footprint
        if (instr, footprint) not in known:
            own = list(filter(None, (windows[each.name] for each in owners[instr])))
            found = next((each for each in own if _holds(each, footprint)), None)
            if not found and own and len(own) == len(_sure_owners(tensors, instr)):
                found = min(own, key=partial(_distance, footprint))
            elif not found and not owners[instr]:
                holders = [each for each in everything if _holds(each, footprint)]
                found = holders[0] if len(holders) == 1 else None
            known[instr, footprint] = found
        access.window = known[instr, footprint]


def tensors_of(accesses: Iterable[Access]) -> list[TensorWindow]:
    """The tensors that an op's executions belong to."""
    windows = (each.window for each in accesses)
    return list(dict.fromkeys(each for each in windows if isinstance(each, TensorWindow)))


def _sure_owners(tensors: tuple[Tensor, ...], instr: Instr) -> list[Tensor]:
    """LLVM may merge or drop an origin, and its back end joins accesses with different ones."""
    is_ir = tensors and instr.op.language in ("llvm", "mlir")
    return _by_user(tensors).get(key_of(instr.origin), []) if is_ir else []


@lru_cache(maxsize=16)
def _by_user(
    tensors: tuple[Tensor, ...], depth: int | None = None
) -> dict[OriginKey, list[Tensor]]:
    found: dict[OriginKey, list[Tensor]] = defaultdict(list)
    for tensor in tensors:
        for key in dict.fromkeys(key_of(each)[:depth] for each in tensor.users):
            found[key].append(tensor)
    return dict(found)


def _window(tensor: Tensor) -> Window | None:
    if tensor.offset is None or not tensor.size:
        return None
    return TensorWindow(tensor.label, tensor.offset, tensor.offset + tensor.size, tensor.name)


def _holds(window: Window, footprint: Footprint) -> bool:
    return window.start <= footprint.start and footprint.end <= window.end


def _distance(footprint: Footprint, window: Window) -> int:
    return max(window.start - footprint.start, footprint.start + 1 - window.end, 0)


def _placed(tensors: tuple[Tensor, ...], accesses: list[Access]) -> dict[str, Tensor]:
    """With no allocator to ask, a tensor lies where its own accesses span its size.

    If they span more, one of them leaves it, and that is taken to be at its end.
    """
    placed = {each.name: each for each in tensors}
    if all(each.offset is not None and each.size for each in tensors):
        return placed
    spans: dict[str, tuple[int, int]] = {}
    owners = {instr: _sure_owners(tensors, instr) for instr in {each.instr for each in accesses}}
    for access in accesses:
        footprint, own = access.footprint, owners[access.instr]
        # One line of source, such as a sort, may be many ops that take the same scratch in turn.
        is_one = len(own) == 1 or len({(e.scratch or e.name, e.offset) for e in own}) == 1
        for each in own if footprint and is_one and access.proves_address else ():
            assert footprint
            start, end = spans.get(each.name, (footprint.start, footprint.end))
            spans[each.name] = min(start, footprint.start), max(end, footprint.end)
    for name, (start, end) in spans.items():
        tensor = placed[name]
        if tensor.offset is None and tensor.size and tensor.size <= end - start:
            placed[name] = replace(tensor, offset=start)
        elif tensor.scratch and not tensor.size:  # older releases do not say how large it is
            start = start if tensor.offset is None else tensor.offset
            placed[name] = replace(tensor, offset=start, size=end - start)
    return placed
