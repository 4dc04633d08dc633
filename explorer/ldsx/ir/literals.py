"""Numbers as MLIR and LLVM IR spell them."""

from __future__ import annotations

import re
import struct

from ldsx.ir.form import UnreadableError
from ldsx.syntax.ops import integer_in
from ldsx.syntax.types import Scalar, Type, element_of

_DECIMAL = re.compile(r"[-+]?\d+\.\d*(?:[eE][-+]?\d+)?")
_PACKING = {"f16": "<e", "f32": "<f", "f64": "<d"}
MOST_ELEMENTS = 1 << 14
"""A larger table is not read, so what is looked up in it is unknown."""


def integer(text: str) -> int | None:
    if text.startswith(("true", "false")):
        return -text.startswith("true")
    return integer_in(text)


def _from_bits(bits: int, name: str) -> float | None:
    if name == "bf16":
        bits, name = bits << 16, "f32"
    if not (packing := _PACKING.get(name)) or not 0 <= bits < 1 << 8 * struct.calcsize(packing):
        return None
    number: float = struct.unpack(packing, bits.to_bytes(struct.calcsize(packing), "little"))[0]
    return number


def mlir_number(text: str, type: Type) -> int | float:
    number: int | float | None = integer(text)
    if isinstance(type, Scalar) and not type.is_integer:
        if decimal := _DECIMAL.match(text):
            return float(decimal[0])
        number = _from_bits(number, type.name) if isinstance(number, int) else None
    if number is None:
        raise UnreadableError("a constant that ldsx cannot read")
    return number


def mlir_elements(text: str, type: Type) -> tuple[int | float, ...]:
    """The numbers of a scalar or `dense<...>` attribute, each of this type."""
    if not text.startswith("dense<"):
        return (mlir_number(text, type),)
    inside = text[6:].partition(">")[0]
    if len(inside) > 32 * MOST_ELEMENTS:
        raise UnreadableError("a constant too large to read")
    if (packed := re.fullmatch(r'"0x((?:[0-9a-fA-F]{2})*)"', inside)) and isinstance(type, Scalar):
        data, step = bytes.fromhex(packed[1]), type.bits // 8
        if type.bits % 8:
            raise UnreadableError("a constant of packed bits")
        words = (int.from_bytes(data[at : at + step], "little") for at in range(0, len(data), step))
        return tuple(mlir_number(hex(word), type) for word in words)
    return tuple(mlir_number(item, type) for item in re.findall(r"[^\s,\[\]]+", inside))


def llvm_number(text: str, type: Type) -> int | float | None:
    """None is `undef` or `poison`. Raises ValueError for what cannot be read."""
    if text in ("undef", "poison", "none"):
        return None
    if text in ("null", "zeroinitializer"):
        return 0
    element = element_of(type)
    number: int | float | None = None
    if not isinstance(element, Scalar) or element.is_integer:
        number = integer(text)
    elif decimal := _DECIMAL.fullmatch(text):
        return float(decimal[0])
    elif bits := re.fullmatch(r"0x([HR]?)([0-9a-fA-F]+)", text):
        # A `float` too is written as the bits of the double that equals it.
        real = _from_bits(int(bits[2], 16), {"H": "f16", "R": "bf16", "": "f64"}[bits[1]])
        if real is not None:
            return real
    # LLVM 23 writes a number's own bits, and names the special ones.
    elif text.startswith("f0x"):
        number = _from_bits(int(text[1:], 16), element.name)
    elif special := re.fullmatch(r"([-+])[qs]?(inf|nan)(?:\(\w*\))?", text):
        return float(special[1] + special[2])
    elif re.match("[-+]?0x.*[pP]", text):
        return float.fromhex(text)
    if number is None:
        raise ValueError("a constant that ldsx cannot read")
    return number
