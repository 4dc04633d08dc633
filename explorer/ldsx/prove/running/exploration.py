"""Following every path through a kernel, for all its arguments and data at once."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.prove.expressions.logic import atoms_of, bearing_on, holding, knowing
from ldsx.prove.expressions.solver import Solver
from ldsx.prove.expressions.terms import MOST_WORK, GaveUpError, Terms
from ldsx.prove.running.arguments import Arguments
from ldsx.prove.running.counters import Hints, WrongGuessError
from ldsx.prove.running.flow import Structure, SymbolicFlow
from ldsx.prove.running.loops import Loops, PathEndError
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.paths import Choices, Forks, Path
from ldsx.prove.running.transfers import adapted, with_address
from ldsx.prove.running.uses import Context, Use
from ldsx.syntax.types import MemRef
from ldsx.trace.analysis import Analysis
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Event, Footprint, Trace
from ldsx.trace.machine import ACCESS_WORK, CappedError
from ldsx.trace.ordering import Ordering
from ldsx.trace.run import bind_arguments
from ldsx.trace.slicing import Slice, slice_of
from ldsx.trace.tensors import frame
from ldsx.trace.transfer import Run
from ldsx.trace.values import NULL, Aggregate, Unknown, Value

WORK_FOR_A_KERNEL = 200_000
"""The ops that all its paths together may execute, beyond a few passes over its own text."""
_MOST_PATHS = 200


@dataclass(slots=True, eq=False)
class Walked:
    """One path, run to its end or to a state that another goes on from."""

    path: Path
    trace: Trace
    ordering: Ordering
    uses: list[Use]
    contexts: dict[Event, Context]
    """Of the events as the evaluator made them, in their order."""


class _Machine(SymbolicMachine):
    """It runs one path after another, and prepares ordinary ops only once for them all."""

    def __init__(self) -> None:
        self.ordinary: dict[Instr, Run] = {}

    def start(self, analysis: Analysis, part: Slice, path: Path, arguments: Arguments) -> None:
        super().__init__(analysis, part, path, arguments)

    def prepare(self, instr: Instr) -> Run:
        if (run := self.ordinary.get(instr)) is None:
            run = adapted(instr, self, super().prepare(instr))
            if instr.row.effect in ("pure", "alias") or instr.row.opcode == "access":
                self.ordinary[instr] = run
        return run


class Exploration:
    def __init__(self, analysis: Analysis, solver: Solver, keeps_order: bool = True) -> None:
        self.analysis, self.solver, kernel = analysis, solver, analysis.kernel
        self._slice = slice_of(kernel, to_prove=True, on_demand=analysis.scenario.loads_on_demand)
        self.keeps_order = keeps_order
        """Without that, no path forks at a barrier, and only addresses can be judged."""
        self._structure = Structure(kernel, self._slice, keeps_order)
        self._work = WORK_FOR_A_KERNEL + 8 * ACCESS_WORK * len(self._slice.instrs)
        self._footprints: dict[object, Footprint] = {}
        self.paths: list[Walked] = []
        self.gave_up: str | None = None

    def run(self, patience: int, hints: Hints | None = None) -> Exploration:
        """It leaves its `paths`, and `gave_up` says why if they are not all that there are."""
        self.hints = {} if hints is None else hints
        wasted = 0
        while wasted < MOST_WORK:
            with suppress(WrongGuessError), np.errstate(all="ignore"):
                self._attempt(loops := Loops(self.hints, patience))
                if not loops.guessed_wrong:
                    self.has_cut_loops = loops.were_cut
                    return self
            wasted += self.table.work
        self.paths, self.has_cut_loops = [], False
        self.gave_up = "finding what its loops count used up the budget"
        return self

    def _attempt(self, loops: Loops) -> None:
        kernel = self.analysis.kernel
        self.table = Terms(kernel.threads, kernel.target.wave)
        needed = {
            each.name[1:] for each in kernel.body.root.arguments() if each in self._slice.needed
        }
        self.arguments = Arguments(self.table, kernel, self.analysis.scenario, needed)
        self.paths, self.gave_up = [], None
        forks, machine = Forks(self.table, self.solver), _Machine()
        try:
            while forks.waiting:
                if len(self.paths) == _MOST_PATHS:
                    raise GaveUpError(f"it has over {_MOST_PATHS} paths between its barriers")
                self.paths.append(self._walk(machine, forks, forks.waiting.pop(0), loops))
                if loops.guessed_wrong:
                    return
            for visits in loops.visits.values():
                visits.conclude()
        except GaveUpError as error:
            self.gave_up = str(error)
        except (CappedError, RecursionError):
            self.gave_up = "following its paths used up the budget"
        finally:
            machine.ordinary.clear()  # they point back at it

    def _walk(self, machine: _Machine, forks: Forks, choices: Choices, loops: Loops) -> Walked:
        kernel, path = self.analysis.kernel, Path(forks, choices, self.arguments.assumed())
        machine.start(self.analysis, self._slice, path, self.arguments)
        machine.flow = SymbolicFlow(machine, self._structure, loops)
        machine.cap, machine.footprints, trace = self._work, self._footprints, machine.trace
        try:
            bind_arguments(machine, kernel)
            self._give_addresses(machine)
            run_region(machine, kernel.body.root.regions[0])
        except PathEndError as end:
            trace.capped = True
            self.gave_up = self.gave_up or next(iter(end.args), None)
        finally:
            self._work -= trace.work
            machine.halt()
        replay = machine.catch_up()
        trace.events = replay.events
        frame(trace, kernel)
        for use in machine.uses:
            if (guard := knowing(use.guard, path.known)) is not use.guard:
                later = (holding(a, path.known[a]) for a in atoms_of(use.guard) if a in path.known)
                facts = *use.context.facts, *later, *bearing_on(use.guard, path.known)
                use.context = use.context._replace(facts=facts)
                use.guard, use.is_narrowed = guard, True
        return Walked(path, trace, replay.finish(), machine.uses, machine.contexts)

    def _give_addresses(self, machine: SymbolicMachine) -> None:
        function = self.analysis.kernel.host or self.analysis.kernel.body
        types = {each.name: each.type for each in function.signature.parameters}

        def placed(value: Value, key: object) -> Value:
            if isinstance(value, Aggregate):
                return replace(
                    value, fields={n: placed(v, (key, n)) for n, v in value.fields.items()}
                )
            found = with_address(machine, value, key)
            assert found and not isinstance(found, list)
            return found

        for variable in (each for each in function.root.arguments() if each in machine.env):
            value = machine.env[variable]
            is_memref = isinstance(value, Unknown) and isinstance(types.get(variable.name), MemRef)
            machine.env[variable] = placed(NULL if is_memref else value, variable)
