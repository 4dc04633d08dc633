"""The passes of a file's `// RUN:` line. The file is not trusted, so nothing else is taken."""

from __future__ import annotations

import re
from pathlib import PurePath

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.toolchain.compilers import Toolchain
from ldsx.toolchain.pipeline import Pass, passes_in_flags, split_words

_RUN = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)$", re.MULTILINE)
_COMMAND = re.compile(r"""(?:[^|&;<>"']|"[^"]*"|'[^']*')+""")

# These write files, load them, or run further passes that the file chooses.
_UNSAFE_PASS = re.compile(r"snapshot|transform-(interpreter|preload|dialect)|dump|reproduc|^xdsl:")
_UNSAFE_OPTION = re.compile(
    r"toolkit|^opts$|^l$|link|lib|file|dir|path|dump|output|cmd|command|tool|exec|plugin|pipeline"
)
_PLAIN_VALUE = re.compile(r"""[\w+,.:{}"' -]*""")


@record()
class RunLine:
    passes: tuple[Pass, ...]
    left_out: tuple[str, ...]
    """The flags and options that were not taken."""


def read_run_line(text: str, toolchain: Toolchain) -> RunLine:
    """From the first RUN line that gives passes to a program named `*-opt`."""
    for line in "\n".join(map(str.strip, _RUN.findall(text))).replace("\\\n", " ").split("\n"):
        asked: list[Pass] = []
        for command in _COMMAND.findall(line):
            words = split_words(command)
            if words and re.search(r"-opt(-\d+)?$", PurePath(words[0]).name):
                asked += passes_in_flags(words[1:], skip_files=True)
        if asked:
            return _vetted(asked, toolchain)
    raise LdsxError("the file has no `// RUN:` line that gives passes to mlir-opt")


def _vetted(asked: list[Pass], toolchain: Toolchain) -> RunLine:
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
