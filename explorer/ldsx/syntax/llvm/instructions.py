"""LLVM IR's instructions and constants, respelled as LLVM-dialect ops."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ldsx.syntax.brackets import STRING, group_end, groups, split
from ldsx.syntax.llvm.types import NAME, identifier, take_type

_BINARY = r"add|sub|mul|[usf]div|[usf]rem|shl|[la]shr|and|or|xor|fadd|fsub|fmul"
_CAST = r"trunc|[zs]ext|fptrunc|fpext|fpto[us]i|[us]itofp|ptrto(?:int|addr)|inttoptr|bitcast"
_IS_BINARY = re.compile(_BINARY).fullmatch
_IS_CAST = re.compile(rf"{_CAST}|addrspacecast").fullmatch
_INSTRUCTION = re.compile(rf"(?:%({NAME})\s*=\s*)?(?:(?:must|no)?tail )?([a-z_]+)\b(.*)", re.DOTALL)
_FIRST_TYPE = re.compile(r"(?<![\w%])(?:[\[<{%]|(?:i\d+|half|bfloat|float|double|ptr|void)\b)")
_ANNOTATION = re.compile(
    r"\b(?:range|captures|nofpclass|dereferenceable\w*|byval|byref|sret|elementtype|initializes"
    r"|inrange|syncscope)\((?:[^()]|\([^()]*\))*\)|,\s*![\w.]+ !(?:\d+|\{[^}]*\})"
)
_OPERAND = re.compile(
    rf"%{NAME}|@{NAME}|[\[<{{]|\bsplat \(|\b(?:getelementptr|addrspacecast|{_CAST}|{_BINARY})\b"
    r"|\b(?:true|false|null|zeroinitializer|undef|poison)\b|(?<!align )(?<!\w)[-+]?\d[\w.+-]*"
)
_CALLEE = re.compile(rf"(?:(@{NAME})|%{NAME}|asm [^\"]*({STRING}),\s*{STRING})(?=\()")
_TARGET = re.compile(rf"label %({NAME})")


@dataclass(frozen=True, slots=True)
class Phi:
    name: str
    type: str
    incoming: dict[str, str]


class Translator:
    """Translates one function. Constants become ops, and phis become block arguments."""

    def __init__(self, blocks: list[tuple[str, list[str]]]) -> None:
        self._ops: list[str] = []
        self._count = 0
        labels = {label for label, _ in blocks}
        self.phis: dict[str, list[Phi]] = {
            label: [phi for line in lines if (phi := _phi(line, labels))] for label, lines in blocks
        }

    def translate(self, text: str, block: str) -> list[str]:
        found = _INSTRUCTION.match(
            _ANNOTATION.sub("", text) if "(" in text or "!" in text else text
        )
        if not found:
            raise ValueError("expected an instruction")
        self._ops = []
        result, opcode, rest = found.groups()
        if opcode != "phi":
            twin = self._branch(opcode, rest, block) or self._instruction(opcode, rest)
            self._ops.append(f"%{identifier(result)} = {twin}" if result else twin)
        return self._ops

    def _define(self, twin: str) -> str:
        self._count += 1
        self._ops.append(f"%$.{self._count} = {twin}")
        return f"%$.{self._count}"

    def _value(self, type: str, text: str) -> str:
        """The name of an operand, which may follow parameter attributes."""
        found = _OPERAND.search(text)
        word = found[0] if found else "undef"
        rest = text[found.end() :] if found else ""
        if word[0] == "%":
            return f"%{identifier(word[1:])}"
        if word[0] == "@":
            return self._define(f"llvm.mlir.addressof {word} : {type}")
        if word in ("null", "zeroinitializer"):
            return self._define(f"llvm.mlir.zero : {type}")
        if word == "splat (":
            element = self._typed(rest.rpartition(")")[0])[1]
            return self._define(f"vector.broadcast {element} : {type}")
        if word == "<" and type.startswith("vector"):
            elements = ", ".join(self._typed(item)[1] for item in split(rest.rpartition(">")[0]))
            return self._define(f"vector.from_elements {elements} : {type}")
        if word in ("undef", "poison", "[", "<", "{"):
            return self._define(f"llvm.mlir.undef : {type}")
        if inside := word[0].isalpha() and groups(rest, "("):
            return self._define(self._instruction(word, inside[0]))
        return self._define(f"llvm.mlir.constant({word}) : {type}")

    def _typed(self, text: str) -> tuple[str, str]:
        type, rest = take_type(text)
        return type, self._value(type, rest)

    def _branch(self, opcode: str, rest: str, block: str) -> str | None:
        if opcode not in ("br", "switch"):
            return None
        targets = [self._jump(identifier(label), block) for label in _TARGET.findall(rest)]
        if opcode == "br" and len(targets) == 1:
            return f"llvm.br {targets[0]}"
        type, flag = self._typed(split(rest)[0])
        if opcode == "br":
            return f"llvm.cond_br {flag}, {targets[0]}, {targets[1]}"
        values = re.findall(r"i\d+ (-?\d+), label", rest.partition("[")[2])
        cases = ", ".join(f"{v}: {target}" for v, target in zip(values, targets[1:], strict=False))
        return f"llvm.switch {flag} : {type}, {targets[0]} [{cases}]"

    def _jump(self, target: str, block: str) -> str:
        passed = [
            self._value(phi.type, phi.incoming.get(block) or phi.incoming.get("", "undef"))
            for phi in self.phis.get(target, [])
        ]
        return f"^{target}({', '.join(passed)})"

    def _instruction(self, opcode: str, rest: str) -> str:
        first = _FIRST_TYPE.search(rest)
        if not first or opcode == "fence":
            name = {"ret": "return"}.get(opcode, opcode)
            return f"llvm.{name} {' '.join(re.findall('[a-z_]+', rest))}"
        flags, rest = rest[: first.start()].split(), rest[first.start() :]
        if opcode == "call":
            return self._call(rest)
        if _IS_CAST(opcode):
            source, target = split(rest, " to ")
            type, value = self._typed(source)
            return f"llvm.{opcode} {value} : {type} to {take_type(target)[0]}"
        items = split(rest)
        aligned = [item[6:] for item in items if item.startswith("align ")]
        alignment = f"{{alignment = {aligned[0]}}} " if aligned else ""
        volatile = "volatile " * ("volatile" in flags)
        type, after = take_type(items[0])
        if opcode == "alloca":
            return f"llvm.alloca {{elem_type = {type}}} : !llvm.ptr<5>"
        if opcode == "load":
            pointer_type, pointer = self._typed(items[1])
            atomic = _ordering(flags, rest)
            return f"llvm.load {volatile}{pointer} {atomic}{alignment}: {pointer_type} -> {type}"
        if opcode == "getelementptr":
            pointer_type, pointer = self._typed(items[1])
            indices = ", ".join(self._typed(item)[1] for item in items[2:])
            return f"llvm.getelementptr {pointer}[{indices}] : {pointer_type}, {type}"
        if opcode == "ret":
            return "llvm.return" if type == "void" else f"llvm.return {self._value(type, after)}"
        values, types = [self._value(type, after)], [type]
        if _IS_BINARY(opcode) or opcode in ("icmp", "fcmp"):
            predicate = f'"{flags[-1]}" ' if opcode.endswith("cmp") else ""
            right = self._value(type, items[1])
            return f"llvm.{opcode} {predicate}{values[0]}, {right} : {type}"
        positions = [item for item in items[1:] if item.isdecimal()]
        for item in items[1:]:
            if _FIRST_TYPE.match(item):
                type, value = self._typed(item)
                values.append(value)
                types.append(type)
        if opcode in ("insertvalue", "insertelement"):  # the dialect puts the new element first
            values[:2] = values[1], values[0]
        position = f"[{', '.join(positions)}]" if positions else ""
        alignment = _ordering(flags, rest) + alignment
        listed = ", ".join(values)
        return f"llvm.{opcode} {volatile}{listed}{position} {alignment}: {', '.join(types)}"

    def _call(self, text: str) -> str:
        result, rest = take_type(text)
        callee = _CALLEE.search(rest)
        if not callee:
            return "llvm.call"
        inside = rest[callee.end() + 1 : group_end(rest, callee.end()) - 1]
        arguments = [self._typed(item) for item in split(inside) if not item.startswith("metadata")]
        values = ", ".join(value for _, value in arguments)
        returned = "()" if result == "void" else result
        signature = f"({', '.join(type for type, _ in arguments)}) -> {returned}"
        if callee[2]:
            return f"llvm.inline_asm {callee[2]} {values} : {signature}"
        return f"llvm.call {callee[1] or ''}({values}) : {signature}"


def _ordering(flags: list[str], operands: str) -> str:
    found = re.search(
        r"(?<![%@\w])(?:unordered|monotonic|acquire|release|acq_rel|seq_cst)\b", operands
    )
    return f"{'atomic ' * ('atomic' in flags)}{found[0]} " if found else ""


def _phi(line: str, labels: set[str]) -> Phi | None:
    found = _INSTRUCTION.match(line) if " phi " in line else None
    first = found and found[1] and found[2] == "phi" and _FIRST_TYPE.search(found[3])
    if not found or not first:
        return None
    try:
        type, rest = take_type(found[3][first.start() :])
        pairs = [split(pair) for pair in groups(rest, "[")]
        sources = [(identifier(label[1:]), value) for value, label in pairs]
    except ValueError:
        return None
    # An unlabelled entry block has a number that no line declares.
    incoming = {label if label in labels else "": value for label, value in sources}
    return Phi(f"%{identifier(found[1])}", type, incoming)
