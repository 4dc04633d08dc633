"""An interpreter for gfx90a, gfx942 and gfx950 machine code, so that tests run what was really compiled.

llvm-objdump decodes the code object, and each instruction then runs on 64-lane NumPy arrays.
It shares no code with ldsx, whose oracle it is, and it is stricter than hardware on purpose:
LDS starts as 0xFF bytes (NaN), an access outside LDS or an allocation raises `Fault`, loads and
LDS accesses take effect only when a wait forces them to, and what is not implemented raises
`Unsupported`. Waves run in turn between barriers, so a launch shows one `Schedule`; a missing
wait or barrier shows as results that differ among `SCHEDULES`. Its times mean nothing.
"""

from .dispatch import CHIPS_OF, launch, run_dispatch
from .loader import LoadedObject
from .timing import SCHEDULES, Schedule
from .wave import Fault, LdsAccess, Unsupported

__all__ = [
    "CHIPS_OF",
    "SCHEDULES",
    "Fault",
    "LdsAccess",
    "LoadedObject",
    "Schedule",
    "Unsupported",
    "launch",
    "run_dispatch",
]
