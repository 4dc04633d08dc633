"""What one function, or one `gpu.launch`, says by itself. Cached on its op across edits."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from ldsx.ir.declarations import Attributes, Signature
from ldsx.ir.decode import decoders_for
from ldsx.ir.dialects import CALLS, row_of_op
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Allocation, DirectLoad
from ldsx.ir.rows import Opcode, Row
from ldsx.kernels.buffers import Buffer, local_buffer, lowering_buffer, signature_buffers
from ldsx.kernels.launches import Launch, read_launch
from ldsx.kernels.usage import Usage, is_used_as_lds, usage_of_pointer
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op

IREE_BUFFER = "__shared_memory__"


def body_of(op: Op, aliases: Aliases) -> Body:
    return aliases.cached_on(op, Body)


class Body:
    """Finding kernels needs only each op's row, so nothing is decoded until `root` is used."""

    def __init__(self, op: Op, aliases: Aliases, root: Instr | None = None) -> None:
        self.op = op
        self.aliases = aliases
        self.symbol = op.symbol
        self.ops = _own_ops(op)
        """Its ops in text order, without those inside a `gpu.launch`."""
        self.names = {inner.name for inner in self.ops}
        self.analysed: tuple[object, dict[str, Any]] | None = None
        """What `Analysis` has worked out for it, with the inputs that this rests on."""
        self.numbered: tuple[object, dict[object, Any]] | None = None
        """What value numbering has, with the callees that this rests on."""
        self._decoders, self._root = decoders_for(op.language), root

    def named(self, *names: str) -> list[Op]:
        return [] if self.names.isdisjoint(names) else [op for op in self.ops if op.name in names]

    @cached_property
    def signature(self) -> Signature:
        return self._decoders.signature_of(self.op, self.aliases)

    @cached_property
    def attributes(self) -> Attributes:
        return self._decoders.attributes_of(self.op, self.aliases)

    @property
    def marked(self) -> bool:
        """The IR says that it is a kernel."""
        return self.op.name == "gpu.launch" or self.attributes.is_kernel

    @cached_property
    def rows(self) -> dict[str, Row]:
        """Those of its ops, by name."""
        calls = map(self._decoders.meaning_of, self.named(*CALLS))
        return {name: row_of_op(name) for name in self.names - CALLS} | dict(calls)

    @cached_property
    def opcodes(self) -> set[Opcode]:
        return {row.opcode for row in self.rows.values()}

    @cached_property
    def _callees(self) -> list[str | None]:
        decoders = self._decoders
        calls = (op for op in self.named(*CALLS) if decoders.meaning_of(op)[1].opcode == "call")
        return list(dict.fromkeys(decoders.callee_of(op, self.aliases) for op in calls))

    @property
    def called(self) -> list[str]:
        return list(filter(None, self._callees))

    @property
    def calls_indirectly(self) -> bool:
        return None in self._callees

    @cached_property
    def root(self) -> Instr:
        return self._root or self._decoders.build(self.op, self.aliases)

    @cached_property
    def with_data(self) -> Body:
        """A body whose instrs also compute what is stored. Only machine code needs another."""
        return self

    def twin_of(self, instr: Instr) -> Instr | None:
        """Its own instr for an LDS access of the body that it is `with_data` of."""
        return instr

    @property
    def addresses_as_numbers(self) -> set[str]:
        """The arguments of machine code that point into global memory."""
        return set()

    @property
    def declares_dynamic(self) -> bool:
        """Machine code says that it has dynamic LDS."""
        return False

    @cached_property
    def instrs(self) -> list[Instr]:
        """In text order, without those inside a `gpu.launch`."""
        return self.root.nested()

    def having(self, opcode: Opcode) -> list[Instr]:
        # LLVM IR's constants are instrs and no ops, so its `opcodes` lack theirs.
        if opcode not in self.opcodes and self.op.language == "mlir":
            return []
        return [instr for instr in self.instrs if instr.row.opcode == opcode]

    def instr_of(self, op: Op) -> Instr | None:
        """None for an op that is not its own, and for a phi."""
        return self._by_op.get(op)

    @cached_property
    def _by_op(self) -> dict[Op, Instr]:
        # A constant has the op of a user, which comes later and so wins.
        return {each.op: each for each in self.instrs if each.op.name != "llvm.phi"}

    @cached_property
    def op_set(self) -> set[Op]:
        return set(self.ops)

    @cached_property
    def addressed(self) -> dict[str, list[Instr]]:
        """The globals and functions whose address it takes, with the instrs that take it."""
        found: dict[str, list[Instr]] = {}
        for instr in self.having("address_of"):
            if instr.results and instr.symbol:
                found.setdefault(instr.symbol, []).append(instr)
        return found

    @cached_property
    def launches(self) -> list[Launch]:
        return list(map(read_launch, self.having("launch"))) if "launch" in self.opcodes else []

    @cached_property
    def launched(self) -> dict[Launch, Body]:
        """The body of each `gpu.launch` in it."""
        inline = (each for each in self.launches if each.op.regions)
        return {each: Body(each.op, self.aliases, each.instr) for each in inline}

    @cached_property
    def buffers(self) -> list[Buffer]:
        """Its attributions, LDS parameters and allocations."""
        found = signature_buffers(self.root, self.signature)
        found += filter(None, map(local_buffer, self.having("allocate")))
        found += filter(None, map(lowering_buffer, self.having("unknown")))
        static = [buffer for buffer in found if buffer.kind == "static"]
        symbols = [f"__wg_{self.symbol}_{index}" for index in range(len(static))]
        if "hal.interface.binding.subspan" in self.names:
            # IREE moves each allocation that follows control flow to the front, and then names
            # them from the last back.
            early = set(takewhile(lambda op: not op.regions, self.ops))
            late = [buffer for buffer in reversed(static) if buffer.op not in early]
            static = [*late, *(buffer for buffer in static if buffer.op in early)]
            symbols = [
                *(f"{IREE_BUFFER}_{n}" for n in reversed(range(len(static) - 1))),
                IREE_BUFFER,
            ]
        named = dict(zip(static, symbols, strict=False))
        return [replace(b, symbol=named[b]) if b in named else b for b in found]

    @cached_property
    def transfer_sizes(self) -> set[int]:
        """The bytes for each lane of its wave-based direct loads."""
        loads = ((each, each.payload_if(DirectLoad)) for each in self.having("direct_load"))
        sizes = (constant_in(each, load.size) for each, load in loads if load and not load.per_lane)
        return {size for size in sizes if size}

    @cached_property
    def abstract(self) -> str | None:
        """Why its LDS cannot be mapped at this stage of lowering, and what to open instead."""
        if advice := row_of_op(self.op.name).stage:
            return advice
        for instr in self.instrs if any(row.stage for row in self.rows.values()) else ():
            made = instr.payload_if(Allocation) if instr.row.stage else None
            if instr.row.stage and not (made and made.home == "elsewhere"):
                return instr.row.stage
        return None

    @cached_property
    def unread_buffer(self) -> Variable | None:
        """A value that is used as LDS, but whose declaration ldsx could not read."""
        root, signature = self.root, self.signature
        declared = {
            each.name for each in (*signature.parameters, *signature.workgroup, *signature.private)
        }
        suspects = [each for each in root.arguments() if each.name not in declared]
        suspects += root.operands if self.marked and self.op.is_function else ()
        suspects += (
            v for each in self.having("unknown") if not each.operands for v in each.results
        )
        return next(filter(is_used_as_lds, suspects), None)

    def usage_of_global(self, symbol: str) -> Usage:
        usage = Usage.NONE
        for instr in self.addressed.get(symbol, ()):
            usage |= usage_of_pointer(instr.results[0])
        return usage


def _own_ops(op: Op) -> list[Op]:
    found: list[Op] = []
    for inner in op.children():
        found.append(inner)
        if inner.regions and inner.name != "gpu.launch":
            found += _own_ops(inner)
    return found
