"""CUDA Fortran through flang, as FIR and as HLFIR."""

import subprocess

import pytest

from ldsx import Document, Options
from tests.support import llvm_tool

SOURCE = """
module kernels
contains
  attributes(global) subroutine turn(a)
    real :: a(32, 32)
    real, shared :: tile(0:32, 32), sums(32)
    integer :: x, y, j
    x = threadIdx%x
    y = threadIdx%y
    do j = 0, 24, 8
      tile(x - 1, y + j) = a(x, y + j)
    end do
    if (y == 1) sums(x) = 0
    call syncthreads()
    do j = 24, 0, -8
      a(x, y + j) = tile(y + j - 1, x) + sums(x)
    end do
  end subroutine
end module
"""


@pytest.mark.parametrize("level", ["-emit-fir", "-emit-hlfir"])
def test_shared_arrays_are_traced(tmp_path, level):
    def compiled(source):
        (tmp_path / "k.cuf").write_text(source)
        command = [llvm_tool("flang"), "-fc1", level, "k.cuf", "-o", "-"]
        text = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout
        return Document(text, options=Options(block=(32, 8, 1)))

    document = compiled(SOURCE)
    assert document.check().findings == ()
    lds = document.map()
    assert {buffer.name: buffer.bytes for buffer in lds.buffers} == {
        "tile": 33 * 32 * 4,
        "sums": 128,
    }
    assert [(a.decided, a.end - a.start) for a in lds.accesses] == [
        (True, 33 * 32 * 4 - 4),
        (True, 128),
    ] * 2
    for old, new, code in (
        ("call syncthreads()", "", "race"),
        ("j = 0, 24", "j = 0, 32", "out-of-bounds"),
        ("j = 0, 24", "j = 0, 16", "uninitialized-read"),
    ):
        assert {finding.code for finding in compiled(SOURCE.replace(old, new)).check().errors} == {
            code
        }
