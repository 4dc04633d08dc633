"""Carrying a kernel's launch and pinned values to a later form of it, whose names are others."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.options import Options
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.types import MemRef

_BUILTINS = ("block_id.", "grid_dim.")


def launched_as(kernel: Kernel) -> Options:
    """Its options, with all that its file says of the chip and the launch, and no values."""
    return replace(
        kernel.options,
        target=kernel.options.target or kernel.stated_chip,
        block=None if kernel.block_assumed else kernel.block,
        grid=kernel.grid,
        dynamic=kernel.dynamic_bytes,
        values=(),
        assume=(),
    )


def pins_for(old: Kernel, new: Kernel) -> tuple[tuple[str, int], ...]:
    """A value that is no argument is left out, since its name may now be another's."""
    names, pinned = same_values(old, new), {name[1:]: value for name, value in old.pinned.items()}
    names |= {name: name for name in pinned if name.startswith(_BUILTINS)}
    return tuple((names[name], value) for name, value in pinned.items() if name in names)


def same_values(old: Kernel, new: Kernel) -> dict[str, str]:
    """The name that each argument has in a later form of a kernel, where a memref is several."""
    spread: list[str | None] = []
    for parameter in old.parameters:
        if isinstance(parameter.type, MemRef) and len(old.parameters) != len(new.parameters):
            rank = len(parameter.type.shape)  # two pointers, an offset, sizes and strides
            spread += [*[None] * 3, *(f"{parameter.name}.{n}" for n in range(rank)), *[None] * rank]
        else:
            spread.append(parameter.name)
    if len(spread) != len(new.parameters):
        return {}
    return {was: now.name for was, now in zip(spread, new.parameters, strict=True) if was}
