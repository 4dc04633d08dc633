"""The failures that ldsx explains to its user."""


class LdsxError(Exception):
    """ldsx could not do the job. The message is one line that names the cause."""

    exit_status = 2


class RejectedError(LdsxError):
    """The compiler or the device rejected the kernel."""

    exit_status = 1


def cannot_write(path: object, error: OSError) -> LdsxError:
    return LdsxError(f"cannot write {path}: {(error.strerror or '').lower()}")
