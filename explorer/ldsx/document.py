"""An immutable snapshot of one text, with its kernels, maps and findings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.errors import LdsxError, PlacedError
from ldsx.base.findings import Coverage, Finding, KernelVerdict, Report, combine
from ldsx.base.mangling import answers_to
from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.base.plain import naming_character
from ldsx.base.renaming import Renaming, values_named, with_names
from ldsx.base.verdicts import Extent, Judge, KernelCheck
from ldsx.ir.sealed import sealed_kernels
from ldsx.kernels.directives import Directives, read_directives
from ldsx.kernels.kernel import Kernel, find_kernels
from ldsx.kernels.naming import arguments_of, label_of
from ldsx.maps import KernelMap, map_kernel
from ldsx.syntax.languages import ASSEMBLY, machine_language, why_named_as_source
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

if TYPE_CHECKING:
    from ldsx.base.edits import Fix, Remedies
    from ldsx.checks.wait_counts import CounterWait
    from ldsx.trace.analysis import Analysis

BOM = "\ufeff"
_MOST_CHOICES = 12
_BUILTIN = re.compile(r"(?:block_id|grid_dim)\.[xyz]")
_FIELD = re.compile(r"\.\d+$")
_COMMENT = re.compile(r'^(?:[^";/]|/(?!/)|"[^"]*")*+[;/]')


def no_such_kernel(file: str, name: str, choices: Iterable[str]) -> LdsxError:
    names = shown = list(dict.fromkeys(choices))
    if len(names) > _MOST_CHOICES:
        from difflib import get_close_matches

        shown = get_close_matches(name, names, _MOST_CHOICES, 0)
    more = f" and {len(names) - len(shown)} more" * (len(shown) < len(names))
    return LdsxError(f"{file}: no kernel '{name}'; choose from {', '.join(shown)}{more}")


def has_value(text: str, name: str) -> bool:
    """Whether IR has a value to pin by this name. `ARG.0` is a size or a field of `%ARG`."""
    if _BUILTIN.fullmatch(name) or f'!DILocalVariable(name: "{name}", arg: ' in text:
        return True
    if machine_language(text) == ASSEMBLY:
        from ldsx.syntax.amdgcn.metadata import has_argument

        return has_argument(text, _FIELD.sub("", name))
    spellings = "|".join(map(re.escape, {name, _FIELD.sub("", name)}))
    uses = re.finditer(rf'%"?(?:{spellings})(?![\w$.-])', text)
    lines = (text[text.rfind("\n", 0, use.start()) + 1 : use.start()] for use in uses)
    return any(not _COMMENT.search(before) for before in lines)


def _departs_from(launches: Options, kernel: Kernel) -> bool:
    """The user asks about other values than those that a source's launches pass."""
    from ldsx.trace.scenario import Scenario

    own = kernel.options
    is_other_block = launches.block and own.block not in (None, launches.block)
    if is_other_block or own.grid not in (None, launches.grid):
        return True
    assumed = values_named(replace(own, values=()))
    if not set(assumed).isdisjoint(name for name, _ in launches.values):
        return True
    return not Scenario.of(replace(kernel, options=own.over(launches))).is_as_assumed


def require_known_pins(file: str, unknown: list[str]) -> None:
    if unknown:
        raise LdsxError(f"{file}: {nothing_to_pin(unknown[0])}")


def nothing_to_pin(name: str) -> str:
    return f"there is no %{name} to pin"


class Document:
    """MLIR or LLVM IR text. Everything is worked out on first use, and needs no compiler."""

    def __init__(
        self,
        text: str,
        name: str = "<text>",
        options: Options | None = None,
        previous: Document | None = None,
        known: Mapping[str, Options] | None = None,
    ) -> None:
        """`previous` lends its work on whatever text is unchanged.

        `known` has what a producer knows of each kernel by name, which all else overrides.
        """
        self._known = known or {}
        self.check_further: Callable[[Document, Kernel, Report], Report] | None = None
        """What a session adds to each kernel's report, such as the findings of its machine code."""
        self.has_bom = text.startswith(BOM)
        self.text = text.removeprefix(BOM)
        self.name = name
        self.options = options or Options()
        try:
            self.tree: Tree = Tree(self.text, previous.tree if previous else None)
        except PlacedError as error:
            raise PlacedError(error.line, error.cause, name) from None
        except LdsxError as error:
            raise LdsxError(f"{name}: {error}") from None
        self._analyses: dict[Kernel, Analysis] = {}
        self._maps: dict[Kernel, KernelMap] = {}

    @classmethod
    def open(cls, path: str | Path, options: Options | None = None) -> Document:
        """Read a file, or standard input for `-`. A source is compiled, and a cache is searched."""
        # Producers are a layer above, and make documents of their own.
        opened: Document = import_module("ldsx.session.documents").open_document(path, options)
        return opened

    def edited(self, text: str) -> Document:
        return Document(self.as_saved(text), self.name, self.options, self, self._known)

    def with_options(self, options: Options) -> Document:
        return Document(self.as_saved(self.text), self.name, options, self, self._known)

    def as_saved(self, text: str) -> str:
        """A text with the byte order mark that this document's file has, if any."""
        return BOM * self.has_bom + text.removeprefix(BOM)

    @cached_property
    def directives(self) -> Directives:
        return read_directives(self.tree)

    @cached_property
    def kernels(self) -> list[Kernel]:
        found = find_kernels(self.tree, self.name, self.options, self.directives)
        return list(map(self._with_all_known, found))

    def _with_all_known(self, kernel: Kernel) -> Kernel:
        options = kernel.options
        if values_named(options) and (names := arguments_of(kernel)):
            options = with_names(options, {name: number for number, name in names.items()})
        if kernel.name in self._known:
            known = self._known[kernel.name]
            if known.assume and _departs_from(known, kernel.with_options(options)):
                known = replace(known, values=(), assume=(), derived=())
            options = options.over(known)
        return kernel if options is kernel.options else replace(kernel, options=options)

    def named(self, name: str | None) -> list[Kernel]:
        """The kernels of this name, or all.

        A `gpu.launch` also answers to its function's name, and a C++ kernel to its unmangled one.
        """
        wanted = name and name.removeprefix("@")
        exact = [k for k in self.kernels if wanted in (None, k.name, k.host and k.host.symbol)]
        return exact or [
            k
            for k in self.kernels
            if wanted and (answers_to(k.name, wanted) or label_of(k) == wanted)
        ]

    def select(self, name: str | None = None) -> list[Kernel]:
        """`named`, but raises, with the cause, if there are none or a pinned value is unknown."""
        if found := self.named(name):
            require_known_pins(self.name, self.unknown_pins)
            return found
        if not self.kernels:
            raise LdsxError(self._why_no_kernel())
        raise no_such_kernel(self.name, name or "", map(label_of, self.kernels))

    @cached_property
    def unknown_pins(self) -> list[str]:
        """The values that the options pin and the text does not have."""
        return [name for name in values_named(self.options) if not has_value(self.text, name)]

    @property
    def is_source_code(self) -> bool:
        return bool(why_named_as_source(self.name)) and not self.kernels

    @cached_property
    def sealed(self) -> Report:
        """A verdict for each kernel that is here only as a binary or as SPIR-V."""
        verdicts = (
            KernelVerdict(name, self.name, self.tree.line(op), "incomplete", (), (why,), False)
            for name, op, why in sealed_kernels(self.tree)
            if op not in self._kernels_by_op
        )
        return Report((), Coverage(), (), tuple(verdicts))

    def _why_no_kernel(self) -> str:
        if self.is_source_code:
            return f"{self.name}: {why_named_as_source(self.name)}"
        if self.syntax_errors:
            first = self.syntax_errors[0]
            return f"{self.name}:{first.line}:{first.column}: {first.message}"
        for kernel in self.sealed.kernels[:1]:
            return f"{self.name}:{kernel.line}: @{kernel.name} is not read: {kernel.reasons[0]}"
        if not self.text.strip():
            return f"{self.name}: the file is empty"
        if not self.tree.has_ops:
            prose = [op for chunk in self.tree.chunks for op in chunk.prose]
            place = f":{self.tree.line(prose[0])}" if prose else ""
            return f"{self.name}{place}: found no MLIR or LLVM IR here"
        return f"{self.name}: no kernel here: no gpu.func, no gpu.launch, no function that uses LDS"

    def kernel(self, name: Kernel | str | None = None) -> Kernel:
        """The kernel of this name; with no name, the first. A kernel stands for itself."""
        return name if isinstance(name, Kernel) else self.select(name)[0]

    def holding(self, kernel: Kernel | str | None) -> Document:
        """The IR that a kernel lies in. It is another document only for a source or a cache."""
        return self

    def kernel_at(self, offset: int) -> Kernel | None:
        """The kernel around an offset, or the one that a launch or callee there belongs to."""
        ops = self.tree.ops_at(offset)[::-1]
        if own := next(filter(None, map(self._kernels_by_op.get, ops)), None):
            return own
        launched = (k for op in ops for k in self.kernels if any(e.op is op for e in k.launches))
        calling = (k for op in ops for k in self.kernels if any(e.op is op for e in k.callees))
        using = (k for op in ops for k in self.kernels if any(e.op is op for e in k.buffers))
        return next(chain(launched, calling, using), None)

    def origin_at(self, line: int) -> Origin | None:
        """Where the op on a line came from."""
        if not 0 < line <= self.tree.line_count:
            return None
        text = self.tree.line_text(line)
        offset = self.tree.line_start(line) + len(text) - len(text.lstrip())
        kernel, ops = self.kernel_at(offset), self.tree.ops_at(offset)
        return kernel.origin_of(ops[-1]) if kernel and ops else None

    @cached_property
    def _kernels_by_op(self) -> dict[Op, Kernel]:
        return {kernel.op: kernel for kernel in self.kernels}

    def analysis(self, kernel: Kernel | str | None = None) -> Analysis:
        """A kernel's layout, trace and ordering, for what the map and the report leave out."""
        from ldsx.trace.analysis import Analysis

        kernel = self.kernel(kernel)
        if kernel not in self._analyses:
            self._analyses[kernel] = Analysis(kernel)
        return self._analyses[kernel]

    def map(self, kernel: Kernel | str | None = None) -> KernelMap:
        kernel = self.kernel(kernel)
        if kernel not in self._maps:
            self._maps[kernel] = map_kernel(self.analysis(kernel))
        return self._maps[kernel]

    def waits(self, kernel: Kernel | str | None = None) -> list[CounterWait]:
        """What each wait of machine code completes, and the loosest count that would do."""
        from ldsx.checks.wait_counts import counter_waits

        kernel = self.kernel(kernel)
        if kernel.op.language != "amdgcn":
            raise LdsxError(
                f"{self.name}: the compiler chooses the waits of IR; give it as machine code, "
                "which `ldsx isa` prints"
            )
        return counter_waits(self.analysis(kernel))

    @cached_property
    def comment_errors(self) -> list[tuple[int, str]]:
        """What is wrong in the `// ldsx:` comments, by offset."""
        pins = ((at, name) for at, said in self.directives.settings for name in values_named(said))
        unknown = [
            (at, nothing_to_pin(name)) for at, name in pins if not has_value(self.text, name)
        ]
        return [*self.directives.errors, *unknown]

    @cached_property
    def syntax_errors(self) -> list[Finding]:
        tree = self.tree
        places = [(tree.offset(f.span), f.span.end - f.span.start, f.message) for f in tree.flaws]
        places += [(offset, 1, message) for offset, message in self.comment_errors]
        found = []
        for offset, length, message in sorted(places):
            line, column = tree.position(offset)
            said = naming_character(message, tree.text[offset : offset + 1])
            found.append(
                Finding("syntax", "error", None, self.name, line, column, said, (), column + length)
            )
        return found

    def check(
        self, kernels: Iterable[Kernel] | str | None = None, max_lds: int | None = None
    ) -> Report:
        """Syntax errors, LDS findings and verdicts, for these kernels, those of this name, or all.

        MLIR's own verifier is not run here: `verify_and_check` adds its findings.
        """
        checks = [self.check_alone(kernel, max_lds) for kernel in self.to_check(kernels)]
        report = self.judge().report(checks)
        return combine([report, self.sealed]) if kernels is None else report

    def to_check(self, kernels: Iterable[Kernel] | str | None) -> list[Kernel]:
        """Raises for a misspelt name or pinned value."""
        if kernels is None:
            return self.select() if self.kernels or self.is_source_code else []
        return self.select(kernels) if isinstance(kernels, str) else list(kernels)

    def check_alone(
        self,
        kernel: Kernel,
        max_lds: int | None = None,
        every_value: bool = True,
        redundant_barriers: bool = False,
    ) -> KernelCheck:
        """Without `every_value` it tries only samples, so it is quick and never says `proved`.
        `redundant_barriers` costs a proved kernel one more proof for each of its barriers.

        A kernel that cannot be analysed, such as one for an unknown chip, costs only itself.
        """
        from ldsx.checks.report import check_kernel
        from ldsx.prove import prove

        try:
            analysis = self.analysis(kernel)
            proof = prove(analysis) if every_value and not kernel.is_broken else None
            report = check_kernel(analysis, max_lds, proof=proof)
            if redundant_barriers or kernel.options.redundant_barriers:
                from ldsx.fixes.redundant.search import with_redundant_barriers

                report = with_redundant_barriers(self, kernel, report)
            further = self.check_further if every_value else None
            return self._placed(kernel, further(self, kernel, report) if further else report)
        except LdsxError as error:
            return self.not_analysed(kernel, str(error))

    def not_analysed(self, kernel: Kernel, why: str) -> KernelCheck:
        line, column = self.tree.position(self.tree.offset(kernel.op))
        message = f"this kernel is not analysed: {why}"
        note = Finding("not-analysed", "note", kernel.name, self.name, line, column, message)
        verdict = KernelVerdict(kernel.name, self.name, line, "incomplete", (), (why,), False)
        return self._placed(kernel, Report((note,), Coverage(), (), (verdict,)))

    def _placed(self, kernel: Kernel, report: Report) -> KernelCheck:
        tree = self.tree

        def extents(ops: Iterable[Op]) -> tuple[Extent, ...]:
            ends = map(tree.extent, dict.fromkeys(ops))
            return tuple((tree.position(start), tree.position(end)) for start, end in ends)

        label = label_of(kernel)
        report = Renaming(arguments_of(kernel), {kernel.name: label}).report(report)
        globals = [buffer.op for buffer in kernel.buffers if buffer.value is None]
        paths = (tree.ops_at(tree.offset(launch.op)) for launch in kernel.launches)
        return KernelCheck(
            report.findings,
            report.coverage,
            report.assumptions,
            replace(report.kernels[0], label=label),
            own=extents([*(body.op for body in kernel.bodies), *globals]),
            hosts=extents(op for path in paths for op in path if op.is_function),
            chunk=self._chunk_number(tree.offset(kernel.op)),
            uses_globals=bool(globals),
            position=tree.position(tree.offset(kernel.op)),
        )

    def _chunk_number(self, offset: int) -> int:
        return bisect_right(self.tree.chunks, offset, key=lambda chunk: chunk.start) - 1

    def judge(self, verified: Iterable[Finding] = ()) -> Judge:
        """What merges the kernels' checks with the text's errors, and the verifier's findings."""
        tree, found = self.tree, [*self.syntax_errors, *verified]
        strays: dict[int, Finding] = {}
        function = range(0)
        for error in (each for each in found if each.code == "syntax"):
            offset = tree.line_start(error.line) + error.column - 1
            chunk = self._chunk_number(offset)
            if chunk in strays or offset in function:
                continue
            if around := next((op for op in tree.ops_at(offset) if op.is_function), None):
                function = range(*tree.extent(around))
            else:
                strays[chunk] = error
        in_comments = {tree.position(offset) for offset, _ in self.comment_errors}
        return Judge(found, strays, self.directives.ignored, in_comments)

    def fixes(self, finding: Finding) -> list[Fix]:
        """Edits that remove a finding, best first. Each was applied and checked again."""
        return list(self.remedies(finding).fixes)

    def remedies(self, finding: Finding) -> Remedies:
        """Its `fixes`, and as advice those that could change what the kernel computes."""
        from ldsx.fixes.search import remedies

        return remedies(self, finding)
