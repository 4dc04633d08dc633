"""The ops of assembly: a function, whose one region holds its basic blocks, and an instruction."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from ldsx.base.origins import Origin
from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.metadata import Descriptor
from ldsx.syntax.ops import PlainOp

FUNCTION = "amdgcn.func"

_LOC = re.compile(r"\.loc\s+(\d{1,9})\s+(\d{1,9})(?:\s+(\d{1,9}))?")
_CALLER = re.compile(r"@\[ (.+?):(\d{1,9})(?::(\d{1,9}))?(?= [@\]])")
SOURCE_LINE = re.compile(r"; (\S.*):(\d{1,9})\s*$")
"""What `llvm-objdump --line-numbers` prints."""


class Location:
    """A `.loc` line, which holds for the instructions up to the next."""

    def __init__(self, line: str, files: dict[int, str]) -> None:
        self._line, self._files = line, files

    @cached_property
    def origin(self) -> Origin | None:
        if printed := SOURCE_LINE.match(self._line):
            return Origin(printed[1], int(printed[2]), 0) if int(printed[2]) else None
        found = _LOC.search(self._line)
        if not found or not (file := self._files.get(int(found[1]))):
            return None
        # LLVM's comment has the chain of inlined calls, with files named as `.file` has them.
        places = [(file, found[2], found[3])]
        for name, line, column in _CALLER.findall(self._line):
            paths = (path for path in self._files.values() if f"/{path}".endswith(f"/{name}"))
            places.append((next(paths, name), line, column))
        frames = [
            Origin(at, int(line), int(column or 0)) for at, line, column in places if int(line)
        ]
        return replace(frames[0], callers=tuple(frames[1:])) if frames else None


class _AssemblyOp(PlainOp):
    __slots__ = ("source",)

    language = "amdgcn"
    source: Location | None

    @property
    def operands(self) -> tuple[str, ...]:
        return ()

    @property
    def types(self) -> tuple[str, ...]:
        return ()

    @property
    def symbol_paths(self) -> list[tuple[str, ...]]:
        return []

    @property
    def origin(self) -> Origin | None:
        return self.source.origin if self.source else None


class InstructionOp(_AssemblyOp):
    """Its name is the mnemonic as it is written, and its text has no comment."""

    __slots__ = ("address", "instruction", "landing", "target")

    instruction: Instruction
    address: int | None
    """In a disassembly."""
    target: str | None
    """The label that it branches to or calls, where that can be told."""
    landing: tuple[FunctionOp, int] | None
    """The function and the block where that is, if the text has it."""

    @property
    def symbol(self) -> str | None:
        return None


class FunctionOp(_AssemblyOp):
    """Its text is its label. A block ends at each branch or call, and before each target of one."""

    __slots__ = ("blocks", "descriptor", "edges", "is_kernel")

    descriptor: Descriptor
    is_kernel: bool
    """It has a descriptor or metadata, or the text has none at all and it ends the program."""
    blocks: list[list[InstructionOp]]
    edges: list[tuple[int | None, ...]]
    """Each block's successors: a branch's target, and then the next block. None is not known."""

    @property
    def symbol(self) -> str | None:
        return self.descriptor.name

    def arguments(self, region: int = 0) -> tuple[str, ...]:
        return ()
