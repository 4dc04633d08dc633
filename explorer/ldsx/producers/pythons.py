"""The Pythons that may have the user's compiler.

They come from the environment that ldsx was started in, never from a file or its folder.
"""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from ldsx.base.records import record

# The current folder leaves the path before anything is imported.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "guest = sys.modules['ldsx_guest'] = type(sys)('ldsx_guest'); "
    "guest.__path__ = [sys.argv.pop(1)]; "
    "__import__('ldsx_guest.' + sys.argv.pop(1), fromlist=['main']).main()"
)


@record()
class Python:
    program: str
    found_by: str

    def command(self, module: str, *arguments: str) -> list[str]:
        """Runs a module of `guest`."""
        guest = str(Path(__file__).with_name("guest"))
        return [self.program, "-B", "-c", _START, guest, module, *arguments]


def pythons() -> list[Python]:
    """In the order of preference."""
    if chosen := os.environ.get("LDSX_PYTHON"):
        return [Python(shutil.which(chosen) or chosen, "LDSX_PYTHON")]
    found = [
        Python(str(Path(root, "bin", "python")), name)
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX")
        if Path(root := os.environ.get(name, "")).is_absolute()
    ]
    own = Python(sys.executable, "ldsx's own environment")
    folders = [each for each in os.get_exec_path() if Path(each).is_absolute()]
    program = shutil.which("python3", path=os.pathsep.join(folders))
    found += [own, *([Python(program, "PATH")] if program else [])]
    by_folder = {Path(each.program).parent: each for each in reversed(found)}
    return [e for e in found if e in by_folder.values() and os.access(e.program, os.X_OK)]
