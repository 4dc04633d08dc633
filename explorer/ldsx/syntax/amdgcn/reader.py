"""Cutting assembly into labels, directives and instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ldsx.syntax.amdgcn.expressions import NAME, evaluate, substituted
from ldsx.syntax.amdgcn.functions import Listing, functions_of
from ldsx.syntax.amdgcn.instructions import Instruction, in_high_registers, read_instruction
from ldsx.syntax.amdgcn.metadata import Descriptor, chip_of_target, kernels_in, read_yaml
from ldsx.syntax.amdgcn.ops import SOURCE_LINE, InstructionOp, Location
from ldsx.syntax.brackets import STRING
from ldsx.syntax.escapes import unescape_assembly
from ldsx.syntax.ops import Op, Piece, Span
from ldsx.syntax.statements import Flaw, Statements

_COMMENTS = re.compile(rf"(?:;|//).*|{STRING}|(/\*(?s:.*?)(?:\*/|\Z))")
_LABEL = re.compile(rf'(?:({NAME}|\d+)|"([^"]+)"|(?:[0-9a-f]{{8,16}} )?<(.+)>):(?!:)\s*')
_ASSIGNMENT = re.compile(rf"(?:\.(?:set|equ|equiv)\s+({NAME})\s*,|({NAME})\s*=(?!=))(.*)")
_ADDRESS = re.compile(r" ?([0-9A-Fa-f]{8,16}):(?: [0-9A-Fa-f]{4}([0-9A-Fa-f]{4}))?")
_DUMP_HEADING = re.compile(r"Disassembly of section |.*:\s+file format |\.\.\.$")
_FILE = re.compile(rf"\.file\s+(\d{{1,9}})\s+({STRING})(?:\s+({STRING}))?")
_TRITON = re.compile(r'\.asciz\s+"triton"')
# Given no -mcpu, llc names one of these, yet compiles each function for its own "target-cpu".
_DEFAULT_CHIPS = ("gfx600", "gfx700")
_NEWER_THAN_DEFAULTS = re.compile(
    r"\s(?:global_|scratch_|ds_load_|v_add_[cn][co]_|\.amdhsa_(?:accum_offset|wavefront_size32))"
)
_MODE = re.compile(r"HW_REG_(?:WAVE_)?MODE\b|1\b")
_DATA_SECTION = re.compile(r'\s"?\.(?:debug|note|AMDGPU|comment)')
_CODE_AGAIN = re.compile(r"\n[ \t]*+\.(?:text|section|rodata|amd)")
_ENDS = {
    ".amdgpu_metadata": ".end_amdgpu_metadata",
    ".amd_amdgpu_hsa_metadata": ".end_amd_amdgpu_hsa_metadata",
    ".amdgpu_pal_metadata": ".end_amdgpu_pal_metadata",
    ".macro": ".endm",
}
_EXPANDED = re.compile(r"\.(?:rept|irpc?|if\w*|else\w*|include|incbin)$")
_DATA = frozenset(
    (".long", ".int", ".word", ".4byte", ".quad", ".8byte", ".short", ".byte", ".inst")
)


def read_assembly(piece: Piece) -> Statements:
    reader = _Reader(piece)
    reader.read()
    if reader.listing.chip in _DEFAULT_CHIPS and _NEWER_THAN_DEFAULTS.search(piece.text):
        reader.listing.chip = None
    functions: list[Op] = [*functions_of(reader.listing, piece)]
    is_triton = bool(_TRITON.search(piece.text)) if '"triton"' in piece.text else False
    for descriptor in reader.listing.descriptors.values():
        descriptor.is_triton = is_triton
    return Statements([functions] if functions else [], [], reader.listing.flaws)


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0]


class _Reader:
    def __init__(self, piece: Piece) -> None:
        self.piece, self.listing = piece, Listing()
        text = piece.text.replace("\ufeff", " ", 1)
        self.text = _COMMENTS.sub(_blanked, text) if "/*" in text else text
        self.symbols: dict[str, int] = {}
        self.files: dict[int, str] = {}
        self.source: Location | None = None
        self.descriptor: Descriptor | None = None
        """The one whose directives are being read."""
        self.in_code = True
        self.skip_to = 0
        self.msbs = 0
        self.unresolved: list[InstructionOp] = []

    def read(self) -> None:
        for start, code, comment in self._statements():
            if code[0] == "." or "=" in code or self.descriptor:
                if self._directive(start, code):
                    continue
            self._instruction(start, code, comment)
        for op in self.unresolved:  # a symbol may be set after its use
            op.instruction = read_instruction(substituted(op.text, self.symbols))

    def _statements(self) -> Iterator[tuple[int, str, str]]:
        """Each with its offset, and what follows its `//`. Labels and places are taken here."""
        end, labels, ops = 0, self.listing.labels, self.listing.ops
        for line in self.text.split("\n"):
            start, end = end, end + len(line) + 1
            if start < self.skip_to:
                continue
            code, comment = line.partition(";")[0], ""
            if "/" in code and '"' not in code:
                code, _, comment = code.partition("//")
            if not (code := code.strip()) or code[0] == "#":
                if line[:2] == "; " and line[-1] != ":" and SOURCE_LINE.match(line):
                    self.source = Location(line, self.files)
                continue
            if code[:4] == ".loc" and code[4:5].isspace():
                self.source = Location(line, self.files)
                continue
            start += line.find(code)
            while ":" in code and (label := _LABEL.match(code)):
                if self.in_code:
                    span = Span(self.piece, start, start + len(label[0].rstrip()))
                    labels.append((len(ops), label[label.lastindex or 0], span))
                start, code = start + label.end(), code[label.end() :]
            if code:
                yield start, code, comment

    def _instruction(self, start: int, code: str, comment: str) -> None:
        instruction, ops = read_instruction(code), self.listing.ops
        if not instruction.form.is_known and (_DUMP_HEADING.match(code) or not self.in_code):
            self.in_code = ".text" in code if code.startswith("Disassembly") else self.in_code
            return
        name = code.split(None, 1)[0]
        op = InstructionOp(name, (), code, len(name), self.piece, start, start + len(code))
        if instruction.is_symbolic and instruction.flow == "next":
            if self.symbols:
                instruction = read_instruction(substituted(code, self.symbols))
            if instruction.is_symbolic and instruction.name != "s_delay_alu" and not self.msbs:
                self.unresolved += [op] if self._may_be_set_later(instruction) else []
        if self.msbs:
            instruction = in_high_registers(instruction, self.msbs)
        if name[:5] == "s_set":
            self._follow_msbs(instruction)
        address = _ADDRESS.match(comment) if comment else None
        if (
            address
            and instruction.is_symbolic
            and instruction.flow in ("branch", "jump")
            and address[2]
        ):
            # A disassembly may name a label that it never prints. The encoding has the distance.
            instruction = read_instruction(f"{name} 0x{address[2]}")
        op.instruction, op.source, op.target, op.landing = instruction, self.source, None, None
        op.address = int(address[1], 16) if address else None
        ops.append(op)

    @staticmethod
    def _may_be_set_later(instruction: Instruction) -> bool:
        offsets = (instruction.modifiers.get(key) for key in ("offset", "offset0", "offset1"))
        return str in map(type, (*instruction.operands, *offsets))

    def _follow_msbs(self, instruction: Instruction) -> None:
        value = instruction.operands[-1] if instruction.operands else None
        if not isinstance(value, int):
            return
        if instruction.name == "s_set_vgpr_msb":
            self.msbs = value & 255
        elif instruction.name == "s_setreg_imm32_b32" and "gfx125" in (self.listing.chip or ""):
            # Any write of MODE sets them, and there the destination's come first.
            if _MODE.match(str(instruction.modifiers.get("hwreg"))):
                self.msbs = value >> 14 & 63 | (value >> 12 & 3) << 6

    def _directive(self, start: int, code: str) -> bool:
        """False if it stands for code that only the assembler can make."""
        word, *more = code.split(None, 1)
        rest, listing = "".join(more), self.listing
        if self.descriptor:
            self._describe(self.descriptor, Span(self.piece, start, start + len(code)), code)
        elif assigned := _ASSIGNMENT.match(code):
            name, value = assigned[1] or assigned[2], self._value(assigned[3])
            if isinstance(value, int):
                self.symbols[name] = value
            else:
                self.symbols.pop(name, None)
        elif word in _DATA:
            return not self.in_code
        elif word in (".text", ".section", ".rodata", ".data", ".bss"):
            self.in_code = ".text" in code or '"ax' in code or "#execinstr" in code
            if _DATA_SECTION.search(code):
                following = _CODE_AGAIN.search(self.text, start)
                self.skip_to = following.start() if following else len(self.text)
        elif word in _ENDS:
            self._block(word, Span(self.piece, start, start + len(code)))
        elif word == ".amdhsa_kernel":
            self.descriptor = listing.descriptor_of(rest.strip('"'))
        elif word == ".amd_kernel_code_t" and listing.labels:
            self.descriptor = listing.descriptor_of(listing.labels[-1][1])
        elif word == ".amdgcn_target":
            listing.chip = chip_of_target(rest)
        elif word == ".type" and "function" in rest.rpartition(",")[2]:
            listing.functions.add(rest.rpartition(",")[0].strip().strip('"'))
        elif file := _FILE.match(code):
            names = (unescape_assembly(each[1:-1]) for each in file.groups()[1:] if each)
            parts = [each.decode(errors="replace") for each in names]
            is_whole = parts[-1].startswith("/") or parts[0] in ("", ".")
            self.files[int(file[1])] = parts[-1] if is_whole else "/".join(parts)
        else:
            return word[0] == "." and not _EXPANDED.match(word)
        return True

    def _value(self, text: str) -> int | str:
        if text.isdecimal() and text[0] != "0" and len(text) < 20:
            return int(text)
        number = evaluate(substituted(text, self.symbols))
        return text if number is None else number

    def _describe(self, descriptor: Descriptor, span: Span, code: str) -> None:
        key, *value = code.replace("=", " ", code[0] != ".").split(None, 1) or [""]
        key = key.removeprefix(".amdhsa_")
        if key.startswith(".end_amd"):
            self.descriptor = None
        elif value:
            descriptor.directives[key] = 0 if value[0] == "0" else self._value(value[0])
            if key in ("group_segment_fixed_size", "workgroup_group_segment_byte_size"):
                descriptor.size_place = span

    def _block(self, word: str, span: Span) -> None:
        """Skip to the directive that ends it, and read it if it is metadata."""
        end = self.text.find(_ENDS[word], span.end)
        if end < 0:
            self.listing.flaws.append(Flaw(span, f"this '{word}' has no '{_ENDS[word]}'"))
            end = len(self.text)
        self.skip_to = end + 1
        if word == ".amdgpu_metadata":
            metadata: dict[str, Any] = read_yaml(self.text[span.end : end])
            for name, entry in kernels_in(metadata).items():
                self.listing.descriptor_of(name).metadata = entry
            target = str(metadata.get("amdhsa.target"))
            self.listing.chip = self.listing.chip or chip_of_target(target)
