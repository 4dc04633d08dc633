"""Symbol tables: the functions and LDS globals of each module, and who reaches what."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ldsx.ir.declarations import Attributes, Global
from ldsx.ir.decode import GLOBALS, declared_attributes, decoders_for, has_values
from ldsx.ir.instr import Instr
from ldsx.kernels.bodies import Body, body_of
from ldsx.kernels.buffers import Buffer, global_buffer
from ldsx.kernels.source_names import with_source_name
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.mlir.symbols import defined_symbol
from ldsx.syntax.ops import Block, Op
from ldsx.syntax.tree import Chunk

FRAGMENT = "fragment"
"""The name of the function that ldsx puts around loose ops."""

_CONTAINER = re.compile(r".*(?:module|executable|variant)$")


class Module:
    """A module op, or the top of a chunk."""

    def __init__(self, op: Op | None, parent: Module | None, chunk: Chunk) -> None:
        self.op = op
        self.parent = parent
        self.chunk = chunk
        self.ops = list(op.children()) if op else chunk.ops
        self.functions: list[Body] = []
        self.children: list[Module] = []
        loose: list[Op] = []
        for inner in self.ops:
            if inner.is_function:
                if inner.regions and inner.regions[0][0].ops:
                    self.functions.append(_function_body(inner, chunk.aliases))
            elif inner.regions and _holds_symbols(inner):
                self.children.append(Module(inner, self, chunk))
            elif inner.name not in GLOBALS and has_values(inner):
                loose.append(inner)
        if loose and (op is None or op.name == "builtin.module"):
            self.functions.append(body_of(_function_around(loose), chunk.aliases))

    @cached_property
    def name(self) -> str | None:
        symbol = defined_symbol(self.op) if self.op else None
        return symbol and symbol[1:].strip('"')

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def attributes(self) -> Attributes:
        """Its own, over those of the modules around it."""
        own = decoders_for("mlir").attributes_of(self.op, self.chunk.aliases) if self.op else None
        outer = self.parent.attributes if self.parent else Attributes()
        return own.over(outer) if own else outer

    @cached_property
    def by_symbol(self) -> dict[str | None, Body]:
        return {function.symbol: function for function in self.functions}

    @cached_property
    def function_ops(self) -> dict[str | None, Op]:
        """Declarations too."""
        return {op.symbol: op for op in self.ops if op.is_function}

    def only_computes(self, call: Instr) -> bool:
        """Whether its callee has no body here, and is declared to touch no memory."""
        if not call.symbol or call.symbol in self.by_symbol:
            return False
        declaration = self.function_ops.get(call.symbol)
        return declared_attributes(call, declaration, self.chunk.aliases).only_computes

    @cached_property
    def _globals(self) -> list[tuple[Global, Buffer | None]]:
        cached = (
            self.chunk.aliases.cached_on(op, _global) for op in self.ops if op.name in GLOBALS
        )
        return list(filter(None, cached))

    @cached_property
    def declared(self) -> dict[str, Global]:
        """Its globals, in every address space."""
        return {each.name: each for each, _ in self._globals}

    @cached_property
    def globals(self) -> dict[str, Buffer]:
        """Its LDS globals."""
        return {buffer.name: buffer for _, buffer in self._globals if buffer}

    @cached_property
    def address_taken(self) -> list[Body]:
        """The functions that an indirect call may reach."""
        symbols = [symbol for each in self.declared.values() for symbol in each.references]
        symbols += (symbol for body in self.bodies for symbol in body.addressed)
        functions = map(self.by_symbol.get, dict.fromkeys(symbols))
        return [function for function in functions if function and not function.marked]

    def callees(self, body: Body) -> list[Body]:
        """Every function that a body reaches, as LLVM counts them."""
        found, seen = [body], {body}
        for caller in found:
            direct = map(self.by_symbol.get, caller.called)
            for callee in (*direct, *(self.address_taken if caller.calls_indirectly else ())):
                if callee and callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found[1:]

    def globals_of(self, bodies: list[Body]) -> list[Buffer]:
        """The LDS globals that these bodies name, or that a table which they name points to."""
        symbols = [symbol for body in bodies for symbol in body.addressed]
        tables = (self.declared.get(symbol) for symbol in dict.fromkeys(symbols))
        symbols += [symbol for table in tables if table for symbol in table.references]
        return [self.globals[symbol] for symbol in dict.fromkeys(symbols) if symbol in self.globals]

    @cached_property
    def bodies(self) -> list[Body]:
        """Its functions, and the `gpu.launch` ops inside them."""
        return [*self.functions, *(b for each in self.functions for b in each.launched.values())]

    @cached_property
    def globals_of_kernels(self) -> set[Buffer] | None:
        """The LDS globals that its marked kernels reach; None if it marks no kernel."""
        reached = [each for f in self.functions if f.marked for each in (f, *self.callees(f))]
        return set(self.globals_of(reached)) if reached else None

    @cached_property
    def shared_by_kernels(self) -> list[Buffer]:
        """The globals that LLVM puts at offset 0 of every kernel that reaches them by a call."""
        users: dict[Buffer, set[Body]] = {}
        for kernel in (body for body in self.bodies if body.marked):
            for buffer in self.behind_calls(kernel):
                users.setdefault(buffer, set()).add(kernel)
        shared = [buffer for buffer in users if len(users[buffer]) > 1]
        root = max(shared, key=lambda b: (len(users[b]), -(b.size or 0), b.symbol), default=None)
        return [buffer for buffer in shared if root and users[buffer] == users[root]]

    def behind_calls(self, kernel: Body) -> list[Buffer]:
        """The static globals that a kernel reaches through functions that are not inlined."""
        kept = [
            callee
            for callee in self.callees(kernel)
            if callee.op.language == "llvm" or callee.attributes.never_inlined
        ]
        reached = self.globals_of([body for f in kept for body in (f, *self.callees(f))])
        return [buffer for buffer in reached if buffer.kind == "static"]

    @cached_property
    def addressed_by(self) -> dict[str, list[Body]]:
        found: dict[str, list[Body]] = {}
        for body in self.bodies:
            for symbol in body.addressed:
                found.setdefault(symbol, []).append(body)
        return found


def _function_body(op: Op, aliases: Aliases) -> Body:
    if op.language == "amdgcn":
        from ldsx.kernels.machine_code import MachineBody

        return aliases.cached_on(op, MachineBody)
    return body_of(op, aliases)


def _global(op: Op, aliases: Aliases) -> tuple[Global, Buffer | None] | None:
    declared = decoders_for(op.language).global_of(op, aliases)
    buffer = global_buffer(op, declared) if declared else None
    return (declared, buffer and with_source_name(buffer, aliases)) if declared else None


def _holds_symbols(op: Op) -> bool:
    return bool(_CONTAINER.match(op.name)) or any(inner.is_function for inner in op.children())


def _function_around(ops: list[Op]) -> Op:
    first, text = ops[0], f"func.func @{FRAGMENT}() {{"
    region = (Block(None, (), ops),)
    return Op("func.func", (), text, 9, first.piece, first.start, first.start, (region,))
