"""`ldsx examples`."""

from __future__ import annotations

from pathlib import Path

import click

import ldsx
from ldsx.base.errors import cannot_write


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
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("xb") as file:
                file.write(example.read_bytes())
            print(copy)
        except FileExistsError:
            print(f"{copy} (kept)")
        except OSError as error:
            raise cannot_write(copy, error) from None
