"""One input with its settings. All of it is worked out on first use, and kept.

Imports are deferred here: a command pays only for what it asks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Finding, KernelVerdict, Report, combine
from ldsx.base.progress import counted
from ldsx.base.renaming import values_named
from ldsx.base.settings import Setting, setting
from ldsx.base.verdicts import Judge
from ldsx.session.inputs import Input
from ldsx.session.quotes import Quotes
from ldsx.session.settings import Settings

if TYPE_CHECKING:
    from ldsx.checks.wait_counts import CounterWait
    from ldsx.document import Document
    from ldsx.kernels.kernel import Kernel
    from ldsx.maps import KernelMap
    from ldsx.producers.builds import Build
    from ldsx.session.production import Production
    from ldsx.session.survey import KeptChecks, Survey
    from ldsx.steps.blame import Blame
    from ldsx.steps.lowering.lowering import Lowering
    from ldsx.steps.model import Step, Steps
    from ldsx.verify.verifier import Verifier

_MOST_CHOICES = 12
_NOT_MLIR = ".ll", ".llir", ".bc", ".s", ".amdgcn", ".hsaco", ".co", ".so", ".hip", ".cu", ".py"


class Session:
    """A new text or new settings make a new session, which borrows what is unchanged."""

    def __init__(
        self, input: Input, settings: Settings | None = None, previous: Session | None = None
    ) -> None:
        self.input, self.settings = input, settings or Settings()
        self.token = CancelToken()
        """Cancelled by `close`."""
        self._document: Document | None = None
        self._lender: Document | None = None
        self._verifier: Verifier | None = None
        self._survey: Survey | None = None
        self._kept: KeptChecks = {}
        self._judged: tuple[tuple[Finding, ...], Judge] | None = None
        self._steps: Steps | None = None
        self._production: Production | None = None
        self.quotes = Quotes(input.path)
        """The text of each line that `check`'s findings name, since a log's dumps are not kept."""
        self._is_log: bool | None = None
        self._edits_ir = bool(previous and previous._document and previous._is_log is False)
        if previous:
            input.follow(previous.input)
            same = previous.input is input and previous.settings.options == self.settings.options
            same &= previous.settings.compiler == self.settings.compiler
            same &= previous.settings.isa == self.settings.isa
            self._document = previous._document if same else None
            self._production = previous._production if same else None
            self._survey = previous._survey if same else None
            self._kept = previous._kept if previous.settings.isa == self.settings.isa else {}
            self._lender = None if self._document else previous._document or previous._lender
            self._verifier = (
                previous._verifier if previous.settings.opt == self.settings.opt else None
            )

    @classmethod
    def open(cls, file: str | Path, settings: Settings | None = None) -> Session:
        """Read a file, or standard input for `-`."""
        settings = settings or Settings()
        return cls(Input.read(file, settings.options.target, settings.kernel), settings)

    @staticmethod
    def warm_up(opt: str | None, only_to_verify: str = "") -> None:
        """Start loading the compiler. Call it first, so that it loads while ldsx does.

        A file that is named `only_to_verify` needs it only if it may be MLIR.
        """
        from ldsx.toolchain.compilers import warm_up

        if not only_to_verify.lower().endswith(_NOT_MLIR):
            warm_up(opt, compiles=not only_to_verify)

    def changed(self, **settings: Any) -> Session:
        return Session(self.input, replace(self.settings, **settings), self)

    def edited(self, text: str) -> Session:
        """With another text, in memory only."""
        if self.input.is_source:  # its path finds its headers
            return Session(Input(self.name, text, self.input.path), self.settings, self)
        edited = Input(self.name, self.document.as_saved(text))
        return Session(edited, self.settings, self)

    def skimmed(self) -> Session:
        """Without the functions that cannot matter to the named kernel; lines keep numbers."""
        from ldsx.toolchain.skim import skim

        whole = self.is_log or self.input.kind
        text = self.input.text if whole else skim(self.input.text, self.settings.kernel)
        if text is self.input.text:
            return self
        return Session(replace(self.input, text=text), self.settings)

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def is_log(self) -> bool:
        if self._is_log is None:
            # Searching all of a long text at each key would double the time to its first error.
            if self._edits_ir and self._document and not _edit_has_header(self._document):
                self._is_log = False
            else:
                self._is_log = self.input.is_log
        return self._is_log

    # Builds

    @property
    def production(self) -> Production | None:
        """None for a text that is read as it stands. It may compile, and raises with the cause."""
        if self._production is None and self.input.kind and not self.is_log:
            from ldsx.session.production import Production

            self._production = Production.of(self.input, self.settings, self._document)
        return self._production if self._production and self._production.builds else None

    @property
    def builds(self) -> Sequence[Build]:
        return self.production.builds if self.production else ()

    def placed(self, document: Document, report: Report) -> Report:
        """A report on one of the `selected` documents, on the lines of what the user named."""
        placer = self.production and self.production.placer(document)
        return placer.report(report) if placer else report

    # Kernels

    @property
    def document(self) -> Document:
        """The whole text. A log is never read as one, but for an editor's navigation.

        For a source or a folder it is the build that has `kernel`, on its own lines.
        """
        if self.input.is_source and self.production:
            return self.production.chosen(*self.settings.kernel_key)[0]
        if self._document is None:
            from ldsx.document import Document

            self._document = Document(
                self.input.text, self.name, self.settings.options, self._lender
            )
            self._lender = None
        return self._document

    @cached_property
    def unknown_pins(self) -> list[str]:
        """The pinned values that the text does not have."""
        from ldsx.document import has_value

        if self.production:
            return self.production.unknown_pins
        pinned = values_named(self.settings.options)
        return [name for name in pinned if not has_value(self.input.text, name)]

    def require_known_pins(self) -> None:
        from ldsx.document import require_known_pins

        require_known_pins(self.name, self.unknown_pins)

    def selected(
        self, *, among_many: bool = False, missed: list[KernelVerdict] | None = None
    ) -> Iterator[tuple[Document, list[Kernel]]]:
        """The kernels that the settings name, or all; in a log, each as its compile left it.

        Raises, with the cause, if there are none or a pinned value is unknown. `among_many` is for
        one file of several, where another may have that kernel or value. `missed` gains the
        kernels that a log never shows whole.
        """
        wanted = self.settings.kernel
        if self.production:
            yield from self.production.selected(wanted, among_many)
            return
        if not self.is_log:
            document = self.document
            yield document, document.named(wanted) if among_many else document.select(wanted)
            return
        from ldsx.steps.logs.kernels import last_dumps

        if not among_many:
            self.require_known_pins()
        text, options = self.input.text, self.settings.options
        only = None if among_many else wanted
        for document, whole in last_dumps(text, self.name, options, only, missed):
            yield document, [each for each in document.named(wanted) if each in whole]

    def kernel(self) -> Kernel:
        """The one that the settings name, or else the first. Raises, with the cause, for none."""
        self._require_ir()
        if self.input.is_source and self.production:
            return self.production.chosen(*self.settings.kernel_key)[1]
        named = self.document.select(self.settings.kernel)
        named = [each for each in named if each.name == self.settings.kernel] or named
        return named[min(self.settings.occurrence, len(named) - 1)]

    def kernel_near(self, offset: int, name: str | None = None) -> Kernel | None:
        """The kernel that an offset belongs to, else the nearest. Raises for an unknown `name`."""
        document = self.document
        kernels = document.named(name) or (document.select(name) if name else [])
        if (here := document.kernel_at(offset)) in kernels:
            return here

        def distance(kernel: Kernel) -> int:
            start, end = document.tree.extent(kernel.op)
            return max(start - offset, offset - end, 0)

        return min(kernels, key=distance, default=None)

    def choosing(self, kernel: Kernel) -> Session:
        """With one of `document`'s kernels as `kernel`, even if others have its name."""
        same = [each for each in self._all_kernels() if each.name == kernel.name]
        return self.changed(kernel=kernel.name, occurrence=same.index(kernel))

    def _all_kernels(self) -> list[Kernel]:
        if self.input.is_source and self.production:
            return [k for _, kernels in self.production.selected(None, True) for k in kernels]
        return self.document.kernels

    def only_kernel(self, named_by: Setting = "kernel") -> tuple[Document, Kernel]:
        """For a run, which never guesses which of several kernels is meant."""
        self._require_ir()
        names = list(dict.fromkeys(kernel.name for kernel in self._all_kernels()))
        if self.settings.kernel is None and len(names) > 1:
            listed = ", ".join(names[:_MOST_CHOICES]) + ", ..." * (len(names) > _MOST_CHOICES)
            raise LdsxError(
                f"{self.name} has {len(names)} kernels; choose with {setting(named_by)}: {listed}"
            )
        return self.document, self.kernel()

    def rival(self, file: str | None, name: str | None) -> tuple[Document, Kernel] | None:
        """The kernel to compare with: the one named, else a file's namesake, else its only one."""
        if file is None and name is None:
            return None
        other = self if file is None or file == self.name else Session.open(file, self.settings)
        own = self.kernel().name
        other._require_ir()
        if name is None and any(each.name == own for each in other._all_kernels()):
            name = own
        return other.changed(kernel=name, occurrence=0).only_kernel("against_kernel")

    def _require_ir(self) -> None:
        if self.is_log:
            raise LdsxError(
                f"{self.name} is a pass log: save a step with {setting('save_step')}, and open that"
            )

    # Maps and findings

    def maps(
        self, *, forking: bool = False, only_to_draw: bool = False
    ) -> Iterator[tuple[Document, Kernel, KernelMap]]:
        """Of the `selected` kernels. Only a program without threads may ask for `forking`."""
        from ldsx.base.cores import KERNELS_WORTH_A_CORE, on_all_cores
        from ldsx.maps import map_to_draw

        for document, kernels in self.selected():
            mapped = map_to_draw if only_to_draw else document.map
            first = mapped(kernels[0])  # which loads the evaluator, once for all processes
            rest = kernels[1:]
            spread = on_all_cores(mapped, rest, KERNELS_WORTH_A_CORE) if forking else None
            maps: Iterable[KernelMap] = chain([first], spread or map(mapped, rest))
            if placer := self.production and self.production.placer(document):
                maps = map(placer.map, maps)
            maps = counted(maps, len(kernels), "kernels mapped")
            yield from ((document, *each) for each in zip(kernels, maps, strict=True))

    def waits(self, document: Document, kernel: Kernel) -> list[CounterWait]:
        """Of one of the `selected` kernels, on the lines of what the user named."""
        placer = self.production and self.production.placer(document)
        return list(map(placer.wait, document.waits(kernel))) if placer else document.waits(kernel)

    @property
    def verifier(self) -> Verifier:
        """Raises if the settings name a program that is not there."""
        if self._verifier is None:
            from ldsx.verify.verifier import Verifier

            self._verifier = Verifier(self.settings.opt)
        return self._verifier

    def check(self, *, forking: bool = False, among_many: bool = False) -> Report:
        """All findings, the verifier's too, and a verdict for each `selected` kernel.

        IR with no kernel is still verified. The compiler that wrote a log has verified it.
        """
        from ldsx.session.checking import check_machine_code, verify_and_check

        wanted, limit = self.settings.kernel, self.settings.max_lds
        if self.production:
            report = self.production.check(wanted, limit, among_many, forking)
            self.production.quote(report, self.quotes)
            return report
        further = partial(check_machine_code, None, self.settings) if self.settings.isa else None
        if self.is_log:
            reports, missed = [], list[KernelVerdict]()
            for document, kernels in self.selected(among_many=among_many, missed=missed):
                document.check_further = further
                reports.append(document.check(kernels, limit))
                self.quotes.add_of(document, reports[-1])
            return combine([*reports, Report((), Coverage(), (), tuple(missed))])
        verifier, document = self.verifier, self.document
        document.check_further = further
        has_ir = document.syntax_errors or document.tree.has_ops
        needs_kernel = not among_many and (
            wanted or values_named(self.settings.options) or not has_ir
        )
        if needs_kernel or document.is_source_code:
            document.select(wanted)  # raises, with the cause
        report = verify_and_check(document, document.named(wanted), limit, verifier, forking)
        self.quotes.add_of(document, report)
        return report if wanted else combine([report, document.sealed])

    def judge(self, verified: Iterable[Finding]) -> Judge:
        """What makes findings and verdicts of `survey`'s checks. A log's come judged already."""
        found = tuple(verified)
        if not self._judged or self._judged[0] != found:
            judge = Judge((), {}, {}, ()) if self.is_log else self.document.judge(found)
            self._judged = found, judge
        return self._judged[1]

    def kernel_report(self, kernel: Kernel, verified: Iterable[Finding]) -> Report:
        """The verdict on one of `document`'s kernels, its findings, and the errors in its text."""
        judge, check = self.document.judge(verified), self.document.check_alone(kernel)
        return combine([Report(judge.findings_in(check), Coverage()), judge.kernel_report(check)])

    @property
    def survey(self) -> Survey:
        """`check` in slices, of every kernel, whichever the settings name."""
        from ldsx.session.survey import Survey

        if self._survey is None and self.is_log:
            self._survey = Survey(self.changed(kernel=None).selected(among_many=True), True)
        elif self._survey is None:
            self._survey = Survey([(self.document, self.document.kernels)], False, self._kept)
        return self._survey

    def require_as_valid(self, fixed: Document) -> None:
        """Raises if the verifier has anything to say about a fixed text that it had not before."""
        from ldsx.session.checking import require_as_valid

        require_as_valid(fixed, self.document, self.verifier)

    # Steps

    @property
    def steps(self) -> Steps:
        """A log's dumps, or `kernel`'s lowering. A pipeline with no kernel named takes the file."""
        if self._steps is None:
            settings = self.settings
            if self.is_log:
                from ldsx.session.stepping import open_log

                self._steps = open_log(self.input, settings)
            elif self.production and (settings.llvm or settings.llc):
                # A producer's own back end cannot be stepped, so its LLVM IR is compiled here.
                self._steps = self._lowering_of(
                    *self.production.chosen(*settings.kernel_key), settings
                )
            elif own := self.production and self.production.steps(settings):
                self._steps = own
            else:
                from ldsx.session.stepping import with_reproducer

                settings = with_reproducer(self.document, settings)
                has_ops = self.document.tree.has_ops
                whole = settings.pipeline is not None and settings.kernel is None and has_ops
                self._steps = self._lowering_of(
                    self.document, None if whole else self.kernel(), settings
                )
        return self._steps

    def _lowering_of(self, document: Document, kernel: Kernel | None, settings: Settings) -> Steps:
        from ldsx.session.stepping import open_lowering

        made = open_lowering(document, kernel, settings)
        if placer := self.production and self.production.placer(document):
            made.place_in(placer.build.file, placer.own_line, placer.line_in_text)
        return made

    def blame(self, line: int, index: int | None = None) -> list[Blame]:
        """What the passes did to each buffer at a line of a step, or else of the opened file."""
        from ldsx.steps.blame import blame

        return blame(self.steps, line, index)

    def lowering(self, kernel: Kernel | None, document: Document | None = None) -> Lowering:
        """New steps for any kernel of this text, or of one of a log's `selected` documents."""
        from ldsx.session.stepping import open_lowering

        if document is None:
            self._require_ir()
        if kernel and not document and self.production:
            document = self.production.holding(kernel)
        return open_lowering(document or self.document, kernel, self.settings)

    def follow(self, start: int | None, line: int, end: int | None) -> list[int]:
        """What a line of one step came from, or became, in another. None is the opened file."""
        if start == end:
            return [line]
        place = self.steps.locate(line) if start is None else (start, line)
        if place is None:
            return []
        return self.steps.file_lines(*place) if end is None else self.steps.follow(*place, end)

    def save_steps(
        self, folder: Path, last: int | None = None, *, unchanged_too: bool = True
    ) -> Iterator[tuple[Step, Path | None]]:
        """Write each step up to `last` as it is made, and yield it with its file, if it has one."""
        from ldsx.session.stepping import save_steps

        return save_steps(self.steps, self.input, folder, last, unchanged_too)

    def with_run_line(self) -> tuple[Session, tuple[str, ...]]:
        """With the passes of the file's `// RUN:` line, and what of that line was left out."""
        from ldsx.session.stepping import run_line_of

        self._require_ir()
        pipeline, left_out = run_line_of(self.document, self.settings.opt, self.builds)
        return self.changed(pipeline=pipeline), left_out

    @staticmethod
    def known_passes(settings: Settings) -> dict[str, str]:
        """Each pass that a pipeline may name, with its summary."""
        from ldsx.session.stepping import known_passes

        return known_passes(settings)

    @staticmethod
    def passes_in(pipeline: str) -> list[str]:
        """Each pass with its options and nesting. Raises for text that is no pipeline."""
        from ldsx.toolchain.pipeline import parse_pipeline

        return [str(each) for each in parse_pipeline(pipeline)]

    # Stopping

    @contextmanager
    def working(self, token: CancelToken | None = None) -> Iterator[None]:
        """Analysis and compiling inside the block raise `Cancelled` once the token is cancelled.

        Without a token of its own, the work lasts until `close`.
        """
        token = token or self.token
        with token.in_force(), token.calling(self.interrupt):
            token.check()
            yield

    def interrupt(self) -> None:
        """Stop what is compiling now. Finished steps stay, and later calls work."""
        if self._steps is not None:
            self._steps.cancel()

    def close(self) -> None:
        self.token.cancel()
        if self._steps is not None:
            self._steps.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _edit_has_header(document: Document) -> bool:
    tree = document.tree
    first, last = (tree.position(at)[0] for at in (tree.change.start, tree.change.new_end))
    return "IR Dump" in tree.text[tree.line_start(first) : tree.line_start(last + 1)]
