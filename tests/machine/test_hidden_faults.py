"""Faults that hang on one detail of the ISA, each beside a correct twin.

In a body, `<<<a@@b>>>` is `a` in the faulty kernel and `b` in its twin. v1 is four times the
thread's id, s[4:5] the result's address, and s6 an argument.
"""

import re

import pytest

from ldsx import Document, Options
from tests.machine.texts import addresses, faults, opened, verdict
from tests.sources import hip, piped

ARGUMENTS = """      - {.name: out, .offset: 0, .size: 8, .value_kind: global_buffer}
      - {.name: n, .offset: 8, .size: 4, .value_kind: by_value}"""
START = (
    "s_load_dwordx2 s[4:5], s[0:1], 0; s_load_dword s6, s[0:1], 8; WAIT; v_lshlrev_b32 v1, 2, v0"
)
MACROS = {
    "BLANK": "<<<@@FILL>>>; ds_read_b32 v5, v1; WAIT",  # v5 gets unwritten data
    "FILL": "ds_write_b32 v1, v0; SYNC",
    "SHIFTED": "v_add_u32 v3, v4, v1; READ",  # out of bounds unless v4 is 0
    "BASE": "v_readfirstlane_b32 s7, v1; s_mov_b32 m0, s7; v_lshrrev_b32 v10, 6, v0",
    "FETCH": "global_load_lds_dword v1, s[4:5]",
    "READ": "ds_read_b32 v2, v3; OUT",
    "MIRROR": "v_sub_u32 v3, 0x3fc, v1; ds_read_b32 v2, v3; OUT",
    "SHARE": "v_mov_b32 v3, 0; ds_write_b32 v3, v6; SYNC; ds_read_b32 v2, v3; OUT",
    "OUT": "WAIT; USE",
    "USE": "global_store_dword v1, v2, s[4:5]",
    "SYNC": "WAIT; s_barrier",
    "WAIT": "s_waitcnt vmcnt(0) lgkmcnt(0)",
}
HALF_WRITTEN = """v_and_b32 v4, 31, v0; v_cmp_gt_u32 vcc, <<<16@@32>>>, v4
    s_and_saveexec_b64 s[8:9], vcc; ds_write_b32 v1, v0; s_mov_b64 exec, s[8:9]; SYNC
    ds_read_b32 v5, v1; WAIT; {}; v_cmp_gt_u32 vcc, 16, v4; s_and_b64 exec, exec, vcc; OUT"""
REMAINDER = """FILL; s_and_b32 s8, s6, 255; s_add_u32 s8, s8, 1; v_cvt_f32_u32 v4, s8
    v_rcp_iflag_f32 v4, v4; s_sub_i32 s9, 0, s8; v_mul_f32 v4, 0x4f7ffffe, v4; v_cvt_u32_f32 v4, v4
    v_mul_lo_u32 v5, s9, v4; v_mul_hi_u32 v5, v4, v5; v_add_u32 v4, v4, v5; v_add_u32 v7, 256, v0
    v_mul_hi_u32 v4, v7, v4; v_mul_lo_u32 v5, v4, s8; v_sub_u32 v5, v7, v5
    <<<@@{0}; {0}>>>; v_lshlrev_b32 v3, 2, v5; READ"""


def unless_wave_is(offset, body):
    """Unless its number is the argument less an offset."""
    return f"""s_add_u32 s9, s6, -{offset}; v_cmp_ne_u32 vcc, s9, v10
        s_and_saveexec_b64 s[10:11], vcc; s_cbranch_execz .L{offset}; {body}; .L{offset}:
        s_or_b64 exec, exec, s[10:11]"""


CASES = {
    # Unwritten data leaves through what ldsx does not compute.
    "indexed move": (
        "BLANK; s_mov_b32 m0, 1; v_mov_b32 v4, 0; v_movrels_b32 v2, v4; OUT", "gfx1030",
    ),
    "indexing mode": """BLANK; s_and_b32 s8, s6, 1; v_mov_b32 v4, 0
        s_set_gpr_idx_on s8, gpr_idx(SRC0); v_mov_b32 v2, v4; s_set_gpr_idx_off; OUT""",
    "byte permutation": "BLANK; v_perm_b32 v2, v5, v5, v0; OUT",
    "condition code": """BLANK; v_readfirstlane_b32 s8, v5; s_lshl2_add_u32 s9, s8, s8
        s_cselect_b32 s9, 1, 0; v_mov_b32 v2, s9; OUT""",
    "buffer index": """BLANK; s_mov_b32 s6, 999; s_mov_b32 s7, 0x20000
        buffer_store_dword v0, v5, s[4:7], 0 idxen""",
    "swapped halves": ("BLANK; v_mov_b32 v2, 0; v_swap_b16 v2.l, v5.l; OUT", "gfx1100"),
    "second operand of an atomic": """BLANK; ds_write_b32 v1, v0
        ds_cmpst_b32 v1, v0, v5; ds_read_b32 v2, v1; OUT""",
    "forward permute": HALF_WRITTEN.format("v_xor_b32 v3, 64, v1; ds_permute_b32 v2, v3, v5"),
    "rotation": HALF_WRITTEN.format("ds_swizzle_b32 v2, v5 offset:swizzle(ROTATE,0,16)"),
    # A register is used that nothing has set.
    "unset lanes": """FILL; <<<@@v_mov_b32 v3, v1>>>; v_cmp_gt_u32 vcc, 32, v0
        s_and_saveexec_b64 s[8:9], vcc; v_mov_b32 v3, v1; s_or_b64 exec, exec, s[8:9]; READ""",
    "unset on one path": """FILL; <<<@@s_mov_b32 s8, 0>>>; s_cmp_eq_u32 s6, 7; s_cbranch_scc1 L
        s_mov_b32 s8, 0; L:; v_mov_b32 v4, s8; SHIFTED""",
    "unset half": ("FILL; <<<@@v_mov_b32 v3, 0>>>; v_lshlrev_b16 v3, 2, v0; READ", "gfx1030"),
    "unset mask": "FILL; <<<@@s_mov_b64 vcc, 0>>>; v_cndmask_b32 v4, 0, 4, vcc; SHIFTED",
    "unset data": "<<<@@v_mov_b32 v6, 0>>>; SHARE",
    # The last wave has 32 lanes.
    "lanes counted": (
        """FILL; s_bcnt1_i32_b64 s8, exec; s_sub_u32 s8, <<<64@@s8>>>, s8; v_lshlrev_b32 v4, 2, s8
        SHIFTED""", "gfx942", 96,
    ),
    "a vote without some lanes": (
        """v_and_b32 v4, 63, v0; s_add_u32 s8, s6, -100; v_cmp_eq_u32 vcc, s8, v4
        <<<s_cbranch_vccz L@@>>>; s_barrier; L:; FILL; v_sub_u32 v3, 0x17c, v1; READ""",
        "gfx942", 96,
    ),
    "spare lanes": ("<<<s_mov_b64 exec, -1@@>>>; FILL", "gfx942", 96),
    # What an instruction computes.
    "first lane of none": """FILL; v_mov_b32 v4, <<<4@@0>>>; v_cmp_gt_u32 vcc, 64, v0
        s_and_saveexec_b64 s[8:9], vcc; v_mov_b32 v4, 0; v_readfirstlane_b32 s10, v4
        s_or_b64 exec, exec, s[8:9]; v_mov_b32 v4, s10; SHIFTED""",
    "literal of 32 bits": """<<<s_mov_b64 exec, -256@@s_mov_b32 exec_lo, -256>>>
        ds_write_b32 v1, v0; s_mov_b64 exec, 0xff; ds_write_b32 v1, v0; s_mov_b64 exec, -1
        SYNC; MIRROR""",
    "saturation": """FILL; v_cvt_u32_f32 v4, <<<0x7f000000@@0>>>; v_and_b32 v4, 4, v4; SHIFTED""",
    "cmpx writes vcc": """FILL; s_mov_b64 vcc, 0; <<<v_cmpx_le_u32 0, v0@@>>>
        v_cndmask_b32 v4, 0, 4, vcc; SHIFTED""",
    "implied carry": """FILL; s_mov_b64 vcc, 0; v_mov_b32 v8, -1; v_add_co_u32 v9, <<<1@@0>>>, v8
        v_cndmask_b32 v4, 0, 4, vcc; SHIFTED""",
    "estimate, with minima": REMAINDER.format("v_subrev_u32 v6, s8, v5; v_min_u32 v5, v5, v6"),
    "estimate, with choices": REMAINDER.format(
        "v_subrev_u32 v6, s8, v5; v_cmp_le_u32 vcc, s8, v5; v_cndmask_b32 v5, v5, v6, vcc"
    ),
    "indexing past a label": """FILL; v_mov_b32 v4, v1; v_add_u32 v5, 4, v1; s_mov_b32 s8, 1
        <<<s_set_gpr_idx_on s8, gpr_idx(SRC0)@@>>>; s_branch L; L:; v_mov_b32 v3, v4
        s_set_gpr_idx_off; READ""",
    "indexed swap": (
        """FILL; v_add_u32 v4, 4, v1; v_mov_b32 v3, v1; s_mov_b32 m0, 1
        <<<v_swaprel_b32 v4, v2@@>>>; READ""", "gfx1030",
    ),
    "no other half of the wave": (
        "FILL; v_mov_b32 v4, 0; v_mov_b32 v3, <<<0x400@@0>>>; v_permlane64_b32 v3, v4; READ",
        "gfx1100",
    ),
    "comparison with no source lane": (
        """FILL; v_mov_b32 v5, 0; v_cmp_eq_u32 vcc_lo, v5, v5 <<<row_shl:1@@>>>
        v_cndmask_b32 v4, 4, 0, vcc_lo; SHIFTED""", "gfx1100",
    ),
    "slots with two names": """FILL; s_mov_b32 s32, 0; s_branch L; L:; v_add_u32 v4, 4, v1
        scratch_store_dword off, v1, off; scratch_store_dword off, v4, <<<s32@@off offset:4>>>
        scratch_load_dword v3, off, off; WAIT; READ""",
    # What it touches.
    "flat double": """FILL; s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v4, <<<1020@@1016>>>
        v_mov_b32 v5, s9; flat_atomic_add_f64 v[4:5], v[0:1]; WAIT""",
    "operand in LDS": (
        "ds_write_b32 v1, v0; s_mov_b32 m0, 0x20000; v_mov_b32 v2, <<<src_lds_direct@@0>>>; OUT",
        "gfx906",
    ),
    "skipped store": ("<<<s_setvskip 1, 0@@>>>; FILL; MIRROR", "gfx906"),
    "a word for each lane": (
        "<<<global_load_dword_addtid v6, s[4:5]@@v_mov_b32 v6, s6>>>; WAIT; SHARE", "gfx1030",
    ),
    "a word that others write": """v_mov_b32 v4, 0; global_load_dword v6, v4, s[4:5] <<<sc1@@>>>
        WAIT; SHARE""",
    # A wait is missing.
    "addend of 32 bits": (
        """FILL; v_mov_b32 v4, 0; ds_read_u16_d16_hi v4, v1; <<<@@WAIT>>>
        v_mad_u32_u16 v2, v0, v0, v4; USE""", "gfx1030",
    ),
    "a mask and its inverse": """FILL; v_and_b32 v4, 1, v0; v_cmp_eq_u32 s[8:9], 0, v4
        v_mov_b32 v2, 0; s_and_b64 vcc, exec, s[8:9]; s_cbranch_vccz A; ds_read_b32 v2, v1; A:
        <<<@@WAIT>>>; s_andn2_b64 vcc, exec, s[8:9]; s_cbranch_vccz B; USE; B:""",
    "one mask under other lanes": """FILL; v_cmp_gt_u32 s[8:9], 32, v0
        s_and_b64 vcc, exec, s[8:9]; s_cbranch_vccz B; ds_read_b32 v2, v1
        s_andn2_b64 exec, exec, s[8:9]; s_and_b64 vcc, exec, s[8:9]; s_cbranch_vccnz B
        <<<@@WAIT>>>; USE; B:""",
    "into a call": """FILL; ds_read_b32 v2, v1; s_call_b64 s[30:31], F; s_endpgm
        F:; <<<@@WAIT>>>; USE; s_setpc_b64 s[30:31]""",
    "out of a call": """FILL; s_call_b64 s[30:31], F; USE; s_endpgm
        F:; ds_read_b32 v2, v1; <<<@@WAIT>>>; s_setpc_b64 s[30:31]""",
    "through M0": (
        """FILL; v_mov_b32 v4, 0; ds_read_b32 v5, v1; <<<@@WAIT>>>; s_mov_b32 m0, 1
        v_movrels_b32 v2, v4; USE""", "gfx1030",
    ),
    "a branch on no lanes": """FILL; ds_read_b32 v2, v1; s_mov_b64 s[10:11], exec
        v_cmp_gt_u32 vcc, s6, v0; s_and_b64 exec, exec, vcc; s_and_b64 vcc, exec, -1
        s_cbranch_vccz L; WAIT; L:; s_mov_b64 exec, s[10:11]; <<<@@WAIT>>>; USE""",
    "a copy, its wait and a read under three guards": f"""FILL; BASE
        {unless_wave_is(100, "FETCH")}; {unless_wave_is(200, "WAIT")}; <<<@@WAIT>>>
        {unless_wave_is(300, "ds_read_b32 v2, v1")}; OUT""",
    "a copy that is read many trips later": f"""FILL; BASE; s_mov_b32 s8, 0; v_mov_b32 v2, 0; L:
        s_cmp_eq_u32 s8, 7; s_cbranch_scc0 A; FETCH; A:; {unless_wave_is(2000, "WAIT")}
        <<<@@WAIT>>>; s_barrier; s_cmp_eq_u32 s8, 14; s_cbranch_scc0 B; v_xor_b32 v3, 0x3fc, v1
        ds_read_b32 v2, v3; s_waitcnt lgkmcnt(0); B:; s_add_u32 s8, s8, 1; s_cmp_lt_i32 s8, s6
        s_cbranch_scc1 L; OUT""",
    "overtaken by GDS": (
        """ds_write_b32 v1, v0; s_mov_b32 m0, 0x1000; ds_add_u32 v1, v0 gds
        s_waitcnt lgkmcnt(<<<1@@0>>>); s_barrier; MIRROR""", "gfx906",
    ),
}  # fmt: skip


def report_on(side, body, chip="gfx942", threads=256):
    for name, meaning in MACROS.items():
        body = body.replace(name, meaning)
    body = re.sub(r"<<<(.*?)@@(.*?)>>>", lambda found: found[side], body)
    text = f"{START.replace('WAIT', MACROS['WAIT'])}; {body}".replace(";", "\n")
    if chip.startswith("gfx1"):
        text = re.sub(r"v_(add|sub)_u32", r"v_\1_nc_u32", text)
    launch = {"chip": chip, "threads": threads, "static": 4 * threads, "arguments": ARGUMENTS}
    return opened(text, **launch).check()


@pytest.mark.parametrize("name", CASES)
def test_only_the_twin_is_proved(name):
    case = CASES[name] if isinstance(CASES[name], tuple) else (CASES[name],)
    faulty, twin = (report_on(side, *case).kernels[0] for side in (1, 2))
    assert faulty.verdict != "proved"
    assert (twin.verdict, twin.requires) == ("proved", ())


@pytest.mark.parametrize(("name", "register"), [("unset lanes", "v3"), ("unset on one path", "s8")])
def test_an_unset_register_is_named(name, register):
    (reason,) = report_on(1, CASES[name]).kernels[0].reasons
    assert f"as {register} may be used where nothing has set it" in reason


MASKED_OFF = """KERNEL k(int *out) {
  __shared__ int s[256];
  s[T] = T; sync();
  out[T] = s[T != %d ? T + 1 : 7];
}"""


@pytest.mark.parametrize(("last", "expected"), [(255, "proved"), (254, "faulty")])
def test_64_lanes_on_a_chip_that_usually_has_32(tmp_path, last, expected):
    """Unless it is told, llvm-objdump prints only the low word of each mask."""
    text = hip(MASKED_OFF % last, "-O2", "-mwavefrontsize64", chip="gfx1100", form="-S")
    path, flags = tmp_path / "k.o", ["-mcpu=gfx1100", "-mattr=+wavefrontsize64", "-filetype=obj"]
    piped("llvm-mc", text, "-triple=amdgcn-amd-amdhsa", *flags, "-o", path)
    document = Document.open(path)
    narrow = re.sub(r"(?m)^(\s*v_cmp\w+ vcc),", r"\1_lo,", document.text)
    assert "vcc_lo" not in document.text
    assert (verdict(document), verdict(Document(narrow, "k.s"))) == (expected, expected)


def test_lanes_that_skip_code_need_not_know_of_each_other():
    source = """extern "C" __attribute__((global)) void k(float *in, float *out, int w, int h) {
      __shared__ float tile[8][8];
      int y = __builtin_amdgcn_workitem_id_y();
      if (T < w && y < h) tile[y][T] = in[y * w + T];
      sync();
      if (T < h && y < w) out[y * h + T] = tile[T][y];
    }"""
    assert (
        verdict(Document(hip(source, "-O1", form="-S"), "k.s", Options(block=(8, 8, 1))))
        == "proved"
    )


def test_a_launch_without_clusters_has_plain_workgroup_ids():
    body = "s_getreg_b32 s2, hwreg(HW_REG_IB_STS2, 6, 4)\nv_mov_b32 v1, s2\nds_store_b32 v1, v1"
    assert addresses(opened(body, chip="gfx1250", threads=1)) == [{0: 0}]


def test_stores_that_may_be_skipped_hide_no_race():
    body = "ds_write_b32 v1, v0; <<<@@SYNC>>>; s_setvskip s6, 0; USE; s_setvskip 0, 0; MIRROR"
    assert [report_on(side, body).kernels[0].verdict for side in (1, 2)] == ["faulty", "tested"]


SORT = """KERNEL k(TYPE *keys) {
  __shared__ TYPE s[256];
  s[T] = keys[T]; sync();
  _Pragma("nounroll") for (int step = 128; step; step /= 2) {
    if (int other = T ^ step; other > T && s[T] > s[other]) { TYPE kept = s[T]; s[T] = s[other]; s[other] = kept; }
    BETWEEN
  }
  sync(); keys[T] = s[T];
}"""


@pytest.mark.parametrize("form", ["-S", "-emit-llvm"])
@pytest.mark.parametrize("type", ["short", "float", "double"])
def test_a_sort_races_for_keys_that_are_out_of_order(type, form):
    texts = (
        hip(SORT, "-O2", f"-DTYPE={type}", f"-DBETWEEN={e}", form=form) for e in ("", "sync();")
    )
    racy, sound = map(Document, texts)
    assert ({code for code, _ in faults(racy)}, verdict(sound)) == ({"race"}, "proved")
