"""Seeded damage to a text: the slips of typing, pasting and merging."""

import re

_TOKEN = re.compile(r'"[^"\n]*"|[%@#!^.]?[\w$.]+|[^\w\s]')
_PIECES = [
    *'{}()[]<>"%@^#!:,=;*-?x\\\t\0é\r',
    *"-> // /* :: loc( && || <= == << % / exec null v[0:300] s[9:2] undef poison".split(),
    *["// -----\n", "gpu.func @f() {\n", "\n}\n", "// -----// IR Dump Before "],
    "*** IR Dump After x ***\n",
]
_NUMBERS = "0 1 -1 3 63 64 65 255 4096 65536 2147483648 4294967296 99999999999999999999 1e99 0x 08"


def _kind(token):
    return re.sub(r"[a-zA-Z_]\w*", "a", re.sub(r"\d+", "0", token))[:2]


def _token_edit(text, chance, tokens):
    start, end = chance.choice(tokens).span()
    own = text[start:end]
    alike = [each[0] for each in tokens if _kind(each[0]) == _kind(own)]
    at = chance.randrange(len(own))
    new = chance.choice(
        [
            "",
            f"{own} {own}",
            own[:at] + own[at + 1 :],
            own[:at] + chance.choice(_PIECES) + own[at:],
            chance.choice(_PIECES),
            chance.choice(tokens)[0],
            *chance.choices(alike, k=3),
            *[re.sub(r"\d+", chance.choice(_NUMBERS.split()), own, count=1)] * 2,
        ]
    )
    return text[:start] + new + text[end:]


def _line_edit(text, chance, tokens):
    lines = text.split("\n")
    at, other = (text.count("\n", 0, chance.choice(tokens).start()) for _ in range(2))
    own, cut = lines[at], chance.randrange(len(lines[at]) + 1)
    match chance.randrange(7):
        case 0:
            del lines[at]
        case 1:
            lines.insert(other, own)
        case 2:
            lines.insert(other, lines.pop(at))
        case 3:
            lines[at] = own[:cut]
        case 4:
            lines[at] = f"{own[:cut]}\n{own[cut:]}"
        case 5:
            lines[at : at + 2] = [" ".join(lines[at : at + 2])]
        case _:
            lines[at:] = [own[:cut]]
    return "\n".join(lines)


def damaged(text, chance):
    """With one slip, or now and then a few. Comments are left alone, as a slip there is none."""
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        code = re.sub(r"(?m)(?:;|//)(?! ldsx:|.*IR Dump).*", lambda m: " " * len(m[0]), text)
        if tokens := list(_TOKEN.finditer(code)):
            text = chance.choice([_token_edit, _token_edit, _line_edit])(text, chance, tokens)
    return text
