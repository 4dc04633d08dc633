"""A Python file's `# ldsx:` comments, as comments for the LLVM IR of one of its kernels."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ldsx.producers.comments import Comment, SourceComments

_DEFINITION = re.compile(r"\s*(?:async\s+)?def\s")
_PIN, _NAME = re.compile(r"%(\w+)(?==)"), re.compile(r"(?:(?<![\w)])%)?\b([^\W\d]\w*)")


class PythonComments:
    def __init__(self, text: str) -> None:
        self._comments = SourceComments(text, "#")
        self._lines = text.split("\n") if self._comments.to_carry else []
        self.ignored = self._comments.ignored

    def about(self, kernel_line: int, names: Mapping[str, str], is_alone: bool) -> list[Comment]:
        """Those in the kernel that is defined on a line, then those outside any function.

        `names` takes the user's names for its arguments to the IR's. Unless it `is_alone` in the
        file, a comment outside that names none of them is meant for another kernel.
        """
        own, shared = [], []
        for comment in self._comments.to_carry:
            said, function = _renamed(comment.text, names), self._function_around(comment.line)
            has_names = _PIN.search(comment.text) or "assume" in comment.text
            if function is None and (is_alone or not has_names or said != comment.text):
                shared.append(Comment(comment.line, said))
            elif function and self._defines(function, kernel_line):
                own.append(Comment(comment.line, said))
        return [*own, *shared]

    def _defines(self, function: int, line: int) -> bool:
        """FlyDSL puts a kernel at its decorator."""
        between = self._lines[line - 1 : function - 1]
        return line <= function and all(each.lstrip().startswith("@") for each in between)

    def _function_around(self, line: int) -> int | None:
        if _DEFINITION.match(self._lines[line - 1]):
            return line
        depth = _indent(self._lines[line - 1])
        for number in range(line - 1, 0, -1):
            text = self._lines[number - 1]
            if text.strip()[:1] not in ("", "#", ")") and _indent(text) < depth:
                if _DEFINITION.match(text):
                    return number
                depth = _indent(text)
        return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _renamed(comment: str, names: Mapping[str, str]) -> str:
    def own(found: re.Match[str]) -> str:
        return f"%{names[found[1]]}" if found[1] in names else found[0]

    settings, assume, condition = comment.partition("assume")
    return _PIN.sub(own, settings) + assume + _NAME.sub(own, condition)
