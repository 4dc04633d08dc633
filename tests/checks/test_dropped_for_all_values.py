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


def looping(body, last):
    return f"""br label %loop
loop:
  %i = phi i32 [ 0, %read ], [ %next, %loop ]
  %start = icmp eq i32 %i, 0
  {body}
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, {last}
  br i1 %again, label %loop, label %end
end:"""


def only_if(condition, body):
    return f"br i1 {condition}, label %then, label %end\nthen:\n{body}\nbr label %end\nend:"


OWN_BLOCK = "%at = getelementptr i32, ptr addrspace(1) %out, i32 %b\n"
PARKED = "store i32 %x, ptr addrspace(3) %own\n%z = load i32, ptr addrspace(3) %own\n"
DROP = "%y = select i1 %low, i32 %x, i32 0"


@pytest.mark.parametrize(
    ("rest", "is_proved"),
    [
        (f"{DROP}\n{STORE}", True),
        (f"{DROP}\n{later(STORE)}", True),
        (OWN_BLOCK + only_if("%low", "store i32 %x, ptr addrspace(1) %at"), True),
        (f"{PARKED}%y = select i1 %low, i32 %z, i32 0\n{later(STORE)}", True),
        (looping(f"{DROP}\n{STORE}", 3), True),
        # In workgroup 0, which the first run takes, each of these drops it too.
        (f"%y = select i1 %first, i32 0, i32 %x\n{STORE}", False),
        (f"%y = mul i32 %x, %b\n{STORE}", False),
        (f"%y = and i32 %x, %b\n{STORE}", False),
        (f"%y = add i32 %x, 1\n{later(STORE)}", False),
        (f"{PARKED}%y = add i32 %z, 1\n{later(STORE)}", False),
        (
            "store i32 %x, ptr addrspace(3) %own\n"
            + later(f"%y = load i32, ptr addrspace(3) %own\n{STORE}"),
            False,
        ),
        (
            "%in = icmp ult i32 %t, %b\n" + only_if("%in", "store i32 %x, ptr addrspace(1) %out"),
            False,
        ),
        (looping(f"%y = select i1 %start, i32 0, i32 %x\n{STORE}", "%b"), False),
        (
            looping(
                "br i1 %start, label %on, label %use\nuse:\nstore i32 %x, ptr addrspace(1) %out\nbr label %on\non:",
                "%b",
            ).replace("%next, %loop", "%next, %on"),
            False,
        ),
    ],
)
def test_a_sample_that_drops_it_proves_nothing(rest, is_proved):
    (checked,) = Document(llvm_kernel(READ + rest)).check().kernels
    assert (checked.verdict == "proved") == is_proved
