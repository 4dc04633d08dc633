"""One job on one device: launch each program once, read its outputs, then time them in turn."""

from __future__ import annotations

import ctypes
import functools
import math
import time
from collections.abc import Callable
from zipfile import ZipFile

import numpy as np

from .buffers import HostBuffer, allocation_bytes
from .comparison import compare
from .driver import Driver, DriverError
from .elements import Array
from .job import Job, JobReport, Program, RunnerError

FLUSH_BYTES = 256 << 20  # as large as the last-level cache of an MI300X
WARM_UP_SECONDS = 0.025
MEASURE_SECONDS = 0.25
BATCH_SECONDS = 0.05
FEWEST_RUNS, MOST_RUNS = 10, 1000

OnProgress = Callable[[str, int, int], None]
OnOutput = Callable[[int, bool, Array], None]


class Launcher:
    """A loaded program with its arguments in place."""

    def __init__(
        self, driver: Driver, program: Program, function: int, addresses: list[int]
    ) -> None:
        self.driver, self.program, self.function = driver, program, function
        packed = [
            addresses[each].to_bytes(8, "little") if isinstance(each, int) else bytes.fromhex(each)
            for each in program["arguments"]
        ]
        self._values = [ctypes.create_string_buffer(value) for value in packed]
        self._pointers = (ctypes.c_void_p * len(packed))(*map(ctypes.addressof, self._values))
        self._sizes = (*program["grid"], *program["block"], program["dynamic_bytes"])

    def launch(self) -> None:
        self.driver.call("launch", self.function, *self._sizes, None, self._pointers, None)

    def launch_and_wait(self) -> None:
        try:
            self.launch()
        except DriverError as error:
            raise self._rejected("the driver does not launch", error) from None
        try:
            self.driver.call("synchronize")
        except DriverError as error:
            raise self._rejected("the GPU faulted in", error) from None

    def _rejected(self, what: str, error: DriverError) -> RunnerError:
        return RunnerError("rejected", f"{what} {self.program['label']}: {error}")


def load_programs(driver: Driver, job: Job, bundle: ZipFile) -> list[int]:
    """Each program's function."""
    _refuse_misfits(driver, job)
    functions = []
    for program in job["programs"]:
        image = bundle.read(program["code"])
        try:
            functions.append(driver.load(image, program))
        except DriverError as error:
            cause = driver.why_not_loaded(image, job["chip"])
            message = f"the driver does not load {program['label']}: {error}"
            raise RunnerError("rejected", f"{message}; {cause}" if cause else message) from None
    return functions


def run_job(
    driver: Driver, job: Job, bundle: ZipFile, on_progress: OnProgress, on_output: OnOutput
) -> JobReport:
    """Nothing is freed: the process ends with the job."""
    on_progress("loading the code", 0, 1)
    functions = load_programs(driver, job, bundle)
    # Programs share their memory, so that neither gains from where its buffers lie.
    addresses = [driver.allocate(allocation_bytes(buffer)) for buffer in job["buffers"]]
    buffers = []
    for index, described in enumerate(job["buffers"]):
        on_progress("filling buffers", index, len(job["buffers"]))
        buffers.append(HostBuffer(described, bundle, [job["seed"], index]))
    fills = [buffer.initial for buffer in buffers]
    launchers, outputs = [], []
    for index, program in enumerate(job["programs"]):
        on_progress(f"launching {program['label']}", index, len(job["programs"]))
        launchers.append(Launcher(driver, program, functions[index], addresses))
        outputs.append(_launch_once(launchers[-1], fills, addresses))

    def relaunch(buffer: int, version: int, fill: Array) -> Array:
        on_progress(f"launching {job['programs'][version]['label']}", version, len(launchers))
        refilled = [*fills[:buffer], fill, *fills[buffer + 1 :]]
        return _launch_once(launchers[version], refilled, addresses)[buffer]

    summaries, differences = [], []
    for index, buffer in enumerate(buffers):
        on_progress("reading outputs", index, len(buffers))
        left = [output[index] for output in outputs]
        summaries.append(buffer.summarize(left[0]))
        on_output(index, summaries[-1]["written"], buffer.numbers(left[0]))
        if len(left) == 2:
            differences.append(compare(buffer, left, functools.partial(relaunch, index)))
    return JobReport(
        buffers=summaries,
        differences=differences,
        samples_us=_measure(driver, launchers, job, on_progress),
        registers=[driver.registers(launcher.function) for launcher in launchers],
    )


def _refuse_misfits(driver: Driver, job: Job) -> None:
    name, chip, limit = driver.device["name"], driver.device["chip"], driver.device["lds_limit"]
    if not any(map(driver.can_run, job.get("runs_on", [job["chip"]]))):
        raise RunnerError("refused", f"wrong chip: the code is for {job['chip']}; {name} is {chip}")
    for program in job["programs"]:
        # HIP checks each part but not their sum, and the queue then aborts.
        static, dynamic = program["static_bytes"], program["dynamic_bytes"]
        if limit and static + dynamic > limit:
            raise RunnerError(
                "rejected",
                f"{program['label']} needs {static:,} static + {dynamic:,} dynamic bytes of LDS, "
                f"over the limit of {limit:,} on {name}",
            )


def _launch_once(launcher: Launcher, fills: list[Array], addresses: list[int]) -> list[Array]:
    """What one launch makes of these allocations. Later launches may change them further."""
    for fill, address in zip(fills, addresses):
        launcher.driver.upload(address, fill.ctypes.data, fill.nbytes)
    launcher.launch_and_wait()
    outputs = [np.empty_like(fill) for fill in fills]
    for output, address in zip(outputs, addresses):
        launcher.driver.download(output.ctypes.data, address, output.nbytes)
    return outputs


def _measure(
    driver: Driver, launchers: list[Launcher], job: Job, on_progress: OnProgress
) -> list[list[float]]:
    on_progress("warming up", 0, 1)
    stopwatch = Stopwatch(driver, launchers, warm=job["cache"] == "warm")
    began, rounds, fastest = time.perf_counter(), 0, math.inf
    while rounds < 1 or time.perf_counter() - began < WARM_UP_SECONDS:
        before = time.perf_counter()
        stopwatch.time(range(rounds, rounds + 1))
        rounds, fastest = rounds + 1, min(fastest, time.perf_counter() - before)
    runs = job["runs"] or max(FEWEST_RUNS, min(MOST_RUNS, int(MEASURE_SECONDS / fastest)))
    batch = max(1, int(BATCH_SECONDS / fastest))
    samples: list[list[float]] = [[] for _ in launchers]
    for done in range(0, runs, batch):
        on_progress("timing", done, runs)
        for index, microseconds in stopwatch.time(range(done, min(runs, done + batch))):
            samples[index].append(microseconds)
    return samples


class Stopwatch:
    """Times each launch between two device events."""

    def __init__(self, driver: Driver, launchers: list[Launcher], warm: bool) -> None:
        self.driver, self.launchers, self.warm = driver, launchers, warm
        self.scratch = driver.allocate(FLUSH_BYTES)
        self.events: list[tuple[int, int]] = []

    def time(self, rounds: range) -> list[tuple[int, float]]:
        """(program, microseconds) for each launch. Rounds go A B, B A, so that neither leads."""
        driver, programs = self.driver, range(len(self.launchers))
        order = [index for round_ in rounds for index in programs[:: -1 if round_ % 2 else 1]]
        while len(self.events) < len(order):
            self.events.append((driver.create_event(), driver.create_event()))
        try:
            for index, (start, stop) in zip(order, self.events):
                # Besides emptying the caches, this keeps the device busy while the host queues
                # what follows, so the host's delay is not timed. A warm run needs that too.
                driver.call("set_bytes", self.scratch, 0, FLUSH_BYTES, None)
                if self.warm:
                    self.launchers[index].launch()
                driver.call("record", start, None)
                self.launchers[index].launch()
                driver.call("record", stop, None)
            driver.call("synchronize")
        except DriverError as error:
            raise RunnerError("rejected", f"the GPU faulted in a repeat launch: {error}") from None
        return [(index, driver.elapsed_us(*pair)) for index, pair in zip(order, self.events)]
