"""The features that ask the analysis worker: hints, lenses, fixes, maps and status."""

from __future__ import annotations

from typing import Any

from ldsx import LdsxError
from ldsx.hardware.targets import TARGETS
from ldsx_lsp.files import OpenFile
from ldsx_lsp.navigation import expectations
from ldsx_lsp.server import Server
from ldsx_lsp.snapshot import Json
from ldsx_lsp.workers import OnProgress

SHOW_MAP, SHOW_STEPS, RUN_KERNEL = "ldsx.showMap", "ldsx.showSteps", "ldsx.runKernel"

_BLINK_SECONDS, _WAIT_SECONDS = 0.4, 2.0
"""How long an answer waits for its verdicts, if the client will ask again, and if it will not."""
_MOST_REASONS = 5
_NO_VERDICT: Json = {"verdict": None, "requires": (), "reasons": ()}
_STEP_TITLE = "Step through passes"
_AUTOMATIC = 2


async def _ask(
    server: Server, file: OpenFile, job: str, params: Json, on_progress: OnProgress | None = None
) -> Any:
    """Every job's answer for a text with no kernel is None or an empty list."""
    if file.snapshot.is_foreign:
        return [] if job in ("lenses", "inlay_hints", "fixes") else None
    return await file.while_current(
        server.analyst.call(job, file.snapshot.source, params, on_progress)
    )


async def _all_findings(server: Server, file: OpenFile) -> None:
    """Wait a little for them, unless the client asks again when it hears of more."""
    if not server.settings.client_commands:
        await file.while_current(file.diagnostics.wait(_WAIT_SECONDS))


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
    kernel, label = await _ask(server, file, "kernel_here", {"position": position}) or (None, "")
    offered = [(_STEP_TITLE, SHOW_STEPS)] * is_log
    if kernel:
        offered.insert(0, (f"Show the LDS map of {label}", SHOW_MAP))
    if kernel and _is_lowered(file):
        offered.append((f"{_STEP_TITLE} for {label}", SHOW_STEPS))
        offered += [(f"Run {label}", RUN_KERNEL)] * (server.settings.trusted and _is_run(file))
    commands = [_command(title, name, file, kernel, position) for title, name in offered]
    if not server.can("text_document.code_action.code_action_literal_support"):
        return commands
    return [{"title": each["title"], "kind": "source", "command": each} for each in commands]


def _is_lowered(file: OpenFile) -> bool:
    snapshot = file.snapshot
    return not (file.is_step or snapshot.session.is_log or snapshot.tree.language == "amdgcn")


def _is_run(file: OpenFile) -> bool:
    return _is_lowered(file) and not file.snapshot.is_source


def _command(title: str, name: str, file: OpenFile, kernel: str | None, position: Json) -> Json:
    argument = {"textDocument": {"uri": file.uri}, "kernel": kernel, "position": position}
    return {"title": title, "command": name, "arguments": [argument]}


async def _fixes(server: Server, file: OpenFile, params: Json) -> list[Json]:
    if file.is_step:
        return []
    context = params.get("context") or {}
    if not context.get("diagnostics") and context.get("triggerKind") != _AUTOMATIC:
        await _all_findings(server, file)
    checks = expectations(file.snapshot, context.get("diagnostics") or [])
    asked = {
        "lane": "fixes",
        "verified": file.diagnostics.rejections,
        "with_advice": server.can("text_document.code_action.disabled_support"),
    }
    if not (file.snapshot.named.session.input.kind and context.get("diagnostics")):
        return [*await _ask(server, file, "fixes", params | asked), *checks]
    # A producer confirms each fix by compiling it, which takes seconds.
    token = params.get("workDoneToken") or await server.new_token()
    with server.progress_of({"workDoneToken": token}, "Searching for a fix") as report:
        return [
            *await _ask(server, file, "fixes", params | asked, report),
            *checks,
        ]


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
        if not each["position"]:  # why a source has no kernel to show
            lenses.append(lens(*place, each["title"], SHOW_MAP))
            continue
        checked = file.diagnostics.checked_at(each["position"])
        verdict = checked.verdict if checked else _NO_VERDICT
        said = checked.said if checked else pending
        is_open = (
            checked
            and verdict["verdict"] != "faulty"
            and not file.diagnostics.is_final(each["position"])
        )
        said = "proving…" if is_open and not is_done else said
        total = lens(*place, f"{each['title']} · {said}", SHOW_MAP)
        if remarks := [*(f"while {each}" for each in verdict["requires"]), *verdict["reasons"]]:
            total["command"]["tooltip"] = "\n".join(remarks[:_MOST_REASONS])
        lenses += [total, lens(*place, "Map", SHOW_MAP)]
        lenses += [lens(*place, _STEP_TITLE, SHOW_STEPS)] * _is_lowered(file)
        if _is_run(file):
            timing = file.timings.get(each["range"]["start"]["line"])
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
    checked = file.diagnostics.checked_at(position := found.pop("position"))
    verdict = checked.verdict if checked else _NO_VERDICT
    return found | verdict | {"isFinal": file.diagnostics.is_final(position)}


async def lds_map(server: Server, params: Json) -> Json | None:
    file = server.file(params)
    defaults: Json = {"format": "svg", "theme": server.settings.theme, "width": 100}
    asked = defaults | {key: value for key, value in params.items() if value is not None}
    if asked["format"] not in ("svg", "text") or asked["theme"] not in ("dark", "light", "editor"):
        raise LdsxError("a map's format is svg or text, and its theme dark, light or editor")
    with server.progress_of(params, "Drawing the LDS map"):
        await _all_findings(server, file)
        is_verified = await file.while_current(
            file.diagnostics.wait(_BLINK_SECONDS, for_checks=False)
        )
        asked |= {"width": int(asked["width"]), "verified": file.diagnostics.rejections}
        if not (found := await _ask(server, file, "lds_map", asked)):
            return None
    found["status"]["isFinal"] = file.diagnostics.is_final(found["status"].pop("position"))
    verdict = found.pop("verdict")
    status = found["status"] | (verdict if is_verified else _NO_VERDICT)
    return {"version": file.version, **found, "status": status}
