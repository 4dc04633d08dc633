"""Inline assembly and asynchronous engines. What runs them is imported on first use."""

from __future__ import annotations

from ldsx.ir.instr import Instr
from ldsx.trace.machine import Machine
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer


@transfer("assembly", most=ANY_NUMBER)
@transfer("engine", most=ANY_NUMBER)
def _steps(instr: Instr, machine: Machine) -> Run:
    from ldsx.trace.waiting.engines import Program

    return Program(instr, machine).run
