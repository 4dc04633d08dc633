"""A kernel's metadata, from an object and from a listing that LLVM made of one module."""

import subprocess

import pytest

from ldsx.hardware.code_objects import read_assembly_metadata, read_metadata
from tests.support import llvm_tool

MODULE = """
@tile = internal addrspace(3) global [96 x i32] undef
define amdgpu_kernel void @other() { ret void }
define amdgpu_kernel void @"NAME"(ptr addrspace(1) %out, i16 %n) #0 !reqd_work_group_size !0 {
  %at = getelementptr i32, ptr addrspace(3) @tile, i16 %n
  %x = load volatile i32, ptr addrspace(3) %at
  store i32 %x, ptr addrspace(1) %out
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="96,96" }
!0 = !{i32 48, i32 2, i32 1}
"""


@pytest.mark.parametrize(("chip", "wave"), [("gfx942", 64), ("gfx1100", 32)])
@pytest.mark.parametrize("name", ["k", "true", "a.b$c"])
def test_a_listing_says_what_its_object_says(chip, wave, name):
    def compiled(kind):
        flags = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}", f"-filetype={kind}"]
        text = MODULE.replace("NAME", name).encode()
        return subprocess.check_output([llvm_tool("llc"), *flags], input=text)

    listing = compiled("asm").decode()
    found = read_assembly_metadata(listing, name)
    assert found == read_metadata(compiled("obj"), name)
    assert (found.argument_sizes, found.static_bytes, found.wave) == ((8, 2), 384, wave)
    assert (found.max_threads, found.required_block) == (96, (48, 2, 1))
    assert read_assembly_metadata(listing, "absent") is None
