"""Which language a text is in, told by its first lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.base.errors import LdsxError
from ldsx.syntax.ops import Language
from ldsx.syntax.pasted import DEFINITION

ASSEMBLY = "AMDGPU assembly"
SNIFFED = 1 << 16
"""How many characters decide."""

_LLVM_IR = re.compile(
    r"\n[ \t]*+(?:de(?:fine|clare)[ \t][^\n@]*+@|target[ \t]+(?:triple|datalayout)[ \t=]"
    r"|@\S{1,999}[ \t]=\s|; ModuleID)"
)
_MACHINE_IR = re.compile(r"\n(?:--- \|\s|# Machine code for function |body: +\|\s|name: +\S+\s+al)")
_AMDGPU_DIRECTIVE = r"(?m)^[ \t]*+\.amd(?:gcn_target|hsa_kernel|_kernel_code_t|gpu_metadata)\b"
_AMDGPU = r"(?m)^[ \t]*+(?:s_endpgm|s_barrier\b|s_waitcnt\s|s_load_\w+\s+s|(?:v|ds)_\w+\s+v[\d\[])"
_PTX = r"(?m)^\.target sm_"
_KERNEL_NAME = r"(?m)^(?:[ \t]*+\.amdhsa_kernel|name:|(?:\.visible )?\.entry) +([\w$.]+)"
_DECLARATION = r'(?m)^[ \t]*+(?:"?(?:builtin\.)?module\b.*\{|\w++\.[\w.]++ [\w" ]*+@[\w"])'


class _Source(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    pattern: str
    to_ir: str


_SOURCES = (
    _Source(
        "Python",
        (".py",),
        r"(?m)^(?:import [\w.]++(?:,| as |\s*?$)|from [\w.]++ import |def \w++\(|@[\w.]+\.jit\b"
        r"|#!.*python)",
        "run it with `ldsx capture`, and then open the file that defines its kernels",
    ),
    _Source(
        "OpenCL",
        (".cl",),
        r"(?m)^[ \t]*+(?:__)?kernel\s++(?:void|__attribute__)\b",
        "compile it with clang -target amdgcn-amd-amdhsa -S -emit-llvm, and open the .ll",
    ),
    _Source(
        "HIP, CUDA or C++",
        (".hip", ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp"),
        r'(?m)^[ \t]*+(?:#[ \t]*+(?:include[ \t]*+[<"]|define \w|pragma \w)|template ?<'
        r'|extern "C"|(?:void|int) \w++\()|\b__(?:global|device|shared)__\s',
        "compile it with clang --cuda-device-only -S -emit-llvm, and open the .ll",
    ),
)


def language_of(text: str) -> Language:
    """Raises for other languages, in which the MLIR reader might find nothing wrong."""
    if (code := machine_language(text)) == ASSEMBLY:
        return "amdgcn"
    if code:
        raise LdsxError(not_read(code))
    head = _head(text)
    if not _has_ir(head) and not re.search(_DECLARATION, head):
        for source in _SOURCES:
            if re.search(source.pattern, head):
                raise LdsxError(_not_ir(source))
    return "llvm" if _LLVM_IR.search(head) else "mlir"


def why_named_as_source(file: str) -> str | None:
    """For a text whose content does not tell, such as a script that quotes some IR."""
    return next((_not_ir(each) for each in _SOURCES if file.lower().endswith(each.suffixes)), None)


def _not_ir(source: _Source) -> str:
    return f"this is {source.name} source code, not IR; {source.to_ir}"


def _has_ir(head: str) -> bool:
    return bool(DEFINITION.search(head) or ".func @" in head or _LLVM_IR.search(head))


def machine_language(text: str) -> str | None:
    head = _head(text)
    if _MACHINE_IR.search(head):  # which begins with the LLVM IR that it came from
        return "LLVM's machine IR"
    directive = re.search(_AMDGPU_DIRECTIVE, head) if ".amd" in head else None
    if _has_ir(head[: directive.start()] if directive else head):  # a comment may quote some IR
        return None
    if directive:
        return ASSEMBLY
    if re.search(_AMDGPU, head):  # but source code may quote some assembly
        return None if any(re.search(each.pattern, head) for each in _SOURCES) else ASSEMBLY
    return "PTX" if re.search(_PTX, head) else None


def machine_kernels(text: str) -> list[str]:
    """The names of the kernels in assembly, PTX or machine IR."""
    return re.findall(_KERNEL_NAME, text)


def not_read(language: str) -> str:
    return f"this is {language}, which ldsx does not read; open the IR that it was compiled from"


def _head(text: str) -> str:
    return "\n" + text[:SNIFFED]
