"""Writing results and complaints."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

from ldsx.base.plain import printable, to_plain

if TYPE_CHECKING:
    from rich.console import Console

_PIPE_WIDTH = 100


def console(stderr: bool = False) -> Console:
    """A console that takes strings as text, never as markup."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def print_json(value: Any) -> None:
    """Indented for a person at a terminal; compact, and three times quicker, for a pipe."""
    print(json.dumps(to_plain(value), indent=2 if sys.stdout.isatty() else None))


def complain(message: str) -> None:
    print(f"ldsx: {printable(message)}", file=sys.stderr)
