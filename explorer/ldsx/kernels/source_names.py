"""The name that a global buffer has in the user's source."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.mangling import variable_name
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origin_of


def with_source_name(buffer: Buffer, aliases: Aliases) -> Buffer:
    """From its debug info, which gives no column, or else from its C++ symbol."""
    origin = origin_of(buffer.op, aliases)
    name = (origin.name if origin and not origin.column else None) or variable_name(buffer.name)
    return replace(buffer, shown_as=name) if name and not buffer.shown_as else buffer
