"""Hovers: what the text says at once, and what analysing and stepping add if they are quick."""

from __future__ import annotations

import asyncio
from functools import partial

from ldsx import LdsxError
from ldsx.assist import Description, code, describe, escaped, fenced, generic_form, table
from ldsx_lsp.compiling import StepSessions
from ldsx_lsp.files import OpenFile
from ldsx_lsp.server import Server
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.messages import Explained

_LONG = 500_000
"""Characters. Analysing a longer function takes seconds, which a hover does not wait for."""
_HOVER_SECONDS, _IN_LONG_FILE, _IN_LONG_FUNCTION = 5.0, 0.5, 0.1
_COMPILER_SECONDS = 0.5
_BLAME_SECONDS, _MOST_BLAMED, _LONGEST_CAUSE = 3.0, 3, 240
_MOST_GENERIC = 2000
_FORMATS = "text_document.hover.content_format"


async def hover(steps: StepSessions, server: Server, params: Json) -> Json | None:
    file = server.file(params)
    snapshot = file.snapshot
    offset = snapshot.offset(params["position"])
    found = (
        Description(offset, offset, (), True)
        if snapshot.is_source
        else describe(snapshot.names, offset)
    )
    if not found or snapshot.is_foreign:
        return None
    paragraphs = list(found.paragraphs) if server.settings.general_features else []
    if paragraphs and found.named_op:
        paragraphs += await file.while_current(_generic_form(server, snapshot, found))
    if found.has_more:
        more, leads, has_buffer = await file.while_current(_explained(server, file, found))
        if has_buffer:
            more = more + await file.while_current(_blamed(steps, server, snapshot, params))
        paragraphs = more + paragraphs if leads else paragraphs + more
    if not paragraphs:
        return None
    contents = server.markup("\n\n".join(paragraphs), _FORMATS)
    if snapshot.is_source:  # its own server says which word is meant
        return {"contents": contents}
    return {"contents": contents, "range": snapshot.range(found.start, found.end)}


async def _blamed(
    steps: StepSessions, server: Server, snapshot: Snapshot, params: Json
) -> list[str]:
    """What the passes did to the buffer, once the user steps through them."""
    if not (place := steps.place_of(snapshot.source)):
        return []
    try:
        asked = steps.blame(server, place | {"line": params["position"]["line"]})
        found = await asyncio.wait_for(asked, _BLAME_SECONDS)
    except LdsxError:  # the line has no buffer
        return []
    except TimeoutError:
        return ["*Still running the passes; hover again to see what they did to it.*"]
    return [
        table(
            ("Step", f"What it did to {code(each['buffer'])}"),
            (
                (
                    f"{cause['index']} {code(cause['name'])}",
                    escaped(cause["reason"][:_LONGEST_CAUSE]),
                )
                for cause in each["causes"]
            ),
        )
        for each in found[:_MOST_BLAMED]
    ]


async def _generic_form(server: Server, snapshot: Snapshot, found: Description) -> list[str]:
    """Left out if the compiler is absent, still starting or busy."""
    ask = partial(generic_form, snapshot.names, found, server.settings.opt)
    try:
        text = await asyncio.wait_for(asyncio.to_thread(ask), _COMPILER_SECONDS)
    except (LdsxError, TimeoutError):
        return []
    return [fenced(text, "mlir")] if text and len(text) < _MOST_GENERIC else []


async def _explained(server: Server, file: OpenFile, found: Description) -> Explained:
    snapshot, settings = file.snapshot, server.settings
    if not file.hover or file.hover[0] != found.start:
        if file.hover:
            file.hover[1].cancel()
        has_images = server.markup("", _FORMATS)["kind"] == "markdown"
        theme = settings.theme if settings.pictures == "svg" and has_images else None
        params = {"position": snapshot.position(found.start), "theme": theme}
        file.hover = found.start, asyncio.create_task(_analysed(server, file, params))
    task, tree = file.hover[1], snapshot.tree
    extents = (tree.extent(op) for op in tree.ops_at(found.start) if op.is_function)
    patience = _IN_LONG_FILE if len(tree.text) > _LONG else _HOVER_SECONDS
    is_long = any(end - start > _LONG for start, end in extents)
    await asyncio.wait([task], timeout=_IN_LONG_FUNCTION if is_long else patience)
    if task.done() and not task.cancelled():
        return task.result()
    if snapshot.is_source:  # most of its lines have no LDS
        return Explained([])
    return Explained(["*Still analysing this kernel; hover again in a moment.*"])


async def _analysed(server: Server, file: OpenFile, params: Json) -> Explained:
    try:
        found: Explained = await server.analyst.call("hover", file.snapshot.source, params)
    except LdsxError as error:
        file.hover = None  # the next hover tries again
        return Explained([f"Not analysed: {escaped(str(error))}"])
    return found
