"""Pass pipelines, in MLIR's textual form or as mlir-opt flags, flattened to single passes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ldsx.base.errors import LdsxError
from ldsx.base.records import record

MAX_LENGTH = 1 << 20
MAX_NESTING = 64
ROOT = "builtin.module"

_NAME = re.compile(r"\s*([\w.:$-]+)\s*")
_SPACE = re.compile(r"\s*")
_BRACE_OR_STRING = re.compile(r"""[{}]|"[^"]*"|'[^']*'""")
_OPTION_PIECE = re.compile(r"""\s+|[{}]|"[^"]*"|'[^']*'|[^\s{}"']+|.""")

# mlir-opt's own flags, which say nothing about passes. Those in the first set take a value.
_FLAGS_WITH_VALUE = {"o"}
_TOOL_FLAG = re.compile(
    r"mlir-.*|verify-(diagnostics|each|roundtrip)|split-input-file|allow-unregistered-dialect"
    r"|no-implicit-module|dump-pass-pipeline|emit-bytecode.*|output-split-marker|debug(-only)?|o"
)


@record()
class Pass:
    name: str
    options: str = ""
    anchors: tuple[str, ...] = ()
    """The ops that it is nested in, below the top module."""

    def __str__(self) -> str:
        options = f"{{{self.options}}}" if self.options else ""
        opening = "".join(f"{anchor}(" for anchor in self.anchors)
        return opening + self.name + options + ")" * len(self.anchors)

    @property
    def settings(self) -> dict[str, str]:
        """Each option's value as written; empty for a bare flag. `key=` sets nothing."""
        words, depth = [""], 0
        for piece in _OPTION_PIECE.findall(self.options):
            depth += (piece == "{") - (piece == "}")
            if piece.isspace() and not depth:
                words.append("")
            else:
                words[-1] += piece
        parts = (word.partition("=") for word in words)
        return {key: value for key, equals, value in parts if key and (value or not equals)}

    def with_settings(self, settings: dict[str, str]) -> Pass:
        words = (f"{key}={value}" if value else key for key, value in settings.items())
        return replace(self, options=" ".join(words))


def pipeline_text(passes: Iterable[Pass]) -> str:
    """What `--pass-pipeline` takes."""
    return f"{ROOT}({','.join(map(str, passes))})"


def parse_pipeline(text: str) -> tuple[Pass, ...]:
    """Read `builtin.module(a,b.c(d{e=1}))`, the same without its root, or `--a --d=e=1`."""
    if len(text) > MAX_LENGTH:
        raise LdsxError(f"the pipeline is over the limit of {MAX_LENGTH:,} characters")
    if text.lstrip().startswith("-"):
        return tuple(passes_in_flags(split_words(text)))
    passes = _Parser(text).parse()
    if passes and all(p.anchors[:1] == (ROOT,) for p in passes):
        passes = [replace(p, anchors=p.anchors[1:]) for p in passes]
    return tuple(passes)


def split_words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise LdsxError(f"cannot read the pipeline: {str(error).lower()}") from None


def passes_in_flags(words: Iterable[str], *, skip_files: bool = False) -> Iterator[Pass]:
    """The passes among mlir-opt's arguments."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not name:
            if not skip_files:
                raise LdsxError(f"cannot read the pipeline: '{word}' is not a flag such as --cse")
        elif name in ("pass-pipeline", "p"):
            inner = value if equals else next(remaining, "")
            if inner.lstrip().startswith("-"):
                raise LdsxError("cannot read the pipeline: --pass-pipeline takes no flags")
            yield from parse_pipeline(inner)
        elif _TOOL_FLAG.fullmatch(name):
            if name in _FLAGS_WITH_VALUE and not equals:
                next(remaining, None)
        else:
            # Parsing it keeps a brace in the value from ending the options and adding a pass.
            text = f"{name}{{{value}}}"
            match _Parser(text).parse():
                case [Pass(anchors=()) as only]:
                    yield only
                case _:
                    raise LdsxError(f"cannot read the pipeline: '{word}' is not one pass")


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def parse(self) -> list[Pass]:
        passes = self._list(())
        if self._at < len(self._text):
            raise self._error("expected ',' between passes")
        return passes

    def _list(self, anchors: tuple[str, ...]) -> list[Pass]:
        if len(anchors) > MAX_NESTING:
            raise self._error(f"nested more than {MAX_NESTING} deep")
        passes: list[Pass] = []
        while self._peek() not in ("", ")"):
            name = _NAME.match(self._text, self._at)
            if not name:
                raise self._error("expected the name of a pass")
            self._at = name.end()
            if self._take("("):
                passes += self._list((*anchors, name[1]))
                if not self._take(")"):
                    raise self._error(f"expected ')' to close '{name[1]}('")
            else:
                passes.append(Pass(name[1], self._options(), anchors))
            if not self._take(","):
                break
        return passes

    def _options(self) -> str:
        if self._peek() != "{":
            return ""
        depth = 0
        for piece in _BRACE_OR_STRING.finditer(self._text, self._at):
            depth += (piece[0] == "{") - (piece[0] == "}")
            if not depth:
                start, self._at = self._at + 1, piece.end()
                return self._text[start : piece.start()].strip()
        raise self._error("this '{' is never closed")

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        assert space
        self._at = space.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _error(self, what: str) -> LdsxError:
        return LdsxError(f"cannot read the pipeline at character {self._at + 1}: {what}")
