"""Running a script with no GPU, so that its kernels are compiled. Nothing else ever runs one."""

from __future__ import annotations

import contextlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ldsx.base.errors import LdsxError
from ldsx.base.options import Dim3
from ldsx.hardware.targets import Target, find_target
from ldsx.producers.captured import flydsl_cache
from ldsx.producers.pythons import Python, pythons
from ldsx.syntax.source import read_bytes
from ldsx.toolchain.linker import toolkit_folder

MOST_LAUNCHES = 64
"""The distinct launches that are kept of each compile."""
_UNITS = {"gfx90a": 104, "gfx942": 304, "gfx950": 256, "gfx1100": 48, "gfx1201": 32}
"""What MI210, MI300X, MI355X, RX 7900 XTX and RX 9070 XT report. Scripts size grids by it."""
_POLL_SECONDS = 0.1
_HAS = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import importlib.util; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
)


@dataclass(slots=True)
class CapturedKernel:
    name: str
    file: str | None
    entry: str
    target: str
    total_bytes: int | None
    constants: dict[str, str]
    options: dict[str, int]
    grids: list[Dim3] = field(default_factory=list)
    """One for each distinct launch."""


@dataclass(slots=True)
class Capture:
    script: str
    python: str
    target: str
    kernels: list[CapturedKernel] = field(default_factory=list)
    failure: str | None = None
    """Why the script did not reach its end, with the place."""


def capture(
    script: str,
    arguments: Sequence[str],
    chip: str,
    *,
    on_kernel: Callable[[CapturedKernel], None] = lambda kernel: None,
    quiet: bool = False,
    most_configs: int | None = None,
) -> Capture:
    """The script has the terminal; with `quiet`, its standard output goes to standard error."""
    if not (target := find_target(chip)).is_amd or target.members:
        raise LdsxError(f"a capture is for one AMD chip, such as gfx942, and not {chip}")
    if script == "-":
        raise LdsxError("a capture takes a file, since kernels are read from their source")
    python = _python_for(read_bytes(script).decode(errors="replace"))
    result = Capture(script, python.program, target.name)
    with tempfile.TemporaryDirectory(prefix="ldsx-") as folder:
        (events := Path(folder, "events")).touch()
        job = json.dumps({"events": str(events), "most_configs": most_configs, **_job(target)})
        command = python.command("capture_main", job, script, *arguments)
        output = sys.stderr if quiet else None
        with events.open("rb") as told, subprocess.Popen(command, stdout=output) as child:
            status, unread = None, b""
            while status is None:
                status = _status_of(child)
                *lines, unread = (unread + told.read()).split(b"\n")
                for line in lines:
                    _hear(json.loads(line), result, on_kernel)
    if status and not result.failure:
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        result.failure = f"{script}: it {'was interrupted' if status == 130 else ending}"
    return result


def _status_of(child: subprocess.Popen[bytes]) -> int | None:
    """None while it runs. After Ctrl+C, what it has compiled is still worth reporting."""
    try:
        return child.wait(_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    except KeyboardInterrupt:
        child.terminate()
        child.wait()
        return 130


def _python_for(text: str) -> Python:
    named = dict.fromkeys(re.findall(r"^\s*(?:import|from)\s+(triton|flydsl)\b", text, re.M))
    for package in named or ("triton", "flydsl"):
        for python in pythons():
            with contextlib.suppress(OSError):
                probe = [python.program, "-c", _HAS, package]
                if not subprocess.run(probe, capture_output=True, check=False).returncode:
                    return python
    tried = ", ".join(each.program for each in pythons())
    raise LdsxError(
        f"no Python here has {' or '.join(named or ('triton', 'flydsl'))} (tried {tried}): "
        "activate the environment that runs the script, or install ldsx[triton]"
    )


def _job(target: Target) -> dict[str, Any]:
    digits = re.sub(r"^gfx|-.*", "", target.name)
    return {
        "chip": target.name,
        "wave": target.native_wave,
        "lds_bytes": target.limit,
        "units": _UNITS.get(target.name, 64),
        "threads_per_unit": 4 * target.waves_per_simd * target.native_wave,
        "capability": [int(digits[:-2]), int(digits[-2], 16)],
        "most_launches": MOST_LAUNCHES,
        "toolkit": str(toolkit_folder(embedded=True)),
        "flydsl_cache": str(flydsl_cache()),
    }


def _hear(event: dict[str, Any], result: Capture, show: Callable[[CapturedKernel], None]) -> None:
    if "entry" in event:
        keys = ("kernel", "file", "entry", "target", "bytes", "constants", "options")
        result.kernels.append(CapturedKernel(*(event[key] for key in keys)))
        show(result.kernels[-1])
    elif "launched" in event:
        kernel = next(each for each in result.kernels if each.entry == event["launched"])
        kernel.grids.append(tuple(event["grid"]))
    else:
        place = ":".join(map(str, filter(None, (result.script, event["line"]))))
        result.failure = f"{place}: {event['failure']}"
