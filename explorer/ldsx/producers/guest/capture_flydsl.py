"""FlyDSL compiles with no GPU by itself. This keeps two of its dumps of each compile."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import capture_torch
from .capture_log import Log, files_named_in

_KEPT = {".mlir": "*reconcile_unrealized_casts.mlir", ".s": "*final_isa.s"}


def prepare(log: Log) -> None:
    chip = log.job["chip"]
    scratch = str(Path(log.job["events"]).parent)  # choices that no timing backs are not kept
    os.environ.update(FLYDSL_GPU_ARCH=chip, FLYDSL_AUTOTUNE_CACHE_DIR=scratch)


def _keep(dumps: Path, name: str, log: Log) -> None:
    found = {suffix: max(dumps.rglob(pattern), default=None) for suffix, pattern in _KEPT.items()}
    if not (lowered := found[".mlir"]):
        return
    text = lowered.read_text()
    folder = Path(log.job["flydsl_cache"], hashlib.sha256(text.encode()).hexdigest()[:32])
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / re.sub(r"\W", "_", name)[:150]
    for suffix, dump in found.items():
        if dump:
            shutil.copyfile(dump, f"{stem}{suffix}")
    own = (
        each for each in files_named_in(text) if "/flydsl/" not in each.partition("-packages")[2]
    )
    facts = {"file": next(own, None), "target": log.job["chip"], "bytes": None, "options": {}}
    log.compiled(stem, text, {}, **facts)


def patch(_: Any, log: Log) -> None:
    module = sys.modules["flydsl.compiler.jit_function"]
    compile = module.MlirCompiler.compile
    os.environ.update(ARCH=log.job["chip"], COMPILE_ONLY="1", FLYDSL_DUMP_IR="1")
    os.environ.update(ROCM_PATH=log.job["toolkit"])  # for its linker, where ROCm is not installed
    os.environ.update(FLYDSL_DEBUG_ENABLE_DEBUG_INFO="1", FLYDSL_RUNTIME_ENABLE_CACHE="0")

    def compile_and_keep(*arguments: Any, **named: Any) -> Any:
        with tempfile.TemporaryDirectory() as dumps:
            os.environ["FLYDSL_DUMP_DIR"] = dumps
            with contextlib.redirect_stdout(io.StringIO()):
                compiled = compile(*arguments, **named)
            _keep(Path(dumps), named.get("func_name") or "module", log)
        return compiled

    module.MlirCompiler.compile = staticmethod(compile_and_keep)
    if precompile := getattr(module, "_compile_impl", None):
        # With COMPILE_ONLY it gives None, which scripts go on to call.
        vars(module)["_compile_impl"] = lambda *a, **k: precompile(*a, **k) or (lambda *_: None)
    if tuner := sys.modules.get("flydsl.autotune"):
        vars(tuner)["do_bench"] = capture_torch.call_once
