"""Machine code touches the bytes that its source says, and that the ISA guides say."""

import pytest

from ldsx import Document, Options
from tests.machine import programs
from tests.machine.texts import addresses, faults, opened, verdict

BUILDS = ["gfx906 -O1", "gfx90a -O2", "gfx950 -O3", "gfx1030 -O2 -mwavefrontsize64", "gfx1100 -O2", "gfx1201 -O3", "gfx1250 -O2"]  # fmt: skip


@pytest.mark.parametrize("number", range(len(BUILDS)), ids=BUILDS)
def test_random_programs_store_where_their_source_does(number):
    seeds = range(100 + 4 * number, 104 + 4 * number)
    for program, analysis in programs.compiled(seeds, *BUILDS[number].split()):
        assert programs.traced(analysis) == program.expected(), analysis.kernel.name


@pytest.mark.parametrize("chip", ["gfx90a", "gfx942", "gfx1100"])
def test_addresses_survive_being_spilled(chip):
    vectors, scalars = (
        ", ".join(f'"{file}{n}"' for n in range(count)) for file, count in (("v", 256), ("s", 100))
    )
    spare = ", " + ", ".join(f'"a{n}"' for n in range(256)) if chip[3] == "9" else ""
    source = f"""KERNEL void k(u32 n) {{
      u32 at = X * 3 + n; lds[at] = 0;
      __asm__ volatile("" ::: {vectors}{spare}); lds[at + 1] = 0;
      __asm__ volatile("" ::: {scalars.replace('"s32", "s33", ', "")}); lds[at ^ n] = 0; }}"""
    text = programs.assembly(source, chip, "-O2")
    assert "Folded Reload" in text
    stored = programs.traced(
        Document(text, "k.s", Options(block=(64, 1, 1), values=(("n", 9),))).analysis()
    )
    assert stored == [[3 * x + 9, 3 * x + 10, 3 * x + 9 ^ 9] for x in range(64)]


# Each leaves in v1 what the function gives for a lane.
VALUES = [
    ("gfx942", "v_mov_b32_dpp v1, v0 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf", lambda n: n ^ 1),
    ("gfx942", "v_mov_b32 v1, 99\nv_add_u32_dpp v1, v0, v0 row_shr:1 row_mask:0x5 bank_mask:0xf", lambda n: 2 * n - 1 if n % 16 and not n & 16 else 99),
    ("gfx942", "v_mov_b32_dpp v1, v0 row_shl:2 row_mask:0xf bank_mask:0xf bound_ctrl:1", lambda n: n + 2 if n % 16 < 14 else 0),
    ("gfx942", "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4)", lambda n: n ^ 4),
    ("gfx942", 'ds_swizzle_b32 v1, v0 offset:swizzle(BITMASK_PERM,"01pip")', lambda n: (n & 39 | 8) ^ 2),
    ("gfx942", "v_lshlrev_b32 v2, 3, v0\nds_bpermute_b32 v1, v2, v0 offset:4", lambda n: (2 * n + 1) % 64),
    ("gfx942", "v_readlane_b32 s9, v0, 17\nv_writelane_b32 v0, s9, 3\nv_mov_b32 v1, v0", lambda n: 17 if n == 3 else n),
    ("gfx942", "s_mov_b32 exec_lo, 0\nv_readfirstlane_b32 s9, v0\ns_mov_b64 exec, -1\nv_mov_b32 v1, s9", lambda n: 32),
    ("gfx942", "v_cmp_lt_u32 4, v0\nv_mbcnt_lo_u32_b32 v1, vcc_lo, 0\nv_mbcnt_hi_u32_b32 v1, vcc_hi, v1", lambda n: max(0, n - 5)),
    ("gfx942", "v_mul_u32_u24 v2, 0x101, v0\nv_add_u32_sdwa v1, v2, v0 dst_sel:DWORD src0_sel:BYTE_1 src1_sel:DWORD", lambda n: 2 * n),
    ("gfx942", "v_accvgpr_write_b32 a16, v0\nv_accvgpr_read_b32 v1, a16", lambda n: n),
    ("gfx942", "s_mov_b32 s8, 0x55555555\ns_mov_b32 s9, -1\nv_cndmask_b32 v1, 0, v0, s[8:9]", lambda n: n * (n > 31 or not n % 2)),
    ("gfx950", "v_add_u32 v1, 100, v0\nv_permlane32_swap_b32 v0, v1", lambda n: n + 32 if n < 32 else n + 100),
    ("gfx950", "v_bitop3_b32 v1, v0, 12, 5 bitop3:0x6a", lambda n: n & 12 ^ 5),
    ("gfx1100", "v_permlanex16_b32 v1, v0, 0x76543210, 0xfedcba98", lambda n: n ^ 16),
    ("gfx1100", "v_mov_b32_dpp v1, v0 dpp8:[7,6,5,4,3,2,1,0]", lambda n: n ^ 7),
    ("gfx1100", "v_mov_b32 v1, 5\nv_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, 1, v0", lambda n: n + 1),
    ("gfx1100", "ds_load_b32 v2, v0\nv_add_nc_u16 v2.h, v0.l, 2\nv_lshrrev_b32 v1, 16, v2", lambda n: n + 2),
    ("gfx1250", "s_set_vgpr_msb 64\nv_mov_b32 v0, 7\ns_set_vgpr_msb 1\nv_add_nc_u32 v1, v0, v0\ns_set_vgpr_msb 0", lambda n: n + 7),
]  # fmt: skip


@pytest.mark.parametrize(("chip", "code", "expected"), VALUES)
def test_values_that_cross_lanes_or_parts_of_registers(chip, code, expected):
    lanes = 32 if chip.startswith("gfx1") else 64
    document = opened(f"{code}\nds_read_u8 v9, v1", chip=chip, threads=lanes)
    assert addresses(document)[-1] == {lane: expected(lane) for lane in range(lanes)}


def test_a_pair_of_addresses_counts_in_its_own_units():
    document = opened(
        "v_lshlrev_b32 v0, 3, v0\nds_read2st64_b64 v[2:5], v0 offset0:1 offset1:3", threads=64
    )
    assert [each[1] for each in addresses(document)] == [8 + 512, 8 + 1536]


def test_direct_loads_land_at_m0_and_addtid_stores_there():
    code = "s_mov_b32 m0, 256\nbuffer_load_dword v0, s[4:7], 0 offen offset:16 lds\nds_write_addtid_b32 v0 offset:1024"
    assert [each[5] for each in addresses(opened(code, threads=64))] == [292, 1300]


@pytest.mark.parametrize("far", ["0x7fffffff", "0xf00000", "0x80000000"])
def test_a_select_may_send_lanes_far_away_to_turn_them_off(far):
    code = f"""
      v_lshlrev_b32 v1, 2, v0
      v_cmp_gt_u32 vcc, 3, v0
      v_cndmask_b32 v1, {far}, v1, vcc
      ds_write_b32 v1, v0 offset:16"""
    assert addresses(opened(code)) == [{0: 16, 1: 20, 2: 24}]
    assert faults(opened(f"v_mov_b32 v1, {far}\nds_read_b32 v2, v1")) == []
    assert faults(opened(code.replace(far, "4096"))) == [("out-of-bounds", 7)]


DATA_DEPENDENT = """
  v_lshlrev_b32 v1, 2, v0
  global_load_dword v2, v1, s[0:1]
  s_waitcnt vmcnt(0)
  s_mov_b64 s[4:5], 0
.Lagain:
  v_lshrrev_b32 v2, 1, v2
  v_cmp_eq_u32 vcc, 0, v2
  s_or_b64 s[4:5], vcc, s[4:5]
  ds_write_b32 v1, v2 offset:512
  s_andn2_b64 exec, exec, s[4:5]
  s_cbranch_execnz .Lagain
  s_or_b64 exec, exec, s[4:5]
  ds_write_b32 v1, v0
  s_waitcnt lgkmcnt(0)
  {barrier}
  v_xor_b32 v1, 256, v1
  ds_read_b32 v2, v1
"""


def test_exec_is_whole_again_after_a_loop_that_data_ends():
    assert faults(opened(DATA_DEPENDENT.format(barrier="s_barrier"))) == []
    report = opened(DATA_DEPENDENT.format(barrier="")).check()
    assert [(each.code, each.severity) for each in report.errors] == [("race", "error")]


def test_a_wave_that_has_ended_is_not_awaited():
    leave = (
        "v_readfirstlane_b32 s4, v0\ns_cmp_ge_u32 s4, 64\ns_cbranch_scc0 .Lstay\ns_endpgm\n.Lstay:"
    )
    code = f"{leave}\nv_lshlrev_b32 v1, 2, v0\nds_write_b32 v1, v0\ns_waitcnt lgkmcnt(0)\ns_barrier"
    assert faults(opened(code)) == []


def test_an_instruction_with_no_lane_still_takes_its_turn():
    """So lgkmcnt(1) completes the first store, even in the wave that skips the second."""
    code = """
      v_lshlrev_b32 v1, 2, v0
      ds_write_b32 v1, v0
      v_cmpx_gt_u32 vcc, 64, v0
      ds_write_b32 v1, v0 offset:1024
      s_mov_b64 exec, -1
      s_waitcnt lgkmcnt({})
      s_barrier
      v_xor_b32 v1, 256, v1
      ds_read_b32 v2, v1"""
    assert faults(opened(code.format(1))) == []
    assert [code for code, _ in faults(opened(code.format(2)))] == ["unfenced-barrier"]


@pytest.mark.parametrize(
    "unknown",
    [
        "v_unheard_of v1, v1",
        "MY_MACRO v7",
        ".long 0xd0310000",
        "ds_unheard_of v1",
        "s_swappc_b64 s[30:31], s[8:9]",
        "v_add_u32 v1, UNSET, v1",
        "v_mov_b32 v[UNSET], 0",
        "s_waitcnt lgkmcnt(UNSET)",
        "s_set_gpr_idx_on s4, gpr_idx(DST)\nv_mov_b32 v0, 0\ns_set_gpr_idx_off",
        "scratch_load_dword v1, off, off offset:8\ns_waitcnt vmcnt(0)",
    ],
)
def test_what_is_not_understood_is_never_clean(unknown):
    code = "v_lshlrev_b32 v1, 2, v0\n{}\nds_write_b32 v1, v0"
    assert verdict(opened(code.format(""))) == "proved"
    assert verdict(opened(code.format(unknown))) == "incomplete"


def test_a_long_chain_of_instructions_needs_no_deep_stack():
    document = opened(
        "v_xor_b32 v0, 3, v0\nv_add_u32 v0, 4, v0\n" * 1000 + "ds_read_u8 v1, v0", threads=64
    )
    assert addresses(document) == [{lane: lane + 4000 for lane in range(64)}]


@pytest.mark.parametrize("conditions", [15, 16, 17])
def test_a_loop_that_writes_some_lanes_under_many_conditions_is_lifted(conditions):
    skipped = range(0, 3 * conditions, 3)
    tests = "".join(f"v_cmp_ne_u32 vcc, {n}, v0\ns_and_b64 s[4:5], s[4:5], vcc\n" for n in skipped)
    code = f"""v_mov_b32 v1, v0\ns_mov_b64 s[4:5], exec\n{tests}s_mov_b32 s6, 100
    again:
      s_and_saveexec_b64 s[8:9], s[4:5]\nv_mov_b32 v1, s6\ns_mov_b64 exec, s[8:9]
      s_add_u32 s6, s6, 1\ns_cmp_lt_u32 s6, 103\ns_cbranch_scc1 again
    v_cmp_lt_u32 vcc, 4, v0\ns_and_saveexec_b64 s[8:9], vcc\nds_read_u8 v2, v1"""
    expected = {lane: lane if lane in skipped else 102 for lane in range(5, 64)}
    assert addresses(opened(code, threads=64)) == [expected]
