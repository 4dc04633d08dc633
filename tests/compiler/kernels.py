"""Small kernels that the compiler tests share."""

from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.steps.lowering.lowering import Lowering
from tests.support import ROOT

KERNELS = ROOT / "tests/cases/kernels"
HOSTILE = ROOT / "tests/cases/hostile"
LDS = "#gpu.address_space<workgroup>"


def lower(name, pipeline=None, opt=None, **options):
    document = Document.open(KERNELS / f"{name}.mlir", Options(**options))
    return Lowering(document, pipeline=pipeline, opt=opt)


def lower_text(text, kernel=None, pipeline=None, opt=None, **options):
    document = Document(text, "k.mlir", Options(**options))
    return Lowering(document, kernel and document.kernel(kernel), pipeline=pipeline, opt=opt)


def line_of(text, needle):
    return next(n for n, line in enumerate(text.split("\n"), 1) if needle in line)


def exchange(buffer, type, tag=""):
    """Ops that store to a buffer and read another thread's element, so that it is kept."""
    return f"""
    %v{tag} = memref.load %out[%t] : memref<64xf32>
    memref.store %v{tag}, {buffer}[%t] : {type}
    gpu.barrier
    %w{tag} = memref.load {buffer}[%u] : {type}
    memref.store %w{tag}, %out[%t] : memref<64xf32>"""


def function(body, name="k", head="gpu.func", tail="kernel"):
    end = "gpu.return" if head == "gpu.func" else "return"
    return f"""{head} @{name}(%out: memref<64xf32>, %u: index) {tail} {{
    %t = gpu.thread_id x{body}
    {end}
  }}"""


def module(*members, target=""):
    return f"gpu.module @m {target} {{\n  " + "\n  ".join(members) + "\n}\n"


TILE = f"memref<64xf32, {LDS}>"
PLAIN = function(exchange("%tile", TILE), tail=f"workgroup(%tile: {TILE}) kernel")
