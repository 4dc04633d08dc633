"""Finding the files to check, and checking them on all cores."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from ldsx.base.cores import on_all_cores
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Report, combine
from ldsx.base.options import Options
from ldsx.document import Document, read_text
from ldsx.session.checking import require_as_valid, verify_and_check
from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import BYTECODE, display_name, ir_files_in, read_bytes
from ldsx.verify.verifier import Verifier
from ldsx_cli.output import console

_LONGEST_QUOTE = 2000


@dataclass(frozen=True, slots=True)
class Request:
    options: Options
    kernel: str | None
    max_lds: int | None
    opt: str | None
    fix: bool
    diff: bool


@dataclass(frozen=True, slots=True)
class Checked:
    report: Report = field(default_factory=lambda: Report((), Coverage()))
    kernels: int = 0
    quotes: dict[tuple[str, int], str] = field(default_factory=dict)
    """The text of each line that a finding names, by file and line."""
    fixes: tuple[str, ...] = ()
    diff: str = ""
    failure: str | None = None


def check_paths(paths: Sequence[str], request: Request) -> list[Checked]:
    files: dict[str, bool] = {}
    for path in paths:
        is_folder = path != "-" and Path(path).is_dir()
        files |= dict.fromkeys(
            map(str, ir_files_in(Path(path))) if is_folder else [path], is_folder
        )
    if len(files) == 1 or "-" in files:
        return [_check_file(request, len(files) == 1, each) for each in files.items()]
    results = on_all_cores(partial(_check_file, request, False), list(files.items()))
    if sys.stderr.isatty():
        from rich.progress import track

        return list(
            track(results, "Checking", len(files), console=console(stderr=True), transient=True)
        )
    return list(results)


@cache
def _verifier(opt: str | None) -> Verifier:
    verifier = Verifier(opt)
    verifier.start()
    return verifier


def _check_file(request: Request, alone: bool, file: tuple[str, bool]) -> Checked:
    path, from_folder = file
    try:
        verifier = _verifier(request.opt)
        text, name = read_text(path), display_name(path)
        if is_pass_log(text):
            return _check_log(text, name, request, alone)
        document = Document(text, name, request.options)
        has_ir = document.syntax_errors or any(chunk.ops for chunk in document.tree.chunks)
        if (alone and (request.kernel or request.options.values)) or not (has_ir or from_folder):
            document.select(request.kernel)  # raises, with the cause
        fixes, diff = list[str](), ""
        if request.fix or request.diff:
            document, fixes, diff = _fix(document, path, request, verifier)
        kernels = document.named(request.kernel)
        report = verify_and_check(document, kernels, request.max_lds, verifier, forking=alone)
    except LdsxError as error:
        return Checked(failure=str(error))
    titles = tuple(f"{document.name}: {fix}" for fix in fixes)
    return Checked(report, len(kernels), _quotes(document, report), titles, diff)


def _check_log(text: str, name: str, request: Request, alone: bool) -> Checked:
    """Each kernel in its last dump. The compiler that wrote the log has verified it."""
    from ldsx.steps.logs.kernels import last_dumps

    if request.fix or request.diff:
        raise LdsxError(f"{name} is a pass log: save a step with `ldsx steps --out`, and fix that")
    reports, quotes, count = [], dict[tuple[str, int], str](), 0
    for document, whole in last_dumps(
        text, name, request.options, request.kernel if alone else None
    ):
        kernels = [each for each in document.named(request.kernel) if each in whole]
        reports.append(document.check(kernels, request.max_lds))
        quotes |= _quotes(document, reports[-1])
        count += len(kernels)
    return Checked(combine(reports), count, quotes)


def _quotes(document: Document, report: Report) -> dict[tuple[str, int], str]:
    lines = {finding.line for finding in report.findings}
    lines |= {related.line for finding in report.findings for related in finding.related}
    return {(document.name, line): document.tree.line_text(line)[:_LONGEST_QUOTE] for line in lines}


def _fix(
    document: Document, path: str, request: Request, verifier: Verifier
) -> tuple[Document, list[str], str]:
    """The document as it now stands on disk, the fixes' titles, and their diff."""
    from ldsx.base.edits import save, unified_diff
    from ldsx.fixes.recheck import fix_all

    fixed, titles = fix_all(document, request.kernel)
    if not titles:
        return document, [], ""
    require_as_valid(fixed, document, verifier)
    if request.fix and path != "-" and read_bytes(path).startswith(BYTECODE):
        raise LdsxError(f"{path} is bytecode, which --fix cannot edit; --diff shows the fixes")
    texts = map(document.as_saved, (document.text, fixed.text))
    diff = unified_diff(document.name, *texts) if request.diff else ""
    if request.fix:
        save(path, document, fixed.text)
    return fixed if request.fix else document, titles, diff
