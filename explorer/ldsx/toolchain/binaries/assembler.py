"""The command line on which LLVM's assembler reads a text."""

from __future__ import annotations

import re

TARGET = re.compile(r'(?m)^[ \t]*+\.amdgcn_target\s+"([^"]*)"')
_WAVE64 = re.compile(r"\.amdhsa_wavefront_size32\s+0|\.wavefront_size:\s+64")
_FEATURE = re.compile(r":(\w+)([+-])")


def assembler_flags(text: str, chip: str) -> list[str]:
    """With the features and the wave size that the text states."""
    stated = TARGET.search(text)
    features = [sign + name for name, sign in _FEATURE.findall(stated[1] if stated else "")]
    features += ["+wavefrontsize64"] * bool(chip.startswith("gfx1") and _WAVE64.search(text))
    return ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", f"-mattr={','.join(features)}"]
