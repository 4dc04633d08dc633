"""The features that ask the analysis worker: hovers, hints, lenses, fixes, maps and status."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from ldsx import LdsxError
from ldsx.assist import Description, describe, escaped, fenced, generic_form
from ldsx.draw import VERDICTS
from ldsx.hardware.targets import TARGETS
from ldsx_lsp.files import OpenFile
from ldsx_lsp.navigation import expectations
from ldsx_lsp.server import Server
from ldsx_lsp.snapshot import Json, Snapshot

SHOW_MAP, SHOW_STEPS, RUN_KERNEL = "ldsx.showMap", "ldsx.showSteps", "ldsx.runKernel"

_LONG = 500_000
"""Characters. Analysing a longer function takes seconds, which a hover does not wait for."""
_HOVER_SECONDS, _IN_LONG_FILE, _IN_LONG_FUNCTION = 5.0, 0.5, 0.1
_COMPILER_SECONDS = 0.5
_BLINK_SECONDS, _WAIT_SECONDS = 0.4, 2.0
"""How long an answer waits for its verdicts, if the client will ask again, and if it will not."""
_MOST_GENERIC = 2000
_MOST_REASONS = 5
_NO_VERDICT: Json = {"verdict": None, "requires": (), "reasons": ()}
_STEP_TITLE = "Step through passes"
_AUTOMATIC = 2
HOVER_FORMATS = "text_document.hover.content_format"


async def _ask(server: Server, file: OpenFile, job: str, params: Json) -> Any:
    return await file.while_current(server.analyst.call(job, file.snapshot.source, params))


async def hover(server: Server, params: Json) -> Json | None:
    file = server.file(params)
    snapshot = file.snapshot
    offset = snapshot.offset(params["position"])
    if not (found := describe(snapshot.names, offset)):
        return None
    paragraphs = list(found.paragraphs) if server.settings.general_features else []
    if paragraphs and found.named_op:
        paragraphs += await file.while_current(_generic_form(server, snapshot, found))
    if found.has_more:
        more, leads = await file.while_current(_explained(server, file, found))
        paragraphs = more + paragraphs if leads else paragraphs + more
    if not paragraphs:
        return None
    contents = server.markup("\n\n".join(paragraphs), HOVER_FORMATS)
    return {"contents": contents, "range": snapshot.range(found.start, found.end)}


async def _generic_form(server: Server, snapshot: Snapshot, found: Description) -> list[str]:
    """Left out if the compiler is absent, still starting or busy."""
    ask = partial(generic_form, snapshot.names, found, server.settings.opt)
    try:
        text = await asyncio.wait_for(asyncio.to_thread(ask), _COMPILER_SECONDS)
    except (LdsxError, TimeoutError):
        return []
    return [fenced(text, "mlir")] if text and len(text) < _MOST_GENERIC else []


async def _explained(server: Server, file: OpenFile, found: Description) -> tuple[list[str], bool]:
    snapshot, settings = file.snapshot, server.settings
    if not file.hover or file.hover[0] != found.start:
        if file.hover:
            file.hover[1].cancel()
        has_images = server.markup("", HOVER_FORMATS)["kind"] == "markdown"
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
    return ["*Still analysing this kernel; hover again in a moment.*"], False


async def _analysed(server: Server, file: OpenFile, params: Json) -> tuple[list[str], bool]:
    try:
        paragraphs, leads = await server.analyst.call("hover", file.snapshot.source, params)
    except LdsxError as error:
        file.hover = None  # the next hover tries again
        return [f"Not analysed: {escaped(str(error))}"], False
    return paragraphs, leads


async def inlay_hints(server: Server, params: Json) -> Any:
    if not server.settings.inlay_hints:
        return []
    return await _ask(server, server.file(params), "inlay_hints", params)


async def code_actions(server: Server, params: Json) -> Any:
    context = params.get("context") or {}
    file, wanted = server.file(params), context.get("only") or ("quickfix", "source")
    actions = await _fixes(server, file, params) if "quickfix" in wanted else []
    # Unasked, they would light the editor's bulb on every line of a kernel.
    is_asked = context.get("triggerKind") != _AUTOMATIC and not server.settings.client_commands
    if is_asked and "source" in wanted:
        actions += await _lens_actions(server, file, params["range"]["start"])
    return actions


async def _lens_actions(server: Server, file: OpenFile, position: Json) -> list[Json]:
    """What the lenses do, for an editor that shows none."""
    is_log = file.snapshot.session.is_log
    kernel = await _ask(server, file, "kernel_here", {"position": position})
    offered = [(_STEP_TITLE, SHOW_STEPS)] * is_log
    if kernel:
        offered.insert(0, (f"Show the LDS map of @{kernel}", SHOW_MAP))
    if kernel and not (file.is_step or is_log):
        offered.append((f"{_STEP_TITLE} for @{kernel}", SHOW_STEPS))
        offered += [(f"Run @{kernel}", RUN_KERNEL)] * server.settings.trusted
    commands = [_command(title, name, file, kernel, position) for title, name in offered]
    if not server.can("text_document.code_action.code_action_literal_support"):
        return commands
    return [{"title": each["title"], "kind": "source", "command": each} for each in commands]


def _command(title: str, name: str, file: OpenFile, kernel: str | None, position: Json) -> Json:
    argument = {"textDocument": {"uri": file.uri}, "kernel": kernel, "position": position}
    return {"title": title, "command": name, "arguments": [argument]}


async def _fixes(server: Server, file: OpenFile, params: Json) -> list[Json]:
    if file.is_step:
        return []
    context = params.get("context") or {}
    checks = expectations(file.snapshot, context.get("diagnostics") or [])
    asked = {
        "verified": file.diagnostics.rejections,
        "with_advice": server.can("text_document.code_action.disabled_support"),
    }
    return [*await _ask(server, file, "fixes", params | asked), *checks]


async def code_lenses(server: Server, params: Json) -> list[Json]:
    file = server.file(params)
    if not server.settings.code_lens:
        return []

    def lens(range: Json, kernel: str | None, title: str, command: str) -> Json:
        return {"range": range, "command": _command(title, command, file, kernel, range["start"])}

    is_log = file.snapshot.session.is_log
    lenses = [lens(file.snapshot.range(0, 0), None, _STEP_TITLE, SHOW_STEPS)] * is_log
    summaries = await _ask(server, file, "lenses", {})
    patience = (
        _BLINK_SECONDS if server.can("workspace.code_lens.refresh_support") else _WAIT_SECONDS
    )
    is_done = not summaries or await file.while_current(file.diagnostics.wait(patience))
    file.diagnostics.owes_lenses |= not is_done
    pending = "not checked" if is_done else "checking…"
    for each in summaries:
        place = each["range"], each["kernel"]
        checked = file.diagnostics.checked_at(each["position"])
        verdict = checked.verdict if checked else _NO_VERDICT
        said = VERDICTS[verdict["verdict"]][0] if checked else pending
        total = lens(*place, f"{each['title']} · {said}", SHOW_MAP)
        if remarks := [*(f"while {each}" for each in verdict["requires"]), *verdict["reasons"]]:
            total["command"]["tooltip"] = "\n".join(remarks[:_MOST_REASONS])
        lenses += [total, lens(*place, "Map", SHOW_MAP)]
        if not (file.is_step or is_log):
            timing = file.timings.get(each["range"]["start"]["line"])
            lenses.append(lens(*place, _STEP_TITLE, SHOW_STEPS))
            lenses.append(lens(*place, f"Run · {timing}" if timing else "Run", RUN_KERNEL))
    return lenses


async def diagnostics(server: Server, params: Json) -> Json:
    file = server.files.get(params["textDocument"]["uri"])
    return {"kind": "full", "items": await file.diagnostics.pull() if file else []}


async def targets(server: Server, params: Json) -> list[Json]:
    return [
        {"name": each.name, "products": each.products, "wave": each.wave, "limitBytes": each.limit}
        for each in TARGETS.values()
    ]


async def status(server: Server, params: Json) -> Any:
    file = server.file(params)
    found = await _ask(server, file, "status", params)
    if not found:
        return None
    checked = file.diagnostics.checked_at(found.pop("position"))
    return found | (checked.verdict if checked else _NO_VERDICT)


async def lds_map(server: Server, params: Json) -> Json | None:
    file = server.file(params)
    defaults: Json = {"format": "svg", "theme": server.settings.theme, "width": 100}
    asked = defaults | {key: value for key, value in params.items() if value is not None}
    if asked["format"] not in ("svg", "text") or asked["theme"] not in ("dark", "light", "editor"):
        raise LdsxError("a map's format is svg or text, and its theme dark, light or editor")
    with server.progress_of(params, "Drawing the LDS map"):
        is_verified = await file.while_current(
            file.diagnostics.wait(_BLINK_SECONDS, for_checks=False)
        )
        asked |= {"width": int(asked["width"]), "verified": file.diagnostics.rejections}
        if not (found := await _ask(server, file, "lds_map", asked)):
            return None
    del found["status"]["position"]
    verdict = found.pop("verdict")
    status = found["status"] | (verdict if is_verified else _NO_VERDICT)
    return {"version": file.version, **found, "status": status}
