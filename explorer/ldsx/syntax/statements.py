"""What a reader makes of a piece of text, in any language: ops, braces, labels and aliases."""

from __future__ import annotations

from ldsx.base.records import record
from ldsx.syntax.ops import Op, Span, Typed


@record()
class Open:
    """An op's text up to the `{` of its first region."""

    head: Op
    indent: int | None


@record()
class Close:
    """A region's `}` and what follows it; `reopens` when that ends in the next region's `{`."""

    tail: Span
    reopens: bool
    indent: int | None


@record()
class Label:
    name: str
    arguments: tuple[Typed, ...]
    span: Span


@record()
class Alias:
    name: str
    value: str
    span: Span


@record()
class Flaw:
    """A syntax error."""

    span: Span
    message: str


Event = list[Op] | Open | Close | Label


@record(frozen=False)
class Statements:
    events: list[Event]
    aliases: list[Alias]
    flaws: list[Flaw]

    def add(self, op: Op) -> None:
        if self.events and isinstance(run := self.events[-1], list):
            run.append(op)
        else:
            self.events.append([op])


PROSE = "<prose>"
"""The name of the op that stands for a line that is not IR, such as a shell prompt."""
