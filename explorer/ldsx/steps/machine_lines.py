"""Which line of the back end's input each instruction came from.

What ldsx shows has no debug info, so a second compile that has it is matched to it line by line.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from ldsx.hardware.counters import waits_of
from ldsx.hardware.targets import Target
from ldsx.steps.llvm_lines import machine_instructions
from ldsx.toolchain.traced_text import Origins

_INSTRUCTION = re.compile(r"\s+(?:@!?%\w+\s+)?([a-z][\w.:]*)(?=[\s;]|$)")
_LOC = re.compile(r"\s+\.loc\s+\d+\s+(\d+)")
_LLVM_INSTRUCTION = re.compile(r"  (?:%\S+ = )?(?:tail )?([a-z]\w*)")
_MLIR_GLOBAL = re.compile(r'\s*llvm\.mlir\.global [^@]*@("[^"]*"|[\w$.-]+)')
_LLVM_GLOBAL = re.compile(r'@("[^"]*"|[\w$.-]+) = ')
_DEBUG_NODE = re.compile(r"^!(\d+) = (?:distinct )?!DILocation\(line: (\d+)", re.MULTILINE)
_DEBUG_USE = re.compile(r"!dbg !(\d+)")
_LLVM_EVENT = re.compile(
    r"  (?:%\S+ = (?P<load>load)|(?P<store>store)) .*, ptr addrspace\(3\) "
    r"|.*@llvm\.amdgcn\.s\.barrier(?:\.wait)?\("
)
_ISA_EVENT = re.compile(r"ds_(?:(?P<load>read|load)|(?P<store>write|store))|s_barrier(?:_wait)?$")
_GLOBAL_ACCESS = re.compile(r"(?:buffer|global|flat|scratch)_(?:load|store|atomic)")


def instructions(isa: str) -> Iterator[tuple[int, str, str]]:
    """The line number, mnemonic and text of each instruction."""
    for number, line in enumerate(isa.partition("\t.amdgpu_metadata")[0].split("\n"), 1):
        if found := _INSTRUCTION.match(line):
            yield number, found[1], line.partition(";")[0].strip()


def isa_origins(shown: str, with_lines: str, llvm_with_lines: str, target: Target) -> Origins:
    """A wait also comes from the LDS accesses that it completes."""
    located, line = [], 0
    for text in with_lines.partition("\t.amdgpu_metadata")[0].split("\n"):
        if directive := _LOC.match(text):
            line = int(directive[1])
        elif found := _INSTRUCTION.match(text):
            located.append((found[1], line))
    listed = list(instructions(shown))
    origins = _matched([(mnemonic, number) for number, mnemonic, _ in listed], located)
    _add_merged(origins, listed, _llvm_lines(llvm_with_lines))
    pending: dict[str, list[tuple[int, ...]]] = {"ds": [], "load": []}
    for number, mnemonic, text in listed:
        own = origins.get(number, ())
        if mnemonic.startswith("ds_"):
            pending["ds"].append(own)
        elif _GLOBAL_ACCESS.match(mnemonic):
            pending["load"].append(own if "lds" in text else ())
        for counter, allowed in _waits(text, target):
            done = max(0, len(pending[counter]) - allowed)
            own = tuple(sorted({*own, *(n for lines in pending[counter][:done] for n in lines)}))
            origins[number] = own
            del pending[counter][:done]
    return origins


def _add_merged(
    origins: dict[int, tuple[int, ...]],
    listed: list[tuple[int, str, str]],
    llvm: list[tuple[str, int]],
) -> None:
    """An instruction merged from several accesses has lost their lines, or all but one.

    It is given those of the accesses between the same barriers that are short of instructions.
    """
    in_llvm = [(_LLVM_EVENT.match(text), line) for text, line in llvm]
    in_isa = [(_ISA_EVENT.match(mnemonic), number) for number, mnemonic, _ in listed]
    wanted, made = _by_interval(in_llvm), _by_interval(in_isa)
    if len(wanted) != len(made):
        wanted, made = (
            [{kind: [n for each in both for n in each[kind]] for kind in both[0]}]
            for both in (wanted, made)
        )
    for lines, numbers in zip(wanted, made, strict=True):
        for kind in lines:
            covered = Counter(line for number in numbers[kind] for line in origins.get(number, ()))
            orphans = [number for number in numbers[kind] if number not in origins]
            short = (
                set(Counter(lines[kind]) - covered) if orphans else set(lines[kind]) - set(covered)
            )
            for number in orphans or numbers[kind]:
                origins[number] = tuple(sorted({*origins.get(number, ()), *short} - {0}))


def _by_interval(events: list[tuple[re.Match[str] | None, int]]) -> list[dict[str, list[int]]]:
    intervals: list[dict[str, list[int]]] = [{"load": [], "store": []}]
    for event, place in events:
        if event and event.lastgroup:
            intervals[-1][event.lastgroup].append(place)
        elif event:
            intervals.append({"load": [], "store": []})
    return intervals


def _waits(text: str, target: Target) -> list[tuple[str, int]]:
    counts = waits_of(text, target) if text.startswith("s_wait") else None
    both = [("load", counts.memory), ("ds", counts.lds)] if counts else []
    return [(counter, allowed) for counter, allowed in both if allowed is not None]


def _llvm_lines(with_lines: str) -> list[tuple[str, int]]:
    """Each instruction's text, and its line of MLIR or 0."""
    lines = {node: int(line) for node, line in _DEBUG_NODE.findall(with_lines)}
    listed = filter(_LLVM_INSTRUCTION.match, with_lines.split("\n"))
    return [
        (text, lines.get(use[1], 0) if (use := _DEBUG_USE.search(text)) else 0) for text in listed
    ]


def global_origins(llvm_ir: str, given: str) -> Origins:
    """Globals have no debug lines, but keep their names."""
    declared = {
        found[1]: (number,)
        for number, text in enumerate(given.split("\n"), 1)
        if (found := _MLIR_GLOBAL.match(text) or _LLVM_GLOBAL.match(text))
    }
    numbered = enumerate(map(_LLVM_GLOBAL.match, llvm_ir.split("\n")), 1)
    return {n: declared[found[1]] for n, found in numbered if found and found[1] in declared}


def llvm_origins(shown: str, with_lines: str) -> Origins:
    matches = ((_LLVM_INSTRUCTION.match(text), line) for text, line in _llvm_lines(with_lines))
    located = [(found[1], line) for found, line in matches if found]
    numbered = enumerate(map(_LLVM_INSTRUCTION.match, shown.split("\n")), 1)
    return _matched([(found[1], number) for number, found in numbered if found], located)


def machine_ir_origins(isa: str, machine_ir: str, symbol: str) -> Origins:
    """From a function's assembly to its last machine IR, whose opcodes start as its mnemonics."""

    def family(opcode: str) -> str:
        words = opcode.lower().replace("read", "load").replace("write", "store").split("_")
        return "_".join(words[:2])

    start = isa.count("\n", 0, max(0, isa.find(f"\n{symbol}:")))
    shown = [(family(name), number) for number, name, _ in instructions(isa) if number > start]
    return _matched(shown, [(family(name), n) for n, name in machine_instructions(machine_ir)])


def _matched(
    shown: list[tuple[str, int]], located: list[tuple[str, int]]
) -> dict[int, tuple[int, ...]]:
    left, right = [name for name, _ in shown], [name for name, _ in located]
    blocks: list[tuple[int, int, int]] = [(0, 0, len(left))]
    if left != right:
        blocks = list(SequenceMatcher(None, left, right, len(left) > 2000).get_matching_blocks())
    pairs = ((shown[i + k][1], located[j + k][1]) for i, j, size in blocks for k in range(size))
    return {number: (line,) for number, line in pairs if line}
