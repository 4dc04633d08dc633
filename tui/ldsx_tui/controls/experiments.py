"""Changing what is analysed and compiled: the chip and sizes, the passes, and where to stop."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ldsx import Kernel, LdsxError
from ldsx.base.cancel import token_in_force
from ldsx.base.options import Dim3, Options, parse_block, parse_grid, parse_value
from ldsx.base.settings import ASSUMED
from ldsx.hardware.targets import TARGETS, find_target
from ldsx.steps import CONDITIONS, Blame, parse_condition
from ldsx.steps.model import has_known_chip
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.dialogs.base import Field
from ldsx_tui.dialogs.form import Form, Question
from ldsx_tui.dialogs.passes import PassEditor
from ldsx_tui.dialogs.picker import Choice, Picker
from ldsx_tui.shell import Shell

_WIDEST_BLAME = 132


def _size(size: Dim3 | None) -> str:
    return ",".join(map(str, size or ())).removesuffix(",1").removesuffix(",1")


def size_questions(options: Options, kernel: Kernel | None) -> list[Question]:
    """The block, the grid and the dynamic size. Each hint is what holds if it is left empty."""
    block = f"{_size(kernel.block)}{ASSUMED * kernel.block_assumed}" if kernel else ""
    dynamic = kernel.dynamic_bytes if kernel else None
    return [
        Question("block", Field(_size(options.block), block), "Threads in a workgroup: X,Y,Z."),
        Question(
            "grid",
            Field(_size(options.grid), _size(kernel.grid if kernel else None) or "not given"),
            "Workgroups in the launch: X,Y,Z.",
        ),
        Question(
            "dynamic",
            Field(
                "" if options.dynamic is None else str(options.dynamic),
                "not given" if dynamic is None else str(dynamic),
            ),
            "Bytes of dynamic LDS.",
        ),
    ]


def read_sizes(answers: Sequence[str]) -> Options:
    block, grid, dynamic = answers
    if dynamic and not (dynamic.isdecimal() and len(dynamic) < 12):
        raise LdsxError(f"'{dynamic}' is not a number of bytes")
    return Options(
        block=parse_block(block) if block else None,
        grid=parse_grid(grid) if grid else None,
        dynamic=int(dynamic) if dynamic else None,
    )


class Experiments:
    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock) -> None:
        self._shell = shell
        self._navigator, self._dock = navigator, dock

    def what_if(self) -> None:
        navigator, page_map = self._navigator, self._dock.page_map
        options = navigator.settings.options
        kernel = page_map.kernel if page_map else None
        kernel = (navigator.opened.kernel if navigator.opened else None) or kernel
        kernel = kernel if kernel and has_known_chip(kernel) else None
        plain = replace(kernel, options=replace(kernel.options, target=None)) if kernel else None
        plain = plain if plain and has_known_chip(plain) else None
        chip = f"{plain.target.name}{ASSUMED * plain.target_assumed}" if plain else ""
        pinned = " ".join(f"{name}={value}" for name, value in options.values)
        questions = [
            Question(
                "chip",
                Field(options.target or "", chip),
                "← and → go through the chips. An empty field keeps what the file says.",
                [name for name in TARGETS if not (plain and name == plain.target.name)],
            ),
            *size_questions(options, kernel),
            Question("values", Field(pinned, "none pinned"), "Scalars to pin, as in k=512 n=64."),
        ]

        def submit(answers: list[str]) -> None:
            target = find_target(answers[0]).name if answers[0] else None
            values = tuple(map(parse_value, answers[4].replace(",", " ").split()))
            wanted = Options(target, values=values, assume=options.assume).over(
                read_sizes(answers[1:4])
            )
            pipeline = navigator.settings.pipeline
            if pipeline and kernel:  # the user's own passes name the chip too
                own = replace(kernel, options=replace(kernel.options, target=target))
                pipeline = re.sub(rf"\b{kernel.target.name}\b", own.target.name, pipeline)
            navigator.change(options=wanted, pipeline=pipeline)

        self._shell.ask(Form("What if", questions, submit))

    def run_until(self) -> None:
        shell = self._shell
        choices = [Choice(*each) for each in CONDITIONS.items()]

        def go(condition: str) -> None:
            parse_condition(condition)
            self._navigator.until(condition)

        def chosen(position: int) -> None:
            name, _, wants_op = choices[position].label.partition(":")
            if wants_op:
                question = Question("op", Field(hint="such as llvm.load or ds_read*"))
                title = f"Run until an op {name}"
                shell.ask(Form(title, [question], lambda op: go(f"{name}:{op[0]}"), "run"))
            else:
                go(name)

        hint = "pick one, or type it whole, as in appears:llvm.load"
        shell.ask(Picker("Run until", choices, chosen, typed=go, hint=hint))

    def blame(self) -> None:
        """List the passes that made, resized, synchronised and slowed the buffer at the cursor."""
        navigator, line, place = self._navigator, self._shell.code.line, self._navigator.place
        if not (page := navigator.page):
            return

        def work() -> list[Blame]:
            with page.opened.session.working(token_in_force()):
                if page.own_step:
                    return page.opened.session.blame(line, page.index)
                return page.opened.session.blame(page.opened.follower.file_line(place))

        def offer(found: list[Blame]) -> Picker:
            causes = [(each.buffer, cause) for each in found for cause in each.causes]
            choices = [
                Choice(
                    f"{cause.index:>3} {cause.name}",
                    f"{buffer}: " * (len(found) > 1) + cause.reason,
                )
                for buffer, cause in causes
            ]

            def go(position: int) -> None:
                cause = causes[position][1]
                navigator.go(cause.index, cause.line if cause.index else None)

            title = f"What the passes did to {', '.join(each.buffer for each in found)}"
            picker = Picker(title, choices, go)
            picker.widest = _WIDEST_BLAME
            return picker

        self._shell.ask_when_ready("Running the passes", "fixes", work, offer)

    def edit_passes(self) -> None:
        shell, navigator = self._shell, self._navigator
        page, opened = navigator.page, navigator.opened
        if not (page and opened) or opened.source.is_log:
            shell.say("A log's passes have already run, so they cannot be changed.", "warning")
            return
        lowering = opened.lowering
        pipeline = lowering.pipeline if lowering else opened.settings.pipeline or ""

        def work() -> list[Choice]:
            if lowering is None:
                return []
            told = opened.session.known_passes(opened.settings) | lowering.toolchain.passes
            return [Choice(name, told.get(name, "")) for name in lowering.pass_names()]

        def apply(pipeline: str | None) -> None:
            navigator.change(pipeline=pipeline)

        def editor(known: list[Choice]) -> PassEditor:
            return PassEditor(pipeline, page.index - 1, known, shell.ask, apply)

        shell.ask_when_ready("Listing passes", "quick", work, editor)
