"""Layouts and waits that remove a Triton kernel's findings. Each is confirmed by compiling it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ldsx.base.edits import Advice, Edit, Fix, Remedies
from ldsx.base.findings import Finding
from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.base.progress import report_progress
from ldsx.base.records import record
from ldsx.document import BOM, Document
from ldsx.fixes.triton_edits import with_groups, with_layout, with_wait_before
from ldsx.ir.triton_gpu import Allocation
from ldsx.producers.builds import Request
from ldsx.producers.triton.compiler import Triton
from ldsx.producers.triton.gluon_source import GluonSource, NotPlainError, spelled
from ldsx.producers.triton.layout_model import Choice, LayoutModel
from ldsx.producers.triton.modules import TritonKernel
from ldsx.steps.machine_findings import machine_document
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access

_MOST_LAYOUTS_COMPILED = 3
_MOST_WAITS_COMPILED = 6
_MOST_PEERS = 8


@record(eq=False)
class Subject:
    """A build, as far as fixing it needs."""

    kernel: TritonKernel
    triton: Triton
    request: Request
    language: Literal["python", "ttgir"] | None
    """Of the text that the user named. None if it is a cache's own, which is not to be edited."""
    ops_of: Callable[[Origin | None], list[Op]]
    peers: Sequence[TritonKernel]
    """The other compiles of that text, which an edit changes too."""
    isa: str | None
    """Its machine code, if that is checked too. The back end joins accesses, so it has the say."""


class _Cost(NamedTuple):
    ways: int
    cycles: float


class Searcher:
    """Keeps what it finds, since the findings on one tensor have one remedy."""

    def __init__(self, subject: Subject, document: Document) -> None:
        self._subject, self._document = subject, document
        self._kernel, self._module = subject.kernel, subject.kernel.module
        self._layouts: dict[Allocation, Remedies] = {}

    def remedies(self, finding: Finding) -> Remedies:
        if finding.code == "missing-wait":
            return self._for_wait(finding)
        if finding.code != "bank-conflict":
            return Remedies()
        ops = self._subject.ops_of(self._document.origin_at(finding.line))
        tensors = self._document.kernel().options.tensors
        lines = {each.line for each in tensors if finding.buffer in (None, each.label)}
        for allocation in self._module.allocations:
            is_its = any(each.op in ops for each in allocation.users)
            if is_its and self._module.tree.line(allocation.instr.op) in lines:
                if allocation not in self._layouts:
                    group = self._declared_with(allocation)
                    self._layouts |= dict.fromkeys(group, self._for_layout(allocation, group))
                return self._layouts[allocation]
        return Remedies()

    # Layouts

    def _for_layout(self, allocation: Allocation, group: list[Allocation]) -> Remedies:
        type, document = allocation.type, self._document
        is_modelled = type.size and type.layout and type.layout.kind in ("swizzled", "padded")
        if not is_modelled or any(each.is_reinterpreted for each in group):
            return Remedies()
        label, accesses = self._accesses_of(document, [allocation])
        report_progress(f"searching layouts for {label}")
        choices = LayoutModel(type, accesses, document.kernel().target).ranked()
        before, confirmed = self._cost(document, group), []
        for choice in choices[:_MOST_LAYOUTS_COMPILED]:
            report_progress(f"compiling with {label} {choice.applied_to(type)}")
            if not (edits := with_layout(self._module, group, choice.applied_to)):
                break
            tried, isa = self._compiled(self._kernel.edited(edits), bool(self._subject.isa))
            in_ir = self._cost(tried, group) if tried else before
            if not (tried and 0 < in_ir.cycles < before.cycles and self._adds_no_fault(tried)):
                continue
            cost = self._machine_cost(tried, isa, group) or in_ir
            if cost.ways <= in_ir.ways:
                confirmed.append((cost, choice, edits, tried))
                break
            # The back end has joined accesses that now collide, so another may do better.
            own = self._machine_cost(document, self._subject.isa, group) or before
            confirmed += [(cost, choice, edits, tried)] * (cost.cycles < own.cycles)
        if not confirmed:
            return Remedies()
        cost, choice, edits, tried = min(confirmed, key=lambda each: each[0])
        old, new = document.map(), tried.map()
        growth = (new.total_bytes or 0) - (old.total_bytes or 0)
        effect = "no conflict" if cost.ways <= 1 else f"{cost.ways} ways are left"
        is_ir = self._subject.language == "ttgir"
        written = str(choice.applied_to(type)) if is_ir else spelled(choice, type)
        title = (
            f"{written} for {label}{self._where(allocation.instr.op)}: {effect}, {growth:+} bytes"
        )

        def in_source() -> Sequence[Edit]:
            if old.occupancy and new.occupancy:
                fitted, fit = (each.workgroups_per_cu for each in (old.occupancy, new.occupancy))
                if fit < fitted:
                    raise NotPlainError(f"{fit} workgroups would fit, not {fitted}")
            return edits if is_ir else self._layout_in_source(allocation, choice)

        return self._offered(title, in_source)

    def _layout_in_source(self, allocation: Allocation, choice: Choice) -> list[Edit]:
        call = self._source.allocation_at(self._place(self._module.origin(allocation.instr.op)))
        if call is None:
            raise NotPlainError("Triton chooses this layout itself; Gluon lets you write it")
        edits, layout = self._source.with_layout(call, choice, allocation.type), self._layout_of
        own = layout(self._kernel, allocation)
        peers = [
            (peer, group)
            for peer in self._subject.peers
            if (group := [each for each in peer.module.allocations if layout(peer, each) is own])
        ]
        if len(peers) > _MOST_PEERS:
            raise NotPlainError(f"{len(peers)} other configs have this layout too")
        for peer, group in peers:
            report_progress(f"compiling another config of {peer.name}")
            is_recast = any(each.is_reinterpreted for each in group)
            changes = None if is_recast else with_layout(peer.module, group, choice.applied_to)
            tried = self._compiled(peer.edited(changes))[0] if changes else None
            if not tried or (tried.analysis().total_bytes or 0) > tried.kernel().target.limit:
                raise NotPlainError("another config has this layout too, and cannot take it")
        return edits

    def _declared_with(self, allocation: Allocation) -> list[Allocation]:
        """The tensors whose layout is the same text of the source."""
        own = self._layout_of(self._kernel, allocation)
        alike = (
            e for e in self._module.allocations if own and self._layout_of(self._kernel, e) is own
        )
        return list(alike) or [allocation]

    def _layout_of(self, kernel: TritonKernel, allocation: Allocation) -> ast.Call | None:
        with suppress(NotPlainError):
            call = self._source.allocation_at(
                self._place(kernel.module.origin(allocation.instr.op))
            )
            return call and self._source.layout_of(call)
        return None

    def _accesses_of(self, document: Document, group: list[Allocation]) -> tuple[str, list[Access]]:
        lines = {self._module.tree.line(each.instr.op) for each in group}
        labels = {e.name: e.label for e in document.kernel().options.tensors if e.line in lines}
        every = (each for accesses in document.analysis().accesses.values() for each in accesses)
        own = [each for each in every if getattr(each.window, "tensor", None) in labels]
        return next(iter(labels.values()), ""), own

    def _machine_cost(self, ir: Document, isa: str | None, group: list[Allocation]) -> _Cost | None:
        code = machine_document(isa, ir.kernel()) if isa else None
        cost = self._cost(code, group) if code and code.kernels else None
        return cost if cost and cost.cycles else None

    def _adds_no_fault(self, tried: Document) -> bool:
        return not (faults := _faults(tried)) or faults <= _faults(self._document)

    def _cost(self, document: Document, group: list[Allocation]) -> _Cost:
        sites = document.analysis().sites
        own = [sites[op] for op in {each.op for each in self._accesses_of(document, group)[1]}]
        own = [site for site in own if site.kind in ("load", "store")]
        cycles = sum((site.cycles or 0) * site.executions for site in own)
        return _Cost(max((site.ways for site in own), default=0), cycles)

    # Waits

    def _for_wait(self, finding: Finding) -> Remedies:
        users = {user.op for each in self._module.allocations for user in each.users}
        ops = self._subject.ops_of(self._document.origin_at(finding.line))
        if (read := next((op for op in ops if op in users), None)) is None:
            return Remedies()
        known = self._late_ops(self._document, self._kernel, self._subject.ops_of)
        for _, (wait, groups) in zip(range(_MOST_WAITS_COMPILED), self._waits(read), strict=False):
            report_progress(f"compiling with wait_group({groups})")
            edits = self._wait_edits(read, wait, groups)
            changed = self._kernel.edited(edits)
            if tried := self._compiled(changed)[0]:
                left = self._late_ops(tried, changed, changed.ops_at)
                if self._kernel.number_of(read) not in left and (left <= known or not groups):
                    return self._wait_remedy(read, wait, groups, edits)
        return Remedies()

    def _waits(self, read: Op) -> Iterator[tuple[Op | None, int]]:
        """A wait to tighten, or None for a new one before the read. The loosest comes first."""
        tree = self._module.tree
        around = tree.ops_at(tree.offset(read))
        earlier = [
            (op, groups)
            for op, groups in self._module.waits()
            if tree.offset(op) < tree.offset(read)
            and tree.ops_at(tree.offset(op))[-2] is around[-2]
        ]
        for wait, groups in earlier[-1:]:
            looser = range(groups - 1, 0, -1)[: _MOST_WAITS_COMPILED - 3]
            yield from ((wait, each) for each in (*looser, 0) if each < groups)
        yield from ((None, 1), (None, 0))

    def _wait_edits(self, read: Op, wait: Op | None, groups: int) -> list[Edit]:
        module = self._module
        if wait is None:
            return [with_wait_before(module, read, groups)]
        origin = module.origin(wait) if self._subject.language != "ttgir" else None
        alike = (op for op, _ in module.waits() if origin and str(module.origin(op)) == str(origin))
        return [with_groups(module, each, groups) for each in {wait, *alike}]

    def _wait_remedy(self, read: Op, wait: Op | None, groups: int, edits: list[Edit]) -> Remedies:
        is_ir = self._subject.language == "ttgir"

        def in_source() -> Sequence[Edit]:
            place = self._place(self._module.origin(wait or read))
            edit = self._source.with_groups if wait else self._source.with_wait_before
            return [edit(place, groups)]

        written = f"ttg.async_wait {{num = {groups}}}" if is_ir else f"wait_group({groups})"
        title = written + self._where(wait or read, "on" if wait else "before")
        return self._offered(title, (lambda: edits) if is_ir else in_source)

    @staticmethod
    def _late_ops(
        document: Document, kernel: TritonKernel, ops_of: Callable[[Origin | None], list[Op]]
    ) -> set[int]:
        """The ops at which a load may still be in flight."""
        lines = (each.line for each in document.check().findings if each.code == "missing-wait")
        return {kernel.number_of(op) for line in lines for op in ops_of(document.origin_at(line))}

    # Both

    def _compiled(
        self, kernel: TritonKernel, with_isa: bool = False
    ) -> tuple[Document | None, str | None]:
        compiled = kernel.compile(self._subject.triton, "amdgcn" if with_isa else "llir")
        if compiled.error or not compiled.llir:
            return None, None
        own = self._document.kernel().options
        said = Options(values=own.values, registers=own.registers, assume=own.assume)
        said = said if kernel.name == self._kernel.name else Options()
        return kernel.document_of(compiled, said), compiled.amdgcn

    def _offered(self, title: str, edits: Callable[[], Sequence[Edit]]) -> Remedies:
        try:
            return Remedies(fixes=(Fix(title, tuple(edits())),))
        except NotPlainError as why:
            return Remedies(advice=(Advice(title, str(why)),))

    def _where(self, op: Op, word: str = "on") -> str:
        origin, request = self._module.origin(op), self._subject.request
        if self._subject.language == "ttgir":
            return f" {word} line {self._module.tree.line(op)}"
        if origin is None:
            return ""
        is_own = origin.is_in(request.path or request.name)
        return f" {word} {'line ' if is_own else Path(origin.file).name + ':'}{origin.line}"

    def _place(self, origin: Origin | None) -> Origin:
        request = self._subject.request
        if not (origin and origin.is_in(request.path or request.name)):
            where = f"it stands in {Path(origin.file).name}" if origin else "its source is unknown"
            raise NotPlainError(where)
        return origin

    @cached_property
    def _source(self) -> GluonSource:
        if self._subject.language != "python":
            raise NotPlainError("this is Triton's own output; name the Python file to edit that")
        return GluonSource(self._subject.request.text.removeprefix(BOM))


def _faults(document: Document) -> set[str]:
    found = document.check_alone(document.kernel(), every_value=False).findings
    return {each.code for each in found if each.is_fault}
