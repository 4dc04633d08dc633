"""LLVM's prints of its IR and machine IR, skimmed: what counts in them, and which line is which."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from ldsx.syntax.brackets import STRING

_PRINT = re.compile(
    r"\s*+(?:; (?:ModuleID|Function Attrs|Preheader|Loop)|define |target (?:triple|datalayout)"
    r'|# Machine code|(?:[\w$.-]+|"[^"]*"): ++; (?:preds|No pred)|[\w$.-]+:\n  [%a-z]\S* (?!")'
    r"|%\S+ = [a-z]+ [^\n]*\b(?:ptr|i\d+|float)\b[^:\n]*\n)"
)
_MACHINE = "# Machine code for function "
_RESULT = r'(?:%(?:[\w$.-]++|"[^"]*") = )?'
_INSTRUCTION = re.compile(
    rf"^[ \t]++{_RESULT}(?:(?:must|no)?tail )?(?!i\d|to label|cleanup$|catch |filter )"
    r"([a-z][a-z_]*+)(?=[ \t\r]|$)",
    re.MULTILINE,
)
_MACHINE_INSTRUCTION = re.compile(
    r"^(?:\d*B?\t)?  ++(?:[^=\n\"]*? = )?(?:[a-z][\w-]* )*+(?!BUNDLE|DBG_)([A-Z]\w++)(?!:)",
    re.MULTILINE,
)
_NUMBERED_OR_COMMENT = re.compile(rf"({STRING})| #\d+|(?<=!)\d+| *;.*")
_UNSHOWN = re.compile(r"^(?:!\S+ = |declare |source_filename).*", re.MULTILINE)
_GROUP = re.compile(r"^attributes (#\d+) = .*", re.MULTILINE)
_GROUP_OF_FUNCTION = re.compile(r"^define .*\).* (#\d+)", re.MULTILINE)
_LABEL = re.compile(r"^(?=\d+:)", re.MULTILINE)
_PRINTING_ONLY = re.compile(r"^\d*B?\t|(?<=!)\d+|^(# Machine code for function \S+):.*", re.M)
_REGISTER = re.compile(r"(?:(?:killed|renamable|undef|dead) )*[$%][\w.:()]+")
_OPERAND = re.compile(r'\b(load|store)\b[^,]*? (?:from|into|on) (?:%ir\.([\w$.-]+|"[^"]*")|[@`])')
_POINTER = re.compile(r'\bptr(?: addrspace\(\d+\))?(?: \w+)*? (?:%([\w$.-]+|"[^"]*")|@|getelem)')
_ELEMENT = re.compile(r" = (?:extractelement|shufflevector) <[^>]*> (%\S+),")
# What LLVM IR and machine IR call the instructions that keep their order between them.
_LANDMARKS = tuple(
    map(
        re.compile,
        (
            r"^define |^# Machine code",
            r"amdgcn\.s\.barrier|S_BARRIER|nvvm\.barrier|BARRIER_",
            r"amdgcn\.s\.wait|S_WAIT",
            r"^\s+fence |ATOMIC_FENCE",
            r"amdgcn\.(?:mfma|wmma)|V_MFMA|V_WMMA",
            r" asm |INLINEASM",
            r"^\s+ret |S_ENDPGM",
        ),
    )
)

Rows = dict[int, str]
"""Lines by their numbers."""


def is_llvm_print(text: str) -> bool:
    return bool(_PRINT.match(text, 0, 4096))


def is_machine_ir(text: str) -> bool:
    return text.startswith(_MACHINE)


def machine_instructions(text: str) -> Iterator[tuple[int, str]]:
    """The line number and opcode of each instruction of machine IR."""
    found = enumerate(map(_MACHINE_INSTRUCTION.match, text.split("\n")), 1)
    return ((number, each[1]) for number, each in found if each)


def count_instructions(text: str) -> Counter[str]:
    """LLVM IR's are named as its ops are. Declarations, globals and metadata are not counted."""
    if is_machine_ir(text):
        return Counter(_MACHINE_INSTRUCTION.findall(text))
    counts = Counter(_INSTRUCTION.findall(text))
    return Counter({f"llvm.{'return' if op == 'ret' else op}": n for op, n in counts.items()})


def essentials(text: str) -> str:
    """Without what a printer numbers afresh, or shows only in a whole module. Lines stay put."""
    if is_machine_ir(text):  # a virtual register keeps its number, so it is compared as written
        return _PRINTING_ONLY.sub(r"\1", text).replace("%", "$")
    own = set(_GROUP_OF_FUNCTION.findall(text))
    text = _GROUP.sub(lambda group: group[0] * (group[1] in own), _UNSHOWN.sub("", text))
    return _LABEL.sub("%", _NUMBERED_OR_COMMENT.sub(r"\1", text))


def match_lines(
    before: str, after: str, twins: Iterable[tuple[int, int]]
) -> dict[int, tuple[int, ...]]:
    """Origins for the lines of `after`, given the pairs that a diff found.

    A scheduler moves lines and an allocator rewrites them, so the rest pair up by ever looser
    keys. What is still left came from the lines that vanished at its place.
    """
    origins: dict[int, tuple[int, ...]] = {new: (old,) for old, new in twins}
    taken = {old for (old,) in origins.values()}
    old, new = _rows(before, taken), _rows(after, set(origins))
    if is_machine_ir(before) != is_machine_ir(after):
        _pair(old, new, _marks, origins, loosely=True)
        return origins
    anchors = dict(origins)
    _pair(old, new, lambda line: [_PRINTING_ONLY.sub("", line)], origins)
    _pair(old, new, lambda line: re.findall(r"^ +(%[A-Za-z_.]\S*) = ", line), origins)
    _pair(old, new, _marks, origins, loosely=True)
    _pair(old, new, lambda line: [_REGISTER.sub("", _PRINTING_ONLY.sub("", line))], origins)
    _pair(
        old,
        new,
        lambda line: count_instructions(_MACHINE * is_machine_ir(after) + f"\n{line}"),
        origins,
    )
    start, waiting = 0, list[int]()
    for number in range(1, after.count("\n") + 3):
        if number in anchors or number > after.count("\n") + 1:
            end = anchors[number][0] if number in anchors else before.count("\n") + 2
            gone = tuple(each for each in range(start + 1, end) if each in old) if waiting else ()
            origins |= dict.fromkeys(waiting if gone else (), gone)
            start, waiting = end, []
        elif number in new:
            waiting.append(number)
    return origins if is_machine_ir(after) else _with_vectorized(before, after, origins)


def _with_vectorized(
    before: str, after: str, origins: dict[int, tuple[int, ...]]
) -> dict[int, tuple[int, ...]]:
    """Loads that were merged hand their names to the elements of the one that replaces them."""
    old, loads = before.split("\n"), dict[str, int]()
    for number, line in enumerate(after.split("\n"), 1) if "extractelement" in after else ():
        if " = load <" in line:
            loads[line.split()[0]] = number
        elif (element := _ELEMENT.search(line)) and (load := loads.get(element[1])):
            merged = (n for n in origins.get(number, ()) if " = load " in old[n - 1])
            origins[load] = tuple(sorted({*origins.get(load, ()), *merged}))
    return origins


def _rows(text: str, taken: set[int]) -> Rows:
    lines = enumerate(zip(text.split("\n"), essentials(text).split("\n"), strict=True), 1)
    return {number: line for number, (line, core) in lines if core.strip() and number not in taken}


def _pair(
    old: Rows,
    new: Rows,
    keys: Callable[[str], Iterable[Hashable]],
    origins: dict[int, tuple[int, ...]],
    *,
    loosely: bool = False,
) -> None:
    """Lines that share a key pair up in turn, and leave both tables.

    Where their numbers differ, only `loosely` pairs them: accesses were merged or split.
    """
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((old, new) if old and new else ()):
        for number, line in rows.items():
            for key in dict.fromkeys(keys(line)):
                groups[key][side].append(number)
    for was, now in groups.values():
        if was and now and (loosely or len(was) == len(now)):
            for turn, number in enumerate(now):
                first = turn * len(was) // len(now)
                olds = was[first : max(first + 1, (turn + 1) * len(was) // len(now))]
                origins[number] = tuple(sorted({*origins.get(number, ()), *olds}))
            for rows, numbers in ((old, was), (new, now)):
                for number in numbers:
                    rows.pop(number, None)


def _marks(line: str) -> list[Hashable]:
    """What both kinds of IR say of an instruction: the pointers that it goes through."""
    if " :: " in line:
        return _OPERAND.findall(line.partition(" :: ")[2])
    if marks := [mark for mark in _LANDMARKS if mark.search(line)]:
        return [marks[0]]
    opcode = found[1] if (found := _INSTRUCTION.match(line)) else ""
    pointers = _POINTER.findall(line)
    if opcode in ("load", "store"):
        return [(opcode, pointer) for pointer in pointers[-1:]]
    touches = opcode in ("atomicrmw", "cmpxchg", "call")
    return [(kind, pointer) for pointer in pointers for kind in ("load", "store") if touches]
