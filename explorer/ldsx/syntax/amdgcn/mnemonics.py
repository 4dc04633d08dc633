"""What an instruction's name says about its operands, and where it goes next."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from ldsx.syntax.amdgcn.operands import EXEC, M0, SCC, VCC

Flow = Literal["next", "branch", "jump", "call", "indirect", "end"]


class Mnemonic(NamedTuple):
    name: str
    """Without `_e32`, `_dpp` or the like, and in gfx9's spelling where later chips renamed it."""
    destinations: int
    """How many of the first operands it writes."""
    keeps_destination: bool
    """It reads them too, or leaves a part as it was."""
    reads: int
    writes: int
    """The registers that no operand names. EXEC is left out where it only masks lanes."""
    flow: Flow
    is_indexed: bool
    """M0 chooses its registers, or it turns that on or off for the instructions after it."""
    is_known: bool
    """It has the prefix of some kind of instruction. Anything else may be a macro."""


_RENAMED = [
    (re.compile(pattern), name)
    for pattern, name in (
        (r"(?:_e32|_e64)?(?:_dpp8?|_sdwa)?$", ""),
        (r"^v_dual_", "v_"),
        (r"^ds_load", "ds_read"),
        (r"^ds_storexchg", "ds_wrxchg"),
        (r"^ds_store", "ds_write"),
        (r"_2addr_stride64", "2st64"),
        (r"_2addr", "2"),
        (r"_not0_", "n1_"),
        (r"_not1_", "n2_"),
        (r"^v_add_co_ci_", "v_addc_co_"),
        (r"^v_sub_co_ci_", "v_subb_co_"),
        (r"^v_subrev_co_ci_", "v_subbrev_co_"),
        (r"^s_add_co_ci_", "s_addc_"),
        (r"^s_sub_co_ci_", "s_subb_"),
        (r"^(s_\w+|v_mad)_co_", r"\1_"),
        (r"^(v_\w+)_nc_(?![ui]64_)", r"\1_"),
        (r"_num_", "_"),
        (r"^s_(get|set|swap)_pc_i64", r"s_\1pc_b64"),
    )
]  # fmt: skip
_KNOWN = re.compile(
    r"(?:s|v|ds|t?buffer|global|flat|scratch|image|tensor|cluster|lds)_|exp(?:ort)?$"
)
_NO_DESTINATION = re.compile(
    r"s_(?:cmp|bitcmp|c?branch|wait|nop|barrier(?!_init_none)|set|endpgm|sleep|clause|delay|trap"
    r"|sendmsg(?!_rtn)|code_end|\w*store|\w*cache|gl1|\w*prefetch|atc|ttrace|wakeup|\w+perflevel"
    r"|rfe|version|round_mode|denorm_mode|add_pc|monitor|singleuse|alloc|incperf)"
    r"|v_(?:nop|pipeflush|clrexcp|illegal)|exp|tensor_"
    r"|ds_(?!read|\w*rtn|b?permute|swizzle|append|consume|ordered|param|direct|bvh)"
    r"|(?:t?buffer|global|flat|scratch|image|cluster)_(?:store|wb|inv|gl|prefetch|\w*lds)"
)
_TWO_DESTINATIONS = re.compile(
    r"v_(?:(?:add|sub|subrev)_co_|addc_|subb_|subbrev_|div_scale|mad_[ui]64_[ui]32|swap|\w+_swap)"
)
_KEEPS = re.compile(
    r"s_(?:addk|mulk|cmov|bitset|fmac)|v_(?:(?:pk_)?f?mac_|dot\dc|dot2acc|writelane|smfmac|swmmac"
    r"|swap|permlane(?!64)|\w+_mix(?:lo|hi)|cvt_(?:pk|sr|scalef32_\w+)_[fb][pf][48]_|movreld)"
)
_LEAVES_SCC = re.compile(
    r"s_(?:c?mov|mul|cselect|brev|bfm|ff[01]|flbit|c[tl][zs]|sext|bitset|pack|get|\w*load|\w*atomic"
    r"|bitreplicate|\w+_nc_u64|mem|swappc|call|sendmsg|cvt|\w+_f(?:16|32)$)"
)
_IMPLICIT = [
    (re.compile(pattern), reads, writes)
    for pattern, reads, writes in (
        (r"s_(?:cmp|bitcmp|barrier_signal_isfirst|barrier_leave|alloc)", 0, 1 << SCC),
        (r"s_(?:cselect|cmov|addc|subb|cbranch_scc)", 1 << SCC, 0),
        (r"s_\w+(?:save|wr)exec_b32", 1 << EXEC, 1 << EXEC),
        (r"s_\w+(?:save|wr)exec_b64", 3 << EXEC, 3 << EXEC),
        (r"v_cmpx", 0, 3 << EXEC),
        (r"s_cbranch_exec", 3 << EXEC, 0),
        (r"s_cbranch_vcc|v_div_fmas", 1 << VCC, 0),
        (r"\w+_movrel|ds_(?:\w+addtid|append|consume|gws)|\w+_load_lds", 1 << M0, 0),
        (r"s_set_gpr_idx_(?:on|idx|mode)", 0, 1 << M0),
    )
]  # fmt: skip
_FLOWS: list[tuple[re.Pattern[str], Flow]] = [
    (re.compile(r"s_cbranch"), "branch"),
    (re.compile(r"s_branch"), "jump"),
    (re.compile(r"s_swappc|s_call"), "call"),
    (re.compile(r"s_setpc|s_add_pc|s_rfe"), "indirect"),
    (re.compile(r"s_endpgm|s_code_end"), "end"),
]


@lru_cache(maxsize=4096)
def mnemonic_of(written: str) -> Mnemonic:
    name = written.lower()
    for pattern, other in _RENAMED:
        name = pattern.sub(other, name, 1)
    is_known = bool(_KNOWN.match(name))
    has_none = _NO_DESTINATION.match(name) or not is_known
    destinations = 0 if has_none else 2 if _TWO_DESTINATIONS.match(name) else 1
    reads = writes = 0
    for pattern, more_reads, more_writes in _IMPLICIT:
        if pattern.match(name):
            reads, writes = reads | more_reads, writes | more_writes
    if destinations and name.startswith("s_") and not _LEAVES_SCC.match(name):
        writes |= 1 << SCC
    return Mnemonic(
        name,
        destinations,
        bool(_KEEPS.match(name)),
        reads,
        writes,
        next((flow for pattern, flow in _FLOWS if pattern.match(name)), "next"),
        "movrel" in name or name.startswith(("s_set_gpr_idx", "v_swaprel")),
        is_known,
    )
