"""The failures that ldsx explains to its user."""


class LdsxError(Exception):
    """ldsx could not do the job. The message is one line that names the cause."""

    exit_status = 2


class RejectedError(LdsxError):
    """The compiler or the device rejected the kernel."""

    exit_status = 1


class UnreadError(LdsxError):
    """The input is in a language that ldsx knows of and does not read."""

    def __init__(self, message: str, kernels: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.kernels = kernels
        """The names of its kernels, where they are plain to see."""


def cannot_write(path: object, error: OSError) -> LdsxError:
    return LdsxError(f"cannot write {path}: {(error.strerror or '').lower()}")
