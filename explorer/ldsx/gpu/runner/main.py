"""The entry point of a bundle: `python3 BUNDLE`."""

from __future__ import annotations

import argparse
import base64
import importlib.util
import io
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from zipfile import ZipFile

from .cuda import Cuda
from .driver import Driver
from .hip import Hip
from .job import (
    EVENT_PREFIX,
    FORMAT,
    MANIFEST,
    DeviceReport,
    Job,
    JobReport,
    RunnerError,
    output_name,
)
from .libraries import open_driver

if TYPE_CHECKING:
    from .elements import Array

DRIVERS: dict[str, type[Driver]] = {"hip": Hip, "cuda": Cuda}
PULSE_SECONDS = 0.25
NPY_MAGIC = b"\x93NUMPY"
AGREEMENTS = {
    "equal": "outputs are equal",
    "rounding": "outputs differ by rounding only: {}",
    "different": "outputs differ: {}",
    "inconclusive": "outputs were not compared: neither version changed an element to a number",
}


class Console:
    """Answers a person who runs the bundle."""

    def __init__(self, job: Job, save: Path | None, as_json: bool) -> None:
        self.job, self.save, self.as_json = job, save, as_json
        self.stage, self.advanced = "opening the device", time.monotonic()

    def refuse_foreign_files(self) -> None:
        """Saving replaces only an array, an empty file or a device, as ldsx itself does."""
        if not self.save:
            return
        if self.save.exists() and not self.save.is_dir():
            raise RunnerError("refused", f"{self.save} is not a folder")
        for buffer in self.job["buffers"]:
            path = self.save / output_name(buffer["name"])
            if path.exists() and not (path.is_char_device() or path.is_fifo()):
                with path.open("rb") as file:
                    if file.read(len(NPY_MAGIC)) not in (b"", NPY_MAGIC):
                        message = f"{path} exists and is not a NumPy array, so it is left alone"
                        raise RunnerError("refused", message)

    def progress(self, stage: str, done: int, total: int) -> None:
        self.stage, self.advanced = stage, time.monotonic()

    def pulse(self) -> None:
        """Called a few times a second, from another thread."""

    def found(self, device: DeviceReport) -> None:
        self.device = device

    def output(self, index: int, written: bool, numbers: Array) -> None:
        if self.save:
            self.save.mkdir(parents=True, exist_ok=True)
            (self.save / output_name(self.job["buffers"][index]["name"])).write_bytes(_npy(numbers))

    def finish(self, report: JobReport) -> None:
        from .comparison import agreement_of
        from .timing import speedup, spread

        device, samples = self.device["name"], report["samples_us"]
        lines, answers = [f"{device}, {self.job['cache']} cache"], []
        for program, times in zip(self.job["programs"], samples):
            median, least, low, high = spread(times)
            timing = {"median_us": median, "min_us": least, "p20_us": low, "p80_us": high}
            answers.append({"kernel": program["symbol"], "timing": {**timing, "runs": len(times)}})
            lines.append(
                f"{program['label']}: median {median:.2f} us, min {least:.2f}, "
                f"p20-p80 {low:.2f}-{high:.2f}, {len(times)} runs"
            )
        answer: dict[str, object] = {**answers[0], "device": device}
        if len(samples) == 2:
            unequal = [each["name"] for each in report["differences"] if each["unequal"]]
            agreement = agreement_of(report["differences"])
            lines.append(AGREEMENTS[agreement].format(", ".join(unequal)))
            ratio = speedup(samples[0], samples[1], paired=True)
            if ratio:
                lines.append("speed-up of the second: {:.3f} (95%: {:.3f}-{:.3f})".format(*ratio))
            answer["against"] = {
                **answers[1],
                "agreement": agreement,
                "outputs": report["differences"],
                "speedup": ratio and dict(zip(("ratio", "low", "high"), ratio)),
            }
        print(json.dumps(answer) if self.as_json else "\n".join(lines))

    def end(self, error: RunnerError | None) -> None:
        if error:
            print(f"error: {error}", file=sys.stderr)


class Events(Console):
    """Answers ldsx, one line of JSON at a time, which survives ssh and srun."""

    def __init__(self, job: Job, send_outputs: bool) -> None:
        super().__init__(job, None, True)
        self.send_outputs = send_outputs
        self.lock = threading.Lock()

    def send(self, **event: object) -> None:
        with self.lock:
            print(f"\n{EVENT_PREFIX}{json.dumps(event)}", flush=True)

    def progress(self, stage: str, done: int, total: int) -> None:
        super().progress(stage, done, total)
        self.send(progress=[stage, done, total])

    def pulse(self) -> None:
        # This write fails once ldsx has gone, which is how a run on another machine is stopped.
        with self.lock:
            print(flush=True)

    def found(self, device: DeviceReport) -> None:
        self.send(device=device)

    def output(self, index: int, written: bool, numbers: Array) -> None:
        if self.send_outputs:
            self.send(output=[index, written, base64.b64encode(_npy(numbers)).decode()])

    def finish(self, report: JobReport) -> None:
        self.send(report=report)

    def end(self, error: RunnerError | None) -> None:
        if error:
            self.send(error=[error.kind, str(error), error.library])
        else:
            self.send(end=None)


def main(bundle: ZipFile, arguments: list[str]) -> NoReturn:
    parser = argparse.ArgumentParser(description="Run and time the GPU kernel in this bundle.")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write each buffer as NAME.npy")
    parser.add_argument("--json", action="store_true", help="answer in JSON")
    parser.add_argument("--events", choices=["times", "outputs"], help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    job: Job = json.loads(bundle.read(MANIFEST))
    if options.events:
        listener: Console = Events(job, options.events == "outputs")
    else:
        listener = Console(job, options.save, options.json)
    try:
        if job.get("format") != FORMAT:
            raise RunnerError("refused", f"the bundle has format {job.get('format')}, not {FORMAT}")
        threading.Thread(target=_watch, args=(listener, job["timeout"]), daemon=True).start()
        _run(job, bundle, listener)
    except RunnerError as error:
        _leave(listener, error)
    except MemoryError:
        _leave(listener, RunnerError("refused", "the host has too little memory for the buffers"))
    except OSError as error:
        _leave(listener, RunnerError("refused", str(error)))
    _leave(listener, None)


def _run(job: Job, bundle: ZipFile, listener: Console) -> None:
    listener.refuse_foreign_files()
    listener.progress("opening the device", 0, 1)
    driver = _first_with_a_device(job["drivers"])
    listener.found(driver.device)
    if importlib.util.find_spec("numpy") is None:
        raise RunnerError("refused", f"{sys.executable} has no NumPy: install it there")
    if job["programs"]:
        # Only now: NumPy loads the system's libstdc++, which is too old for some HIP builds.
        from .launches import load_programs, run_job

        if job.get("load_only"):
            load_programs(driver, job, bundle)
        else:
            listener.finish(run_job(driver, job, bundle, listener.progress, listener.output))


def _first_with_a_device(names: list[str]) -> Driver:
    """The first driver that has a device. If none has, the first one says why."""
    failures = []
    for name in names:
        try:
            return open_driver(DRIVERS[name])
        except RunnerError as error:
            failures.append(error)
    raise failures[0]


def _watch(listener: Console, timeout: float) -> None:
    """End the process if it stalls. A call that waits for a hung kernel never returns."""
    try:
        while time.monotonic() - listener.advanced < timeout:
            time.sleep(PULSE_SECONDS)
            listener.pulse()
    except OSError:
        os._exit(2)
    message = f"the GPU hangs: no answer for {timeout:g} s while {listener.stage}"
    _leave(listener, RunnerError("hung", message))


def _leave(listener: Console, error: RunnerError | None) -> NoReturn:
    """Exit without the driver's own clean-up, which waits for a hung or faulted queue."""
    try:
        listener.end(error)
        sys.stdout.flush()
    finally:
        os._exit(0 if error is None else 1 if error.kind in ("rejected", "hung") else 2)


def _npy(numbers: Array) -> bytes:
    import numpy as np

    file = io.BytesIO()
    np.save(file, numbers, allow_pickle=False)
    return file.getvalue()
