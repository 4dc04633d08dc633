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
    for example in sorted(path for path in source.rglob("*") if path.is_file()):
        copy = folder / example.relative_to(source)
        if os.path.lexists(copy):
            print(printable(f"{copy} (kept)"))
        else:
            make_folder(copy.parent)
            replace_content(copy, example.read_bytes())
            print(printable(str(copy)))
