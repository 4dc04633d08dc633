"""Bank cycles of machine code, and when they count as verified."""

import pytest

from ldsx import Document
from tests.machine.texts import opened
from tests.sources import llvm_kernel, piped


def cycles(instruction, stride, chip="gfx942"):
    code = f"v_mul_u32_u24 v1, {stride}, v0\n{instruction}"
    (access,) = opened(code, chip=chip, static=65536, threads=64).map().accesses
    return access.cycles - access.ideal_cycles, access.cycles_verified


# The conflict cycles that AMD's SHARK team measured on an MI300X.
@pytest.mark.parametrize(
    ("instruction", "stride", "conflicts"),
    [
        ("ds_read_b32 v2, v1", 32, 14),
        ("ds_read_b64 v[2:3], v1", 32, 12),
        ("ds_read_b128 v[4:7], v1", 64, 24),
        ("ds_read2_b64 v[4:7], v1 offset1:1", 32, 2 * 12),
        ("ds_read2st64_b64 v[4:7], v1 offset1:1", 8, 0),
    ],
)
def test_measured_instructions(instruction, stride, conflicts):
    assert cycles(instruction, stride) == (conflicts, True)


@pytest.mark.parametrize(
    ("instruction", "stride", "chip"),
    [
        ("ds_read2_b32 v[2:3], v1 offset1:1", 8, "gfx942"),
        ("ds_read2_b64 v[4:7], v1 offset1:1", 16, "gfx950"),
        ("ds_read_b64_tr_b16 v[2:3], v1", 8, "gfx950"),
        ("ds_read_b128 v[4:7], v1 offset:4", 16, "gfx942"),
    ],
)
def test_what_nobody_has_measured_is_not_verified(instruction, stride, chip):
    assert not cycles(instruction, stride, chip)[1]


LOADS = """
  %p = getelementptr i32, ptr addrspace(3) @words, i32 %t
  %q = getelementptr i32, ptr addrspace(3) %p, i32 256
  store i32 %t, ptr addrspace(3) %p
  %a = load volatile i32, ptr addrspace(1) %out
  call void @llvm.amdgcn.s.barrier()
  %x = load i32, ptr addrspace(3) %r
  %y = load i32, ptr addrspace(3) %q
  %sum = add i32 %x, %y
  store i32 %sum, ptr addrspace(1) %out"""


@pytest.mark.parametrize(
    ("index", "is_merged"), [("add i32 %t, 64", True), ("xor i32 %t, 5", False)]
)
def test_ir_is_verified_only_where_llc_leaves_the_access_alone(index, is_merged):
    body = f"  %i = {index}\n  %r = getelementptr i32, ptr addrspace(3) @words, i32 %i{LOADS}"
    text = llvm_kernel(body, "@words = internal addrspace(3) global [512 x i32] undef")
    assert ("ds_read2" in piped("llc", text, "-mcpu=gfx942")) == is_merged
    loads = [each for each in Document(text).map().accesses if each.kind == "load"]
    assert [each.cycles_verified for each in loads] == [not is_merged] * 2
