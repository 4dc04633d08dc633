"""An op as a decoder sees it: with no names, and the same questions for each of three syntaxes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ldsx.ir.payloads import Immediate
from ldsx.syntax.ops import integer_in
from ldsx.syntax.types import Type


class UnreadableError(Exception):
    """An op is not in a form that its row describes. The argument says how."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnreadableError(otherwise)


class Form(ABC):
    generic = False
    """MLIR's generic syntax, which orders some ops' parts differently."""
    text = ""
    """For MLIR, what follows the op's name. Operands are `%0`, `%1`...; other names are blank."""

    def __init__(self, name: str, operands: int, results: int, arguments: int = 0) -> None:
        self.name = name
        self.operand_count = operands
        self.result_count = results
        self.argument_count = arguments
        """Of its first region."""

    @property
    @abstractmethod
    def types(self) -> Sequence[Type]:
        """The types that it spells, operands' before results'."""

    @abstractmethod
    def read_type(self, text: str) -> Type: ...

    @abstractmethod
    def attribute(self, name: str) -> str | None:
        """The text of an attribute or of metadata, by its name in MLIR, with aliases expanded."""

    @abstractmethod
    def has(self, keyword: str, attribute: str | None = None) -> bool:
        """Whether it has a flag, which generic syntax may spell as another `attribute`."""

    @abstractmethod
    def choice(self, attribute: str, names: Sequence[str]) -> str | None:
        """An enum. `names` are in the order that generic syntax numbers them."""

    @abstractmethod
    def indices(self, attribute: str, group: int | str, first: int) -> tuple[Immediate, ...]:
        """A list of numbers and operands, the first of which is operand `first`.

        Custom syntax has it in that `group` of square brackets, or in parentheses after that word.
        """

    @abstractmethod
    def arguments(self, *names: str) -> list[Immediate | None]:
        """An intrinsic's arguments, of which MLIR's op for it keeps some as named attributes."""

    @abstractmethod
    def scopes(self, attribute: str) -> frozenset[str]:
        """The alias scopes in a list."""

    @abstractmethod
    def flags(self) -> set[str]:
        """Every keyword, attribute name and kind of metadata that it carries."""

    def expand(self, text: str) -> str:
        return text

    def type(self, position: int) -> Type:
        types = self.types
        require(-len(types) <= position < len(types), "a type is missing")
        return types[position]

    def integer(self, name: str) -> int | None:
        return integer_in(self.attribute(name))
