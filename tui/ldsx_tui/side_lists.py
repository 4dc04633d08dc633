"""The lists of kernels and of passes, left of the code."""

from __future__ import annotations

from itertools import groupby

from ldsx.draw.picture import Ink, Row, Run, gap, one_line, row_width, shorten, width_of, words
from ldsx_tui.desk import Desk
from ldsx_tui.widgets.panes import Bar, Rows

_MOST_KERNEL_ROWS = 6


class SideLists:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.kernels_title, self.passes_title = Bar("kernels-title"), Bar("passes-title")
        self.kernels, self.passes = Rows("kernels"), Rows("passes")
        self.kernels.clicked, self.passes.clicked = self._kernel_clicked, self._pass_clicked
        self._pass_rows: list[range] = []
        """The steps of each row. The one that unfolds LLVM's passes has none."""

    def redraw_kernels(self) -> None:
        opened = self._desk.navigator.opened
        entries = opened.entries if opened and len(opened.entries) > 1 else ()
        self.kernels.display = self.kernels_title.display = bool(entries)
        if not (opened and entries):
            return

        is_one = bool(opened.overview and len(opened.overview.groups) == 1)

        def row(position: int) -> Row:
            marks = self._desk.checker.marks_of(entries[position].kernel)
            placed = entries[position].placed
            label = (is_one and placed and placed.title) or entries[position].label
            return self._row(label, "text", *marks[:1] or [gap(1)])

        self.kernels.styles.height = min(len(entries), _MOST_KERNEL_ROWS)
        self.kernels_title.show(
            [words(" Configs" if is_one else " Kernels", "muted", True)],
            [words(f"{len(entries):,}  @ ", "muted")],
        )
        self.kernels.show(len(entries), row, opened.entry and entries.index(opened.entry))

    def _kernel_clicked(self, row: int, _: Run | None) -> None:
        if opened := self._desk.navigator.opened:
            self._desk.navigator.choose(opened.entries[row])

    def _pass_clicked(self, row: int, _: Run | None) -> None:
        if steps := self._pass_rows[row]:
            self._desk.navigator.go(steps.start)
        else:
            self._desk.navigator.unfold()

    def _row(self, name: str, ink: Ink, *figures: Run, indent: int = 0) -> Row:
        room = self.passes.inner_width - row_width(figures) - 1 - indent
        name = shorten(one_line(name), room)
        return gap(indent), Run(name, ink), gap(room + 1 - width_of(name)), *figures

    def redraw_passes(self) -> None:
        navigator = self._desk.navigator
        page, steps, summaries = navigator.page, navigator.steps, navigator.summaries
        layout = navigator.layout
        filtered = [words("LDS only  F ", "purple")] * layout.only_lds
        self.passes_title.show([words(" Passes", "muted", True)], filtered)
        if not (page and steps):
            self._pass_rows = [range(1)]
            self.passes.show_rows([(words("source"),)], 0)
            return

        def is_folded(index: int) -> bool:
            summary = summaries.get(index)
            if index in (0, page.index) or not summary or summary.failed:
                return False
            return (
                summary.touches_lds is False
                if layout.only_lds
                else layout.folded and not summary.changed
            )

        rows: list[range] = []
        for (folded, in_llvm), group in groupby(
            range(len(steps)), lambda i: (is_folded(i), i in steps.llvm_range)
        ):
            run = list(group)
            if not folded:
                rows += (range(i, i + 1) for i in run)
            elif not (in_llvm or layout.only_lds):  # those would take every other row
                rows.append(range(run[0], run[-1] + 1))
        if navigator.can_unfold:
            first = steps.llvm_range.start or len(steps) - 1
            rows.insert(sum(each.start < first for each in rows), range(0))

        def row(position: int) -> Row:
            if not rows[position]:
                own = len(steps.llvm_range)
                name = f"▾ LLVM's {own} passes" if own else "▸ LLVM's passes"
                return self._row(name, "muted", Run("U", "blue"))
            index, summary = rows[position].start, summaries.get(rows[position].start)
            if is_folded(index):
                return (words(f"⋯ {len(rows[position])} unchanged", "muted"),)
            name, indent = steps.names[index], 2 * (index in steps.llvm_range)
            figures = [Run("◇ ", "pink")] * (index == layout.base)
            if summary is None:
                return self._row(name, "muted", *figures, indent=indent)
            if summary.failed:
                return self._row(name, "error", Run("✖", "error"), indent=indent)
            figures += [Run("◆ ", "purple", tip="LDS changes here")] * summary.moves_lds
            figures.append(Run(summary.ops if summary.changed else "=", "muted"))
            return self._row(name, "text" if summary.changed else "muted", *figures, indent=indent)

        self._pass_rows = rows
        at = next(position for position, each in enumerate(rows) if page.index in each)
        self.passes.show(len(rows), row, at)
