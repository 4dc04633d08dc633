"""Assembly with macros, expanded by LLVM's assembler, with each instruction's own line kept."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.base.origins import Origin
from ldsx.base.settings import setting
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.comments import SourceComments
from ldsx.producers.kinds import MACRO
from ldsx.syntax.amdgcn.metadata import chip_of_target
from ldsx.syntax.languages import machine_language
from ldsx.toolchain.binaries.assembler import TARGET, assembler_flags
from ldsx.toolchain.binaries.programs import complaint, llvm_programs, not_installed, run_tool
from ldsx.toolchain.compilers import deadline_for
from ldsx.toolchain.workers import Exit

_LIKELY_CHIPS = ("gfx942", "gfx950", "gfx90a", "gfx1100", "gfx1201", "gfx1030", "gfx1250", "gfx908")
_PREPROCESSED = re.compile(r"(?m)^[ \t]*+#[ \t]*+(?:include[ \t]*+[<\"]|define \w|ifn?def \w)")
_COMMENTS = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(?://|;).*|/\*(?s:.*?)(?:\*/|\Z)')
_CLOSED = re.compile(r"\.(?:amdhsa_kernel|amd_kernel_code_t|amd\w+_metadata)\b")
"""A block that takes only its own lines, up to a directive that starts with `.end_`."""
_RETIRED = re.compile(r"(?<=--)gfx94[01]\b")
_INSTRUCTION = re.compile(r"(?m)^[ \t]*+(?:s|v|ds)_\w+")
_SECTION_OR_NUMBER = re.compile(
    r"(?m)^[ \t]*+(?:(\.(?:text|section|rodata|data)\b.*)|\.(?:long|inst)[ \t]+(?:0x|\d))"
)
_COMPILE_UNIT = """
.section .debug_abbrev
.byte 1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0, 0
.section .debug_info
.long 24
.short 4
.long 0
.byte 8, 1
.long 0
.quad .text
.long 0x7fffffff
"""
"""DWARF 4 with only `stmt_list`, `low_pc` and `high_pc`: with no unit, objdump finds no lines."""
_MARK = re.compile(r'\s*\.ident\s+"ldsx (\d+)( in a macro)?"')
_PLACE = re.compile(r"(?m)^(?:<stdin>|-):(\d+):\d+: error: ")


class Expansion(Build):
    def __init__(self, request: Request, output: str, comments: SourceComments) -> None:
        super().__init__(request.name)
        self.source, self._comments = request.path, comments
        self._source_lines = request.text.split("\n")
        self._lines: list[tuple[int, int]] = []
        """For each line of the text: the line that it came from, and that of the outermost call."""
        self.has_own_places = bool(re.search(r"(?m)^\s*\.loc\s", output))
        self.carried = len(comments.to_carry)
        self.text = "\n".join(self._unmarked(output))

    def _unmarked(self, output: str) -> Iterator[str]:
        """Marks become `.loc`, so that the copies of one line make one finding."""
        for comment in self._comments.to_carry:
            self._lines.append((comment.line, comment.line))
            yield comment.text
        own = call = 1
        if not self.has_own_places:
            self._lines.append((own, call))
            yield '.file 1 "source"'
        for line in output.split("\n"):
            if mark := _MARK.match(line):
                own = int(mark[1])
                call = call if mark[2] else own
                line = "" if self.has_own_places else f".loc 1 {call} 0"
            self._lines.append((own, call))
            yield line

    @cached_property
    def ignored(self) -> Mapping[int, set[str]]:
        return self._comments.ignored

    def locate(self, spot: Spot) -> Spot:
        own, call = self._lines[min(spot.line, len(self._lines)) - 1]
        if spot.line <= self.carried:
            return spot._replace(line=call)
        origin = spot.origin if self.has_own_places else None
        if own != call and not self.has_own_places:
            origin = Origin(self.file, own, self.columns(own)[0])
        return Spot(call, *self.columns(call), origin)

    def columns(self, line: int) -> tuple[int, int]:
        code = re.split("//|;", self._source_lines[line - 1])[0].rstrip()
        return len(code) - len(code.lstrip()) + 1, len(code) + 1


class Decoded(Build):
    """Code that is written as numbers, assembled and then disassembled."""

    def __init__(self, expansion: Expansion, listing: str) -> None:
        carried = expansion.text.split("\n", expansion.carried)[:-1]
        super().__init__(expansion.file, "\n".join([*carried, listing]))
        self._expansion, self.ignored = expansion, expansion.ignored
        self.notes, self.target_assumed = expansion.notes, expansion.target_assumed

    def locate(self, spot: Spot) -> Spot | None:
        if spot.line <= self._expansion.carried:
            return self._expansion.locate(spot)
        if not spot.origin:
            return None
        return Spot(spot.origin.line, *self._expansion.columns(spot.origin.line))


class Unexpanded(Build):
    """What a macro stands for is then not followed."""

    def __init__(self, request: Request, why: str) -> None:
        super().__init__(request.name, request.text)
        self.reasons = (f"its macros and encoded instructions are not read: {why}",)


def produce(request: Request) -> list[Build]:
    if not (re.search(MACRO, request.text) or _has_encoded_code(request.text)):
        return []
    try:
        return [_assembled(request)]
    except LdsxError as error:
        if not machine_language(request.text) or not _INSTRUCTION.search(request.text):
            raise LdsxError(f"{request.name}: only an assembler can read it, and {error}") from None
        return [Unexpanded(request, str(error))]


def _assembled(request: Request) -> Build:
    if not (assemblers := llvm_programs("llvm-mc")):
        raise LdsxError(not_installed("llvm-mc"))
    text = _RETIRED.sub("gfx942", request.text)
    comments, stated = SourceComments(text, "//|;"), TARGET.search(text)
    chip = (stated and chip_of_target(stated[1])) or request.options.target or comments.target
    folder = (request.path.parent if request.path else Path()).absolute()
    marked = list(_marked(text))
    source = "".join(f"{line}\n" for _, line in marked).encode(errors="replace")
    source = _preprocessed(source, folder) if _PREPROCESSED.search(text) else source
    failures = []
    for program, each in product(assemblers, [chip] if chip else _LIKELY_CHIPS):
        command = [program, *assembler_flags(text, each), f"-I{folder}", "-"]
        done = run_tool(command, source, deadline_for(len(source)))
        if not done.status:
            build = _expansion(request, done, comments, each, is_assumed=not chip)
            return (
                _decoded(build, command)
                if _has_encoded_code(build.text) and not build.has_own_places
                else build
            )
        failures.append(done)
    nearest = min(failures, key=lambda done: done.stderr.count("error:"))
    place = None if _PREPROCESSED.search(text) else _PLACE.search(nearest.stderr)
    line = f"line {marked[min(int(place[1]), len(marked)) - 1][0]}" if place else "it"
    raise LdsxError(f"the assembler rejects {line}: {complaint(nearest)}")


def _expansion(
    request: Request, done: Exit, comments: SourceComments, chip: str, is_assumed: bool
) -> Expansion:
    output = done.output.decode(errors="replace")
    if not TARGET.search(output):
        output = f'.amdgcn_target "amdgcn-amd-amdhsa--{chip}"\n{output}'
    build = Expansion(request, output, comments)
    build.target_assumed = is_assumed
    if is_assumed:
        build.notes += (f"the chip is {chip} where a kernel gives none ({setting('target')})",)
    if retired := _RETIRED.search(request.text):
        build.notes += (f"{retired[0]}, which LLVM has dropped, is read as gfx942",)
    return build


def _has_encoded_code(text: str) -> bool:
    """Numbers in a section of code. Elsewhere they are a table."""
    in_code = True
    for found in _SECTION_OR_NUMBER.finditer(text):
        if found[1]:
            in_code = ".text" in found[1]
        elif in_code:
            return True
    return False


def _decoded(expansion: Expansion, assembler: list[str]) -> Build:
    from ldsx.toolchain.binaries.disassembly import disassemble

    source = (expansion.text + _COMPILE_UNIT).encode(errors="replace")
    done = run_tool([*assembler, "-filetype=obj", "-o", "-"], source, deadline_for(len(source)))
    if done.status:
        raise LdsxError(f"the assembler rejects it: {complaint(done)}")
    return Decoded(expansion, disassemble(done.output, None, None))


def _marked(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number, after a directive that makes no code and is printed as it is."""
    code = _COMMENTS.sub(lambda found: re.sub(r"[^\n]", "\0", found[0]), text)
    depth, is_closed, continues = 0, False, False
    for number, (line, bare) in enumerate(zip(text.split("\n"), code.split("\n"), strict=True), 1):
        bare = bare.strip()
        if bare[:1] not in ("", "\0", "#") and not (is_closed or continues):
            if not re.match(r"\.(?:end|else|if|set|equ|macro)", bare):
                yield number, f'.ident "ldsx {number}{" in a macro" * bool(depth)}"'
        yield number, line
        depth += bare.startswith(".macro") - bare.startswith(".endm")
        is_closed = bool(_CLOSED.match(bare)) or (is_closed and not bare.startswith(".end_"))
        continues = bare.endswith("\\")


def _preprocessed(source: bytes, folder: Path) -> bytes:
    if not (compilers := llvm_programs("clang")):
        raise LdsxError(not_installed("clang"))
    flags = "--target=amdgcn-amd-amdhsa", "-nogpulib", "-E", "-P", "-x", "assembler-with-cpp"
    done = run_tool([compilers[0], *flags, f"-I{folder}", "-"], source, deadline_for(len(source)))
    if done.status:
        raise LdsxError(f"the preprocessor rejects it: {complaint(done)}")
    return done.output
