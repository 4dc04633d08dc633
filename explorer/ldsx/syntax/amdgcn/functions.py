"""Dividing a listing into functions, and each function into basic blocks."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

from ldsx.syntax.amdgcn.expressions import names_in
from ldsx.syntax.amdgcn.instructions import with_wide_masks
from ldsx.syntax.amdgcn.metadata import Descriptor
from ldsx.syntax.amdgcn.operands import Register
from ldsx.syntax.amdgcn.ops import FUNCTION, FunctionOp, InstructionOp
from ldsx.syntax.ops import Block, Piece, Span
from ldsx.syntax.statements import Flaw

UNNAMED = "fragment"
"""The name of the function that ldsx puts around instructions with no label."""

_FARTHEST_ADDRESS = 4096
"""How many instructions before a call its address is looked for."""
_NUMBERED = re.compile(r"(\d+)([bf])")
_ON_THE_WAY = ("s_add_", "s_sub_u32", "s_abs_i32", "s_mov_b", "s_load")
_STOPS = ("end", "jump", "indirect")
_PADDING = ("s_nop", "s_code_end", "v_illegal")


@dataclass(slots=True)
class Listing:
    ops: list[InstructionOp] = field(default_factory=list)
    labels: list[tuple[int, str, Span]] = field(default_factory=list)
    """Each with the position of the instruction that follows it."""
    functions: set[str] = field(default_factory=set)
    """The labels that `.type` calls functions."""
    descriptors: dict[str, Descriptor] = field(default_factory=dict)
    chip: str | None = None
    flaws: list[Flaw] = field(default_factory=list)

    def descriptor_of(self, name: str) -> Descriptor:
        return self.descriptors.setdefault(name, Descriptor(name))


def functions_of(listing: Listing, piece: Piece) -> list[FunctionOp]:
    ops, targets = listing.ops, _Targets(listing)
    heads = _heads(listing, targets)
    if ops and 0 not in heads:
        heads[0] = UNNAMED, Span(piece, ops[0].start, ops[0].start)
    starts = sorted({*targets.found.values(), *(at + 1 for at in targets.leaving)})
    names = {at: (name, span) for at, name, span in reversed(listing.labels)}
    functions, landings = [], {}
    for first, end in pairwise([*sorted(heads), len(ops)]):
        while end > first + 1 and ops[end - 1].name in _PADDING:
            end -= 1
        name, span = heads[first]
        cuts = [first, *starts[bisect_right(starts, first) : bisect_left(starts, end)], end]
        blocks = [ops[low:high] for low, high in pairwise(cuts)]
        region = []
        for at, block in zip(cuts, blocks, strict=False):
            label, header = names.get(at, (None, None)) if at != first else (None, None)
            region.append(Block(label, (), block, header))  # type: ignore[arg-type]
        text = span.text
        function = FunctionOp(
            FUNCTION, (), text, len(text), piece, span.start, span.end, (tuple(region),)
        )
        function.blocks, function.source = blocks, ops[first].source
        numbers = {at: number for number, at in enumerate(cuts[:-1])}
        function.edges = [_edges(ops[at - 1], at, numbers, targets.found) for at in cuts[1:]]
        function.descriptor = listing.descriptors.get(name) or Descriptor(name)
        function.descriptor.chip = listing.chip
        function.is_kernel = (
            name in listing.descriptors if listing.descriptors else _is_like_a_kernel(blocks)
        )
        functions.append(function)
        landings.update({at: (function, number) for at, number in numbers.items()})
    for at, to in targets.found.items():
        ops[at].landing = landings.get(to)
    if (listing.chip or "gfx1").startswith("gfx1"):
        _widen_masks(functions)
    named = {name for name, _ in heads.values()}
    for name, descriptor in listing.descriptors.items():
        if name not in named and descriptor.size_place:
            message = f"the kernel '{name}' has no code: no instruction follows such a label"
            listing.flaws.append(Flaw(descriptor.size_place, message))
    return functions


def _widen_masks(functions: list[FunctionOp]) -> None:
    """A callee has its kernels' wave."""
    waves = {each.descriptor.wave for each in functions if each.is_kernel}
    for function in functions:
        if function.descriptor.wave == 64 or waves == {64}:
            for op in (op for block in function.blocks for op in block):
                op.instruction = with_wide_masks(op.instruction)


def _is_like_a_kernel(blocks: list[list[InstructionOp]]) -> bool:
    """It ends the program, or at least it is code that does not return to a caller."""
    flows = {block[-1].instruction.flow for block in blocks if not block[-1].target}
    is_code = any(op.instruction.form.is_known for block in blocks for op in block)
    return "end" in flows or (is_code and "indirect" not in flows)


def _edges(
    last: InstructionOp, after: int, numbers: dict[int, int], targets: dict[int, int]
) -> tuple[int | None, ...]:
    flow = last.instruction.flow
    following = (numbers[after],) if after in numbers and flow not in _STOPS else ()
    if flow in ("next", "call", "end"):
        return following
    return (numbers.get(targets.get(after - 1, -1)), *following)


def _heads(listing: Listing, targets: _Targets) -> dict[int, tuple[str, Span]]:
    """The labels that begin functions, by position."""
    ops, heads = listing.ops, dict[int, tuple[str, Span]]()
    jumped_to = {to for at, to in targets.found.items() if ops[at].instruction.flow != "call"}
    for at, name, span in listing.labels:
        if at == len(ops):
            break
        if name in listing.descriptors or (name in listing.functions and at not in heads):
            heads[at] = name, span
        elif at not in heads and not name.startswith(".L") and not listing.functions:
            before = at - 1
            while before > 0 and ops[before].name in _PADDING:
                before -= 1
            # With no `.type` to go by, code that nothing runs into or jumps to is a function.
            if at == 0 or (ops[before].instruction.flow in _STOPS and at not in jumped_to):
                heads[at] = name, span
    # A label that a branch crosses is inside a function, whatever it looked like.
    guessed = sorted(at for at, (name, _) in heads.items() if name not in listing.descriptors)
    for at, to in targets.found.items() if not listing.functions else ():
        if ops[at].instruction.flow in ("branch", "jump"):
            low, high = sorted((at, to))
            crossed = slice(bisect_right(guessed, low), bisect_right(guessed, high))
            for position in guessed[crossed]:
                del heads[position]
            del guessed[crossed]
    return heads


class _Targets:
    """Where each branch and call goes."""

    def __init__(self, listing: Listing) -> None:
        self.ops = ops = listing.ops
        self.places: dict[str, list[int]] = {}
        for at, name, _ in listing.labels:
            self.places.setdefault(name, []).append(at)
        self.leaving = [at for at, op in enumerate(ops) if op.instruction.flow != "next"]
        self.found: dict[int, int] = {}
        names = {at: name for at, name, _ in reversed(listing.labels)}
        for at in self.leaving:
            op = ops[at]
            if op.instruction.flow == "end" or not op.instruction.operands:
                continue
            target = self._target(at)
            to = self._labelled(target, at) if isinstance(target, str) else self._at(target, at)
            if to is not None:
                self.found[at] = to
                op.target = target if isinstance(target, str) else names.get(to, f"{target:#x}")
            elif isinstance(target, str) and op.instruction.flow in ("branch", "jump"):
                span = Span(op.piece, op.start, op.end)
                listing.flaws.append(Flaw(span, f"there is no label '{target}'"))
            elif isinstance(target, str):
                op.target = target

    def _target(self, at: int) -> str | int | None:
        """A label, or an address."""
        op = self.ops[at]
        operand = op.instruction.operands[-1]
        if isinstance(operand, Register):
            return self._computed(at, operand)
        if isinstance(operand, str):
            return operand.strip('"') if "-" not in operand else next(iter(names_in(operand)), None)
        if op.address is None or not isinstance(operand, int):
            return None
        if op.instruction.name.startswith("s_add_pc"):
            return _after(self.ops, at) + _signed(operand, 32)
        return op.address + 4 + 4 * _signed(operand, 16)

    def _computed(self, at: int, pair: Register) -> str | int | None:
        """What `s_getpc_b64` and the additions after it leave in a pair of registers."""
        wanted, label, offset = 1 << pair.first, None, 0
        is_loaded = is_in_table = False
        for before in range(at - 1, max(-1, at - _FARTHEST_ADDRESS), -1):
            instruction = self.ops[before].instruction
            if not instruction.writes & wanted:
                continue
            if instruction.name == "s_getpc_b64":
                known = self.ops[before].address is not None and offset  # 0 awaits a relocation
                if is_loaded and not is_in_table:
                    return None
                return label or (_after(self.ops, before) + offset if known else None)
            is_loaded |= instruction.name.startswith("s_load")
            if not instruction.name.startswith(_ON_THE_WAY):
                return None
            wanted &= ~instruction.writes
            for source in instruction.sources:
                if isinstance(source, Register):
                    wanted |= 1 << source.first
                elif isinstance(source, str):
                    is_in_table |= "@gotpcrel" in source
                    label = label or next(iter(names_in(source.partition("@")[0])), None)
                else:  # a subtraction only ever takes a distance's absolute value
                    offset += _signed(int(source), 32)
        return None

    def _labelled(self, name: str, at: int) -> int | None:
        """Of labels with one name, as in several objects' disassembly, the nearest."""
        numbered = _NUMBERED.fullmatch(name)
        places = self.places.get(numbered[1] if numbered else name, [])
        split = bisect_right(places, at)
        behind, ahead = places[max(0, split - 1) : split], places[split : split + 1]
        near = behind + ahead if not numbered else behind if numbered[2] == "b" else ahead
        return min(near, key=lambda to: abs(to - at), default=None)

    def _at(self, address: int | None, at: int) -> int | None:
        """An instruction takes four bytes or more, which bounds the search to one object's code."""
        ops, own = self.ops, self.ops[at].address
        if address is None or own is None:
            return None
        while (own := ops[at].address) is not None and own != address:
            # No instruction is longer than 20 bytes, so this step never passes the target.
            step = (abs(address - own) + 19) // 20 * (1 if address > own else -1)
            if not 0 <= at + step < len(ops) or (landed := ops[at + step].address) is None:
                return None
            if abs(step) == 1 and (landed - address) * (own - address) < 0:
                return None
            if abs(landed - address) >= abs(own - address):
                return None
            at += step
        return at if own == address else None


def _after(ops: list[InstructionOp], at: int) -> int:
    return (ops[at + 1].address if at + 1 < len(ops) else None) or 0


def _signed(value: int, bits: int) -> int:
    return value - (1 << bits) if 1 << bits - 1 <= value < 1 << bits else value
