"""What can be typed at a cursor: values in scope, blocks, symbols, aliases, ops and types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from ldsx.assist.op_catalog import dialect_files, ops_of
from ldsx.base.records import record
from ldsx.hardware.targets import CHIP_NAMES, TARGETS, find_target
from ldsx.syntax.llvm.instructions import OPCODES
from ldsx.syntax.mlir.value_types import type_of
from ldsx.syntax.names import SIGILS, NameKind, Names
from ldsx.syntax.tokens import line_tokens

MAX_NAMES = 100

_WORD = re.compile(r"[%^@#!]?[\w$.]*$")
_OP_PLACE = re.compile(r'\s*(?:%[\w$.%:,\s-]*=\s*)?"?')
_OP_NEARBY = re.compile(r'(?m)^\s*+(?:%[^=\n]*+= )?"?([a-z_]\w*+\.[\w.]++)')
_NEARBY = 20_000
_TYPES = (
    *("index", "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2"),
    *("memref", "vector", "tensor", "complex", "tuple"),
)
_SPELLED_OUT = ("#gpu.address_space<workgroup>", "#gpu.address_space<private>", "!llvm.ptr<3>")
_DIRECTIVES = ("target=", "block=", "grid=", "dynamic=", "ignore")


@record()
class Completion:
    text: str
    kind: NameKind | Literal["op", "dialect", "type", "setting"]
    detail: str = ""
    documentation: str = ""
    """Markdown."""


@record()
class Completions:
    start: int
    """A choice replaces the text from here to the cursor."""
    choices: list[Completion]
    """The likeliest first."""
    is_complete: bool = True
    """Typing on can only narrow the choices."""


def complete(names: Names, offset: int) -> Completions:
    tree = names.tree
    before = tree.text[max(offset - tree.position(offset)[1] + 1, offset - 1000) : offset]
    found = _WORD.search(before, max(0, len(before) - 200))
    assert found
    word, lead, start = found[0], before[: found.start()], offset - len(found[0])
    last = next(reversed(line_tokens(before, tree.language == "llvm")), None)
    if last and last.kind == "comment":
        return Completions(start, _in_comment(lead))
    if kind := SIGILS.get(word[:1]):
        kind = "block" if tree.language == "llvm" and lead.rstrip().endswith("label") else kind
        choices = list(islice(_names(names, offset, kind, word), MAX_NAMES + 1))
        return Completions(start, choices[:MAX_NAMES], len(choices) <= MAX_NAMES)
    if tree.language == "llvm":
        opcodes = OPCODES if lead and _OP_PLACE.fullmatch(lead) else ()
        return Completions(start, [Completion(opcode, "op") for opcode in opcodes])
    if _OP_PLACE.fullmatch(lead):
        return Completions(start, _ops(names, start, word), "." in word)
    wants_type = lead.rstrip().endswith((":", "->", " to"))
    return Completions(start, [Completion(type, "type") for type in _TYPES if wants_type])


def _in_comment(lead: str) -> list[Completion]:
    if "ldsx:" not in lead:
        return []
    if lead.endswith("target="):
        names = dict.fromkeys([*TARGETS, *CHIP_NAMES])
        return [Completion(name, "setting", find_target(name).products) for name in names]
    return [Completion(word, "setting") for word in _DIRECTIVES if lead.endswith(" ")]


def _names(names: Names, offset: int, kind: NameKind, prefix: str) -> Iterator[Completion]:
    tree, seen = names.tree, set()
    for definition in names.visible(offset, kind, prefix):
        name, op = definition.name, definition.op
        is_location = name.text.startswith("#loc") and not prefix.startswith("#l")
        if name.text not in seen and name.end != offset and not is_location:
            seen.add(name.text)
            value = tree.chunk_at(offset).aliases.values.get(name.text, "")[:80]
            origin = op.name if op and tree.language == "mlir" else value
            yield Completion(name.text, name.kind, type_of(definition, tree) or origin)
    if tree.language == "mlir":
        yield from (Completion(text, "type") for text in _SPELLED_OUT if text.startswith(prefix))


def _ops(names: Names, start: int, word: str) -> list[Completion]:
    """Ops that stand nearby come first, and are all there is for a dialect that ldsx lacks."""
    nearby = _OP_NEARBY.finditer(names.tree.text, max(0, start - _NEARBY), start + _NEARBY)
    others = (each for each in nearby if each.start(1) != start and each.end() < start + _NEARBY)
    used = dict.fromkeys(each[1] for each in sorted(others, key=lambda m: abs(m.start() - start)))
    dialect, dot, _ = word.partition(".")
    if not dot:
        dialects = dict.fromkeys([*(name.partition(".")[0] for name in used), *dialect_files()])
        return [Completion(name, "op") for name in used] + [
            Completion(d, "dialect") for d in dialects
        ]
    known = ops_of(dialect)
    own = (name for name in used | known if name.startswith(f"{dialect}."))
    return [Completion(name, "op", "", known.get(name, "")) for name in own]
