"""Building small kernels for tests, and reading what they should draw."""

import re
import subprocess

from ldsx import Document, Options
from tests.support import ROOT, llvm_tool

CASES = ROOT / "tests" / "cases"


def kernel(
    body, buffers="%s: memref<256xf32, #lds>", arguments="", chip="gfx942", threads=256, around=""
):
    """A gpu.func in which `%t` is the thread, `%cN` is N, `%v` is data and `%out` takes results."""
    constants = sorted(set(re.findall(r"%c(\d+)\b", body)), key=int)
    target = f' [#rocdl.target<chip = "{chip}">]' if chip else ""
    target = target.replace("rocdl", "nvvm") if chip and chip.startswith("sm") else target
    block = f" attributes {{known_block_size = array<i32: {threads}, 1, 1>}}" if threads else ""
    lines = [
        "#lds = #gpu.address_space<workgroup>",
        "!global = memref<4096xf32, #gpu.address_space<global>>",
        "!s = memref<256xf32, #lds>",
        f"gpu.module @m{target} {{",
        around,
        f"  gpu.func @k(%in: !global, %out: !global{arguments and ', ' + arguments})",
        f"      {f'workgroup({buffers})' if buffers else ''} kernel{block} {{",
        *(f"    %c{n} = arith.constant {n} : index" for n in constants),
        "    %t = gpu.thread_id x",
        "    %v = memref.load %in[%t] : !global",
        *(f"    {line}" for line in body.strip("\n").splitlines()),
        "    gpu.return",
        "  }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def findings(text, **options):
    return Document(text, options=Options(**options)).check().findings


def assert_marked(text, *ignored, **options):
    """Each `// ^ SEVERITY CODE [words]` must match a finding on its line, and none may be unmarked."""
    expected = [
        (number, *mark.groups())
        for number, line in enumerate(text.splitlines(), 1)
        if (mark := re.search(r"// \^ (\w+) ([\w-]+) ?(.*)", line))
    ]
    found = [f for f in findings(text, **options) if f.code not in ignored]
    assert [(f.line, f.severity, f.code) for f in found] == [e[:3] for e in expected], [
        f.message for f in found
    ]
    for finding, (*_, words) in zip(found, expected, strict=True):
        assert words in finding.message, finding.message


def mlir_opt(text, *flags):
    done = subprocess.run(
        [llvm_tool("mlir-opt"), *flags], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def bytes_touched(document, name=None):
    """Each (thread, barriers passed, kind, address) that a kernel's trace holds."""
    analysis, touched = document.analysis(name), set()
    wave = analysis.kernel.target.wave
    for flight in analysis.ordering.flights:
        access = flight.access
        assert access.unknown is None, (access.op, access.unknown)
        if footprint := access.footprint:
            base = analysis.base_of(access.buffer)
            for thread, offset in zip(
                footprint.threads.tolist(), footprint.offsets.tolist(), strict=True
            ):
                addresses = range(base + offset, base + offset + footprint.width)
                touched.update(
                    (thread, flight.first[thread // wave], access.kind, a) for a in addresses
                )
    return touched
