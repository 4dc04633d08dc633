"""The worker that holds the embedded compiler, and behaves as a long-lived mlir-opt.

Arguments: flydsl's folder, then LLVM options as NAME[=VALUE]. They last as long as the process.
"""

from __future__ import annotations

import ctypes
import sys
import time
import types
from pathlib import Path
from typing import Any

from ldsx.toolchain.worker_protocol import Answer, serve

_STRUCT_CLASH = ("identified type already used", "redeclaring defined struct")


class _Compiler:
    def __init__(self, folder: Path, llvm_options: list[str]) -> None:
        # flydsl's own __init__ imports NumPy and its DSL: five times the cost of MLIR itself.
        package = sys.modules["flydsl"] = types.ModuleType("flydsl")
        package.__path__ = [str(folder)]
        from flydsl._mlir._mlir_libs import _mlir

        self._mlir = _mlir
        self._library = ctypes.CDLL(str(next(folder.glob("_mlir/_mlir_libs/libFlyPythonCAPI.so*"))))
        for option in llvm_options:
            if "=" in option:
                self._library.flydslSetLLVMOptionStr(*option.encode().split(b"="), None)
            else:
                self._library.flydslSetLLVMOptionBool(option.encode(), True, None)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._context = self._mlir.ir.Context()
        self._is_used = self._may_have_clashed = False
        self._context.enable_multithreading(False)
        self._context.emit_error_diagnostics = True  # or an error in a pass that succeeds aborts
        self._context.attach_diagnostic_handler(self._report)

    def print_passes(self) -> None:
        self._library._ZN4mlir21printRegisteredPassesEv()

    def answer(self, request: dict[str, Any], payload: bytes) -> Answer:
        answer = self._attempt(request, payload)
        if self._may_have_clashed:
            self._start_afresh()
            answer = self._attempt(request, payload)
        self._is_used = True
        return answer

    def _attempt(self, request: dict[str, Any], payload: bytes) -> Answer:
        try:
            with self._context:
                if request["do"] == "expand":
                    return str(self._passes(request["pipeline"])).encode(), 0
                return self._run(request, payload)
        except self._mlir.ir.MLIRError:
            pass  # the handler has reported it
        except Exception as error:
            print(f"error: {error}", file=sys.stderr)
        return None, 0

    def _passes(self, pipeline: str) -> Any:
        return self._mlir.passmanager.PassManager.parse(pipeline)

    def _run(self, request: dict[str, Any], payload: bytes) -> Answer:
        self._context.allow_unregistered_dialects = request["unregistered"]
        module = self._mlir.ir.Module.parse(payload)
        seconds = 0.0
        if request["pipeline"]:
            passes = self._passes(request["pipeline"])
            passes.enable_verifier(request["verify"])
            start = time.perf_counter()
            passes.run(module.operation)
            seconds = time.perf_counter() - start
        if request["form"] == "none":
            return b"", seconds
        text = module.operation.get_asm(
            binary=True,
            enable_debug_info=request["form"] != "plain",
            print_generic_op_form=request["form"] == "generic",
            assume_verified=request["verify"],
        )
        return text, seconds

    def _report(self, diagnostic: Any) -> bool:
        try:
            message = diagnostic.message
        except (RuntimeError, UnicodeError):  # it quotes part of a multi-byte character
            message = "unexpected character"
        # A context keeps the first body that it saw under a struct's name, even in another text.
        self._may_have_clashed |= self._is_used and any(s in message for s in _STRUCT_CLASH)
        if self._may_have_clashed:
            return True
        severity = str(diagnostic.severity).rpartition(".")[2].lower()
        print(f"{diagnostic.location}: {severity}: {message}", file=sys.stderr, flush=True)
        for note in diagnostic.notes:
            self._report(note)
        return True


def list_passes() -> None:
    _Compiler(Path(sys.argv[1]), []).print_passes()


def main() -> None:
    serve(_Compiler(Path(sys.argv[1]), sys.argv[2:]).answer)
