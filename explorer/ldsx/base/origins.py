"""Where in the user's own source something came from."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Origin:
    """From `loc(...)` or `!dbg`. The column is 0 where the producer gave none."""

    file: str
    line: int
    column: int
    name: str | None = None
    """The variable or function that the producer names there."""
    callers: tuple[Origin, ...] = ()
    """The calls through which it was inlined, innermost first."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + f":{self.column}" * bool(self.column)
