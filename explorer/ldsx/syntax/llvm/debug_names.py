"""The names that debug records give a function's arguments."""

from __future__ import annotations

import re

from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op

_SUBPROGRAM = re.compile(r"!dbg (!\d+)")
_RECORD = re.compile(
    r"(?:#dbg_value\(|@llvm\.dbg\.value\(metadata )i\d+ %(\d+), (?:metadata )?(!\d+), "
    r"(?:metadata )?!DIExpression\("
    r"(?:DIOpArg\(0, i\d+\)|DW_OP_constu, \d, DW_OP_swap, DW_OP_xderef)?\)"
)
_ARGUMENT = re.compile(r'!DILocalVariable\(name: "([^"]+)", arg: \d+, scope: (!\d+)')
_ENTRY = 1 << 16
"""The records of arguments lie at the start of a function."""


def argument_names(function: Op, aliases: Aliases) -> dict[str, str]:
    """By the number of each integer value that holds one whole. The first record is the entry's."""
    if not (scope := _SUBPROGRAM.search(function.text)):
        return {}
    body = function.piece.text[function.start : function.start + _ENTRY].partition("\n}")[0]
    names: dict[str, str] = {}
    for value, node in _RECORD.findall(body):
        variable = _ARGUMENT.search(aliases.values.get(node, ""))
        if variable and variable[2] == scope[1] and variable[1] not in names.values():
            names.setdefault(value, variable[1])
    return names
