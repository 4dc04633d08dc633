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


def check(attribute):
    return Document(KERNEL.format(attribute), options=Options(block=(1, 1, 1))).check()


@pytest.mark.parametrize(
    ("attribute", "requires"),
    [
        ("range(i32 0, 100)", ()),
        ("range(i32 0, 200)", ("n <= 99",)),
        ("range(i32 5, 2)", ("0 <= n <= 99",)),
        ("", ("0 <= n <= 99",)),
    ],
)
def test_only_what_a_range_leaves_open_is_required(attribute, requires):
    (kernel,) = check(attribute).kernels
    assert (kernel.verdict, kernel.requires) == ("proved", requires)


def test_a_range_that_is_one_too_wide_is_a_fault_of_its_last_value():
    report = check("range(i32 0, 101)")
    (finding,) = report.findings
    assert (report.kernels[0].verdict, finding.code) == ("faulty", "out-of-bounds")
    assert "%n = 100" in finding.message
