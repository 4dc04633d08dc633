"""Finding the statements of LLVM IR by its tokens, where its lines do not show them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.syntax.brackets import STRING
from ldsx.syntax.llvm.instructions import OPCODES
from ldsx.syntax.llvm.types import NAME, WORD

_TOKEN = rf"(?P<named>[%@!$]{NAME}\s*=)|(?P<label>{NAME}:)|[%@!#$]?[\w$.-]++|[%@!$]?{STRING}|\S"
_TOP_LEVEL = r"(?:define|declare|attributes|source_filename|module|target(?!\s*\())\b"
_CONSTANT = rf"\w+(?:\s+(?!{WORD}|addrspace|syncscope|range|nofpclass|deref|align|target)\w+)*\s*\("
_INNER_WORD = (
    rf"{WORD}|(?:addrspace|align|syncscope|to|unwind|nuw|nsw|nusw|inbounds|exact|disjoint|nneg|fast"
    r"|contract|volatile|atomic|noundef|asm|sideeffect|unordered|monotonic|acquire|release|acq_rel"
    r"|seq_cst|true|false|null|undef|poison|zeroinitializer|cleanup|catch|filter)\b"
)
_TAILS = ("tail", "musttail", "notail")
_OPENERS = frozenset([*OPCODES, *_TAILS])
_BEFORE_OPCODE = frozenset([*_TAILS, "atomicrmw", "volatile"])


def statement_spans(source: str) -> Iterator[tuple[int, int]]:
    """`source` has no comments. A function's head, a label and a closing brace stand alone."""
    start = end = depth = 0
    last, in_head, in_body, is_complete = "", False, False, False
    for token in re.finditer(_TOKEN, source):
        word, at = token[0], token.start()
        closes = in_body and not depth and word == "}"
        if depth:
            begins = False
        elif token["named"] or closes or is_complete:
            begins = True
        elif not in_body:
            begins = bool(re.compile(_TOP_LEVEL).match(source, at))
        elif word in _OPENERS:
            begins = last[-1] != "=" and last not in _BEFORE_OPCODE
            begins = begins and not re.compile(_CONSTANT).match(source, at)
        elif token["label"] or word.startswith("#dbg_"):
            begins = True
        else:  # a misspelled opcode must not pass for the end of the instruction above it
            leads = word[0].isalpha() and "\n" in source[end:at]
            awaited = last[-1:] in "=," or (last in _OPENERS and last != "unreachable")
            begins = leads and not awaited and not re.match(_INNER_WORD, word)
        if begins or not last:
            if last:
                yield start, end
            start, in_head = at, word == "define"
        opens = in_head and not depth and word == "{" and last != "!" and "@" in source[start:at]
        is_complete = opens or closes or (in_body and not depth and bool(token["label"]))
        if opens or closes:
            in_body = opens
        else:
            depth = max(0, depth + (word in "([{<") - (word in ")]}>"))
        last, end = word, token.end()
    if last:
        yield start, end
