"""One kernel of one input, with its steps."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from ldsx.base.errors import LdsxError
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.model import Steps
from ldsx_tui.latency import long_lived
from ldsx_tui.model.sheets import Sheet
from ldsx_tui.model.sources import Source
from ldsx_tui.model.wishes import Settings


class Entry(NamedTuple):
    """A kernel, and the lines that it spans."""

    first: int
    last: int
    name: str
    occurrence: int
    kernel: Kernel


@dataclass(frozen=True, slots=True, eq=False)
class Subject:
    source: Source
    settings: Settings
    document: Document | None = None
    """None for a pass log, whose every dump is a document."""
    entries: tuple[Entry, ...] = ()
    sheet: Sheet | None = None
    entry: Entry | None = None
    steps: Steps | None = None
    problem: str | None = None
    """Why there are no steps."""

    @property
    def kernel(self) -> Kernel | None:
        return self.entry and self.entry.kernel

    @property
    def lowering(self) -> Lowering | None:
        return self.steps if isinstance(self.steps, Lowering) else None

    def entry_at(self, line: int) -> Entry | None:
        at = bisect_right(self.entries, line, key=lambda entry: entry.first) - 1
        return self.entries[at] if at >= 0 and line <= self.entries[at].last else None


def entries_of(document: Document) -> tuple[Entry, ...]:
    tree, seen, entries = document.tree, Counter[str](), []
    for kernel in document.kernels:
        first, last = tree.line_span(kernel.op)
        entries.append(Entry(first, last, kernel.name, seen[kernel.name], kernel))
        seen[kernel.name] += 1
    return tuple(entries)


def open_subject(source: Source, settings: Settings, previous: Subject | None) -> Subject:
    """Reads no more than has changed since `previous`, and compiles nothing."""
    if previous and (previous.source, previous.settings) == (source, settings):
        return previous
    if source.is_log:
        log = PassLog(source.text, source.name, settings.options, settings.kernel)
        return Subject(source, settings, steps=log)
    subject = _read(source, settings, previous)
    document, entries = subject.document, subject.entries
    assert document
    if not previous and settings.kernel:
        settings = replace(settings, kernel=document.kernel(settings.kernel).name)
    named = [entry for entry in entries if entry.name == settings.kernel]
    entry = named[min(settings.occurrence, len(named) - 1)] if named else None
    with_lds = (each for each in entries if each.kernel.buffers)
    entry = entry or next(with_lds, None) or next(iter(entries), None)
    if entry:
        settings = replace(settings, kernel=entry.name, occurrence=entry.occurrence)
    subject = replace(subject, settings=settings, entry=entry)
    try:
        steps = Lowering(
            document,
            entry.kernel if entry else None if settings.pipeline else document.kernel(),
            pipeline=settings.pipeline,
            opt=settings.opt,
            pass_files=settings.pass_files,
        )
    except LdsxError as error:
        return replace(subject, problem=str(error))
    return replace(subject, steps=steps)


def _read(source: Source, settings: Settings, previous: Subject | None) -> Subject:
    if previous and previous.source is source and previous.settings.options == settings.options:
        return Subject(source, settings, previous.document, previous.entries, previous.sheet)
    with long_lived():
        document = Document(
            source.text, source.name, settings.options, previous.document if previous else None
        )
        entries = entries_of(document)
    sheet = Sheet(source.lines, document.tree.language)
    return Subject(source, settings, document, entries, sheet)
