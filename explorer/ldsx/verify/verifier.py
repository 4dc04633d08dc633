"""MLIR's own parser and verifier, as findings at their places in the file."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Chunk, Tree
from ldsx.toolchain.compilers import (
    CompileRequest,
    Toolchain,
    find_toolchain,
    iree_toolchain,
    named_program,
)
from ldsx.toolchain.diagnostics import CompilerLost
from ldsx.toolchain.traced_text import without_locations

if TYPE_CHECKING:
    from ldsx.verify.chunks import ChunkVerifier, Objection
    from ldsx.verify.units import Member

_IREE_OP = re.compile(r"(?<![\w%@.$-])(?:hal|stream|flow|util|iree_\w+)\.[a-z]")


class Verifier:
    """Keep one for each open file. Its methods may be called from any thread.

    Findings are `syntax`, `invalid-ir`, and at most one `not-verified`. A function in which ldsx's
    reader already found a syntax error is left out. `llvm_tools` has LLVM IR and assembly.
    """

    def __init__(self, opt: str | None = None) -> None:
        self._opt = opt
        self._lock = threading.Lock()
        self._parts: dict[Op, Member] = {}
        self._verdicts: dict[tuple[object, ...], Objection | None] = {}
        self._toolchain: Toolchain | None = None
        try:
            self._toolchain = find_toolchain(opt)
        except LdsxError:
            if named_program(opt):
                raise

    def start(self) -> None:
        """Begin loading the compiler, without waiting. Call it before reading the file."""
        if self._toolchain:
            self._toolchain.warm()

    def submit(self, document: Document) -> Callable[[], list[Finding]]:
        """Start `verify_once` in the background. What it returns waits for the findings."""
        ended: list[list[Finding] | Exception] = []  # a `Future` would import all of `logging`

        def work() -> None:
            try:
                ended.append(self.verify_once(document))
            except Exception as error:
                ended.append(error)

        def wait() -> list[Finding]:
            thread.join()
            if isinstance(ended[0], Exception):
                raise ended[0]
            return ended[0]

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        return wait

    def verify_once(self, document: Document, token: CancelToken | None = None) -> list[Finding]:
        """For a file that will not be edited: one call to the compiler if it is valid."""
        tree = document.tree
        is_plain = len(tree.chunks) == 1 and not tree.flaws and tree.language == "mlir"
        if self._toolchain and is_plain:
            request = CompileRequest(without_locations(tree.text), form="none", unregistered=False)
            with suppress(CompilerLost):
                if not self._toolchain.run(request, token).errors:
                    return []
        return self.verify(document, token)

    def verify(self, document: Document, token: CancelToken | None = None) -> list[Finding]:
        """Function by function, asking only about what changed since the last call.

        Raises Cancelled after `token.cancel()`; what was verified by then is kept.
        """
        tree = document.tree
        if tree.language != "mlir":
            from ldsx.verify.llvm_tools import rejections

            own = list(_in_llvm_ir(document)) if tree.language == "llvm" else []
            return own or list(rejections(document, token or CancelToken()))
        if not tree.has_ops:
            return []
        if self._toolchain is None:
            why = "no MLIR compiler is installed; name an mlir-opt in LDSX_OPT"
            return [_not_verified(document, why)]
        found: list[Finding] = []
        with self._lock:
            parts: dict[Op, Member] = {}
            verdicts: dict[tuple[object, ...], Objection | None] = {}
            for chunk in tree.chunks:
                checker = self._of_chunk(tree, chunk, token or CancelToken())
                parts |= checker.units.parts
                try:
                    for unit, problem in checker.check(self._verdicts):
                        verdicts[unit.key] = problem
                        found += [checker.finding(document, unit, problem)] if problem else []
                except CompilerLost as error:
                    found.append(_not_verified(document, str(error)))
            self._parts, self._verdicts = parts, verdicts
        return _said_once(found)

    def verify_function(
        self, document: Document, op: Op, token: CancelToken
    ) -> list[Finding] | None:
        """One function's findings; None if it is not verified by itself."""
        tree = document.tree
        if self._toolchain is None or tree.language != "mlir":
            return None
        chunk = tree.chunk_at(tree.offset(op))
        with self._lock:
            checker = self._of_chunk(tree, chunk, token)
            if not (op in checker.units.parts and checker.units.parts[op].is_definition):
                return None
            checked = checker.check(self._verdicts, [checker.units.of_function(op)])
            with suppress(CompilerLost):
                return [checker.finding(document, unit, why) for unit, why in checked if why]
        return None

    def _of_chunk(self, tree: Tree, chunk: Chunk, token: CancelToken) -> ChunkVerifier:
        from ldsx.verify.chunks import ChunkVerifier

        assert self._toolchain
        head = tree.text[chunk.start : min(chunk.end, chunk.start + 20_000)]
        is_iree = not named_program(self._opt) and "hal." in head and _IREE_OP.search(head)
        toolchain = (is_iree and iree_toolchain()) or self._toolchain
        return ChunkVerifier(tree, chunk, toolchain, self._parts, token)


def _not_verified(document: Document, why: str) -> Finding:
    return Finding("not-verified", "note", None, document.name, 1, 1, f"not verified: {why}")


def _in_llvm_ir(document: Document) -> Iterator[Finding]:
    from ldsx.syntax.llvm.rules import first_breaches

    for function, start, end, message in first_breaches(document.tree):
        line, column = document.tree.position(start)
        place = function.symbol, document.name, line, column
        yield Finding("invalid-ir", "error", *place, message, (), column + end - start)


def _said_once(found: list[Finding]) -> list[Finding]:
    ordered = sorted(set(found), key=lambda each: (each.line, each.column, each.message))
    notes = [each for each in ordered if each.code == "not-verified"]
    if len(notes) > 1:
        notes[0] = replace(notes[0], message=f"{notes[0].message} (and {len(notes) - 1} more)")
    return [each for each in ordered if each.code != "not-verified"] + notes[:1]
