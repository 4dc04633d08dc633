"""Sources with kernels, for the tests of the server, the app and the extension."""

import os
import shutil
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent


def copied(name, folder):
    return Path(shutil.copy(FOLDER / name, folder))


def run_script(python, script, cache):
    subprocess.run([python, script], env=os.environ | {"TRITON_CACHE_DIR": str(cache)}, check=True)
