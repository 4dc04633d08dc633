"""Large tiles are drawn by buffer and stage."""

import re

import pytest

from ldsx import Document
from ldsx.draw import Focus, draw_map, draw_timeline, to_text

LOADS, STAGE = 32, 32 * 1024


def staged():
    """Two buffers of two stages: 128 KB. Each load moves 256 B a wave, so a stage takes 32."""
    lds = "memref<2x8192xf32, #gpu.address_space<workgroup>>"
    body = []

    def fill(buffer, stage):
        for n in range(LOADS):
            name = f"%{buffer}{stage}_{n}"
            body.append(f"{name}c = arith.constant {256 * n} : index")
            body.append(f"{name} = arith.addi %first, {name}c : index")
            body.append(
                f"amdgpu.gather_to_lds %src[%t], %{buffer}[%c{stage}, {name}] : f32, "
                f'memref<256xf32, #gpu.address_space<global>>, {lds} loc("k.py":{10 + 2 * stage + (buffer == "b")}:1)'
            )

    fill("a", 0)
    fill("b", 0)
    body += ["amdgpu.memory_counter_wait load(0)", "gpu.barrier"]
    fill("a", 1)
    return Document(
        f"""// ldsx: target=gfx950 block=256
gpu.func @k(%src: memref<256xf32, #gpu.address_space<global>>) workgroup(%a: {lds}, %b: {lds}) kernel {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%mask = arith.constant 192 : index
%t = gpu.thread_id x
%first = arith.andi %t, %mask : index
{chr(10).join(body)}
gpu.return
}}"""
    )


@pytest.mark.parametrize("width", [76, 100, 158])
def test_direct_loads_are_one_box_for_each_stage(width):
    lds = staged().map()
    picture = draw_map(lds, width)
    boxes = [run.tip for row in picture.rows for run in row if "loads from line" in run.tip]
    spans = [
        tuple(int(n.replace(",", "")) for n in tip.rpartition(" ")[2].split("..")) for tip in boxes
    ]
    assert spans == [(0, STAGE), (2 * STAGE, 3 * STAGE), (STAGE, 2 * STAGE)]
    text = to_text(picture)
    assert re.findall(r"↓ (%\w\[\d\])", text) == ["%a[0]", "%b[0]", "%a[1]"]
    assert (text.count(f"↓ {LOADS} direct loads"), len(picture.rows) < 25) == (3, True)
    assert max(map(len, text.split("\n"))) <= width


def test_zooming_in_brings_the_waves_back():
    labels = [
        run.label for row in draw_map(staged().map(), 100, Focus((0, 1024))).rows for run in row
    ]
    assert [each for each in labels if re.fullmatch(r"w\d", each)] == ["w0", "w1", "w2", "w3"]


def test_the_timeline_names_the_stage_that_all_waves_fill():
    document = staged()
    text = to_text(draw_timeline(document.analysis(), document.map(), 120))
    rows = [re.findall(r"direct load (\S+)", row) for row in text.split("\n") if "w0-3" in row]
    assert rows == [["%a[0]", "%b[0]"], ["%a[1]"]]
