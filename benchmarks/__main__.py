"""Runs every benchmark, or those named: `python -m benchmarks [analysis lowering ...]`."""

import subprocess
import sys

BENCHMARKS = (
    "analysis",
    "fixing",
    "engines",
    "lowering",
    "compiling",
    "server",
    "terminal",
    "scaling",
    "triton_cache",
    "sources",
)

if __name__ == "__main__":
    missed = []
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n### {name.capitalize()}\n", flush=True)
        # A process for each, since a child's peak memory starts from its parent's.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            missed.append(name)
    sys.exit(f"goals missed in: {', '.join(missed)}" if missed else 0)
