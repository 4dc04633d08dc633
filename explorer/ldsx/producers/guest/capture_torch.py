"""A torch whose GPU is the CPU. Scripts see `cuda:0`, and torch's own code sees the truth."""

from __future__ import annotations

import contextlib
import math
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from .capture_log import Log

_LARGE, _LARGE_WHILE_TIMING = 1 << 20, 1 << 12
"""From so many elements on, floats are not computed: a CPU would take hours over a benchmark."""
_large = _LARGE
_GPUS = ("cuda", "hip")
_IDLE = (
    "synchronize set_device set_stream empty_cache manual_seed manual_seed_all init"
    " reset_peak_memory_stats ipc_collect"
)
_ZERO = "current_device memory_allocated max_memory_allocated memory_reserved max_memory_reserved"


@contextlib.contextmanager
def timing() -> Iterator[None]:
    global _large
    before, _large = _large, _LARGE_WHILE_TIMING
    try:
        yield
    finally:
        _large = before


def call_once(function: Callable[[], object], *_: Any, **named: Any) -> Any:
    """In place of a benchmark. Nothing ran, so the time is not a number."""
    with timing():
        function()
    quantiles = named.get("quantiles") or ()
    is_list = len(quantiles) > 1 or named.get("return_mode") == "all"
    return [math.nan] * max(len(quantiles), 1) if is_list else math.nan


class Idle(contextlib.AbstractContextManager[Any]):
    """Anything that would only talk to a GPU, such as a stream, an event or a graph."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        answer = {"elapsed_time": math.nan, "query": True, "record_event": self}.get(name)
        return lambda *_, **__: answer


def _by_caller(real: Callable[..., Any], pretended: Any) -> Callable[..., Any]:
    def answer(*arguments: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return real(*arguments) if caller.partition(".")[0] == "torch" else pretended

    return answer


def _patch_cuda(torch: Any, job: dict[str, Any]) -> None:
    cuda, (major, minor) = torch.cuda, job["capability"]
    properties = types.SimpleNamespace(
        name=f"{job['chip']} (no GPU)",
        gcnArchName=job["chip"],
        major=major,
        minor=minor,
        multi_processor_count=job["units"],
        max_threads_per_multi_processor=job["threads_per_unit"],
        shared_memory_per_block=job["lds_bytes"],
        warp_size=job["wave"],
        total_memory=1 << 36,
    )
    answers = {
        **dict.fromkeys(_IDLE.split()),
        **dict.fromkeys(_ZERO.split(), 0),
        "get_device_properties": properties,
        "get_device_name": properties.name,
        "get_device_capability": (major, minor),
        "mem_get_info": (properties.total_memory,) * 2,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
    }
    for name, answer in answers.items():
        setattr(cuda, name, lambda *_, answer=answer, **__: answer)
    for name in "Stream ExternalStream Event CUDAGraph graph device stream".split():
        setattr(cuda, name, Idle)
    cuda.current_stream = cuda.default_stream = Idle
    cuda.is_available, cuda.device_count = _by_caller(bool, True), _by_caller(int, 1)
    torch.version.hip, torch.version.cuda = torch.version.hip or "0.0.0", None


def _patch_devices(torch: Any) -> None:
    gpu, cpu, tensor = torch.device("cuda", 0), torch.device("cpu"), torch.Tensor

    def on_cpu(value: Any) -> Any:
        is_named = isinstance(value, str | torch.device) and str(value).split(":")[0] in _GPUS
        return cpu if is_named else value

    class Redirect(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            named = dict(kwargs or {})
            if function is not torch.device:
                args = tuple(map(on_cpu, args))
                named.pop("pin_memory", None)
                if "device" in named:
                    is_index = isinstance(named["device"], int)
                    named["device"] = cpu if is_index else on_cpu(named["device"])
            return function(*args, **named)

    class Generator(torch.Generator):  # type: ignore[misc]
        def __new__(cls, device: Any = "cpu") -> Any:
            return cls.__base__(on_cpu(device))  # type: ignore[misc]

    for name, pretended in (("device", gpu), ("is_cuda", True)):
        real = getattr(torch._C.TensorBase, name).__get__
        setattr(tensor, name, property(_by_caller(real, pretended)))
    tensor.cuda = tensor.pin_memory = lambda self, *_, **__: self
    tensor.get_device = lambda _: 0
    tensor.record_stream = lambda *_: None
    torch.Generator = Generator
    from torch.utils._device import DeviceContext

    start = DeviceContext.__init__
    DeviceContext.__init__ = lambda self, device: start(self, on_cpu(device))
    # A mode is off inside the calls that it handles, but a `backward` is the script's code again.
    if backward := getattr(torch.autograd, "_engine_run_backward", None):

        def backward_on_cpu(*arguments: Any, **named: Any) -> Any:
            with Redirect():
                return backward(*arguments, **named)

        torch.autograd._engine_run_backward = backward_on_cpu
    Redirect().__enter__()


def _skip_large_floats(torch: Any) -> None:
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves, tree_map_only

    def is_large(value: Any) -> bool:
        is_tensor = isinstance(value, torch.Tensor)
        return is_tensor and value.is_floating_point() and value.numel() >= _large

    def blank(made: Any) -> Any:
        return torch.empty_strided(made.shape, made.stride(), dtype=made.dtype)

    def described(value: Any) -> Any:
        is_tensor = isinstance(value, torch.Tensor)
        return (value.shape, value.stride(), value.dtype) if is_tensor else repr(value)

    known: dict[Any, Any] = {}  # a benchmark asks the same some 10,000 times

    def shapes_only(op: Any, args: Any, named: dict[str, Any]) -> Any:
        """None where the result must be computed: an index, a count or a truth may steer."""
        key = op, *named, *map(described, tree_leaves((args, named)))
        if key not in known:
            known[key] = on_meta(op, args, named)
        return tree_map_only(torch.Tensor, blank, known[key])

    def on_meta(op: Any, args: Any, named: dict[str, Any]) -> Any:
        args, named = tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, named))
        with contextlib.suppress(Exception):
            made = op(*args, **named | ({"device": "meta"} if "device" in named else {}))
            if all(each.is_floating_point() for each in tree_leaves(made)):
                return made
        return None

    class Skipping(TorchDispatchMode):  # type: ignore[misc]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # importing it takes seconds

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            named, name = kwargs or {}, op.overloadpacket.__name__
            is_factory = name in ("rand", "randn", "zeros", "ones", "full")
            if is_factory and math.prod(args[0]) < _large:
                return op(*args, **named)
            if op.is_view or not (is_factory or any(map(is_large, tree_leaves(args)))):
                return op(*args, **named)
            if name == "allclose":  # of blanks, which take seconds to compare
                return True
            if op._schema.is_mutable:
                writes_self = name.endswith("_") and torch.Tag.inplace_view not in op.tags
                return args[0] if writes_self and is_large(args[0]) else op(*args, **named)
            made = shapes_only(op, args, named)
            return op(*args, **named) if made is None else made

    Skipping().__enter__()


def patch(torch: Any, log: Log) -> None:
    _patch_cuda(torch, log.job)
    _skip_large_floats(torch)
    _patch_devices(torch)
