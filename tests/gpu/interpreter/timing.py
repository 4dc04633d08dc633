"""When memory instructions take effect: as late as the waits allow, or at once."""

from dataclasses import dataclass
from typing import NamedTuple

# The most that each counter holds. One more cannot be issued until the oldest is complete.
CAPACITY = {"memory": 63, "lds": 15}


class Schedule(NamedTuple):
    """One timing that the hardware may choose. A correct kernel gives one result under all."""

    late: tuple = ("register", "lds", "transfer")
    """What is put off until a wait: filling a `register`, an `lds` access, a `transfer` to LDS."""
    backwards: bool = False
    """Between barriers, the last wave runs first."""


# Late transfers show a read that is too early; early ones show a refill that is.
SCHEDULES = tuple(
    Schedule(late, backwards)
    for late in (("register", "lds", "transfer"), ("register", "lds"), ("transfer",))
    for backwards in (False, True)
)


@dataclass
class Operation:
    """A memory instruction in flight. Each of its two steps happens once."""

    touch_lds: object = None
    fill_registers: object = None
    after: tuple = ()

    def reach_lds(self):
        for earlier in self.after:
            earlier.reach_lds()
        step, self.touch_lds, self.after = self.touch_lds, None, ()
        if step:
            step()

    def complete(self):
        self.reach_lds()
        step, self.fill_registers = self.fill_registers, None
        if step:
            step()


class InFlight:
    """One wave's unfinished operations, oldest first."""

    def __init__(self, schedule):
        self.late = schedule.late
        self.queues = {"memory": [], "lds": [], "scalar": []}

    def issue(self, queue, touch_lds=None, fill_registers=None):
        operation = Operation(touch_lds, fill_registers)
        if touch_lds:  # it does not overtake the wave's own `ds_*` instructions
            operation.after = tuple(self.queues["lds"])
        self.queues[queue].append(operation)
        if ("lds" if queue == "lds" else "transfer") not in self.late:
            operation.reach_lds()
        if "register" not in self.late and fill_registers:
            operation.complete()
        if queue in CAPACITY:
            self.drain(queue, CAPACITY[queue])

    def wait(self, vmcnt=None, lgkmcnt=None):
        if vmcnt is not None:
            self.drain("memory", vmcnt)
        if lgkmcnt is not None:
            self.drain("lds", lgkmcnt)
        if lgkmcnt == 0:  # scalar loads return in any order, so any one may be the last
            self.queues["scalar"].reverse()
            self.drain("scalar", 0)

    def drain(self, queue, remaining):
        while len(self.queues[queue]) > remaining:
            self.queues[queue].pop(0).complete()
