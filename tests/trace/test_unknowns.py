"""Samples, unknown values and the cap."""

import pytest

from ldsx import Document, Options
from tests.kernels import assert_marked, kernel

READ_BACK = """
gpu.barrier
%w = memref.load %s[%t] : !s
memref.store %w, %out[%t] : !global
"""


def read_back_unwritten(when):
    return READ_BACK.replace(": !s", f": !s  // ^ warning uninitialized-read {when}")


def decided(text, **options):
    return [access.decided for access in Document(text, options=Options(**options)).map().accesses]


def test_an_argument_in_an_address_is_undecided_until_pinned():
    text = kernel(
        "%i = arith.xori %t, %n : index\nmemref.store %v, %s[%i] : !s" + READ_BACK,
        arguments="%n: index",
    )
    assert decided(text) == [False, True]
    assert Document(text).map().touched_bytes is None
    assert decided(text, values=(("n", 5),)) == [True, True]
    assert decided(f"// ldsx: %n=5\n{text}") == [True, True]


def test_a_sample_may_bound_a_loop_whose_addresses_repeat():
    loop = """
scf.for %k = %c0 to %n step %c64 {
  %i = arith.addi %t, %k : index
  %j = arith.remui %i, %c256 : index
  memref.store %v, %s[%j] : !s
  gpu.barrier
}"""
    lds = Document(kernel(loop + READ_BACK, arguments="%n: index")).map()
    assert [access.decided for access in lds.accesses] == [True, True]
    assert lds.touched_bytes == 1024


def test_a_loop_up_to_a_sample_gives_a_bound_and_no_error():
    loop = """
scf.for %i = %t to %n step %c256 {
  memref.store %v, %s[%i] : !s  // ^ note not-analysed %n must be at most 256
}"""
    assert_marked(kernel(loop + read_back_unwritten("(with %n = 0)"), arguments="%n: index"))


def test_a_guard_by_a_sample_gives_a_bound_and_no_error():
    body = """
%inside = arith.cmpi ult, %t, %n : index
scf.if %inside {
  memref.store %v, %s[%t] : memref<200xf32, #lds>  // ^ note not-analysed %n must be at least 0 and at most 200
}
gpu.barrier
%w = memref.load %s[%c0] : memref<200xf32, #lds>  // ^ warning uninitialized-read (with %n = 0)
memref.store %w, %out[%t] : !global"""
    assert_marked(kernel(body, "%s: memref<200xf32, #lds>", "%n: index"))


def test_a_fault_in_a_sampled_loop_is_an_error_that_names_the_least_size_with_two_trips():
    body = """
scf.for %k = %c0 to %n step %c128 {
  memref.store %v, %s[%t] : !s  // ^ error race (with %n = 129)
  gpu.barrier
  %peer = arith.xori %t, %c64 : index
  %w = memref.load %s[%peer] : !s
  memref.store %w, %out[%t] : !global
}"""
    assert_marked(kernel(body, arguments="%n: index"))


def test_nested_sampled_loops_still_reach_what_follows():
    loops = """
scf.for %i = %c0 to %n step %c1 {
  scf.for %j = %c0 to %n step %c1 {
    memref.store %v, %s[%t] : !s
  }
}"""
    assert decided(kernel(loops + READ_BACK, arguments="%n: index")) == [True, True]
    assert_marked(kernel(loops + read_back_unwritten("(with %n = 0)"), arguments="%n: index"))


BILLION = "scf.for %i = %c0 to %c1000000000 step %c1 {\n  memref.store %v, %s[%t] : !s\n}"


def test_a_billion_trips_need_not_be_run_to_be_proved():
    report = Document(kernel(BILLION + READ_BACK)).check()
    assert (report.findings, report.kernels[0].verdict) == ((), "proved")


def test_a_billion_trips_that_cannot_be_proved_end_at_the_cap():
    report = Document(kernel(f'{BILLION}\n"vendor.fill"(%s) : (!s) -> (){READ_BACK}')).check()
    assert (report.errors, report.kernels[0].verdict) == ((), "incomplete")
    assert "stopped at ldsx's cap" in report.findings[0].message
    assert (report.coverage.accesses, report.coverage.decided) == (2, 1)


def test_an_unknown_index_is_undecided_and_may_have_written_anything():
    body = """
%i = "vendor.pick"(%t) : (index) -> index
memref.store %v, %s[%i] : !s  // ^ note not-analysed the unknown op 'vendor.pick'"""
    assert_marked(kernel(body + READ_BACK))


def test_loaded_indices_may_meet_leave_the_buffer_and_leave_gaps():
    body = "%i = memref.load %order[%t] : memref<256xindex>\nmemref.store %v, %s[%i] : !s"
    report = Document(kernel(body + READ_BACK, arguments="%order: memref<256xindex>")).check()
    assert [(f.severity, f.code) for f in report.findings if "for some data" in f.message] == [
        ("warning", "race"),
        ("warning", "uninitialized-read"),
    ]
    assert not report.errors
    assert any("at least 0 and at most 255" in f.message for f in report.findings)


@pytest.mark.parametrize(
    ("flag", "mark"),
    [
        ("memref.load %flags[%t] : memref<256xi1>", "warning out-of-bounds for some data"),
        (
            '"vendor.pick"(%t) : (index) -> i1',
            "note not-analysed unless the result of the unknown op",
        ),
    ],
    ids=["loaded", "unknown"],
)
def test_an_overrun_behind_a_guard_that_is_not_known_is_no_error(flag, mark):
    body = f"""
memref.store %v, %s[%t] : !s
gpu.barrier
%flag = {flag}
%next = arith.addi %t, %c1 : index
scf.if %flag {{
  %w = memref.load %s[%next] : !s  // ^ {mark}
  memref.store %w, %out[%t] : !global
}}"""
    assert_marked(kernel(body, arguments="%flags: memref<256xi1>"))


def test_an_unknown_op_may_write_and_synchronise_only_what_it_is_given():
    body = """
memref.store %v, %s[%t] : !s
memref.store %v, %u[%t] : !s
"vendor.fill"(%s) : (!s) -> ()  // ^ note not-analysed may have written or synchronised %s
%peer = arith.xori %t, %c64 : index
%w = memref.load %s[%peer] : !s
%x = memref.load %u[%peer] : !s  // ^ error race
%sum = arith.addf %w, %x : f32
memref.store %sum, %out[%t] : !global"""
    assert_marked(kernel(body, "%s: !s, %u: !s"))


def test_a_loop_with_a_loaded_bound_has_an_unknown_index():
    body = """
%n = memref.load %sizes[%c0] : memref<1xindex>
scf.for %i = %c0 to %n step %c1 {
  memref.store %v, %s[%i] : !s
}"""
    assert decided(kernel(body + READ_BACK, arguments="%sizes: memref<1xindex>")) == [False, True]


def test_an_op_that_reaches_lds_through_a_descriptor_may_have_written_it():
    body = """
%d = arith.constant dense<0> : vector<4xi32>
"rocdl.tensor.load.to.lds"(%d) : (vector<4xi32>) -> ()  // ^ note not-analysed may have written"""
    assert_marked(kernel(body + READ_BACK + "memref.store %v, %s[%t] : !s"))


def test_a_direct_load_to_an_unknown_element_is_shown_relative_to_it():
    text = kernel("amdgpu.gather_to_lds %in[%t], %s[%n] : f32, !global, !s", arguments="%n: index")
    (transfer,) = Document(text).map().transfers
    assert (transfer.start, transfer.end, transfer.relative_to) == (0, 256, "s[%n]")
