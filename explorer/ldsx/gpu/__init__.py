"""Compiling, running and timing a kernel on a GPU. docs/running.md is the manual.

    arguments = list_arguments(document, kernel)  # the fields of a form
    result = run_kernel(document, kernel, RunSettings(fills={"n": "64"}), on_progress=..., job=job)
    result.to_json(), render_result(result)       # with no GPU: result.cause, and no timing
    compare_timings(earlier.timing, result.timing)

Nothing here loads a driver into the calling process.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.gpu.arguments import Argument
    from ldsx.gpu.compiled_kernel import compile_kernel, list_arguments
    from ldsx.gpu.devices import find_device
    from ldsx.gpu.doctor import examine
    from ldsx.gpu.launch_checks import refuse_faulty
    from ldsx.gpu.launch_plan import Version, make_bundle
    from ldsx.gpu.report import render_result
    from ldsx.gpu.results import (
        Comparison,
        Device,
        Facts,
        Progress,
        RunResult,
        Speedup,
        Timing,
        compare_timings,
    )
    from ldsx.gpu.settings import RunSettings
    from ldsx.gpu.timed_run import run_kernel
    from ldsx.gpu.transport import NoGpuError
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "arguments": "Argument",
            "compiled_kernel": "compile_kernel list_arguments",
            "devices": "find_device",
            "doctor": "examine",
            "launch_checks": "refuse_faulty",
            "launch_plan": "Version make_bundle",
            "report": "render_result",
            "results": "Comparison Device Facts Progress RunResult Speedup Timing compare_timings",
            "settings": "RunSettings",
            "timed_run": "run_kernel",
            "transport": "NoGpuError",
        },
    )

__all__ = [
    "Argument",
    "Comparison",
    "Device",
    "Facts",
    "NoGpuError",
    "Progress",
    "RunResult",
    "RunSettings",
    "Speedup",
    "Timing",
    "Version",
    "compare_timings",
    "compile_kernel",
    "examine",
    "find_device",
    "list_arguments",
    "make_bundle",
    "refuse_faulty",
    "render_result",
    "run_kernel",
]
