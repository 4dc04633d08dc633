"""`ldsx examples`."""

from __future__ import annotations

import os
from pathlib import Path

import click

import ldsx
from ldsx.base.outputs import make_folder, replace_content
from ldsx.base.plain import printable


def _packaged() -> Path:
    """A wheel holds the examples inside the package; a checkout, at its top."""
    package = Path(ldsx.__file__).parent
    return (
        package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"
    )


@click.command("examples")
@click.argument("folder", default="ldsx-examples", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Copy the example kernels into FOLDER. Files that are already there are kept."""
    source = _packaged()
    for example in sorted(filter(Path.is_file, source.iterdir())):  # pip adds a __pycache__
        copy = folder / example.name
        if os.path.lexists(copy):
            print(printable(f"{copy} (kept)"))
        else:
            make_folder(folder)
            replace_content(copy, example.read_bytes())
            print(printable(str(copy)))
