"""What HIP and CUDA have in common: all but their names and the way they describe a device."""

from __future__ import annotations

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from .job import DeviceReport, Program, RunnerError

POINTER, INT, UINT, SIZE = ctypes.c_void_p, ctypes.c_int, ctypes.c_uint, ctypes.c_size_t

Function = tuple[str, Sequence[Any]]
"""A C function's name and argument types."""


class DriverError(RunnerError):
    """A call returned an error code."""

    def __init__(self, function: str, name: str, code: int) -> None:
        super().__init__("rejected", f"{function} returned {code}, {name}")


class Driver(ABC):
    """The first visible device of one vendor. All work goes to the default stream, in order."""

    NAME: ClassVar[str]
    VENDOR: ClassVar[str]
    SETTING: ClassVar[str]
    """The environment variable that names the library."""
    ADVICE: ClassVar[str]
    """How to get the library."""
    LIBRARY_NAMES: ClassVar[Sequence[str]]
    """What to ask the dynamic loader for."""
    FUNCTIONS: ClassVar[dict[str, Function]]
    """By role. Each returns 0 or an error code."""
    CONSTANTS: ClassVar[dict[str, int]]
    """Under the names that the vendor's header gives them."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.library = self._load_library()
        self._images: list[bytes] = []  # a module reads its image for as long as it is loaded
        try:
            found, cause = self.count_devices(), "the count is 0"
        except DriverError as error:
            found, cause = 0, str(error)
        if not found:
            message = f"no {self.VENDOR} GPU: {self.path} finds no device ({cause})"
            raise RunnerError("absent", message, self.path)
        self.release = self.optional_number("version")
        """In the vendor's own coding, which grows with each release."""
        self.device = self.select_device()

    @classmethod
    def installed_libraries(cls) -> Iterable[Path]:
        """The copies to choose from, where a machine may have several."""
        return ()

    @abstractmethod
    def error_name(self, code: int) -> str: ...

    @abstractmethod
    def count_devices(self) -> int: ...

    @abstractmethod
    def select_device(self) -> DeviceReport: ...

    @abstractmethod
    def can_run(self, chip: str) -> bool:
        """Whether code that was compiled for `chip` runs on the device."""

    @abstractmethod
    def upload(self, address: int, host: int, size: int) -> None: ...

    @abstractmethod
    def download(self, host: int, address: int, size: int) -> None: ...

    @abstractmethod
    def create_event(self) -> int: ...

    def registers(self, function: int) -> int | None:
        """Registers per thread, if the driver is the one that allocates them."""
        return None

    def why_not_loaded(self, image: bytes, chip: str) -> str | None:
        """The likely cause, where the driver's error code names another."""
        return None

    def load(self, image: bytes, program: Program) -> int:
        self._images.append(image)
        module = self.result("load_module", POINTER, image)
        return int(self.result("get_function", POINTER, module, program["symbol"].encode()))

    def allocate(self, size: int) -> int:
        try:
            return int(self.result("allocate", POINTER, max(size, 1)))
        except DriverError as error:
            raise RunnerError("refused", f"the GPU has no {size:,} bytes free: {error}") from None

    def elapsed_us(self, start: int, stop: int) -> float:
        return 1000 * float(self.result("elapsed", ctypes.c_float, start, stop))

    def call(self, role: str, *arguments: object) -> None:
        name, types = self.FUNCTIONS[role]
        function = getattr(self.library, name, None)
        if function is None:
            raise RunnerError("refused", f"{self.path} has no function {name}")
        function.argtypes = types
        if code := function(*arguments):
            raise DriverError(name, self.error_name(code), code)

    def result(self, role: str, type_: Any, *arguments: object) -> Any:
        """Call a function that answers through its first argument."""
        answer = type_()
        self.call(role, ctypes.byref(answer), *arguments)
        return answer.value

    def optional_number(self, role: str, *arguments: object) -> int | None:
        """Ask for a number that an old runtime may not know."""
        try:
            return int(self.result(role, INT, *arguments))
        except RunnerError:
            return None

    @classmethod
    def absence(cls, cause: str | None = None) -> RunnerError:
        return RunnerError("absent", f"no {cls.NAME.upper()} library: {cause or cls.ADVICE}")

    def _load_library(self) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(self.path)
        except OSError as error:
            if os.environ.get(self.SETTING):
                cause = f"{self.SETTING} names one that does not load ({error})"
            elif str(error).startswith(f"{self.path}: cannot open"):
                cause = self.ADVICE
            else:
                cause = f"{self.path} does not load ({error})"
            raise self.absence(cause) from None
