"""What assembly declares about a kernel: its descriptor's directives, and its YAML metadata."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ldsx.syntax.ops import Span

_LINE = re.compile(r"( *+)((?:- ++)*+)(?:([\w.]++):(?: ++|$))?(.*)")
_FLOW_TOKEN = re.compile(
    r"""'(?:[^']|'')*+'|"[^"]*+"|[\[\]{},]|:(?=\s|$)|(?:[^\[\]{},:]|:(?=\S))++"""
)
_COMMENT = re.compile(r"""('(?:[^']|'')*+'|"[^"]*+")|(?:^|\s)(?:#|//|;).*""")
_CHIP = re.compile(r"gfx\d+(?:-\d+)?-generic|gfx\w+")
_MAX_DEPTH = 32


@dataclass(slots=True, eq=False)
class Descriptor:
    """A field that the text does not give is missing. One that cannot be read is text."""

    name: str
    chip: str | None = None
    directives: dict[str, int | str] = field(default_factory=dict)
    """Those between `.amdhsa_kernel` and its end, without `.amdhsa_`."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Its entry under `amdhsa.kernels`, with keys such as `.args` and `.vgpr_count`."""
    size_place: Span | None = None
    """The directive that gives its static LDS."""
    is_triton: bool = False

    @property
    def static_bytes(self) -> int | None:
        """None where the text does not tell."""
        size = self.number("group_segment_fixed_size", ".group_segment_fixed_size")
        size = self.number("workgroup_group_segment_byte_size") if size is None else size
        if size is None:
            return 0 if self.directives and not self.size_place else None
        return size if 0 <= size < 1 << 32 else None

    @property
    def wave(self) -> int | None:
        if (narrow := self.number("wavefront_size32")) is not None:
            return 32 if narrow else 64
        stated = self.metadata.get(".wavefront_size")
        return stated if stated in (32, 64) else None

    def number(self, directive: str, key: str = "") -> int | None:
        """A directive's value, or else that of a key of the metadata."""
        found = self.directives.get(directive, self.metadata.get(key))
        return found if isinstance(found, int) else None

    @property
    def arguments(self) -> list[dict[str, Any]]:
        listed = self.metadata.get(".args")
        return (
            [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        )


def chip_of_target(target: str) -> str | None:
    """From a target id such as `amdgcn-amd-amdhsa--gfx942:xnack-`."""
    found = _CHIP.search(target)
    return found and found[0]


def has_argument(text: str, name: str) -> bool:
    """Whether a kernel may have an argument by this name: its own, `arg3`, or else `kernarg`."""
    count = text.count(".value_kind")
    if numbered := re.fullmatch(r"arg(\d{1,9})", name):
        return int(numbered[1]) < count
    named = re.search(rf"\.name[\"']?:\s+[\"']?{re.escape(name)}(?![\w$.-])", text)
    return bool(named) or (name == "kernarg" and not count)


def kernels_in(metadata: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries of `amdhsa.kernels`, by the label of each one's code."""
    listed = metadata.get("amdhsa.kernels")
    entries = (
        [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    )
    return {str(e.get(".symbol", e.get(".name"))).removesuffix(".kd"): e for e in entries}


def read_yaml(text: str) -> dict[str, Any]:
    """The part of YAML that metadata uses: maps, lists and scalars, in block or flow style."""
    top: dict[str, Any] = {}
    # Each open map or list, with the column of its keys or dashes.
    stack: list[tuple[int, Any]] = [(-1, top)]
    awaited: tuple[dict[str, Any], str] | None = None
    lines = iter(text.expandtabs().splitlines())
    for line in lines:
        if "#" in line or "/" in line or ";" in line:
            line = _COMMENT.sub(r"\1", line)
        parts = _LINE.match(line.rstrip())
        assert parts
        indent, dashes, key, value = parts.groups()
        if value == "-":
            dashes, value = dashes + "- ", ""
        if not (dashes or key or value[:1] in ("[", "{")):
            continue
        if value[:1] in ("[", "{"):
            while value.count("[") + value.count("{") > value.count("]") + value.count("}"):
                if (more := next(lines, None)) is None or len(value) > 1 << 16:
                    break
                value += " " + _COMMENT.sub(r"\1", more)
        column = len(indent)
        if awaited:
            nested = [] if dashes else {} if key else _value(value)
            if column > stack[-1][0] or (dashes and column == stack[-1][0]):
                awaited[0][awaited[1]] = nested
                stack += [(column, nested)] if dashes or key else []
            awaited = None
        while stack[-1][0] > column or (isinstance(stack[-1][1], list) and not dashes):
            stack.pop()
        if dashes and isinstance(items := stack[-1][1], list):
            items.append({} if key or not value else _value(value))
            if key or not value:
                stack.append((column + (len(dashes) if key else 1), items[-1]))
        if key and isinstance(entries := stack[-1][1], dict):
            entries[key] = _value(value)
            awaited = None if value else (entries, key)
    return top


def _value(text: str) -> Any:
    if text[:1] not in ("[", "{"):
        return _scalar(text)
    return _flow([each for each in _FLOW_TOKEN.findall(text) if not each.isspace()][::-1], 0)


def _flow(tokens: list[str], depth: int) -> Any:
    opener = tokens.pop() if tokens else ""
    if opener not in ("[", "{") or depth > _MAX_DEPTH:
        return _scalar(opener.strip())
    items = []
    while tokens and tokens[-1] not in ("]", "}"):
        if tokens[-1] in (",", ":"):
            tokens.pop()
        else:
            items.append(_flow(tokens, depth + 1))
    del tokens[-1:]
    return items if opener == "[" else dict(zip(map(str, items[::2]), items[1::2], strict=False))


def _scalar(text: str) -> int | str:
    if text.isdecimal() and len(text) < 30:
        return int(text)
    if re.fullmatch("0x[0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    text = text.removeprefix("!str ")
    return text[1:-1].replace("''", "'") if text[:1] in ("'", '"') else text
