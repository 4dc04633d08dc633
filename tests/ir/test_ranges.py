"""A parameter's `range` narrows the values that are checked."""

import pytest

from ldsx import Document, Options

KERNEL = """@words = internal addrspace(3) global [100 x i32] undef
define amdgpu_kernel void @k(i32 noundef {} %n) {{
  %p = getelementptr i32, ptr addrspace(3) @words, i32 %n
  store i32 0, ptr addrspace(3) %p
  ret void
}}
"""


@pytest.mark.parametrize(
    ("attribute", "needs_more"),
    [
        ("range(i32 0, 100)", False),
        ("range(i32 0, 101)", True),
        ("range(i32 5, 2)", True),
        ("", True),
    ],
)
def test_a_range_that_keeps_an_index_inside_leaves_nothing_to_require(attribute, needs_more):
    (kernel,) = Document(KERNEL.format(attribute), options=Options(block=(1, 1, 1))).check().kernels
    assert bool(kernel.requires) == needs_more
    assert needs_more or kernel.verdict == "proved"
