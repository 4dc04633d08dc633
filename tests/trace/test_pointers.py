"""LDS pointers through integers, structs, tables and calls are followed, or said not to be."""

import re

import pytest

from ldsx import Document, Options
from tests.ir.programs import CORRECT, RACY
from tests.sources import CLEAN, INCOMPLETE, faulty, hip, judged, llvm_kernel, piped

LEVELS = ["-O0", "-O2"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", RACY)
def test_the_race_is_found_and_its_twin_is_clean(name, level):
    assert judged(hip(RACY[name], level), dynamic=4096) == faulty("race")
    assert judged(hip(CORRECT[name], level), dynamic=4096) == CLEAN


@pytest.mark.parametrize("level", LEVELS)
def test_an_integer_keeps_the_bounds_of_its_buffer(level):
    source = CORRECT["integer round trip"].replace("b + 4 * T", "b + 4 * T + 4")
    assert judged(hip(source, level)) == faulty("out-of-bounds")


@pytest.mark.parametrize(("level", "racy"), [("-O0", INCOMPLETE), ("-O2", faulty("race", "warning"))])  # fmt: skip
def test_a_pointer_that_data_chooses_needs_its_barrier(level, racy):
    source = """KERNEL k(float *o) { __shared__ float s[260];
      float *p = o[0] > 0 ? s : o; p[T] = 1; sync(); o[T] = p[255 - T]; }"""
    assert judged(hip(source, level)) == CLEAN
    assert judged(hip(source.replace("sync();", ""), level)) == racy


LOST = {
    "through LDS": "__shared__ float *p; if (!T) p = s; sync(); p[T] = 1; o[T] = p[255 - T];",
    "through global memory": "*(float *volatile *)o = s; (*(float *volatile *)o)[T] = 1; o[T] = s[0];",
    "plus a loaded integer": "((float *)((unsigned long)s + ((int *)o)[T]))[0] = 1; o[T] = s[T];",
    "in a table at a loaded index": "float *p[3] = {s, o, s + 1}; p[((int *)o)[0]][T] = 1; o[T] = s[T];",
    "inside a struct that is passed on": "Box box{s}; fill(&box); sync(); o[T] = s[T];",
    "as an integer that is passed on": "poke((unsigned long)s); sync(); o[T] = s[T];",
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", LOST)
def test_a_pointer_that_is_lost_is_never_clean_and_never_an_error(name, level):
    around = "struct Box { float *p; }; DEVICE void fill(Box *), poke(unsigned long);"
    source = f"{around} KERNEL k(float *o) {{ __shared__ float s[260]; {LOST[name]} }}"
    assert judged(hip(source, level)) == INCOMPLETE


def llc_size(text, kernel):
    listing = piped("llc", text, "-mcpu=gfx942")
    return int(re.search(rf"\.amdhsa_kernel {kernel}\n\s+\S+segment_fixed_size (\d+)", listing)[1])


INDIRECT = """
@far = internal addrspace(3) global [1000 x i32] poison
@never = internal addrspace(3) global [77 x i32] poison
@table = addrspace(1) {} ptr @taken
define void @taken() {{
  store volatile i32 1, ptr addrspace(3) @far
  ret void
}}
define internal void @only_called_elsewhere() {{
  store volatile i32 1, ptr addrspace(3) @never
  ret void
}}
define amdgpu_kernel void @other() {{
  call void @only_called_elsewhere()
  ret void
}}
"""


@pytest.mark.parametrize(
    ("kind", "verdicts"), [("global", {"incomplete"}), ("constant", {"tested", "proved"})]
)
def test_lds_behind_an_indirect_call_counts_as_in_llc(kind, verdicts):
    body = "store volatile i32 1, ptr addrspace(3) %own\n%f = load ptr, ptr addrspace(1) @table\ncall void %f()"
    text = llvm_kernel(body, INDIRECT.format(kind))
    document = Document(text)
    sizes = {kernel.name: document.map(kernel).static_bytes for kernel in document.kernels}
    assert sizes == {name: llc_size(text, name) for name in ("k", "other")}
    assert document.check("k").kernels[0].verdict in verdicts


@pytest.mark.parametrize("name", ["function pointer", "bump allocator", "table of pointers"])
def test_ir_that_llvm_has_laid_out_keeps_its_places(name):
    text = hip(CORRECT[name], "-O2")
    lowered = piped("opt", text, "-S", "-passes=amdgpu-lower-module-lds")
    before, after = (
        Document(each, options=Options(dynamic=4096)).map() for each in (text, lowered)
    )
    assert after.static_bytes == before.static_bytes == llc_size(text, "k")
    assert [(a.start, a.end) for a in after.accesses] == [(a.start, a.end) for a in before.accesses]


def test_absolute_symbols_are_where_they_say():
    text = llvm_kernel("store volatile i32 1, ptr addrspace(3) %own", "!0 = !{i32 512, i32 513}")
    text = text.replace("align 16", "align 16, !absolute_symbol !0")
    text = text.replace('"target-cpu"', '"amdgpu-lds-size"="3000" "target-cpu"')
    lds = Document(text).map()
    assert (lds.buffers[0].offset, lds.static_bytes) == (512, llc_size(text, "k"))
