"""The `ldsx-lsp` command."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from importlib.metadata import version

_SWITCH_SECONDS = 0.0005


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="ldsx-lsp", description="ldsx's language server for MLIR and LLVM IR, on stdio."
    )
    parser.add_argument("--version", action="version", version=f"ldsx-lsp {version('ldsx')}")
    parser.add_argument("--stdio", action="store_true", help="the default; some clients pass it")
    parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(levelname)s %(message)s")
    # pygls logs a traceback for every error response, routine ones too.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    # Each message crosses threads several times, and must not wait long for a busy one.
    sys.setswitchinterval(_SWITCH_SECONDS)

    from ldsx.base.settings import spell_settings_with
    from ldsx_lsp.routes import build_server
    from ldsx_lsp.settings import in_editor

    spell_settings_with(in_editor)
    sys.exit(build_server(version("ldsx")).serve())
