"""Passes that run only inside a pipeline or another pass, as most of IREE's do.

They cannot be named one at a time. So the whole is run once, and prints the module after each.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ldsx.base.cancel import token_in_force
from ldsx.base.records import record
from ldsx.syntax.passlog import read_dumps
from ldsx.toolchain.compilers import CompileRequest, Toolchain
from ldsx.toolchain.pipeline import Pass, pipeline_text
from ldsx.toolchain.traced_text import without_locations

_ADAPTOR = "iree-op-pipeline-adaptor"
_HOLDS_PASSES = re.compile(
    rf"{_ADAPTOR}|iree-\w+-lower-executable-target|iree-hal-(?:translate|configure)-.*executable.*"
)


@record()
class Recorded:
    """One inner pass, with the module that it left."""

    name: str
    options: str
    text: str
    whole: Pass
    """What the user named."""
    is_last: bool

    def __str__(self) -> str:
        return f"{Pass(self.name, self.options)} in {self.whole.name}"


def holds_passes(one: Pass) -> bool:
    return bool(_HOLDS_PASSES.fullmatch(one.name))


def recorded(
    whole: Pass, earlier: Sequence[object], text: str, toolchain: Toolchain
) -> Sequence[Pass | Recorded]:
    """Its inner passes, for the text that the `earlier` actions make; else just itself."""
    start = max((at + 1 for at, one in enumerate(earlier) if isinstance(one, Recorded)), default=0)
    if start and isinstance(last := earlier[start - 1], Recorded):
        text = last.text
    passes = [one for one in earlier[start:] if isinstance(one, Pass)]
    if len(passes) < len(earlier) - start or toolchain.is_embedded:
        return [whole]
    text, token = without_locations(text), token_in_force()
    if passes:
        given = toolchain.run(CompileRequest(text, pipeline_text(passes), "plain"), token)
        if given.errors:
            return [whole]
        text = given.output
    request = CompileRequest(text, pipeline_text([whole]), "plain", logs_passes=True)
    outcome = toolchain.run(request, token)
    dumps = [] if outcome.errors else read_dumps(outcome.stderr)
    dumps = [dump for dump in dumps if dump.pass_name != _ADAPTOR]
    texts = [outcome.stderr[dump.start : dump.end].strip("\n") + "\n" for dump in dumps]
    return [
        Recorded(dump.pass_name, dump.options, text, whole, dump is dumps[-1])
        for dump, text in zip(dumps, texts, strict=True)
    ] or [whole]
