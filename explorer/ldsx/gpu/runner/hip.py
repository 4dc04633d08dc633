"""AMD GPUs, through libamdhip64."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from .driver import INT, POINTER, SIZE, UINT, Driver, Function
from .job import DeviceReport, RunnerError

# hipDeviceProp_t starts with the name. Its size, and the place of gcnArchName, change by release.
NAME_BYTES = 256
PROPERTIES_BYTES = 8192


class Hip(Driver):
    NAME = "hip"
    VENDOR = "AMD"
    SETTING = "LDSX_HIP_LIBRARY"
    ADVICE = "install ROCm's HIP runtime, or name libamdhip64.so in LDSX_HIP_LIBRARY"
    FUNCTIONS: ClassVar[dict[str, Function]] = {
        "version": ("hipRuntimeGetVersion", [POINTER]),
        "count": ("hipGetDeviceCount", [POINTER]),
        "select": ("hipSetDevice", [INT]),
        "properties": ("hipGetDevicePropertiesR0600", [POINTER, INT]),
        "properties_before_6": ("hipGetDeviceProperties", [POINTER, INT]),
        "attribute": ("hipDeviceGetAttribute", [POINTER, INT, INT]),
        "allocate": ("hipMalloc", [POINTER, SIZE]),
        "copy": ("hipMemcpy", [POINTER, POINTER, SIZE, INT]),
        "set_bytes": ("hipMemsetAsync", [POINTER, INT, SIZE, POINTER]),
        "load_module": ("hipModuleLoadData", [POINTER, POINTER]),
        "get_function": ("hipModuleGetFunction", [POINTER, POINTER, POINTER]),
        "launch": ("hipModuleLaunchKernel", [POINTER, *[UINT] * 7, POINTER, POINTER, POINTER]),
        "synchronize": ("hipDeviceSynchronize", []),
        "create_event": ("hipEventCreate", [POINTER]),
        "record": ("hipEventRecord", [POINTER, POINTER]),
        "elapsed": ("hipEventElapsedTime", [POINTER, POINTER, POINTER]),
    }
    CONSTANTS: ClassVar[dict[str, int]] = {
        "hipMemcpyHostToDevice": 1,
        "hipMemcpyDeviceToHost": 2,
        "hipDeviceAttributeMaxSharedMemoryPerBlock": 74,
    }

    def library_candidates(self) -> Iterator[str]:
        # Wheels that carry a runtime are found without importing them: torch takes seconds.
        for package in ("_rocm_sdk_core", "torch"):
            spec = importlib.util.find_spec(package)
            if spec and spec.origin:
                yield from _libraries_under(Path(spec.origin).parent)
        for setting in ("ROCM_PATH", "HIP_PATH"):
            if root := os.environ.get(setting):
                yield from _libraries_under(Path(root))
        yield from (f"libamdhip64.so{version}" for version in ("", ".7", ".6", ".5"))
        yield from _libraries_under(Path("/opt/rocm"))

    def error_name(self, code: int) -> str:
        name = self.library.hipGetErrorName
        name.argtypes, name.restype = [INT], ctypes.c_char_p
        return str(name(code).decode())

    def count_devices(self) -> int:
        return int(self.result("count", INT))

    def select_device(self) -> DeviceReport:
        self.call("select", 0)
        recent = hasattr(self.library, self.FUNCTIONS["properties"][0])
        properties = ctypes.create_string_buffer(PROPERTIES_BYTES)
        self.call("properties" if recent else "properties_before_6", properties, 0)
        found = re.search(rb"gfx[0-9a-f]{3,4}", properties.raw[NAME_BYTES:])
        if not found:
            raise RunnerError("refused", f"{self.path} does not say which chip its device has")
        chip = found[0].decode()
        version = self.optional_number("version")
        limit = self.CONSTANTS["hipDeviceAttributeMaxSharedMemoryPerBlock"]
        return DeviceReport(
            driver=self.NAME,
            library=self.path,
            version=f"{version // 10**7}.{version // 10**5 % 100}" if version else None,
            name=properties.value.decode(errors="replace") or f"AMD {chip}",
            chip=chip,
            lds_limit=self.optional_number("attribute", limit, 0),
        )

    def can_run(self, chip: str) -> bool:
        return chip == self.device["chip"]

    def upload(self, address: int, host: int, size: int) -> None:
        self.call("copy", address, host, size, self.CONSTANTS["hipMemcpyHostToDevice"])

    def download(self, host: int, address: int, size: int) -> None:
        self.call("copy", host, address, size, self.CONSTANTS["hipMemcpyDeviceToHost"])

    def create_event(self) -> int:
        return int(self.result("create_event", POINTER))


def _libraries_under(root: Path) -> list[str]:
    return sorted(map(str, root.glob("lib/libamdhip64.so*")))
