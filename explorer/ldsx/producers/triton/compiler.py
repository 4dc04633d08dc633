"""Triton's compiler, in a worker of the Python that has it."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from ldsx.base.cancel import token_in_force
from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.producers.pythons import Python, pythons
from ldsx.toolchain import worker_protocol
from ldsx.toolchain.compilers import deadline_for
from ldsx.toolchain.diagnostics import Diagnostic, judge
from ldsx.toolchain.workers import Pool

INPUT = "ldsx-input.ttgir"
"""The file that locations name in whatever Triton makes of a text with none of its own."""
HOW_TO_GET = "activate an environment that has it, or install ldsx[triton]"

Stage = Literal["version", "catalog", "placed", "dialect", "llir", "amdgcn"]
_SLOWER_THAN_ONE_PASS = 8


@record()
class Chip:
    """What a module is compiled for."""

    name: str
    wave: int
    options: Mapping[str, Any]
    """Triton's own, such as `num_warps`."""


@dataclass(slots=True)
class Ran:
    pipeline: str
    seconds: float | None = None
    """None if it failed."""
    text: str = ""


@dataclass(slots=True)
class Compiled:
    """All that Triton made before it was done, or failed."""

    version: str | None = None
    catalog: list[str] = field(default_factory=list)
    read: str | None = None
    """None if Triton cannot read the text. With `dump`, the text as it prints it."""
    passes: list[Ran] = field(default_factory=list)
    placed: str | None = None
    """The module just after shared memory was allocated."""
    shared: int | None = None
    llir: str | None = None
    amdgcn: str | None = None
    error: Diagnostic | None = None
    stderr: str = ""

    def describe_error(self, triton: Triton) -> str:
        message, line = (self.error.message, self.error.line) if self.error else ("", None)
        what = "cannot read it" if self.read is None else "cannot lower it"
        return f"{triton.name} {what}: {message}" + f" (line {line})" * bool(line)


class Triton:
    """Thread-safe. Get one from `tritons`."""

    def __init__(self, python: Python) -> None:
        self.python = python
        self._pool = Pool(python.command("triton_worker", worker_protocol.__file__))

    @cached_property
    def _greeting(self) -> Compiled:
        try:
            return self._ask({"until": "version"}, "")
        except LdsxError as error:
            return Compiled(error=Diagnostic("error", str(error)))

    @property
    def version(self) -> str | None:
        return self._greeting.version

    @property
    def why_absent(self) -> str | None:
        return self._greeting.error.message if self._greeting.error else None

    @property
    def name(self) -> str:
        return f"Triton {self.version}"

    @cached_property
    def passes(self) -> list[str]:
        return self._ask({"until": "catalog"}, "").catalog

    def warm(self) -> None:
        if "_greeting" not in vars(self):
            self._pool.warm()

    def compile(
        self,
        text: str,
        chip: Chip,
        until: Stage,
        *,
        dump: bool = False,
        pipeline: Sequence[str] | None = None,
    ) -> Compiled:
        """Never raises for bad text. With no `pipeline`, it is the release's own."""
        request = {"arch": chip.name, "wave": chip.wave, "options": dict(chip.options)}
        return self._ask({**request, "until": until, "dump": dump, "pipeline": pipeline}, text)

    def _ask(self, request: dict[str, Any], text: str) -> Compiled:
        deadline = deadline_for(len(text), _SLOWER_THAN_ONE_PASS)
        with tempfile.TemporaryDirectory(prefix="ldsx-") as folder:
            source, output = Path(folder, INPUT), Path(folder, "output")
            source.write_bytes(text.encode(errors="replace"))
            output.touch()
            request |= {"input": str(source), "output": str(output)}
            done = self._pool.ask(request, b"", deadline, token_in_force())
            lines = output.read_text().replace(f"{folder}/", "").replace(folder, "").split("\n")
        compiled = _gathered(json.loads(line) for line in lines[:-1])
        stderr = done.stderr.replace(str(source), "-")
        if compiled.version:
            outcome = judge(replace(done, stderr=stderr), deadline, 0)
            compiled.error = next(iter(outcome.errors), compiled.error)
        elif not compiled.error:
            last = stderr.strip().rpartition("\n")[2]
            compiled.error = Diagnostic("error", last or f"exit status {done.status}")
        compiled.stderr = stderr
        return compiled


def _gathered(facts: Iterator[dict[str, Any]]) -> Compiled:
    compiled = Compiled()
    for fact in facts:
        if "starts" in fact:
            compiled.passes.append(Ran(fact["starts"]))
        elif "seconds" in fact:
            compiled.passes[-1].seconds = fact["seconds"]
            compiled.passes[-1].text = fact["text"] or ""
        elif "error" in fact:
            compiled.error = Diagnostic("error", fact["error"].strip().partition("\n")[0])
        else:
            for name, value in fact.items():
                setattr(compiled, name, value)
    return compiled


@cache
def triton_of(python: Python) -> Triton:
    return Triton(python)


def tritons() -> Iterator[Triton]:
    """Each Triton that loads. A later one is started only if it is asked for."""
    return (triton for triton in map(triton_of, pythons()) if triton.version)


def warm_triton() -> None:
    """Start loading the likeliest one, without waiting for it."""
    with contextlib.suppress(LdsxError):
        triton_of(pythons()[0]).warm()


def why_no_triton() -> str:
    if (first := pythons()[0]).found_by == "LDSX_PYTHON":
        return f"LDSX_PYTHON names {first.program}, where {triton_of(first).why_absent}"
    return f"Triton is not installed: {HOW_TO_GET}"
