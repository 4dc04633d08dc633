"""The passes of a file's `// RUN:` line or reproducer. It is not trusted, so no more is taken."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Protocol

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.syntax.brackets import STRING
from ldsx.syntax.escapes import unescape
from ldsx.toolchain.pipeline import MAX_LENGTH, Pass, parse_pipeline, passes_in_flags, split_words

_RUN = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)$", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*//[ \t]*DEFINE:(.*)$", re.MULTILINE)
_SUBSTITUTION = re.compile(r"%\{[\w:-]+\}")
_MOST_NESTED = 8
# A resource since MLIR 16, and before that a comment.
_REPRODUCER = re.compile(
    rf'\{{-#.*?\bmlir_reproducer:\s*\{{[^"]*?\bpipeline:\s*({STRING})'
    r"|\A// configuration: ([^\n]*)",
    re.DOTALL,
)
_COMMAND = re.compile(r"""(?:[^|&;<>"']|"[^"]*"|'[^']*')+""")

# These write files, load them, or run further passes that the file chooses.
_UNSAFE_PASS = re.compile(r"snapshot|transform-(interpreter|preload|dialect)|dump|reproduc|^xdsl:")
_UNSAFE_OPTION = re.compile(
    r"toolkit|^opts$|^l$|link|lib|file|dir|path|dump|output|cmd|command|tool|exec|plugin|pipeline"
)
_PLAIN_VALUE = re.compile(r"""[\w+,.:{}"' -]*""")


class HasPasses(Protocol):
    """A toolchain, or Triton."""

    @property
    def passes(self) -> Collection[str]: ...


@record()
class RunLine:
    passes: tuple[Pass, ...]
    left_out: tuple[str, ...]
    """The flags and options that were not taken."""


def read_run_line(text: str, toolchain: HasPasses, chip: str | None = None) -> RunLine:
    """From the first RUN line that gives passes to a program named `*-opt`, else the reproducer.

    `chip` stands for `%chip`, which lit would set to the machine's own.
    """
    defined = {
        n.strip(): v.strip() for n, _, v in (d.partition("=") for d in _joined(_DEFINE, text))
    }
    for line in _joined(_RUN, text):
        for _ in range(_MOST_NESTED):
            line = _SUBSTITUTION.sub(lambda use: defined.get(use[0], use[0]), line)[:MAX_LENGTH]
        line = re.sub(r"%chip\b", chip or "%chip", line).replace("%gpu_compilation_format", "isa")
        asked: list[Pass] = []
        for command in _COMMAND.findall(line):
            words = split_words(command)
            if words and re.search(r"-opt(-\d+)?$", PurePath(words[0]).name):
                asked += passes_in_flags(words[1:], skip_files=True)
        if asked:
            return _vetted(asked, toolchain)
    if reproducer := read_reproducer(text, toolchain):
        return reproducer
    raise LdsxError("the file has no `// RUN:` line or reproducer that gives passes to mlir-opt")


def read_reproducer(text: str, toolchain: HasPasses) -> RunLine | None:
    """The pipeline that a compiler saved beside the IR that it failed on."""
    if not (found := has_reproducer(text) and _REPRODUCER.search(text, max(0, text.rfind("{-#")))):
        return None
    pipeline = unescape(found[1][1:-1]).decode(errors="replace") if found[1] else found[2]
    return _vetted(list(parse_pipeline(pipeline)), toolchain)


def has_reproducer(text: str) -> bool:
    return "mlir_reproducer" in text or text.startswith("// configuration: ")


def _joined(directive: re.Pattern[str], text: str) -> list[str]:
    return "\n".join(map(str.strip, directive.findall(text))).replace("\\\n", " ").split("\n")


def _vetted(asked: list[Pass], toolchain: HasPasses) -> RunLine:
    passes, left_out = [], []
    for one in asked:
        known = one.name in toolchain.passes or one.name.endswith("-pipeline")
        if not known or _UNSAFE_PASS.search(one.name):
            left_out.append(one.name)
            continue
        settings = one.settings
        for key, value in one.settings.items():
            plain = re.fullmatch(r"[\w-]+", key) and _PLAIN_VALUE.fullmatch(value)
            if _UNSAFE_OPTION.search(key) or not plain:
                left_out.append(f"{one.name}{{{key}}}")
                del settings[key]
        passes.append(one.with_settings(settings))
    return RunLine(tuple(passes), tuple(left_out))
