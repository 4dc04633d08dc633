"""Whether a file may be fixed, and what to tell its owner. Every front end asks here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Generic, Protocol

from ldsx.base.edits import Advice, Edit, Remedies, unified_diff
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.base.origins import Origin
from ldsx.base.outputs import replace_content
from ldsx.base.plurals import count
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.fixes.search import Fixable, Text, fix_kernels, remedies
from ldsx.ir.decode import meaning_of
from ldsx.syntax import source
from ldsx.syntax.chunks import split_file_parts
from ldsx.syntax.locations import origin_of
from ldsx.syntax.ops import Op
from ldsx.syntax.passlog import is_pass_log, read_dumps
from ldsx.syntax.tree import Tree

_HEAD = 1 << 16
_OPS_ASKED = 200
_MOST_LISTED = 8
_CACHE_FOLDER = re.compile(
    r"/(?:\.triton/(?:cache|dump)|\.flydsl|torchinductor_[^/]*|\.cache/comgr)/"
)
_TRITON_STAGES = (".source", ".ttir", ".glir", ".ttgir", ".llir")
_LOG_NAME = re.compile(r"\.log(?:\.\d+)?$", re.IGNORECASE)
_NOT_TOP_LEVEL_LLVM = re.compile(
    r"^(?!\ufeff?(?:[\s;@%!^\]})]|\$[^\s=]+\s*=|source_filename\b|uselistorder|attributes\s*#"
    r"|(?:define|declare|target|module\s+asm)\b)).",
    re.MULTILINE,
)
_GENERATED = re.compile(r"^\s*(?://|;).*(?:@generated\b|\bDO NOT EDIT\b)", re.MULTILINE)
_LIBRARY = re.compile(r"/(?:site-packages|dist-packages|include)/")
_SOURCE_NAME = re.compile(r'"([^"\n]{1,300}\.(?:py|hip|cu|cuf|cl|cpp))"')
_PREFIXES = re.compile(r"-check-prefix(?:es)?[= ]([\w,-]+)")


class Saved(Protocol):
    """Any text that was read from a file."""

    @property
    def text(self) -> str: ...
    @property
    def name(self) -> str: ...
    def as_saved(self, text: str) -> str: ...


def why_not_editable(
    path: str | Path | None, document: Fixable, finding: Finding | None = None
) -> str | None:
    """Why no fix may be written to a file, and what to edit instead. None stands for no file."""
    if not (cause := _not_a_source(path, document)):
        return None
    origin = _origin_at(document, finding) if finding else _first_origin(document)
    return _with_source(cause, origin)


def _with_source(cause: str, origin: Origin | str | None) -> str:
    return f"{cause}; edit {origin or 'the source that it was made from'} instead"


def log_refusal(name: str, text: str) -> str:
    named = (found[1] for found in _SOURCE_NAME.finditer(text, 0, 16 * _HEAD))
    origin = next((each for each in named if not _LIBRARY.search(each)), None)
    cause = _with_source(f"{name} is a pass log, which is never fixed", origin)
    return f"{cause}, or save a step with {setting('save_step')} and fix that"


def _not_a_source(path: str | Path | None, document: Fixable) -> str | None:
    if is_pass_log(document.text):
        return "this file is a pass log"
    if line := _line_outside_ir(document.tree):
        return f"this file looks like a log, as line {line} is not IR"
    if path is None or path == "-":
        return None
    file = Path(os.path.realpath(path))
    if any(_LOG_NAME.search(each.name) for each in (Path(path), file)):
        return "this file is a log"
    if _is_cached(file):
        return "this file is in a compiler's cache, and the next compile may replace it"
    if read_dumps(document.text[:_HEAD]):
        return "this file is a compiler's dump"
    if _GENERATED.search(document.text, 0, 2048):
        return "this file says that it is generated"
    if file.is_file() and (cause := source.why_not_editable(file)):
        return cause
    if (origin := _first_origin(document)) and _is_another_file(origin.file, file):
        return "this file is a compiler's output"
    return None


def _line_outside_ir(tree: Tree) -> int | None:
    """The first line around the IR that is not IR. The other parts of a test do not count."""
    suspects = [tree.offset(flaw.span) for flaw in tree.flaws]
    for chunk in tree.chunks:
        suspects += map(tree.offset, [*chunk.prose, *filter(_is_file_name, chunk.ops)])
    if tree.language == "llvm":
        suspects += (found.start() for found in _NOT_TOP_LEVEL_LLVM.finditer(tree.text))
    parts = split_file_parts(tree.text)
    for at in sorted(suspects):
        is_ir_part = parts.get(tree.chunk_at(at).start, True)
        if is_ir_part and not any(op.regions for op in tree.ops_at(at)):
            return tree.position(at)[0]
    return None


def _is_file_name(op: Op) -> bool:
    """A message such as `run.py finished` reads as an op, but as one that defines nothing."""
    defines = op.regions or op.results or op.symbol or op.generic
    return not defines and meaning_of(op)[1].opcode == "unknown"


def _is_cached(file: Path) -> bool:
    if _CACHE_FOLDER.search(file.as_posix()):
        return True
    if file.suffix in _TRITON_STAGES:
        roots = filter(None, map(os.environ.get, ("TRITON_CACHE_DIR", "TRITON_DUMP_DIR")))
        if any(file.is_relative_to(os.path.realpath(root)) for root in roots):
            return True
        with suppress(OSError), file.with_suffix(".json").open("rb") as metadata:
            if re.search(rb'"(?:num_warps|shared|hash)"\s*:', metadata.read(_HEAD)):
                return True
    marks = [
        file.with_name(f"__grp__{file.stem}.json"),
        *(p / "CACHEDIR.TAG" for p in file.parents),
    ]
    return any(map(os.path.isfile, marks))


def _is_another_file(name: str, file: Path) -> bool:
    """A location may count from where the compiler ran, which is likely here or beside the file."""
    for candidate in (Path(name), file.parent / name):
        with suppress(OSError, ValueError):
            if candidate.is_file():
                return not candidate.samefile(file)
    return False


def _in_users_code(origin: Origin | None) -> Origin | None:
    frames = [origin, *origin.callers] if origin else []
    return next((each for each in frames if not _LIBRARY.search(each.file)), origin)


def _first_origin(document: Fixable) -> Origin | None:
    ops = ((op, k) for k in document.kernels for op in chain([k.op], k.body.ops))
    origins = (origin_of(op, kernel.body.aliases) for op, kernel in islice(ops, _OPS_ASKED))
    return _in_users_code(next(filter(None, origins), None))


def _origin_at(document: Fixable, finding: Finding) -> Origin | None:
    tree = document.tree
    offset = tree.line_start(finding.line) + finding.column - 1
    origins = (origin_of(op, tree.chunk_at(offset).aliases) for op in tree.ops_at(offset)[::-1])
    return _in_users_code(next(filter(None, origins), None))


def remedies_in(path: str | Path | None, document: Fixable, finding: Finding) -> Remedies:
    """A finding's remedies, with each fix only described if the file may not be edited."""
    found = remedies(document, finding)
    if found.fixes and (reason := why_not_editable(path, document, finding)):
        return Remedies((), tuple(Advice(fix.title, reason) for fix in found.fixes))
    return found


def save_fixed(path: str | Path, old: Fixable, new_text: str) -> None:
    """Replace a file's content, unless it no longer holds the text that `old` was read from."""
    if reason := why_not_editable(path, old):
        raise LdsxError(f"{path} is left alone: {reason}")
    save_text(path, old, new_text)


def why_generated(path: Path, text: str) -> str | None:
    """Why a source file, such as a HIP or Python one, is not the one to edit."""
    file = Path(os.path.realpath(path))
    if _is_cached(file):
        return "this file is in a compiler's cache, and the next compile may replace it"
    is_marked = re.search(r"@generated\b|\bDO NOT EDIT\b", text[:2048])
    return "this file says that it is generated" if is_marked else source.why_not_editable(file)


def save_text(path: str | Path, old: Saved, new_text: str) -> None:
    if not Path(path).is_file():
        raise LdsxError(f"cannot write {path}: it is not a file")
    now, before, after = (
        source.read_bytes(path),
        *(old.as_saved(t).encode() for t in (old.text, new_text)),
    )
    if now == after:  # it was fixed a moment ago, under another of its names
        return
    if now != before:
        raise LdsxError(f"{path} has changed since ldsx read it, so it is left alone")
    replace_content(path, after)


def stale_checks(document: Fixable, edits: Iterable[Edit]) -> str | None:
    """What to say of the FileCheck lines of a text that is about to be edited."""
    text, tree = document.text, document.tree
    prefixes = {"CHECK", *(p for found in _PREFIXES.findall(text) for p in found.split(",") if p)}
    pattern = rf"(?://|;)[ \t]*(?:{'|'.join(map(re.escape, prefixes))})(?:-[A-Z0-9-]+)?:(.*)"
    checks = {tree.position(found.start())[0]: found[1] for found in re.finditer(pattern, text)}
    if not checks:
        return None
    # A bare number or name could stand for anything.
    replaced = {old for edit in edits if "<" in (old := text[edit.start : edit.end])}
    stale = [str(line) for line, check in checks.items() if any(old in check for old in replaced)]
    listed = ", ".join(stale[:_MOST_LISTED]) + ", ..." * (len(stale) > _MOST_LISTED)
    sure = f"; the old type is still on line{'s' * (len(stale) > 1)} {listed}" * bool(stale)
    return f"ldsx does not update its {count(len(checks), 'CHECK line')}, which may go stale{sure}"


@record()
class FileFixes(Generic[Text]):
    """The fixes of a file. Nothing has been written."""

    fixed: Text
    titles: tuple[str, ...]
    notes: tuple[str, ...]
    """Fixes that are only described, and what else to know."""
    edits: tuple[Edit, ...] = ()
    refusal: str | None = None
    """Why the file may not be edited, if it has fixes that could otherwise be made."""


def plan_fixes(
    path: str | Path | None, document: Text, kernel: str | None = None, max_lds: int | None = None
) -> FileFixes[Text]:
    outcome = fix_kernels(document, kernel, max_lds)
    notes = list(map(str, outcome.described))
    if not outcome.made and not notes:
        return FileFixes(document, (), ())
    if cause := _not_a_source(path, document):
        first = _first_origin(document)
        reasons = [_with_source(cause, _in_users_code(e.origin) or first) for e in outcome.made]
        pairs = zip(outcome.made, reasons, strict=True)
        notes += [f"@{each.kernel}: {Advice(each.words, reason)}" for each, reason in pairs]
        if not reasons:
            return FileFixes(document, (), (*notes, _with_source(cause, first)))
        return FileFixes(document, (), tuple(notes), refusal=f"{reasons[0]} ({outcome.made[0]})")
    if outcome.unfinished:
        notes.append("there is more to fix than one run attempts: fix the result again")
    if outcome.made:
        notes += filter(None, [stale_checks(document, outcome.edits)])
        origin = _first_origin(document)
        if origin and Path(origin.file).suffix not in ("", *source.SUFFIXES):
            notes.append(f"it was compiled from {origin.file}, which needs the same change")
    titles = tuple(map(str, outcome.made))
    return FileFixes(outcome.document, titles, tuple(notes), tuple(outcome.edits))


def patch_for(path: str | Path | None, document: Saved, edits: Iterable[Edit]) -> tuple[str, bool]:
    """A patch to apply in the working folder, and whether its file lies outside that folder."""
    is_file = path is not None and path != "-" and Path(path).is_file()
    # git follows no symbolic link, and takes no absolute path.
    name = os.path.relpath(os.path.realpath(path or "")) if is_file else document.name
    text = document.as_saved(document.text)
    mark = len(text) - len(document.text)
    moved = (Edit(edit.start + mark, edit.end + mark, edit.text) for edit in edits)
    return unified_diff(Path(name).as_posix(), text, moved), Path(name).parts[0] == os.pardir
