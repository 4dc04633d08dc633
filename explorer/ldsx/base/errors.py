"""The failures that ldsx explains to its user."""

import os


class LdsxError(Exception):
    """ldsx could not do the job. The message is one line that names the cause."""

    exit_status = 2


class RejectedError(LdsxError):
    """The compiler or the device rejected the kernel."""

    exit_status = 1


class PlacedError(LdsxError):
    """One line is why a text cannot be read at all."""

    def __init__(self, line: int, cause: str, file: str | None = None) -> None:
        super().__init__(line, cause, file)
        self.line, self.cause, self.file = line, cause, file

    def __str__(self) -> str:
        return f"{self.file}: " * bool(self.file) + f"line {self.line}: {self.cause}"


def explain_crash(error: Exception) -> str:
    """One line for a failure that nothing foresaw. With LDSX_TRACEBACK set, it is raised again."""
    if os.environ.get("LDSX_TRACEBACK"):
        raise error
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: " * bool(error.filename) + error.strerror.lower()
    return f"a bug in ldsx: {error!r:.200}; set LDSX_TRACEBACK=1 to see where"


def cannot_write(path: object, error: OSError) -> LdsxError:
    return LdsxError(f"cannot write {path}: {(error.strerror or '').lower()}")
