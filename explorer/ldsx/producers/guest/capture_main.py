"""Runs a script as `python SCRIPT` would, with stand-ins for the GPU. Arguments: JOB SCRIPT ARGS.

A package is patched when the script imports it, so the script pays for no other, and what it sets
in the environment beforehand still counts.
"""

from __future__ import annotations

import atexit
import importlib.abc
import importlib.util
import json
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from . import capture_flydsl, capture_torch, capture_triton
from .capture_log import Log


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, patches: dict[str, Callable[[Any, Log], None]], log: Log) -> None:
        self._patches, self._log = patches, log

    def find_spec(self, name: str, *_: Any) -> Any:
        if not (patch := self._patches.pop(name, None)):
            return None
        spec: Any = importlib.util.find_spec(name)
        self._patches[name] = patch  # the script may only be asking whether it is there
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                patch(module, self._log)

            spec.loader.exec_module = load_and_patch
        return spec


def _report(error: BaseException, script: str, log: Log) -> None:
    """Python's own traceback, without the frames that started the script."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    own = [each for each in traceback.extract_tb(frames) if each.filename == script]
    lines = [each.strip() for each in str(error).splitlines() if each.strip()]
    # Triton quotes the kernel before it gives the cause.
    said = lines[-1:] if type(error).__name__ == "CompilationError" else lines[:1]
    line = own[-1].lineno if own else getattr(error, "lineno", None)
    log.tell(failure=": ".join([type(error).__name__, *said]), line=line)


def main() -> None:
    log, script = Log(json.loads(sys.argv[1])), os.path.abspath(sys.argv[2])  # noqa: PTH100
    sys.argv = sys.argv[2:]
    sys.path.insert(0, str(Path(script).resolve().parent))
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    patches: dict[str, Callable[[Any, Log], None]] = {
        "torch": capture_torch.patch,
        "triton": capture_triton.patch,
        "triton.profiler": capture_triton.patch_profiler,
        "flydsl.compiler": capture_flydsl.patch,
    }
    capture_flydsl.prepare(log)
    sys.meta_path.insert(0, _AfterImport(patches, log))
    status: Any = 1
    # The last to run, after the script's own: Triton would print a page of leaks at exit.
    atexit.register(lambda: _leave(status))
    try:
        runpy.run_path(script, run_name="__main__")
        status = 0
    except SystemExit as end:
        status = end.code or 0
        if not isinstance(status, int):
            log.tell(failure=str(status), line=None)
            status = 1
    except KeyboardInterrupt:
        status = 130
    except BaseException as error:
        _report(error, script, log)


def _leave(status: int) -> None:
    import gc

    gc.collect()  # which closes the files that the script left open
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
