"""A kernel and its pictures on the lines of the text that the user sees, such as their source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, cached_property, reduce

from ldsx.base.findings import Finding
from ldsx.base.options import Options
from ldsx.base.records import record
from ldsx.document import Document
from ldsx.draw.banks import BankUse, bank_use, draw_banks
from ldsx.draw.lds_map import Focus, draw_map
from ldsx.draw.picture import Picture
from ldsx.draw.timeline import draw_timeline, interval_of, shows_bytes
from ldsx.draw.touched import OpLines, bytes_touched, own_lines
from ldsx.ir.instr import Instr
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.naming import arguments_of, label_of
from ldsx.maps import KernelMap, MappedAccess, MappedBuffer, MappedView
from ldsx.producers.builds import Build
from ldsx.producers.placing import Placer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis


@record()
class Pictures:
    line: int | None
    """Of the buffer or access under the cursor."""
    map: Picture
    banks: Picture | None
    timeline: Picture | None


class PlacedKernel:
    """With no `placers`, the lines are those of its own document."""

    def __init__(
        self,
        document: Document,
        kernel: Kernel,
        placers: Sequence[Placer] = (),
        build: Build | None = None,
        lds: KernelMap | None = None,
    ) -> None:
        """`lds` takes the place of its own map, as one with the source's names does."""
        self._lds, self._replays = lds, dict[object, PlacedKernel]()
        self.document, self.kernel, self.placers, self.build = document, kernel, placers, build
        self.name, self.title = kernel.name, build.title if build else None

    @property
    def label(self) -> str:
        """Its name in the user's source."""
        return label_of(self.kernel)

    @property
    def analysis(self) -> Analysis:
        return self.document.analysis(self.kernel)

    def line_of(self, op: Op) -> int:
        return reduce(lambda line, each: each.line(line), self.placers, self.document.tree.line(op))

    @cached_property
    def line(self) -> int:
        return self.line_of(self.kernel.op)

    @cached_property
    def lines(self) -> OpLines:
        if not self.placers:
            return own_lines(self.analysis)
        return OpLines(self.analysis, cache(self.line_of))

    @cached_property
    def map(self) -> KernelMap:
        own = self._lds or self.document.map(self.kernel)
        return reduce(lambda lds, each: each.map(lds), self.placers, own)

    @property
    def parts(self) -> list[MappedBuffer | MappedView]:
        return [*self.map.buffers, *self.map.views]

    @cached_property
    def accesses(self) -> dict[int, list[MappedAccess]]:
        """By line. One line of a source makes many."""
        found: dict[int, list[MappedAccess]] = {}
        for access in self.map.accesses:
            found.setdefault(access.line, []).append(access)
        return found

    @cached_property
    def synchronizers(self) -> dict[int, list[Instr]]:
        """The waits and barriers, by line."""
        found: dict[int, list[Instr]] = {}
        for body in self.kernel.bodies:
            for instr in (*body.having("wait"), *body.having("barrier")):
                found.setdefault(self.lines.line(instr.op), []).append(instr)
        return found

    def name_in_text(self, name: str) -> str:
        """Of an argument that a finding names as the user does."""
        names = {**arguments_of(self.kernel), **(self.build.names if self.build else {})}
        return next((raw for raw, own in names.items() if own == name), name)

    def showing(self, finding: Finding | None) -> PlacedKernel:
        """With the values of a finding's witness, whose intervals are those of that run."""
        given = finding.witness.values if finding and finding.witness else None
        if not (values := tuple((self.name_in_text(name), n) for name, n in (given or {}).items())):
            return self
        if values not in self._replays:
            pinned = self.kernel.with_options(Options(values=values))
            self._replays[values] = PlacedKernel(
                self.document, pinned, self.placers, self.build, self._lds
            )
        return self._replays[values]

    def declared_on(self, line: int) -> list[str]:
        """The names of the buffers and tensors that a line makes."""
        return [each.name for each in self.parts if each.line == line]

    def focus(self, line: int | None, buffer: str | None = None) -> Focus:
        line = line if line in self.accesses else None
        ranges = bytes_touched(self.analysis, line, self.lines) if line else ()
        return Focus(buffer=buffer, line=line, ranges=ranges)

    def banks(self, line: int, wave: int | None = None, turn: int | None = None) -> BankUse | str:
        return bank_use(self.analysis, line, wave, turn, self.lines)

    def interval_of(self, line: int) -> int | None:
        return interval_of(self.analysis, line, self.lines)

    def pictures(
        self, width: int, here: int, focus: Focus, findings: Iterable[Finding]
    ) -> Pictures:
        """The timeline marks the witness of the finding that is nearest to the line `here`."""
        lds = self.map
        costed = [each for each in lds.accesses if each.cycles is not None]
        worst = max(costed, key=lambda each: each.ways, default=None)
        line = focus.line or (worst and worst.line)
        faults = filter(shows_bytes, findings)
        finding = min(faults, key=lambda each: abs(each.line - here), default=None)
        run = self.showing(finding)
        first = None if finding and finding.line == here else run.interval_of(here)
        timeline = None
        if costed:
            timeline = draw_timeline(
                run.analysis, run.map, width, first=first, finding=finding, lines=run.lines
            )
        named = (each.line for each in self.parts if each.name == focus.buffer)
        return Pictures(
            focus.line or next(named, None),
            draw_map(lds, width, focus),
            draw_banks(self.banks(line), width) if line else None,
            timeline,
        )
