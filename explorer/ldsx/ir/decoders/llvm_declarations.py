"""The signatures, attributes and globals of LLVM IR."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache, partial

from ldsx.ir.declarations import Attributes, Declared, Global, Signature, positive, read_attributes
from ldsx.ir.decoders.llvm import LlvmDecoder, unaliased
from ldsx.ir.decoders.llvm_form import types_of, with_nodes
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING, group_end
from ldsx.syntax.llvm.instructions import Operand, take_value
from ldsx.syntax.llvm.spelling import is_untidy, tidied
from ldsx.syntax.llvm.types import NAME, take_type
from ldsx.syntax.ops import Op, integers_in
from ldsx.syntax.types import spelled

_NAME = re.compile(rf"@{NAME}\s*")
_GLOBAL = re.compile(rf"@({NAME})\s*=((?:[^\"]|{STRING})*?)\b(global|constant)\b")
_REFERENCE = re.compile(rf"c{STRING}|@({NAME})")
_KEEPS_ALIVE = ("llvm.used", "llvm.compiler.used")
"""LLVM does not count these as taking an address."""


def _tidy_text(op: Op) -> str:
    return tidied(op.text) if "\n" in op.text or "  " in op.text or is_untidy(op.text) else op.text


def attributes_of(op: Op, aliases: Aliases) -> Attributes:
    head = _tidy_text(op)
    name = _NAME.search(head)
    assert name
    tail = head[group_end(head, name.end()) :]
    groups = " ".join(aliases.values.get(group, "") for group in re.findall(r"#\d+", tail))
    sizes = [
        f"{key} = {with_nodes(node, aliases)},"
        for key, node in re.findall(r"!(reqd\w+) (!\d+)", tail)
    ]
    own = " ".join([*re.findall(rf"{STRING}={STRING}|\bnoinline\b", tail), groups])
    convention = " ".join(re.findall(r"\b\w+_kernel\b", head[: name.start()]))
    # Each string attribute becomes an entry of a list, so that its value ends where it does.
    entries = re.sub(rf"(={STRING})", r"\1,", own)
    text = " ".join([convention, *sizes, entries, aliases.values.get("triple", "")])
    return read_attributes(text, bool(re.search(r"(?<![\w\"-])noinline\b", own)))


def declared_attributes(symbol: str, aliases: Aliases) -> Attributes:
    """Of a function that has only a `declare`, which is kept among the aliases."""
    text = aliases.values.get(f"declare @{symbol}", "")
    groups = (aliases.values.get(group, "") for group in re.findall(r"#\d+", text))
    return read_attributes(" ".join([text, *groups]))


def signature_of(op: Op, aliases: Aliases) -> Signature:
    types = aliases.derived(types_of)
    typed = ((each, types.read(each.type)) for each in op.regions[0][0].arguments)
    return Signature(tuple(Declared(each.name, type, spelled(type)) for each, type in typed))


def global_of(op: Op, aliases: Aliases) -> Global | None:
    text = _tidy_text(op)
    head = _GLOBAL.match(text)
    if not head:
        return None
    name, words = head[1].strip('"'), head[2]
    type, rest = take_type(text[head.end() :])
    value = ""
    with suppress(ValueError):
        value, rest = take_value(rest) if rest[:1] not in ("", ",") else ("", rest)
    space, alignment = re.search(r"addrspace\((\d+)\)", words), re.search(r"\balign (\d+)", rest)
    placed = re.search(r"!absolute_symbol (!\d+)", rest)
    low, high = [*integers_in(aliases.values.get(placed[1]) if placed else None), 0, 0][:2]
    is_fixed = head[3] == "constant" and "externally_initialized" not in words and bool(value)
    contents = partial(aliases.derived(LlvmDecoder).build_constant, op, Operand(type, value))
    referred = _REFERENCE.findall(value) if "@" in value and name not in _KEEPS_ALIVE else ()
    targets = " ".join(unaliased(f"@{each}", aliases) for each in referred if each)
    external = not re.search(r"\b(?:internal|private)\b", words)
    return Global(
        name,
        aliases.derived(types_of).read(type),
        int(space[1][:9]) if space else 0,
        positive(int(alignment[1][:30]) if alignment else None),
        external,
        not external or bool(value),
        low if high == low + 1 and low >= 0 else None,
        tuple(each.strip('"') for each in _REFERENCE.findall(targets) if each),
        cache(contents) if is_fixed else None,
    )
