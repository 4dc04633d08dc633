"""A user's folder with scripts, a Triton cache of its own, and a choice of Triton."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

from ldsx import Options
from ldsx.base.plain import to_plain
from ldsx.session import Session, Settings
from tests.support import ldsx

KERNELS = Path(__file__).with_name("kernels")


class Desk:
    def __init__(self, folder, python):
        self.folder, self.python, self.cache = folder, python, folder / "cache"
        shutil.copytree(KERNELS, folder, dirs_exist_ok=True, ignore=lambda *_: ["__pycache__"])

    def environment(self, python=None, **more):
        own = {"TRITON_CACHE_DIR": self.cache, "XDG_CACHE_HOME": self.folder / "xdg"}
        own |= {"LDSX_PYTHON": python or self.python, **more}
        return os.environ | {name: str(value) for name, value in own.items()}

    def ldsx(self, *arguments, python=None):
        return ldsx(*arguments, cwd=self.folder, env=self.environment(python))

    def json(self, *arguments, python=None):
        done = self.ldsx(*arguments, "--json", python=python)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def check(self, path, python=None, kernel=None, max_lds=None, **options):
        """What `ldsx check --json` prints, without the cost of starting it and Triton."""
        with patch.dict(os.environ, self.environment(python)):
            settings = Settings(Options(**options), kernel, max_lds=max_lds)
            return to_plain(Session.open(self.folder / path, settings).check())

    def maps(self, path, python=None, kernel=None):
        with patch.dict(os.environ, self.environment(python)):
            session = Session.open(self.folder / path, Settings(kernel=kernel))
            return [to_plain(lds) for *_, lds in session.maps()]

    def capture(self, *arguments):
        captured = self.json("capture", *arguments, "--target", "gfx950")
        assert not captured["failure"], captured["failure"]
        return [Path(each["entry"]) for each in captured["kernels"]]

    def run(self, *arguments, **variables):
        """As a user would without ldsx. Gives what Triton logs."""
        command, environment = [self.python, *arguments], self.environment(**variables)
        return subprocess.run(
            command, cwd=self.folder, env=environment, check=True, capture_output=True, text=True
        ).stderr

    def line(self, file, text):
        lines = (self.folder / file).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def edit(self, file, old, new):
        path = self.folder / file
        assert old.encode() in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


def places(report, code):
    return sorted(
        {
            (Path(each["file"]).name, each["line"])
            for each in report["findings"]
            if each["code"] == code
        }
    )


def faults(report):
    return [each["message"] for each in report["findings"] if each["severity"] != "note"]
