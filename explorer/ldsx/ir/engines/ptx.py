"""Inline PTX: its accesses of shared memory, its copies and its barriers. See the PTX ISA."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.shared import is_aligned_barrier
from ldsx.ir.engines.registers import Registers, combined
from ldsx.ir.engines.steps import (
    BY_TENSOR_MAP,
    ELECTED,
    Address,
    Arrive,
    AsyncCopy,
    AwaitPhase,
    Groups,
    Guarded,
    Guess,
    Invalidate,
    ProxyFence,
    SetUp,
    Touch,
    WarpBarrier,
    assemble,
)
from ldsx.ir.payloads import Assembly, Atomic, Barrier, Engine, Formula, Kind
from ldsx.syntax import brackets
from ldsx.syntax.types import Type

CLUSTER = 16
"""The cluster's barrier, numbered after a block's own 16. All of a block's threads come to it."""
_ROW = 16
"""The bytes of each row of a matrix, and the least that a tensor map's box has in a row."""

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LEAD = re.compile(r"\s*(?:[{}]|([\w$]+)\s*:(?!:))")
_STATEMENT = re.compile(r"\s*(?:@\s*(!?)\s*([\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_SHARED = re.compile(r"\.shared|\bmbarrier\.|\bbar(?:rier)?\.|matrix\.|\bwgmma\.mma|\bcp\.async")
_NO_ADDRESS = re.compile(
    r"(?:\.|(?!ld|st\b|atom|red\b|cp\b|call|wmma|multimem|tex|su|tensormap|mapa|tcgen05\.cp)).*"
    r"|.*\.(?:global|param|const)\b.*|.*(?:prefetch|pending_count).*"
)
_QUIET = re.compile(r"mbarrier\.pending|.*prefetch|fence|cvta|isspacep")
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "shl": "<<", "mul": "*"}
_KINDS: dict[str, Kind] = {"ld": "load", "st": "store", "atom": "atomic", "red": "atomic"}


def read_ptx(code: str, registers: Registers, result_type: Type | None) -> Assembly:
    code = _COMMENT.sub("", code)
    steps: list[object] = []
    skips: dict[str, Formula | None] = {}
    """For each label that is ahead, the condition for not jumping to it."""
    passed: set[str] = set()
    is_whole, reaches_lds = True, False
    jumps = re.finditer(r"\bbra(?:\.uni)?\s+([\w$]+)", code)
    loops = any(re.search(rf"{re.escape(each[1])}\s*:", code[: each.start()]) for each in jumps)
    for text in code.split(";"):
        while lead := _LEAD.match(text):
            passed.add(lead[1])
            skips.pop(lead[1], None)
            text = text[lead.end() :]
        if not (found := _STATEMENT.match(text)):
            is_whole &= not text.strip()
            continue
        negated, predicate, opcode, rest = found.groups()
        operands = [each.strip() for each in brackets.split(rest)]
        guard: Formula | None = 1
        if predicate:
            guard = combined("==" if negated else "!=", registers.value(predicate), 0)
        for condition in skips.values():
            guard = _both(guard, condition)
        if guard == 0:
            continue
        if opcode.startswith("bra"):
            if rest.strip() in passed:  # a loop, other than one that waits for a phase
                return assemble((), is_whole=False, reaches_lds=bool(_SHARED.search(code)))
            label = rest.strip()
            skips[label] = _both(skips.get(label, 1), combined("==", guard, 0))
            continue
        if opcode == "exit":
            return assemble((), is_whole=False, reaches_lds=True)
        if (made := _steps(opcode, operands, registers, loops)) is None:
            is_quiet = bool(_QUIET.match(opcode))
            reaches_lds |= bool(_SHARED.search(opcode)) and not is_quiet
            is_whole &= is_quiet or bool(_NO_ADDRESS.fullmatch(opcode))
        steps += (each if guard == 1 else Guarded(guard, each) for each in made or ())
        _assign(opcode, operands, registers, guard)
    only_orders = is_whole and all(isinstance(each, Barrier) for each in steps) and bool(steps)
    is_harmless = not code.strip() or (only_orders and code.count(";") <= len(steps))
    return assemble(steps, registers.results, result_type, is_whole, reaches_lds, not is_harmless)


def _both(a: Formula | None, b: Formula | None) -> Formula | None:
    return 0 if 0 in (a, b) else b if a == 1 else a if b == 1 else combined("&", a, b)


def _low_bits(value: Formula | None, bits: int) -> Formula | None:
    mask = (1 << bits) - 1 if bits < 64 else -1
    return value & mask if isinstance(value, int) else combined("&", value, mask)


def _assign(opcode: str, operands: list[str], registers: Registers, guard: Formula | None) -> None:
    """Follow what an instruction writes to its first operand."""
    name, *suffixes = opcode.split(".")
    if (
        not operands
        or operands[0].startswith("[")
        or (name in ("bar", "barrier") and "red" not in suffixes)
    ):
        return
    a, b, c = (registers.value(each) for each in [*operands[1:4], "", "", ""][:3])
    is_integer = not re.search(r"\.(?:b?f|tf|e)\d|\.hi|\.sat|x2", opcode)
    value: Formula | None = None
    if name == "elect":
        value = ELECTED
    elif name == "mbarrier" and "wait" in opcode:
        value = 1
    elif name in ("mov", "cvt", "cvta") and is_integer and not re.search(r"[bsu](?:8|16)", opcode):
        value = a if name != "cvta" or "to" in suffixes else None
    elif name == "setp" and is_integer and suffixes[0] in ("eq", "ne") and len(operands) == 3:
        bits = int((re.findall(r"\d+", suffixes[-1]) or [64])[0])
        a, b = (_low_bits(each, bits) for each in (a, b))
        value = combined("==" if suffixes[0] == "eq" else "!=", a, b)
    elif name == "selp" and is_integer:
        chosen = combined("*", combined("!=", c, 0), a), combined("*", combined("==", c, 0), b)
        value = combined("+", *chosen)
    elif name in _OPERATORS and is_integer:
        value = combined(_OPERATORS[name], a, b)
    written = re.findall(r"[\w$%]+", operands[0])
    for each in written if name else ():
        is_it = each == written[-1] and (len(written) == 1 or name == "elect")
        registers.set(each, value if is_it and (guard == 1 or name == "mbarrier") else None)


def _steps(
    opcode: str, operands: list[str], registers: Registers, loops: bool
) -> list[object] | None:
    name = opcode.partition(".")[0]
    places = [n for n, each in enumerate(operands) if each.startswith("[")]
    addresses = [Address(registers.value(operands[n])) for n in places]

    def after(count: int, place: int = 0) -> Formula | None:
        """An operand that follows an address."""
        return registers.value("".join(operands[places[place] + count :][:1]))

    if name in ("bar", "barrier"):
        numbers = operands[1:-1] if ".red" in opcode else operands[:2]
        return barrier_steps(opcode, [registers.value(each) for each in numbers])
    if opcode.startswith("fence.proxy.async"):
        return [ProxyFence()] * (".global" not in opcode)
    if re.match(r"(?:cp\.async(?:\.bulk)?|wgmma)\.(?:commit|wait)", opcode):
        left = registers.value(operands[0]) if operands else -1
        return None if left is None else [group_step(opcode, left)]
    if name == "wgmma" and "mma_async" in opcode:
        matrices = [registers.value(each) for each in operands[1:3] if not each.startswith("{")]
        return [matrix_by_descriptor(each, "wgmma") for each in matrices]
    if opcode.startswith("tcgen05.mma"):
        matrices = [registers.value(each) for each in operands[1:3] if not each.startswith("[")]
        return list(map(matrix_by_descriptor, matrices))
    if not addresses or "multicast" in opcode or "prefetch" in opcode:
        return None
    if name == "mbarrier" or ".mbarrier.arrive" in opcode or opcode.startswith("tcgen05.commit"):
        has_count = len(operands) > places[0] + 1
        return mbarrier_steps(opcode, addresses[0], [after(1)] * has_count, loops)
    if opcode.startswith(("cp.async.ca", "cp.async.cg")) and places[1:]:
        return [AsyncCopy("cp.async", addresses[0], after(1, 1))]
    if re.match(r"cp\.(?:reduce\.)?async\.bulk", opcode) and places[1:]:
        spaces = re.findall(r"\.(shared|global)", opcode)
        size = BY_TENSOR_MAP if ".tensor" in opcode else after(1, 1)
        if spaces == ["shared", "global"] and places[2:]:
            return [AsyncCopy("bulk", addresses[0], size, barrier=addresses[2])]
        return (
            [AsyncCopy("bulk", addresses[1], size, True)]
            if spaces == ["global", "shared"]
            else None
        )
    if name in ("ldmatrix", "stmatrix"):
        return matrix_steps(opcode, addresses[0])
    if opcode.startswith("tcgen05.alloc"):
        return [Touch("store", addresses[0], 4, lanes=1)]
    if opcode.startswith("st.bulk"):
        size = after(1)
        return [Touch("store", addresses[0], size)] if isinstance(size, int) else None
    is_own = ".shared" in opcode and not re.search(r"cluster|\.async|\.bulk", opcode)
    bits = re.search(r"(?:\.v(\d))?\.b?[bsuf](\d+)(?:x(2))?$", opcode)
    if name in _KINDS and is_own and bits:
        width = int(bits[1] or 1) * int(bits[2]) * int(bits[3] or 1) // 8
        return [Touch(_KINDS[name], addresses[0], width, atomic=_atomic(opcode))]
    return None


def _atomic(opcode: str) -> Atomic | None:
    ordering = re.search(r"\.(acquire|release|acq_rel|relaxed)", opcode)
    if opcode.startswith(("atom", "red")):
        return Atomic("xchg" if ".exch" in opcode else "update", ordering[1] if ordering else "")
    return Atomic(None, ordering[1]) if ordering else None


def barrier_steps(name: str, numbers: Sequence[Formula | None]) -> list[object] | None:
    """`numbers` are its id and, unless it is for all, its count of threads."""
    if ".warp" in name:
        return [WarpBarrier(*numbers[:1])]
    waits, signals = ".arrive" not in name, ".wait" not in name
    if ".cluster" in name:
        return [
            *_if_relaxed(name),
            Barrier(WORKGROUP_FENCE, signals, waits, id=CLUSTER, threads=-1),
        ]
    if len(numbers) < 2:
        return [Barrier(WORKGROUP_FENCE, number=(*numbers, 0)[0])] if waits else None
    id, threads = numbers[:2]
    id, aligned = None if threads is None else id, is_aligned_barrier(name)
    return [Barrier(WORKGROUP_FENCE, True, waits, id=id, threads=threads, aligned=aligned)]


def _if_relaxed(name: str) -> list[object]:
    return [Guess("a relaxed barrier is taken to order accesses")] * (".relaxed" in name)


def group_step(name: str, left: Formula) -> Groups:
    engine: Engine = "wgmma" if "wgmma" in name else "bulk" if ".bulk" in name else "cp.async"
    return Groups(engine, None if "commit" in name else left)


def mbarrier_steps(
    name: str, barrier: Address, numbers: Sequence[Formula | None], blocks: bool
) -> list[object] | None:
    """For an instruction, or for the op or intrinsic of the same name."""
    name, number = name.replace("_", ".").lower(), numbers[0] if numbers else 1
    if ".init" in name:
        return [SetUp(barrier, number)]
    if ".wait" in name:
        parity, by_token = number if ".parity" in name else 0, ".parity" not in name
        return [*_if_relaxed(name), AwaitPhase(barrier, parity, by_token, blocks)]
    if name.startswith("cp.async"):  # without `noinc`, it adds one arrival and later makes it
        return [Arrive(barrier, int("noinc" in name), behind="cp.async")]
    if ".complete.tx" in name:
        return [Arrive(barrier, 0, combined("*", number, -1))]
    if ".expect.tx" in name:
        return [Arrive(barrier, int(".arrive" in name), number, leaves=".drop" in name)]
    if "arrive" in name:
        return [*_if_relaxed(name), Arrive(barrier, number, leaves=".drop" in name)]
    return [Invalidate(barrier)] if ".inval" in name else None


def matrix_steps(name: str, address: Address) -> list[object] | None:
    """Each of the first lanes gives the address of one row."""
    shape, count = re.search(r"\.m(\d+)n(\d+)", name), re.search(r"\.x([124])", name)
    if not count:
        return None
    rows = 16 if shape and shape.groups() == ("16", "16") else 8
    kind: Kind = "store" if "stmatrix" in name else "load"
    return [Touch(kind, address, _ROW, lanes=rows * int(count[1]))]


def matrix_by_descriptor(descriptor: Formula | None, engine: Engine | None = None) -> Touch:
    """Only its first row's start is plain from the address, which counts 16 bytes in 14 bits."""
    start = combined("<<", combined("&", descriptor, 0x3FFF), 4)
    rest = "the layout in a matrix descriptor"
    return Touch("load", Address(start), _ROW, lanes=1, rest=rest, engine=engine)
