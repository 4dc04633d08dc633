"""Which function answers which message, and how a failure reaches the client."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from ldsx import LdsxError
from ldsx_lsp import compiling, hovers, lds_features, navigation
from ldsx_lsp.commands import COMMANDS, Commands
from ldsx_lsp.server import Server
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.wire import REQUEST_FAILED

Handler = Callable[[Server, Json], Awaitable[Any]]

_THREADED_ABOVE = 50_000
"""Characters. A query over all of a longer text goes to a thread, so keys are still read."""

_OPTIONS: dict[str, Any] = {
    types.TEXT_DOCUMENT_COMPLETION: types.CompletionOptions(trigger_characters=list("%^@#!.")),
    types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions(
        [types.CodeActionKind.QuickFix, types.CodeActionKind.Source]
    ),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: types.SemanticTokensLegend(
        list(navigation.TOKEN_TYPES.values()), []
    ),
    types.TEXT_DOCUMENT_DIAGNOSTIC: types.DiagnosticOptions(False, False, identifier="ldsx"),
}


def _general(query: Callable[[Snapshot, Json], Any], *, is_local: bool = False) -> Handler:
    async def handle(server: Server, params: Json) -> Any:
        snapshot = server.file(params).snapshot
        if not server.settings.general_features or snapshot.is_source or snapshot.is_foreign:
            return None
        if is_local or len(snapshot.text) <= _THREADED_ABOVE:
            return query(snapshot, params)
        return await asyncio.wrap_future(server.slow_queries.submit(query, snapshot, params))

    return handle


async def _symbols(server: Server, params: Json) -> Any:
    nested = server.can("text_document.document_symbol.hierarchical_document_symbol_support")
    return await _general(navigation.symbol_tree if nested else navigation.symbol_list)(
        server, params
    )


async def _completion(server: Server, params: Json) -> Any:
    found = await _general(navigation.completion, is_local=True)(server, params)
    for item in found["items"] if found else ():
        if "documentation" in item:
            formats = "text_document.completion.completion_item.documentation_format"
            item["documentation"] = server.markup(item["documentation"], formats)
    return found


def _requests(steps: compiling.StepSessions) -> dict[str, Handler]:
    return {
        types.TEXT_DOCUMENT_DEFINITION: _general(navigation.definition, is_local=True),
        types.TEXT_DOCUMENT_COMPLETION: _completion,
        types.TEXT_DOCUMENT_PREPARE_RENAME: _general(navigation.prepare_rename, is_local=True),
        types.TEXT_DOCUMENT_REFERENCES: _general(navigation.references),
        types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT: _general(navigation.highlights),
        types.TEXT_DOCUMENT_RENAME: _general(navigation.renaming),
        types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: _symbols,
        types.TEXT_DOCUMENT_FOLDING_RANGE: _general(navigation.folding),
        types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: _general(navigation.semantic_tokens),
        types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE: _general(navigation.semantic_tokens),
        types.TEXT_DOCUMENT_HOVER: partial(hovers.hover, steps),
        types.TEXT_DOCUMENT_DIAGNOSTIC: lds_features.diagnostics,
        types.TEXT_DOCUMENT_INLAY_HINT: lds_features.inlay_hints,
        types.TEXT_DOCUMENT_CODE_LENS: lds_features.code_lenses,
        types.TEXT_DOCUMENT_CODE_ACTION: lds_features.code_actions,
        types.WORKSPACE_EXECUTE_COMMAND: Commands(steps).execute,
        types.INITIALIZED: Server.ready,
        types.WORKSPACE_DID_CHANGE_CONFIGURATION: Server.change_settings,
        "ldsx/targets": lds_features.targets,
        "ldsx/status": lds_features.status,
        "ldsx/map": lds_features.lds_map,
        "ldsx/steps": steps.steps,
        "ldsx/restartSteps": steps.restart,
        "ldsx/step": steps.step,
        "ldsx/stepText": steps.step_text,
        "ldsx/follow": steps.follow,
        "ldsx/blame": steps.blame,
        "ldsx/runUntil": steps.run_until,
        "ldsx/conditions": compiling.conditions,
        "ldsx/arguments": compiling.arguments,
        "ldsx/run": compiling.run,
    }


_IN_ORDER: dict[str, Callable[[Server, Json], None]] = {
    types.TEXT_DOCUMENT_DID_OPEN: Server.did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: Server.did_change,
    types.TEXT_DOCUMENT_DID_SAVE: Server.did_save,
    types.TEXT_DOCUMENT_DID_CLOSE: Server.did_close,
    types.WINDOW_WORK_DONE_PROGRESS_CANCEL: Server.cancel_progress,
}


@contextlib.contextmanager
def _guarded(method: str) -> Iterator[None]:
    try:
        yield
    except LdsxError as error:
        raise JsonRpcException(str(error), REQUEST_FAILED) from None
    except JsonRpcException:
        raise
    except Exception as error:
        logging.exception("%s failed", method)
        message = f"ldsx could not answer {method}: {error!r}"
        raise JsonRpcException(message, types.ErrorCodes.InternalError.value) from None


def build_server(version: str) -> Server:
    server = Server(version)

    def add_request(method: str, handler: Handler) -> None:
        @server.feature(method, _OPTIONS.get(method))
        async def handle(params: Json) -> Any:
            with _guarded(method):
                return await handler(server, params)

    def add_notification(method: str, handler: Callable[[Server, Json], None]) -> None:
        @server.feature(method)
        def handle(params: Json) -> None:
            with _guarded(method):
                handler(server, params)

    for method, request in _requests(compiling.StepSessions()).items():
        add_request(method, request)
    for method, notification in _IN_ORDER.items():
        add_notification(method, notification)

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.begin(params)
        if not server.settings.client_commands:
            server.protocol.fm.commands.update(dict.fromkeys(COMMANDS, Commands.execute))

    @server.feature(types.SHUTDOWN)
    def shutdown(_: None) -> None:
        server.close_files()

    return server
