"""The op table is whole, and what a row does not account for makes a kernel `incomplete`."""

from typing import get_args

import pytest

from ldsx import Document
from ldsx.ir.amdgcn import rows as lifted
from ldsx.ir.dialects import ROWS, row_of_op
from ldsx.ir.rows import Opcode
from ldsx.syntax.llvm.instructions import BINARY, CASTS
from ldsx.trace import semantics
from ldsx.trace.transfer import TRANSFERS
from tests.kernels import kernel, mlir_opt
from tests.sources import CLEAN, INCOMPLETE, judged, llvm_kernel, piped


def test_every_opcode_has_a_row_and_a_transfer_function():
    assert semantics.__all__
    assert set(TRANSFERS) == set(get_args(Opcode)) == {row.opcode for row in (*ROWS, *lifted.ROWS)}


def test_every_arithmetic_instruction_of_llvm_has_a_row():
    assert [name for name in (*BINARY, *CASTS) if row_of_op(f"llvm.{name}") not in ROWS] == []


STORE_AND_LOAD = """
  store i32 %t, ptr addrspace(3) %own, align 4{}
  %w = load i32, ptr addrspace(3) %own, align 4
  store i32 %w, ptr addrspace(1) %out"""


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [("", CLEAN), (", !nontemporal !0", CLEAN), (", !vendor.async !0", INCOMPLETE)],
)
def test_unknown_metadata_in_llvm_ir(metadata, expected):
    text = llvm_kernel(STORE_AND_LOAD.format(metadata), "!0 = !{i32 1}")
    piped("opt", text, "-disable-output")
    assert judged(text) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("store i32 %t, ptr addrspace(3)", "store deferred i32 %t, ptr addrspace(3)"),
        ("sub i32 255", "sub saturating i32 255"),
        ("  ret void", '  fence syncscope("quad") release\n  ret void'),
        ("  ret void", '  call void asm sideeffect "s_waitcnt vmcnt(N)", ""()\n  ret void'),
    ],
)
def test_unknown_words_in_llvm_ir(old, new):
    text = llvm_kernel(STORE_AND_LOAD.format("").replace("%own", "%mirror"))
    assert judged(text) == CLEAN
    assert judged(text.replace(old, new, 1)) == INCOMPLETE


MLIR = """%i = arith.addi %t, %c0 {} : index
memref.store %v, %s[%i] {} : !s
gpu.barrier {}
%w = memref.load %s[%c0] : !s
memref.store %w, %out[%t] {} : !global"""


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        (("", "", "", ""), None),
        (("overflow<nsw>", "{nontemporal = true}", "", ""), None),
        (("{vendor.wraps_at = 64}", "", "", ""), "vendor.wraps_at"),
        (("", "{vendor.async}", "", ""), "vendor.async"),
        (("", "", "{vendor.waves = 2}", ""), "vendor.waves"),
        (("", "", "", "{vendor.streaming}"), None),  # nothing in LDS depends on a global store
    ],
)
def test_unknown_attributes_in_mlir(attributes, named, generic):
    text = kernel(MLIR.format(*attributes))
    text = mlir_opt(text, "--mlir-print-op-generic") if generic else text
    (verdict,) = Document(text).check().kernels
    assert verdict.verdict == ("incomplete" if named else "proved")
    assert all(f"'{named}'" in reason for reason in verdict.reasons)


def test_an_unknown_keyword_in_custom_syntax():
    assert judged(kernel(MLIR.format("", "", "lazily", ""))) == INCOMPLETE
