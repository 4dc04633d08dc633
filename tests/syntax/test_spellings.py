"""However a valid file is spaced or spelled, it gets the result of its tidy form."""

import re
import subprocess

import pytest

from ldsx import Document, Options, verify_and_check
from ldsx.syntax.locations import origin_in
from ldsx.syntax.tree import Tree
from tests.support import llvm_tool

LLVM = """target triple = "amdgcn-amd-amdhsa"
%row = type { [64 x i32] }
@tile = internal addrspace(3) global [2 x %row] poison, align 16
define internal void @put(ptr addrspace(3) %to, i32 %what) {
  store i32 %what, ptr addrspace(3) %to, align 4
  ret void
}
define amdgpu_kernel void @flip(ptr addrspace(1) %out) #0 {
  %1 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr inbounds i32, ptr addrspace(3) @tile, i32 %1
  call void @put(ptr addrspace(3) %mine, i32 %1)
  %old = atomicrmw add ptr addrspace(3) %mine, i32 1 syncscope("workgroup") monotonic, align 4
  br label %2
2:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br label %read
read:
  %3 = mul nsw i32 %1, -1
  %far = add i32 %3, 127
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %far
  %got = load i32, ptr addrspace(3) %other, align 4
  store i32 %got, ptr addrspace(1) %out, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
attributes #0 = { "target-cpu"="gfx942" "amdgpu-flat-work-group-size"="128,128" }
"""
DROPPED = "/* old; it's gone\ndefine amdgpu_kernel void @old() {\n  ret i32 %gone\n}\n*/\n"
LLVM_SPELLINGS = {
    "tidy": lambda t: t,
    "spaced": lambda t: re.sub(r"[()]", r" \g<0> ", t).replace("align", "align  "),
    "tabs": lambda t: t.replace(" ", "\t"),
    "comments": lambda t: t.replace(", ", ', /* %no, "} */ '),
    "dropped function": lambda t: t.replace("define amdgpu", f"{DROPPED}define amdgpu"),
    "hex": lambda t: t.replace("127", "u0x7F").replace("-1\n", "s0x0FF\n").replace("64", "u0x40"),
    "unnamed": lambda t: re.sub(r"%\d = |2:\n", "", t),
    "quoted definitions": lambda t: re.sub(r"%([a-z]+) =", r'%"\1" =', t),
    "quoted uses": lambda t: re.sub(r"%([a-z]+)\b(?! =)", r'%"\1"', t),
    "quoted label": lambda t: t.replace("read:", '"read":'),
    "aliases": lambda t: (
        t.replace("call void @put", "call void @set").replace("@tile, i32 %far", "@too, i32 %far")
        + "@set = internal unnamed_addr alias void (ptr addrspace(3), i32), ptr @put\n"
        + "@same = internal alias i32, ptr addrspace(3) @tile\n"
        + "@too = internal alias i32, ptr addrspace(3) @same\n"
    ),
    "alias of a part": lambda t: (
        t.replace("@tile, i32 %far", "@half, i32 %far").replace("127", "63")
        + "@half = alias i32, getelementptr (i8, ptr addrspace(3) @tile, i32 256)\n"
    ),
    "one line": lambda t: t.replace("\n", " "),
    "two on a line": lambda t: t.replace(")\n  fence", ") fence"),
    "a token a line": lambda t: t.replace(" ", "\n").replace("target\ntriple\n", "target triple "),
}

LDS = "memref<128xi32, #gpu.address_space<workgroup>>"
MLIR = f"""gpu.module @m [#rocdl.target<chip = "gfx942">] {{
memref.global "private" constant @last : memref<1xi32> = dense<[127]>
gpu.func @flip() workgroup(%tile : {LDS}) kernel
    attributes {{known_block_size = array<i32: 128, 1, 1>}} {{
%zero = arith.constant 0 : index
%t = gpu.thread_id x
%table = memref.get_global @last : memref<1xi32>
%n = memref.load %table[%zero] : memref<1xi32>
%end = arith.index_cast %n : i32 to index
%far = index.sub %end, %t
%own = index.add %t, %zero
memref.store %n, %tile[%own] : {LDS}
gpu.barrier
%old = memref.generic_atomic_rmw %tile[%far] : {LDS} {{
^bb0(%now: i32):
memref.atomic_yield %n : i32
}}
gpu.return
}}
}}
"""
MLIR_SPELLINGS = {
    "tidy": lambda t: t,
    "wrapped": lambda t: t.replace(", %", ",\n  %").replace(" = ", " =\n  ").replace(" :", "\n :"),
    "tight": lambda t: t.replace(" = dense", " =dense"),
}


def accepts(tool, text):
    command = [llvm_tool(tool), "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode == 0


def outcome(text):
    report = Document(text).check()
    faults = {each.code for each in report.findings if each.is_fault}
    return [kernel.verdict for kernel in report.kernels], faults


@pytest.mark.parametrize("spelling", LLVM_SPELLINGS)
def test_llvm_ir(spelling):
    respell = LLVM_SPELLINGS[spelling]
    text = respell(LLVM)
    assert accepts("llvm-as", text)
    assert not verify_and_check(Document(text)).errors
    assert outcome(text) == (["proved"], set())
    racy = respell(LLVM.replace("  call void @llvm.amdgcn.s.barrier()\n", ""))
    assert outcome(racy) == (["faulty"], {"race"})


@pytest.mark.parametrize("spelling", MLIR_SPELLINGS)
def test_mlir(spelling):
    text = MLIR_SPELLINGS[spelling](MLIR)
    assert accepts("mlir-opt", text)
    assert outcome(text) == (["proved"], set())
    assert outcome(text.replace("gpu.barrier\n", "")) == (["faulty"], {"race"})


@pytest.mark.parametrize("opcode", ["store i32 %got", "call void @put", "fence syncscope"])
def test_a_misspelled_opcode_does_not_join_the_line_above(opcode):
    text = LLVM.replace(opcode, f"x{opcode}", 1)
    line = text.count("\n", 0, text.index(f"x{opcode}")) + 1
    assert [error.line for error in verify_and_check(Document(text)).errors] == [line]


def test_an_edit_opens_and_closes_a_comment_around_a_function():
    hidden = LLVM.replace("define internal", "/*\ndefine internal").replace("}\ndef", "}\n*/\ndef")
    tree = None
    for text, functions in (LLVM, 2), (hidden, 1), (LLVM, 2):
        tree = Tree(text, tree)
        assert sum(op.is_function for op in tree.walk()) == functions


@pytest.mark.parametrize(
    "text", ['loc( "a.py" : 3 : 4 )', 'loc(callsite ( "a.py" :3 :4 at "b.py":1:1 ))']
)
def test_spaces_in_a_location(text):
    origin = origin_in(text)
    assert (origin.file, origin.line, origin.column) == ("a.py", 3, 4)


@pytest.mark.parametrize(
    ("type", "newer", "older"),
    [
        ("float", "f0x42800000", "64.0"),
        ("half", "f0x5400", "64.0"),
        ("double", "f0x4050000000000000", "64.0"),
        ("float", "+0x1.0p6", "64.0"),
        ("float", "+inf", "0x7FF0000000000000"),
        ("half", "-inf", "0xHFC00"),
        ("float", "+qnan", "0x7FF8000000000000"),
        ("float", "+nan(0x3F)", "0x7FF8000000000000"),
    ],
)
def test_llvm_23_spells_floats_in_new_ways(type, newer, older):
    """Threads below the number each get a cell; the others all write the first."""

    def findings(number):
        text = f"""@s = addrspace(3) global [128 x i32] poison
define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="128,128" {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %f = uitofp i32 %t to {type}
  %low = fcmp ult {type} %f, {number}
  %unused = call {type} @llvm.maxnum({type} %f, {type} {number})
  %pair = fadd <2 x {type}> zeroinitializer, <{type} {number}, {type} 1.0>
  %i = select i1 %low, i32 %t, i32 0
  %p = getelementptr i32, ptr addrspace(3) @s, i32 %i
  store i32 %t, ptr addrspace(3) %p
  ret void
}}"""
        report = Document(text, options=Options(block=(128, 1, 1))).check()
        return [(each.code, each.message) for each in report.findings], report.coverage

    assert findings(newer) == findings(older)
    is_shared = older in ("64.0", "0xHFC00")
    assert [code for code, _ in findings(newer)[0]].count("race") == is_shared
