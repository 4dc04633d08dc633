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
from .libraries import loader_folders

LIBRARY = "libamdhip64.so"
ROOT_SETTINGS = ("ROCM_PATH", "HIP_PATH", "ROCM_HOME", "ROCM_ROOT")
# hipDeviceProp_t starts with the name. Its size, and the place of gcnArchName, change by release.
NAME_BYTES = 256
PROPERTIES_BYTES = 8192
EVENT_DISABLE_SYSTEM_FENCE = 0x20000000
ELF_ABI_VERSION = 8  # the header's byte that holds the code object version, less 2
# As hipRuntimeGetVersion counts. These only word an error: the runtime decides what loads.
OLDEST_TESTED, FIRST_WITH_VERSION_6, FIRST_WITH_GENERIC_TARGETS = 60100000, 60300000, 60400000


class Hip(Driver):
    NAME = "hip"
    VENDOR = "AMD"
    SETTING = "LDSX_HIP_LIBRARY"
    ADVICE = "install ROCm's HIP runtime, or name libamdhip64.so in LDSX_HIP_LIBRARY"
    LIBRARY_NAMES = tuple(LIBRARY + version for version in ("", ".7", ".6", ".5"))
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
        "create_event": ("hipEventCreateWithFlags", [POINTER, UINT]),
        "create_plain_event": ("hipEventCreate", [POINTER]),
        "record": ("hipEventRecord", [POINTER, POINTER]),
        "elapsed": ("hipEventElapsedTime", [POINTER, POINTER, POINTER]),
    }
    CONSTANTS: ClassVar[dict[str, int]] = {
        "hipMemcpyHostToDevice": 1,
        "hipMemcpyDeviceToHost": 2,
        "hipDeviceAttributeMaxSharedMemoryPerBlock": 74,
    }

    @classmethod
    def installed_libraries(cls) -> Iterator[Path]:
        # Wheels that carry a runtime are found without importing them: torch takes seconds.
        specs = map(importlib.util.find_spec, ("_rocm_sdk_core", "torch"))
        roots = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
        roots += [Path(root) for root in map(os.environ.get, ROOT_SETTINGS) if root]
        roots += sorted(Path("/opt").glob("rocm*"))
        folders = [each for root in roots for each in (root / "lib", *root.glob("core*/lib"))]
        for folder in folders + loader_folders(LIBRARY):
            yield from sorted(folder.glob(f"{LIBRARY}*"))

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
        version = self.release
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
        # By default an event writes the caches back for the host, which would be timed too.
        try:
            return int(self.result("create_event", POINTER, EVENT_DISABLE_SYSTEM_FENCE))
        except RunnerError:  # older than the flag
            return int(self.result("create_plain_event", POINTER))

    def why_not_loaded(self, image: bytes, chip: str) -> str | None:
        if not self.release:
            return None
        hip = f"HIP {self.device['version']}"
        if chip.endswith("-generic") and self.release < FIRST_WITH_GENERIC_TARGETS:
            return f"{hip} knows no generic target: compile for {self.device['chip']}"
        version = image[ELF_ABI_VERSION] + 2
        if self.release < (FIRST_WITH_VERSION_6 if version >= 6 else OLDEST_TESTED):
            return f"{hip} is too old for code object version {version}: install a newer ROCm"
        return None
