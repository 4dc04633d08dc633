"""A kernel's assembly where it needs no lowering: the input itself, or its producer's."""

from __future__ import annotations

from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build
from ldsx.session.session import Session
from ldsx.steps.lowering.lowering import Isa
from ldsx.steps.lowering.resources import read_resources


def producers_assembly(session: Session, document: Document) -> Build | None:
    """For one of the `selected` documents. None if the user says how it is to be lowered."""
    settings = session.settings
    if not session.production or settings.pipeline or settings.llc or settings.opt:
        return None
    return session.production.build_of(document).machine_code


def isa_in(text: str, kernel: Kernel) -> Isa:
    """`kernel` is the one in this assembly, or the one that it was compiled from."""
    used = read_resources(text, kernel.name, kernel.target, kernel.threads, kernel.dynamic_bytes)
    return Isa(text, kernel.name, kernel.target.name, used, ())
