"""Prints the offsets that Triton gives each of `from_triton`'s kernels, a JSON list a line.

It takes the same arguments. Each compile stops where Triton would convert it to LLVM.
"""

import json
import re

from triton._C.libtriton import amd
from triton.backends.amd.compiler import HIPBackend

from benchmarks.sweep import from_triton

_make_llir = HIPBackend.make_llir


def _stop_when_placed(module, *rest):
    def print_offsets(passes, *_):
        passes.run(module, "offsets")
        offsets = re.findall(r"allocation\.offset = (\d+)", str(module))
        print(json.dumps(sorted(map(int, offsets))))
        raise RuntimeError("it is placed")

    amd.passes.ttgpuir.add_to_llvmir = print_offsets
    _make_llir(module, *rest)


if __name__ == "__main__":
    HIPBackend.make_llir = staticmethod(_stop_when_placed)
    from_triton.main()
