"""What analysing a kernel says about the buffer, access, launch, wait or value under a cursor."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePath

from ldsx.assist.counters import counters, wait_effects
from ldsx.assist.descriptions import op_under
from ldsx.assist.lane_values import argument_lanes, result_lanes
from ldsx.assist.markdown import code, escaped, table
from ldsx.assist.placed import Pictures, PlacedKernel
from ldsx.base.findings import Finding
from ldsx.base.records import record
from ldsx.base.settings import ASSUMED
from ldsx.checks.rules.dynamic_size import dynamic_need
from ldsx.document import Document
from ldsx.draw.banks import bank_use, draw_banks
from ldsx.draw.lanes import ranges_in_words
from ldsx.draw.lds_map import Focus, draw_map
from ldsx.draw.picture import Picture
from ldsx.draw.timeline import draw_timeline, interval_of
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import DirectLoad
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.launches import Launch
from ldsx.maps import KernelMap, MappedAccess, MappedView
from ldsx.syntax.mlir.value_types import type_of
from ldsx.syntax.names import Definition, Names
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.sites import Site

Paragraph = str | Picture
"""A string is Markdown."""

HOVER_WIDTH = 76
_MOST_RANGES = 4


@record()
class Explanation:
    paragraphs: tuple[Paragraph, ...] = ()
    leads: bool = False
    """It matters more than what `describe` says, as it does for all but a plain value."""
    has_buffer: bool = False
    """It is about an LDS buffer, or an access to one."""


def explain(document: Document, names: Names, offset: int) -> Explanation:
    if not (kernel := document.kernel_at(offset)):
        return Explanation()
    subject = Pointed(document, names, kernel, offset)
    is_value = subject.name is not None and subject.name.kind == "value"
    leads = not is_value or bool(subject.buffer or subject.view)
    return Explanation(
        tuple(subject.paragraphs()), leads, bool(subject.buffer or subject.view or subject.site)
    )


class Pointed:
    """What a cursor points at, seen from one kernel."""

    def __init__(self, document: Document, names: Names, kernel: Kernel, offset: int) -> None:
        self.document, self.tree, self.kernel = document, document.tree, kernel
        self.analysis = document.analysis(kernel)
        self.names, self.placed = names, PlacedKernel(document, kernel)
        self.name = names.at(offset)
        self.definition = names.definition(self.name) if self.name else None
        self.op = op_under(self.tree, offset)

    @property
    def map(self) -> KernelMap:
        return self.document.map(self.kernel)

    @cached_property
    def defining_op(self) -> Op | None:
        found = self.definition
        if not found or found.name.kind != "value" or found.is_argument:
            return None
        return op_under(self.tree, found.name.start)

    @cached_property
    def buffer(self) -> Buffer | None:
        if not (found := self.definition):
            return None
        label = found.name.text.replace('"', "")
        if (instr := self._instr(self.defining_op)) and instr.row.opcode == "address_of":
            label = f"@{instr.symbol}"
        for buffer in self.kernel.buffers:
            place = self.tree.offset(buffer.place)
            if place == found.name.start if buffer.value else buffer.label == label:
                return buffer
        return None

    @cached_property
    def view(self) -> MappedView | None:
        op = self.defining_op
        if not ((instr := self._instr(op)) and instr.row.effect == "alias"):
            return None
        pairs = zip(self.analysis.views, self.map.views, strict=True)
        return next((mapped for view, mapped in pairs if view.op is op), None)

    @cached_property
    def site(self) -> Site | None:
        return self.analysis.sites.get(self.op) if self.op else None

    def paragraphs(self) -> Iterator[Paragraph]:
        op, found = self.op, self.definition
        if self.buffer or self.view:
            yield from self._buffer(self.buffer) if self.buffer else self._view()
            yield from self._operation() if self.site else [self._drawn()]
        elif found and found.name.kind == "value":
            yield from self._value(found)
            opcode = instr.row.opcode if (instr := self._instr(op)) else None
            if opcode == "direct_load" or (self.defining_op is op and opcode == "access"):
                yield from self._operation()
            elif (launch := self._launch) and found.name.text == launch.dynamic_value:
                yield from self._launched(launch)
        elif not found or found.name.kind == "symbol":
            yield from self._operation()

    def pictures(self, width: int, findings: Iterable[Finding]) -> Pictures:
        here = self.tree.line(self.op) if self.op else 0
        return self.placed.pictures(width, here, self._focus(), findings)

    def _focus(self) -> Focus:
        named = self.buffer or self.view
        line = self.tree.line(self.site.op) if self.site else None
        return self.placed.focus(line, named.name if named else None)

    def _drawn(self, whole: bool = False) -> Picture:
        return draw_map(
            self.map, HOVER_WIDTH, self._focus(), heading=whole, table=whole, most_lanes=4
        )

    def _buffer(self, buffer: Buffer) -> Iterator[str]:
        label, lds = code(buffer.label), self.map
        size = "size unknown" if buffer.size is None else f"size **{buffer.size:,} B**"
        if buffer.kind == "private":
            yield f"{label} is each thread's private memory, not LDS: {size}"
        elif buffer.kind == "argument":
            yield f"{label} is LDS that the caller passes in: offset unknown · {size}"
        elif buffer.kind == "dynamic":
            given = self.kernel.dynamic_bytes
            size = "size set at launch" if given is None else f"size **{given:,} B** at launch"
            offset = self.analysis.layout.dynamic_offset
            place = "never used" if offset is None else f"offset **{offset:,}**"
            yield f"**Dynamic LDS** {label}: {place} · {size} · alignment {buffer.align}"
        else:
            line = self.tree.line(buffer.place)
            own = next(b for b in lds.buffers if (b.name, b.line) == (buffer.name, line))
            label = code(own.label)
            facts = [size, f"alignment {own.align}"]
            if own.offset is None:
                facts.append(escaped(own.note or lds.unknown or "no offset"))
            else:
                padding = f"{own.padding:,} B of padding before it" if own.padding else "no padding"
                facts = [f"offset **{own.offset:,}**", *facts, padding]
            yield f"**LDS buffer** {label}: {' · '.join(facts)}"

    def _view(self) -> Iterator[str]:
        view = self.view
        assert view
        offset = "offset unknown" if view.offset is None else f"offset **{view.offset:,}**"
        size = "size unknown" if view.bytes is None else f"size **{view.bytes:,} B**"
        whole = next(each.label for each in self.kernel.buffers if each.name == view.buffer)
        yield f"**LDS view** {code('%' + view.name)} of {code(whole)}: {offset} · {size}"

    def _value(self, found: Definition) -> list[str]:
        op, name = self.defining_op, found.name.text
        type = type_of(found, self.tree) or ""
        if type.startswith(("f", "bf")):
            return []
        if found.op is self.kernel.op and found.op.is_function and self._is_parameter(name):
            pinned = self.kernel.pinned.get(name)
            return [] if pinned is None else [f"Value: **{pinned}**, pinned or from its launch"]
        instr = self._instr(op)
        if not (op and instr and instr.results):
            return self._at_first_use(found, type == "i1")
        result = op.results.index(name) if name in op.results else 0
        if self.name and len(op.results) > 1:
            after = self.tree.text[self.name.end : self.name.end + 6]
            packed = re.match(r"#(\d+)", after)
            result += int(packed[1]) if packed else 0
        is_boolean = type == "i1" or instr.row.opcode in ("compare", "compare_float")
        return result_lanes(self.analysis, instr, result, is_boolean)

    def _at_first_use(self, found: Definition, is_boolean: bool) -> list[str]:
        """For an argument of a block or a loop, or a phi."""
        for use in self.names.references(found.name):
            user = self._instr(op_under(self.tree, use.start))
            names = [each.name for each in user.operands] if user and not user.regions else []
            if user and found.name.text in names:
                return argument_lanes(self.analysis, user, names.index(found.name.text), is_boolean)
        return []

    def _instr(self, op: Op | None) -> Instr | None:
        return self.kernel.instr_of(op) if op else None

    def _is_parameter(self, name: str) -> bool:
        return any(each.name == name[1:] for each in self.kernel.parameters)

    @cached_property
    def _launch(self) -> Launch | None:
        return next((each for each in self.kernel.launches if each.op is self.op), None)

    def _operation(self) -> Iterator[Paragraph]:
        yield from self._effect()
        origin = self.kernel.origin_of(self.op) if self.op and self._is_about_lds else None
        if origin:
            own = origin.in_users_code()
            yield f"From {code(f'{PurePath(own.file).name}:{own.line}')}"

    @property
    def _is_about_lds(self) -> bool:
        instr = self._instr(self.op)
        return bool(self.site or (instr and instr.row.opcode in ("wait", "barrier")))

    def _effect(self) -> Iterator[Paragraph]:
        op = self.op
        if op is None:
            return
        if self._launch or op is self.kernel.op:
            yield from self._launched(self._launch) if self._launch else ()
            yield self._drawn(whole=op is self.kernel.op)
        elif not (instr := self._instr(op)):
            return
        elif instr.row.opcode == "wait" and self.kernel.target.is_amd:
            yield from wait_paragraphs(self.analysis, instr)
        elif instr.row.opcode == "direct_load":
            yield from self._transfer(instr)
        elif self.site:
            yield from self._access(self.site)
        elif instr.row.opcode in ("barrier", "assembly") and self.analysis.sites:
            first = interval_of(self.analysis, self.tree.line(op))
            if first is not None:
                yield draw_timeline(self.analysis, self.map, HOVER_WIDTH, first=first, count=2)

    def _bytes(self, site: Site) -> str:
        if site.undecided:
            return f"its bytes are unknown: {escaped(site.undecided)}"
        spans, tensors = [], tensor_labels(self.map, self.placed.accesses[self.tree.line(site.op)])
        for buffer, (start, end) in site.ranges.items():
            base = self.analysis.base_of(buffer)
            span = f"**{start + (base or 0):,}..{end + (base or 0):,}**"
            word = "from the start of" if base is None else "in"
            names = ", ".join(map(code, tensors or [buffer.label] if buffer else tensors))
            spans.append(f"{span} {word} {names}" if names else span)
        return f"bytes {' and '.join(spans)}" if spans else "no lane takes part"

    def _access(self, site: Site) -> Iterator[Paragraph]:
        width = f"{site.width} B per lane · " if site.width else ""
        yield f"**LDS {site.kind}**: {width}{self._bytes(site)}"
        if site.ranges:
            yield self._drawn()
        if site.cycles is not None:
            use = bank_use(self.analysis, self.tree.line(site.op))
            yield draw_banks(use, HOVER_WIDTH, depth=4, key=False)

    def _transfer(self, instr: Instr) -> Iterator[Paragraph]:
        site, load = self.site, instr.payload_if(DirectLoad)
        width = f"{site.width} B per lane · " if site and site.width else ""
        yield "**Direct load to LDS**" + (f": {width}{self._bytes(site)}" if site else "")
        if load:
            roles = ((code(instr.with_names(text)), role) for text, role in load.roles)
            yield table(("Operand", "Meaning"), roles)
        if site and site.waves:
            waves = (ranges_in_words(runs, _MOST_RANGES) or "nothing" for runs in site.waves)
            yield table(("Wave", "Writes bytes"), ((str(n), said) for n, said in enumerate(waves)))
            yield self._drawn()

    def _launched(self, launch: Launch) -> Iterator[str]:
        kernel, given = self.kernel, launch.dynamic_bytes
        need, static = dynamic_need(self.analysis), self.analysis.layout.static_bytes
        needed = f"{'' if need.exact else 'at least '}{need.size:,} B"
        if given is not None and given < need.size:
            needed = f"**{needed}: {need.size - given:,} B short**"
        elif not need.exact and not need.size:
            needed = "unknown"
        stated = kernel.stated_block
        rows = [
            ("Dynamic LDS", "set at run time" if given is None else f"{given:,} B", needed),
            ("Block", _size(launch.block), _size(stated) if stated else "any"),
            ("Grid", _size(launch.grid), "any"),
        ]
        if static is not None and given is not None:
            limit = f"at most {kernel.target.limit:,} B on {kernel.target.name}"
            rows.append(("All LDS", f"{static + given:,} B", limit))
        yield f"**Launch** of {code('@' + kernel.name)}"
        yield table(("", "Gives", "Needs"), rows)


def wait_paragraphs(analysis: Analysis, instr: Instr) -> Iterator[str]:
    if not (decoded := counters(analysis, instr)):
        unread = "**Wait**: its count is an operand, and no thread reaches it"
        yield from list(wait_effects(analysis, instr)) or [unread]
        return
    chip = analysis.kernel.target.name + ASSUMED * analysis.kernel.target_assumed
    rows = (
        (f"`{each.name}`", each.counts, "any: no wait")
        if each.allowed is None
        else (f"`{each.name}({each.allowed})`", each.counts, f"**{each.allowed or 'none'}**")
        for each in decoded
    )
    yield f"**Wait**, decoded for {chip}. It holds one wave; it is no barrier."
    yield table(("Counter", "Counts", "May stay in flight"), rows)
    yield from wait_effects(analysis, instr)


def tensor_labels(lds: KernelMap, accesses: Iterable[MappedAccess]) -> list[str]:
    """The user's names for the tensors that these accesses touch."""
    names = {name for each in accesses for name in each.views}
    return [view.label for view in lds.views if view.name in names]


def _size(sizes: tuple[int, ...] | None) -> str:
    return "×".join(map(str, sizes)) if sizes else "set at run time"
