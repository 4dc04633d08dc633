"""A Triton driver with no GPU behind it: kernels are compiled and noted, and never run."""

from __future__ import annotations

import functools
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import capture_torch
from .capture_log import Log, files_named_in

_LONGEST_CONSTANT = 200


class _Utilities:
    def __init__(self, job: dict[str, Any], registers: dict[bytes, int]) -> None:
        self._job, self._registers = job, registers

    def get_device_properties(self, _: object) -> dict[str, Any]:
        job = self._job
        return {
            "arch": job["chip"],
            "warpSize": job["wave"],
            "max_shared_mem": job["lds_bytes"],
            "multiprocessor_count": job["units"],
            "max_threads_per_sm": job["threads_per_unit"],
            "max_num_regs": 65536,
            "cooperativeLaunch": 1,
            **dict.fromkeys(("sm_clock_rate", "mem_clock_rate", "mem_bus_width"), math.nan),
        }

    def load_binary(self, _name: str, code: bytes, *_: object) -> tuple[int, ...]:
        """A module, a function, the registers, the spills and the most threads."""
        return 0, 0, self._registers.get(code, 1), 0, 1024

    def unload_module(self, _: object) -> None:
        pass


class _Driver:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._registers: dict[bytes, int] = {}
        self._stems: dict[str, Path] = {}
        self.utils = _Utilities(log.job, self._registers)

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("hip", self._log.job["chip"], self._log.job["wave"])

    def get_current_device(self, *_: object) -> int:
        return 0

    get_current_stream = set_current_device = clear_cache = get_current_device

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_device_capability(self, *_: object) -> tuple[int, ...]:
        return tuple(self._log.job["capability"])

    def get_benchmarker(self) -> Callable[..., Any]:
        return capture_torch.call_once

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(x: int, y: int, z: int, *rest: Any) -> None:
            # A stream, a function, two kinds of metadata and two hooks come first.
            typed = zip(source.signature.items(), rest[6:], strict=False)
            arguments = [e for (name, type), v in typed for e in _arguments(str(name), type, v)]
            if stem := self._stems.get(metadata.hash):
                grid = [int(x), int(y), int(z)]
                self._log.launched(stem, {"grid": grid, "arguments": arguments})

        return launch

    def compiling(self, compile: Callable[..., Any]) -> Callable[..., Any]:
        from triton import knobs

        @functools.wraps(compile)
        def compile_and_note(source: Any, *arguments: Any, **named: Any) -> Any:
            kernel = compile(source, *arguments, **named)
            if kernel.metadata.target.backend != "hip":
                return kernel
            file = source.fn.fn.__code__.co_filename if hasattr(source, "fn") else None
            # Triton's key has no path, so a copy of a file finds an entry that names the original.
            if file and file not in files_named_in(kernel.asm.get("ttgir", "")):
                with knobs.compilation.scope():
                    knobs.compilation.always_compile = True
                    kernel = compile(source, *arguments, **named)
            self._note(kernel, source, file)
            return kernel

        return compile_and_note

    def _note(self, kernel: Any, source: Any, file: str | None) -> None:
        metadata = kernel.metadata
        own = next(each for each in kernel.metadata_group.values() if each.endswith(".json"))
        stem = self._stems[metadata.hash] = Path(own).with_suffix("")
        registers = re.search(r"\.vgpr_count:\s*(\d+)", kernel.asm.get("amdgcn", ""))
        self._registers[kernel.kernel] = int(registers[1]) if registers else 1
        constants = {
            ".".join([source.fn.arg_names[path[0]], *map(str, path[1:])]): _short(value)
            for path, value in sorted(getattr(source, "constants", {}).items())
        }
        facts = {"file": file, "target": metadata.target.arch, "bytes": metadata.shared}
        options = {"num_warps": metadata.num_warps, "num_stages": metadata.num_stages}
        self._log.compiled(stem, kernel.asm.get("ttgir", ""), constants, options=options, **facts)


def _short(value: Any) -> str:
    value = getattr(value, "value", value)
    return str(getattr(value, "__name__", value))[:_LONGEST_CONSTANT]


def _arguments(name: str, type: Any, value: Any) -> Iterator[dict[str, Any]]:
    """As the kernel takes them. Of a tensor, only the extent is kept."""
    if isinstance(type, tuple):
        for at, (inner, part) in enumerate(zip(type, value, strict=False)):
            yield from _arguments(f"{name}.{at}", inner, part)
    elif type.startswith("*"):
        yield {"name": name, "type": type, **_extent(value)}
    elif type != "constexpr":
        number = value if isinstance(value, int | float) else None
        yield {"name": name, "type": type, "value": number}


def _extent(tensor: Any) -> dict[str, Any]:
    tensor = getattr(tensor, "base", None) if not hasattr(tensor, "shape") else tensor
    if not (hasattr(tensor, "stride") and hasattr(tensor, "shape")):
        return {}
    shape = [int(size) for size in tensor.shape]
    reach = 1 + sum((n - 1) * step for n, step in zip(shape, tensor.stride(), strict=True))
    is_dense = getattr(tensor, "is_contiguous", bool)()
    return {"shape": (shape or [1]) if is_dense else [max(reach, 1)]}


def _walk_benchmarks(mark: Any, *_: Any, **named: Any) -> None:
    """Every case is called, so that its launches are seen. There is nothing to plot or save."""
    own = ("show_plots", "print_data", "save_path", "return_df", "diff_col", "save_precision")
    passed = {name: value for name, value in named.items() if name not in own}
    several = isinstance(mark.benchmarks, list | tuple)
    for bench in mark.benchmarks if several else [mark.benchmarks]:
        for x in bench.x_vals:
            xs = x if isinstance(x, list | tuple) else [x] * len(bench.x_names)
            for line in bench.line_vals:
                case = {**dict(zip(bench.x_names, xs, strict=True)), bench.line_arg: line}
                with capture_torch.timing():
                    mark.fn(**case, **bench.args, **passed)


def _patch_autotuner(tuner: Any, most_configs: int | None) -> None:
    bench, prune = tuner._bench, tuner.prune_configs

    def bench_all_alike(self: Any, *arguments: Any, **named: Any) -> Any:
        """So the first config that fits is chosen."""
        times = bench(self, *arguments, **named)
        return [0.0 if math.isnan(each) else each for each in times]

    tuner._bench = bench_all_alike
    tuner.prune_configs = lambda *arguments: list(prune(*arguments))[:most_configs]
    # A choice that no timing backs must not reach the cache that real runs read.
    tuner.check_disk_cache = lambda _self, _key, _configs, benchmark: benchmark()


def patch(triton: Any, log: Log) -> None:
    import triton.testing as testing

    for name in ("TRITON_DISABLE_LINE_INFO", "TRITON_STORE_BINARY_ONLY", "TRITON_INTERPRET"):
        os.environ.pop(name, None)
    driver = _Driver(log)
    triton.runtime.driver.set_active(driver)
    triton.runtime.driver._default = driver
    compile = driver.compiling(triton.compile)
    for name in ("triton", "triton.compiler", "triton.compiler.compiler"):
        vars(sys.modules[name])["compile"] = compile
    for name in [name for name in vars(testing) if name.startswith("do_bench")]:
        setattr(testing, name, capture_torch.call_once)
    testing.Mark.run = _walk_benchmarks
    _patch_autotuner(triton.runtime.autotuner.Autotuner, log.job["most_configs"])
    if blas := getattr(triton._C.libtriton.amd, "hipblas", None):  # what scripts compare with
        blas.HipblasLt = capture_torch.Idle


def patch_profiler(proton: Any, _: Log) -> None:
    for name in ("start", "activate", "deactivate", "finalize", "scope"):
        setattr(proton, name, capture_torch.Idle)
    viewer = proton.viewer = sys.modules[f"{proton.__name__}.viewer"] = ModuleType("viewer")
    vars(viewer).update(parse=lambda *_, **__: (None, []), print_tree=capture_torch.Idle)
