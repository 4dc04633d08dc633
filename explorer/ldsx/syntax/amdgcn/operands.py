"""Registers, numbers and modifiers. All registers share one numbering, so a set is an integer."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

from ldsx.syntax.amdgcn.expressions import evaluate

VCC, TTMP, M0, EXEC, SCC = 106, 108, 124, 126, 128
"""The numbers of s0 to s105 come first. VCC and EXEC have two each."""
VGPR, AGPR, REGISTERS = 256, 1280, 1536

_FILES = {"s": (0, VCC), "ttmp": (TTMP, 16), "v": (VGPR, 1024), "a": (AGPR, 256)}
_FILES["acc"] = _FILES["a"]
_PAIRS = {"vcc": VCC, "exec": EXEC, "flat_scratch": 130, "xnack_mask": 132}
_SPECIAL = {"m0": (M0, 1), "scc": (SCC, 1), "src_scc": (SCC, 1)}
for _name, _first in _PAIRS.items():
    _SPECIAL |= {_name: (_first, 2), f"{_name}_lo": (_first, 1), f"{_name}_hi": (_first + 1, 1)}
_NAMES = {first: name for name, (first, count) in reversed(_SPECIAL.items()) if count == 1}

_REGISTER = re.compile(r"(s|v|a|acc|ttmp)(?:(\d{1,4})|\s*\[([^:\]]+)(?::([^\]]+))?\])(?:\.([lh]))?")
_WRAPPED = re.compile(r"(-)\s*(.+)|(\|)(.+)\||(neg|abs|sext|lit|lit64)\((.+)\)")
_FLOAT = re.compile(r"-?(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_GROUP = r"\((?:[^()]++|\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\))*+\)"
_ATOM = rf"(?:[^\s,()\[\]]++|{_GROUP}|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\])++"
# Blanks divide operands, except around an operator or after a colon.
_ITEM = re.compile(rf"{_ATOM}(?:(?:(?<=[-+*/%<>&^:])|(?=\s++(?:[-+|&]\s|[*/%<>^:])))\s++{_ATOM}|(?<=\s\|)\s++{_ATOM})*+|[^\s,]")  # fmt: skip  # noqa: E501
_KEYED = re.compile(r"([a-z_]\w*)\s*:\s*(.+)|([a-z_]\w*)\s*\((.*)\)")
_FLAGS = frozenset(
    """
    offen idxen addr64 lds gds glc slc dlc scc sc0 sc1 nt nv tfe lwe unorm da r128 d16 clamp
    high done compr vm row_mirror row_half_mirror scale_offset matrix_a_reuse matrix_b_reuse
    """.split()
)


class Register:
    """A run of registers, as an operand names it."""

    __slots__ = ("bits", "count", "first", "half", "modifier")

    def __init__(self, first: int, count: int = 1, half: str = "", modifier: str = "") -> None:
        self.first, self.count = first, count
        self.half = half
        """`l` or `h` for 16 bits of it."""
        self.modifier = modifier
        """Any of `neg`, `abs` and `sext`, outermost first."""
        self.bits = (1 << count) - 1 << first

    @property
    def is_vector(self) -> bool:
        return self.first >= VGPR

    def __repr__(self) -> str:
        return register_name(self.first, self.count) + (self.half and f".{self.half}")


Operand: TypeAlias = Register | int | float | str
"""Text stands for `off`, `null`, a label, a symbol, an operand of inline assembly, and the like."""
Modifier: TypeAlias = tuple[str, int | str]
"""`offset:4` and `vmcnt(4)` have the value 4, and a flag has 1. A list or a name stays text."""


def register_name(first: int, count: int = 1) -> str:
    if first in _NAMES:
        return _NAMES[first].removesuffix("_lo") if count == 2 else _NAMES[first]
    file = next(name for name, (start, size) in _FILES.items() if start <= first < start + size)
    index = first - _FILES[file][0]
    return f"{file}{index}" if count == 1 else f"{file}[{index}:{index + count - 1}]"


def read_operand(text: str) -> Operand:
    if special := _SPECIAL.get(text):
        return Register(*special)
    if found := _REGISTER.fullmatch(text):
        start, size = _FILES[found[1]]
        low = int(found[2]) if found[2] else evaluate(found[3])
        high = evaluate(found[4]) if found[4] else low
        if low is None or high is None or not 0 <= low <= high < size:
            return text
        return Register(start + low, high - low + 1, found[5] or "")
    if (number := evaluate(text)) is not None:
        return number
    if _FLOAT.fullmatch(text):
        return float(text)
    if len(text) < 200 and (wrapped := _WRAPPED.fullmatch(text)):
        how, inside = filter(None, wrapped.groups())
        inner, how = read_operand(inside.strip()), {"-": "neg", "|": "abs"}.get(how, how)
        if isinstance(inner, Register):
            return Register(inner.first, inner.count, inner.half, f"{how} {inner.modifier}".strip())
        return inner if how.startswith("lit") else text
    return text


@lru_cache(maxsize=1 << 14)
def read_items(text: str) -> tuple[tuple[Operand, ...], tuple[Modifier, ...]]:
    """The operands and the modifiers in what follows a mnemonic, or in a part of that."""
    operands: list[Operand] = []
    modifiers: list[Modifier] = []
    for item in _ITEM.findall(text):
        keyed = _KEYED.fullmatch(item) if ":" in item or "(" in item else None
        if item in _FLAGS and (item != "scc" or operands):
            modifiers.append((item, 1))
        elif keyed and keyed[3] not in ("neg", "abs", "sext", "lit", "lit64"):
            key, value = keyed[1] or keyed[3], keyed[2] or keyed[4]
            modifiers.append((key, value if (number := evaluate(value)) is None else number))
        elif item[0] == "[" and item[-1] == "]" and "[" not in item[1:2]:
            operands += _listed(read_items(item[1:-1])[0])
        else:
            operands.append(read_operand(item))
    return tuple(operands), tuple(modifiers)


def _listed(items: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """`[s0, s1]` is one run. An image's scattered addresses stay apart."""
    firsts = [each.first for each in items if isinstance(each, Register) and each.count == 1]
    if firsts and firsts == list(range(firsts[0], firsts[0] + len(items))):
        return (Register(firsts[0], len(firsts)),)
    return items
