"""Cutting one LLVM instruction into its parts. What they mean is for `ldsx.ir` to say."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from ldsx.syntax.brackets import STRING, group_end, groups, parentheses, split
from ldsx.syntax.llvm.types import NAME, WORD, take_type

BINARY = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem".split()
CASTS = """
    trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast
    addrspacecast
""".split()
TERMINATORS = """
    ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable
""".split()
_OTHERS = """
    fneg extractelement insertelement shufflevector extractvalue insertvalue alloca load store fence
    cmpxchg atomicrmw getelementptr icmp fcmp phi select freeze call va_arg landingpad catchpad
    cleanuppad uselistorder
""".split()
OPCODES = (*BINARY, *CASTS, *_OTHERS, *TERMINATORS)

_UNTYPED = frozenset(
    "fence unreachable catchswitch catchret cleanupret catchpad cleanuppad".split()
)
_TWO_OF_A_TYPE = frozenset([*BINARY, "icmp", "fcmp"])
_TYPE_FIRST = frozenset(["load", "getelementptr", "alloca"])
_CAST_SET, _KNOWN = frozenset(CASTS), frozenset(OPCODES)
_FEWEST = {
    **dict.fromkeys(("load", "getelementptr", "br", "extractvalue", "freeze", "fneg"), 1),
    **dict.fromkeys(("store", "atomicrmw", "extractelement", "insertvalue", "switch"), 2),
    **dict.fromkeys(("select", "cmpxchg", "insertelement", "shufflevector"), 3),
    **dict.fromkeys(_TWO_OF_A_TYPE, 2),
}

_EXPRESSION = "|".join(
    [*BINARY, *CASTS, "getelementptr", "select", "icmp", "splat", "blockaddress"]
)
_LITERAL = "true|false|null|none|undef|poison|zeroinitializer|f0x[0-9a-fA-F]+"
_FLAG = re.compile(rf"\s*+(?!{WORD}|target\()((?:align|cc) \d+|[a-z_]\w*+(?:{parentheses(3)})?)")
_VALUE = re.compile(
    rf"(?:\s*+(?:align \d+|(?!(?:{_EXPRESSION}|{_LITERAL}|asm)\b|c\")[a-z_]\w*+(?:"
    rf"{parentheses(3)})?|{STRING}(?:={STRING})?))*+\s*+"
    rf"((?:[%@]{NAME}|[-+]?\d[\w.+-]*+|[-+][a-z]++(?:\(\w*\))?|c{STRING}"
    rf"|(?:{_LITERAL})\b)"
    rf"|([\[<{{]|(?:{_EXPRESSION})\b[\w\s]*+(?:(?<=inrange)\([^()]*\)\s*)?\())"
)
_ASSEMBLY = re.compile(rf"\s*asm\b[a-z\s]*({STRING})\s*,\s*({STRING})")
_ATTACHMENT = re.compile(r"!([\w.$-]+)\s+(!.*)", re.DOTALL)
_NESTED = re.compile(r'[\[<{"]|\((?!\d+\))')
_TYPED = re.compile(rf"[\[<{{%]|{WORD}|target\(")
_LOCAL = re.compile(r"(%[\w$.-]++)")
_LONGEST_SHAPE = 1000

Metadata = tuple[tuple[str, str], ...]


class Operand(NamedTuple):
    type: str
    value: str
    """`%name`, `@name`, a literal, an aggregate or a constant expression."""


class Instruction(NamedTuple):
    opcode: str
    flags: tuple[str, ...]
    """Each word that is neither a type nor a value: `volatile`, `align 4`, `syncscope("agent")`."""
    type: str
    """The type that stands alone: what is loaded, returned, cast to, allocated or stepped over."""
    operands: tuple[Operand, ...]
    """Labels have the type `label`; a phi has a value and a label for each predecessor."""
    indices: tuple[int, ...] = ()
    metadata: Metadata = ()
    callee: str = ""
    """A value, or `asm` with its two strings."""


def read_instruction(opcode: str, text: str) -> Instruction:
    """`text` follows the opcode. Raises ValueError, with the cause.

    Most instructions differ from an earlier one only in their values' names and their place.
    """
    rest, has_place, place = text.rpartition(", !dbg !")
    has_place = has_place if place.isdecimal() else ""
    parts = _LOCAL.split(rest if has_place else text)
    if len(text) > _LONGEST_SHAPE or not (template := _template(opcode, *parts[::2])):
        return _read(opcode, text)
    (_, flags, type, operands, indices, metadata, callee), holes = template
    if holes:
        filled = list(operands)
        for hole, name in zip(holes, parts[1::2], strict=True):
            filled[hole] = Operand(filled[hole][0], name)
        operands = tuple(filled)
    if has_place:
        metadata = _placed(place, metadata)
    return Instruction(opcode, flags, type, operands, indices, metadata, callee)


@lru_cache(maxsize=1 << 12)
def _template(opcode: str, *between: str) -> tuple[Instruction, list[int]] | None:
    """With numbers for the names that go between these texts, and the operands that they are.
    None if one is something else, such as a type."""
    names = [f"%{number}" for number in range(len(between) - 1)]
    try:
        found = _read(opcode, "".join(chain(*zip(between, [*names, ""], strict=True))))
    except ValueError:
        return None
    holes = [at for at, each in enumerate(found.operands) if each.value[0] == "%"]
    return (found, holes) if [found.operands[at].value for at in holes] == names else None


@lru_cache(maxsize=1 << 10)
def _placed(node: str, metadata: Metadata) -> Metadata:
    return ("dbg", f"!{node}"), *metadata


def _read(opcode: str, text: str) -> Instruction:
    flags: list[str] = []
    items = split(text) if _NESTED.search(text) else [each.strip() for each in text.split(",")]
    metadata: list[tuple[str, str]] = []
    while items and items[-1].startswith("!") and (attached := _ATTACHMENT.match(items[-1])):
        metadata.append((attached[1], attached[2]))
        items.pop()
    first = _take_flags(items[0], flags) if items else ""
    if opcode in _UNTYPED or opcode not in _KNOWN or opcode == "landingpad":
        return Instruction(opcode, tuple(flags), "", (), (), tuple(metadata))
    if opcode in ("call", "invoke", "callbr"):
        return _call(opcode, flags, ", ".join([first, *items[1:]]), tuple(metadata))
    type, operands, indices, rest = "", list[Operand](), list[int](), [first, *items[1:]]
    if opcode == "phi":
        type, pairs = take_type(", ".join(rest))
        for value, label in (_pair(each) for each in groups(pairs, "[")):
            operands += Operand(type, take_value(value)[0]), Operand("label", label)
        rest = []
    elif opcode in _TYPE_FIRST or first == "void":
        type = take_type(rest.pop(0))[0]
    elif opcode in _TWO_OF_A_TYPE and len(rest) > 1:
        rest[1] = f"{take_type(first)[0]} {rest[1]}"
    for item in rest:
        if item.isdecimal():
            indices.append(int(item[:30]))
            continue
        if _TYPED.match(item):
            operand, item = take_operand(item)
            operands.append(operand)
        if opcode in _CAST_SET and item.startswith("to"):
            type, item = take_type(item[2:])
        elif opcode == "switch" and item.startswith("["):
            cases = item[1:-1].replace(",", " ").strip()
            while cases:
                operand, cases = take_operand(cases)
                operands.append(operand)
            item = ""
        if item and (left := _take_flags(item, flags)):
            flags.append(left)
    if len(operands) < _FEWEST.get(opcode, 0) or (opcode in _CAST_SET and not (type and operands)):
        raise ValueError("an operand is missing")
    return Instruction(opcode, tuple(flags), type, tuple(operands), tuple(indices), tuple(metadata))


def read_expression(text: str) -> Instruction:
    """A constant expression, as the instruction that it would be."""
    inside = groups(text, "(")[-1]
    opcode, *flags = re.sub(r"\(.*", "", text, flags=re.DOTALL).replace("inrange", "").split()
    if opcode in _TWO_OF_A_TYPE or opcode == "splat":  # here each operand has its type
        operands = tuple(take_operand(item)[0] for item in split(inside))
        return Instruction(opcode, tuple(flags), "", operands)
    return read_instruction(opcode, " ".join([*flags, inside]))


def take_operand(text: str) -> tuple[Operand, str]:
    type, rest = take_type(text)
    value, rest = take_value(rest)
    return Operand(type, value), rest


def take_value(text: str) -> tuple[str, str]:
    """The value that follows any parameter attributes, and the rest."""
    found = _VALUE.match(text)
    if not found:
        raise ValueError("expected a value")
    end = group_end(text, found.end() - 1) if found[2] else found.end()
    return text[found.start(1) : end], text[end:].strip()


def _take_flags(text: str, flags: list[str]) -> str:
    at = 0
    while flag := _FLAG.match(text, at):
        flags.append(flag[1])
        at = flag.end()
    return text[at:].strip()


def _pair(text: str) -> tuple[str, str]:
    parts = split(text)
    if len(parts) != 2:
        raise ValueError("expected '[value, label]'")
    return parts[0], parts[1]


def _call(opcode: str, flags: list[str], text: str, metadata: Metadata) -> Instruction:
    type, rest = take_type(text)
    if rest.startswith("("):  # a variadic callee's own type
        rest = rest[group_end(rest, 0) :].lstrip("* ")
    if assembly := _ASSEMBLY.match(rest):
        callee, rest = f"asm {assembly[1]} {assembly[2]}", rest[assembly.end() :].lstrip()
    else:
        callee, rest = take_value(rest)
    if not rest.startswith("("):
        raise ValueError("expected the call's arguments")
    end = group_end(rest, 0)
    passed = (item for item in split(rest[1 : end - 1]) if not item.startswith(("metadata", "...")))
    operands = tuple(take_operand(item)[0] for item in passed)
    flags += (f"[{tag}]" for tag in re.findall(rf"({STRING})\s*\(", rest[end:]))  # operand bundles
    return Instruction(opcode, tuple(flags), type, operands, (), metadata, callee)
