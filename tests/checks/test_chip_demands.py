"""What only some chips and engines ask of an access, by the ISA guides and the PTX ISA."""

import pytest

from ldsx import Document
from tests.kernels import findings, kernel
from tests.sources import CLEAN, INCOMPLETE, faulty, judged, opencl


def assembly(body, chip, threads=64):
    return f"""; ldsx: block={threads}
.amdgcn_target "amdgcn-amd-amdhsa--{chip}"
k:
v_lshlrev_b32 v1, 2, v0
{body}
s_endpgm
.amdhsa_kernel k
.amdhsa_group_segment_fixed_size 512
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.end_amdhsa_kernel
"""


@pytest.mark.parametrize(
    ("chip", "setting", "expected"),
    [
        ("gfx803", "s_mov_b32 m0, -1", CLEAN),
        ("gfx803", "s_movk_i32 m0, 512", CLEAN),
        ("gfx803", "s_movk_i32 m0, 508", faulty("out-of-bounds")),
        ("gfx700", "", faulty("out-of-bounds")),
        ("gfx803", "s_getreg_b32 m0, hwreg(HW_REG_MODE)", INCOMPLETE),
        ("gfx900", "", CLEAN),
    ],
)
def test_m0_limits_lds_before_gfx9(chip, setting, expected):
    body = f"{setting}\nds_write2_b32 v1, v0, v0 offset1:64"
    assert judged(assembly(body, chip)) == expected


@pytest.mark.parametrize("label", ["done", "high", "clamp", "lds"])
def test_a_label_may_be_spelled_like_a_flag(label):
    body = f"s_branch {label}\nds_write_b32 v1, v0 offset:512\n{label}:\nds_write_b32 v1, v0"
    assert judged(assembly(body, "gfx942")) == CLEAN


@pytest.mark.parametrize("barrier", [-1, -3])
def test_a_wave_must_wait_between_two_signals(barrier):
    signal, wait = f"s_barrier_signal {barrier}\n", f"s_barrier_wait {barrier}\n"
    assert judged(assembly(2 * signal + wait, "gfx1250")) == faulty("divergent-barrier")
    assert judged(assembly(2 * (signal + wait), "gfx1250"))[1] == []


def on_nvidia(body, chip="sm_90", around="", align=16):
    """One warp. `%row` is 16 bytes for each lane, and `%off` lies 8 bytes further."""
    return f"""; ldsx: target={chip}
target triple = "nvptx64-nvidia-cuda"
@s = internal addrspace(3) global [2048 x i8] poison, align {align}
{around}
define ptx_kernel void @k(ptr addrspace(1) %in) "nvvm.maxntid"="32" {{
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = getelementptr <4 x i32>, ptr addrspace(3) @s, i32 %t
  %off = getelementptr i8, ptr addrspace(3) %row, i32 8
{body}
  ret void
}}
"""


def ptx(code, place="%row"):
    operands = f"ptr addrspace(3) {place}, ptr addrspace(1) %in"
    return f'call void asm sideeffect "{code}", "r,l"({operands})\n'


def codes(text):
    return sorted(f.code for f in findings(text) if f.is_fault)


def test_a_launch_bound_limits_the_assumed_block():
    assert Document(on_nvidia(ptx("st.shared.b32 [$0], 0;"))).kernels[0].block == (32, 1, 1)


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("st.shared.v4.b32 [$0], {0, 0, 0, 0};", True),
        ("st.shared.v2.b32 [$0], {0, 0};", False),
        ("cp.async.ca.shared.global [$0], [$1], 16;", True),
        ("cp.async.ca.shared.global [$0], [$1], 8;", False),
        ("stmatrix.sync.aligned.m8n8.x1.shared.b16 [$0], {0};", True),
    ],
)
def test_each_ptx_instruction_needs_its_width_as_alignment(code, fault):
    assert codes(on_nvidia(ptx(code, "%off"))) == ["misaligned"] * fault
    assert codes(on_nvidia(ptx(code))) == []


@pytest.mark.parametrize(("chip", "fault"), [("sm_75", True), ("sm_80", False)])
def test_turing_wants_an_address_from_lanes_that_give_no_row(chip, fault):
    choice = """%is_idle = icmp uge i32 %t, 8
%given = select i1 %is_idle, ptr addrspace(3) %off, ptr addrspace(3) %row
"""
    load = ptx("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [$0];", "%given")
    assert codes(on_nvidia(choice + load, chip)) == ["misaligned"] * fault


@pytest.mark.parametrize(("size", "align", "fault"), [(4, 4, True), (32, 4, False), (4, 16, False)])
def test_ptxas_keeps_only_the_declared_alignment(size, align, fault):
    other = f"@other = internal addrspace(3) global [{size} x i8] poison, align 4"
    body = ptx("st.shared.v4.b32 [$0], {0, 0, 0, 0};") + ptx("st.shared.b32 [$0], 0;", "@other")
    assert codes(on_nvidia(body, around=other, align=align)) == ["misaligned"] * fault


STORE, FENCE = ptx("st.shared.b32 [$0], 0;"), ptx("fence.proxy.async; bar.sync 0;")


@pytest.mark.parametrize("awaited", [True, False])
def test_a_bulk_store_must_end_before_the_kernel(awaited):
    fill = ptx("st.shared.v4.b32 [$0], {0, 0, 0, 0};")
    copy = ptx("cp.async.bulk.global.shared::cta.bulk_group [$1], [$0], 16;")
    wait = ptx("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;")
    assert codes(on_nvidia(fill + FENCE + copy + wait * awaited)) == ["missing-wait"] * (
        not awaited
    )


@pytest.mark.parametrize("left", [0, 1])
def test_wgmma_reads_until_its_group_is_waited_for(left):
    body = f"""%start = ptrtoint ptr addrspace(3) @s to i64
call void asm sideeffect "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{d}}, $0, $0, 0;", "l"(i64 %start)
call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 {left})
"""
    assert codes(on_nvidia(STORE + FENCE + body + FENCE + STORE)) == ["missing-wait"] * left


@pytest.mark.parametrize(
    ("count", "wait", "expected"),
    [
        (128, "wait_group_events(1, &done)", []),
        (128, "barrier(CLK_LOCAL_MEM_FENCE)", ["missing-wait"]),
        (127, "wait_group_events(1, &done)", ["uninitialized-read"]),
        (129, "wait_group_events(1, &done)", ["out-of-bounds"]),
    ],
)
def test_an_opencl_copy_ends_at_its_event(count, wait, expected):
    source = f"""__attribute__((reqd_work_group_size(128, 1, 1)))
kernel void k(global float3 *data) {{
  local float3 tile[128];
  event_t done = async_work_group_copy(tile, data, {count}, 0);
  {wait};
  data[get_local_id(0)] = tile[127 - get_local_id(0)];
}}"""
    assert codes(opencl(source, "-O2", "-nogpulib")) == expected


@pytest.mark.parametrize(("row", "column", "fault"), [(1, 0, False), (0, 64, True)])
def test_a_direct_loads_index_stays_in_its_dimension(row, column, fault):
    tile = "memref<4x64xf32, #lds>"
    load = f"amdgpu.gather_to_lds %in[%t], %s[%c{row}, %c{column}] : f32, !global, {tile}"
    assert ("out-of-bounds" in codes(kernel(load, f"%s: {tile}", threads=64))) == fault
