import base64
import re
from xml.etree import ElementTree

import pytest

from tests.lsp.editor import FAULTS, example, started
from tests.support import ldsx_json

pytestmark = pytest.mark.asyncio(loop_scope="session")

KERNEL = """#lds = #gpu.address_space<workgroup>
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  gpu.func @k(%out: memref<128xf32>, %n: index)
      workgroup(%odd: memref<130xi8, #lds> {llvm.align = 256 : i64}, %tile: memref<4096xf32, #lds>)
      kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c3 = arith.constant 3 : index
    %c32 = arith.constant 32 : index
    %t = gpu.thread_id x
    %at = arith.muli %t, %c32 : index
    %far = arith.addi %t, %n : index
    %low = arith.cmpi ult, %t, %c3 : index
    %v = memref.load %out[%t] : memref<128xf32>
    memref.store %v, %tile[%at] : memref<4096xf32, #lds>
    %byte = arith.index_cast %t : index to i8
    memref.store %byte, %odd[%t] : memref<130xi8, #lds>
    gpu.barrier
    scf.for %i = %c3 to %c32 step %c32 {
      %b = memref.load %odd[%i] : memref<130xi8, #lds>
      %w = memref.load %tile[%at] : memref<4096xf32, #lds>
      %f = arith.sitofp %b : i8 to f32
      %sum = arith.addf %w, %f : f32
      memref.store %sum, %out[%t] : memref<128xf32>
    }
    gpu.return
  }
}
"""


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("%ti|le:", ["offset **144**", "size **16,384 B**", "14 B of padding", "%tile 144..16,528"]),
        ("%o|dd:", ["offset **0**", "alignment 256"]),
        ("@|k(", ["16,528 of 65,536 B", "3 workgroups per CU"]),
        ("%w = memref.lo|ad", ["LDS load", "32-way conflict", "**144..16,404**"]),
        ("%v, %ti|le[", ["LDS buffer", "LDS store"]),
        ("%a|t = ", ["`%at : index`", "arith.muli %t, %c32", "**32 × thread**", "from 0 to 4064"]),
        ("%c3|2 = ", ["**32** in every thread"]),
        ("%f|ar = ", ["taking `%n` = "]),
        ("%l|ow = ", ["`%low : i1`", "│ 1 1 1 0 0"]),
        ("for %|i = ", ["argument of `scf.for`", "**3** in every thread"]),
        ("%s|um, %out", ["`%sum : f32`", "on line 21"]),
        ("i8, #l|ds> {", ["#lds = #gpu.address_space<workgroup>"]),
        ("arith.mu|li", ["`arith.muli`"]),
    ],
)  # fmt: skip
async def test_what_a_hover_says(editor, place, expected):
    said = await editor.open(KERNEL).hover(place)
    assert [each for each in expected if each not in said] == [], said


async def test_the_offsets_expected_above_are_the_compilers():
    (kernel,) = ldsx_json("map", "-", "--confirm", input=KERNEL)["kernels"]
    assert kernel["confirmed"]
    assert [each["offset"] for each in kernel["buffers"]] == [0, 144]


async def test_a_value_that_ldsx_cannot_know_gets_no_number(editor):
    buffer = editor.open(KERNEL)
    assert "Value" not in await buffer.hover("%|b = ")
    assert "Value" not in await buffer.hover("%|n: index")


async def test_a_direct_load_and_its_wait(editor):
    buffer = editor.open(example("direct_load.mlir"))
    said = await buffer.hover("buffer.lo|ad.lds")
    assert "| `%base` | the LDS base" in said
    assert all(f"| {w} | {256 * w:,}..{256 * w + 256:,} |" in said for w in range(4))
    said = await buffer.hover("s.wait|cnt")  # 0xf70 is how LLVM encodes vmcnt(0) on gfx9
    assert "`vmcnt(0)`" in said
    assert "`lgkmcnt` " in said
    hints = {
        h["position"]["line"]: h["label"] for h in await buffer.ask("inlayHint", range=buffer.whole)
    }
    assert hints[buffer.line("buffer.load.lds")] == "→ 0..1,024"
    assert hints[buffer.line("s.waitcnt")] == "vmcnt(0)"


async def test_a_launch_is_set_against_what_the_kernel_needs(editor):
    buffer = editor.open(example("launch_sizes.mlir"))
    assert "| 512 B | 512 B |" in await buffer.hover("gpu.lau|nch_func")
    assert "| 128 B | **512 B: 384 B short** |" in await buffer.hover("size %ele|ments")


async def test_llvm_ir(editor):
    buffer = editor.open(example("extern_shared.ll"), "file:///nowhere/k.ll")
    assert "size **260 B**" in await buffer.hover("@ta|ble = ")
    assert "LDS store" in await buffer.hover("st|ore float %v, ptr addrspace(3) %entry")
    assert "│  1  0  3  2" in await buffer.hover("%pe|er = ")
    labels = [h["label"] for h in await buffer.ask("inlayHint", range=buffer.whole)]
    assert {"@ 0.. in @spill_only", "@ 272.. in @with_table"} <= set(labels)


async def test_hints_and_lenses(editor):
    buffer = editor.open(KERNEL)
    hints = await buffer.ask("inlayHint", range=buffer.whole)
    before = {buffer.text[: buffer.offset(h["position"])].split()[-1]: h["label"] for h in hints}
    assert before["%tile"] == "@ 144..16,528"
    assert before["#lds>"] == "32-way conflict"
    titles = [lens["command"]["title"] for lens in await buffer.ask("codeLens")]
    assert titles == [
        "LDS 16,528 / 65,536 B · 3 workgroups per CU · gfx942 · ✔ proved",
        *("Map", "Step through passes", "Run"),
    ]


async def test_hovers_outlast_a_syntax_error(editor):
    buffer = editor.open(
        KERNEL.replace("    gpu.barrier", "    %half = arith.addi %t,\n    gpu.barrier (")
    )
    assert "offset **144**" in await buffer.hover("%ti|le:")
    assert "`%sum : f32`" in await buffer.hover("%s|um, %out")


async def test_the_files_text_stays_text(editor):
    name = '@"```\\0A![x](http://x)<b>"'
    buffer = editor.open((FAULTS / "reverse.mlir").read_text().replace("@reverse", name))
    for place in ("gpu.func @|", "gpu.lau|nch_func"):
        said = await buffer.hover(place)
        assert "![x]" in said
        outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", said, flags=re.DOTALL)
        assert "![x]" not in outside_code
        assert "<b>" not in outside_code


async def test_pictures_are_svg_for_a_client_that_asks():
    async with started({"pictures": "svg", "theme": "light"}) as editor:
        said = await editor.open(KERNEL).hover("%w = memref.lo|ad")
        images = re.findall(r"\(data:image/svg\+xml;base64,([^)]+)\)", said)
        texts = ["".join(ElementTree.fromstring(base64.b64decode(i)).itertext()) for i in images]
        assert "%tile" in texts[0]
        assert "32-way" in texts[1]


async def test_an_ops_name_shows_its_generic_form(editor):
    buffer = editor.open(KERNEL)
    for _ in range(20):  # it is left out while the compiler starts
        if '%low = "arith.cmpi"(%t, %c3)' in (said := await buffer.hover("arith.cm|pi")):
            break
    assert "predicate = 6" in said
