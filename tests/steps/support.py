"""Kernels with a known story, and passes that break them."""

import re
import subprocess

from tests.support import ROOT, llvm_tool

CASES = ROOT / "tests/cases/passes"
LDS = "#gpu.address_space<workgroup>"

PLANTED = """
from xdsl.dialects import arith, builtin
from xdsl.passes import ModulePass


class DropFirst(ModulePass):
    name = "drop-first"

    def apply(self, ctx, op):
        first = next(e for e in op.walk() if "gpu.barrier" in str(getattr(e, "op_name", "")))
        print("dropping a barrier")
        first.parent.erase_op(first)


class Unpad(ModulePass):
    name = "unpad"

    def apply(self, ctx, op):
        for each in op.walk():
            if isinstance(each, arith.ConstantOp) and each.value.value.data == 33:
                each.properties["value"] = builtin.IntegerAttr(32, builtin.IndexType())


class Chatty(ModulePass):
    name = "chatty"

    def apply(self, ctx, op):
        print("error: only words")
        breakpoint()
        print("after", end="")
"""


def planted(folder):
    (folder / "planted.py").write_text(PLANTED)
    return folder / "planted.py"


def exchanges(*buffers):
    """For each (name, stride, has a barrier): a store, and a load of another wave's element."""
    type = f"memref<4608xf32, {LDS}>"
    body = "".join(
        f"""
    %s{name} = arith.constant {stride} : index
    %i{name} = arith.muli %t, %s{name} : index
    %j{name} = arith.muli %r, %s{name} : index
    memref.store %v, %{name}[%i{name}] : {type}
    {"gpu.barrier" * synchronised}
    %w{name} = memref.load %{name}[%j{name}] : {type}
    memref.store %w{name}, %out{name}[%t] : memref<128xf32>"""
        for name, stride, synchronised in buffers
    )
    outputs = "".join(f", %out{name}: memref<128xf32>" for name, *_ in buffers)
    declared = ",\n      ".join(f"%{name}: {type}" for name, *_ in buffers)
    return f"""gpu.module @m {{
  gpu.func @k(%in: memref<128xf32>{outputs}) workgroup(
      {declared})
      kernel attributes {{known_block_size = array<i32: 128, 1, 1>}} {{
    %last = arith.constant 127 : index
    %t = gpu.thread_id x
    %r = arith.subi %last, %t : index
    %v = memref.load %in[%t] : memref<128xf32>{body}
    gpu.return
  }}
}}
"""


def llvm_log(program, file, *flags):
    done = subprocess.run(
        [llvm_tool(program), *flags, str(file), "-o", "-"], capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stderr, done.stdout


def dumps_in(log):
    """Each title and what follows it, split with no help from ldsx."""
    _, *parts = re.split(r"(?:[#;] )?\*\*\* IR Dump After (.*?) \*\*\*:?", log)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(title, text.strip("\n")) for title, text in pairs if "<null>" not in text]
