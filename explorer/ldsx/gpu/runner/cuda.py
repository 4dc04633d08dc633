"""NVIDIA GPUs, through the CUDA driver, which compiles the PTX that it is given."""

from __future__ import annotations

import ctypes
import math
import re
from typing import ClassVar

from .driver import INT, POINTER, SIZE, UINT, Driver, Function
from .job import DeviceReport, Program

ADDRESS = ctypes.c_uint64  # CUdeviceptr


class Cuda(Driver):
    NAME = "cuda"
    VENDOR = "NVIDIA"
    SETTING = "LDSX_CUDA_LIBRARY"
    ADVICE = "install NVIDIA's driver, or name libcuda.so.1 in LDSX_CUDA_LIBRARY"
    LIBRARY_NAMES = ("libcuda.so.1",)
    FUNCTIONS: ClassVar[dict[str, Function]] = {
        "initialize": ("cuInit", [UINT]),
        "error_name": ("cuGetErrorName", [INT, POINTER]),
        "version": ("cuDriverGetVersion", [POINTER]),
        "count": ("cuDeviceGetCount", [POINTER]),
        "device": ("cuDeviceGet", [POINTER, INT]),
        "context": ("cuDevicePrimaryCtxRetain", [POINTER, INT]),
        "select": ("cuCtxSetCurrent", [POINTER]),
        "name": ("cuDeviceGetName", [POINTER, INT, INT]),
        "attribute": ("cuDeviceGetAttribute", [POINTER, INT, INT]),
        "allocate": ("cuMemAlloc_v2", [POINTER, SIZE]),
        "upload": ("cuMemcpyHtoD_v2", [ADDRESS, POINTER, SIZE]),
        "download": ("cuMemcpyDtoH_v2", [POINTER, ADDRESS, SIZE]),
        "set_bytes": ("cuMemsetD8Async", [ADDRESS, ctypes.c_ubyte, SIZE, POINTER]),
        "load_module": ("cuModuleLoadData", [POINTER, POINTER]),
        "get_function": ("cuModuleGetFunction", [POINTER, POINTER, POINTER]),
        "function_attribute": ("cuFuncGetAttribute", [POINTER, INT, POINTER]),
        "set_function_attribute": ("cuFuncSetAttribute", [POINTER, INT, INT]),
        "launch": ("cuLaunchKernel", [POINTER, *[UINT] * 7, POINTER, POINTER, POINTER]),
        "synchronize": ("cuCtxSynchronize", []),
        "create_event": ("cuEventCreate", [POINTER, UINT]),
        "record": ("cuEventRecord", [POINTER, POINTER]),
        "elapsed": ("cuEventElapsedTime", [POINTER, POINTER, POINTER]),
    }
    CONSTANTS: ClassVar[dict[str, int]] = {
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": 75,
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": 76,
        "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 97,
        "CU_FUNC_ATTRIBUTE_NUM_REGS": 4,
        "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": 8,
        "CU_EVENT_DEFAULT": 0,
    }

    def error_name(self, code: int) -> str:
        name = ctypes.c_char_p()
        self.library.cuGetErrorName(code, ctypes.byref(name))
        return (name.value or b"an unknown error").decode()

    def count_devices(self) -> int:
        self.call("initialize", 0)
        return int(self.result("count", INT))

    def select_device(self) -> DeviceReport:
        device = self.result("device", INT, 0)
        self.call("select", self.result("context", POINTER, device))
        name = ctypes.create_string_buffer(256)
        self.call("name", name, len(name), device)

        def attribute(which: str) -> int:
            number = self.CONSTANTS[f"CU_DEVICE_ATTRIBUTE_{which}"]
            return int(self.result("attribute", INT, number, device))

        version = self.release
        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        return DeviceReport(
            driver=self.NAME,
            library=self.path,
            version=f"{version // 1000}.{version // 10 % 100}" if version else None,
            name=name.value.decode(errors="replace"),
            chip=f"sm_{major}{minor}",
            lds_limit=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        )

    def can_run(self, chip: str) -> bool:
        return ptx_runs_on(chip, self.device["chip"])

    def load(self, image: bytes, program: Program) -> int:
        function = super().load(image, program)
        # A launch gets more than 48 KiB only if it has asked beforehand.
        limit = self.CONSTANTS["CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"]
        self.call("set_function_attribute", function, limit, program["dynamic_bytes"])
        return function

    def registers(self, function: int) -> int | None:
        which = self.CONSTANTS["CU_FUNC_ATTRIBUTE_NUM_REGS"]
        return self.optional_number("function_attribute", which, function)

    def upload(self, address: int, host: int, size: int) -> None:
        self.call("upload", address, host, size)

    def download(self, host: int, address: int, size: int) -> None:
        self.call("download", host, address, size)

    def create_event(self) -> int:
        return int(self.result("create_event", POINTER, self.CONSTANTS["CU_EVENT_DEFAULT"]))


def ptx_runs_on(chip: str, device: str) -> bool:
    """PTX runs on its own and on later chips; `sm_90a` on sm_90 alone, `sm_100f` on any sm_10x."""
    wanted, present = (re.fullmatch(r"sm_(\d+)([a-z]?)", name) for name in (chip, device))
    if not wanted or not present:
        return False
    least = int(wanted[1])
    most = {"a": least, "f": least // 10 * 10 + 9}.get(wanted[2], math.inf)
    return least <= int(present[1]) <= most
