"""Carries out a plan as far as it is asked to, and keeps every text on the way.

Every step goes to the compiler as text and comes back as text. So a worker can die without loss,
going back costs nothing, and the locations that come back say which line became which.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from dataclasses import replace

from ldsx.base.cancel import CancelToken
from ldsx.hardware.targets import Target
from ldsx.kernels.kernel import Kernel
from ldsx.steps.line_matching import guess_origins
from ldsx.steps.lowering.backend import Assembled
from ldsx.steps.lowering.failures import explain
from ldsx.steps.lowering.pass_runner import PassResult, PassRunner
from ldsx.steps.lowering.plan import Plan
from ldsx.steps.lowering.recording import Recorded
from ldsx.steps.machine_lines import global_origins, isa_origins, llvm_origins
from ldsx.steps.step import Failure
from ldsx.toolchain.diagnostics import Outcome
from ldsx.toolchain.pipeline import Pass
from ldsx.toolchain.python_passes import PREFIX
from ldsx.toolchain.traced_text import Origins, TracedText, chained


class PlanRun:
    """Result 0 is the source, and result n follows the plan's n-th action. Thread-safe."""

    def __init__(
        self,
        source: PassResult,
        plan: Plan,
        runner: PassRunner,
        kernel_in: Callable[[str], Kernel | None],
    ) -> None:
        self.plan = plan
        self._runner = runner
        self._kernel_in = kernel_in
        self._lock = threading.RLock()
        self.results = [source]
        self._parents: dict[int, int] = {}
        self._reprints: dict[int, PassResult] = {}
        self._assembled: dict[bool, Assembled] = {}

    def followed_by(self, rest: Plan) -> PlanRun:
        """For a plan with no back end, once all of it has run."""
        longer, actions = copy.copy(self), (*self.plan.actions, *rest.actions)
        longer.plan, longer.results = Plan(actions, rest.backend, len(actions)), self.results[:]
        return longer

    def result(self, index: int, token: CancelToken) -> PassResult:
        """No result before it may have failed."""
        with self._lock:
            while len(self.results) <= index:
                self.results.append(self._run(len(self.results), token))
            return self.results[index]

    def parent(self, index: int) -> int:
        """The result that this one's origins point into."""
        return self._parents.get(index, index - 1)

    def reprint(self, index: int, token: CancelToken) -> PassResult:
        """A result as the compiler would print it."""
        with self._lock:
            result = self.results[index]
            if result.printed:
                return result
            if index not in self._reprints:
                self._reprints[index] = self._runner.reprint(result.traced.text, token)
            return self._reprints[index]

    def passes_to(self, index: int) -> list[Pass]:
        """The compiler's own passes that lead, unbroken, to a result."""
        passes: list[Pass] = []
        for at in range(index, 0, -1):
            one = self.results[at].ran or self.plan.actions[at - 1]
            if not isinstance(one, Pass) or one.name.startswith(PREFIX):
                break
            passes.insert(0, one)
        return passes

    def assembled(self, token: CancelToken, *, lines: bool = False) -> Assembled:
        assert self.plan.backend
        with self._lock:
            if lines not in self._assembled:
                self._assembled[lines] = self.plan.backend.assemble(
                    self._lowered, token, lines=lines
                )
            return self._assembled[lines]

    def pass_log(self, token: CancelToken) -> str:
        """What the back end prints after each of LLVM's passes."""
        assert self.plan.backend
        return self.plan.backend.assemble(self._lowered, token, dumps="passes").outcome.stderr

    def link(self, token: CancelToken) -> tuple[Outcome, bytes]:
        assert self.plan.backend
        return self.plan.backend.link(self._lowered, token)

    def backend_failure(self, outcome: Outcome, token: CancelToken) -> Failure:
        unreadable = self.reprint(self.plan.backend_input, token).failure
        return unreadable or explain(outcome, self._lowered, list)

    def machine_origins(self, shown: str, token: CancelToken, isa_for: Target | None) -> Origins:
        """From the lines of the ISA for a chip, or else of the LLVM IR, to the back end's input."""
        located = self.assembled(token, lines=True)
        if isa_for:
            return isa_origins(shown, located.isa, located.llvm_ir, isa_for)
        return {**global_origins(shown, self._lowered), **llvm_origins(shown, located.llvm_ir)}

    @property
    def _lowered(self) -> str:
        return self.results[self.plan.backend_input].traced.text

    def _run(self, index: int, token: CancelToken) -> PassResult:
        action = self.plan.actions[index - 1]
        if isinstance(action, Pass):
            return self._run_pass(action, index, token)
        previous = self.results[index - 1]
        if isinstance(action, Recorded):
            traced = TracedText(
                action.text, lambda: guess_origins(previous.traced.text, action.text)
            )
            return PassResult(traced, printed=True)
        given = self.reprint(index - 1, token) if action.needs_print else previous
        if given.failure:
            return given
        text = given.traced.text
        result = self._runner.run_repair(action, text, self._kernel_in)
        if given is previous:
            return result
        return replace(result, traced=chained(given.traced, result.traced))

    def _run_pass(self, one: Pass, index: int, token: CancelToken) -> PassResult:
        """Some compilers cannot read back all that they print: then start from an earlier text."""
        result = self._runner.run_pass(one, self.results[index - 1].traced.text, token)
        passes = self.passes_to(index - 1) if result.unreadable else []
        for count in range(1, len(passes) + 1):
            self._parents[index] = start = index - 1 - count
            text = self.results[start].traced.text
            if not (result := self._runner.run_pass(one, text, token, passes[-count:])).unreadable:
                break
        return result
