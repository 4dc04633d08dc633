"""Running kernels from tests."""

from pathlib import Path

import numpy as np
from rich.console import Console

from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.gpu import RunSettings, render_result, run_kernel
from tests.support import EXAMPLES

PLAIN, PADDED = EXAMPLES / "transpose.mlir", EXAMPLES / "transpose_padded.mlir"
ONE_TILE = ("--grid=1", "--arg=in=random:32x32", "--arg=out=zeros:32x32")


def kernel_file(name):
    return Path(__file__).parent / "kernels" / f"{name}.mlir"


def version(source, **options):
    """A document and its kernel, from a path or a text."""
    text = source.read_text() if isinstance(source, Path) else source
    document = Document(text, getattr(source, "name", "k.mlir"), Options(**options))
    return document, document.kernel()


def run(source, options=None, against=None, **settings):
    other = against and version(against, **options or {})
    settings = RunSettings(**{"runs": 1, **settings})
    return run_kernel(*version(source, **options or {}), settings, against=other)


def shown(result):
    console = Console(width=100)
    with console.capture() as captured:
        console.print(render_result(result))
    return " ".join(captured.get().split())


def saved(folder):
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def buffers_after(source, folder, options=None, **settings):
    """Each buffer after one launch, by name."""
    result = run(source, options, save=folder / "saved", **settings)
    assert result.cause is None
    return saved(folder / "saved")


def kernel_text(parameters, body, block=64):
    return f"""// ldsx: block={block}
gpu.module @m {{
  gpu.func @k({parameters}) kernel {{
    %t = gpu.thread_id x
    {body}
    gpu.return
  }}
}}"""
