"""A worker's side of `workers.py`: one JSON line and a payload in, the same out.

A worker starts in a few milliseconds because it imports little: keep it so.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import Any

PRINTS = "it prints: "
"""Starts the warning that carries a line which a pass printed."""

Answer = tuple[bytes | None, float]
"""The output (None after a failure, whose cause is on stderr) and the seconds in the passes."""


def serve(answer: Callable[[dict[str, Any], bytes], Answer]) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an interrupt is no error in the input
    os.dup2(2, 1)  # a pass that prints must not corrupt a reply
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        payload = sys.stdin.buffer.read(request["bytes"])
        # The signal's default action ends even native code.
        signal.setitimer(signal.ITIMER_REAL, request["deadline"])
        output, seconds = answer(request, payload)
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.flush()
        sys.stderr.flush()
        reply = {
            "status": int(output is None),
            "bytes": len(output or b""),
            "seconds": seconds,
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }
        replies.write(json.dumps(reply).encode() + b"\n" + (output or b""))
        replies.flush()
