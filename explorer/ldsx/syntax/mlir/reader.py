"""Cutting a piece of MLIR into ops and region braces, knowing no dialect."""

from __future__ import annotations

import re
from sys import intern

from ldsx.syntax.brackets import ARROWS, STRING, group_pattern, parentheses
from ldsx.syntax.limits import MAX_BRACKET_DEPTH, MAX_DIGITS, OverLimitError, require_shallow
from ldsx.syntax.mlir.attributions import EXPECTED_BUFFER, faults_in_attributions
from ldsx.syntax.ops import VALUE, Op, Piece, Span, typed_values
from ldsx.syntax.statements import PROSE, Alias, Close, Flaw, Label, Open, Statements

DEFAULT_DIALECT = {
    **{name: f"func.{name}" for name in ("return", "call", "call_indirect", "constant", "func")},
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
}
_MAX_RESULTS = 4096

_GAP = r"(?:\s++|//[^\n]*+)*+"
_RESULT = rf"{VALUE}(?:\s*:\s*\d{{1,9}})?"
_RESULTS = rf"{_RESULT}(?:\s*,\s*{_RESULT})*+\s*=(?!=)"
_DOTTED = r"[A-Za-z_][\w$]*+\.[\w$.]++(?![/@-]|:\d|: )"
_QUOTED = r'"[\w$.-]++"(?=\s*\()'
_BARE = r"(?:return|module|call|call_indirect|func|yield)(?![\w$.-]|\s*=)"
_LABEL = rf"(\^[\w$.-]++)\s*+({parentheses(8)})?\s*:"
_ALIAS = r"([#!][\w$.-]++)\s*="
_KEY = rf"(?:[A-Za-z_][\w$.]*+|{STRING})"

_SKIP = re.compile(_GAP)
_HEAD = re.compile(rf"({_RESULTS}{_GAP})?({_DOTTED}|{_QUOTED}|{_BARE}|(?(1)[A-Za-z_]\w*+|(?!)))")
_OPENING_WORD = re.compile(r"()([a-z_]\w*+)(?=[^\n{]{0,200}\{[ \t\r]*\n)")
_LABEL_AT = re.compile(_LABEL)
_ALIAS_AT = re.compile(_ALIAS)
_DEFINITION = re.compile(rf"{_RESULTS}\s*(?:{_DOTTED}|{_QUOTED})")
_NEXT = re.compile(
    rf"{_RESULTS}(?!\s*[%\d(-])|{_DOTTED}|{_QUOTED}|{_BARE}|[}}]|{_ALIAS}|\{{-#|\Z"
    rf"|(?:{VALUE}|%)[ \t\r]*\n(?={_GAP}{_RESULTS})"
)
_LAST_OPERAND = re.compile(rf"{VALUE}[ \t\r]*\n")
# What ends an op even while one of its brackets is open.
_SURELY_NEXT = re.compile(
    rf"{_DEFINITION.pattern}|{_DOTTED}\s+[%@^]|\"?\w+\.func\b|{_QUOTED}|return\b|\Z"
)
_TAIL_GOES_ON = re.compile(
    r"[:,)=]|->|\{(?!-#)|(?:else|do|loc|case|default|attributes|partition\d+)\b"
)
# The keyword, and not the end of a name such as `@no.attributes`.
_AFTER_ATTRIBUTES = re.compile(r"(?<=(?<![\w$.@%^#!-])attributes)")
_DICTIONARY = re.compile(rf"{_GAP}{_KEY}\s*[=,]")
_LONE_KEY = re.compile(rf"[ \t]*{_KEY}(?<!return)(?<!yield)(?<!terminator)(?<!barrier)\s*\}}")
_TOKEN = re.compile(
    rf"@?{STRING}|//[^\n]*|{ARROWS}|[#!@^][\w$.-]*+|(?P<value>{VALUE}(?:#\d+)?)"
    rf'|(?P<op>{_DOTTED}|return\b)|[\w$.]++|[()\[\]<>{{}}"%\n]'
)
# A line that a compiler quotes in a diagnostic, with the caret under it.
_ECHO = re.compile(r"[^\n]{0,2000}+\n *+\^(?=\r?\n|\Z)")
_IR_LIKE = re.compile(r"[%#!^][\w$]|[)\]>{]")
_CLOSER = {"(": ")", "[": "]", "<": ">", "{": "}"}

# A shortcut past `_scan` for the commonest op: one balanced line with a plain op or `}` after it.
_LINE_GROUP = group_pattern(
    r'[^-=()\[\]<>{}"\n/%]', rf"(?:[(\[<]|\{{(?={_KEY} ?[=,]))", depth=6
).replace("|[-=]|", r"|[-=]|%[\w$.]|")
_PLAIN_LINE = re.compile(
    rf"((?:({VALUE}) = )?({_DOTTED})"
    rf"(?:[ ,:*+?]++|=(?= [%\d])|[%#!@^][\w$.#-]++|"
    rf"\d[\w.]{{0,99}}+(?!\w)|(?!return|\d)\w++(?!\.)|->?|{STRING}"
    rf"|{_LINE_GROUP})*+)"
    rf"((?<!attributes )\{{)?\r?\n\s*+(?={VALUE} = {_DOTTED}|{_DOTTED}(?(4) [%@])|(?(4)(?!)|\}}))"
)


def read_mlir(piece: Piece) -> Statements:
    return _Cutter(piece).run()


class _Cutter:
    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.text = piece.text
        self.found = Statements([], [], [])
        self.depth = 0

    def run(self) -> Statements:
        text, piece, at = self.text, self.piece, self._skip(0)
        plain_line = _PLAIN_LINE.match
        while at < len(text):
            run: list[Op] = []
            while line := plain_line(text, at):
                own, result, name, brace = line.groups()
                results, after_name = (result,) if result else (), line.end(3) - at
                if brace:
                    self.found.events += [run] if run else []
                    run = []
                    self._open(
                        Op(intern(name), results, own + brace, after_name, piece, at, line.end(4))
                    )
                else:
                    run.append(Op(intern(name), results, own, after_name, piece, at, line.end(1)))
                at = line.end()
            if run:
                self.found.events.append(run)
            at = self._skip(self._statement(at))
        return self.found

    def _skip(self, at: int) -> int:
        gap = _SKIP.match(self.text, at)
        return gap.end() if gap else at

    def _flaw(self, start: int, end: int, message: str) -> None:
        self.found.flaws.append(Flaw(Span(self.piece, start, end), message))

    def _line_end(self, at: int) -> int:
        end = self.text.find("\n", at)
        return len(self.text) if end < 0 else end

    def _indent(self, at: int) -> int | None:
        """The column of something that comes first on its line."""
        window = max(0, at - 1000)
        before = self.text[max(window, self.text.rfind("\n", window, at) + 1) : at]
        return None if before.strip() else len(before.expandtabs(4))

    def _statement(self, at: int) -> int:
        """Read what starts at `at`, and return where it ends."""
        text = self.text
        if echo := _ECHO.match(text, at):
            end = echo.end()
            self.found.add(Op(PROSE, (), text[at:end], 1, self.piece, at, end))
        elif text[at] == "}":
            end, reopens = self._scan(at + 1, tail=True)
            self.found.events.append(Close(Span(self.piece, at, end), reopens, self._indent(at)))
            self.depth -= not reopens
        elif head := _HEAD.match(text, at) or _OPENING_WORD.match(text, at):
            end = self._op(head)
        elif label := _LABEL_AT.match(text, at):
            end = label.end()
            arguments = typed_values(label[2][1:-1]) if label[2] else ()
            self.found.events.append(Label(label[1], arguments, Span(self.piece, at, end)))
        elif alias := _ALIAS_AT.match(text, at):
            start = self._skip(alias.end())
            end, _ = self._scan(start, alias=True)
            self.found.aliases.append(Alias(alias[1], text[start:end], Span(self.piece, at, end)))
        elif text.startswith("{-#", at):
            end = text.find("#-}", at) + 3
            if end < at:
                end = len(text)
                self._flaw(at, at + 3, "this '{-#' has no '#-}'")
        else:
            end = self._line_end(at)
            if _IR_LIKE.match(text, at):
                self._flaw(at, end, "expected an operation, such as '%x = dialect.op ...'")
            else:
                self.found.add(Op(PROSE, (), text[at:end].rstrip(), 1, self.piece, at, end))
        return end

    def _op(self, head: re.Match[str]) -> int:
        at, name = head.start(), head[2].strip('"')
        end, opens = self._scan(head.end())
        results: list[str] = []
        for result, count in re.findall(rf"({VALUE})(?:\s*:\s*(\d+))?", head[1] or ""):
            if int(count or 1) > _MAX_RESULTS:
                self._flaw(at, head.end(1), f"ldsx reads at most {_MAX_RESULTS} results of one op")
                count = 1
            results += [result, *(f"{result}#{n}" for n in range(1, int(count or 1)))]
        name = intern(DEFAULT_DIALECT.get(name, name))
        op = Op(name, tuple(results), self.text[at:end], head.end() - at, self.piece, at, end)
        if opens:
            self._open(op)
        else:
            self.found.add(op)
        return end

    def _open(self, head: Op) -> None:
        if head.name in ("gpu.func", "gpu.launch"):
            for at in faults_in_attributions(head.text):
                self._flaw(head.start + at, head.start + at + 1, EXPECTED_BUFFER)
        self.found.events.append(Open(head, self._indent(head.start)))
        self.depth += 1
        require_shallow(self.depth, self.piece, head.start)

    def _scan(self, start: int, tail: bool = False, alias: bool = False) -> tuple[int, bool]:
        """Where the statement ends, and whether it ends with a region's `{`."""
        text, at = self.text, start
        unclosed: list[int] = []
        end = start  # one past the last text that is neither blank nor a comment
        while token := _TOKEN.search(text, at):
            kind, here = token[0], token.start()
            if here > at and (between := text[at:here].rstrip()):
                end = at + len(between)
            at = token.end()
            if kind == "\n":
                at = self._skip(at)
                if self._ends_before(at, text[end - 1], unclosed, tail, alias):
                    break
                continue
            if kind.startswith("//"):
                continue
            if not unclosed and not (alias and here == start):
                if _ALIAS_AT.match(text, here) if kind[0] in "#!" else alias and kind == "module":
                    break
                if token["op"] or (token["value"] and _DEFINITION.match(text, here)):
                    break
                if kind[0] == "^" and _LABEL_AT.match(text, here):
                    break
                is_name = kind[0] == '"' and text[at : at + 1] == "(" and text[here - 1] != "@"
                if is_name and text[start:here].strip():
                    break
            if kind == "{" and not alias and self._opens_region(here, end, unclosed):
                return at, True
            if kind in _CLOSER:
                unclosed.append(here)
                if len(unclosed) > MAX_BRACKET_DEPTH:
                    raise OverLimitError(
                        self.piece, here, f"brackets nest over {MAX_BRACKET_DEPTH} deep"
                    )
            elif len(kind) > MAX_DIGITS and kind.isdecimal():
                raise OverLimitError(self.piece, here, f"a number has over {MAX_DIGITS} digits")
            elif kind in ")]>}":
                if unclosed and _CLOSER[text[unclosed[-1]]] == kind:
                    unclosed.pop()
                elif kind == "}" and not any(text[i] == "{" for i in unclosed[-50:]):
                    break
                elif unclosed:
                    opener = text[unclosed.pop()]
                    self._flaw(here, at, f"expected '{_CLOSER[opener]}' to close '{opener}'")
                elif not (tail and kind == ")"):
                    self._flaw(here, at, f"this '{kind}' closes nothing")
            elif kind == '"':
                at = self._line_end(here)
                self._flaw(here, at, "this string has no closing quote")
                unclosed.clear()
            elif kind == "%" and not unclosed:
                self._flaw(here, at, "expected a value's name after '%'")
            end = at
        else:
            end = max(end, at + len(text[at:].rstrip()))
        if unclosed:
            opener = text[unclosed[-1]]
            self._flaw(unclosed[-1], unclosed[-1] + 1, f"this '{opener}' is never closed")
        return end, False

    def _ends_before(
        self, line: int, last: str, unclosed: list[int], tail: bool, alias: bool
    ) -> bool:
        text = self.text
        if _LABEL_AT.match(text, line):
            return True
        if unclosed:
            # In a dictionary, a dotted name after a comma is a key, and `}` is its own.
            ambiguous = text[unclosed[-1]] == "{" and (last in "{," or text[line : line + 1] == "}")
            if ambiguous and last == "," and not _DICTIONARY.match(text, line):
                opener = text.rfind("\n", max(0, unclosed[0] - 1000), unclosed[0]) + 1
                own = self._indent(self._skip(opener))
                ambiguous = not own or self._indent(line) != own or text.startswith("}", line)
            return bool(_SURELY_NEXT.match(text, line)) or (
                not ambiguous and bool(_NEXT.match(text, line)) and text[line] not in "%#!"
            )
        if alias or tail:
            return alias or not _TAIL_GOES_ON.match(text, line)
        if last == "," and _LAST_OPERAND.match(text, line):
            return False
        return bool(_NEXT.match(text, line))

    def _opens_region(self, brace: int, previous_end: int, unclosed: list[int]) -> bool:
        """Tell a region's `{` from an attribute dictionary's."""
        text = self.text
        if unclosed and not (len(unclosed) == 1 and text[unclosed[0] : previous_end] == "("):
            return False
        if _AFTER_ATTRIBUTES.match(text, previous_end):
            return False
        if _DICTIONARY.match(text, brace + 1) or _LONE_KEY.match(text, brace + 1):
            return False
        first = self._skip(brace + 1)
        return "\n" in text[brace:first] or bool(
            _NEXT.match(text, first) or _LABEL_AT.match(text, first)
        )
