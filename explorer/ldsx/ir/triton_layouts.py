"""The shared layouts of TritonGPU IR, and the types of the tensors that have them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from ldsx.base.records import record
from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import attribute_in, integer_in, integers_in
from ldsx.syntax.types import size_of

Padding = tuple[tuple[int, int], ...]
"""After each so many elements, so many unused ones."""

_SHAPED = re.compile(r"((?:\d{1,10}x)*)(!tt\.ptr<[^>]*>|[\w.!]*)")
_TYPE = re.compile(r"(?:!ttg\.memdesc|(?<![\w.]))<(?=\d)")
_LAYOUT = re.compile(r"#\w+\.(\w+)<(.*)>$", re.DOTALL)
_PADDING = re.compile(r"(\d{1,10})\s*:\s*\+(\d{1,10})")
_SWIZZLE_FIELDS = ("vec", "perPhase", "maxPhase")
_KINDS = {
    "swizzled_shared": "swizzled",
    "amd_rotating_shared": "rotating",
    "padded_shared": "padded",
    "shared_linear": "linear",
}


@record()
class SharedLayout:
    kind: str
    """`swizzled`, `rotating`, `padded`, `linear`, or else the attribute's own name."""
    text: str
    """The attribute, with no alias left in it."""
    swizzle: tuple[int, ...] = ()
    """The vector, the rows in a phase, and the number of phases."""
    padding: Padding = ()
    order: tuple[int, ...] = ()
    """The dimensions, the fastest first."""
    bases: tuple[tuple[int, ...], ...] = ()
    """What each bit of an element's offset adds to its indices."""

    def __str__(self) -> str:
        pads = ", ".join(f"{interval}:+{pad}" for interval, pad in self.padding)
        return f"{self.kind} {pads or ','.join(map(str, self.swizzle))}".rstrip()

    @property
    def rank(self) -> int:
        return len(self.order or next(iter(self.bases), ()))

    def padded(self, elements: int) -> int:
        """The offset of the element that has so many before it."""
        return elements + sum(elements // interval * pad for interval, pad in self.padding)

    def swizzled_by(self, swizzle: tuple[int, ...]) -> SharedLayout | None:
        """None unless this one is swizzled too."""
        text = self.text
        for field, number in zip(_SWIZZLE_FIELDS, swizzle, strict=True):
            text = re.sub(rf"\b({field}\s*=\s*)\d+", rf"\g<1>{number}", text)
        return read_layout(text) if self.kind == "swizzled" else None

    def padded_by(self, padding: Padding, shape: tuple[int, ...]) -> SharedLayout | None:
        """A swizzled one loses its swizzle, and keeps its order."""
        pads = ", ".join(f"{interval}:+{pad}" for interval, pad in padding)
        if self.kind == "padded":
            return read_layout(re.sub(r"\[[^\]]*\]", f"[{pads}]", self.text, count=1))
        fields = f"order = {list(self.order)}, shape = {list(shape[-self.rank :])}"
        is_plain = self.kind == "swizzled" and "CGA" not in self.text and "CTA" not in self.text
        return read_layout(f"#ttg.padded_shared<[{pads}] {{{fields}}}>") if is_plain else None


@record()
class MemDesc:
    """A tensor's type, as one op spells it."""

    shape: tuple[int, ...]
    element: str
    element_bytes: int | None
    layout: SharedLayout | None
    whole_shape: tuple[int, ...]
    """Of the allocation, where this is a slice."""
    layout_span: tuple[int, int]
    """Where the layout stands in the text. It is usually an alias."""

    @property
    def size(self) -> int | None:
        """The padding after the last element is not allocated."""
        count = math.prod(self.shape)
        if not (self.layout and self.element_bytes and self.layout.kind in _KINDS.values()):
            return None
        return (self.layout.padded(count - 1) + 1) * self.element_bytes

    @property
    def stages(self) -> int:
        is_staged = self.layout and 0 < self.layout.rank < len(self.shape)
        return self.shape[0] if is_staged else 1

    @property
    def stage_bytes(self) -> int | None:
        if self.stages == 1 or not (self.size and self.layout and self.element_bytes):
            return None
        return self.layout.padded(math.prod(self.shape[1:])) * self.element_bytes


def read_layout(text: str) -> SharedLayout | None:
    if not (found := _LAYOUT.match(text)):
        return None
    name, fields = found.groups()
    swizzle = [integer_in(attribute_in(fields, field)) for field in _SWIZZLE_FIELDS]
    bases = re.findall(r"\[[^\[\]]+\]", attribute_in(fields, "offset") or "")
    pairs = [(int(interval), int(pad)) for interval, pad in _PADDING.findall(fields)]
    return SharedLayout(
        _KINDS.get(name, name),
        text,
        tuple(filter(None, swizzle)),
        tuple(pair for pair in pairs if pair[0]),
        tuple(integers_in(attribute_in(fields, "order"))),
        tuple(tuple(integers_in(each)) for each in bases),
    )


def read_shaped(text: str) -> tuple[tuple[int, ...], str]:
    """The shape and the element that a text such as `4x8xf16, ...` begins with."""
    found = _SHAPED.match(text)
    assert found
    return tuple(map(int, found[1].split("x")[:-1])), found[2]


def memdescs_in(text: str, aliases: Aliases) -> Iterator[MemDesc]:
    """In order. Some ops leave out the `!ttg.memdesc` before the `<`."""
    for found in _TYPE.finditer(text):
        fields = brackets.split(text[found.end() : brackets.group_end(text, found.end() - 1) - 1])
        if len(fields) < 3 or not fields[1].startswith("#"):
            continue
        shape, element = read_shaped(fields[0])
        whole = read_shaped(f"{fields[-1]}x")[0] or shape
        start = text.index(fields[1], found.end() + len(fields[0]))
        size = 8 if element.startswith("!tt.ptr") else size_of(aliases.type(element))
        layout = read_layout(aliases.expand(fields[1]))
        yield MemDesc(shape, element, size, layout, whole, (start, start + len(fields[1])))
