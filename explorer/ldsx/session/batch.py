"""Checking files and folders as one job: what was not checked, and the exit status."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Generic, TypeVar

from ldsx.base.cores import on_all_cores
from ldsx.base.errors import LdsxError, explain_crash
from ldsx.base.findings import Coverage, Report, combine
from ldsx.base.progress import counted
from ldsx.base.records import record
from ldsx.document import nothing_to_pin
from ldsx.producers.kinds import inputs_in
from ldsx.session.browsing import is_binary
from ldsx.session.inputs import Input
from ldsx.session.session import Session
from ldsx.session.settings import Settings
from ldsx.syntax.languages import machine_kernels
from ldsx.syntax.source import MACHINE_SUFFIXES, SUFFIXES, display_name

Extra = TypeVar("Extra")

_STAGE_NUMBER = re.compile(r"\d+[-_]")


@record()
class Checked(Generic[Extra]):
    """One file's result, as plain data."""

    file: str
    is_named: bool
    """The user named it, and not its folder."""
    report: Report = field(default_factory=lambda: Report((), Coverage()))
    lines: dict[tuple[str, int], str] = field(default_factory=dict)
    """The text of each line that a finding names, by file and number."""
    extra: Extra | None = None
    failure: str | None = None
    """Why there is no report."""
    unknown_pins: frozenset[str] = frozenset()
    stage_of: frozenset[str] = frozenset()
    """The kernels that it holds in a form that ldsx does not check, and a sibling may."""
    is_editable: bool = False
    """It is a text of the user's, and no log, cache entry or binary."""

    @property
    def why_unread(self) -> str | None:
        """It could not be read, or it has LDS and none of that could be checked."""
        unchecked = [each for each in self.report.kernels if not each.checked]
        if self.failure or not unchecked or self.report.coverage.decided or self.report.errors:
            return self.failure
        return f"{self.file}: none of its LDS could be checked"


@dataclass(frozen=True)
class Batch(Generic[Extra]):
    files: list[Checked[Extra]]

    @cached_property
    def checked(self) -> list[Checked[Extra]]:
        return [each for each in self.files if not each.failure]

    @cached_property
    def report(self) -> Report:
        return combine([each.report for each in self.checked])

    @cached_property
    def unread(self) -> list[Checked[Extra]]:
        """What nothing checked, neither by itself nor through a sibling."""
        return [each for each in self.files if each.why_unread and not self._has_sibling(each)]

    @property
    def passed_over(self) -> list[str]:
        """Machine code beside the IR that it was compiled from, which was checked."""
        return [each.file for each in self.files if each.failure and self._has_sibling(each)]

    def exit_status(self, strict: bool) -> int:
        """An error outranks an unread file, but not a named one that cannot be opened."""
        absent = (e for e in self.unread if e.is_named and not os.access(e.file, os.R_OK))
        if any(each.failure and each.file != display_name("-") for each in absent):
            return 2
        if self.report.errors or self.unread:
            return 1 if self.report.errors else 2
        has_warning = any(each.severity == "warning" for each in self.report.findings)
        is_incomplete = any(each.verdict == "incomplete" for each in self.report.kernels)
        return int(strict and (has_warning or is_incomplete))

    def _has_sibling(self, file: Checked[Extra]) -> bool:
        """Another stage of the same compile lies in its folder, and was checked."""
        path = Path(file.file)
        kernels, stems = self._checked_in.get(path.parent, (set(), set()))
        has_its_kernels = bool(file.stage_of) and file.stage_of <= kernels
        if not file.failure:
            return has_its_kernels
        if file.is_named or path.suffix.lower() not in MACHINE_SUFFIXES:
            return False
        if path.stem in stems:
            return file.stage_of <= kernels
        return has_its_kernels and bool(_STAGE_NUMBER.match(path.name))

    @cached_property
    def _checked_in(self) -> dict[Path, tuple[set[str], set[str]]]:
        """By folder, the names of the kernels that were checked, and their files' stems."""
        folders: dict[Path, tuple[set[str], set[str]]] = {}
        for each in self.checked:
            if names := {kernel.name for kernel in each.report.kernels if kernel.checked}:
                path = Path(each.file)
                kernels, stems = folders.setdefault(path.parent, (set(), set()))
                kernels |= names
                stems.add(path.stem)
        return folders


def check_paths(
    paths: Sequence[str],
    settings: Settings,
    prepare: Callable[[Session, str], tuple[Session, Extra]] | None = None,
) -> Batch[Extra]:
    """On all cores, so only for a program without threads. Raises for a misspelt kernel or value.

    `prepare` may change each session, given its path, before it is checked.
    """
    files = list(_files_in(paths).items())
    is_alone = len(files) == 1
    lender = Session(Input("", ""), settings)  # of a verifier, which each process starts once

    def check(file: tuple[str, bool]) -> Checked[Extra]:
        return _check_file(*file, lender, prepare, is_alone)

    if is_alone or "-" in paths:
        results = list(map(check, files))
    else:
        import_module("ldsx.checks.report")  # once, and not in each forked process
        # The largest go first, so that no core ends up alone with one.
        order = sorted(files, key=lambda file: -_size_of(Path(file[0])))
        spread = on_all_cores(check, order)
        done = dict(zip(order, counted(spread, len(files), "inputs checked"), strict=True))
        results = [done[file] for file in files]
    batch = Batch(results)
    if batch.checked:
        if settings.kernel and not batch.report.kernels:
            raise LdsxError(f"no file has a kernel '{settings.kernel}'")
        if pins := frozenset.intersection(*(each.unknown_pins for each in batch.checked)):
            raise LdsxError(f"{nothing_to_pin(min(pins))} in any of these files")
    return batch


def _files_in(paths: Sequence[str]) -> dict[str, bool]:
    """Each file, and whether it was named itself."""
    files: dict[str, bool] = {}
    for path in paths:
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` may raise)
            inside = inputs_in(Path(path), (*SUFFIXES, *MACHINE_SUFFIXES))
            files |= {str(each): files.get(str(each), each == Path(path)) for each in inside}
        else:
            files[path] = True
    return files


def _size_of(path: Path) -> int:
    try:
        return sum(each.stat().st_size for each in (path.iterdir() if path.is_dir() else [path]))
    except (OSError, ValueError):
        return 0


def _check_file(
    path: str,
    is_named: bool,
    lender: Session,
    prepare: Callable[[Session, str], tuple[Session, Extra]] | None,
    is_alone: bool,
) -> Checked[Extra]:
    result: Checked[Extra] = Checked(display_name(path), is_named)
    _ = lender.verifier  # a missing program fails the job, not each file
    try:
        session = Session(_read(path, lender.settings, is_alone), lender.settings, lender)
        if path.lower().endswith(MACHINE_SUFFIXES):
            result = replace(result, stage_of=frozenset(machine_kernels(session.input.text)))
        _require_ir(session, is_named)
        if prepare:
            session, extra = prepare(session, path)
            result = replace(result, extra=extra)
        report = session.check(forking=is_alone, among_many=not (is_alone and is_named))
    except LdsxError as error:
        return replace(result, failure=str(error))
    except Exception as error:
        return replace(result, failure=f"{result.file}: {explain_crash(error)}")
    unchecked = frozenset(each.name for each in report.kernels if not each.checked)
    is_compiled = bool(session.input.path and is_binary(session.input.path))
    return replace(
        result,
        report=report,
        lines=session.quotes.lines,
        is_editable=not (session.is_log or session.input.folder_kind or is_compiled),
        unknown_pins=frozenset(session.unknown_pins),
        stage_of=unchecked if unchecked and _is_stage(session) else frozenset(),
    )


def _read(path: str, settings: Settings, is_alone: bool) -> Input:
    """Among many files, another may have the kernel."""
    return Input.read(path, settings.options.target, settings.kernel if is_alone else None)


def _require_ir(session: Session, is_named: bool) -> None:
    """In a folder, only a file of comments and blanks may hold none."""
    if not session.is_log and not session.production:
        document = session.document
        if not document.syntax_errors and not document.tree.has_ops:
            if is_named or any(chunk.prose for chunk in document.tree.chunks):
                document.select()  # raises, with the cause


def _is_stage(session: Session) -> bool:
    """Nothing but its level of abstraction stood in the way, as an unknown chip would."""
    from ldsx.steps.model import has_known_chip

    if session.is_log or session.input.is_source:
        return False
    return all(map(has_known_chip, session.document.kernels))
