"""The bars around the code."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ldsx.base.options import Options
from ldsx.draw import block_in_words, name_of
from ldsx.draw.picture import (
    MARKS,
    SEVERITY_INKS,
    VERDICTS,
    Ink,
    Run,
    gap,
    one_line,
    row_width,
    shorten,
    width_of,
    words,
)
from ldsx.maps import MappedAccess
from ldsx_tui.controls.dock import TABS
from ldsx_tui.desk import Desk
from ldsx_tui.keys import FOOTER, action_for
from ldsx_tui.side_lists import SideLists
from ldsx_tui.themes import STATUS
from ldsx_tui.widgets.panes import Bar

_TAB_HINTS = {
    "map": "v buffer  + - zoom  < > pan",
    "banks": "v wave  < > iteration",
    "timeline": "< > interval  + - zoom",
    "findings": "↑↓ go  f fix",
    "step": "y copy command",
    "compare": "O add a file",
    "run": "r run again",
}


def _joined(phrases: list[list[Run]], width: int) -> list[Run]:
    """As many as fit, from the first."""
    row: list[Run] = []
    for phrase in filter(None, phrases):
        longer = [*row, *[Run(" · ", "faint")] * bool(row), *phrase]
        if row and row_width(longer) > width:
            break
        row = longer
    return row


class Chrome:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.header, self.title, self.tabs = Bar("header"), Bar("title"), Bar("tabs")
        self.status, self.footer = Bar("status", STATUS), Bar("footer")
        self.lists = SideLists(desk)

    def redraw(self) -> None:
        self.redraw_findings()
        self.redraw_title()
        self.lists.redraw_passes()
        self.redraw_status()

    def redraw_findings(self) -> None:
        self._redraw_header()
        self.lists.redraw_kernels()
        self.redraw_tabs()

    def _redraw_header(self) -> None:
        desk, width = self._desk, self._desk.size.width
        navigator, page_map = desk.navigator, desk.dock.page_map
        lds, kernel_in_view = page_map and page_map.lds, page_map and page_map.kernel
        phrases = [
            [words("what if", "pink", True)] * (navigator.settings.options != Options()),
            [words("own passes", "pink")] * (navigator.settings.pipeline is not None),
        ]
        spare: list[list[Run]] = []
        if lds:
            assumed = [words(" assumed" if width >= 120 else "?", "warning")]
            spare = [
                [words(lds.target), *assumed * lds.target_assumed],
                [words(block_in_words(lds)), *assumed * lds.block_assumed],
            ]
        phrases += [*spare, *self._verdict_phrases()]
        while spare and row_width(_joined(phrases, sys.maxsize)) > width - 34:
            phrases.remove(spare.pop())  # the verdict matters more
        if lds and lds.accesses and width >= 110:
            total, decided = len(lds.accesses), sum(access.decided for access in lds.accesses)
            if report := kernel_in_view and desk.checker.index.of_kernels.get(kernel_in_view):
                # A proof decides some that the map's one run cannot.
                decided = min(total, max(decided, report.coverage.decided))
            ink: Ink = "muted" if decided == total else "warning"
            phrases.append([words(f"{decided:,}/{total:,} accesses decided", ink)])
        right = [*_joined(phrases, width - 34), gap(1)]
        room = width - row_width(right) - 12
        name = one_line(
            name_of(lds) if lds else f"@{kernel_in_view.name}" if kernel_in_view else ""
        )
        entry = navigator.opened.entry if navigator.opened else None
        name = one_line(entry.label) if entry and entry.placed else name
        file = one_line(Path(navigator.source.name).name)
        file = shorten(file, max(room // 2, room - width_of(name)))
        kernel = words(shorten(name, max(room - width_of(file), 2)), bold=True)
        left = [Run(" ldsx ", "blue", "block", "ldsx", True), gap(1), words(file)]
        clicks: dict[Run, Callable[[], object]] = dict.fromkeys(right, desk.experiments.what_if)
        clicks |= {left[-1]: desk.browser.pick_file, kernel: desk.browser.pick_kernel}
        self.header.show([*left, *[Run(" › ", "muted"), kernel] * bool(name)], right, clicks)

    def _verdict_phrases(self) -> Iterator[list[Run]]:
        """The kernel's verdict, the file's counts of findings, and what else a log holds."""
        checker, page_map = self._desk.checker, self._desk.dock.page_map
        index = checker.index
        verdict = checker.verdict
        if (
            verdict
            and verdict.verdict != "faulty"
            and page_map
            and page_map.kernel not in index.final
        ):
            yield [words("proving…", "muted")]
        elif verdict:
            said = [words(*VERDICTS[verdict.verdict], bold=True)]
            if verdict.requires and verdict.verdict in ("proved", "tested"):
                most = max(self._desk.size.width // 5, 16)
                said.append(
                    words(f" while {shorten(' and '.join(verdict.requires), most)}", "muted")
                )
            yield said
        elif page_map and page_map.kernel:
            yield [words("not checked" if index.is_done else "checking…", "muted")]
        counts = [
            words(f"{MARKS[severity]} {index.counts[severity]:,} ", SEVERITY_INKS[severity])
            for severity in ("error", "warning")
            if index.counts[severity]
        ]
        if counts:
            whose = [words("file: ", "muted")] * (len(index.of_kernels) > 1 or bool(index.left))
            yield [*whose, *counts[:-1], counts[-1]._replace(text=counts[-1].text.rstrip())]
        in_log = Counter[str](
            each.verdict for each in (checker.of_log.kernels if checker.of_log else ())
        )
        for word in ("faulty", "incomplete"):
            if word in in_log:
                yield [words(f"log: {in_log[word]:,} {word}", VERDICTS[word][1])]

    def redraw_title(self) -> None:
        navigator = self._desk.navigator
        page, steps = navigator.page, navigator.steps
        right = [words("working… Escape stops ", "warning")] * navigator.working
        placed = page.opened.entry.placed if page and page.opened.entry else None
        if placed and placed.build and placed.build.stale:
            right.append(words("▲ compiled from an older text ", "warning", True))
        if label := self._desk.watcher.label:
            right.append(words(f"✖ {label} ", "error", True))
        if page is None:
            self.title.show([words(" source", bold=True)], [words("reading… ", "muted")])
            return
        step = page.step
        phrases = [[words(shorten(step.name if step else "source", 44), bold=True)]]
        if steps:
            phrases.append([words(f"step {page.index} of {len(steps) - 1}", "muted")])
        if step and step.error:
            phrases.append([words("✖ failed", "error", True)])
        elif step and step.index and not step.changed:
            phrases.append([words("changed nothing", "muted")])
        if step and not (page.own_step or page.is_abstract) and step.language not in ("isa", "mir"):
            phrases.append([words("huge, so the map is the source's", "warning")])
        if steps and page.base is not None:
            verb = "beside" if page.listing.left else "against"
            phrases.append([words(f"{verb} {page.base} {shorten(steps.names[page.base], 28)}")])
            if page.listing.cells:
                added, removed = page.listing.added, page.listing.removed
                phrases.insert(2, [words(f"+{added:,} ", "good"), words(f"-{removed:,}", "error")])
        elif navigator.layout.mode != "plain":
            phrases.append([words("n goes to a step to compare", "muted")])
        width = self.title.size.width - row_width(right) - 2
        self.title.show([gap(1), *_joined(phrases, width)], right)

    def redraw_status(self) -> None:
        desk = self._desk
        dock, page = desk.dock, desk.navigator.page
        lineage, line = dock.lineage, dock.panel.line
        access = dock.page_map.accesses.get(line or 0) if dock.page_map else None
        notes = [each for each in desk.checker.at_cursor() if each.severity == "note"]
        origin = ", ".join(map(str, lineage.file_lines[:4]))
        phrases = [
            *(_access_phrases(access) if access else ()),
            [words(", ".join(lineage.instructions[:3]), "purple")] * bool(lineage.instructions),
            [words(f"from line {origin}", "muted")] * bool(origin),
            [words((lineage.location or "").rpartition("/")[2], "muted")] * bool(lineage.location),
        ]
        if page and page.lost and desk.navigator.is_following:
            phrases.insert(0, [words("your op has no line of its own here", "warning")])
        if notes and not access:
            phrases.insert(0, [words(f"• {notes[0].message}", "muted")])
        where = f" {desk.code.line:,}/{len(page.listing.lines):,} " if page else ""
        left = [gap(1), *_joined(phrases, self.status.size.width - 2)]
        self.status.show(left, [words(where, "muted")])

    def redraw_tabs(self) -> None:
        desk, dock = self._desk, self._desk.dock
        count, left = len(desk.checker.index.findings), []
        clicks: dict[Run, Callable[[], object]] = {}
        for tab, key in TABS.items():
            label = tab.capitalize() + f" {count:,}" * bool(tab == "findings" and count)
            runs = [Run(f" {key}", "blue"), Run(f" {label} ", "muted")]
            if tab == dock.tab:
                ink: Ink = "blue" if dock.has_keys else "muted"
                runs = [Run(f" {key} {label} ", ink, "block", f"{key} {label}", True)]
            left += runs
            clicks |= dict.fromkeys(runs, partial(dock.show, tab))
        hint = _TAB_HINTS[dock.tab]
        if dock.window and dock.tab in ("map", "timeline"):
            hint = f"0 all  {hint}"
        while hint and row_width(left) + len(hint) + 2 > desk.size.width:
            hint = hint.rpartition("  ")[0]
        self.tabs.show(left, [words(f"{hint} ", "muted")], clicks)

    def redraw_footer(self) -> None:
        """As many keys as fit, and always the last two."""
        clicks: dict[Run, Callable[[], object]] = {}
        pairs = []
        for key, label in FOOTER:
            pairs.append([Run(f" {key}", "blue", bold=True), Run(f" {label} ", "muted")])
            action = action_for(key.replace("^", "ctrl+").partition("/")[0] or key)
            assert action
            clicks |= dict.fromkeys(pairs[-1], partial(action.run, self._desk))
        right, left = [*pairs[-2], *pairs[-1]], list[Run]()
        for pair in pairs[:-2]:
            if row_width([*left, *pair, *right]) <= self._desk.size.width:
                left += pair
        self.footer.show(left, right, clicks)


def _access_phrases(access: MappedAccess) -> Iterator[list[Run]]:
    kind = "direct load" if access.kind == "transfer" else access.kind
    size = f" of {access.bytes_per_lane} B" if access.bytes_per_lane else ""
    yield [words(kind + size)]
    if access.cycles is not None and access.ideal_cycles is not None:
        slow = access.cycles > access.ideal_cycles
        said = f"{access.cycles:.3g} cycle{'s' * (access.cycles != 1)}"
        said += f", not {access.ideal_cycles:.3g}" * slow
        trust = [words(" (unverified)", "muted")] * (not access.cycles_verified)
        yield [words(said, "warning" if slow else "text"), *trust]
    if access.reason:
        yield [words(shorten(access.reason, 64), "warning")]
