"""A whole cache as one input: the builds of all its entries."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ldsx.producers.builds import Build, Request
from ldsx.producers.kinds import kind_of_folder


def produce(request: Request) -> list[Build]:
    builds: list[Build] = []
    for entry in sorted(Path(request.name).iterdir()):
        if kind := kind_of_folder(entry):
            builds += kind.produce(replace(request, name=str(entry), path=entry))
    return builds
