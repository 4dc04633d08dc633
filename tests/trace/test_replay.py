"""The streaming replay: its state repeats in a steady loop, and decides all later hazards."""

import random

import pytest

from ldsx import Document
from ldsx.checks.unordered import unordered_pairs
from ldsx.trace import run
from ldsx.trace.waiting.replay import Replay, deepest_wait
from tests.kernels import kernel

START = "%first = arith.andi %t, %c192 : index\n%peer = arith.xori %t, %c64 : index\n"
OPS = (
    "memref.store %v, {}[%t] : !s",
    "%w{1} = memref.load {0}[%peer] : !s\nmemref.store %w{1}, %out[%t] : !global",
    "%w{1} = memref.load {0}[%peer] : !s",
    "amdgpu.gather_to_lds %in[%t], {}[%first] : f32, !global, !s",
    "amdgpu.gather_to_lds async %in[%t], {}[%first] : f32, !global, !s\nrocdl.asyncmark",
    "rocdl.wait.asyncmark 1",
    *(f"amdgpu.memory_counter_wait {each}" for each in ("load(0)", "load(2)", "ds(0)", "ds(1)")),
    *("rocdl.s.barrier", "gpu.barrier") * 2,
)
TRIPS = 90


def raw_trips(seed, monkeypatch):
    """A random loop's events before any wait is implied, a list for each trip."""
    rng = random.Random(seed)
    ops = (rng.choice(OPS).format(rng.choice(("%s", "%u")), n) for n in range(rng.randrange(2, 8)))
    body = "\n".join(["memref.store %v, %u[%t] : !s", *ops])
    loop = f"{START}scf.for %i = %c0 to %c{TRIPS} step %c1 {{\n{body}\n}}"
    document = Document(kernel(loop, "%s: !s, %u: !s"))
    analysis = document.analysis(document.kernels[0])
    with monkeypatch.context() as patch:
        patch.setattr(run, "with_implied_waits", lambda events, _: events)
        events = analysis.trace.events
    size = len(events) // TRIPS
    return analysis, [events[start : start + size] for start in range(0, len(events), size)]


def hazards(analysis, trips):
    replay = Replay(analysis.kernel.target, analysis.kernel.threads)
    for event in (each for trip in trips for each in trip):
        replay.feed(event)
    pairs = unordered_pairs(replay.finish(), 64, analysis.layout.offsets)
    return {frozenset((each.earlier.op, each.later.op)) for each in pairs}


@pytest.mark.parametrize("seed", range(40))
def test_no_trip_after_the_state_repeats_adds_a_hazard(seed, monkeypatch):
    analysis, trips = raw_trips(seed, monkeypatch)
    own, states = analysis.kernel, set()
    replay = Replay(own.target, own.threads, deepest=deepest_wait(own))
    for trip in trips:
        for event in trip:
            replay.feed(event)
        if (state := replay.state()) in states:
            break
        states.add(state)
    assert len(states) < TRIPS - 10
    assert hazards(analysis, trips[: len(states) + 1]) == hazards(
        analysis, trips[: len(states) + 9]
    )
