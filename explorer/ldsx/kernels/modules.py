"""Symbol tables: the functions and LDS globals of each module, and who reaches what."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ldsx.kernels.bodies import Body, body_of
from ldsx.kernels.buffers import GLOBALS, Buffer, global_buffer
from ldsx.syntax.ops import Block, Op
from ldsx.syntax.tree import Chunk

FRAGMENT = "fragment"
"""The name of the function that ldsx puts around loose ops."""

_CONTAINER = re.compile(r".*(?:module|executable|variant)$")


class Module:
    """A module op, or the top of a chunk."""

    def __init__(self, op: Op | None, parent: Module | None, chunk: Chunk, is_llvm_ir: bool):
        self.op = op
        self.parent = parent
        self.chunk = chunk
        self.is_llvm_ir = is_llvm_ir
        self.ops = list(op.children()) if op else chunk.ops
        self.functions: list[Body] = []
        self.children: list[Module] = []
        loose: list[Op] = []
        for inner in self.ops:
            if inner.is_function:
                if inner.regions and inner.regions[0][0].ops:
                    self.functions.append(body_of(inner, chunk.aliases))
            elif inner.regions and _holds_symbols(inner):
                self.children.append(Module(inner, self, chunk, is_llvm_ir))
            elif inner.results or "%" in inner.text:
                loose.append(inner)
        if loose and (op is None or op.name == "builtin.module"):
            self.functions.append(body_of(_function_around(loose), chunk.aliases))

    @cached_property
    def name(self) -> str | None:
        named = self.op and (self.op.generic or "@" in self.op.body.partition("{")[0])
        return self.op.symbol if self.op and named else None

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def attributes(self) -> str:
        """The text of this module's op and of those around it, innermost first."""
        own = self.chunk.aliases.expand(self.op.body) if self.op else ""
        return f"{own} {self.parent.attributes}" if self.parent else own

    @cached_property
    def by_symbol(self) -> dict[str | None, Body]:
        return {function.symbol: function for function in self.functions}

    @cached_property
    def globals(self) -> dict[str, Buffer]:
        """Its LDS globals."""
        aliases = self.chunk.aliases
        for op in (declared := [op for op in self.ops if op.name in GLOBALS]):
            if op.memo is None or op.memo[type(aliases)] is not aliases:
                op.memo = {type(aliases): aliases, Buffer: global_buffer(op, aliases)}
        buffers: list[Buffer | None] = [op.memo[Buffer] for op in declared if op.memo]
        return {buffer.name: buffer for buffer in buffers if buffer}

    def callees(self, body: Body) -> list[Body]:
        """Every function that a body reaches, by calls or by taking an address."""
        found, seen = [body], {body}
        for caller in found:
            for symbol in (*caller.called, *caller.addressed):
                if (callee := self.by_symbol.get(symbol)) and callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found[1:]

    def globals_of(self, bodies: list[Body]) -> list[Buffer]:
        """The LDS globals that these bodies name."""
        symbols = dict.fromkeys(symbol for body in bodies for symbol in body.addressed)
        return [self.globals[symbol] for symbol in symbols if symbol in self.globals]

    @cached_property
    def bodies(self) -> list[Body]:
        """Its functions, and the `gpu.launch` ops inside them."""
        launched = (op for function in self.functions for op in function.named("gpu.launch"))
        return [*self.functions, *(body_of(op, self.chunk.aliases) for op in launched)]

    @cached_property
    def addressed_by(self) -> dict[str, list[Body]]:
        found: dict[str, list[Body]] = {}
        for body in self.bodies:
            for symbol in body.addressed:
                found.setdefault(symbol, []).append(body)
        return found


def _holds_symbols(op: Op) -> bool:
    return bool(_CONTAINER.match(op.name)) or any(inner.is_function for inner in op.children())


def _function_around(ops: list[Op]) -> Op:
    first, text = ops[0], f"func.func @{FRAGMENT}() {{"
    region = (Block(None, (), ops),)
    return Op("func.func", (), text, 9, first.piece, first.start, first.start, (region,))
