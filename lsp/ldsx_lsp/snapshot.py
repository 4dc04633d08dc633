"""One version of an open text, and the only place where offsets become LSP positions."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ldsx import LdsxError
from ldsx.base.options import Options
from ldsx.session import Input, Session, Settings
from ldsx.syntax.name_lookup import names_of

if TYPE_CHECKING:
    from ldsx import Document, Edit, Finding
    from ldsx.session import Overview
    from ldsx.syntax.names import Names

Json = dict[str, Any]

STEP_SCHEME = "ldsx-step:"

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_SEVERITIES = {"error": 1, "warning": 2, "note": 3}
_UNNECESSARY = 1
_NEEDLESS = ("unused-buffer", "redundant-barrier")


@dataclass(frozen=True, slots=True)
class Source:
    """All that a snapshot is made from, so that a worker can make its own."""

    uri: str
    name: str
    text: str
    options: Options
    encoding: str
    saved: str | None = None
    """For a program's source, the text that is compiled. Unsaved edits only move the results."""
    compiler: tuple[str | None, tuple[str, ...]] | None = (None, ())
    """The HIP compiler and its flags; None in a workspace that is not trusted."""
    builds: int = 0
    """It grows when the builds have changed though the text has not."""

    @property
    def is_step(self) -> bool:
        return self.uri.startswith(STEP_SCHEME)


@dataclass(slots=True)
class _Named:
    """What the user named, which for a source outlasts their unsaved edits."""

    session: Session
    failure: LdsxError | None = None
    """Kept, so that a source that does not compile is not tried again at each request."""


class Snapshot:
    def __init__(self, source: Source, previous: Snapshot | None = None) -> None:
        self.source, self.text = source, source.text
        self.generation: int = previous.generation + 1 if previous else 0
        """One more than that of the snapshot against which `tree.change` is measured."""
        self.refusal: LdsxError | None = None
        """Why the text cannot be read at all. The document then holds only its lines."""
        self.reported: dict[tuple[int, int], Any] = previous.reported if previous else {}
        """What a worker last sent of the kernel at each place, for as long as its check stands."""
        # A blank in place of a byte order mark keeps every offset.
        text = f" {self.text[1:]}" if self.text.startswith("\ufeff") else self.text
        lender = previous.session if previous else None
        path = Path(source.name) if source.uri.startswith("file:") else None
        cc, flags = source.compiler or (None, ())
        settings = Settings(source.options, cc=cc, cc_flags=flags)
        self.is_source = source.saved is not None
        self.session: Session = Session(Input(source.name, text, path), settings, lender)
        self.named = _Named(self.session)
        if previous and self.is_source and replace(previous.source, text=source.text) == source:
            self.named = previous.named
        elif source.saved is not None:
            self.named = _Named(Session(Input(source.name, source.saved, path), settings))
        try:
            self.document = self._blanked(text) if self.is_source else self.session.document
        except LdsxError as error:
            self.refusal, self.document = error, self._blanked(text)
        self.tree = self.document.tree
        self._codec, self._unit = _CODECS[source.encoding]

    def _blanked(self, text: str) -> Document:
        """Only its lines."""
        self.session = Session(Input("", re.sub(r"[^\r\n]+", lambda run: " " * len(run[0]), text)))
        return self.session.document

    @property
    def comment(self) -> str:
        """What starts one."""
        if self.is_source and self.source.name.endswith(".py"):
            return "#"
        return "//" if self.tree.language == "mlir" else ";"

    @property
    def is_foreign(self) -> bool:
        """It is a source with no kernel, or another machine's assembly: ldsx has nothing to say."""
        if self.is_source:
            return not self.named.session.input.is_source
        is_assembly = self.source.name.lower().endswith(".s")
        return is_assembly and not self.refusal and self.tree.language != "amdgcn"

    def produced(self) -> Session:
        """The session of what the user named. Raises if that needs trust, and there is none."""
        kind = self.named.session.input.kind
        if kind and kind.runs_compiler and self.source.compiler is None:
            raise LdsxError("ldsx compiles no source in a workspace that is not trusted")
        return self.named.session

    @cached_property
    def overview(self) -> Overview | None:
        """None for a text that is read as it stands. It may compile, so only a worker asks."""
        from ldsx.session import Overview

        if self.named.failure:
            raise self.named.failure
        try:
            session = self.produced()
            if not session.production:
                return None
        except LdsxError as error:
            self.named.failure = error
            raise
        return Overview(session, self.text if self.is_source else None)

    @cached_property
    def names(self) -> Names:
        return names_of(self.tree)

    def changed(self, changes: list[Json]) -> Snapshot:
        """Changes that run backwards through the text, as a rename's do, cost one rereading."""
        base, pieces, kept = self, list[str](), len(self.text)
        for change in changes:
            if not change.get("range"):
                base, pieces, kept = base._with(change["text"]), [], len(change["text"])
                continue
            start, end = base.span(change["range"])
            if pieces and end >= kept:
                base, pieces = base._with(base.text[:kept] + "".join(pieces[::-1])), []
                (start, end), kept = base.span(change["range"]), len(base.text)
            pieces += [base.text[end:kept], change["text"]]
            kept = start
        return base._with("".join([base.text[:kept], *pieces[::-1]])) if pieces else base

    def _with(self, text: str) -> Snapshot:
        return Snapshot(replace(self.source, text=text), self)

    def offset(self, position: Json) -> int:
        """A position past its line's end means that end."""
        line, units = position["line"] + 1, max(0, position["character"])
        start = self.tree.line_start(line)
        own = self.text[start : min(start + units, self.tree.line_start(line + 1))].rstrip("\r\n")
        if own.isascii():
            return start + len(own)
        before = own.encode(self._codec, "replace")[: units * self._unit]
        return start + len(before.decode(self._codec, "ignore"))

    def span(self, range: Json) -> tuple[int, int]:
        start = self.offset(range["start"])
        return start, max(start, self.offset(range["end"]))

    def units(self, text: str) -> int:
        return (
            len(text) if text.isascii() else len(text.encode(self._codec, "replace")) // self._unit
        )

    def position(self, offset: int) -> Json:
        line, column = self.tree.position(offset)
        before = column - 1
        if not self.text.isascii():
            before = self.units(self.text[offset - before : offset])
        return {"line": line - 1, "character": before}

    def range(self, start: int, end: int) -> Json:
        return {"start": self.position(start), "end": self.position(end)}

    def location(self, start: int, end: int) -> Json:
        return {"uri": self.source.uri, "range": self.range(start, end)}

    @property
    def source_start(self) -> int:
        """Where the offsets of a source's fixes count from: past its byte order mark."""
        return int(self.is_source and self.text.startswith("\ufeff"))

    def workspace_edit(self, edits: Iterable[Edit], start: int = 0) -> Json:
        listed = [
            {"range": self.range(start + e.start, start + e.end), "newText": e.text} for e in edits
        ]
        return {"changes": {self.source.uri: listed}}

    def _on_line(self, line: int, column: int, end_column: int | None = None) -> tuple[int, int]:
        start, length = self.tree.line_start(line), len(self.tree.line_text(line))
        end = length if end_column is None else min(end_column - 1, length)
        if self.is_source and column <= 1:  # a compiler's way to say that it has no column
            column = 1 + length - len(self.text[start : start + length].lstrip())
        return start + min(column - 1, end), start + end

    def line_range(self, line: int) -> Json:
        return self.range(*self._on_line(line, 1))

    def encoded(self, finding: Finding) -> str:
        return json.dumps(self.diagnostic(finding))

    def diagnostic(self, finding: Finding) -> Json:
        diagnostic = {
            "range": self.range(*self._on_line(finding.line, finding.column, finding.end_column)),
            "severity": _SEVERITIES[finding.severity],
            "code": finding.code,
            "source": "ldsx",
            "message": finding.message,
        }
        if finding.related:
            diagnostic["relatedInformation"] = [
                {"location": self.location(*self._on_line(r.line, r.column)), "message": r.message}
                for r in finding.related
                if r.file in (None, finding.file)
            ]
        if finding.code in _NEEDLESS:
            diagnostic["tags"] = [_UNNECESSARY]
        return diagnostic
