"""All that a user may say about one input."""

from __future__ import annotations

from dataclasses import field
from pathlib import Path

from ldsx.base.options import Options
from ldsx.base.records import record


@record(frozen=True)
class Settings:
    options: Options = field(default_factory=Options)
    kernel: str | None = None
    occurrence: int = 0
    """Which of the kernels that have this name is stepped through and run."""
    pipeline: str | None = None
    opt: str | None = None
    pass_files: tuple[Path, ...] = ()
    max_lds: int | None = None
    llvm: bool = False
    """LLVM's own passes are steps too."""
    llc: str | None = None
    """The user's llc, in place of the compiler's own back end."""
    isa: bool = False
    """IR is compiled too, and its machine code is checked."""
    cc: str | None = None
    """The compiler for a HIP source, and its flags."""
    cc_flags: tuple[str, ...] = ()

    @property
    def compiler(self) -> tuple[str | None, tuple[str, ...]]:
        return self.cc, self.cc_flags

    @property
    def kernel_key(self) -> tuple[str | None, int]:
        """What tells the kernel from the file's others."""
        return self.kernel, self.occurrence
