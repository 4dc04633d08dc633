"""The features that need only the syntax tree. Each turns a snapshot and parameters into JSON."""

from __future__ import annotations

import os
from bisect import bisect_left
from functools import lru_cache
from pathlib import Path

from ldsx.assist import (
    OutlineEntry,
    Token,
    TokenKind,
    complete,
    expected_error,
    folds,
    origin,
    outline,
    renamable,
    rename,
    tokens_in,
)
from ldsx_lsp.snapshot import Json, Snapshot

TOKEN_TYPES: dict[TokenKind, str] = {
    "comment": "comment",
    "string": "string",
    "number": "number",
    "value": "variable",
    "block": "label",
    "symbol": "function",
    "attribute": "enumMember",
    "type": "type",
    "op": "macro",
    "key": "property",
    "keyword": "keyword",
}
MAX_TOKEN_LINES = 20_000
"""A longer file has tokens only by range: all of them would be megabytes after every edit."""

_TOKEN_NUMBERS = {kind: number for number, kind in enumerate(TOKEN_TYPES)}
_MOST_HIGHLIGHTS = 1000
_READ, _WRITE = 2, 3
_SYMBOL_KINDS = {"module": 2, "function": 12, "variable": 13, "alias": 14}
_COMPLETION_KINDS = {
    **{"value": 6, "block": 18, "symbol": 3, "alias": 21},
    **{"op": 24, "dialect": 9, "type": 7, "setting": 10},
}


def definition(snapshot: Snapshot, params: Json) -> list[Json]:
    """From an op, rather than a name, it goes to the source that the op's `loc` gives."""
    offset = snapshot.offset(params["position"])
    if name := snapshot.names.at(offset):
        found = snapshot.names.definition(name)
        return [snapshot.location(found.name.start, found.name.end)] if found else []
    if place := origin(snapshot.tree, offset):
        path = Path(snapshot.source.name).parent / place.file
        if path.is_absolute() and os.path.isfile(path):  # noqa: PTH113 - it never raises
            start = {"line": max(0, place.line - 1), "character": max(0, place.column - 1)}
            return [{"uri": path.as_uri(), "range": {"start": start, "end": start}}]
    return []


def expectations(snapshot: Snapshot, diagnostics: list[Json]) -> list[Json]:
    """Actions that write a verifier's error down, for a test run with `--verify-diagnostics`."""
    actions = []
    for each in diagnostics:
        if each.get("code") == "invalid-ir":
            edit = expected_error(
                snapshot.tree, each["range"]["start"]["line"] + 1, each["message"]
            )
            title = "Add an expected-error check"
            actions.append(
                {"title": title, "kind": "quickfix", "edit": snapshot.workspace_edit([edit])}
            )
    return actions


def references(snapshot: Snapshot, params: Json) -> list[Json]:
    if not (name := snapshot.names.at(snapshot.offset(params["position"]))):
        return []
    found, declared = snapshot.names.references(name), snapshot.names.definition(name)
    if declared and not (params.get("context") or {}).get("includeDeclaration", True):
        found = [each for each in found if each != declared.name]
    return [snapshot.location(each.start, each.end) for each in found]


def highlights(snapshot: Snapshot, params: Json) -> list[Json]:
    if not (name := snapshot.names.at(snapshot.offset(params["position"]))):
        return []
    found, declared = snapshot.names.references(name), snapshot.names.definition(name)
    first = max(0, bisect_left(found, name.start, key=lambda n: n.start) - _MOST_HIGHLIGHTS // 2)
    return [
        {
            "range": snapshot.range(each.start, each.end),
            "kind": _WRITE if declared and each == declared.name else _READ,
        }
        for each in found[first : first + _MOST_HIGHLIGHTS]
    ]


def prepare_rename(snapshot: Snapshot, params: Json) -> Json | None:
    name = renamable(snapshot.names, snapshot.offset(params["position"]))
    return (
        {"range": snapshot.range(name.start, name.end), "placeholder": name.text} if name else None
    )


def renaming(snapshot: Snapshot, params: Json) -> Json:
    offset = snapshot.offset(params["position"])
    return snapshot.workspace_edit(rename(snapshot.names, offset, params["newName"]))


def symbol_tree(snapshot: Snapshot, params: Json) -> list[Json]:
    def convert(entry: OutlineEntry) -> Json:
        return {
            "name": entry.name,
            "detail": entry.detail,
            "kind": _SYMBOL_KINDS[entry.kind],
            "range": snapshot.range(*entry.extent),
            "selectionRange": snapshot.range(*entry.name_extent),
            "children": list(map(convert, entry.children)),
        }

    return list(map(convert, outline(snapshot.names)))


def symbol_list(snapshot: Snapshot, params: Json) -> list[Json]:
    """For a client that cannot show a tree."""

    def convert(entry: OutlineEntry, parent: str) -> list[Json]:
        own = {
            "name": entry.name,
            "kind": _SYMBOL_KINDS[entry.kind],
            "location": snapshot.location(*entry.extent),
            "containerName": parent,
        }
        return [own, *(each for child in entry.children for each in convert(child, entry.name))]

    return [each for entry in outline(snapshot.names) for each in convert(entry, "")]


def folding(snapshot: Snapshot, params: Json) -> list[Json]:
    return [
        {
            "startLine": fold.first - 1,
            "endLine": fold.last - 1,
            "kind": "comment" if fold.is_comment else "region",
        }
        for fold in folds(snapshot.tree)
    ]


def completion(snapshot: Snapshot, params: Json) -> Json:
    offset = snapshot.offset(params["position"])
    found = complete(snapshot.names, offset)
    typed, items = snapshot.range(found.start, offset), []
    for rank, choice in enumerate(found.choices):
        item = {
            "label": choice.text,
            "kind": _COMPLETION_KINDS[choice.kind],
            "detail": choice.detail,
            "sortText": f"{rank:04}",
            "textEdit": {"range": typed, "newText": choice.text},
        }
        if choice.documentation:
            item["documentation"] = choice.documentation
        items.append(item)
    return {"isIncomplete": not found.is_complete, "items": items}


def semantic_tokens(snapshot: Snapshot, params: Json) -> Json | None:
    tree, first, last = snapshot.tree, 0, snapshot.tree.line_count - 1
    if "range" in params:
        first, last = params["range"]["start"]["line"], min(last, params["range"]["end"]["line"])
    if last - first >= MAX_TOKEN_LINES:
        return None
    data: list[int] = []
    previous = 0
    for line in range(first, last + 1):
        text, start = tree.line_text(line + 1), tree.line_start(line + 1)
        own = snapshot.text[start : start + len(text)]
        if own.isascii() and len(own) < 400:
            encoded = _plain_line(text, tree.language)
        else:
            tokens = tokens_in(text, tree.language)
            units = snapshot.units
            encoded = _encoded(
                [Token(units(own[:a]), units(own[:b]), kind) for a, b, kind in tokens]
            )
        if encoded:
            data += encoded
            data[-len(encoded)], previous = line - previous, line
    return {"data": data}


@lru_cache(maxsize=4096)
def _plain_line(text: str, language: str) -> list[int]:
    return _encoded(tokens_in(text, language))


def _encoded(tokens: list[Token]) -> list[int]:
    data, previous = [], 0
    for start, end, kind in tokens:
        data += [0, start - previous, end - start, _TOKEN_NUMBERS[kind], 0]
        previous = start
    return data
