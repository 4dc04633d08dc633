"""Checks ldsx on compilers' assembly: `python -m benchmarks.machine_code FOLDER [MUTANTS]`.

FOLDER holds `NAME.s`, `NAME.ll` and `NAME.json` for each kernel, as `benchmarks.sweep` writes
them. MUTANTS is how many mutants of each kind to try for each kernel; 0 leaves them out.
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import BIN, Row, llvm_tool, print_rows
from ldsx import Document, Finding, Options
from ldsx.hardware.targets import TARGETS
from ldsx.trace.events import Access
from tests.gpu import interpreter, mutation

_ORDERING = ("race", "missing-wait", "unfenced-barrier")


class Compiled(NamedTuple):
    assembly: Path
    target: str
    options: Options

    def open(self, suffix: str = ".s") -> Document:
        return Document.open(self.assembly.with_suffix(suffix), self.options)

    def oracle(self) -> mutation.Oracle | None:
        """None if the interpreter cannot run it, or it writes nothing."""
        if self.target not in interpreter.CHIPS_OF:
            return None
        text = self.assembly.read_text()
        # The last buffer is the result, but Triton adds two of its own.
        inputs = text.count("global_buffer") - 1 - 2 * self.assembly.name.startswith("triton")
        try:
            return mutation.Oracle(text, self.options.dynamic or 0, max(inputs, 1))
        except (interpreter.Unsupported, interpreter.Fault, subprocess.CalledProcessError):
            return None


def kernels_in(folder: Path) -> Iterator[Compiled]:
    for path in sorted(folder.glob("*.json")):
        truth = json.loads(path.read_text())
        block = tuple(truth["block"]) if "block" in truth else None
        options = Options(target=truth["target"], block=block, dynamic=truth["dynamic"] or None)
        yield Compiled(path.with_suffix(".s"), truth["target"], options)


def _sampled(document: Document) -> tuple[Finding, ...]:
    """The findings that need no proof."""
    return document.check_alone(document.kernel(), every_value=False).findings


def _of_order(findings: tuple[Finding, ...]) -> list[Finding]:
    return [each for each in findings if each.code in _ORDERING]


def bytes_touched(document: Document) -> dict[tuple[bool, int], set[int]] | None:
    """The bytes that each wave reads and writes. None if they depend on a sample."""
    analysis, found = document.analysis(document.kernel()), {}
    accesses = [each for each in analysis.trace.events if isinstance(each, Access)]
    if any(each.sampled or each.unknown for each in accesses):
        return None
    for reads, footprint in {(each.kind == "load", each.footprint) for each in accesses}:
        if footprint:
            starts = (analysis.base_of(footprint.buffer) or 0) + footprint.offsets
            waves = footprint.threads // analysis.kernel.target.wave
            for wave in np.unique(waves).tolist():
                touched = starts[waves == wave, None] + np.arange(footprint.width)
                found.setdefault((reads, wave), set()).update(touched.ravel().tolist())
    return found


def accuracy(kernels: list[Compiled]) -> Iterator[Row]:
    counts: Counter[str] = Counter()
    for kernel in kernels:
        machine, ir = kernel.open(), kernel.open(".ll")
        report, name = machine.check(), kernel.assembly.name
        counts.update(accesses=report.coverage.accesses, decided=report.coverage.decided)
        if report.coverage.decided < report.coverage.accesses:
            print(name, "is not all decided:", report.kernels[0].reasons[:1], file=sys.stderr)
        too_large = (kernel.options.dynamic or 0) > TARGETS[kernel.target].limit
        if errors := [e for e in report.errors if not (too_large and e.code == "lds-overflow")]:
            oracle = kernel.oracle() if errors[0].code in _ORDERING else None
            if oracle and oracle.shows_wrong(machine.text):
                outcome = "confirmed"
            else:
                shared = {e.code for e in errors} <= {
                    e.code for e in _sampled(ir) if e.severity == "error"
                }
                outcome = "shared" if shared else "false"
            counts[outcome] += 1
            print(f"{name}:{errors[0].line}: {outcome}: {errors[0].message}", file=sys.stderr)
        ours, theirs = bytes_touched(machine), bytes_touched(ir)
        if ours and theirs:
            counts.update(compared=1, differ=ours != theirs)
            if ours != theirs:
                keys = (k for k in {*ours, *theirs} if ours.get(k) != theirs.get(k))
                sizes = [(k, len(ours.get(k, ())), len(theirs.get(k, ()))) for k in sorted(keys)]
                print(name, "touches other bytes than its IR:", sizes[:2], file=sys.stderr)
    yield Row("Kernels", len(kernels), "kernels")
    yield Row("LDS instructions", counts["accesses"], "instructions")
    yield Row("Not decided", 100 - 100 * counts["decided"] / counts["accesses"], "%", 1)
    yield Row("Bytes of each wave compared with the IR's", counts["compared"], "kernels")
    yield Row("Of those, different", counts["differ"], "kernels", 0)
    yield Row("An error that the interpreter confirms", counts["confirmed"], "kernels")
    yield Row("An error that the IR has too", counts["shared"], "kernels")
    yield Row("Any other error", counts["false"], "kernels", 0)


def mutants(kernels: list[Compiled], most: int) -> Iterator[Row]:
    counts: Counter[str] = Counter()
    for kernel in kernels:
        oracle, original = kernel.oracle(), kernel.open()
        if not oracle or any(each.is_fault for each in _sampled(original)):
            continue
        counts["kernels"] += 1
        by_kind: dict[str, list[mutation.Mutant]] = {}
        for mutant in mutation.mutants(original.text):
            by_kind.setdefault(mutant.kind, []).append(mutant)
        rng = random.Random(kernel.assembly.name)
        for kind, line, text in (
            m for e in by_kind.values() for m in rng.sample(e, min(most, len(e)))
        ):
            mutated = original.edited(text)
            found = _of_order(_sampled(mutated)) or _of_order(mutated.check().findings)
            severity = min((each.severity for each in found), default="nothing")
            is_wrong = oracle.shows_wrong(text)
            counts.update({"all": 1, kind: is_wrong, f"{severity} {is_wrong}": 1})
            if is_wrong != (severity == "error"):
                shown = "wrong" if is_wrong else "not shown wrong"
                print(
                    f"{kernel.assembly.name}:{line}: {kind}: {shown}: {severity}", file=sys.stderr
                )
    yield Row("Kernels that the interpreter runs", counts["kernels"], "kernels")
    yield Row("Mutants", counts["all"], "mutants")
    for kind in ("wait deleted", "wait loosened", "barrier deleted"):
        yield Row(f"Shown wrong: {kind}", counts[kind], "mutants")
    yield Row("Shown wrong, and get an error", counts["error True"], "mutants")
    yield Row("Shown wrong, and get only a warning", counts["warning True"], "mutants")
    yield Row("Shown wrong, and missed", counts["nothing True"], "mutants", 0)
    yield Row("Not shown wrong, and get an error", counts["error False"], "mutants")


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def speed(kernels: list[Compiled]) -> Iterator[Row]:
    """The processor time of `ldsx check` on a folder, against that of `llc` making the folder."""
    with tempfile.TemporaryDirectory() as folder:
        compiling = 0.0
        for kernel in kernels:
            ir = kernel.assembly.with_suffix(".ll").read_text()
            ir = re.sub(r"(?m)^target (?:triple|datalayout).*", "", ir)
            out, start = Path(folder, kernel.assembly.name), _children_seconds()
            llc = [llvm_tool("llc"), "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={kernel.target}"]
            done = subprocess.run([*llc, "-o", out], input=ir.encode(), capture_output=True)
            if done.returncode:  # the IR of a newer LLVM
                out.unlink(missing_ok=True)
            else:
                compiling += _children_seconds() - start
                if block := kernel.options.block:  # only a launch gives a HIP kernel's shape
                    out.write_text(f"; ldsx: block={','.join(map(str, block))}\n{out.read_text()}")
        made, start = len(list(Path(folder).iterdir())), _children_seconds()
        check = subprocess.Popen([BIN / "ldsx", "check", folder], stdout=subprocess.DEVNULL)
        peak = os.wait4(check.pid, 0)[2].ru_maxrss
        checking = _children_seconds() - start
    yield Row(f"Check a folder of {made} files of assembly", checking, "s", 0.25, compiling, "llc")
    yield Row("Its peak memory", peak / 1024, "MiB", 300)


if __name__ == "__main__":
    found, each_kind = list(kernels_in(Path(sys.argv[1]))), int(sys.argv[2]) if sys.argv[2:] else 2
    tables = [speed(found), accuracy(found), *[mutants(found, each_kind)] * bool(each_kind)]
    met = [print_rows(table) for table in tables]
    sys.exit(not all(met))
