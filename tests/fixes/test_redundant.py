"""A barrier is redundant if the kernel is proved without it, and it orders no global access."""

import re

import pytest

from ldsx import Document, Options
from tests.kernels import assert_marked, kernel
from tests.sources import hip
from tests.support import ldsx_json

NOTE = "// ^ note redundant-barrier"
STORE = "%peer = arith.xori %t, %c64 : index\nmemref.store %v, %s[%t] : !s\n"
READ = "%w = memref.load %s[%peer] : !s\nmemref.store %w, %out[%t] : !global\n"
OWN = READ.replace("%peer", "%t")


@pytest.mark.parametrize(
    "body",
    [
        f"{STORE}gpu.barrier\n{READ}",
        f"{STORE}gpu.barrier\ngpu.barrier {NOTE}\ngpu.barrier {NOTE}\n{READ}",
        f"{STORE}gpu.barrier\n{READ}gpu.barrier {NOTE} orders no global access",
        f"{STORE}gpu.barrier {NOTE} unless %in overlaps %out\n{OWN}",
        # Each thread writes the very element that it has read.
        f"{STORE}gpu.barrier {NOTE}\n{OWN.replace('%out', '%in')}",
        # It orders a global store with another thread's load, or a load with a store.
        f"{STORE}memref.store %v, %out[%t] : !global\ngpu.barrier\n%x = memref.load %out[%peer] : !global\n{OWN}",
        f"{STORE}gpu.barrier\n{OWN.replace('%out[%t]', '%in[%peer]')}",
        # The second is needed only from the second trip on.
        f"scf.for %i = %c0 to %n step %c4096 {{\n{STORE}gpu.barrier\n{READ}gpu.barrier\n}}",
        # A kernel that is not proved gets no note.
        f"{STORE}gpu.barrier\ngpu.barrier\n{READ}memref.store %w, %s[%t] : !s // ^ error race",
    ],
)
def test_barriers_that_can_go_are_marked(body):
    assert_marked(kernel(body, arguments="%n: index"), redundant_barriers=True)


def test_a_barrier_that_only_some_values_need_is_kept():
    body = f"""{STORE}gpu.barrier
%odd = arith.cmpi eq, %n, %c7 : index
%at = arith.select %odd, %peer, %t : index
%x = memref.load %s[%at] : !s
gpu.barrier
memref.store %x, %s[%t] : !s
gpu.barrier
{READ}"""
    assert_marked(kernel(body, arguments="%n: index"), redundant_barriers=True)


SOURCE = """
KERNEL k(float *out) {
  __shared__ float s[256];
  float sum = 0;
  _Pragma("unroll") for (int i = 0; i < 3; i++) {
    s[T] = sum + T;
    sync();
    sum += s[T ^ 64];
    sync();
  }
  out[T] = sum;
  sync();
}"""


def notes(text, name):
    report = Document(text, name, Options(redundant_barriers=True)).check()
    return [each.line for each in report.findings if each.code == "redundant-barrier"]


@pytest.mark.parametrize(("form", "name"), [("-emit-llvm", "k.ll"), ("-S", "k.s")])
def test_compiled_code_is_tried_too(form, name):
    text = hip(SOURCE, "-O2", form=form)
    lines = enumerate(text.splitlines(), 1)
    barriers = [
        n for n, line in lines if re.search(r"call void @llvm.amdgcn.s.barrier|s_barrier", line)
    ]
    assert notes(text, name) == barriers[-2:]


def test_the_copies_of_an_unrolled_barrier_go_together_or_not_at_all():
    source = SOURCE.replace(
        "sync();",
        '__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier();',
    )
    assert len(notes(hip(source, "-O2", "-g"), "k.ll")) == 1


def test_the_command_looks_only_on_request(tmp_path):
    (file := tmp_path / "k.mlir").write_text(kernel(f"{STORE}gpu.barrier\ngpu.barrier\n{READ}"))
    assert ldsx_json("check", file)["findings"] == []
    report = ldsx_json("check", file, "--redundant-barriers", "--strict")
    assert [each["code"] for each in report["findings"]] == ["redundant-barrier"]
    assert report["kernels"][0]["verdict"] == "proved"
