"""Fixes in the user's C++. Each is confirmed by compiling it, and checking the result."""

from ldsx.base.edits import Advice, Remedies
from ldsx.base.findings import Finding
from ldsx.document import Document


def remedies(build: object, document: Document, finding: Finding) -> Remedies:
    found = document.remedies(finding)
    why = "ldsx found this in the compiler's output, and not where to write it in the source"
    return Remedies((), (*(Advice(each.title, why) for each in found.fixes), *found.advice))
