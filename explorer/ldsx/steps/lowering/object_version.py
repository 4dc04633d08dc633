"""Which version of AMD's code object format to compile to.

LLVM's default is 6, which HIP 6.1 and older refuse. Every HIP since 5.3 loads 5.
"""

from __future__ import annotations

import re

from ldsx.base.records import record

PORTABLE, FOR_GENERIC_TARGETS = 5, 6

_FLAG = r'"amd(?:hsa|gpu)_code_object_version", (?:i32 )?'
_STATED = re.compile(rf'(?:{_FLAG}|#rocdl\.target<[^>]*\babi\s*=\s*"|[{{ ]abi="?)(\d)00\b')
_IN_FLAG = re.compile(rf"({_FLAG})\d00\b")
_TARGET = re.compile(r"#rocdl\.target\b(?:<([^>]*)>)?")
_ABI_FIELD = re.compile(r'\babi\s*=\s*"\d+"')


@record()
class ObjectVersion:
    wanted: int = PORTABLE

    @classmethod
    def chosen(cls, *given: str, newest: int | None = None) -> ObjectVersion:
        """The first that the user's IR or passes state, else the portable one."""
        stated = (_STATED.search(t) for t in given if "abi" in t or "code_object_version" in t)
        wanted = next((int(found[1]) for found in stated if found), PORTABLE)
        return cls(min(wanted, newest or wanted))

    def abi(self, chip: str) -> str:
        """As LLVM spells it, such as `500`. `chip` may be any text that holds the chip's name."""
        return f"{max(self.wanted, FOR_GENERIC_TARGETS) if '-generic' in chip else self.wanted}00"

    def set_in_mlir(self, text: str) -> str:
        """The text with this version in its targets and flags. Every line keeps its number."""

        def in_target(found: re.Match[str]) -> str:
            fields = found[1] or ""
            abi = f'abi = "{self.abi(fields)}"'
            fields, stated = _ABI_FIELD.subn(abi, fields)
            return f"#rocdl.target<{fields if stated else ', '.join(filter(None, (abi, fields)))}>"

        return self.set_in_flags(_TARGET.sub(in_target, text), "".join(_TARGET.findall(text)))

    def set_in_flags(self, text: str, chip: str) -> str:
        """For LLVM IR, and for the LLVM dialect that was imported from it."""
        return _IN_FLAG.sub(rf"\g<1>{self.abi(chip)}", text)

    def sed_script(self, text: str) -> str | None:
        """What does `set_in_mlir` to a printed text in a shell, if its targets need it."""
        target = _TARGET.search(text)
        if not (target and target[1]) or _ABI_FIELD.search(target[1]):
            return None
        abi = self.abi(target[1])
        return None if abi == "600" else f's/#rocdl.target</&abi = "{abi}", /'
