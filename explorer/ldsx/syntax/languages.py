"""Which language a text is in, told by its first lines."""

from __future__ import annotations

import re

from ldsx.base.errors import LdsxError
from ldsx.syntax.ops import Language
from ldsx.syntax.pasted import DEFINITION

SNIFFED = 1 << 16
"""How many characters decide."""

_LLVM_IR = re.compile(
    r"\n[ \t]*+(?:de(?:fine|clare)[ \t][^\n@]*+@|target[ \t]+(?:triple|datalayout)[ \t=]"
    r"|@\S{1,999}[ \t]=\s|; ModuleID)"
)
_MACHINE_IR = re.compile(r"\n(?:--- \|\s|# Machine code for function |body: +\|\s|name: +\S+\s+al)")
_AMDGPU = (
    r"(?m)^[ \t]*+(?:\.amdgcn_target |\.amdhsa_kernel |s_endpgm|s_barrier\b|s_waitcnt |s_load_\w+ s"
    r"|v_\w+ v[\d\[]|ds_\w+ v[\d\[])"
)
_PTX = r"(?m)^\.target sm_"
_KERNEL_NAME = r"(?m)^(?:[ \t]*+\.amdhsa_kernel|name:|(?:\.visible )?\.entry) +([\w$.]+)"


def language_of(text: str) -> Language:
    """Raises for machine code, in which the MLIR reader would find nothing wrong."""
    if code := machine_language(text):
        raise LdsxError(not_read(code))
    return "llvm" if _LLVM_IR.search(_head(text)) else "mlir"


def machine_language(text: str) -> str | None:
    head = _head(text)
    if _MACHINE_IR.search(head):  # which begins with the LLVM IR that it came from
        return "LLVM's machine IR"
    if DEFINITION.search(head) or ".func @" in head or _LLVM_IR.search(head):
        return None
    if re.search(_AMDGPU, head):
        return "AMDGPU assembly"
    return "PTX" if re.search(_PTX, head) else None


def machine_kernels(text: str) -> list[str]:
    """The names of the kernels in assembly, PTX or machine IR."""
    return re.findall(_KERNEL_NAME, text)


def not_read(language: str) -> str:
    return f"this is {language}, which ldsx does not read; open the IR that it was compiled from"


def _head(text: str) -> str:
    return "\n" + text[:SNIFFED]
