"""Faults that the samples hide, and the smallest values that show them.

Each expected value is worked out from the source, and each fault has a twin that is proved.
"""

import pytest

from ldsx import Document
from tests.prove.kernels import checked, compiled

EXCHANGE = "s[T] = in[j + T]; sync(); a += s[255 - T];"

FAULTS = {
    "second trip": (
        f"ROLLED for (int j = 0; j < n; j += 1024) {{ {EXCHANGE} @sync();@ }}",
        ("error", "race", {"n": 1025}),
    ),
    "third trip": (
        "ROLLED for (int j = 0, i = 0; j < n; j += 600, ++i)"
        "{ s[i % 2 * 256 + T] = in[j]; if (i < 2 @|| true@) sync(); a += s[i % 2 * 256 + (T ^ 64)]; }",
        ("error", "race", {"n": 1201}),
    ),
    "odd trips": (
        "ROLLED for (int j = 0; j < n; ++j) { s[j % 2 * 256 + T] = in[j]; sync(); a += s[j % 2 * 256 + (T ^ 64)]; }"
        "@sync();@ s[T] = a; sync(); a = s[T ^ 128];",
        ("warning", "race", {"n": 1}),
    ),
    "zero trips": (
        "s[T] = in[T]; @sync();@ ROLLED for (int j = 0; j < n; ++j) { sync(); a += in[j]; } a += s[T ^ 64];",
        ("warning", "race", {"n": 0}),
    ),
    "ragged tile": (
        "if (T < n) s[T] = in[T]; @else s[T] = 0;@ sync(); if (T < n) a = s[255 - T];",
        ("warning", "uninitialized-read", {"n": 1}),
    ),
    "unequal sizes": (
        "if (T < n) s[T] = in[T]; sync(); if (T < m @&& T < n@) a = s[T];",
        ("warning", "uninitialized-read", {"n": 0, "m": 1}),
    ),
    "flag": (
        "s[T] = in[T]; if (n != 7 @|| true@) sync(); a = s[T ^ 64];",
        ("warning", "race", {"n": 7}),
    ),
    "other workgroup": (
        "s[T] = in[T]; s[T + 256] = 0; sync(); a = s[T + (B % 5 == 3 ? 300 @- 44@ : 0)];",
        ("warning", "out-of-bounds", {"block_id.x": 3}),
    ),
    "first workgroup": (
        "s[T] = in[T]; s[T + 256] = 0; sync(); a = s[T + B % 2 * 256 - 1 @+ 1 - B % 2@];",
        ("error", "out-of-bounds", {"block_id.x": 0}),
    ),
    "barrier past the end": (
        "s[T] = in[T]; if (T < n @|| true@) sync(); a = s[T] + in[T + 1];",
        ("warning", "divergent-barrier", {"n": 1}),
    ),
}
BY_DATA = {
    "own datum": ("s[T] = in[T]; if (in[T] > 0 @|| true@) sync(); a = s[T];", "divergent-barrier"),
    "loaded flag": ("s[T] = in[T]; if (ids[B] @|| true@) sync(); a = s[T ^ 64];", "race"),
    "loaded count": (f"ROLLED for (int j = 0; j < ids[B]; ++j) {{ {EXCHANGE} @sync();@ }}", "race"),
    "loaded row": (
        f"ROLLED for (int j = ids[B], end = ids[B + 1]; j < end; j += 256) {{ {EXCHANGE} @sync();@ }}",
        "race",
    ),
    "loaded index": ("s[T] = in[T]; @sync();@ a = s[ids[T] & 255];", "race"),
    "half cleared": (
        "s[T @% 512@ / (2 @- 1@)] = 0; sync(); a = s[ids[T] & 255];",
        "uninitialized-read",
    ),
}


def faulty(source):
    return "".join(source.split("@")[::2])


def mended(source):
    return source.replace("@", "")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_smallest_values_and_they_replay_it(name):
    source, (severity, code, values) = FAULTS[name]
    kernel, faults = checked(text := compiled(faulty(source)))
    assert kernel.verdict == "faulty"
    assert (faults[0].severity, faults[0].code, faults[0].witness.values) == (
        severity,
        code,
        values,
    )
    _, again = checked(text, values=tuple(values.items()))
    assert (code, faults[0].line) in [(each.code, each.line) for each in again]


@pytest.mark.parametrize("name", BY_DATA)
def test_a_fault_that_takes_particular_data_is_a_warning(name):
    source, code = BY_DATA[name]
    _, faults = checked(compiled(faulty(source)))
    assert {(each.severity, each.code) for each in faults} == {("warning", code)}
    assert "for some data" in faults[0].message


@pytest.mark.parametrize("form", ["-emit-llvm", "-S"])
@pytest.mark.parametrize("name", [*FAULTS, *BY_DATA])
def test_the_twin_is_proved_and_the_fault_never(name, form):
    source = (FAULTS | BY_DATA)[name][0]
    kernel, faults = checked(compiled(mended(source), form))
    assert (kernel.verdict, kernel.requires, faults) == ("proved", (), [])
    assert checked(compiled(faulty(source), form))[0].verdict != "proved"


def test_a_fault_that_a_sample_shows_names_the_smallest_value_too():
    _, faults = checked(compiled(f"ROLLED for (int j = 0; j < n; j += 100) {{ {EXCHANGE} }}"))
    assert (faults[0].severity, faults[0].witness.values) == ("error", {"n": 101})


@pytest.mark.parametrize("inside", ["a += in[j];", f"{EXCHANGE} sync();", "a += s[256 + T];"])
@pytest.mark.parametrize(("barrier", "verdict"), [("", "faulty"), ("sync();", "proved")])
def test_a_long_loop_does_not_hide_what_follows(inside, barrier, verdict):
    loop = f"s[256 + T] = in[T]; sync(); ROLLED for (int j = 0; j < 3000000; ++j) {{ {inside} }}"
    kernel, faults = checked(compiled(f"{loop} s[T] = a; {barrier} a = s[T ^ 64];"))
    assert kernel.verdict == verdict
    assert [(each.severity, each.code) for each in faults] == [("error", "race")] * (not barrier)


def test_a_64_bit_counter_is_followed_past_32_bits():
    loop = "ROLLED for (long at = 0, j = 0; j < n; ++j, at += 65536)"
    body = f"{loop} {{ s[T] = in[at]; if (at < 1l << 32) sync(); a += s[T ^ 64]; sync(); }}"
    assert checked(compiled(body))[0].verdict != "proved"


@pytest.mark.parametrize(
    "body",
    [
        "if (T < ids[0]) s[T] = in[T]; sync(); if (T < ids[0]) a = s[T];",
        "if (in[T] > 0) s[T] = in[T]; sync(); if (in[T] > 0) a = s[T];",
        "if (ids[T] > 0) s[T] = in[T]; sync(); if (ids[255 - T] > 0) a = s[255 - T];",
        "float x = in[0]; if (x > 0) s[T] = x; if (x < 0) a = s[T ^ 64] * 0;",
        "float x = in[T]; if (x > 1) s[T] = x; sync(); if (x > 2) a = s[T];",
        "__shared__ volatile int f; if (!T) f = 1; sync(); s[T] = in[T]; if (f) sync(); a = s[T ^ 64];",
    ],
)
def test_no_warning_rests_on_data_that_cannot_be_there(body):
    assert checked(compiled(body))[1] == []


def test_stores_that_differ_for_one_value_race_at_it():
    _, faults = checked(compiled("s[0] = n == 3 ? T : 1; sync(); a = s[0];"))
    assert [(each.code, each.witness.values) for each in faults] == [("race", {"n": 3})]


def test_an_index_must_stay_inside_a_size_that_an_argument_gives():
    text = """
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  gpu.func @k(%v: f32, %n: index) workgroup(%s: memref<512xf32, 3>) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %part = memref.subview %s[0] [%n] [1] : memref<512xf32, 3> to memref<?xf32, strided<[1]>, 3>
    memref.store %v, %part[%t] : memref<?xf32, strided<[1]>, 3>
    gpu.return
  }
}"""
    report = Document(text).check()
    assert report.kernels[0].requires or "out-of-bounds" in [each.code for each in report.findings]
    assert not Document("// ldsx: assume n >= 256" + text).check().kernels[0].requires


@pytest.mark.parametrize("form", ["-emit-llvm", "-S"])
@pytest.mark.parametrize("update", ["add", "or", "max"])
def test_a_histogram_must_be_zeroed(form, update):
    counting = f"""sync();
      ROLLED for (int i = T; i < n; i += 256) __atomic_fetch_{update}(&h[ids[i] & 255], i, 0);
      sync(); a = h[T];"""
    assert (
        checked(compiled(f"__shared__ int h[256]; h[T] = 0; {counting}", form))[0].verdict
        == "proved"
    )
    _, faults = checked(compiled(f"__shared__ int h[256]; {counting}", form))
    assert [(each.severity, each.code) for each in faults] == [("error", "uninitialized-read")]


def test_an_access_that_its_path_turns_out_not_to_make_is_in_no_race():
    body = """s[T] = in[T]; sync();
      if (n == 3) a = s[255 - T];
      if (n == LATER) { s[T] = 1; sync(); a += s[T ^ 1]; }"""
    assert checked(compiled(body.replace("n == LATER", "m == 1 && n != 3")))[0].verdict == "proved"
    assert checked(compiled(body.replace("n == LATER", "m == 1 && n != 4")))[0].verdict == "faulty"


@pytest.mark.parametrize(("first", "verdict"), [("1", "proved"), ("T != 9", "faulty")])
def test_a_loops_first_trip_writes_for_the_other_lanes_of_later_ones(first, verdict):
    body = f"""ROLLED for (int i = 0; i < n; ++i) {{
      if ({first}) ((volatile float *)s)[T] = in[i];
      a += ((volatile float *)s)[T ^ 1];
    }}"""
    assert checked(compiled(body))[0].verdict == verdict
