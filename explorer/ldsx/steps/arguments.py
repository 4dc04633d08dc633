"""Carrying a kernel's launch, pins and assumptions to a later form, whose names are others."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from ldsx.base.options import Options
from ldsx.base.renaming import values_named, with_names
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


def with_values_of(old: Kernel, new: Kernel, options: Options) -> Options:
    """With what is pinned and assumed of `old`'s values, under their names in `new`.

    A value that is no argument is left out, since its name may now be another's.
    """
    pinned = {name[1:]: value for name, value in old.pinned.items()}
    about = {text: values_named(Options(assume=(text,))) for text in old.options.assume}
    names = same_values(old, new)
    names |= {name: name for name in chain(pinned, *about.values()) if name.startswith(_BUILTINS)}
    values = tuple((name, value) for name, value in pinned.items() if name in names)
    assume = tuple(text for text, used in about.items() if names.keys() >= set(used))
    return with_names(replace(options, values=values, assume=assume), names)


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
