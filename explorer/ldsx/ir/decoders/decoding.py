"""What the decoders share: running a row on a form, and telling which flags went unread."""

from __future__ import annotations

import re
from functools import lru_cache

from ldsx.base.faults import SLIPS
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.instr import Decoded
from ldsx.ir.rows import Row

# Each only lets the optimiser assume more, guides it, or records where the op came from.
_HARMLESS = frozenset(
    """
    nsw nuw nusw nneg exact disjoint samesign inbounds inrange overflow overflowFlags isExact
    isDisjoint nonNeg noWrapFlags fastmath fastmathFlags fast nnan ninf nsz arcp contract afn
    reassoc nontemporal invariant invariant_group invariantGroup invariant.load invariant.group tbaa
    tbaa.struct access_groups llvm.access.group alias_scopes noalias_scopes alias.scope noalias
    noalias.addrspace range nonnull noundef align dereferenceable dereferenceable_or_null nofpclass
    fpmath dbg DIAssignID annotation srcloc pcsections nosanitize heapallocsite callees prof
    unpredictable irr_loop weights branch_weights llvm.loop loop_annotation loopAnnotation
    arg_attrs res_attrs op_bundle_sizes op_bundle_tags operandSegmentSizes operand_segment_sizes
    amdgpu.noclobber amdgpu.uniform amdgpu.last.use amdgpu.no.fine.grained.memory
    amdgpu.no.remote.memory amdgpu.ignore.denormal.mode rocdl.last_use rocdl.no_remote_memory
    rocdl.no_fine_grained_memory rocdl.ignore_denormal_mode structurizecfg.uniform
    is_zero_poison is_int_min_poison
    """.split()
)
# Notes that producers leave for their own earlier passes.
_PRODUCERS_NOTE = re.compile(
    r"(?:tt|ttg|triton_gpu|amdg|iree\w*|hal|stream|util|fir|cuf)\..+|allocation\.(?:offset|size)"
    r"|lowering_config|__\w+__"
)


def decode_form(row: Row, form: Form) -> Decoded:
    try:
        payload = row.decode(form) if row.decode else None
    except UnreadableError as error:
        return Decoded(None, (), str(error))
    except SLIPS as error:
        return Decoded(None, (), f"ldsx failed with {error!r}")
    if row.flags is None:
        return Decoded(payload)
    unread = form.flags() - _known(row.flags)
    return Decoded(payload, tuple(sorted(f for f in unread if not _PRODUCERS_NOTE.fullmatch(f))))


@lru_cache(maxsize=256)
def _known(flags: str) -> frozenset[str]:
    return _HARMLESS.union(flags.split())
