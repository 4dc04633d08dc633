import json
import random
import re
import subprocess

import pytest

from ldsx import Document, Options
from ldsx.steps.lowering.lowering import Lowering
from tests.kernels import CASES, kernel
from tests.support import BIN, EXAMPLES, llvm_tool

TRUTH = json.loads((CASES / "layout" / "truth.json").read_text())
ELEMENTS = ["i8", "f16", "f32", "i64", "vector<3xf32>", "vector<4xf16>", "vector<8xf32>"]


def offsets(lds):
    return {buffer.name: buffer.offset for buffer in lds.buffers if buffer.offset is not None}


@pytest.mark.parametrize("chip", TRUTH)
def test_every_offset_equals_llvms(chip):
    document = Document.open(CASES / "layout" / f"{chip}.mlir", Options(target=chip))
    for name, truth in TRUTH[chip].items():
        lds = document.map(name)
        assert (lds.static_bytes, offsets(lds)) == (truth["static_bytes"], truth["offsets"])
        assert (lds.dynamic and lds.dynamic.offset) == truth["dynamic_offset"]


def random_kernel(rng):
    """Attributions, globals and dynamic LDS; some only stored, only loaded or unused."""
    buffers, around, stores, loads = [], [], [], []
    for index in range(rng.randint(1, 12)):
        element, count = rng.choice(ELEMENTS), rng.choice([2, 3, 7, 16, 33, rng.randint(2, 100)])
        type, align = f"memref<{count}x{element}, #lds>", rng.choice([None, None, 4, 16, 64])
        if rng.random() < 0.75:
            buffers.append(
                f"%b{index}: {type}" + (f" {{llvm.align = {align} : i64}}" if align else "")
            )
        else:
            around.append(
                f'memref.global "private" @b{index} : {type} = uninitialized'
                + (f" {{alignment = {align} : i64}}" if align else "")
            )
            stores.append(f"%b{index} = memref.get_global @b{index} : {type}")
        use, data = rng.choice(["both"] * 5 + ["store", "load", "none"]), f"memref<64x{element}>"
        if use in ("both", "store"):
            stores += [
                f"%x{index} = memref.load %d{ELEMENTS.index(element)}[%t] : {data}",
                f"memref.store %x{index}, %b{index}[%i] : {type}",
            ]
        if use in ("both", "load"):
            loads += [
                f"%y{index} = memref.load %b{index}[%j] : {type}",
                f"memref.store %y{index}, %d{ELEMENTS.index(element)}[%t] : {data}",
                "gpu.barrier",
            ]
    if rng.random() < 0.5:
        stores += [
            "%raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>",
            "%byte = memref.load %d0[%t] : memref<64xi8>",
            "memref.store %byte, %raw[%i] : memref<?xi8, #lds>",
        ]
        loads += [
            "%back = memref.load %raw[%j] : memref<?xi8, #lds>",
            "memref.store %back, %d0[%t] : memref<64xi8>",
        ]
    arguments = "%i: index, %j: index, " + ", ".join(
        f"%d{n}: memref<64x{element}>" for n, element in enumerate(ELEMENTS)
    )
    chip = rng.choice(["gfx942", "gfx950", "gfx90a", "gfx1100", "gfx1201"])
    return kernel(
        "\n".join([*stores, "gpu.barrier", *loads]),
        ", ".join(buffers),
        arguments,
        chip,
        64,
        "\n".join(around),
    )


@pytest.mark.parametrize("seed", range(25))
def test_random_layouts_equal_the_compilers(seed):
    document = Document(random_kernel(random.Random(seed)))
    lowering, predicted = Lowering(document, document.kernel()), document.map()
    assert predicted.static_bytes == int(
        re.search(r"group_segment_fixed_size (\d+)", lowering.isa().text)[1]
    )
    confirmed = lowering.confirm().map
    assert confirmed.confirmed
    assert offsets(predicted) == offsets(confirmed)


def random_call_graph(rng):
    """Kernels and functions that each store their globals' addresses, so that the ISA shows them."""
    names = [f"g{n}" for n in range(5)]
    lines = [
        f"@{name} = internal addrspace(3) global [{rng.randint(1, 60)} x {rng.choice(['i8', 'i32', 'i64'])}] poison"
        for name in names
    ]
    lines.append("@dyn = external addrspace(3) global [0 x i32], align 8")

    def uses(count):
        return "".join(
            f"  store volatile i8 1, ptr addrspace(3) @{name}\n"
            for name in rng.sample(names, count)
        )

    lines += [
        f"define void @f{n}() noinline {{\n{uses(rng.randint(1, 2))}  ret void\n}}"
        for n in range(3)
    ]
    for n in range(4):
        calls = "".join(f"  call void @f{m}()\n" for m in rng.sample(range(3), rng.randint(0, 2)))
        dynamic = "  store volatile i8 1, ptr addrspace(3) @dyn\n" * rng.randint(0, 1)
        lines.append(
            f"define amdgpu_kernel void @k{n}() {{\n{uses(rng.randint(0, 3))}{calls}{dynamic}  ret void\n}}"
        )
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(25))
def test_globals_behind_calls_take_what_llc_gives_them(seed):
    text = random_call_graph(random.Random(seed))
    command = [llvm_tool("llc"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942"]
    isa = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    document = Document(text)
    sizes = [document.map(each).static_bytes for each in document.kernels if each.body.marked]
    assert sizes == [
        int(size) for size in re.findall(r"\.amdhsa_group_segment_fixed_size (\d+)", isa)
    ]


def test_private_attributions_are_listed_apart_before_and_after_lowering():
    document = Document.open(EXAMPLES / "aligned_buffers.mlir")
    lowering = Lowering(document, document.kernel())
    lowered = Document(lowering.succeeded(len(lowering) - 3).text)
    assert "__wg_weigh_0" in lowered.text
    size = int(re.search(r"group_segment_fixed_size (\d+)", lowering.isa().text)[1])
    for lds in (document.map(), lowered.map()):
        assert [(each.bytes, each.align, each.offset) for each in lds.private] == [(8, 8, None)]
        assert sorted((b.bytes, b.align) for b in lds.buffers) == [(130, 1), (520, 64), (800, 256)]
        assert lds.static_bytes == size


def test_equal_buffers_are_ordered_as_iree_orders_them():
    program = "func.func @main(%a: tensor<16x4096xf32>) -> tensor<16x4096xf32> {\n%e = tensor.empty() : tensor<16x4096xf32>\n"
    program += "%r = linalg.softmax dimension(1) ins(%a : tensor<16x4096xf32>) outs(%e : tensor<16x4096xf32>) -> tensor<16x4096xf32>\nreturn %r : tensor<16x4096xf32>\n}"
    command = [
        BIN / "iree-compile",
        "-",
        "--iree-hal-target-device=hip",
        "--iree-rocm-target=gfx942",
        "--compile-to=executable-targets",
    ]
    command += ["--mlir-print-ir-after=iree-codegen-gpu-check-resource-usage"]
    done = subprocess.run(command, input=program, capture_output=True, text=True, check=True)
    memrefs, lowered = Document(done.stderr).map(), Document(done.stdout).map()
    assert len(memrefs.buffers) == 2
    assert offsets(Lowering(Document(done.stderr)).confirm().map) == offsets(memrefs)
    assert [(a.start, a.end) for a in memrefs.accesses] == [
        (a.start, a.end) for a in lowered.accesses
    ]
