"""What a Triton author meets first: a file's odd name, an older release, a lone `.ttgir`."""

import shutil

from tests.support import EXAMPLES
from tests.triton.support import Desk, faults

MATMUL = """
import sys

import triton
import triton.language as tl
from aot import build


@triton.jit
def product(A, B, C, K):
    r = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for i in range(0, K, 64):
        a = tl.load(A + r[:, None] * 1024 + (i + r)[None, :])
        b = tl.load(B + (i + r)[:, None] * 64 + r[None, :])
        total = tl.dot(a, b, total)
    tl.store(C + r[:, None] * 64 + r[None, :], total - tl.max(total, 1)[:, None])


element = sys.argv[1]
build(product, dict(A=element, B=element, C="*fp32", K="i32"), {}, num_warps=4, num_stages=2)
"""


def lone_ttgir(desk, element):
    (desk.folder / "product.py").write_text(MATMUL)
    [entry] = desk.capture("product.py", element)
    return shutil.copy(entry / "product.ttgir", desk.folder / "lone.ttgir")


def test_the_example_is_proved_once_it_is_fixed(desk):
    shutil.copy(EXAMPLES / "gemm.py", desk.folder / "example.py")
    desk.capture("example.py")
    assert desk.ldsx("check", "example.py", "--fix").stdout.count("fixed example.py") == 2
    desk.capture("example.py")
    report = desk.check("example.py")
    assert not faults(report) and [each["verdict"] for each in report["kernels"]] == ["proved"]


def test_a_name_that_assembly_escapes_gives_the_plain_name_s_findings(desk):
    odd = "tüv 瓦片.py"
    shutil.copy(desk.folder / "tiles.py", desk.folder / odd)
    assert f"ldsx capture '{odd}' --target" in desk.ldsx("check", odd).stderr
    [entry] = desk.capture(odd, "hasty")
    line = desk.line(odd, "early = ")
    for opened in (odd, entry / "hasty.amdgcn"):
        found = [each for each in desk.check(opened)["findings"] if each["severity"] != "note"]
        assert [(e["origin"]["file"], e["origin"]["line"]) for e in found] == [
            (str(desk.folder / odd), line)
        ]


def test_an_older_triton_s_bare_barriers_are_judged_by_their_code(tmp_path, with_older_triton):
    desk = Desk(tmp_path, with_older_triton)
    lone = lone_ttgir(desk, "*fp16")
    for opened in ("product.py", lone):
        report = desk.check(opened)
        [kernel] = report["kernels"]
        assert all("conflict" in each for each in faults(report))
        assert kernel["verdict"] == "tested" and "no fences" in kernel["reasons"][0]


def test_a_pipelined_line_has_one_conflict_for_each_tensor_in_a_ttgir(desk):
    lone = lone_ttgir(desk, "*fp32")
    found = [each for each in desk.check(lone)["findings"] if each["code"] == "bank-conflict"]
    keys = [(each["origin"]["line"], each["buffer"]) for each in found]
    assert len(keys) == len(set(keys)) and any(each["related"] for each in found)
