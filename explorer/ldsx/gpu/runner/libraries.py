"""Choosing among a machine's copies of a driver library: the newest that finds a device."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from .driver import Driver
from .job import RunnerError

PROBE_SECONDS = 20


def open_driver(kind: type[Driver]) -> Driver:
    """Raises RunnerError with the most telling cause if no library has a device."""
    chosen = os.environ.get(kind.SETTING)
    if chosen:
        return kind(chosen)
    failures = []
    # The bare names are for a loader that looks where `loader_folders` does not.
    for paths in (_distinct(kind.installed_libraries()), kind.LIBRARY_NAMES):
        try:
            return kind(paths[0] if len(paths) == 1 else _newest_usable(kind, paths))
        except RunnerError as error:
            failures.append(error)
            if error.library:
                break
    raise _most_telling(kind, failures)


def _distinct(paths: Iterable[Path]) -> list[str]:
    by_file: dict[str, str] = {}
    for path in paths:
        by_file.setdefault(os.path.realpath(path), str(path))
    return list(by_file.values())


def _newest_usable(kind: type[Driver], paths: Sequence[str]) -> str:
    """Each is tried in a process of its own, since two copies in one would share their parts."""
    answers = [_start_probe(kind, path) for path in paths]
    releases, failures = {}, []
    for path, answer in zip(paths, answers):
        try:
            releases[path] = answer()
        except RunnerError as error:
            failures.append(error)
    if not releases:
        raise _most_telling(kind, failures)
    return max(releases, key=releases.__getitem__)


def _start_probe(kind: type[Driver], path: str) -> Callable[[], int]:
    """Gives a function that waits for the library's release, or raises why it is of no use."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        _probe(kind, path, writing)
    os.close(writing)

    def answer() -> int:
        with os.fdopen(reading) as pipe:
            said = pipe.read()
        os.waitpid(child, 0)
        if not said:
            raise RunnerError("absent", f"no {kind.NAME.upper()} library: {path} crashes or hangs")
        release, *error = json.loads(said)
        if error:
            raise RunnerError(*error)
        return int(release)

    return answer


def _probe(kind: type[Driver], path: str, pipe: int) -> NoReturn:
    try:
        signal.alarm(PROBE_SECONDS)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            said: list[object] = [kind(path).release or 0]
        except RunnerError as error:
            said = [None, error.kind, str(error), error.library]
        os.write(pipe, json.dumps(said).encode())
    finally:
        os._exit(0)


def _most_telling(kind: type[Driver], failures: list[RunnerError]) -> RunnerError:
    """A library with no device says more than a broken one, and that more than none."""
    absence = kind.absence()
    telling = (each for each in failures if str(each) != str(absence))
    return max(telling, key=lambda each: each.library is not None, default=absence)


def loader_folders(name: str) -> list[Path]:
    """Where the dynamic loader would look for a library whose name starts so."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), f"{sys.base_prefix}/lib"]
    with contextlib.suppress(OSError):
        cache = Path("/etc/ld.so.cache").read_bytes()
        listed = re.findall(rb"\0(/[^\0]*)/" + re.escape(name.encode()), cache)
        folders += map(os.fsdecode, listed)
    return [Path(folder) for folder in folders if folder]
