"""Bounds, alignment, sizes, unwritten bytes and direct loads: a fault and a near miss for each."""

import pytest

from tests.kernels import assert_marked, findings, kernel

FILL = "memref.store %v, %s[%t] : !s\ngpu.barrier\n"
USE = "\nmemref.store %w, %out[%t] : !global"
DYNAMIC = "%raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>\n%d = memref.view %raw[%c0][] : memref<?xi8, #lds> to !s\n"


def test_an_index_below_zero():
    assert_marked(
        kernel(
            FILL
            + "%i = arith.subi %t, %c1 : index\n%w = memref.load %s[%i] : !s // ^ error out-of-bounds before its start"
            + USE
        )
    )


@pytest.mark.parametrize(
    ("last", "mark"), [(252, ""), (253, "// ^ error out-of-bounds bytes 1012 to 1027")]
)
def test_a_vector_must_end_inside(last, mark):
    assert_marked(
        kernel(
            FILL
            + f"%w = vector.load %s[%c{last}] : !s, vector<4xf32> {mark}\nvector.store %w, %out[%t] : !global, vector<4xf32>"
        )
    )


def test_a_column_past_its_row_though_inside_the_buffer():
    type = "memref<4x100xf32, #lds>"
    body = f"memref.store %v, %s[%c0, %t] : {type} // ^ error out-of-bounds index 100 in dimension 1\ngpu.barrier\n%w = memref.load %s[%c0, %c0] : {type}"
    assert_marked(kernel(body + USE, f"%s: {type}"))


def test_a_view_bounds_its_accesses():
    body = (
        DYNAMIC
        + "%i = arith.addi %t, %c1 : index\nmemref.store %v, %d[%i] : !s // ^ error out-of-bounds of %d, which has 1024 bytes"
    )
    assert_marked(kernel(body, ""), dynamic=1024)


def test_lanes_may_aim_a_direct_load_far_away_to_turn_it_off():
    body = """
%first = arith.andi %t, %c192 : index
%on = arith.cmpi ult, %t, %c128 : index
%to = arith.select %on, %first, %c500000000 : index
amdgpu.gather_to_lds %in[%t], %s[%to] : f32, !global, !s
gpu.barrier
%w = memref.load %s[%c5] : !s"""
    assert_marked(kernel(body + USE))


@pytest.mark.parametrize(
    ("index", "mark"), [("%t", ""), ("%twice", "// ^ error nonuniform-lds-base")]
)
def test_a_pointer_for_each_lane_is_right_only_a_stride_apart(index, mark):
    body = f"%twice = arith.muli %t, %c2 : index\namdgpu.gather_to_lds %in[%t], %s[{index}] : f32, !global, !s {mark}\ngpu.barrier\n%w = memref.load %s[%t] : !s"
    assert_marked(kernel(body + USE, threads=64))


def test_a_narrow_direct_load_still_takes_a_word_for_each_lane():
    type = "memref<64xi16, #lds>"
    body = f"amdgpu.gather_to_lds %h[%t], %s[%c0] : i16, memref<64xi16, 1>, {type} // ^ error out-of-bounds bytes 128 to 255"
    assert_marked(kernel(body, f"%s: {type}", "%h: memref<64xi16, 1>", threads=64))


@pytest.mark.parametrize(
    ("chip", "mark"),
    [
        ("gfx950", ""),
        ("gfx942", "// ^ error illegal-transfer-size needs gfx950"),
        ("gfx1100", "// ^ error illegal-transfer-size no direct loads"),
    ],
)
def test_transfer_sizes_by_chip(chip, mark):
    assert_marked(
        kernel(
            f"amdgpu.gather_to_lds %in[%t], %s[%c0] : vector<4xf32>, !global, !s {mark}",
            chip=chip,
            threads=32,
        )
    )


HALF_FILLED = "%low = arith.cmpi ult, %t, %c128 : index\nscf.if %low {\n  memref.store %v, %s[%t] : !s\n}\ngpu.barrier\n"


@pytest.mark.parametrize(
    ("use", "mark"),
    [
        (USE, "// ^ error uninitialized-read threads 128 to 255"),
        (f"\nscf.if %low {{{USE}\n}}", ""),
        ("\n%x = arith.select %low, %w, %v : f32\nmemref.store %x, %out[%t] : !global", ""),
        (
            "\n%x = arith.select %low, %v, %w : f32\nmemref.store %x, %out[%t] : !global",
            "// ^ error uninitialized-read",
        ),
    ],
    ids=["stored", "guarded", "deselected", "selected"],
)
def test_unwritten_bytes_matter_only_if_they_are_used(use, mark):
    assert_marked(kernel(f"{HALF_FILLED}%w = memref.load %s[%t] : !s {mark}{use}"))


@pytest.mark.parametrize(("element", "mark"), [(1, ""), (2, "// ^ error uninitialized-read")])
def test_padding_may_be_read_with_a_vector_and_left_in_it(element, mark):
    assert_marked(
        kernel(
            f"{HALF_FILLED}%four = vector.load %s[%c126] : !s, vector<4xf32> {mark}\n%w = vector.extract %four[{element}] : f32 from vector<4xf32>{USE}"
        )
    )


def test_a_histogram_must_be_cleared_first():
    assert_marked(
        kernel(
            "%w = memref.atomic_rmw addf %v, %s[%c0] : (f32, !s) -> f32 // ^ error uninitialized-read"
        )
    )


def odd_base(count, mark):
    type = f"memref<{count}xi8, #lds>"
    body = f"%b = arith.fptosi %v : f32 to i8\nmemref.store %b, %s[%t] : {type}\n%y = memref.load %s[%c1] : {type}\n%x = arith.sitofp %y : i8 to f32\n"
    return kernel(
        body + DYNAMIC.replace("\n", f" {mark}\n", 1) + "memref.store %x, %d[%t] : !s",
        f"%s: {type}",
        threads=64,
    )


def test_an_unaligned_dynamic_base_is_a_warning():
    assert_marked(
        odd_base(101, "// ^ warning misaligned starts at byte 101"), "bank-conflict", dynamic=256
    )
    assert_marked(odd_base(104, ""), dynamic=256)


def test_upstream_miscompiles_overlapping_dynamic_accesses_only():
    overlap = "%i = arith.muli %t, %c2 : index\n%j = arith.addi %i, %c1 : index\nmemref.store %v, %d[%i] : !s\ngpu.barrier\nmemref.store %v, %d[%j] : !s\n{}\n"
    load = "%w = vector.load %d[%i] : !s, vector<2xf32> {}\nvector.store %w, %out[%i] : !global, vector<2xf32>"
    for between, mark in (("", "// ^ warning upstream-miscompile"), ("gpu.barrier", "")):
        assert_marked(
            kernel(DYNAMIC + overlap.format(between) + load.format(mark), "", threads=64),
            "bank-conflict",
            dynamic=1024,
        )


def test_upstream_turns_a_workgroup_alloc_into_malloc():
    assert_marked(
        kernel(
            "%s = memref.alloc() : !s // ^ warning upstream-miscompile malloc\n"
            + FILL
            + "%w = memref.load %s[%t] : !s"
            + USE,
            "",
        )
    )


@pytest.mark.parametrize(("body", "words"), [("", "never used"), (FILL, "written but never read")])
def test_a_buffer_that_does_no_work(body, words):
    (finding,) = findings(kernel(body))
    assert (finding.code, words in finding.message) == ("unused-buffer", True)


def sized(elements, **keywords):
    type = f"memref<{elements}xf32, #lds>"
    return kernel(
        f"memref.store %v, %s[%t] : {type}\ngpu.barrier\n%w = memref.load %s[%t] : {type}" + USE,
        f"%s: {type}",
        **keywords,
    )


@pytest.mark.parametrize(
    ("elements", "chip", "expected"),
    [
        (16384, "gfx942", []),
        (16385, "gfx942", [("lds-overflow", "error")]),
        (16385, None, [("lds-overflow", "warning")]),
        (90000, None, [("lds-overflow", "error")]),
        (12289, "sm_90", [("lds-overflow", "error")]),
        (4100, "gfx942", [("occupancy", "note")]),
    ],
)
def test_limits(elements, chip, expected):
    assert [(f.code, f.severity) for f in findings(sized(elements, chip=chip))] == expected


def test_a_fault_that_another_block_would_remove_is_a_warning():
    assert {f.severity for f in findings(sized(64, threads=None))} == {"warning"}
    assert {f.severity for f in findings(sized(64, threads=None), block=(128, 1, 1))} == {"error"}


def test_each_launch_is_judged_with_its_own_block():
    text = (
        kernel(DYNAMIC + "memref.store %v, %d[%t] : !s", "", threads=None)
        + "func.func @main(%a: !global) {\n%one = arith.constant 1 : index\n"
    )
    for threads, size, mark in (
        (64, 256, ""),
        (256, 1024, ""),
        (128, 511, "// ^ error dynamic-size-too-small touches 512"),
    ):
        text += f"%n{threads} = arith.constant {threads} : index\n%b{size} = arith.constant {size} : i32\n"
        text += f"gpu.launch_func @m::@k blocks in (%one, %one, %one) threads in (%n{threads}, %one, %one) dynamic_shared_memory_size %b{size} args(%a : !global, %a : !global) {mark}\n"
    assert_marked(text + "return\n}")


@pytest.mark.parametrize(
    ("comment", "count"),
    [("// ldsx: ignore[out-of-bounds]", 0), ("// ldsx: ignore[race]", 1), ("// ldsx: ignore", 0)],
)
def test_a_comment_silences_one_line(comment, count):
    fault = "%w = memref.load %s[%c256] : !s"
    for body in (f"{fault} {comment}", f"{comment}\n{fault}"):
        assert len(findings(kernel(FILL + body + USE))) == count


@pytest.mark.parametrize(
    ("index", "mark"), [("%c5", ""), ("%c200", "// ^ error uninitialized-read")]
)
def test_garbage_is_followed_through_lds(index, mark):
    parked = f"%x = memref.load %s[%t] : !s {mark}\n%y = arith.addf %x, %v : f32\nmemref.store %y, %u[%t] : !s\ngpu.barrier\n"
    assert_marked(
        kernel(f"{HALF_FILLED}{parked}%w = memref.load %u[{index}] : !s{USE}", "%s: !s, %u: !s")
    )


@pytest.mark.parametrize(("limit", "mark"), [(128, ""), (129, "// ^ error uninitialized-read")])
def test_a_select_in_a_loop_is_judged_on_each_trip(limit, mark):
    loop = f"""
%w = scf.for %i = %c120 to %c136 step %c1 iter_args(%sum = %v) -> f32 {{
  %x = memref.load %s[%i] : !s {mark}
  %keep = arith.cmpi ult, %i, %c{limit} : index
  %y = arith.select %keep, %x, %v : f32
  %more = arith.addf %sum, %y : f32
  scf.yield %more : f32
}}"""
    assert_marked(kernel(HALF_FILLED + loop + USE))


def test_a_wave_reduction_spreads_garbage_to_the_lane_that_stores():
    body = "%i = arith.addi %t, %c70 : index\n%j = arith.remui %i, %c256 : index\n%x = memref.load %s[%j] : !s // ^ error uninitialized-read\n"
    body += f"%w = gpu.subgroup_reduce add %x : (f32) -> f32\n%first = arith.cmpi eq, %t, %c0 : index\nscf.if %first {{{USE}\n}}"
    assert_marked(kernel(HALF_FILLED + body))


def test_absurd_sizes_overflow_and_break_nothing():
    huge = f"memref<{10**25}xf32, #lds>"
    body = f"memref.store %v, %u[%t] : {huge}\n%x = vector.load %u[%t] : {huge}, vector<4294967296xf32>\nvector.print %x : vector<4294967296xf32>\n"
    found = findings(
        kernel(body + FILL + "%w = memref.load %s[%t] : !s" + USE, f"%s: !s, %u: {huge}")
    )
    assert [f.code for f in found if f.severity == "error"] == ["lds-overflow"]


@pytest.mark.parametrize(
    ("shift", "mark"), [(32, ""), (8, "// ^ error misaligned starts at byte 8")]
)
def test_assume_alignment_must_be_true(shift, mark):
    body = (
        DYNAMIC.replace("%c0", f"%c{shift}")
        + f"%a = memref.assume_alignment %d, 16 : !s {mark}\nmemref.store %v, %a[%t] : !s"
    )
    assert_marked(kernel(body, ""), dynamic=2048)
