"""`Instr`: an op with its row, its operands' definitions, and a payload decoded on first use."""

from __future__ import annotations

import re
from typing import NamedTuple, Protocol, TypeVar

from ldsx.base.origins import Origin
from ldsx.ir.form import UnreadableError
from ldsx.ir.rows import Row
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origin_of
from ldsx.syntax.ops import Op

P = TypeVar("P")


class Decoded(NamedTuple):
    payload: object
    unknown_flags: tuple[str, ...] = ()
    unreadable: str | None = None


class Decoder(Protocol):
    aliases: Aliases

    def decode(self, instr: Instr) -> Decoded: ...


class Variable:
    """An SSA value. Its name is only for showing to the user, and for pinning."""

    __slots__ = ("definer", "name", "users")

    def __init__(self, name: str, definer: Instr | None = None) -> None:
        self.name = name
        self.definer = definer
        """None for an argument, or a name that nothing defines."""
        self.users: list[Instr] = []

    def __repr__(self) -> str:
        return self.name


class BasicBlock:
    __slots__ = ("arguments", "instrs")

    def __init__(self, arguments: tuple[Variable, ...], instrs: list[Instr]) -> None:
        self.arguments = arguments
        self.instrs = instrs


Blocks = tuple[BasicBlock, ...]


class Instr:
    """Compared by identity. A constant of LLVM IR is one too, with its first user's `op`."""

    __slots__ = (
        "_decoded", "_decoder", "name", "op", "operands", "parent", "regions", "results", "row",
        "successors", "symbol",
    )  # fmt: skip

    def __init__(
        self, op: Op, name: str, row: Row, decoder: Decoder, decoded: Decoded | None = None
    ) -> None:
        self.op = op
        """Its place in the file."""
        self.name = name
        """The op's name; for a call of an intrinsic, that of the op which stands for it."""
        self.row = row
        self.operands: tuple[Variable, ...] = ()
        self.results: tuple[Variable, ...] = ()
        self.regions: tuple[Blocks, ...] = ()
        self.successors: tuple[int | None, ...] = ()
        """Blocks, by their place in the region; None for a label that is not there."""
        self.symbol: str | None = None
        """The function or global that it calls, launches or addresses."""
        self.parent: Instr | None = None
        self._decoder, self._decoded = decoder, decoded

    def __repr__(self) -> str:
        return f"Instr({self.name})"

    @property
    def decoded(self) -> Decoded:
        if self._decoded is None:
            self._decoded = self._decoder.decode(self)
        return self._decoded

    def payload(self, kind: type[P]) -> P:
        """Raises UnreadableError if the op is not in a form that its row describes."""
        decoded = self.decoded
        if decoded.unreadable:
            raise UnreadableError(decoded.unreadable)
        assert isinstance(decoded.payload, kind), (self, kind)
        return decoded.payload

    def payload_if(self, kind: type[P]) -> P | None:
        """The payload, if the op is readable and has one of this kind."""
        payload = self.decoded.payload
        return payload if isinstance(payload, kind) else None

    @property
    def origin(self) -> Origin | None:
        return origin_of(self.op, self._decoder.aliases)

    def as_row(self, name: str, row: Row) -> Instr:
        """The same op, read as another: a call of a library function, as that function's op."""
        twin = Instr(self.op, name, row, self._decoder)
        twin.operands, twin.results, twin.parent = self.operands, self.results, self.parent
        return twin

    def with_names(self, template: str) -> str:
        """A payload's text, with each `%0` given its operand's name."""
        return re.sub(r"%(\d+)", lambda found: self.operands[int(found[1])].name, template)

    def arguments(self, region: int = 0) -> tuple[Variable, ...]:
        return self.regions[region][0].arguments if region < len(self.regions) else ()

    def nested(self) -> list[Instr]:
        """Those in its regions, in text order, but for the bodies of launches."""
        found: list[Instr] = []
        for region in self.regions:
            for block in region:
                for inner in block.instrs:
                    found.append(inner)
                    if inner.regions and inner.row.opcode != "launch":
                        found += inner.nested()
        return found
