"""Fences, alias scopes and atomics in LLVM IR and in the LLVM dialect, against what llc emits."""

import re

import pytest

from ldsx import Document, Options
from tests.sources import CLEAN, faulty, judged, llvm_kernel, piped

METADATA = """
!0 = !{!"amdgpu-synchronize-as", !"global"}
!1 = !{!"amdgpu-synchronize-as", !"local"}
!2 = !{!0, !1}
!3 = distinct !{!3}
!4 = distinct !{!4, !3}
!5 = distinct !{!5, !3}
!6 = !{!4}
!7 = !{!5}
!8 = !{!9, !9, i64 0}
!9 = !{!"int", !10, i64 0}
!10 = !{!"types"}
@other = internal addrspace(3) global i32 poison
"""
READ = "%w = load i32, ptr addrspace(3) {}\nstore i32 %w, ptr addrspace(1) %out"
FETCH = """%first = and i32 %t, 192
%base = getelementptr i32, ptr addrspace(3) @s, i32 %first
call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %out, ptr addrspace(3) %base, i32 4, i32 0, i32 0)"""
BARRIER = "call void @llvm.amdgcn.s.barrier()"


def waits_between(text, first, counter, second):
    listing = piped("llc", text)
    return f"{counter}(0)" in re.search(rf"{first}(.*?){second}", listing, re.DOTALL)[1]


FENCES = [
    *(
        f'syncscope("{scope}") release'
        for scope in ("singlethread", "wavefront", "workgroup", "agent")
    ),
    *(
        f'syncscope("{scope}") seq_cst'
        for scope in ("wavefront-one-as", "workgroup-one-as", "one-as")
    ),
    *(f'syncscope("workgroup") release, !mmra !{node}' for node in range(3)),
    'syncscope("workgroup") acquire',
    "acq_rel",
]


@pytest.mark.parametrize("fence", FENCES)
def test_a_fence_completes_stores_exactly_where_llc_waits(fence):
    body = (
        f"store i32 %t, ptr addrspace(3) %own\nfence {fence}\n{BARRIER}\n{READ.format('%mirror')}"
    )
    text = llvm_kernel(body, METADATA)
    is_safe = waits_between(text, "ds_write", "lgkmcnt", "s_barrier")
    expected = CLEAN if is_safe else faulty("unfenced-barrier", "warning")
    assert judged(text) == judged(piped("mlir-translate", text, "--import-llvm")) == expected


@pytest.mark.parametrize("fence", FENCES)
def test_a_fence_completes_direct_loads_exactly_where_llc_waits(fence):
    text = llvm_kernel(f"{FETCH}\nfence {fence}\n{BARRIER}\n{READ.format('%mirror')}", METADATA)
    is_safe = waits_between(text, "global_load_lds", "vmcnt", "s_barrier")
    assert judged(text) == (CLEAN if is_safe else faulty("missing-wait"))


@pytest.mark.parametrize(
    ("load", "read"),
    [
        ("", ""),
        ("", ", !tbaa !8"),
        ("", ", !alias.scope !7"),
        (", !alias.scope !6", ", !tbaa !8"),
        (", !alias.scope !6", ", !alias.scope !7"),
        (", !alias.scope !6", ", !alias.scope !7, !noalias !6"),
        (", !alias.scope !6", ", !alias.scope !6, !noalias !7"),
        (", !alias.scope !6", ", !noalias !6"),
        ("", ", !alias.scope !7, !noalias !6"),
        (", !alias.scope !6, !noalias !7", ", !alias.scope !7"),
    ],
)
@pytest.mark.parametrize(
    "second", ["", "store atomic i32 0, ptr addrspace(3) @other monotonic, align 4"]
)
def test_alias_information_drops_a_wait_exactly_where_llc_does(load, read, second):
    peer = "%other = xor i32 %t, 1\n%peer = getelementptr i32, ptr addrspace(3) @s, i32 %other"
    text = llvm_kernel(f"{second}\n{FETCH}{load}\n{peer}\n{READ.format('%peer' + read)}", METADATA)
    is_safe = waits_between(text, "global_load_lds", "vmcnt", "ds_read")
    assert judged(text) == (CLEAN if is_safe else faulty("missing-wait"))


def test_tbaa_drops_the_wait_in_mlir_too_but_not_before_llvm_22():
    text = llvm_kernel(f"{FETCH}\n{READ.format('%own, !tbaa !8')}", METADATA)
    assert not waits_between(text, "global_load_lds", "vmcnt", "ds_read")
    imported = piped("mlir-translate", text, "--import-llvm")
    generic = piped("mlir-opt", imported, "--mlir-print-op-generic")
    assert [judged(imported), judged(generic)] == [faulty("missing-wait")] * 2
    assert judged(text + '!llvm.ident = !{!11}\n!11 = !{!"clang version 21.1.0"}\n') == CLEAN


@pytest.mark.parametrize("shape", ["the second half", "the next trip", "one arm"])
def test_a_wait_that_llc_drops_in_spite_of_its_own_scopes_is_a_warning(shape):
    start = "store atomic i32 0, ptr addrspace(3) @other monotonic, align 4\n"
    if shape == "the second half":
        half = "getelementptr inbounds nuw (i32, ptr addrspace(3) @s, i32 128)"
        fetch = FETCH.splitlines()[-1]
        body = f"""{fetch.replace("%base", "@s")}\n{fetch.replace("%base", half)}
%far = getelementptr inbounds nuw i32, ptr addrspace(3) {half}, i32 %t\n{READ.format("%far")}"""
    elif shape == "one arm":
        body = f"""%few = icmp ult i32 %t, 32\nbr i1 %few, label %arm, label %end
arm:\n{FETCH}\nbr label %end\nend:\n{READ.format("%own")}"""
    else:
        body = f"""br label %start\nstart:\nbr label %loop
loop:\n%i = phi i32 [0, %start], [%next, %loop]\n{READ.format("%own")}
call void asm sideeffect "s_waitcnt lgkmcnt(0)", "~{{memory}}"()\n{FETCH}
%next = add i32 %i, 1\n%done = icmp eq i32 %next, 3\nbr i1 %done, label %end, label %loop\nend:"""
    text = llvm_kernel(start + body, METADATA, threads=64)
    for name, each, severity in (("k.s", piped("llc", text), "error"), ("k.ll", text, "warning")):
        findings = Document(each, name, Options(block=(64, 1, 1))).check().findings
        assert {f.severity for f in findings if f.code == "missing-wait"} == {severity}


@pytest.mark.parametrize(("count", "expected"), [(0, CLEAN), (1, faulty("missing-wait"))])
def test_an_inline_wait_takes_its_count_from_its_operand(count, expected):
    wait = f'call void asm sideeffect "s_waitcnt vmcnt($0)", "n"(i32 {count})'
    text = llvm_kernel(f"{FETCH}\n{wait}\n{BARRIER}\n{READ.format('%mirror')}")
    assert f"vmcnt({count})" in piped("llc", text)
    assert judged(text) == expected


@pytest.mark.parametrize("operation", ["xchg", "add", "and", "umax"])
def test_only_an_exchange_needs_no_earlier_value(operation):
    text = llvm_kernel(f"%old = atomicrmw {operation} ptr addrspace(3) %own, i32 %t monotonic")
    imported = piped("mlir-translate", text, "--import-llvm")
    generic = piped("mlir-opt", imported, "--mlir-print-op-generic")
    expected = CLEAN if operation == "xchg" else faulty("uninitialized-read")
    assert [judged(each) for each in (text, imported, generic)] == [expected] * 3
