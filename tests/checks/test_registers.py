"""Registers that machine code uses before their loads are complete, and what each wait is for.

The rules are those of LLVM's `SIInsertWaitcnts`; tests/gpu/test_wait_mutants.py runs them.
"""

import pytest

from ldsx import Document, LdsxError, Options
from ldsx.fixes.search import fix_kernels
from tests.support import EXAMPLES, ldsx, ldsx_json


def assembly(body, chip="gfx942", lds=1024):
    """`body` has its instructions between slashes, and starts on line 4."""
    lines = "\n".join(f"\t{line.strip()}" for line in body.split("/"))
    return f"""\t.amdgcn_target "amdgcn-amd-amdhsa--{chip}"
\t.type k,@function
k:
{lines}
\ts_endpgm
\t.amdhsa_kernel k
\t\t.amdhsa_group_segment_fixed_size {lds}
\t\t.amdhsa_user_sgpr_kernarg_segment_ptr 1
\t.end_amdhsa_kernel
"""


def opened(body, chip="gfx942", threads=64):
    return Document(assembly(body, chip), "k.s", Options(block=(threads, 1, 1)))


def missing(document):
    return [each for each in document.check().findings if each.code == "missing-wait"]


LOAD, LOAD2 = "global_load_dword v1, v0, s[0:1]", "global_load_dword v2, v0, s[0:1]"
LOAD11 = "global_load_b32 v1, v0, s[0:1]"
USE = "v_add_f32 v3, v1, v1"
READ, SCALAR = "ds_read_b32 v1, v0", "s_load_dword s4, s[0:1], 0"
STORE = "global_store_dword v0, v0, s[0:1]"

# The chip, the code, and the wait that its last instruction needs.
STRAIGHT = [
    ("gfx942", f"{LOAD} / {USE}", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOAD} / {LOAD2} / {USE}", "s_waitcnt vmcnt(1)"),
    ("gfx942", f"{LOAD} / {LOAD2} / s_waitcnt vmcnt(1) / {USE}", None),
    ("gfx942", f"{LOAD} / s_waitcnt lgkmcnt(0) / {USE}", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOAD} / s_waitcnt 0xf70 / {USE}", None),
    ("gfx942", f"{LOAD} / s_waitcnt 0xc07f / {USE}", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOAD} / s_barrier / {USE}", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOAD} / v_mov_b32 v1, 0", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOAD} / global_store_dword v0, v1, s[0:1]", "s_waitcnt vmcnt(0)"),
    # A store takes its turn among loads only before gfx10.
    ("gfx942", f"{LOAD} / {STORE} / s_waitcnt vmcnt(1) / {USE}", None),
    ("gfx1030", f"{LOAD} / {STORE} / s_waitcnt vmcnt(1) / {USE}", "s_waitcnt vmcnt(0)"),
    # Loads of one queue fill a register in order, but not those from memory on gfx12.
    ("gfx942", f"{LOAD} / {LOAD}", None),
    ("gfx942", f"{LOAD} / {READ}", "s_waitcnt vmcnt(0)"),
    ("gfx1201", f"{LOAD11} / {LOAD11}", "s_wait_loadcnt 0"),
    # Scalar loads finish in any order, and count for nothing behind an LDS read.
    (
        "gfx942",
        f"{SCALAR} / {READ} / s_waitcnt lgkmcnt(1) / s_mov_b32 s5, s4",
        "s_waitcnt lgkmcnt(0)",
    ),
    ("gfx942", f"{READ} / {SCALAR} / s_waitcnt lgkmcnt(1) / {USE}", "s_waitcnt lgkmcnt(0)"),
    ("gfx942", f"{SCALAR} / {READ} / ds_read_b32 v2, v0 / s_waitcnt lgkmcnt(1) / {USE}", None),
    ("gfx942", f"{SCALAR} / s_load_dword s4, s[0:1], 4", "s_waitcnt lgkmcnt(0)"),
    ("gfx942", f"{SCALAR} / {SCALAR}", None),
    ("gfx1201", "s_load_b32 s4, s[0:1], 0 / s_wait_dscnt 0 / s_mov_b32 s5, s4", "s_wait_kmcnt 0"),
    ("gfx1201", f"ds_load_b32 v1, v0 / s_wait_loadcnt_dscnt 0x100 / {USE}", None),
    ("gfx1201", f"ds_load_b32 v1, v0 / s_wait_loadcnt_dscnt 0x1 / {USE}", "s_wait_dscnt 0"),
    ("gfx942", f"ds_bpermute_b32 v1, v0, v0 / {USE}", "s_waitcnt lgkmcnt(0)"),
    ("gfx942", f"global_atomic_add v1, v0, v0, s[0:1] sc0 / {USE}", "s_waitcnt vmcnt(0)"),
    # The counter holds 15, so the sixteenth read waits for the first.
    ("gfx942", f"{READ} / {'ds_read_b32 v2, v0 /' * 14} {USE}", "s_waitcnt lgkmcnt(14)"),
    ("gfx942", f"{READ} / {'ds_read_b32 v2, v0 /' * 15} {USE}", None),
    # Parts of registers.
    ("gfx942", "ds_read_u16_d16_hi v1, v0 / v_add_f16 v2, v1, v1", None),
    ("gfx942", f"ds_read_u16_d16_hi v1, v0 / {USE}", "s_waitcnt lgkmcnt(0)"),
    ("gfx1201", "global_load_d16_b16 v1, v0, s[0:1] / v_mov_b16 v1.h, 0", None),
    ("gfx1201", "global_load_d16_b16 v1, v0, s[0:1] / v_mov_b16 v1.l, 0", "s_wait_loadcnt 0"),
    ("gfx942", f"{LOAD} / v_pk_mul_f32 v[4:5], v[0:1], v[2:3] op_sel_hi:[0,1]", None),
    ("gfx942", f"{LOAD} / v_pk_mul_f32 v[4:5], v[0:1], v[2:3]", "s_waitcnt vmcnt(0)"),
    ("gfx1100", f"{LOAD11} / v_dual_mov_b32 v4, 0 :: v_dual_mov_b32 v5, v1", "s_waitcnt vmcnt(0)"),
    ("gfx1250", f"{LOAD11} / s_set_vgpr_msb 1 / v_mov_b32 v3, v1", None),
]


@pytest.mark.parametrize(("chip", "body", "wait"), STRAIGHT)
def test_straight_line_code(chip, body, wait):
    found = missing(opened(body, chip))
    assert [(each.severity, each.line) for each in found] == [
        ("error", 4 + body.count("/"))
    ] * bool(wait)
    assert all(f"`{wait}`" in each.message and each.related[0].line == 4 for each in found)


def test_a_flat_load_needs_both_counters():
    def severities(wait):
        return [e.severity for e in missing(opened(f"flat_load_dword v1, v[4:5] / {wait} / {USE}"))]

    assert severities("s_nop 0") == ["error"]
    assert severities("s_waitcnt vmcnt(0)") == ["warning"]
    assert severities("s_waitcnt vmcnt(0) lgkmcnt(0)") == []


def skip(to, test="s_cmp_gt_i32 s2, 5"):
    return f"{test} / s_cbranch_scc1 {to}"


WAIT = "s_waitcnt vmcnt(0)"
PATHS = {
    "wait on one side": (f"{LOAD} / {skip('.La')} / {WAIT} / .La: {USE}", "error"),
    "load on one side": (
        f"{LOAD} / {skip('.La')} / {LOAD2} / .La: s_waitcnt vmcnt(1) / {USE}",
        "error",
    ),
    "round a loop": (f".La: {USE} / {LOAD} / s_add_i32 s2, s2, -1 / {skip('.La')}", "error"),
    "after a loop": (
        f".La: {WAIT} / {LOAD} / s_add_i32 s2, s2, -1 / {skip('.La')} / {USE}",
        "error",
    ),
    "past branches that do not matter": (
        f"{LOAD} / {skip('.La')} / s_nop 0 / .La: {skip('.Lb', 's_cmp_lt_i32 s2, 9')} / s_nop 0"
        f" / .Lb: {USE}",
        "error",
    ),
    "one condition twice": (
        f"{skip('.La')} / {LOAD} / .La: {skip('.Lb')} / {WAIT} / .Lb: {USE}",
        None,
    ),
    "the condition changes": (
        f"{skip('.La')} / {LOAD} / .La: s_add_i32 s2, s2, 3 / {skip('.Lb')} / {WAIT} / .Lb: {USE}",
        "warning error",
    ),
    "a flag": (
        f"s_mov_b32 s6, 1 / {skip('.La')} / {LOAD} / s_mov_b32 s6, 0"
        f" / .La: {skip('.Lb', 's_cmp_eq_u32 s6, 1')} / {WAIT} / .Lb: {USE}",
        None,
    ),
    "two conditions that may be related": (
        f"{LOAD} / {skip('.La')} / {WAIT} / .La: {skip('.Lb', 's_cmp_lt_i32 s2, 3')} / {WAIT}"
        f" / .Lb: {USE}",
        "warning",
    ),
    "the parity of the trip count": (
        f".La: {WAIT} / {LOAD} / s_add_i32 s3, s3, 1 / {skip('.La', 's_cmp_lt_i32 s3, s2')}"
        f" / s_and_b32 s4, s2, 1 / {skip('.Lb', 's_cmp_lt_i32 s4, 1')} / {WAIT} / .Lb: {USE}",
        "warning",
    ),
    "a value that was ruled out long before": (
        f"{skip('.Lc', 's_cmp_eq_u32 s2, 1')} / {skip('.La', 's_cmp_gt_i32 s3, 0')} / s_nop 0"
        f" / .La: {LOAD} / s_sub_i32 s4, s2, 1 / {skip('.Lb', 's_cmp_eq_u32 s4, 0')} / {WAIT}"
        f" / .Lb: {USE} / .Lc: s_nop 0",
        "warning",
    ),
    "the other lanes": (
        f"v_cmp_gt_u32 vcc, 9, v0 / s_and_saveexec_b64 s[4:5], vcc / {LOAD}"
        " / s_xor_b64 exec, exec, s[4:5] / v_mov_b32 v1, 0",
        "warning",
    ),
    "code that nothing reaches": (f"s_endpgm / {LOAD} / {USE}", None),
}


@pytest.mark.parametrize("name", PATHS)
def test_paths(name):
    body, allowed = PATHS[name]
    found = [each.severity for each in missing(opened(body))]
    assert len(found) == bool(allowed)
    assert all(severity in allowed for severity in found)


def test_one_missing_wait_is_one_finding_whose_count_does_for_all():
    body = f"{LOAD} / {LOAD2} / {STORE} / {USE} / v_add_f32 v3, v2, v2"
    [found] = missing(opened(body))
    assert (found.line, "vmcnt(1)" in found.message) == (7, True)


REFILL = (
    "v_lshlrev_b32 v4, 2, v0 / v_xor_b32 v5, 256, v4 / ds_write_b32 v4, v0 / {} / s_barrier"
    " / ds_read_b32 v1, v5 / s_waitcnt lgkmcnt(0) / global_store_dword v4, v1, s[0:1]"
)
FIXES = [
    (f"{LOAD} / {LOAD2} / {USE}", f"{LOAD} / {LOAD2} / s_waitcnt vmcnt(1) / {USE}"),
    (
        f"{LOAD} / {LOAD2} / s_waitcnt vmcnt(2) lgkmcnt(0) / {USE}",
        f"{LOAD} / {LOAD2} / s_waitcnt vmcnt(1) lgkmcnt(0) / {USE}",
    ),
    (REFILL.format("s_nop 0"), REFILL.format("s_nop 0 / s_waitcnt lgkmcnt(0)")),
    (REFILL.format("s_waitcnt lgkmcnt(1)"), REFILL.format("s_waitcnt lgkmcnt(0)")),
]


@pytest.mark.parametrize(("before", "after"), FIXES)
def test_fixes(before, after):
    assert fix_kernels(opened(before, threads=128)).document.text == assembly(after)


def test_a_missing_barrier_is_added_only_where_all_waves_pass():
    racy = REFILL.format("s_nop 0").replace("s_barrier", "s_nop 0")
    assert (
        "lgkmcnt(0)\n\ts_barrier\n\tds_read" in fix_kernels(opened(racy, threads=128)).document.text
    )
    branching = racy.replace("ds_read", f"{skip('.La', 's_cmp_eq_u32 0, 1')} / ds_read") + "/ .La:"
    fixed = fix_kernels(opened(branching, threads=128))
    assert (fixed.edits, len(fixed.described)) == ([], 1)


def test_no_wait_is_put_inside_a_clause():
    body = (
        f"{LOAD11} / s_clause 1 / global_load_b32 v2, v0, s[0:1] / global_load_b32 v3, v1, s[0:1]"
    )
    fixed = fix_kernels(opened(body, "gfx1100"))
    assert not fixed.edits
    assert "s_clause" in str(fixed.described[0])


def test_what_a_wait_completes_and_the_loosest_count():
    body = f"{LOAD} / {LOAD2} / {WAIT} / {USE} / {WAIT} / v_mov_b32 v3, v2 / {WAIT}"
    first, second, third = opened(body).waits()
    assert (first.completes, first.loosest, first.needed_by, first.needed_for) == ((4, 5), 1, 7, 4)
    # Each is judged with the others as they are.
    assert [(each.completes, each.loosest) for each in (second, third)] == [((), None)] * 2


def test_a_load_that_is_used_two_trips_later():
    trip = f"{LOAD} / s_waitcnt vmcnt(1) / v_mov_b32 v3, v2 / {LOAD2} / s_waitcnt vmcnt(0) / {USE}"
    waits = opened(f".La: {trip} / s_add_i32 s2, s2, -1 / {skip('.La')}").waits()
    assert [each.loosest for each in waits] == [None, 1]


def test_lds_decides_the_count_before_a_barrier():
    body = REFILL.format("ds_write_b32 v4, v0 offset:512 / s_waitcnt lgkmcnt(0)")
    wait = opened(body, threads=128).waits()[0]
    assert (wait.completes, wait.loosest, wait.needed_for, wait.needed_by) == ((6, 7), 1, 6, 10)
    own_bytes = body.replace("v_xor_b32 v5, 256", "v_xor_b32 v5, 4")
    assert opened(own_bytes, threads=128).waits()[0].loosest is None


def test_no_count_is_given_where_an_address_is_unknown():
    body = f"{LOAD} / {WAIT} / ds_write_b32 v1, v0 / s_waitcnt lgkmcnt(0) / s_barrier / {READ}"
    wait = opened(body, threads=128).waits()[1]
    assert wait.unknown
    assert not wait.could_be_looser


def test_a_wait_for_global_stores_is_not_called_loose():
    [wait] = opened(f"{STORE} / {WAIT} / s_barrier").waits()
    assert (wait.orders_memory, wait.could_be_looser) == (True, False)


def test_the_command(tmp_path):
    path = tmp_path / "k.s"
    path.write_text(assembly(f"{LOAD} / {LOAD2} / {WAIT} / {USE}"))
    [wait] = ldsx_json("waits", path, "--loose")["waits"]
    assert (wait["line"], wait["counter"], wait["count"], wait["loosest"]) == (6, "vmcnt", 0, 1)
    assert "Completes lines 4-5.\n  vmcnt(1) would do" in ldsx("waits", path).stdout


def test_ir_has_no_waits_to_show():
    with pytest.raises(LdsxError, match="machine code"):
        Document.open(EXAMPLES / "pipeline.mlir").waits()


def test_a_race_does_not_make_a_wait_look_needless():
    body = REFILL.format("s_barrier / ds_read_b32 v2, v5 / s_waitcnt lgkmcnt(0)")
    wait = opened(body, threads=128).waits()[0]
    assert "unordered already" in wait.unknown
