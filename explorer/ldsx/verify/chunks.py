"""Verifying one chunk of a file unit by unit, and telling its faults from version drift."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches

from ldsx.base.cancel import CancelToken
from ldsx.base.findings import Finding, Related, Severity
from ldsx.base.plain import naming_character
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.ir.decoders.mlir import without_names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Chunk, Tree
from ldsx.toolchain import dialects
from ldsx.toolchain.compilers import (
    CompileRequest,
    Toolchain,
)
from ldsx.toolchain.diagnostics import Diagnostic, Outcome
from ldsx.toolchain.drift import is_always_wrong, may_be_drift
from ldsx.verify.units import Member, Unit, UnitPlace, Units, UnitText

_BATCH = 32
_UNKNOWN_DIALECT = re.compile(r"Dialect `(\w+)' not found|unregistered dialect")
_MISSING_SYMBOL = re.compile(
    r"does not reference a|must reference a|is undefined|not found in|symbol"
)
_PARSER_WORDS = re.compile(r"(?:custom op '[^']*' )?(?:expected|unexpected|unbalanced)")
_ATTRIBUTE_DIALECT = re.compile(r"[#!](\w+)[.<]")


@record()
class Objection:
    """A finding, placed so that it can be kept while its unit's text is unchanged."""

    code: str
    message: str
    place: UnitPlace
    notes: tuple[tuple[UnitPlace, str], ...] = ()
    stubs: bool = True
    """Whether the text that gave it had the unit's stubs."""


def _misses_symbol(error: Diagnostic) -> bool:
    return bool(_MISSING_SYMBOL.search(without_names(error.message)))


class ChunkVerifier:
    def __init__(
        self,
        tree: Tree,
        chunk: Chunk,
        toolchain: Toolchain,
        parts: dict[Op, Member],
        token: CancelToken,
    ) -> None:
        self._tree, self._chunk, self._toolchain, self._token = tree, chunk, toolchain, token
        self.units = Units(tree, chunk, parts, toolchain.is_embedded)
        offsets = (tree.offset(flaw.span) for flaw in tree.flaws)
        self._flawed = [at for at in offsets if chunk.start <= at < chunk.end]

    def check(
        self, verdicts: dict[tuple[object, ...], Objection | None], only: list[Unit] | None = None
    ) -> Iterator[tuple[Unit, Objection | None]]:
        """Fills in the verdicts that are missing."""
        broken = {op for at in self._flawed for op in self._tree.ops_at(at)}
        fresh = []
        for unit in only or self.units:
            if broken and not broken.isdisjoint(unit.own):
                continue
            if unit.key in verdicts:
                yield unit, verdicts[unit.key]
            else:
                fresh.append(unit)
        for start in range(0, len(fresh), _BATCH):
            batch = fresh[start : start + _BATCH]
            valid = len(batch) > 1 and not self._run(self.units.assemble(batch)).errors
            for unit in batch:
                verdicts[unit.key] = None if valid else self._examine(unit)
                yield unit, verdicts[unit.key]

    def _run(self, assembly: UnitText, unregistered: bool = False) -> Outcome:
        request = CompileRequest(assembly.text, form="none", unregistered=unregistered)
        return self._toolchain.run(request, self._token)

    def _examine(self, unit: Unit, stubs: bool = True) -> Objection | None:
        assembly = self.units.assemble([unit], stubs=stubs)
        if not (outcome := self._run(assembly)).errors:
            return None
        if not outcome.crashed:
            outcome = self._run(assembly, unregistered=True)
        own = self._tree.offset(unit.own[0]) if unit.own else self._chunk.start
        first = UnitPlace(
            next((n for n, s in enumerate(assembly.segments) if s[0] == own), 0), 0, 0
        )
        foreign = sorted(dialects.foreign_dialects(unit.own))
        if not outcome.errors:
            spelled = set(_ATTRIBUTE_DIALECT.findall(assembly.text)) - dialects.UPSTREAM
            lacking = ", ".join(foreign or sorted(spelled))
            what = f"the {lacking} dialect" if lacking else "one of these ops"
            return Objection("not-verified", self._lacks(what), first, stubs=stubs)
        error = next((each for each in outcome.errors if each.line), outcome.errors[0])
        if error.line is None:
            return Objection("not-verified", f"not verified: {error.message}", first, stubs=stubs)
        place = assembly.place(error.line, error.column or 1)
        offset = assembly.offset(self._tree, place)
        path = self._tree.ops_at(offset)
        in_stub = not set(path).isdisjoint(set(unit.stubs) - set(unit.own))
        if in_stub and stubs and "redefinition of symbol" not in error.message:
            return self._examine(unit, stubs=False)  # that function reports its own fault
        if _misses_symbol(error) and (self._flawed or not stubs):
            return None
        if self._flawed and not any(op.is_function for op in path):
            return None  # a stray brace has spilt a function's ops into its module
        code, message = self._classify(error, path, offset, bool(foreign))
        notes = ((assembly.place(n.line, n.column or 1), n.message) for n in error.notes if n.line)
        return Objection(
            code, message, place, tuple(notes) if code != "not-verified" else (), stubs
        )

    def _lacks(self, what: str) -> str:
        remedy = f"{setting('opt')} names a compiler that has it"
        return f"not verified: {self._toolchain.name} lacks {what}; {remedy}"

    def _classify(
        self, error: Diagnostic, path: list[Op], offset: int, foreign: bool
    ) -> tuple[str, str]:
        tree, message = self._tree, error.message
        if missing := _UNKNOWN_DIALECT.search(message):
            dialect = missing[1] or ""
            if meant := self._misspelt(dialect):
                return "invalid-ir", f"there is no dialect '{dialect}'; did you mean '{meant}'?"
            return "not-verified", self._lacks(f"the {dialect} dialect")
        op = path[-1] if path else None
        in_function = any(each.is_function for each in path)
        is_dump = "IR Dump" in tree.text[self._chunk.start : self._chunk.start + 100]
        lone = is_dump or any(each.name == "gpu.func" for each in path[:1])
        if (op and not in_function and op.results) or (lone and _misses_symbol(error)):
            return "not-verified", f"not verified: this is a fragment ({message})"
        if op and not is_always_wrong(message):
            spelled = _ATTRIBUTE_DIALECT.findall(self._chunk.aliases.expand(op.body))
            opaque = set(spelled) - dialects.UPSTREAM
            if self._toolchain.is_embedded and (opaque := opaque - dialects.FLYDSL):
                return "not-verified", self._lacks(f"the {min(opaque)} dialect")
        doubtful = foreign and not is_always_wrong(message) and not self._knows(op)
        if doubtful or may_be_drift(tree, offset, message):
            return "not-verified", (
                f'not verified: {self._toolchain.name} says "{message}", which may be another '
                f"version's syntax; {setting('opt')} names that version's mlir-opt"
            )
        return "syntax" if _PARSER_WORDS.match(message) else "invalid-ir", message

    def _knows(self, op: Op | None) -> bool:
        """The error is about a plain op, whatever foreign ones stand around it."""
        return op is not None and dialects.dialect_of(op.name) in (
            "arith",
            "math",
            "memref",
            "vector",
        )

    def _misspelt(self, dialect: str) -> str | None:
        """The upstream dialect that a name used once or twice is a slip for."""
        known = dialects.UPSTREAM | dialects.FLANG | dialects.TRITON | dialects.FLYDSL
        if dialect in known or dialects.is_iree(dialect):
            return None
        text = self._tree.text
        close = get_close_matches(dialect, sorted(dialects.UPSTREAM), n=1, cutoff=0.65)
        uses = len(re.findall(rf"\b{re.escape(dialect)}\.", text))
        return close[0] if close and uses <= 2 and f"{close[0]}." in text else None

    def finding(self, document: Document, unit: Unit, problem: Objection) -> Finding:
        tree, assembly = self._tree, self.units.assemble([unit], stubs=problem.stubs)
        offset = assembly.offset(tree, problem.place)
        line, column = tree.position(offset)
        related = [
            Related(*tree.position(assembly.offset(tree, at)), note, document.name)
            for at, note in problem.notes
        ]
        token = re.match(r'"?[\w$.%#@^!-]*"?', tree.text[offset : offset + 200])
        end_column = column + max(1, token.end() if token else 0)
        functions = [op for op in tree.ops_at(offset) if op.is_function]
        is_note = problem.code == "not-verified"
        kernel = functions[0].symbol if functions and not is_note else None
        severity: Severity = "note" if is_note else "error"
        return Finding(
            problem.code,
            severity,
            kernel,
            document.name,
            line,
            column,
            naming_character(problem.message, tree.text[offset : offset + 1]),
            tuple(related),
            end_column,
        )
