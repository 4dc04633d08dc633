"""Which language a text is in, told by its first lines."""

from __future__ import annotations

import re

from ldsx.base.errors import UnreadError
from ldsx.syntax.ops import Language
from ldsx.syntax.pasted import DEFINITION

SNIFFED = 1 << 16
"""How many characters decide."""

_LLVM_IR = re.compile(
    r"\n[ \t]*+(?:define [^\n@]*+@|declare [^\n@]*+@|target (?:triple|datalayout) "
    r"|@\S{1,999} = |; ModuleID)"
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
        raise unread_machine_code(code, tuple(re.findall(_KERNEL_NAME, text)))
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


def unread_machine_code(what: str, kernels: tuple[str, ...] = ()) -> UnreadError:
    advice = "open the MLIR or LLVM IR that it was compiled from"
    return UnreadError(f"this is {what}, which ldsx does not read; {advice}", kernels)


def _head(text: str) -> str:
    return "\n" + text[:SNIFFED]
