"""OpenCL's copies by a whole workgroup, and the wait for them."""

from __future__ import annotations

import re

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.shared import operands
from ldsx.ir.engines.steps import Address, AsyncCopy, Groups, assemble
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.payloads import Assembly, Barrier

_DESTINATION = re.compile(r"_copyPU3AS([13])(?:Dv(\d+)_)?(Dh|[achstijflmd])")
_BYTES = {"Dh": 2} | {
    letter: size
    for letters, size in (("ach", 1), ("st", 2), ("ijf", 4), ("lmd", 8))
    for letter in letters
}


def decode(form: Form) -> Assembly:
    if "wait_group_events" in form.name:  # AMD's library ends every copy, whatever the events
        return assemble([Groups("events", -1), Barrier(WORKGROUP_FENCE, convergent=True)])
    if not (found := _DESTINATION.search(form.name)):
        raise UnreadableError("the size of what it moves is unknown")
    destination, source, count = operands(form, 0, 3)
    lanes, outgoing = int(found[2] or 1), found[1] == "1"
    size = _BYTES[found[3]] * (4 if lanes == 3 else lanes)
    place = Address(source if outgoing else destination)
    return assemble([AsyncCopy("events", place, ("*", count, size), outgoing)])
