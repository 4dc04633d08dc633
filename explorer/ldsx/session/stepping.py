"""Opens a file as steps, whether it is IR or a pass log."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.model import Steps
from ldsx.syntax.passlog import is_pass_log


def open_steps(
    text: str,
    name: str,
    options: Options | None = None,
    *,
    kernel: str | None = None,
    pipeline: str | None = None,
    opt: str | None = None,
    pass_files: Sequence[Path] = (),
) -> Steps:
    """A `PassLog` for a log, which is never read as one document; otherwise a `Lowering`."""
    if is_pass_log(text):
        if pipeline is not None:
            raise LdsxError(f"{name} is a pass log: save a step with --out, and run passes on that")
        return PassLog(text, name, options, kernel)
    document = Document(text, name, options)
    whole = pipeline is not None and kernel is None and any(c.ops for c in document.tree.chunks)
    chosen = None if whole else document.kernel(kernel)
    return Lowering(document, chosen, pipeline=pipeline, opt=opt, pass_files=pass_files)
