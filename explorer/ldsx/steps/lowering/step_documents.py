"""Reads the texts of a lowering's steps, with what the source knew and they may have lost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.modules import Module
from ldsx.steps.arguments import launched_as, with_values_of
from ldsx.steps.step import STEP_FILE
from ldsx.syntax.escapes import escape


class StepDocuments:
    def __init__(self, document: Document, kernel: Kernel | None, cut: str | None) -> None:
        """`cut` is the first step's text, unless the passes run on the whole file."""
        self._document, self._kernel, self._cut = document, kernel, cut
        self._read = {document.tree.text: document}

    def read(self, text: str, compiled_from: Kernel | None = None) -> Document:
        """What a back end makes has no host code, so it takes the launch of what that was given."""
        if text not in self._read:
            options = launched_as(compiled_from) if compiled_from else self._options
            document, source = Document(text, STEP_FILE, options), compiled_from or self._kernel
            if source and text != self._cut:
                told = source.options.values or source.options.assume
                if told or (compiled_from and source.pinned):
                    if kernel := self._kernel_of(document, source):
                        document = document.with_options(with_values_of(source, kernel, options))
            self._read[text] = document
        return self._read[text]

    def kernel_in(self, text: str) -> Kernel | None:
        document = self.read(text)
        if self._kernel is None or document is self._document:
            return self._kernel
        return self._kernel_of(document, self._kernel)

    @staticmethod
    def _kernel_of(document: Document, source: Kernel) -> Kernel | None:
        same = (kernel for kernel in document.kernels if escape(kernel.name) == escape(source.name))
        outlined = (kernel for kernel in document.kernels if source.host)
        return next(chain(same, outlined, _function_as_kernel(document, source)), None)

    @cached_property
    def _options(self) -> Options:
        """What the file's comments and other functions said."""
        if self._cut is None or (kernel := self._kernel) is None:
            return self._kernel.options if self._kernel else self._document.options
        tree = kernel.tree
        spans = (slice(tree.offset(each.op), tree.own_end(each.op)) for each in kernel.launches)
        launched = all(tree.text[span] in self._cut for span in spans)
        return replace(
            kernel.options,
            target=kernel.options.target or kernel.stated_chip,
            block=None if kernel.block_assumed else kernel.block,
            dynamic=kernel.options.dynamic if launched else kernel.dynamic_bytes,
        )


def _function_as_kernel(document: Document, source: Kernel) -> Iterator[Kernel]:
    """An unmarked function counts as a kernel only while it has LDS, which a pass can remove."""
    tree = document.tree
    for module in Module(None, None, tree.chunks[0]).walk():
        if body := module.by_symbol.get(escape(source.name)):
            yield replace(source, body=body, module=module, launches=(), tree=tree)
