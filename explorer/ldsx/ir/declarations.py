"""What functions, modules and globals declare about themselves."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache

from ldsx.base.records import record
from ldsx.ir.instr import Instr
from ldsx.syntax.ops import Typed, attribute_in, integer_in, integers_in
from ldsx.syntax.types import Type

AMD_CHIP = r"gfx\d+(?:-\d+)?-generic|gfx\w+"
_CHIP = re.compile(
    rf'(?:\bchip|\barch|target[-_]cpu"?|\.target"?)\s*=\s*"(?:hip:)?({AMD_CHIP}|sm_\w+)'
    r'|"cuda:(\d+)"|\bamdgpu(\d+)\.(\w\w)-'
)
_KERNEL = re.compile(
    r'\b(?:rocdl|nvvm|gpu)\.kernel\b|(?<![\w.$"#!-])kernel(?![\w.$"-])|cuda_proc<(?:grid_)?global>'
    r"|\b(?:amdgpu|ptx|spir)_kernel(?:cc)?\b|known_block_size|\bworkgroup_size\s*="
)
_WAVE = re.compile(r'\+wavefrontsize(32|64)|(?:threads-per-warp"|\bsubgroup_size)\s*=\s*(32|64)\b')
_THREADS = re.compile(r'flat[-_]work[-_]group[-_]size"?\s*[=,]\s*"(\d{1,9}),\s*(\d{1,9})"')
_LDS_SIZE = re.compile(r'"amdgpu-lds-size"\s*[=,]\s*"(\d{1,12})')
_NO_MEMORY = re.compile(r"\bmemory\(none\)|#llvm\.memory_effects<(?:\w+ = none,? ?)+>")
_BLOCK_KEYS = (
    "known_block_size", "gpu.known_block_size", "rocdl.reqd_work_group_size",
    "reqd_work_group_size", "nvvm.reqntid", "workgroup_size",
)  # fmt: skip
_WAVES_KEYS = ("ttg.total-num-warps", "ttg.num-warps", "triton_gpu.num-warps")


@record()
class Attributes:
    """Of a function, or of a module for all that it holds. What is not said is None or empty."""

    chip: str | None = None
    wave: int | None = None
    block: tuple[int, ...] = ()
    grid: tuple[int, ...] = ()
    waves: int | None = None
    threads: tuple[int, int] | None = None
    """The fewest and the most that a block may have."""
    triton_bytes: int | None = None
    """`ttg.shared`, which Triton's runtime passes to every launch."""
    static_bytes: int | None = None
    """`amdgpu-lds-size`, once LLVM has laid the kernel out."""
    is_nvidia: bool = False
    is_kernel: bool = False
    is_host_stub: bool = False
    """flang leaves one beside each kernel."""
    never_inlined: bool = False
    only_computes: bool = False
    """LLVM may move or delete a call of it, so no kernel can count on it to synchronise."""

    def over(self, outer: Attributes) -> Attributes:
        """These, with gaps filled from the op around."""
        unset = (f.name for f in fields(self) if getattr(self, f.name) is f.default)
        return replace(self, **{name: getattr(outer, name) for name in unset})


@lru_cache(maxsize=64)
def read_attributes(text: str, never_inlined: bool = False) -> Attributes:
    """From text that holds no names of values or symbols, and whose aliases are expanded."""

    def sizes(*keys: str) -> tuple[int, ...]:
        listed = (integers_in(attribute_in(text, key)) for key in keys)
        return tuple(next(filter(None, listed), ())) or ()

    wave, threads, laid_out = _WAVE.search(text), _THREADS.search(text), _LDS_SIZE.search(text)
    most = math.prod(sizes("nvvm.maxntid") or [0])
    shared = attribute_in(text, "ttg.shared") or attribute_in(text, "triton_gpu.shared")
    return Attributes(
        chip_in(text),
        wave and int(wave[1] or wave[2]),
        sizes(*_BLOCK_KEYS),
        sizes("known_grid_size", "gpu.known_grid_size"),
        next(iter(sizes(*_WAVES_KEYS)), None),
        (int(threads[1]), int(threads[2])) if threads else (1, most) if most else None,
        integer_in(shared),
        laid_out and int(laid_out[1]),
        bool(re.search(r"nvvm|nvptx|\bptx_kernel|cuda_proc", text)),
        bool(_KERNEL.search(text)),
        "cuf.proc_attr" in text,
        never_inlined,
        bool(_NO_MEMORY.search(text) and re.search(r"\bwill_?return\b", text)),
    )


def chip_in(text: str) -> str | None:
    """The first chip that attributes name."""
    found = _CHIP.search(text)
    return found and (found[1] or (f"sm_{found[2]}" if found[2] else f"gfx{found[3]}{found[4]}"))


@record()
class Declared:
    """A parameter or an attribution."""

    name: str
    type: Type
    spelling: str
    """The type, as MLIR writes it."""
    alignment: int | None = None
    pointee: str | None = None
    """The element type that a producer notes for a pointer."""

    @classmethod
    def of(cls, written: Typed, type: Type, spelling: str) -> Declared:
        alignment = integer_in(attribute_in(written.attributes, "llvm.align"))
        pointee = attribute_in(written.attributes, "tt.pointee_type")
        return cls(written.name, type, spelling, positive(alignment), pointee)


@record()
class Signature:
    parameters: tuple[Declared, ...]
    workgroup: tuple[Declared, ...] = ()
    private: tuple[Declared, ...] = ()


@record(eq=False)
class Global:
    name: str
    type: Type
    space: int
    alignment: int | None
    external: bool
    defined: bool
    address: int | None = None
    """From `!absolute_symbol`."""
    references: tuple[str, ...] = ()
    """The functions and globals whose addresses its initial value holds."""
    contents: Callable[[], Instr] | None = None
    """For a constant, makes an op whose region yields its value."""


def positive(number: int | None) -> int | None:
    return number if number and number > 0 else None
