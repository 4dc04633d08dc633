"""An op's generic form, against mlir-opt's print of the whole file."""

import re

from ldsx import Document
from ldsx.syntax.name_lookup import names_of
from ldsx.toolchain.compilers import find_toolchain
from ldsx.toolchain.lone_op import generic_form
from tests.kernels import kernel, mlir_opt
from tests.support import llvm_tool

BODY = """
%far = arith.addi %t, %t overflow<nsw> : index loc("kernel.py":3:1)
%half = affine.apply affine_map<()[s0] -> (s0 floordiv 2)>()[%far]
%low, %high = arith.mului_extended %half, %t : index
memref.store %v, %s[%half] : !s
"""


def test_it_is_what_mlir_prints_but_for_the_names():
    text = kernel(BODY)
    tree, toolchain = Document(text).tree, find_toolchain(llvm_tool("mlir-opt"))
    printed = mlir_opt(text, "--mlir-print-op-generic", "--mlir-print-local-scope")
    nameless = re.sub(r"%[\w#]+(:\d)?(, %\w+ =| =)?", "%", printed)
    for line in BODY.strip().splitlines():
        op = tree.ops_at(text.index(line))[-1]
        form = generic_form(op, names_of(tree), toolchain)
        assert re.findall(r"%\w+", form) == re.findall(r"%\w+", line)
        assert re.sub(r"%[\w#]+(:\d)?(, %\w+ =| =)?", "%", form.partition('"')[2]) in nameless
