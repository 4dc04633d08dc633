"""The one way to write an output: it destroys no file of another kind, and no failure loses one."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ldsx.base.errors import LdsxError, cannot_write
from ldsx.base.records import record

_HEAD_BYTES = 1 << 20


@record()
class Kind:
    noun: str
    """With its article."""
    describes: Callable[[Path], bool]
    """Whether a file is of this kind, judged by its content."""


def starting_with(noun: str, pattern: bytes) -> Kind:
    """The kind of file whose first bytes match. A dot matches a newline too."""

    def describes(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL))

    return Kind(noun, describes)


def _is_bundle(path: Path) -> bool:
    from zipfile import BadZipFile, ZipFile

    with suppress(BadZipFile), ZipFile(path) as archive:
        return "ldsx_runner/main.py" in archive.namelist()
    return False


SVG = starting_with(
    "an SVG picture", rb"(?:\xef\xbb\xbf|\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE svg[^>]*>)*+<svg[\s>/]"
)
CODE_OBJECT_START = rb"(?s)\x7fELF.{14}\xe0\x00"  # EM_AMDGPU
CODE_OBJECT = starting_with("an AMDGPU code object", CODE_OBJECT_START)
PTX = starting_with("PTX", rb"(?:\s|//[^\n]*)*+\.version \d")
BUNDLE = Kind("a bundle", _is_bundle)
ARRAY = starting_with("a NumPy array", rb"\x93NUMPY")
STEP = starting_with(
    "IR or assembly",
    rb"(?:[^\n\0]*+\n)*?[ \t]*+(?:"
    rb'%\S+ = "?\w+\.\w|"?(?:module\b|[a-z_]\w*\.[\w.]+"?[ (])[^\n]*[@{]'
    rb"|define [^\n]*@|; ModuleID |\.amdgcn_target |\.version \d|# Machine code for )",
)


def require_replaceable(path: str | Path, kind: Kind, inputs: Iterable[str | Path] = ()) -> None:
    """Raises unless `write_output` may write here. Ask before long work; `-` is standard input."""
    target = Path(path)
    try:
        if not target.exists():
            Path(os.path.realpath(target)).parent.stat()  # raises if there is no such folder
            return
        found = target.stat()
        if stat.S_ISCHR(found.st_mode) or stat.S_ISFIFO(found.st_mode):
            return
        if any(_is_same_file(found, each) for each in inputs):
            raise LdsxError(f"{path} is an input: choose another name for the output")
        if not stat.S_ISREG(found.st_mode):
            what = "a folder" if stat.S_ISDIR(found.st_mode) else "not a file"
            raise LdsxError(f"cannot write {path}: it is {what}")
        if found.st_size and not kind.describes(target):
            raise LdsxError(
                f"{path} exists and is not {kind.noun}, so it is left alone: "
                "choose another name, or delete it first"
            )
    except OSError as error:
        raise cannot_write(path, error) from None


def write_output(
    path: str | Path, data: bytes, kind: Kind, inputs: Iterable[str | Path] = ()
) -> None:
    """Make a file, or replace one of this kind, an empty one or a device, but never an input."""

    def is_alike(old: Path) -> bool:  # the same bytes are of the same kind, whatever they look like
        return kind.describes(old) or (old.stat().st_size == len(data) and old.read_bytes() == data)

    require_replaceable(path, Kind(kind.noun, is_alike), inputs)
    replace_content(path, data)


def replace_content(path: str | Path, data: bytes) -> None:
    """Give a file new content, or if that fails leave the old. Its links, owner and mode stay."""
    target = Path(path)
    try:
        if not target.exists():
            _create(Path(os.path.realpath(target)), data)
        elif not target.is_file():
            target.write_bytes(data)
        elif not os.access(target, os.W_OK):
            raise LdsxError(f"cannot write {path}: it is read-only")
        elif not _swap_in(target.resolve(), data):
            _overwrite(target, data)
    except OSError as error:
        raise cannot_write(path, error) from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise LdsxError(f"cannot make the folder {folder}: a file has that name") from None
    except OSError as error:
        raise cannot_write(folder, error) from None


def _is_same_file(found: os.stat_result, path: str | Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(found, os.fstat(0) if path == "-" else Path(path).stat())
    return False


def _create(target: Path, data: bytes) -> None:
    file = target.open("xb")
    try:
        with file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        target.unlink()
        raise


def _swap_in(target: Path, data: bytes) -> bool:
    """Rename a draft over the file. False where a new file could not stand for the old one."""
    from shutil import copystat

    old = target.stat()
    if old.st_nlink > 1 or not old.st_size:  # an empty one may be open, as `> FILE` leaves it
        return False
    draft = target.with_name(f".ldsx-{os.urandom(6).hex()}")
    try:
        _create(draft, b"")
        os.chown(draft, old.st_uid, old.st_gid)
        copystat(target, draft)  # before the content, which others may not be allowed to read
        _overwrite(draft, data)
        draft.replace(target)
    except PermissionError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True


def _overwrite(target: Path, data: bytes) -> None:
    old = target.read_bytes()

    def put(content: bytes) -> None:
        with target.open("r+b") as file:
            file.write(content)
            file.truncate()
            os.fsync(file.fileno())

    try:
        put(data)
    except BaseException:
        put(old)  # which needs no new space, since the file was not cut first
        raise
