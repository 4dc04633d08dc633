import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ldsx import Document, LdsxError, Options
from ldsx.hardware.banks import phase_costs, phases_for
from ldsx.hardware.counters import pack_waitcnt
from ldsx.hardware.targets import TARGETS, occupancy
from tests.kernels import kernel
from tests.support import llvm_tool


@pytest.mark.parametrize(("chip", "size", "waves"), [("gfx942", 21845, 2), ("gfx950", 32768, 4)])
def test_the_granule_lowers_occupancy(chip, size, waves):
    assert occupancy(TARGETS[chip], size, 256).waves_per_simd == waves


def test_bytes_to_the_next_workgroup_are_exact():
    for target in TARGETS.values():
        now = occupancy(target, 50_000, 256)
        fewer = [
            occupancy(target, 50_000 - now.bytes_to_next + n, 256).workgroups_per_cu for n in (0, 1)
        ]
        assert fewer[0] > fewer[1] == now.workgroups_per_cu


# Conflict cycles on an MI300X by stride, from AMD's SHARK optimisation guide.
MI300X = {
    4: [0, 2, 6, 14, 30, 62, 62, 62],
    8: [None, 0, 4, 12, 28, 60, 60, 60],
    16: [None, None, 0, 8, 24, 56, 56, 56],
}


@pytest.mark.parametrize("width", MI300X)
def test_the_published_mi300x_table(width):
    for stride, conflicts in zip((4, 8, 16, 32, 64, 128, 256, 512), MI300X[width], strict=True):
        if conflicts is not None:
            vector = f"vector<{width // 4}xf32>"
            body = f"%i = arith.muli %t, %c{stride // 4} : index\n%w = vector.load %s[%i] : memref<8192xf32, #lds>, {vector}"
            (access,) = (
                Document(kernel(body, "%s: memref<8192xf32, #lds>", threads=64)).map().accesses
            )
            assert (access.cycles - access.ideal_cycles, access.cycles_verified) == (
                conflicts,
                True,
            )


@pytest.mark.parametrize(("chip", "conflicts"), [("gfx942", [24, 8, 0]), ("gfx1201", [56, 0, 8])])
def test_interleaved_phases_differ_from_consecutive_ones(chip, conflicts):
    lanes, phases = np.arange(64), phases_for(replace(TARGETS[chip], wave=64), True, 16)
    costs = [
        phase_costs((lanes % 16 * pitch + lanes // 16 * 16)[None], 16, phases)
        for pitch in (128, 144, 160)
    ]
    assert [int((cost - 1).sum()) for cost in costs] == conflicts


@pytest.mark.parametrize("chip", ["gfx942", "gfx1030", "gfx1100"])
def test_waitcnt_immediates_equal_the_assemblers(chip):
    counts = [(0, None), (None, 0), (37, 5)]
    source = "\n".join(
        "s_waitcnt "
        + " ".join(
            f"{n}cnt({c})" for n, c in zip(("vm", "lgkm"), pair, strict=True) if c is not None
        )
        for pair in counts
    )
    command = [llvm_tool("llvm-mc"), "-triple=amdgcn", f"-mcpu={chip}", "-show-encoding"]
    listing = subprocess.run(
        command, input=source, capture_output=True, text=True, check=True
    ).stdout
    encoded = [int(high + low, 16) for low, high in re.findall(r"\[0x(\w\w),0x(\w\w)", listing)]
    assert [pack_waitcnt(TARGETS[chip], *pair) for pair in counts] == encoded


def target_of(text, **options):
    lds = Document(text, options=Options(**options)).map()
    return lds.target, lds.target_assumed


def test_the_option_beats_a_comment_which_beats_the_file():
    text = kernel("", chip="gfx90a")
    assert target_of(text) == ("gfx90a", False)
    assert target_of(f"// ldsx: target=gfx950\n{text}") == ("gfx950", False)
    assert target_of(f"// ldsx: target=gfx950\n{text}", target="gfx1100") == ("gfx1100", False)


@pytest.mark.parametrize(
    ("op", "chip"),
    [
        ("gpu.barrier", "gfx942"),
        ("amdgpu.gather_to_lds %in[%t], %s[%c0] : vector<4xf32>, !global, !s", "gfx950"),
        ("rocdl.s.barrier.signal id = -1", "gfx1201"),
        ("rocdl.s.wait.asynccnt 0", "gfx1250"),
        ("nvvm.barrier0", "sm_90"),
    ],
)
def test_an_assumed_chip_is_the_first_that_the_ops_allow(op, chip):
    assert target_of(kernel(op, chip=None)) == (chip, True)


def test_an_unknown_chip_names_its_place_and_the_choices():
    with pytest.raises(
        LdsxError, match=r"k\.mlir:4: unknown chip 'gfx9999'; choose one of gfx900, .*sm_90"
    ):
        Document(kernel("", chip="gfx9999"), "k.mlir").map()


def test_a_comment_in_one_kernel_leaves_the_others_alone():
    text = kernel("// ldsx: block=64", threads=None) + "// -----\n" + kernel("", threads=None)
    document = Document(text)
    assert [(each.block, each.block_assumed) for each in document.kernels] == [
        ((64, 1, 1), False),
        ((256, 1, 1), True),
    ]


def test_a_comment_cannot_name_a_program():
    (error,) = Document("// ldsx: opt=./mlir-opt\n" + kernel("")).syntax_errors
    assert "does not know 'opt=./mlir-opt'" in error.message
