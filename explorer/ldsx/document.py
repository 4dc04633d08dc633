"""The facade: an immutable snapshot of one text, which answers in plain data."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Finding, Report, combine
from ldsx.base.options import Options
from ldsx.kernels.directives import Directives, read_directives
from ldsx.kernels.kernel import Kernel, find_kernels
from ldsx.maps import KernelMap, map_kernel
from ldsx.syntax import source
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

if TYPE_CHECKING:
    from ldsx.base.edits import Fix
    from ldsx.trace.analysis import Analysis

BOM = "\ufeff"
_MOST_CHOICES = 12
_BUILTIN = re.compile(r"(?:block_id|grid_dim)\.[xyz]")


def read_text(path: str | Path) -> str:
    """The text of a file, or of standard input for `-`. A compiler prints MLIR bytecode."""
    data, name = source.read_bytes(path), source.display_name(path)
    if data.startswith(source.BYTECODE):
        from ldsx.toolchain.bytecode import bytecode_to_text

        return bytecode_to_text(data, name)
    return source.decode(data, name)


def no_such_kernel(file: str, name: str, choices: Iterable[str]) -> LdsxError:
    names = shown = list(dict.fromkeys(choices))
    if len(names) > _MOST_CHOICES:
        shown = difflib.get_close_matches(name, names, _MOST_CHOICES, 0)
    more = f" and {len(names) - len(shown)} more" * (len(shown) < len(names))
    return LdsxError(f"{file}: no kernel '{name}'; choose from {', '.join(shown)}{more}")


class Document:
    """MLIR or LLVM IR text. Everything is worked out on first use, and needs no compiler."""

    def __init__(
        self,
        text: str,
        name: str = "<text>",
        options: Options | None = None,
        previous: Document | None = None,
    ) -> None:
        """`previous` lends its work on whatever text is unchanged."""
        self.has_bom = text.startswith(BOM)
        self.text = text.removeprefix(BOM)
        self.name = name
        self.options = options or Options()
        try:
            self.tree: Tree = Tree(self.text, previous.tree if previous else None)
        except LdsxError as error:
            raise LdsxError(f"{name}: {error}") from None
        self._analyses: dict[Kernel, Analysis] = {}

    @classmethod
    def open(cls, path: str | Path, options: Options | None = None) -> Document:
        """Read a file, or standard input for `-`."""
        name = source.display_name(path)
        return cls(read_text(path), name, options)

    def edited(self, text: str) -> Document:
        return Document(self.as_saved(text), self.name, self.options, self)

    def with_options(self, options: Options) -> Document:
        return Document(self.as_saved(self.text), self.name, options, self)

    def as_saved(self, text: str) -> str:
        """A text with the byte order mark that this document's file has, if any."""
        return BOM * self.has_bom + text.removeprefix(BOM)

    @cached_property
    def directives(self) -> Directives:
        return read_directives(self.tree)

    @cached_property
    def kernels(self) -> list[Kernel]:
        return find_kernels(self.tree, self.name, self.options, self.directives)

    def named(self, name: str | None) -> list[Kernel]:
        """The kernels of this name, or all.

        A `gpu.launch` also answers to its function's name, and a C++ kernel to its unmangled one.
        """
        wanted = name and name.removeprefix("@")
        exact = [k for k in self.kernels if wanted in (None, k.name, k.host and k.host.symbol)]
        mangled = re.compile(rf"_Z(?:L|N(?:\d+\w+)?)?{len(wanted or '')}{re.escape(wanted or '')}")
        return exact or [k for k in self.kernels if wanted and mangled.match(k.name)]

    def select(self, name: str | None = None) -> list[Kernel]:
        """`named`, but raises, with the cause, if there are none or a pinned value is unknown."""
        if found := self.named(name):
            for value, _ in self.options.values:
                if (
                    not _BUILTIN.fullmatch(value)
                    and f"%{value.rpartition('.')[0] or value}" not in self.text
                ):
                    raise LdsxError(f"{self.name}: there is no %{value} to pin")
            return found
        if not self.kernels:
            raise LdsxError(self._why_no_kernel())
        raise no_such_kernel(self.name, name or "", [kernel.name for kernel in self.kernels])

    def _why_no_kernel(self) -> str:
        if self.syntax_errors:
            first = self.syntax_errors[0]
            return f"{self.name}:{first.line}:{first.column}: {first.message}"
        if not self.text.strip():
            return f"{self.name}: the file is empty"
        if not any(chunk.ops for chunk in self.tree.chunks):
            prose = [op for chunk in self.tree.chunks for op in chunk.prose]
            place = f":{self.tree.line(prose[0])}" if prose else ""
            return f"{self.name}{place}: found no MLIR or LLVM IR here"
        return f"{self.name}: no kernel here: no gpu.func, no gpu.launch, no function that uses LDS"

    def kernel(self, name: Kernel | str | None = None) -> Kernel:
        """The kernel of this name; with no name, the first. A kernel stands for itself."""
        return name if isinstance(name, Kernel) else self.select(name)[0]

    def kernel_at(self, offset: int) -> Kernel | None:
        """The kernel around an offset, or the one that a launch or callee there belongs to."""
        ops = self.tree.ops_at(offset)[::-1]
        if own := next(filter(None, map(self._kernels_by_op.get, ops)), None):
            return own
        launched = (k for op in ops for k in self.kernels if any(e.op is op for e in k.launches))
        calling = (k for op in ops for k in self.kernels if any(e.op is op for e in k.callees))
        using = (k for op in ops for k in self.kernels if any(e.op is op for e in k.buffers))
        return next(chain(launched, calling, using), None)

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
        return map_kernel(self.analysis(kernel))

    @cached_property
    def syntax_errors(self) -> list[Finding]:
        tree = self.tree
        places = [(tree.offset(f.span), f.span.end - f.span.start, f.message) for f in tree.flaws]
        places += [(offset, 1, message) for offset, message in self.directives.errors]
        found = []
        for offset, length, message in sorted(places):
            line, column = tree.position(offset)
            found.append(
                Finding(
                    "syntax", "error", None, self.name, line, column, message, (), column + length
                )
            )
        return found

    def check(
        self, kernels: Iterable[Kernel] | str | None = None, max_lds: int | None = None
    ) -> Report:
        """Syntax errors and LDS findings, for these kernels, those of this name, or all.

        MLIR's own verifier is not run here: `ldsx.verify.verifier` adds its findings.
        """
        from ldsx.checks.report import check_kernel

        kernels = self.select(kernels) if isinstance(kernels, str) else kernels
        chosen = self.kernels if kernels is None else kernels
        reports = [check_kernel(self.analysis(kernel), max_lds) for kernel in chosen]
        return self.without_ignored(
            combine([Report(tuple(self.syntax_errors), Coverage()), *reports])
        )

    def fixes(self, finding: Finding) -> list[Fix]:
        """Edits that remove a finding, best first. Each was applied and checked again."""
        from ldsx.fixes.recheck import fixes_for

        return list(fixes_for(self, finding))

    def without_ignored(self, report: Report) -> Report:
        """Apply the `// ldsx: ignore[CODE]` comments. A pair is silenced at either of its lines."""

        def is_ignored(finding: Finding) -> bool:
            lines = [finding.line]
            if finding.witness and len(finding.witness.threads) == 2:
                lines += [related.line for related in finding.related[:1]]
            codes = {code for line in lines for code in self.directives.ignored.get(line, ())}
            return finding.code in codes or "*" in codes

        kept = tuple(finding for finding in report.findings if not is_ignored(finding))
        return Report(kept, report.coverage, report.assumptions, report.kernels)
