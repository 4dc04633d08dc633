"""LLVM IR and assembly, as `llvm-as` and `llvm-mc` judge them where they are installed.

The text may come from another release, so most complaints are notes, which cost it its proofs.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.syntax.tree import Chunk, Tree
from ldsx.toolchain.binaries.assembler import TARGET, assembler_flags
from ldsx.toolchain.binaries.programs import llvm_programs
from ldsx.toolchain.compilers import deadline_for, program_name
from ldsx.toolchain.workers import run_program

_INTRODUCED = {
    15: r"\bptr\b",
    16: r"\bmemory\(|\buinc_wrap\b",
    17: r"\bnofpclass\(|\bamdhsa_user_sgpr_kernarg_preload",
    18: r"\b(?:disjoint|nneg|dead_on_unwind|writable|splat)\b|\.amdhsa_code_object_version",
    19: r"#dbg_|\brange\(|\binitializes\(|\btrunc n[su]w|getelementptr (?:inbounds )?nus?w",
    20: r"\b(?:samesign|usub_cond|usub_sat)\b|\.num_vgpr\b",
    21: r"\bcaptures\(|\berrnomem:|\bdead_on_return\b|\.amdhsa_inst_pref_size|\batomGroup:",
    22: r"\b(?:nocreateundeforpoison|ptrtoaddr|target_mem\d*)\b|\.num_named_barrier",
    23: r'\bdenormal_fpenv\(|\bf0x[0-9A-F]|"amdgpu\d|\.prefalign|\.amdgpu_info|amdhsa-unknown-',
}
"""Spellings, by the release that first read them."""
_LINE_OF_IR = re.compile(
    r"(?m)^[ \t]*+(?:[;@%!}]|\$\S+ =|source_filename|target |de(?:fine|clare)\b|\w+ #\d).*"
)
_MADE_BY = re.compile(r"(?:clang|LLVM) version (\d+)")
_PLACED = re.compile(r"(?m)^(?:\S+ )?<stdin>:(\d+):(\d+): error: (.*)")
_UNSOUND = re.compile(r"does not verify as correct!\n(.*)(?:\n +(.*))?")
_ALWAYS_WRONG = re.compile(
    r"defined with type|multiple definition of|redefinition of|does not dominate"
    r"|PHINode should have|PHI node|Only PHI nodes"
)
# Intrinsics change in every release, and compilers' own output has such ranges.
_NO_SIGN = re.compile(r"Range types must match|not a recognized processor|Intrinsic has incorrect")
_HALF_REGISTERS = re.compile(r"\s*v_\w*16|.*\bv\d+\.[lh]\b")
"""How these are spelt depends on a feature that the text does not state."""
_NOT_FOR_AN_ASSEMBLER = re.compile(
    r"(?m)>:\s*$|// [0-9A-F]{12}:|^[ \t]*+(?:\.(?:macro|rept|irpc?|if\w*|inc\w+)\b|#)"
)
"""A disassembly, or what `producers.macros` gives to the assembler itself."""


class _Complaint(NamedTuple):
    line: int
    column: int
    message: str


def rejections(document: Document, token: CancelToken) -> Iterator[Finding]:
    """At most one for each chunk. There is none where the programs are missing or too old."""
    tree, is_ir = document.tree, document.tree.language == "llvm"
    program = _newest("llvm-as" if is_ir else "llvm-mc")
    if not program or tree.flaws or not document.kernels:
        return
    if not is_ir and _NOT_FOR_AN_ASSEMBLER.search(tree.text):
        return
    for chunk in (each for each in tree.chunks if each.ops):
        text = _own_text(tree, chunk)
        try:
            flags = ["-disable-output"] if is_ir else _flags_for(document, text)
        except LdsxError:  # an unknown chip, which the report names
            return
        text = text if is_ir else TARGET.sub("", text)  # each release spells it otherwise
        if said := _complaint([program, *flags, "-"], text, document, token):
            yield _finding(document, Path(program).name, said)


@functools.cache
def _newest(name: str) -> str | None:
    """A newer LLVM reads an older one's text. ROCm's may be either, so only then is it asked."""
    programs = llvm_programs(name)
    has_rocm = any("/llvm/bin/" in each for each in programs[:1])
    return max(programs, key=_release) if has_rocm else next(iter(programs), None)


@functools.cache
def _release(program: str) -> int:
    stated = re.search(r"LLVM (\d+)", program_name(program))
    return int(stated[1]) if stated else 0


def _flags_for(document: Document, text: str) -> list[str]:
    return [*assembler_flags(text, document.kernels[0].target.name), "-filetype=obj", "-o=-"]


def _own_text(tree: Tree, chunk: Chunk) -> str:
    """On its own lines, without the shell prompts or log lines before and after it."""
    start, end = chunk.start, chunk.end
    if tree.language == "llvm" and (own := list(_LINE_OF_IR.finditer(tree.text, start, end))):
        start, end = own[0].start(), own[-1].end()
    return "\n" * (tree.position(start)[0] - 1) + tree.text[start:end] + "\n"


def _complaint(
    command: list[str], text: str, document: Document, token: CancelToken
) -> _Complaint | None:
    data = text.encode(errors="replace")
    done = run_program(command, data, deadline_for(len(data)), token)
    if not done.status or _NO_SIGN.search(done.stderr):
        return None
    lines = text.split("\n")
    found = [
        _Complaint(min(int(line), document.tree.line_count), int(column), message)
        for line, column, message in _PLACED.findall(done.stderr)
    ]
    if unsound := _UNSOUND.search(done.stderr):
        quoted = re.sub(r", (?:align|!).*", "", unsound[2] or "\n")
        line = next((n for n, each in enumerate(lines, 1) if quoted in each), None)
        place = line or document.tree.line(document.kernels[0].op)
        found = [_Complaint(place, 1, unsound[1].rstrip("!"))]
    if document.tree.language == "amdgcn":
        found = [each for each in found if not _HALF_REGISTERS.match(lines[each.line - 1])]
    if found and _is_newer(document.text, command[0]):
        # Only gfx9's instructions stay the same from release to release.
        is_settled = any(each.startswith("-mcpu=gfx9") for each in command)
        found = [e for e in found if is_settled and re.match(r"\s*\w+_\w+\s", lines[e.line - 1])]
    return next(iter(found), None)


def _is_newer(text: str, program: str) -> bool:
    release = _release(program)
    later = (spelling for since, spelling in _INTRODUCED.items() if since > release)
    by_name = any(int(each) > release for each in _MADE_BY.findall(text))
    return by_name or any(re.search(spelling, text) for spelling in later)


def _finding(document: Document, program: str, said: _Complaint) -> Finding:
    place = document.name, said.line, said.column
    if _ALWAYS_WRONG.search(said.message) and document.tree.language == "llvm":
        kernel = document.kernel_at(document.tree.line_start(said.line) + said.column - 1)
        return Finding("invalid-ir", "error", kernel.name if kernel else None, *place, said.message)
    message = f'{program} says "{said.message}"; unless the text is for another release, mend that'
    return Finding("not-assembled", "note", None, *place, message)
