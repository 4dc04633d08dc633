"""When a worker looks for cyclic garbage. By default, that is most of checking a huge kernel."""

from __future__ import annotations

import gc

from ldsx_lsp.snapshot import Snapshot

_HUGE_FUNCTION = 1_000_000
"""Characters."""
_OFTEN, _SELDOM = (10_000, 5, 4), (1_500_000, 1, 1)
_WORTH_COLLECTING = 50_000


def suit_collector_to(snapshot: Snapshot) -> None:
    """For a new version. A huge kernel's last analysis is freed once, before the next is made."""
    is_huge = snapshot.tree.longest_function > _HUGE_FUNCTION
    gc.set_threshold(*(_SELDOM if is_huge else _OFTEN))
    if is_huge and snapshot.generation and gc.get_count()[0] > _WORTH_COLLECTING:
        gc.collect()
