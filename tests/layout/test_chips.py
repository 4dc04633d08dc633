"""The table of chips, against the compilers that know them."""

import functools
import random
import re
import subprocess
from dataclasses import replace

import pytest

from ldsx import Document, LdsxError, Lowering, Options
from ldsx.base.cancel import CancelToken
from ldsx.hardware.targets import CHIP_NAMES, find_target, occupancy
from ldsx.steps.lowering.resources import waves_allowed
from ldsx.syntax.escapes import unescape
from ldsx.toolchain.compilers import package_folder, python_command
from ldsx.toolchain.linker import toolkit_folder
from ldsx.toolchain.workers import Pool
from tests.support import EXAMPLES, llvm_tool

DROPPED_BY_LLVM = ("gfx940", "gfx941")
AMD = [n for n in CHIP_NAMES if n.startswith("gfx") and n not in DROPPED_BY_LLVM]
NVIDIA = [name for name in CHIP_NAMES if name.startswith("sm_")]
# A refusal aborts the compiler, so those are tried on one chip of each distinct row.
DISTINCT = list({(t.generation, t.features, t.transfer_sizes): t.name for t in map(find_target, AMD[::-1])}.values())  # fmt: skip


@functools.cache
def remarking_compiler():
    worker = python_command("ldsx.toolchain.embedded_main", site=False)
    remarks = "pass-remarks-analysis=kernel-resource-usage"
    return Pool([*worker, str(package_folder("flydsl")), remarks])


def embedded(chip, folder, kernels):
    """The embedded compiler's assembly and stderr, with nothing of ldsx's lowering in between."""
    used = ", ".join(f"ptr @k{n}" for n in range(len(kernels)))
    listed = (
        f'@llvm.used = appending global [{len(kernels)} x ptr] [{used}], section "llvm.metadata"'
    )
    (folder / "k.ll").write_text("\n".join([*kernels, listed]))
    passes = f'builtin.module(gpu-module-to-binary{{format=isa toolkit="{toolkit_folder(True)}"}})'
    request = {
        "do": "run",
        "pipeline": passes,
        "form": "plain",
        "unregistered": False,
        "verify": True,
    }
    text = f'gpu.module @m [#rocdl.target<chip = "{chip}", link = ["{folder}/k.ll"]>] {{}}'
    done = remarking_compiler().ask(request, text.encode(), 30, CancelToken())
    return unescape(done.output.decode()).decode(), done.stderr


@functools.cache
def llc_chips():
    command = [llvm_tool("llc"), "-mtriple=amdgcn", "-mcpu=help"]
    return processors(subprocess.run(command, input="", capture_output=True, text=True).stderr)


def processors(listing):
    return set(re.findall(r"^ +(\S+) +- Select", listing, re.MULTILINE)) - {
        "generic",
        "generic-hsa",
    }


def llc(chip, text, triple="amdgcn-amd-amdhsa"):
    command = [llvm_tool("llc"), f"-mtriple={triple}", f"-mcpu={chip}"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def kernel(n=0, size=64, threads=256, body=""):
    return f"""@g{n} = external addrspace(3) global [{size} x i8]
define amdgpu_kernel void @k{n}(ptr addrspace(1) %p, ptr addrspace(8) %r) "amdgpu-flat-work-group-size"="{threads},{threads}" {{
  store volatile i8 0, ptr addrspace(3) @g{n}
  {body}
  ret void
}}"""


def test_every_chip_that_either_compiler_knows_is_accepted(tmp_path):
    known = processors(embedded("help", tmp_path, [kernel()])[1]) | llc_chips()
    assert known == set(CHIP_NAMES) - {*NVIDIA, *DROPPED_BY_LLVM}


def test_a_code_name_means_the_chip_that_llvm_takes_it_for():
    for name in set(CHIP_NAMES) - {*AMD, *NVIDIA, *DROPPED_BY_LLVM}:
        assert f'--{find_target(name).name}"' in llc(name, ""), name


def test_limits_waves_and_barriers_are_the_compilers(tmp_path):
    for target in map(find_target, AMD):
        body = "call void @llvm.amdgcn.s.barrier()"
        isa, said = embedded(target.name, tmp_path, [kernel(size=1 << 20, body=body)])
        assert (
            int(re.search(r"exceeds limit \((\d+)\)", said)[1]),
            int(re.search(r"wavefront_size: (\d+)", isa)[1]),
            bool(re.search(r"s_waitcnt.*\s+s_barrier", isa)),
            "s_barrier_signal" in isa,
        ) == (target.limit, target.wave, target.barrier_waits, "split-barrier" in target.features), target.name  # fmt: skip


@pytest.mark.parametrize("chip", DISTINCT)
def test_direct_loads_are_those_that_compile(chip, tmp_path):
    target = find_target(chip)
    shared = "call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, ptr addrspace(3) @g0, i32 {}, i32 0, i32 0, i32 0, i32 0)"
    per_lane = "call void @llvm.amdgcn.global.load.async.to.lds.b{}(ptr addrspace(1) %p, ptr addrspace(3) @g0, i32 0, i32 0)"

    def compiles(*calls):
        isa, said = embedded(chip, tmp_path, [kernel(body="\n".join(calls))])
        return bool(isa) and "error" not in said.lower()

    sizes = target.transfer_sizes
    if target.per_lane_transfers:
        assert compiles(*(per_lane.format(8 * size) for size in sizes))
        sizes = ()
    assert compiles(*map(shared.format, sizes))
    if refused := [size for size in (4, 16) if size not in sizes]:
        assert not compiles(shared.format(refused[0]))


@pytest.mark.parametrize("chip", AMD)
def test_occupancy_equals_llvms(chip, tmp_path):
    """LLVM 22 ignores the granule. LLVM 24 counts it, but takes RDNA's for half the manuals' size."""
    target, rng = replace(find_target(chip), granule=1), random.Random(chip)
    cases = [
        (rng.randint(1, target.limit // rng.choice((1, 4, 30))), rng.choice((32, 64, 192, 256, 1024)), 1, 1)
        for _ in range(8)
    ]  # fmt: skip
    cases += [(4, 256, rng.randint(20, 250), 1) for _ in range(4)]
    cases += [(4, 256, 1, rng.randint(30, 78)) for _ in range(3)] + [(target.limit, 256, 1, 1)]
    kernels = [
        kernel(n, size, threads, f'call void asm sideeffect "", "~{{v{v}}},~{{s{s}}}"()')
        for n, (size, threads, v, s) in enumerate(cases)
    ]
    if chip in llc_chips():
        isa = llc(chip, "\n".join(kernels))
        theirs = re.findall(r"; Occupancy: (\d+)", isa)
    else:
        target = replace(target, granule=find_target(chip).granule if target.fixed_wave else 512)
        isa, said = embedded(chip, tmp_path, kernels)
        theirs = re.findall(r"Occupancy.*: (\d+)", said)
    vgprs, sgprs = (map(int, re.findall(rf"\.{r}gpr_count: +(\d+)", isa)) for r in "vs")
    ours = [
        min(waves for _, waves in waves_allowed(target, size, threads, v, s, target.wave))
        for (size, threads, *_), v, s in zip(cases, vgprs, sgprs, strict=True)
    ]
    assert ours == list(map(int, theirs))


def test_one_byte_past_the_granule_costs_a_workgroup(tmp_path):
    for target in (each for each in map(find_target, AMD) if each.fixed_wave):
        fits = target.pool // 7 // target.granule * target.granule
        kernels = [kernel(extra, fits + extra, 4 * target.wave) for extra in (0, 1)]
        said = embedded(target.name, tmp_path, kernels)[1]
        assert re.findall(r"Occupancy.*: (\d+)", said) == ["7", "6"], target.name


def test_a_generic_target_promises_only_what_all_its_members_do():
    both = find_target("gfx9-4-generic:xnack-")
    assert (both.limit, both.transfer_sizes, both.features) == (65536, (1, 2, 4), {"mfma"})
    assert both.unverified == {"granule", "banks", "phases"}
    assert find_target("gfx11-generic").vgprs == find_target("gfx1103").vgprs


@pytest.mark.parametrize(
    ("chip", "size", "threads", "blocks"),
    [
        ("sm_70", 32768, 256, 3),
        ("sm_75", 1, 32, 16),
        ("sm_75", 1, 256, 4),
        ("sm_86", 49152, 256, 2),
        ("sm_89", 1, 32, 24),
        ("sm_100a", 227 * 1024, 256, 1),
    ],
)
def test_nvidias_published_limits(chip, size, threads, blocks):
    assert occupancy(find_target(chip), size, threads).workgroups_per_cu == blocks


def lowering(chip):
    return Lowering(Document.open(EXAMPLES / "transpose.mlir", Options(target=chip)))


def test_every_chip_lowers():
    for chip in (*DISTINCT, *NVIDIA, "gfx1250-strict", "gfx9-4-generic"):
        steps = lowering(chip)
        assert (steps.isa().chip, steps.link()[1]) == (chip, chip)
        assert steps.confirm().map.confirmed == (chip not in NVIDIA)


@pytest.mark.parametrize("chip", DROPPED_BY_LLVM)
def test_a_chip_that_the_compiler_lacks_is_mapped_and_is_not_the_kernels_fault(chip):
    steps = lowering(chip)
    assert steps.document.map().limit_bytes == 65536
    with pytest.raises(LdsxError, match=f"does not know {chip}.*gfx942") as raised:
        steps.isa()
    assert raised.value.exit_status == 2


@pytest.mark.parametrize(
    ("chip", "elements", "transfer", "severity"),
    [
        ("gfx1010", 20_000, False, "error"),
        ("gfx9-4-generic", 20_000, False, "error"),
        ("gfx1310", 20_000, False, "warning"),
        ("gfx11-generic", 64, True, "error"),
        ("gfx803", 64, True, "warning"),
    ],
)
def test_no_error_rests_on_an_unverified_fact(chip, elements, transfer, severity):
    load = "call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, ptr addrspace(3) @g0, i32 4, i32 0, i32 0, i32 0, i32 0)"
    text = kernel(size=4 * elements, threads=32, body=load * transfer)
    findings = Document(text, "k.ll", Options(target=chip)).check().findings
    code = "illegal-transfer-size" if transfer else "lds-overflow"
    assert [each.severity for each in findings if each.code == code] == [severity]
