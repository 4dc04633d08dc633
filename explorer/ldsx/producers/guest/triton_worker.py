"""Drives Triton's AMD back end with no GPU and no torch. Argument: the worker protocol's file.

The pipeline is always the installed release's own: its `make_llir` runs with a stand-in for the
pass manager, which notes each pass and then runs them one at a time.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import runpy
import sys
import time
import types
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .pass_catalog import Call, Catalog, pipeline_of

_NOISY = re.compile(r"MLIR_ENABLE_|LLVM_(IR_)?ENABLE_|AMDGCN_ENABLE_DUMP|TRITON_DISABLE_LINE_INFO")


class _Enough(Exception):
    """The wanted pass has run."""


def _stop(*_: object) -> None:
    raise _Enough


class _Recorder:
    def __init__(self, run: Callable[[Call, Any], None]) -> None:
        self.calls: list[Call] = []
        self._run = run

    def enable_debug(self) -> None:
        pass

    def run(self, module: Any, *_: object) -> None:
        for call in self.calls:
            self._run(call, module)


class _Deferring:
    """A module of libtriton, whose functions note a pass on a `_Recorder` instead of adding it."""

    def __init__(self, real: Any, **replaced: Any) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._real, name)
        if isinstance(member, types.ModuleType):
            return _Deferring(member)
        if not callable(member) or isinstance(member, type):
            return member

        def call(*arguments: Any, **named: Any) -> Any:
            if arguments and isinstance(arguments[0], _Recorder):
                return arguments[0].calls.append(Call(member, arguments[1:]))
            return member(*arguments, **named)

        return call


class _Compile:
    """One request. What it makes is written at once, since Triton aborts on much bad input."""

    def __init__(self, request: dict[str, Any], tell: Callable[..., None]) -> None:
        from triton._C.libtriton import amd, ir, llvm, passes
        from triton.backends.amd import compiler
        from triton.backends.compiler import GPUTarget

        self.request, self.tell, self.is_placed = request, tell, False
        self.backend = compiler.HIPBackend(GPUTarget("hip", request["arch"], request["wave"]))
        self.options = self.backend.parse_options(request["options"])
        self.context = ir.context()
        ir.load_dialects(self.context)
        self.backend.load_dialects(self.context)
        self.module = ir.parse_mlir_module(request["input"], self.context)
        self.module.context = self.context
        tell(read=str(self.module) if request["dump"] else "")
        compiler.passes, compiler.amd = _Deferring(passes), _Deferring(amd)
        stops = request["until"] == "dialect"
        compiler.llvm = _Deferring(llvm, to_module=_stop) if stops else llvm
        compiler.ir = _Deferring(ir, pass_manager=lambda _: _Recorder(self._run))

    def answer(self) -> None:
        request, metadata = self.request, {"num_ctas": self.options.num_ctas}
        if request["pipeline"] is not None:
            for call in Catalog(self.context).calls(request["pipeline"], request["arch"]):
                self._run(call, self.module)
            return
        with contextlib.suppress(_Enough):
            self.tell(llir=(llir := self.backend.make_llir(self.module, metadata, self.options)))
            if request["until"] == "amdgcn":
                self.tell(amdgcn=self.backend.make_amdgcn(llir, metadata, self.options))

    def _run(self, call: Call, module: Any) -> None:
        manager = call.manager(self.context)
        self.tell(starts=pipeline_of(manager))
        start = time.perf_counter()
        # Releases before 3.6 take no name for the run.
        manager.run(module, *["ldsx"] * ("str" in (manager.run.__doc__ or "")))
        self.tell(seconds=time.perf_counter() - start, text=self.request["dump"] and str(module))
        if not self.is_placed and (shared := module.get_int_attr("ttg.shared")) is not None:
            self.is_placed = True
            self.tell(placed=str(module), shared=shared)
            if self.request["until"] == "placed":
                raise _Enough


def answer(request: dict[str, Any], _: bytes) -> tuple[bytes | None, float]:
    """Results go to the request's `output`, a JSON object a line. Triton's errors are on stderr."""
    with Path(request["output"]).open("w") as output:

        def tell(**facts: Any) -> None:
            print(json.dumps(facts), file=output, flush=True)

        try:
            import triton.backends.amd.compiler

            tell(version=triton.__version__)
            if request["until"] == "catalog":
                tell(catalog=Catalog(triton._C.libtriton.ir.context()).names)
            elif request["until"] != "version":
                _Compile(request, tell).answer()
        except Exception as error:
            tell(error=str(error) or repr(error))
    return b"", 0


def main() -> None:
    warnings.simplefilter("ignore")
    for name in [name for name in os.environ if _NOISY.match(name)]:
        del os.environ[name]
    runpy.run_path(sys.argv[1])["serve"](answer)
    os._exit(0)  # or libtriton reports its leaks
