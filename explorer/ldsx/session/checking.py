"""All that `ldsx check` does for one document: ldsx's checks, and MLIR's verifier beside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ldsx.base.cores import KERNELS_WORTH_A_CORE, on_all_cores
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Report, combine
from ldsx.checks.report import check_kernel
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.verify.verifier import Verifier

_FROM_A_LOST_OP = ("race", "missing-wait", "uninitialized-read", "unused-buffer")


def verify_and_check(
    document: Document,
    kernels: Iterable[Kernel] | None = None,
    max_lds: int | None = None,
    verifier: Verifier | None = None,
    forking: bool = False,
) -> Report:
    """`Document.check`, plus the verifier's findings. Pass one `Verifier` to many calls.

    `forking` spreads a file's kernels over the cores, which only a program without threads may ask.
    """
    chosen = document.kernels if kernels is None else list(kernels)

    def check(kernel: Kernel) -> Report:
        return check_kernel(document.analysis(kernel), max_lds)

    reports = on_all_cores(check, chosen, KERNELS_WORTH_A_CORE) if forking else map(check, chosen)
    verdict = (verifier or Verifier()).submit(document)
    own, rejections = combine([document.check(()), *reports]), tuple(verdict.result())
    # An op that the verifier rejects may be the very barrier or store that seems to be missing.
    invalid = {each.kernel for each in rejections if each.severity == "error"}
    kept = (f for f in own.findings if f.kernel not in invalid or f.code not in _FROM_A_LOST_OP)
    own = replace(own, findings=tuple(kept))
    return document.without_ignored(combine([own, Report(rejections, Coverage())]))


def require_as_valid(fixed: Document, original: Document, verifier: Verifier) -> None:
    """Raises if the verifier has anything to say about the fixed text that it had not before."""
    before, after = (verifier.verify_once(each) for each in (original, fixed))
    if Counter(each.code for each in after) - Counter(each.code for each in before):
        known = {each.message for each in before}
        cause = next((each for each in after if each.message not in known), after[0])
        raise LdsxError(
            f"{original.name} is left alone: its fixes would not verify ({cause.message})"
        )
