"""Bundles: one file with a job, its code, its input files and the runner. Python runs it as is."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from zipfile import ZipFile, ZipInfo

from ldsx.gpu.runner.job import FORMAT, MANIFEST, BufferSpec, Job, Program
from ldsx.gpu.settings import RunSettings

RUNNER_PACKAGE = "ldsx_runner"

_ENTRY_POINT = f"""\
import sys
import zipfile

from {RUNNER_PACKAGE}.main import main

main(zipfile.ZipFile(sys.argv[0]), sys.argv[1:])
"""


def describe_job(
    drivers: Sequence[str],
    chip: str,
    programs: list[Program],
    buffers: list[BufferSpec],
    settings: RunSettings,
) -> Job:
    return Job(
        format=FORMAT,
        drivers=list(drivers),
        chip=chip,
        programs=programs,
        buffers=buffers,
        seed=settings.seed,
        cache=settings.cache,
        runs=settings.runs,
        timeout=settings.timeout,
    )


def write_bundle(job: Job, members: Mapping[str, bytes]) -> bytes:
    """A zip application, the same byte for byte for the same job."""
    sources = resources.files("ldsx.gpu.runner").iterdir()
    runner = {
        f"{RUNNER_PACKAGE}/{s.name}": s.read_bytes() for s in sources if s.name.endswith(".py")
    }
    described = {MANIFEST: json.dumps(job, indent=1).encode(), "__main__.py": _ENTRY_POINT.encode()}
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in sorted({**described, **members, **runner}.items()):
            entry = ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
    return file.getvalue()
