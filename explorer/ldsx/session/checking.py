"""Checking a document: ldsx's checks, and MLIR's verifier beside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from ldsx.base.cores import KERNELS_WORTH_A_CORE, on_all_cores
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Report, combine
from ldsx.base.progress import counted
from ldsx.base.verdicts import KernelCheck
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.session.settings import Settings
from ldsx.verify.verifier import Verifier

if TYPE_CHECKING:
    from ldsx.producers.builds import Build


def verify_and_check(
    document: Document,
    kernels: Iterable[Kernel] | str | None = None,
    max_lds: int | None = None,
    verifier: Verifier | None = None,
    forking: bool = False,
) -> Report:
    """`Document.check`, plus the verifier's findings. Pass one `Verifier` to many calls.

    `forking` spreads a file's kernels over the cores, which only a program without threads may ask.
    """
    if document.kernels and document.holding(None) is not document:
        return document.check(kernels, max_lds)  # the compiler that made its IR has verified that
    verifier = verifier or Verifier()
    if document.tree.language == "mlir":
        verifier.start()
    checks = check_each(document, document.to_check(kernels), max_lds, forking)
    verified = verifier.submit(document)
    done = list(checks)
    report = document.judge(verified()).report(done)
    return combine([report, document.sealed]) if kernels is None else report


def check_each(
    document: Document, kernels: list[Kernel], max_lds: int | None, forking: bool
) -> Iterable[KernelCheck]:
    import_module("ldsx.checks.report")  # once, and not in each forked process
    check = partial(document.check_alone, max_lds=max_lds)
    checks = on_all_cores(check, kernels, KERNELS_WORTH_A_CORE) if forking else map(check, kernels)
    return counted(checks, len(kernels), "kernels checked")


def check_machine_code(
    build: Build | None, settings: Settings, document: Document, kernel: Kernel, own: Report
) -> Report:
    """A `Document.check_further`."""
    if not (settings.isa or (build and build.needs_machine_check(own))):
        return own
    from ldsx.session.machine_checks import with_machine_code

    return with_machine_code(document, kernel, own, build, settings)


def require_as_valid(fixed: Document, original: Document, verifier: Verifier) -> None:
    """Raises if the verifier has anything to say about the fixed text that it had not before."""
    before, after = (verifier.verify_once(each) for each in (original, fixed))
    if Counter(each.code for each in after) - Counter(each.code for each in before):
        known = {each.message for each in before}
        cause = next((each for each in after if each.message not in known), after[0])
        raise LdsxError(
            f"{original.name} is left alone: its fixes would not verify ({cause.message})"
        )
