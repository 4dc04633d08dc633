"""A slip of one character is named, and never leaves a wrong total."""

import json

import pytest

from ldsx import Document
from tests.support import ldsx

KERNEL = """gpu.module @m {
  gpu.func @k(%i: index, %v: i32)
      workgroup(%a: memref<256xi32, 3> {llvm.align = 16 : i64}, // the first
                %b: memref<64xi32, 3> loc("k.py":1:2)) kernel {
    memref.store %v, %a[%i] : memref<256xi32, 3>
    memref.store %v, %b[%i] : memref<64xi32, 3>
    %x = memref.load %a[%i] : memref<256xi32, 3>
    %y = memref.load %b[%i] : memref<64xi32, 3>
    gpu.printf "%d %d", %x, %y : i32, i32
    gpu.return
  }
}
"""


def test_the_whole_list_is_no_slip():
    assert Document(KERNEL).map().total_bytes == (256 + 64) * 4


@pytest.mark.parametrize(
    ("old", "new"),
    [("},", "}"), ("},", "};"), ("%b:", "%b"), ("%b:", "b:"), ("workgroup", "workgrop")],
)
def test_a_slip_among_the_buffers_leaves_no_total(old, new):
    done = ldsx("map", "-", "--json", input=KERNEL.replace(old, new, 1))
    assert done.returncode == 2 and "expected" in done.stderr
    assert json.loads(done.stdout)["kernels"][0]["total_bytes"] is None


@pytest.mark.parametrize(
    ("character", "name"),
    [("\xa0", "U+00A0 NO-BREAK SPACE"), ("\u200b", "U+200B ZERO WIDTH SPACE")],
)
@pytest.mark.parametrize("before", ["%x =", "%b:"])
def test_an_invisible_character_is_named(character, name, before):
    done = ldsx("check", "-", input=KERNEL.replace(before, character + before))
    assert done.returncode == 1 and name in done.stdout
