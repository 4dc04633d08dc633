"""A kernel that reads unwritten bytes is proved only if it drops them whatever its inputs."""

import pytest

from ldsx import Document
from tests.sources import llvm_kernel

READ = """
  %low = icmp ult i32 %t, 128
  br i1 %low, label %write, label %read
write:
  store i32 %t, ptr addrspace(3) %own
  br label %read
read:
  %x = load i32, ptr addrspace(3) %own
  %b = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = icmp eq i32 %b, 0
"""
STORE = "store i32 %y, ptr addrspace(1) %out"


def later(body):
    return f"br i1 %first, label %end, label %more\nmore:\n{body}\nbr label %end\nend:"


DROP = "%y = select i1 %low, i32 %x, i32 0"


@pytest.mark.parametrize(
    ("rest", "is_proved"),
    [
        (f"{DROP}\n{STORE}", True),
        (f"{DROP}\n{later(STORE)}", True),
        # In workgroup 0, which the first run takes, each of these drops it too.
        (f"%y = select i1 %first, i32 0, i32 %x\n{STORE}", False),
        (f"%y = mul i32 %x, %b\n{STORE}", False),
        (f"%y = and i32 %x, %b\n{STORE}", False),
        (f"%y = add i32 %x, 1\n{later(STORE)}", False),
    ],
)
def test_a_sample_that_drops_it_proves_nothing(rest, is_proved):
    (checked,) = Document(llvm_kernel(READ + rest)).check().kernels
    assert (checked.verdict == "proved") == is_proved
